"""Hyperblocks (Mahlke et al. 1992): regions with one entrance and several paths, whose branches become guards."""

from dataflow.ir import Block, Function
from dataflow.passes.regions.duplication import Names, Plan, Region, duplicate_tails
from dataflow.passes.regions.layout import laid_out
from dataflow.passes.regions.predication import Predicates, if_converted
from dataflow.passes.regions.profile import Profile
from dataflow.spec.compile.solve import solve_sets

WARM = 0.1  # a block joins if it runs this often for each run of the region's first block
MOST_BLOCKS = 16  # every run of a hyperblock pays for all of its paths


def form_hyperblocks(profile: Profile, growth: float, threshold: float | None = None) -> Function:
    function = profile.function
    plan = _Chooser(profile, growth, WARM if threshold is None else threshold).choose()
    names, predicates = Names(function), Predicates(function)
    blocks, copies = duplicate_tails(function, plan, names)
    live, sets = solve_sets("liveness", function)
    index, in_memory = sets.compiler.universes.variables.index, set(function.addressed)
    converted = []
    for region in plan.regions:
        head, members = region.blocks[0], [blocks[number] for number in region.blocks]
        written = {result for block in members for i in block.instructions for result in i.results}
        dead = {name for name in written - in_memory if not live.ins[head] >> index[name] & 1}
        converted.append(plan.piece(region, if_converted(members, dead, names, predicates)))
    return laid_out(function, converted + copies)


class _Chooser:
    def __init__(self, profile: Profile, growth: float, threshold: float) -> None:
        self.profile, self.cfg, self.threshold = profile, profile.cfg, threshold
        self.plan = Plan(profile, growth)
        self.rank = {block: rank for rank, block in enumerate(reversed(self.cfg.postorder))}
        self.free = set(range(len(self.cfg)))

    def choose(self) -> Plan:
        """The hottest loops go first, each from its top down. Every block ends up in one region."""

        def heat(block: int) -> int:
            loop = self.profile.loops.innermost[block]
            return self.profile.runs[loop.headers[0] if loop else 0]

        for head in sorted(self.free, key=lambda block: (-heat(block), self.rank[block])):
            if head in self.free:
                self.free.remove(head)
                self.grow(self.plan.begin(head))
        return self.plan

    def grow(self, region: Region) -> None:
        """Blocks are tried in reverse postorder, so each comes after those of the region that lead to it."""
        head = region.blocks[0]
        waiting = set(self.cfg.successors[head]) if _has_plain_jump(self.cfg.blocks[head]) else set()
        while waiting and len(region.blocks) < MOST_BLOCKS:
            block = min(waiting, key=self.rank.__getitem__)
            waiting.remove(block)
            sources = [source for source in region.blocks if block in self.cfg.successors[source]]
            if self.belongs(block, region) and self.plan.extend(region, block, sources):
                self.free.remove(block)
                waiting.update(self.cfg.successors[block])

    def belongs(self, block: int, region: Region) -> bool:
        profile, head = self.profile, region.blocks[0]
        if block not in self.free or profile.must_lead(block) or self.rank[block] < self.rank[region.blocks[-1]]:
            return False
        is_warm = profile.runs[block] > 0 and profile.runs[block] >= self.threshold * profile.runs[head]
        in_same_loop = profile.loops.innermost[block] is profile.loops.innermost[head]
        code = self.cfg.blocks[block].instructions
        takes_a_guard = all(i.guard is None and not i.more_results for i in code)
        return is_warm and in_same_loop and takes_a_guard and _has_plain_jump(self.cfg.blocks[block])


def _has_plain_jump(block: Block) -> bool:
    """Whether it ends with anything but a jump that may go several ways with no test to tell which."""
    jump = block.terminator
    return jump is None or jump.op == "br" or not jump.targets or (jump.op == "jmp" and len(jump.targets) == 1)
