"""The names that users' programs depend on. Add to public_surface.txt freely; never take a line out."""

import inspect
import json

import attrs
import click
import pytest

import alloc
import alloc.cli
import dataflow
import dataflow.cli
from tests.support.commands import EXAMPLES, ROOT, command

POWER = EXAMPLES / "power.tac"
# Their keys are the user's names, not ours.
MAPPINGS = {"assignment", "methods", "totals", "def_use", "precolored", "in", "out", "entry", "exit"}
# Members that other modules need, but that users are not promised.
INTERNAL = {
    "dataflow.Function": "address_taken declared escaping temporaries traits volatile",
    "dataflow.Instruction": "computing guarded keeps_value more_results opcode row signature span syntax writing",
    "alloc.Machine": "class_for class_of classes instruction_set is_uniform registers_in slot subclasses",
    "alloc.Outcome": "liberties",
    "alloc.Profile": "blocks edges",
}


def commands():
    for group in dataflow.cli.main, alloc.cli.main:
        context = click.Context(group)
        yield from ((f"{group.name} {name}", group.get_command(context, name)) for name in group.list_commands(context))


def command_lines():
    for name, subcommand in commands():
        yield " ".join([name, *(p.name.upper() for p in subcommand.params if isinstance(p, click.Argument))])
        for option in (p for p in subcommand.params if isinstance(p, click.Option)):
            choices = "|".join(option.type.choices) if isinstance(option.type, click.Choice) else ""
            yield f"{name} {' '.join([*option.opts, *option.secondary_opts])} {choices}".strip()


def api_lines():
    for package in dataflow, alloc, alloc.testing:
        for name in package.__all__:
            thing, title = getattr(package, name), f"{package.__name__}.{name}"
            if inspect.isfunction(thing):
                parameters = inspect.signature(thing).parameters.values()
                yield f"{title}({', '.join(p.name + '=' * (p.default is not p.empty) for p in parameters)})"
            elif inspect.isclass(thing) and not issubclass(thing, BaseException):
                members = {*dir(thing), *(attrs.fields_dict(thing) if attrs.has(thing) else ())}
                members -= set(INTERNAL.get(title, "").split())
                yield f"{title}: {' '.join(sorted(member for member in members if member[0] != '_'))}"
            else:
                yield title


def key_paths(data, path):
    if isinstance(data, dict):
        if path.rpartition(".")[2] in MAPPINGS:
            yield from (pair for value in data.values() for pair in key_paths(value, f"{path}.*"))
            return
        for key, value in data.items():
            yield path, key
            yield from key_paths(value, f"{path}.{key}")
    elif isinstance(data, list):
        for item in data:
            yield from key_paths(item, path)


def json_lines(folder):
    (folder / "wrong.txt").write_text("x r0\nn r0")
    (folder / "right.json").write_text(json.dumps(alloc.allocate(POWER, 3, "exact").assignment))
    runs = [
        (0, "dataflow run liveness", POWER, "--steps"),
        (0, "dataflow run liveness", POWER, "--per", "instruction"),
        (0, "dataflow run constants", EXAMPLES / "either-way.tac", "--paths"),
        (0, "dataflow list"),
        (0, "dataflow check liveness"),
        (1, "dataflow check sign --integers wrapping"),
        (0, "dataflow why liveness", POWER, "x", "--at", "odd"),
        (0, "dataflow chains", POWER),
        (0, "dataflow exec", POWER, 2, 3, "--profile"),
        (0, "dataflow dominators", POWER),
        (1, "dataflow lint locks", EXAMPLES / "locks.imp"),
        (0, "dataflow run constants", EXAMPLES / "gcd.bril", "--context", 1),
        (0, "dataflow regions", POWER, 3, 5),
        (0, "dataflow ssa", POWER, "--steps"),
        (1, "dataflow ssa", POWER, "--verify"),
        (0, "dataflow unssa", POWER),
        (0, "dataflow mem2reg", EXAMPLES / "cells.tac"),
        (0, "dataflow opt all", POWER),
        (0, "dataflow exercise liveness -o", folder / "d"),
        (0, "dataflow grade liveness", folder / "d/program.tac", folder / "d/answers.txt"),
        (0, "alloc run", POWER, "-k", 3, "--steps"),
        (0, "alloc run", POWER, "-k", 3, "--method", "exact", "--coalesce"),
        (0, "alloc minimum", EXAMPLES / "max.ll", "--ssa"),
        (2, "alloc compare", POWER, folder / "absent.tac", "-k", 3),
        (0, "alloc verify", POWER, folder / "right.json", "-k", 3),
        (1, "alloc verify", POWER, folder / "wrong.txt", "-k", 3),
        (0, "alloc graph", POWER),
        (0, "alloc run", POWER, "-k", 3, "--method", "belady", "--steps"),
        (0, "alloc run", POWER, "-k", 3, "--method", "exact-split", "--certificate", folder / "proof.json"),
        (0, "alloc recheck", POWER, folder / "proof.json"),
        (0, "alloc verify", EXAMPLES / "scale.s", EXAMPLES / "scale.allocated.s", "--machine", "x86-64"),
        (1, "alloc hunt -k 2 --method chaitin --timeout 60 -o", folder / "h"),
        (0, "alloc exercise optimism -o", folder / "a"),
        (0, "alloc grade", POWER, folder / "right.json", "-k", 3),
    ]
    found = {}
    for status, start, *rest in runs:
        words = start.split()
        data = json.loads(command(*words, *rest, "--format", "json", status=status).stdout)
        for path, key in key_paths(data, f"{words[0]} {words[1]} JSON"):
            found.setdefault(path, set()).add(key)
    return [f"{path}: {' '.join(sorted(keys))}" for path, keys in found.items()]


def surface(folder):
    return [*command_lines(), *api_lines(), *json_lines(folder)]


def test_names_options_and_json_keys_are_as_pinned(tmp_path):
    assert surface(tmp_path) == (ROOT / "tests" / "public_surface.txt").read_text().splitlines()


@pytest.mark.parametrize("name", [name for name, _ in commands()])
def test_help_has_an_example(name):
    assert name in command(*name.split(), "--help").stdout.partition("Example:")[2]


def test_every_exception_is_of_one_family():
    things = [getattr(package, name) for package in (dataflow, alloc) for name in package.__all__]
    errors = [thing for thing in things if inspect.isclass(thing) and issubclass(thing, Exception)]
    assert len(errors) > 5 and all(issubclass(error, dataflow.MeetpointError | Warning) for error in errors)
