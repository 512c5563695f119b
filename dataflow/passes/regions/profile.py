"""How often a run went through each block and edge of a function."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

from dataflow.cfg import Cfg, LoopForest
from dataflow.errors import RunError
from dataflow.ir import Function, Program
from dataflow.ir.interpreter import Execution
from dataflow.passes.execute import execute

Edge = tuple[int, int]


class Profile:
    """Blocks go by their numbers in `cfg`."""

    def __init__(self, function: Function, execution: Execution) -> None:
        self.function, self.cfg = function, Cfg.of(function)
        names = self.cfg.names
        self.runs = [execution.blocks[function.name, name] for name in names]
        self.taken: Counter[Edge] = Counter()
        for source, targets in enumerate(self.cfg.successors):
            for target in targets:
                self.taken[source, target] = execution.edges[function.name, names[source], names[target]]

    @cached_property
    def loops(self) -> LoopForest:
        return LoopForest(self.cfg)

    def must_lead(self, block: int) -> bool:
        """Whether the block can only be the first of a region. So no region holds a cycle."""
        return block == 0 or block in self.loops.headed_by


def profiled_run(
    program: Program, arguments: Sequence[object], input: Iterable[object], function: str | None, max_steps: int
) -> Execution:
    """A run from `main`, or from `function` if there is no `main`. What it prints is dropped."""
    start = None if any(f.name == "main" for f in program) else function
    try:
        return execute(program, arguments, input=input, function=start, max_steps=max_steps, write=lambda _: None)
    except RunError as error:
        error.message += "; regions need a run that ends well, to count its edges"
        raise
