"""alloc recheck"""

import click

from alloc.cli import options
from alloc.judge.inputs import read_input
from alloc.oracle.recheck import Rechecked, machine_named_in, read_claims
from alloc.oracle.recheck import recheck as recheck_claim
from dataflow.cli import common
from dataflow.ir.machine import Machine


@click.command(
    epilog=common.example(
        "alloc run prog.tac -k 3 --method exact-split --certificate proof.json",
        "alloc recheck prog.tac proof.json",
    )
)
@click.argument("file")
@click.argument("certificate")
@options.machine_option
@options.from_option
@common.format_option(*common.TABLES)
def recheck(file: str, certificate: str, machine: Machine | None, input_format: str | None, format: str) -> None:
    """Confirm the bounds in a certificate, in exact arithmetic and with no solver.

    The certificate names its machine. Give --machine to insist on one, or to read assembly for a machine of your own.
    """
    claims = read_claims(certificate)
    given = read_input(file, input_format, machine or machine_named_in(claims))
    results = [recheck_claim(claim, given.select(claim["name"])[0], given.program, machine) for claim in claims]
    covered = {result.name for result in results}
    if left_out := [subject.name for subject in given.subjects if subject.name not in covered]:
        common.warn(f"The certificate says nothing of {', '.join(left_out)}.")
    common.report(
        format,
        lambda: [result._asdict() | {"confirmed": result.refusal is None} for result in results],
        lambda: map(_sentence, results),
    )
    if any(result.refusal for result in results):
        raise SystemExit(common.WRONG)


def _sentence(result: Rechecked) -> str:
    if result.refusal:
        return f"{result.name}: REFUSED: {result.refusal}."
    claim = f"no allocation for {result.machine} costs less than {result.lower_bound} ({result.cost_model})"
    return f"{result.name}: confirmed: {claim}."
