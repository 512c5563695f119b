"""The cheapest allocation of a tiny function, by trying every content of every register and slot at every point.

It shares nothing with the oracle but `Code`. The function has at most one block where paths join. For each state
there, the cost from every state at every point is worked out backward, in a table with a row for each such choice.
"""

from itertools import combinations, product

import numpy as np

from dataflow.ir.machine import Slot

NEVER = 10**8
JUNK = frozenset()


def cheapest(code, weights, slots=3, swap=3):
    """Where the weights count instructions, an exchange of two registers takes `swap` of them."""
    machine, costs = code.machine, []
    for count in range(len(machine.callee_saved) + 1):
        for saved in combinations(sorted(machine.callee_saved), count):
            registers = [r for r in machine.registers if r in saved or r not in machine.callee_saved]
            costs.append(2 * count * weights.entry + _Search(code, weights, registers, slots, swap).cheapest())
    return min(costs)


def _source(site):
    """What a copy or a constant makes its result equal to."""
    return site.uses[0].variable if site.is_copy else repr(site.instruction.args) if site.is_constant else None


def _after(site, held):
    """The names of a place's content, after the site has run and has not written the place."""
    results = {result.variable for result in site.results}
    return held | results if _source(site) in held else held - results


class _Search:
    def __init__(self, code, weights, registers, slots, swap):
        self.move = int(weights.count == "instructions")  # the price of a move, a constant and a jump
        self.swap = swap * self.move
        self.code, self.weights, self.registers = code, weights, registers
        self.places = [*registers, *(Slot(f"s{n}") for n in range(slots))]
        self.constants = {_source(site) for site in code.sites if site.is_constant}
        self.names = [*range(len(code.variables)), *sorted(self.constants)]
        self.starts = self._equal_on_every_path()
        (self.join,) = [n for n, sources in enumerate(code.cfg.predecessors) if len(sources) > 1] or [None]
        self.base = len(self.names) + 1
        self.states = np.array(list(product(range(self.base), repeat=len(self.places))))
        self.strides = self.base ** np.arange(len(self.places))[::-1]
        self.choices = [None] if self.join is None else list(self._states_at_join())

    def _through(self, site, classes):
        kept = [names for held in classes if (names := _after(site, held))]
        return kept + [frozenset({r.variable}) for r in site.results if _source(site) is None]

    def _equal_on_every_path(self):
        starts, todo = {0: [frozenset({name}) for name in self.names]}, [0]
        while todo:
            classes = starts[block := todo.pop()]
            for site in self.code.blocks[block]:
                classes = self._through(site, classes)
            for target in self.code.cfg.successors[block]:
                met = [a & b for a in classes for b in starts.get(target, classes) if a & b]
                if len(met) != len(starts.get(target, ())):
                    starts[target] = met
                    todo.append(target)
        return starts

    def _read_later(self, block, through_copies):
        """The variables whose present values some instruction reads."""
        live = [set() for _ in self.code.blocks]
        for _, (n, sites) in product(range(2 * len(self.names) + 4), reversed(list(enumerate(self.code.blocks)))):
            needed = set().union(*(live[target] for target in self.code.cfg.successors[n]))
            for site in reversed(sites):
                results = {result.variable for result in site.results}
                reads = not (through_copies and site.is_copy) or results & needed
                needed = (needed - results) | {use.variable for use in site.uses if reads}
            live[n] = needed
        return live[block]

    def _states_at_join(self):
        """Up to the names of the slots, and the order of the registers if that is free to change."""
        classes, live, first_slot = self.starts[self.join], self._read_later(self.join, True), len(self.registers)
        needed = {n for n, held in enumerate(classes, 1) if held & live and not held & self.constants}
        storable = {n for n, held in enumerate(classes, 1) if held & self.constants}
        for state in map(list, self.states):
            in_registers, in_slots = [n for n in state[:first_slot] if n], state[first_slot:]
            is_ordered = state[:first_slot] == sorted(state[:first_slot]) and in_slots == sorted(in_slots)
            is_useful = len(needed.intersection(in_registers)) == len(in_registers) and set(in_slots) <= {
                0,
                *needed,
                *storable,
            }
            if self.move:
                is_ordered, is_useful = in_slots == sorted(in_slots), set(state) <= {0, *needed, *storable}
            if is_ordered and is_useful and needed <= set(state):
                yield state

    def _numbers(self, states):
        return states @ self.strides

    def _with(self, place, content):
        changed = self.states.copy()
        changed[:, place] = content
        return changed

    def _edited(self, table, classes, weight):
        """Any number of moves, swaps, loads, stores and recomputed constants may come first."""
        edits, first_slot = [], len(self.registers)
        for target, source in product(range(len(self.places)), repeat=2):
            if target != source and min(target, source) < first_slot:
                moved = self._with(target, self.states[:, source])
                edits.append(
                    (self._numbers(moved), weight if max(target, source) >= first_slot else weight * self.move)
                )
                if source < target < first_slot:
                    moved[:, source] = self.states[:, target]
                    edits.append((self._numbers(moved), weight * self.swap))
        for n, held in enumerate(classes, 1):
            made = [self._with(r, n) for r in range(first_slot) if held & self.constants]
            edits += [(self._numbers(states), weight * self.move) for states in made]
        while True:
            before = table
            for numbers, cost in edits:
                table = np.minimum(table, table[numbers] + cost)
            if (table == before).all():
                return table

    def _placements(self, uses, results, clobbers=(), most_slots=None):
        def places(operand):
            allowed = [
                p for p in self.places if p in operand.registers or (isinstance(p, Slot) and operand.may_be_slot)
            ]
            return list(map(self.places.index, allowed))

        for read, written in product(product(*map(places, uses)), product(*map(places, results))):
            untied = [place for result, place in zip(results, written) if result.tied is None]
            is_wrong = (
                len(set(written)) < len(written)
                or any(
                    (r.tied is not None and read[r.tied] != p) or (r.early and p in read)
                    for r, p in zip(results, written)
                )
                or any(use.late and (p in written or self.places[p] in clobbers) for use, p in zip(uses, read))
                or (most_slots is not None and sum(p >= len(self.registers) for p in (*read, *untied)) > most_slots)
            )
            if not is_wrong:
                yield read, written, sum(p >= len(self.registers) for p in (*set(read), *written))

    def _before(self, site, classes, table, weight):
        later = [JUNK, *self._through(site, classes)]
        renamed = np.zeros(self.base, int)
        renamed[1 : len(classes) + 1] = [later.index(_after(site, held)) for held in classes]
        passed = renamed[self.states]
        if _source(site) is not None:
            return table[self._numbers(passed)]
        passed[:, [n for n, place in enumerate(self.places) if place in site.clobbers]] = 0
        best = np.full_like(table, NEVER)
        for read, written, accesses in self._placements(site.uses, site.results, site.clobbers, site.most_slots):
            fits = np.ones(len(self.states), bool)
            for use, place in zip(site.uses, read):
                fits &= self.states[:, place] == next(n for n, held in enumerate(classes, 1) if use.variable in held)
            after = passed[fits]
            for result, place in zip(site.results, written):
                after[:, place] = later.index({result.variable})
            best[fits] = np.minimum(best[fits], table[self._numbers(after)] + accesses * weight)
        return best

    def _onward(self, edge, classes):
        """By state and by the choice at the join: the least cost from the start of this edge."""
        if edge[1] != self.join:
            table = self._from(edge[1], classes)
        else:
            table = np.full((len(self.states), len(self.choices)), NEVER, np.int32)
            covering = [next(n for n, held in enumerate(classes, 1) if part <= held) for part in self.starts[self.join]]
            for number, choice in enumerate(self.choices):
                wanted = [(place, covering[content - 1]) for place, content in enumerate(choice) if content]
                fits = np.all([self.states[:, 0] >= 0, *(self.states[:, place] == n for place, n in wanted)], axis=0)
                table[fits, number] = 0
        weight = self.weights.edges[edge]
        jump = weight * self.move * self.code.needs_jump(edge)
        return np.minimum(table, self._edited(table, classes, weight) + jump)

    def _from(self, block, classes):
        sites, weight, points = self.code.blocks[block], self.weights.blocks[block], [classes]
        for site in sites:
            points.append(self._through(site, points[-1]))
        table = np.zeros((len(self.states), len(self.choices)), np.int32)
        for target in self.code.cfg.successors[block]:
            table = np.minimum(table + self._onward((block, target), points[-1]), NEVER)
        if not (sites and sites[-1].instruction.ends_block):
            table = self._edited(table, points[-1], weight)
        for site, classes in reversed(list(zip(sites, points))):
            table = self._edited(self._before(site, classes, table, weight), classes, weight)
        return table

    def cheapest(self):
        code, classes = self.code, self.starts[0]
        arriving = sorted({code.number[name] for name in code.function.params} | self._read_later(0, False))
        table, costs = self._onward((-1, 0), classes), [np.full(len(self.choices), NEVER)]
        for _, places, accesses in self._placements((), [code.arrival(variable) for variable in arriving]):
            state = np.zeros(len(self.places), int)
            state[list(places)] = [classes.index({variable}) + 1 for variable in arriving]
            costs.append(table[self._numbers(state)] + accesses * self.weights.entry)
        total = np.min(costs, axis=0)
        if self.join is not None:
            table = self._from(self.join, self.starts[self.join])
            total = total + [table[self._numbers(np.array(choice)), n] for n, choice in enumerate(self.choices)]
        return int(min(total, default=NEVER))


def tiny_source(random, names="abc", calls=False, constants=True):
    """A loop with one or two ways back, or a branch that joins again."""

    def statement():
        x, y, z = (random.choice(names) for _ in range(3))
        other = random.choice([name for name in names if name != x])
        kinds = [f"{x} = {y} + {z}"] * 3 + [f"{x} = {other}"] * 3 + [f"{x} = read", f"print {x}, {y}"]
        return random.choice(kinds + [f"{x} = 1"] * constants + [f"{x} = f({y})", f"{x} = g({y}, {z})"] * calls)

    def some(least, most):
        return [statement() for _ in range(random.randint(least, most))]

    def branch(label):
        return f"if {random.choice(names)} < {random.choice(names)} goto {label}"

    start, end = [f"{name} = read" for name in names if random.random() < 0.7], [f"print {name}" for name in names]
    if random.random() < 0.7:
        middle = ["nop", "L:", *some(1, 3), branch("L"), *([*some(1, 2), branch("L")] if random.random() < 0.5 else [])]
    else:
        middle = [branch("M"), *some(1, 2), "goto L", "M:", *some(1, 2), "L:", *some(0, 2)]
    return "\n".join([*start, *some(0, 2), *middle, *end])
