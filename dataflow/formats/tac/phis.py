"""Give `phi(u, v)` its labels, if the places of the definitions leave only one way to do so."""

from collections import Counter

from attrs import evolve

from dataflow.errors import InputError
from dataflow.formats.tac.statements import NEXT
from dataflow.ir import Function, Instruction


def with_phi_sources(function: Function) -> Function:
    if not function.has_phis:
        return function
    written = {block.name: {i.dest for i in block.instructions if i.dest} for block in function.blocks}
    ever_written = {name for names in written.values() for name in names}

    def latest(source: str, names: set[str], join: str) -> set[str]:
        """Which of the names can be the last one written on the way to the end of `source`.

        Two written in one block both count: nothing says which of them is meant.
        """
        found: set[str] = set()
        seen, todo = set(), [source]
        while todo:
            if (block := todo.pop()) in seen:
                continue
            seen.add(block)
            if here := names & written[block]:
                found |= here
                continue
            if block == function.blocks[0].name:
                if names <= ever_written:
                    return set()
                found |= names - ever_written
            if block == join:
                return set()
            todo += function.predecessors[block]
        return found

    def labeled(phi: Instruction, join: str) -> Instruction:
        if phi.op != "phi" or NEXT not in phi.targets:
            return phi
        predecessors = tuple(function.predecessors[join])
        if len(predecessors) == 1 == len(phi.args):
            return evolve(phi, targets=predecessors)
        names = {a for a in phi.args if isinstance(a, str)}
        settled = [found.pop() for source in predecessors if len(found := latest(source, names, join)) == 1]
        if any(phi.targets) or len(settled) != len(predecessors) or Counter(settled) != Counter(phi.args):
            example = ", ".join(f"{source}: ..." for source in predecessors)
            message = f"cannot tell which edge each operand of this phi comes from; write phi({example})"
            raise InputError(message, function.file, phi.line)
        return evolve(phi, args=tuple(settled), targets=predecessors)

    return function.holding(b.holding(labeled(i, b.name) for i in b.instructions) for b in function.blocks)
