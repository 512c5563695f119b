"""Values that stand for others, and the phis that turn out to be one of them."""

from collections import defaultdict
from collections.abc import Callable, Mapping

from attrs import frozen

from dataflow.ir import UNDEF, Operand
from dataflow.ir.operands import POISON


@frozen
class Folded:
    """A new phi was not needed after all."""

    phi: str
    value: Operand
    with_undef: bool  # whether some of its operands were `undef`


class Replacements:
    """What each deleted name stands for. A replacement may itself be replaced later."""

    def __init__(self) -> None:
        self.of: dict[str, Operand] = {}

    def add(self, name: str, value: Operand) -> None:
        value = self.resolve(value)
        self.of[name] = UNDEF if value == name else value

    def resolve(self, value: Operand) -> Operand:
        passed = []
        while isinstance(value, str) and value in self.of:
            passed.append(value)
            value = self.of[value]
        for name in passed:
            self.of[name] = value
        return value


def fold_phis(
    phis: Mapping[str, Mapping[str, Operand]],
    replacements: Replacements,
    available: Callable[[Operand, str], bool],
) -> list[Folded]:
    """Replace each phi of one value, apart from itself, until none is left.

    An `undef` operand may be taken for that value too, if the value is `available` at the phi and is not poison.
    """
    folded = []
    readers: dict[Operand, list[str]] = defaultdict(list)
    worklist = list(phis)[::-1]
    while worklist:
        phi = worklist.pop()
        if phi in replacements.of:
            continue
        operands = dict.fromkeys(map(replacements.resolve, phis[phi].values()))
        values = [value for value in operands if value not in (phi, UNDEF, POISON)]
        with_undef = UNDEF in operands or POISON in operands
        if len(values) > 1 or (values and with_undef and not available(values[0], phi)):
            for value in values:
                readers[value].append(phi)
        else:
            replacements.add(phi, values[0] if values else UNDEF)
            folded.append(Folded(phi, replacements.of[phi], with_undef))
            worklist += dict.fromkeys(readers.pop(phi, ()))
    return folded
