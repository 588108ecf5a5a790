"""What MkDocs adds to the pages: the README, the references, linked source files, and formulas.

The pages link to source files as they lie in the repository, so that they can be read there too.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

import griffe
from latex2mathml.converter import convert
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
LINK = re.compile(r"(?<=\]\()(?!https?:)[\w./-]+(?=[#)])")


def place_of(path: Path) -> str:
    """Where a file of the repository is in the manual."""
    if path == ROOT / "README.md":
        return "index.md"
    if path.is_relative_to(DOCS) and path.suffix != ".py":
        return path.relative_to(DOCS).as_posix()
    ending = "" if path.suffix in (".md", ".ipynb") else ".md"
    return f"source/{path.relative_to(ROOT).as_posix().removeprefix('.')}{ending}"


def linked_from(page: Path) -> set[Path]:
    targets = LINK.findall("".join(page.read_text().split("```")[::2]))
    return {(page.parent / target).resolve() for target in targets}


def relinked(text: str, page: Path) -> str:
    def moved(link: re.Match[str]) -> str:
        target = place_of((page.parent / link[0]).resolve())
        return os.path.relpath(target, Path(place_of(page)).parent)

    parts = text.split("```")
    parts[::2] = [LINK.sub(moved, part) for part in parts[::2]]
    return "```".join(parts)


def listing(path: Path) -> str:
    """A source file, or each of a folder's."""
    files = sorted(x for x in path.rglob("*") if x.is_file()) if path.is_dir() else [path]
    blocks = (
        f'````{file.suffix[1:] or "text"} title="{file.relative_to(ROOT)}"\n{file.read_text()}````'
        for file in files
    )
    return "\n\n".join([f"---\nsearch: {{exclude: true}}\n---\n# {path.name}", *blocks])


def python_reference() -> str:
    """A class shows what it inherits, unless that has an entry of its own."""
    package = griffe.load("canter", search_paths=[ROOT / "bindings"])
    entries = ["# Python reference"]
    for name in map(str, package.exports or ()):
        bases = package[name].mro() if package[name].is_class else []
        inherits = not any(base.name in (package.exports or ()) for base in bases)
        entries.append(f"::: canter.{name}\n    options: {{inherited_members: {inherits}}}")
    return "\n\n".join(entries)


def cpp_reference(config: MkDocsConfig) -> list[File]:
    folder = ROOT / "build/doxygen"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    subprocess.run(["doxygen", DOCS / "Doxyfile"], cwd=ROOT, check=True)
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return [File(str(name), str(folder), config.site_dir, False) for name in names]


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *DOCS.glob("*.md")]
    made = {"python-api.md": python_reference()}
    for path in {ROOT / "README.md"}.union(*map(linked_from, pages)):
        if path.exists() and files.get_file_from_path(place_of(path)) is None:
            text = path.read_text() if path.suffix in (".md", ".ipynb") else listing(path)
            made[place_of(path)] = relinked(text, path) if path.suffix == ".md" else text
    for place, text in made.items():
        files.append(File.generated(config, place, content=text))
    for file in cpp_reference(config):
        files.append(file)
    return files


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    def formula(block: re.Match[str]) -> str:
        return f"<p>{convert(block[1], display='block')}</p>"

    if page.file.generated_by:
        return markdown
    text = relinked(markdown, DOCS / page.file.src_uri)
    return re.sub(r"^```math\n(.*?)\n```", formula, text, flags=re.DOTALL | re.MULTILINE)
