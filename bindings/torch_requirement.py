"""Makes a built wheel require the minor version of torch that it was built with.

libtorch's C++ interface changes with each minor version. This is a scikit-build-core plugin.
"""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any


def dynamic_metadata(settings: Mapping[str, Any], project: Mapping[str, Any]) -> dict[str, Any]:
    """The project's dependencies."""
    major, minor = version("torch").split(".")[:2]
    return {"dependencies": [*settings["others"], f"torch=={major}.{minor}.*"]}


def dynamic_wheel(settings: Mapping[str, Any]) -> dict[str, bool]:
    """A wheel's may differ from those of the source distribution that it came from."""
    return {"dependencies": True}
