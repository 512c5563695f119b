"""Sets of small numbers, held as the bits of an int."""

from collections.abc import Iterable


def members(bits: int) -> list[int]:
    """The numbers in the set, ascending."""
    if bits.bit_count() > 64:  # each step below copies the whole int; this reads it once
        return [n for n, digit in enumerate(bin(bits)[:1:-1]) if digit == "1"]
    found = []
    while bits:
        top = bits.bit_length() - 1
        found.append(top)
        bits ^= 1 << top
    return found[::-1]


def mask(numbers: Iterable[int]) -> int:
    bits = 0
    for number in numbers:
        bits |= 1 << number
    return bits


def without(bits: int, removed: int) -> int:
    """Set difference. `& ~` would build a negative number as wide as `removed`."""
    return bits ^ (bits & removed)
