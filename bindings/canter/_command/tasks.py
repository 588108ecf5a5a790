"""From a task's name on the command line to environments."""

import argparse
import pkgutil
import sys
import traceback
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from canter import _core
from canter._command.parser import keywords_of
from canter._envs.making import make
from canter._envs.vec_env import VecEnv
from canter._spaces import Json

HELP = (
    "a bundled task (cartpole), a Gymnasium id (CartPole-v1, minigrid:MiniGrid-Empty-5x5-v0), a "
    "PettingZoo module (pettingzoo.classic.tictactoe_v3), or module:function"
)


def add_task_flags(parser: argparse.ArgumentParser, wrappers: bool = True) -> None:
    pairs: Json = {"action": "append", "default": [], "metavar": "NAME=VALUE"}
    parser.add_argument(
        "--env", help=f"a keyword of the environment{', or of canter.make' * wrappers}", **pairs
    )
    if wrappers:
        parser.add_argument("--wrap", help="a wrapper, such as frame_stack=4", **pairs)


@dataclass(frozen=True)
class Task:
    """A name, and the keywords for `make`."""

    name: str
    keywords: Json

    @classmethod
    def of(cls, name: str, arguments: argparse.Namespace) -> "Task":
        wrappers = keywords_of(getattr(arguments, "wrap", ()))
        return cls(name, keywords_of(arguments.env) | ({"wrappers": wrappers} if wrappers else {}))

    def make(self, n_envs: int | None = None, **defaults: Any) -> VecEnv:
        return make(self.maker(), **{"n_envs": n_envs, **defaults, **self.keywords})

    def maker(self) -> Any:
        """A function, or a name that `make` knows."""
        path, colon, member = self.name.partition(":")
        if colon and member.isidentifier():
            return _member(_module(path.removesuffix(".py")), member)
        if not colon and Path(path).suffix == ".py" and Path(path).is_file():
            raise ValueError(f"name a class or a function of that file, as in {path}:MyEnv")
        if not colon and "." in path and all(map(str.isidentifier, path.split("."))):
            parent, _, last = path.rpartition(".")
            if not hasattr(_module(parent), "__path__"):
                raise ValueError(f"'{path}' is no module: did you mean '{parent}:{last}'?")
            module = _module(path)
            return _member(module, "parallel_env" if hasattr(module, "parallel_env") else "env")
        return self.name


def is_from_own_code(error: BaseException) -> bool:
    """Whether it came through a module in the current folder, so that its traceback will help."""
    files = (Path(frame.filename) for frame in traceback.extract_tb(error.__traceback__))
    here, canter = Path.cwd(), Path(__file__).parents[1]
    return any(
        x.is_relative_to(here) and not (x.is_relative_to(canter) or x.is_relative_to(sys.prefix))
        for x in files
    )


def _module(path: str) -> ModuleType:
    try:
        return import_module(path)
    except ModuleNotFoundError as error:
        if f"{path}.".startswith(f"{error.name}."):  # and not one that it imports
            parent, _, name = str(error.name).rpartition(".")
            within = getattr(import_module(parent), "__path__", []) if parent else None
            _core.fail_unknown("module", name, [x.name for x in pkgutil.iter_modules(within)])
        raise


def _member(module: ModuleType, name: str) -> Any:
    if not callable(getattr(module, name, None)):
        known = [x for x, value in vars(module).items() if callable(value) and x[0] != "_"]
        _core.fail_unknown(f"function of {module.__name__}", name, known)
    return getattr(module, name)
