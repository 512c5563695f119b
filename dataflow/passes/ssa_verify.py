"""Check strict SSA: each variable is defined once, and its definition dominates its uses."""

from collections.abc import Iterator

from dataflow.cfg import Cfg, Dominators
from dataflow.errors import InputError
from dataflow.formats.blocks import check_phis
from dataflow.ir import Function

_ENTRY = (0, -1)


def verify_ssa(function: Function) -> list[str]:
    """What keeps the function from strict SSA form; nothing, if it is in that form.

    Parameters and inputs are defined on entry. Variables whose address is taken and blocks that never
    run are exempt.

    >>> import dataflow
    >>> verify_ssa(dataflow.parse("x = 1\\nx = x + 1")["main"])
    ['line 2: x is defined again; it is already defined on line 1']
    """
    try:
        check_phis(function)
    except InputError as error:
        return [f"line {error.line}: {error.message}"]
    cfg = Cfg.of(function)
    problems = []
    exempt = set(function.addressed)
    places = dict.fromkeys(function.params, _ENTRY)

    def where(variable: str) -> str:
        block, position = places[variable]
        return "on entry" if position < 0 else f"on line {cfg.blocks[block].instructions[position].line}"

    redefined = set()
    for number, block in enumerate(cfg.blocks):
        written = [(position, i, result) for position, i in enumerate(block.instructions) for result in i.results]
        for position, instruction, variable in written:
            if variable in exempt:
                continue
            if places.setdefault(variable, (number, position)) != (number, position):
                redefined.add(variable)
                again = f"{variable} is defined again; it is already defined {where(variable)}"
                problems.append(f"line {instruction.line}: {again}")
    dominators = Dominators(cfg)
    for variable, number, position, line in _uses(cfg):
        home, at = places.get(variable, _ENTRY)
        if variable not in redefined and not (at < position if home == number else dominators.dominates(home, number)):
            problems.append(f"line {line}: {variable} can be read before its definition {where(variable)}")
    return list(dict.fromkeys(problems))


def _uses(cfg: Cfg) -> Iterator[tuple[str, int, int, int]]:
    """Each variable that is read, with the block, the position and the line. A phi reads on its edges."""
    for number, block in enumerate(cfg.blocks):
        for source in cfg.predecessors[number]:
            for phi, operand in block.copies_from(cfg.names[source]):
                if isinstance(operand, str):
                    yield operand, source, len(cfg.blocks[source].instructions), phi.line
        line = block.line
        for position, instruction in enumerate(block.body, len(block.phis)):
            line = instruction.line
            yield from ((variable, number, position, line) for variable in instruction.uses)
        yield from ((variable, number, len(block.instructions), line) for variable in block.live_out)
