"""Prove the laws of a spec for all programs, or refute them. Z3 is imported on first use."""

from collections.abc import Iterator

from attrs import evolve

from dataflow.errors import InputError
from dataflow.spec.language.load import Spec, load_spec
from dataflow.spec.language.pattern_spec import PatternSpec
from dataflow.spec.language.set_terms import SetSpec
from dataflow.spec.language.value_spec import INTEGERS, ValueSpec
from dataflow.spec.prove.check_patterns import check_patterns
from dataflow.spec.prove.check_sets import ONE_RESULT, check_sets
from dataflow.spec.prove.check_values import check_values
from dataflow.spec.prove.findings import Check, Finding, Prover
from dataflow.text import PathLike, unknown
from dataflow.waiting import interruptible, seconds_of

TIMEOUT = 20.0


def check_spec(spec: PathLike | Spec, *, timeout: float | None = TIMEOUT, integers: str | None = None) -> Check:
    """Check a spec within `timeout` seconds, or with no limit for None. `integers` overrides a value spec's own.

    >>> check_spec("sign").verdict, check_spec("sign", integers="wrapping").verdict
    ('proved', 'refuted')
    """
    loaded = spec if isinstance(spec, Spec) else load_spec(spec)
    if (seconds := seconds_of(timeout)) < 0:
        raise InputError("the timeout cannot be negative")
    if integers not in (None, *INTEGERS):
        raise InputError(unknown("integers", str(integers), INTEGERS))
    if integers and isinstance(loaded, ValueSpec):
        loaded = evolve(loaded, integers=integers)
    prover = interruptible(lambda: Prover(seconds))  # even importing Z3 can swallow a Ctrl-C

    def find() -> tuple[Finding, ...]:
        if isinstance(loaded, PatternSpec):
            return tuple(check_patterns(loaded, prover))
        return tuple(check_sets(loaded, prover) if isinstance(loaded, SetSpec) else check_values(loaded, prover))

    check = Check(loaded.name, interruptible(find, prover.cancel), ())
    return evolve(check, notes=tuple(_notes(loaded, check)))


def _notes(spec: Spec, check: Check) -> Iterator[str]:
    if check.verdict_on("lattice") == "refuted":
        yield "The other laws cannot be checked until the order is a lattice."
        return
    if check.verdict_on("monotone") == "refuted":
        yield "Not monotone: the solver may never settle, or its answer may depend on the order of visits."
    if any(f.law == "monotone" and f.verdict == "refuted" and f.subject.startswith("assume") for f in check.findings):
        yield "An `assume` often needs to give `unset` for an operand with which no run takes the edge."
    if check.verdict_on("sound") == "refuted":
        yield "Not sound: a run can contradict the facts."
    if check.verdict_on("distributive") == "refuted" and check.verdict != "refuted":
        yield (
            "Not distributive, which is no error: merging facts where paths join can lose precision,"
            " so the fixpoint may say less than the meet over all paths."
        )
    if any(finding.verdict == "bounded" for finding in check.findings):
        yield "`bounded` is no proof: Z3 gave none, and the rule was run on small facts only."
    if any(finding.detail == ONE_RESULT for finding in check.findings):
        yield "The proof takes each instruction to have at most one result, as all have outside machine code."
    if not isinstance(spec, ValueSpec):
        if check.verdict_on("distributive") == "proved":
            yield "Distributive: the fixpoint is as precise as the meet over all paths."
        needs = spec.all_needs if isinstance(spec, SetSpec) else spec.needs.values()
        if unchecked := [needed.name for needed in needs if not (isinstance(needed, SetSpec) and needed.separable)]:
            yield f"Not checked here: the needed {', '.join(unchecked)}."
        return
    if spec.integers == "unbounded":
        yield "Soundness is for runs in which nothing overflows; `--integers wrapping` checks the rest."
    if spec.assumptions and check.verdict_on("distributive") == "proved":
        yield "Distributivity is of the rules alone; with `assume`, joins can still lose precision."
    if "widen" in spec.accelerators:
        yield "Not proved: that widening ends. A run that does not settle stops with an error."
    elif spec.values == "intervals":
        yield "There is no `widen`, so a loop that counts will not settle, and stops with an error."
