"""The heuristics that split live ranges, in a table by name.

Each only says which values it wants in registers. `alloc.model.realize` picks the registers and writes the edits.
"""

from alloc.heuristics.splitting.belady import Belady
from alloc.heuristics.splitting.evicting import Evicting
from alloc.heuristics.splitting.local import Local
from alloc.heuristics.splitting.second_chance import SecondChance

SPLITTING: dict[str, type[Evicting]] = {"belady": Belady, "second-chance": SecondChance, "local": Local}
