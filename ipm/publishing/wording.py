"""What `ipm verify` found, in lines of text."""

from collections.abc import Iterator
from typing import Any

from ipm.report import wording
from ipm.report.numbers import bracketed
from ipm.report.sections import trim
from ipm.text import plural

Json = dict[str, Any]

_MOST_MARKERS = 20
_VERDICTS = {
    "passed": "PASSED: every check was made, and held.",
    "partial": "PARTIAL: the scores hold and nothing failed, but not everything could be checked here.",
    "unchecked": "NOT VERIFIED: nothing failed, but the scores could not be checked here.",
    "failed": "FAILED.",
}


def verification_lines(found: Json) -> Iterator[str]:
    if results := found["results"]:
        yield f"{wording.title(results)}: {(trim.scope if 'trim' in results else wording.scope)(results)}"
        yield from (f"{mark}: {meaning}" for mark, meaning in wording.marks(results))
        if plan := results["plan"]:
            yield f"Plan {plan['hash']}: {plan['hypothesis']}"
        for rung in results["rungs"].values():
            yield f"  {rung['label']}: {results['metric']} {bracketed(rung[results['metric']])}"
        yield from trim.verdict(results["trim"]) if "trim" in results else ()
        yield ""
    for name, check in found["checks"].items():
        unshown = check["failures"] - len(check["problems"])
        details = [*check["problems"], *([f"and {plural(unshown, 'more problem')}"] if unshown else [])]
        details = details or [check["covered"]]
        yield from _item(name, check["status"], [*details, *check["skipped"], *check["notes"]])
    if audit := found["audit"]:
        markers = [f"{each['task']}: {each['description']} (call {each['call']})" for each in audit["markers"]]
        if len(markers) > _MOST_MARKERS:
            markers[_MOST_MARKERS:] = [f"and {len(markers) - _MOST_MARKERS:,} more, which --json lists"]
        yield from _item("audit", audit["status"], [*markers, audit["unchecked"]])
    else:
        yield from _item("audit", "unavailable", ["the journal could not be read"])
    yield ""
    if found["sha256"]:
        yield f"SHA-256: {found['sha256']}"
    yield _VERDICTS[found["status"] if found["scores_checked"] or found["status"] == "failed" else "unchecked"]


def _item(name: str, status: str, details: list[str | None]) -> Iterator[str]:
    start = f"{name:<12}{status:<13}"
    for detail in [*filter(None, details)] or [""]:
        yield f"{start}{detail}".rstrip()
        start = " " * len(start)
