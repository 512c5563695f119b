"""Find a spec by name or path, and load it with the specs that it needs."""

import os
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from typing import TypeAlias

from attrs import evolve

from dataflow import limits
from dataflow.errors import SpecError
from dataflow.spec.language.pattern_spec import PatternSpec, check_pattern_spec, check_warnings, type_of
from dataflow.spec.language.set_terms import SetSpec, check_set_spec
from dataflow.spec.language.source import Source
from dataflow.spec.language.state import declared_names
from dataflow.spec.language.value_spec import ValueSpec, check_value_spec
from dataflow.spec.language.vocabulary import Vocabulary
from dataflow.text import PathLike, file_name, read_text, unknown

Spec: TypeAlias = SetSpec | ValueSpec | PatternSpec


@cache
def builtin_specs() -> tuple[str, ...]:
    """The names of the built-in specs."""
    names = (item.name for item in files("dataflow.specs").iterdir())
    return tuple(sorted(name.removesuffix(".toml") for name in names if name.endswith(".toml")))


@cache
def _builtin(name: str) -> Spec:
    text = files("dataflow.specs").joinpath(f"{name}.toml").read_text(encoding="utf-8")
    return _Loader(None).check(Source.parse(name, f"{name}.toml", text))


def load_spec(spec: PathLike) -> Spec:
    """A built-in spec by its name, or a user's by its path."""
    if isinstance(spec, str):
        if (name := spec.lower().replace("-", "_")) in builtin_specs():
            return _builtin(name)
        if spec != "-" and not os.path.exists(spec) and "." not in spec and os.sep not in spec:
            nearby = [f"{spec}.toml"] if os.path.exists(f"{spec}.toml") else []
            raise SpecError(unknown("spec", spec, [*nearby, *builtin_specs()]))
    return _Loader(Path(spec).parent).read(spec)


def parse_spec(text: str, name: str = "spec") -> Spec:
    """A spec from a string. It can need only built-in specs."""
    limits.enforce(len(text.encode()), limits.SPEC_BYTES, "bytes", name)
    return _Loader(None).check(Source.parse(name, name, text))


class _Loader:
    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.open: list[str] = []
        self.loaded: dict[str, Spec] = {}

    def read(self, path: PathLike) -> Spec:
        return self.check(Source.parse(Path(path).stem, file_name(path), read_text(path, limits.SPEC_BYTES)))

    def check(self, source: Source) -> Spec:
        data, names = source.data, source.data.get("needs", [])
        if not isinstance(names, list) or not all(isinstance(n, str) and n.isidentifier() for n in names):
            source.fail("needs", 'must be a list of names, as in ["liveness"]; not paths')
        self.open.append(source.name)
        needs = {name: self.needed(source, name) for name in names}
        typed = {name: (spec, type_of(spec)) for name, spec in needs.items()}
        spec: Spec
        if "state" in data or ("transfer" in data and "facts" not in data):
            spec = check_pattern_spec(source, typed, partial(self.value_spec, source))
        else:
            values = "values" in data or ("rules" in data and "facts" not in data)
            spec = check_value_spec(source) if values else check_set_spec(source, needs)
            warnings = check_warnings(source, Vocabulary(type_of(spec), declared_names(source), typed))
            spec = evolve(spec, needs=needs, warnings=warnings)
        self.open.pop()
        return spec

    def value_spec(self, source: Source, name: str) -> ValueSpec | None:
        """The value spec whose lattice a state names."""
        beside = self.folder is not None and name not in self.open and os.path.isfile(self.folder / f"{name}.toml")
        if not beside and name not in builtin_specs():
            return None
        spec = self.needed(source, name) if beside else _builtin(name)
        return spec if isinstance(spec, ValueSpec) else None

    def needed(self, source: Source, name: str) -> Spec:
        beside = self.folder / f"{name}.toml" if self.folder else None
        if beside and os.path.isfile(beside):
            if name in self.open:
                source.fail("needs", f"these specs need each other: {' -> '.join([*self.open, name])}")
            if name not in self.loaded:
                if len(self.open) + len(self.loaded) > limits.NEEDED_SPECS:
                    source.fail("needs", f"too many needed specs: the limit is {limits.NEEDED_SPECS}")
                self.loaded[name] = self.read(beside)
            spec = self.loaded[name]
        elif name in builtin_specs():
            spec = _builtin(name)
        else:
            neighbors = sorted(path.stem for path in self.folder.glob("*.toml")) if self.folder else []
            source.fail("needs", unknown("spec", name, [*neighbors, *builtin_specs()]))
        return spec
