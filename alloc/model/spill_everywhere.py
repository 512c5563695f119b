"""Rewrite a function onto registers and slots: a load before each use of a spill, a store after each definition."""

from collections.abc import Mapping

from attrs import evolve

from alloc.model.interference import Site
from alloc.model.problem import ProgramProblem
from dataflow.ir import Address, Expr, Function, Instruction, Operand, assign


def rewrite(problem: ProgramProblem, location: Mapping[int, str]) -> Function:
    """`location` holds every variable, and the temporaries of the spilled ones."""
    code, function = problem.code, problem.function
    home = {name: location[v] for v, name in enumerate(code.variables)}

    def placed(operand: Operand, loaded: Mapping[str, str]) -> Operand:
        if isinstance(operand, str):
            return loaded.get(operand) or home[operand]
        if isinstance(operand, Expr):
            return Expr(operand.op, tuple([placed(a, loaded) for a in operand.args]), operand.callee)
        return Address(home[operand.variable]) if isinstance(operand, Address) else operand

    def expanded(site: Site) -> list[Instruction]:
        old = site.instruction
        loaded = {
            code.variables[v]: location[t] for t, v in enumerate(site.loaded, site.first_temporary) if t in location
        }
        new = [assign(register, home[name], function.types.get(name), old.line) for name, register in loaded.items()]
        dest = None if old.dest is None else location.get(site.stored) or home[old.dest]
        args = tuple([placed(a, loaded) for a in old.args])
        if old.op != "id" or args[0] != dest:
            new.append(old.with_operands(dest, args))
        if old.dest is not None and dest is not None and site.stored in location:
            new.append(assign(home[old.dest], dest, old.type, old.line))
        if old.label:
            new = [evolve(i, label=None if n else old.label) for n, i in enumerate(new)]
        return new

    blocks = [
        evolve(
            block,
            instructions=tuple([i for site in sites for i in expanded(site)]),
            live_out=tuple(home[n] for n in block.live_out),
        )
        for block, sites in zip(code.cfg.blocks, code.sites)
    ]
    # Where nothing calls the function, its inputs are declared, so that they keep their order as arguments.
    declared = len(code.arriving) if (function.language, function.name) == ("tac", "main") else len(function.params)
    return evolve(function, blocks=tuple(blocks), params=tuple(location[v] for v in code.arriving[:declared]))
