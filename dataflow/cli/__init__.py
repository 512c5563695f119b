"""The `dataflow` command: arguments and exit codes only."""

from dataflow.cli.group import Commands

main = Commands(
    "dataflow",
    "Dataflow analysis from short specs.\n\n\b\nExample:\n  dataflow run liveness prog.tac",
    {
        "run": "dataflow.cli.run:run",
        "list": "dataflow.cli.specs:list_specs",
        "show": "dataflow.cli.specs:show",
        "check": "dataflow.cli.check:check",
        "why": "dataflow.cli.why:why",
        "lint": "dataflow.cli.lint:lint",
        "chains": "dataflow.cli.chains:chains",
        "exec": "dataflow.cli.execute:execute",
        "dominators": "dataflow.cli.ssa:dominators",
        "ssa": "dataflow.cli.ssa:ssa",
        "unssa": "dataflow.cli.ssa:unssa",
        "mem2reg": "dataflow.cli.ssa:mem2reg",
        "opt": "dataflow.cli.opt:opt",
        "regions": "dataflow.cli.regions:regions",
        "exercise": "dataflow.cli.exercise:exercise",
        "grade": "dataflow.cli.exercise:grade",
    },
)
