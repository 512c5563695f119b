"""Minimize integer programs: tiny ones by a short search, the others with Z3."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeAlias

from attrs import frozen

from alloc.oracle.clock import Deadline
from alloc.oracle.whole.relaxation import Row
from alloc.oracle.whole.smt import Session, number, weighted_sum

_SEARCH_STEPS = 2500  # rows looked at; about as long as Z3 takes to start


@frozen
class IntegerProgram:
    """Minimize the cost, with each column between 0 and its limit. No cost is negative."""

    costs: Sequence[int]
    limits: Sequence[int]
    rows: Sequence[Row]


# The best values of the columns of each program, or None if one of them has no solution.
Minimizer: TypeAlias = Callable[[Sequence[IntegerProgram], Deadline], list[list[int]] | None]


def minimize_each(programs: Sequence[IntegerProgram], deadline: Deadline) -> list[list[int]] | None:
    session, answers = cache(lambda: Session(deadline)), []
    for program in programs:
        answer = by_search(program) or by_z3(program, session())
        if answer is None:
            return None
        answers.append(answer)
    return answers


def by_z3(program: IntegerProgram, session: Session) -> list[int] | None:
    text = [f"(declare-const x{n} Int)(assert (<= 0 x{n} {limit}))" for n, limit in enumerate(program.limits)]
    for row, demand in program.rows:
        text.append(f"(assert (>= {weighted_sum([(c, f'x{n}') for n, c in row.items()])} {number(demand)}))")
    text.append(f"(minimize {weighted_sum((cost, f'x{n}') for n, cost in enumerate(program.costs) if cost)})")
    optimizer = session.optimizer("\n".join(text))
    if not session.check(optimizer):
        return None
    values = session.values(optimizer)
    return [values.get(f"x{n}", 0) for n in range(len(program.costs))]


def by_search(program: IntegerProgram) -> list[int] | None:
    """Branch and bound. None if it finds no solution, or does not finish within its steps.

    Columns only ever rise, so a row that falls short must raise one of its positive columns.
    """
    costs, rows = program.costs, program.rows
    helpers = [sorted((n for n, c in row.items() if c > 0), key=costs.__getitem__) for row, _ in rows]
    if any(c > 1 for row, _ in rows for c in row.values()):
        return None
    best, best_cost, steps = None, 0, 0
    stack = [(0, [0] * len(costs), list(program.limits), [demand for _, demand in rows])]
    while stack:
        if (steps := steps + len(rows)) > _SEARCH_STEPS:
            return None
        cost, values, room, short = stack.pop()
        dearest, price = None, -1  # the row that costs the most to fill on its own
        for row, missing in enumerate(short):
            if missing > 0:
                if (filling := _cheapest_filling(missing, helpers[row], costs, room)) is None:
                    break
                if filling > price:
                    dearest, price = row, filling
        else:
            if best is not None and cost + max(price, 0) >= best_cost:
                continue
            if dearest is None:
                best, best_cost = values, cost
                continue
            n = next(n for n in helpers[dearest] if room[n])
            stack.append((cost, values, [*room[:n], 0, *room[n + 1 :]], short))
            values, room = values.copy(), room.copy()
            values[n], room[n] = values[n] + 1, room[n] - 1
            stack.append((cost + costs[n], values, room, [m - row.get(n, 0) for m, (row, _) in zip(short, rows)]))
    return best


def _cheapest_filling(missing: int, columns: Sequence[int], costs: Sequence[int], room: Sequence[int]) -> int | None:
    """The price of raising the columns, which come cheapest first, by so much in all. None if they have no room."""
    price = 0
    for column in columns:
        if room[column] >= missing:
            return price + missing * costs[column]
        price += room[column] * costs[column]
        missing -= room[column]
    return None
