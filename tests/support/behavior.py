"""What a program does, for comparing it with a rewrite of it."""

import dataflow


def behavior(program, arguments, **options):
    """What it prints, and the cause of the trap that ends it, if one does."""
    printed = []
    try:
        dataflow.execute(program, arguments, write=printed.append, **options)
    except dataflow.RunError as error:
        printed.append(error.message.partition(", in")[0])
    return printed


def reread(program, format="tac"):
    return dataflow.parse(dataflow.unparse(program, format), format)
