"""Superblocks (Hwu et al. 1993): traces with no side entrances, each laid out in one piece."""

from itertools import pairwise

from dataflow.ir import Function
from dataflow.passes.regions.duplication import Names, Plan, duplicate_tails
from dataflow.passes.regions.layout import laid_out
from dataflow.passes.regions.profile import Profile
from dataflow.passes.regions.traces import LIKELY, pick_traces


def form_superblocks(profile: Profile, growth: float, threshold: float | None = None) -> Function:
    """The hottest traces go first. One whose tail no longer fits the growth limit is cut in two."""
    function, plan = profile.function, Plan(profile, growth)
    for trace in pick_traces(profile, LIKELY if threshold is None else threshold):
        region = plan.begin(trace[0])
        for before, block in pairwise(trace):
            if not plan.extend(region, block, [before]):
                region = plan.begin(block)
    for block, runs in enumerate(profile.runs):
        if not runs:
            plan.begin(block)
    blocks, copies = duplicate_tails(function, plan, Names(function))
    superblocks = [plan.piece(region, [blocks[number] for number in region.blocks]) for region in plan.regions]
    return laid_out(function, superblocks + copies)
