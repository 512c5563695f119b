"""Why a fact holds in each context of a function, traced across calls."""

import re
from collections.abc import Iterator
from typing import Any

from attrs import evolve

from dataflow.errors import InputError
from dataflow.spec.calls.graph import qualified
from dataflow.spec.calls.link import as_seen_in
from dataflow.spec.calls.paths import Activation, ProgramTracer
from dataflow.spec.calls.results import ContextResult, ProgramResult
from dataflow.teach.atoms import Atoms
from dataflow.teach.derivation import Derivation, Deriver
from dataflow.teach.system import Node, System
from dataflow.teach.why import _locate


class _OwnNames(Atoms):
    """Reads a name as the function would: `x` is its own `x`, unless it has none."""

    function: str
    owner: dict[str, str]

    def element(self, text: str) -> Any:
        def own(word: re.Match[str]) -> str:
            return qualified(self.function, word[0]) if qualified(self.function, word[0]) in self.owner else word[0]

        whole = qualified(self.function, text.strip())
        for reading in whole, re.sub(r"(?<![\w:.%])[\w.%]+(?![\w:.%])", own, text):
            if (found := super().element(reading)) is not None:
                return found
        return super().element(text)


def why_across(
    result: ProgramResult, function: str, fact: str, at: str | int, per: str | None = None
) -> Iterator[tuple[ContextResult, Derivation]]:
    """An answer for each context of the function."""
    if not (contexts := result.contexts_of(function)):
        raise InputError(f"no root leads to {function}, so it has no facts; use --context none", result.program.file)
    session, linked = result._session, result._session.linked
    tracer = ProgramTracer(session, result._spec)
    atoms = _OwnNames(tracer.view, session.scope)
    atoms.function, atoms.owner = function, linked.owner
    deriver = Deriver(System(tracer.analysis), tracer, atoms)
    side, own = _locate(System(contexts[0].analysis), " ".join(str(at).split()), per)
    block = linked.procedures[function].first + own.block
    statement = linked.flow.statement_at(block, own.start) if own.statement else None
    node = Node(own.name, block, own.start, own.end, statement)
    for context, shown in result._results.items():
        if shown in contexts:
            try:
                answer = deriver.explain(fact, node, side, Activation(context))
            except InputError as error:
                message = as_seen_in(function, error.message).replace(linked.flow.function.name, function, 1)
                raise InputError(message, result.program.file) from None
            events = {key: as_seen_in(function, event) for key, event in answer.events.items()}
            assertion, account = as_seen_in(function, answer.assertion), as_seen_in(function, answer.account)
            yield shown, evolve(answer, assertion=assertion, account=account, events=events)
