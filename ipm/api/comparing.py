"""Comparing runs from Python."""

import json
from collections.abc import Iterable
from pathlib import Path

from ipm.analysis.comparison import Comparison, compare
from ipm.analysis.pairing import Side
from ipm.analysis.requirements import Limits, Requirements, gate
from ipm.api.runs import Location, Run
from ipm.errors import InputError
from ipm.report import export
from ipm.report.comparison import comparison_report, comparison_rows
from ipm.report.html import as_page
from ipm.report.markdown import as_markdown
from ipm.store.run import RunStore

FORMATS = ("html", "md", "json", "csv", "jsonl")


def compare_runs(
    *runs: Run | Location | tuple[Run | Location, str],
    metric: str | None = None,
    page: Location | None = None,
    fail_on_regression: bool = False,
    max_loss: Limits = None,
    min_quality: Limits = None,
    max_cost_ratio: float | None = None,
    max_p95: float | None = None,
) -> Comparison:
    """Compare runs with the first, as `ipm compare --json` does. One rung is "RUN:RUNG", or `(run, rung)`.

    `page` names a file to write the comparison to: a page, unless its name ends as another format's does.
    The other keywords set the gate, whose result is under "gate".
    """
    wanted = Requirements(fail_on_regression, max_loss, min_quality, max_cost_ratio, max_p95)
    opened: dict[Path, Run] = {}  # two rungs of one run are read once
    sides = []
    for named in runs:
        run, rung = named if isinstance(named, tuple) else (named, None) if isinstance(named, Run) else cell(named)
        run = run if isinstance(run, Run) else opened.setdefault(Path(run), Run(run))
        sides.append(Side(run.ledger(), rung))
    comparison = compare(sides, metric)
    comparison["gate"] = gate(comparison, wanted)
    if page is not None:
        ending = Path(page).suffix[1:].lower()
        write_comparison(comparison, Path(page), ending if ending in FORMATS else "html")
    return comparison


def cell(named: Location) -> tuple[Path, str | None]:
    """RUN or RUN:RUNG. Both a folder's name and a rung's may hold colons, so the run is found on the disk."""
    text = str(named)
    if not RunStore(Path(text)).exists:
        for place in (place for place, character in enumerate(text) if character == ":"):
            if RunStore(Path(text[:place])).exists:
                return Path(text[:place]), text[place + 1 :] or None
    return Path(text), None


def format_of(out: Path | None, form: str | None) -> str:
    ending = out.suffix[1:].lower() if out else ""
    form = form or {"": "html", "htm": "html"}.get(ending, ending)
    if form not in FORMATS:
        raise InputError(f"a comparison can't be written as {form}; end --out with one of .{', .'.join(FORMATS)}")
    return form


def write_comparison(comparison: Comparison, out: Path | None, form: str) -> None:
    pieces: Iterable[str]
    if form == "html":
        pieces = [as_page(comparison_report(comparison, with_trials=True))]
    elif form == "md":
        pieces = [as_markdown(comparison_report(comparison), full=False)]
    elif form == "json":
        pieces = [json.dumps(comparison, indent=2, allow_nan=False) + "\n"]
    else:
        rows = comparison_rows(comparison)
        pieces = export.rows_as(form, rows, rows[0])
    export.write(pieces, out, form)
