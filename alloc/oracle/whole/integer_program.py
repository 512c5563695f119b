"""Minimize integer programs: tiny ones by a short search, the others with Z3."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple, TypeAlias

from attrs import frozen

from alloc.oracle.clock import Deadline
from alloc.oracle.whole.relaxation import Row
from alloc.oracle.whole.smt import Session, number, weighted_sum

_SEARCH_STEPS = 20_000  # rows looked at; about as long as Z3 takes to start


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


class _Branch(NamedTuple):
    """A node of the search."""

    cost: int
    values: list[int]
    room: list[int]  # by column: how far it may still rise
    short: list[int]  # by row: how far it is below its demand, or above it if negative


def by_search(program: IntegerProgram) -> list[int] | None:
    """Branch and bound, over rows r and columns n. None if it finds no solution, or does not finish within its steps.

    Columns only ever rise, so a row that falls short must raise one of its positive columns. Take the row that is the
    dearest to fill, which bounds the cost, and its cheapest column: either that rises by 1, or it stays for good.
    """
    costs, rows = program.costs, program.rows
    if any(c > 1 for row, _ in rows for c in row.values()):
        return None
    helpers = [sorted((n for n, c in row.items() if c > 0), key=costs.__getitem__) for row, _ in rows]
    places: list[list[tuple[int, int]]] = [[] for _ in costs]  # by column: its rows, and its coefficient in each
    for r, (row, _) in enumerate(rows):
        for n, coefficient in row.items():
            places[n].append((r, coefficient))
    best, best_cost, steps = None, math.inf, 0
    stack = [_Branch(0, [0] * len(costs), list(program.limits), [demand for _, demand in rows])]
    while stack:
        if (steps := steps + len(rows)) > _SEARCH_STEPS:
            return None
        cost, values, room, short = stack.pop()
        dearest: int | None = None
        price: float = -1
        for r, missing in enumerate(short):
            if missing > 0 and (filling := _cheapest_filling(missing, helpers[r], costs, room)) > price:
                dearest, price = r, filling
                if price == math.inf or cost + price >= best_cost:
                    break
        if price == math.inf or cost + max(price, 0) >= best_cost:
            continue
        if dearest is None:
            best, best_cost = values, cost
            continue
        n = next(n for n in helpers[dearest] if room[n])
        stack.append(_Branch(cost, values, [*room[:n], 0, *room[n + 1 :]], short))
        values, room, short = values.copy(), room.copy(), short.copy()
        values[n], room[n] = values[n] + 1, room[n] - 1
        for r, coefficient in places[n]:
            short[r] -= coefficient
        stack.append(_Branch(cost + costs[n], values, room, short))
    return best


def _cheapest_filling(missing: int, columns: Sequence[int], costs: Sequence[int], room: Sequence[int]) -> float:
    """The price of raising the columns, which come cheapest first, by so much in all. Infinite if they lack room."""
    price = 0
    for column in columns:
        if room[column] >= missing:
            return price + missing * costs[column]
        price += room[column] * costs[column]
        missing -= room[column]
    return math.inf
