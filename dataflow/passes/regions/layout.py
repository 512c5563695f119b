"""Put regions in an order that needs few jumps (Pettis and Hansen 1990)."""

from collections.abc import Iterable, Sequence

from attrs import frozen

from dataflow.ir import GLUE, Block, Function


@frozen
class Piece:
    """Blocks that stay together. Each ends with a jump or a return."""

    blocks: Sequence[Block]
    place: int  # where its first block, or that block's original, stood in the function
    runs: int  # of its last block


def laid_out(function: Function, pieces: Iterable[Piece]) -> Function:
    """Where a piece ends by jumping to another, that one follows it if it can. The hottest jumps go first."""
    by_name = {piece.blocks[0].name: piece for piece in sorted(pieces, key=lambda piece: piece.place)}
    after: dict[str, str] = {}
    first_of = {name: name for name in by_name}  # for the last piece of each chain
    last_of = dict(first_of)  # for the first
    entry = next(iter(by_name))

    def priority(name: str) -> tuple[int, bool]:
        was_written = by_name[name].blocks[-1].instructions[-1].span != GLUE
        return -by_name[name].runs, was_written

    for name in sorted(by_name, key=priority):
        jump = by_name[name].blocks[-1].instructions[-1]
        target = jump.targets[0] if jump.op == "jmp" and len(jump.targets) == 1 else entry
        if target in last_of and target not in (entry, first_of[name]):
            after[name] = target
            first, last = first_of.pop(name), last_of.pop(target)
            first_of[last], last_of[first] = first, last
    blocks: list[Block] = []
    for first in filter(last_of.__contains__, by_name):
        current: str | None = first
        while current is not None:
            blocks += by_name[current].blocks
            current = after.get(current)
    return function.holding(map(_without_needless_jump, blocks, [*blocks[1:], None]))


def _without_needless_jump(block: Block, following: Block | None) -> Block:
    *code, jump = block.instructions
    falls_through = jump.op == "jmp" and following is not None and jump.targets == (following.name,)
    falls_off_the_end = jump.op == "ret" and jump.span == GLUE and not jump.args and following is None
    return block.holding(code) if falls_through or falls_off_the_end else block
