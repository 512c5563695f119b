from collections import Counter

from hypothesis import given

import dataflow
from dataflow.cfg import Cfg, LoopForest
from dataflow.teach import strategies
from tests.support.properties import examples


def test_programs_run_to_their_end_and_hold_every_kind_of_code():
    seen = Counter()

    @examples(150)
    @given(strategies.programs(blocks=7, nested=True), strategies.arguments())
    def run(program, arguments):
        assert dataflow.execute(program, arguments, max_steps=5000).output
        main = program["main"]
        seen.update({e.op for i in main.instructions() for e in i.operations()})
        seen.update({loop.natural for loop in LoopForest(Cfg.of(main)).loops})

    run()
    assert {"call", "load", "store", "addr", "id", "const", "select", True, False} <= seen.keys()


@examples(30)
@given(strategies.functions(calls=False, memory=False, pointers=False, stops=False))
def test_a_shape_leaves_out_what_it_is_told_to(function):
    assert not function.addressed
    assert not {"call", "load", "store"} & {i.op for i in function.instructions()}
    assert all(len(i.operations()) == 1 for i in function.instructions() if i.op != "br")
