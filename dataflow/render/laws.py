"""The check of a spec, as JSON and as a table."""

from itertools import groupby
from typing import Any

from attrs import asdict

from dataflow.engine.lattices import as_text
from dataflow.render.document import Code, Heading, Part, Table
from dataflow.spec.prove.findings import Check, Finding

_SUMMARIES = {
    "proved": "passes",
    "refuted": "is refuted",
    "unknown": "is neither proved nor refuted",
    "bounded": "passes on small cases, but is not proved",
}


def check_data(check: Check) -> dict[str, Any]:
    findings = [asdict(finding) | {"required": finding.required} for finding in check.findings]
    return {"spec": check.spec, "verdict": check.verdict, "findings": findings, "notes": check.notes}


def _subjects(findings: list[Finding]) -> str:
    """`rules: add, sub; widen` for `rules.add`, `rules.sub` and `widen`."""
    groups = []
    for table, members in groupby((f.subject.partition(".") for f in findings), lambda key: key[0]):
        keys = [key for _, _, key in members if key]
        many = f"{len(keys)} {'opcodes' if table == 'rules' else 'rules'}"
        groups.append(f"{table}: {', '.join(keys) if len(keys) < 9 else many}" if keys else table)
    return "; ".join(groups)


def check_parts(check: Check) -> list[Part]:
    rows: dict[tuple[str, str], list[Finding]] = {}
    for finding in check.findings:
        verdict = "no" if finding.verdict == "refuted" and not finding.required else finding.verdict
        rows.setdefault((finding.law, verdict), []).append(finding)
    if ("distributive", "no") in rows:
        rows.pop(("distributive", "proved"), None)
    parts: list[Part] = [
        Heading(f"{check.spec} {_SUMMARIES[check.verdict]}"),
        Table(("law", "verdict", "of"), [(*row, _subjects(findings)) for row, findings in rows.items()]),
    ]
    for finding in check.findings:
        if finding.verdict == "unknown":
            parts.append(f"Unknown whether {finding.subject} is {finding.law}: {finding.detail}.")
        elif finding.verdict == "bounded" and finding.required:
            parts.append(f"Not proved that {finding.subject} is {finding.law}: {finding.detail}.")
    parts += check.notes
    for finding in check.findings:
        if not (found := finding.counterexample) or (check.verdict == "refuted" and not finding.required):
            continue
        parts.append(Heading(f"{finding.subject}: not {'a lattice' if finding.law == 'lattice' else finding.law}"))
        parts += [Code(found.program)] if found.program else []
        if found.replays:
            runs = [
                (found.instruction or finding.subject, as_text(r.incoming), as_text(r.outgoing)) for r in found.replays
            ]
            parts.append(Table(("at", "flows in", "flows out"), runs))
        parts.append(found.explanation + (f" The rule is {finding.detail}." if finding.detail else ""))
    return parts
