"""Reduce the relaxation to small independent integer programs."""

from collections import defaultdict
from collections.abc import Mapping

from alloc.oracle.clock import Deadline
from alloc.oracle.whole.cliques import components
from alloc.oracle.whole.integer_program import IntegerProgram, Minimizer
from alloc.oracle.whole.relaxation import Relaxation, Row
from dataflow.bits import members, without


def cheapest(
    relaxation: Relaxation, costs: Mapping[int, int], minimize: Minimizer, deadline: Deadline
) -> set[int] | None:
    """The cheapest spills that satisfy the relaxation; None if nothing does."""
    forced = 0  # a cover with no slack needs all of its columns
    for columns, demand in relaxation.covers.items():
        if demand > relaxation.most(columns):
            return None
        if demand == relaxation.most(columns):
            forced |= columns
    values = {column: relaxation.limit(column) for column in members(forced)}
    rows: list[Row] = []
    for columns, demand in relaxation.covers.items():
        if (rest := demand - relaxation.most(columns & forced)) > 0:
            rows.append((dict.fromkeys(members(without(columns, forced)), 1), rest))
    used = {column for row, _ in rows for column in row}
    for row, demand in relaxation.rows:
        free = {column: c for column, c in row.items() if column not in values}
        demand -= sum(c * values[column] for column, c in row.items() if column in values)
        if demand > sum(c * relaxation.limit(column) for column, c in free.items() if c > 0):
            return None
        # A helper that no cover uses any more can be 0.
        binding = (
            column for column, c in free.items() if c < 0 and (column in used or column < relaxation.first_extra)
        )
        if demand > sum(free[column] * relaxation.limit(column) for column in binding):
            rows.append((free, demand))

    spilled = {column for column in values if column < relaxation.first_extra}
    merged = []
    for part in _independent(rows):
        deadline.check()
        (row, demand), *others = part
        if not others and all(c == 1 and column < relaxation.first_extra for column, c in row.items()):
            spilled.update(sorted(row, key=costs.__getitem__)[:demand])
        else:
            merged.append(_merge_columns(part, relaxation, costs))
    answers = minimize([program for program, _ in merged], deadline) if merged else []
    if answers is None:
        return None
    for (_, groups), answer in zip(merged, answers):
        spilled.update(c for group, value in zip(groups, answer) for c in group[:value] if c < relaxation.first_extra)
    return spilled


def _independent(rows: list[Row]) -> list[list[Row]]:
    links: dict[int, set[int]] = {n: set() for n in range(len(rows))}
    first_row: dict[int, int] = {}
    for n, (row, _) in enumerate(rows):
        for other in {first_row.setdefault(column, n) for column in row}:
            links[n].add(other)
            links[other].add(n)
    return [[rows[n] for n in part] for part in components(links)]


def _merge_columns(
    rows: list[Row], relaxation: Relaxation, costs: Mapping[int, int]
) -> tuple[IntegerProgram, list[list[int]]]:
    """Variables that cost the same and stand in the same rows become one column that counts them."""
    places: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for n, (row, _) in enumerate(rows):
        for column, coefficient in row.items():
            places[column].append((n, coefficient))
    alike: dict[tuple[object, ...], list[int]] = defaultdict(list)
    for column in sorted(places):
        alike[costs.get(column, -column - 1), *places[column]].append(column)
    groups = list(alike.values())
    merged: list[Row] = [({}, demand) for _, demand in rows]
    for n, group in enumerate(groups):
        for row_number, coefficient in places[group[0]]:
            merged[row_number][0][n] = coefficient
    limits = [sum(map(relaxation.limit, group)) for group in groups]
    return IntegerProgram([costs.get(group[0], 0) for group in groups], limits, merged), groups


def quick_bound(relaxation: Relaxation, costs: Mapping[int, int]) -> int:
    """Covers that share no column must each be paid for."""
    bound = taken = 0
    for columns, demand in sorted(relaxation.covers.items(), key=lambda cover: -cover[1]):
        if not columns & taken:
            taken |= columns
            prices = [costs.get(c, 0) for c in members(columns) for _ in range(relaxation.limit(c))]
            bound += sum(sorted(prices)[:demand])
    return bound
