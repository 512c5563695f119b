"""Ctrl-C while Z3 works, and timeouts of None."""

import networkx
import pytest
import z3

import alloc
import dataflow
from tests.support.commands import command
from tests.support.interrupts import pressing_ctrl_c


@pytest.mark.parametrize(
    "place",
    [(z3.Solver, "check"), (z3.Solver, "__del__"), (z3.Solver, "add"), (z3.Context, "__init__")],
    ids=lambda place: place[1],
)
def test_ctrl_c_ends_a_check_wherever_it_falls(place, monkeypatch):
    with pressing_ctrl_c(monkeypatch, [place]):
        done = command("dataflow", "check", "sign", "--timeout", 600, status=130)
    assert done.output == ""


def test_a_timeout_of_none_is_no_limit():
    ring = networkx.cycle_graph(5)
    assert dataflow.check_spec("liveness", timeout=None).verdict == "proved"
    assert alloc.allocate(ring, 2, "exact", timeout=None).optimal
    assert alloc.minimum(ring, timeout=None).registers == 3
    assert alloc.verify(ring, {0: 0, 1: 1, 2: 0, 3: 1, 4: None}, 2, timeout=None).gap == 0


@pytest.mark.parametrize("timeout", ["3", float("nan")])
def test_a_timeout_that_is_no_number_is_refused(timeout):
    with pytest.raises(dataflow.InputError, match="number of seconds"):
        alloc.minimum(networkx.cycle_graph(5), timeout=timeout)
