"""The package's modules and folders import one another in one direction only."""

import ast
from graphlib import CycleError, TopologicalSorter

import pytest


def imports_in(package):
    """What each module imports, wherever the statement stands."""
    files = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts): path
        for path in package.rglob("*.py*")
        if path.suffix in (".py", ".pyi")
    }
    files = {name.removesuffix(".__init__"): path for name, path in files.items()}
    graph = {name: set() for name in files}
    for name, path in files.items():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                graph[name] |= {alias.name for alias in node.names} & files.keys()
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{name} has a relative import"
                members = (f"{node.module}.{alias.name}" for alias in node.names)
                graph[name] |= {x if x in files else node.module for x in members} & files.keys()
    return graph


def by_folder(graph):
    def folder(module):
        return ".".join(module.split(".")[:2])

    folders = {folder(module): set() for module in graph}
    for module, imported in graph.items():
        folders[folder(module)] |= set(map(folder, imported)) - {folder(module)}
    return folders


def test_there_is_no_import_cycle(root):
    graph = imports_in(root / "bindings/canter")
    assert "canter._networks.modules" in graph["canter._networks.engine"]  # inside a function
    TopologicalSorter(graph).prepare()
    TopologicalSorter(by_folder(graph)).prepare()


def test_a_cycle_that_python_would_put_up_with_is_found(tmp_path):
    (tmp_path / "a.py").write_text(f"if TYPE_CHECKING:\n    from {tmp_path.name}.b import B")
    (tmp_path / "b.py").write_text(f"def f():\n    from {tmp_path.name} import a")
    with pytest.raises(CycleError):
        TopologicalSorter(imports_in(tmp_path)).prepare()
