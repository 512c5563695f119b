"""The table of `alloc compare`, and its totals."""

from collections.abc import Sequence

from alloc.audit.records import Record
from dataflow.render.document import Heading, Part, Table


def _number(value: float) -> str:
    return str(value if isinstance(value, int) else round(value, 9))


def _gap(method: str, result: Record) -> str:
    if method == "exact":
        return "optimal" if result["optimal"] else f"bound {result['lower_bound']}"
    if result["gap_range"] is None:
        return "unknown"
    least, most = result["gap_range"]
    return (f"+{least}" if least else "0") if least == most else f"{max(least, 0)} to {most}"


def totals(records: Sequence[Record]) -> dict[str, Record]:
    """By method. `cost` and `gap` cover the functions where it is valid and the optimum is proved."""
    found: dict[str, Record] = {}
    for record in records:
        for method, result in record["methods"].items():
            keys = ("functions", "invalid", "proved", "missed", "cost", "gap", "seconds")
            total = found.setdefault(method, dict.fromkeys(keys, 0))
            total["functions"] += 1
            total["invalid"] += not result["valid"]
            total["seconds"] = round(total["seconds"] + result["seconds"], 6)
            if result["gap"] is not None:
                total["proved"] += 1
                total["missed"] += result["gap"] > 0
                total["cost"] += result["cost"]
                total["gap"] += result["gap"]
    return found


def comparison_parts(records: Sequence[Record]) -> list[Part]:
    parts: list[Part] = []
    for record in records:
        title = ": ".join(filter(None, (record["file"], record["name"])))
        if "error" in record:
            parts += [Heading(f"{title}, FAILED"), record["error"]]
            continue
        rows, errors = [], []
        for method, result in record["methods"].items():
            if result["valid"]:
                cells = [
                    "yes",
                    str(len(result["spilled"])),
                    str(len(result["moves"])),
                    str(result["cost"]),
                    _gap(method, result),
                ]
            else:
                cells = ["NO", "", "", "", ""]
                errors += [f"{method}: {error}" for error in result["errors"][:3]]
            rows.append([method, *cells, f"{result['seconds']:.3f}"])
        columns = ("method", "valid", "spills", "moves", "cost", "gap", "seconds")
        parts += [Heading(f"{title}, K = {record['registers']}"), Table(columns, rows), *errors, *record["notes"]]
    if len(records) > 1 and (sums := totals(records)):
        rows = [
            [
                method,
                f"{t['functions'] - t['invalid']} of {t['functions']}",
                f"{t['proved'] - t['missed']} of {t['proved']}",
                _number(t["cost"]),
                _number(t["gap"]),
                f"{t['seconds']:.3f}",
            ]
            for method, t in sums.items()
        ]
        parts += [Heading("Totals"), Table(("method", "valid", "optimal", "cost", "gap", "seconds"), rows)]
        if any(t["proved"] < t["functions"] for t in sums.values()):
            parts.append(
                "Optimal, cost and gap count only the functions where the method is valid and the optimum is proved."
            )
    return parts
