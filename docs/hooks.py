"""For MkDocs: the README as the first page, the API from the docstrings, and the files that the manual links to."""

import inspect
from pathlib import Path

import griffe
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

import alloc
import dataflow

ROOT = Path(__file__).parent.parent


def on_files(files: Files, config: MkDocsConfig) -> Files:
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    files.append(File.generated(config, "index.md", content=readme.replace("](docs/", "](")))
    files.append(File.generated(config, "api.md", content=_api()))
    for path in (*ROOT.glob("examples/**/*.*"), *ROOT.glob("specs/**/*.toml"), ROOT / "tests" / "public_surface.txt"):
        files.append(File.generated(config, path.relative_to(ROOT).as_posix(), abs_src_path=str(path)))
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    return markdown.replace("](../README.md", "](index.md").replace("](../", "](")


def _api() -> str:
    surface = (ROOT / "tests" / "public_surface.txt").read_text(encoding="utf-8").splitlines()
    pinned = dict(line.split(": ", 1) for line in surface if ": " in line)  # the public members of each class
    entries = ["# The Python API"]
    for package in dataflow, alloc, alloc.testing:
        entries.append(f"## {package.__name__}")
        for name in package.__all__:
            thing = getattr(package, name)
            if inspect.isfunction(thing) or inspect.isclass(thing):
                title = f"{package.__name__}.{name}"
                members = f"\n      members: [{', '.join(pinned[title].split())}]" if title in pinned else ""
                options = f"    options:\n      heading: {title}\n      heading_level: 3{members}"
                entries.append(f"::: {thing.__module__}.{thing.__name__}\n{options}")
    return "\n\n".join(entries)


class FencedExamples(griffe.Extension):
    """A docstring ends with its doctest, which Markdown would take for a quotation."""

    def on_instance(self, *, obj: griffe.Object, **_: object) -> None:
        if obj.docstring and ">>>" in obj.docstring.value:
            prose, prompt, example = obj.docstring.value.partition(">>>")
            obj.docstring.value = f"{prose}```pycon\n{prompt}{example}\n```"
