"""Pick traces from a profile (Fisher 1981; Chang and Hwu 1988).

A trace grows from the hottest block that is still free, forward and then backward, along each edge
that is likely both as a way out of its source and as a way into its target.

        A           A and D run 100 times. A -> B carries 90 of A's runs and all of B's, and B -> D
     90/ \\10        carries 90 of D's, so the first trace is A B D. C is a trace by itself, and the
      B   C         edge C -> D is a side entrance of the first.
     90\\ /10
        D
"""

from collections import deque
from collections.abc import Iterable, Sequence
from itertools import pairwise

from dataflow import limits
from dataflow.errors import InputError
from dataflow.ir import Program
from dataflow.passes.regions.profile import Edge, Profile, profiled_run

LIKELY = 0.6


def hot_traces(
    program: Program,
    arguments: Sequence[object] = (),
    *,
    input: Iterable[object] = (),
    threshold: float = LIKELY,
    max_steps: int = limits.STEPS,
) -> dict[str, list[tuple[str, ...]]]:
    """Run the program, and give each function's traces, hottest first, as the names of their blocks.

    >>> import dataflow
    >>> hot_traces(dataflow.parse("A: if n goto C; B: print 0; C: print 1"), [0])
    {'main': [('A', 'B', 'C')]}
    """
    check_threshold(threshold)
    execution = profiled_run(program, arguments, input, None, max_steps)
    profiles = [Profile(function, execution) for function in program]
    return {
        profile.function.name: [tuple(profile.cfg.names[b] for b in trace) for trace in pick_traces(profile, threshold)]
        for profile in profiles
    }


def check_threshold(threshold: float) -> None:
    if not 0 <= threshold <= 1:
        raise InputError(f"the threshold is a share of a block's runs, from 0 to 1, not {threshold}")


def pick_traces(profile: Profile, threshold: float) -> list[list[int]]:
    """Each block that ran is in just one. Ties go to the earlier block."""
    cfg, runs, taken = profile.cfg, profile.runs, profile.taken
    free = {block for block in range(len(cfg)) if runs[block]}

    def likeliest(edges: Iterable[Edge]) -> Edge | None:
        edge = max(sorted(edges), key=taken.__getitem__, default=None)
        if edge is None or not taken[edge] or profile.must_lead(edge[1]):
            return None
        return edge if all(taken[edge] / runs[end] >= threshold for end in edge) else None

    traces = []
    for seed in sorted(free, key=lambda block: (-runs[block], block)):
        if seed not in free:
            continue
        free.remove(seed)
        trace = deque([seed])
        while (edge := likeliest((trace[-1], to) for to in cfg.successors[trace[-1]])) and edge[1] in free:
            trace.append(edge[1])
            free.remove(edge[1])
        while (edge := likeliest((source, trace[0]) for source in cfg.predecessors[trace[0]])) and edge[0] in free:
            trace.appendleft(edge[0])
            free.remove(edge[0])
        traces.append(list(trace))
    return traces


def side_entrances(profile: Profile, trace: Sequence[int]) -> list[Edge]:
    """The edges into the middle of the trace, other than its own."""
    sources = profile.cfg.predecessors
    return [(source, block) for before, block in pairwise(trace) for source in sources[block] if source != before]
