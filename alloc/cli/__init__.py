"""The `alloc` command: arguments and exit codes only."""

from dataflow.cli.group import Commands

main = Commands(
    "alloc",
    "Register allocation, checked and set beside the optimum.\n\n\b\nExample:\n  alloc compare prog.tac -k 3",
    {
        "run": "alloc.cli.run:run",
        "minimum": "alloc.cli.minimum:minimum",
        "compare": "alloc.cli.compare:compare",
        "verify": "alloc.cli.verify:verify",
        "recheck": "alloc.cli.recheck:recheck",
        "audit": "alloc.cli.audit:audit",
        "graph": "alloc.cli.graph:graph",
        "hunt": "alloc.cli.hunt:hunt",
        "exercise": "alloc.cli.exercise:exercise",
        "grade": "alloc.cli.exercise:grade",
    },
)
