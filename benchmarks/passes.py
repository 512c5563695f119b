"""What each pass does to the instructions and jumps that Bril's benchmarks execute. Each must print what it did.

python -m benchmarks.passes FOLDER [PASSES...]
"""

import sys
from collections import Counter
from pathlib import Path

import dataflow
from dataflow.ir.interpreter import Execution

PIPELINES = (
    "constants", "cse", "lcm", "copies", "dce", "copies,dce", "all", "superblocks", "superblocks,all", "hyperblocks",
)  # fmt: skip
MOST_STEPS = 200_000


def measure(program: dataflow.Program, execution: Execution) -> Counter[str]:
    blocks = [(block, execution.blocks[f.name, block.name]) for f in program for block in f.blocks]
    return Counter(
        size=sum(len(block.instructions) for block, _ in blocks),
        executed=execution.steps,
        jumps=sum(runs for block, runs in blocks if block.terminator and block.terminator.targets),
    )


def main(folder: str | Path, *pipelines: str) -> None:
    runs = []
    for path in sorted(Path(folder).rglob("*.bril")):
        try:
            program = dataflow.read(path)
            runs.append((program, dataflow.execute(program, max_steps=MOST_STEPS)))
        except dataflow.MeetpointError:
            continue
    before = sum((measure(*run) for run in runs), Counter[str]())
    print(f"### Passes, on {len(runs)} programs\n")
    print("| Passes | Size | Executed | Jumps and branches | Programs that run more |\n|---|--:|--:|--:|--:|")
    print(f"| none | {before['size']:,} | {before['executed']:,} | {before['jumps']:,} | |")
    for passes in pipelines or PIPELINES:
        after, slower = Counter[str](), 0
        for program, execution in runs:
            optimized = dataflow.optimize(program, passes)
            again = dataflow.execute(optimized)
            assert again.output == execution.output, f"{passes} broke {program.file}"
            after += measure(optimized, again)
            slower += again.steps > execution.steps
        changes = " | ".join(f"{after[key] / before[key] - 1:+.1%}" for key in ("size", "executed", "jumps"))
        print(f"| `{passes}` | {changes} | {slower} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
