"""What is known of the compiler that printed the code, and of the system that runs it. The text does not say."""

from collections.abc import Mapping
from typing import NamedTuple

from attrs import field, frozen

PASSING = ("implicit", "explicit")


class SystemCall(NamedTuple):
    reads: tuple[str, ...]
    writes: tuple[str, ...] = ()  # beyond what the row of the instruction says
    clobbers: tuple[str, ...] = ()
    returns: bool = True
    is_ambiguous: bool = False  # systems differ on this number: it only may write or stop, and may read any argument


@frozen
class Compiler:
    """docs/assembly.md explains each key."""

    passing: str = "implicit"
    signatures: str = ""  # C prototypes
    system_calls: Mapping[int, SystemCall] = field(factory=dict)  # by number
    replacements: Mapping[str, str] = field(factory=dict)  # for what it prints that is no assembly, by pattern
    root_stack: str = ""  # the register that points to a second stack of slots, which grows upward
    prelude: tuple[str, ...] = ()  # functions whose calls are added with the frame
    collectors: tuple[str, ...] = ()  # functions that may move what pointers lead to

    @property
    def is_explicit(self) -> bool:
        """Whether it copies every argument and result into its register for that purpose."""
        return self.passing == "explicit"
