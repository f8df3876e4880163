"""`report.html`: one file that fetches nothing. Its figures need no script; only the task grid does."""

import base64
import hashlib
import re
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2
import msgspec

from ipm.analysis.ledger import Ledger
from ipm.analysis.summary import Summary
from ipm.report import charts, numbers, wording
from ipm.report.blocks import Report, Section, TaskGrid
from ipm.report.sections import run_report
from ipm.report.transcripts import trial_data
from ipm.text import printable

_PAGE = Path(__file__).parent / "page"
_GRID_SCRIPTS = ("data.js", "trial.js", "grid.js")


def run_page(ledger: Ledger, summary: Summary, tasks: Collection[str] = ()) -> str:
    """The transcripts of `tasks` are kept however large the run is."""
    trials = None if ledger.info.pack.sealed else trial_data(ledger, summary["metric"], tasks)
    return report_page(summary, trials, in_run=True)


def report_page(summary: Summary, trials: dict[str, Any] | None = None, in_run: bool = False) -> str:
    """Without `trials`, the page holds aggregates alone. `in_run`: it lies in the run's folder."""
    chosen = {"metric": summary["metric"], "margin": str(summary["margin"])}
    more = []
    if trials:
        more.append(Section("trials", "Tasks and trials", [TaskGrid(trials)]))
        chosen["tasks"] = ",".join(trials["wanted"])
    elif summary["method"]["pack"]["sealed"]:
        more.append(
            Section("sealed", facts=[("Trials", "The pack is sealed, so its tasks and the replies are left out.")])
        )
    return as_page(run_report({**summary, "run": None}, *more), chosen, in_run)


def as_page(report: Report, chosen: Mapping[str, str] | None = None, in_run: bool = False) -> str:
    """`chosen` holds the options that the page was made with, so that it can be made again."""
    has_grid = any(isinstance(block, TaskGrid) for section in report.sections for block in section.blocks)
    files = ("page.js", *_GRID_SCRIPTS) if has_grid else ("page.js",)
    script = "".join((_PAGE / name).read_text(encoding="utf-8") for name in files)
    opening = report.opening
    return (
        _environment()
        .get_template("report.html.jinja")
        .render(
            report=report,
            opening=opening,
            synthetic=any(mark == "SYNTHETIC" for mark, _ in opening.marks),
            has_grid=has_grid,
            in_run=in_run,
            chosen=chosen or {},
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            style=(_PAGE / "page.css").read_text(encoding="utf-8"),
        )
    )


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"charts": charts, "n": numbers, "w": wording}
    environment.filters |= {
        "printable": printable,
        "figure": _typeset,
        "breakable": re.compile(r"(?<=\w)(?=\+)|(?<=[/:_])").split,
        "address": urlencode,
        "kind": lambda block: type(block).__name__,
        "base64": lambda data: base64.b64encode(data).decode(),
        # With no "<" left in it, no text in the data can close its script element.
        "script_data": lambda data: msgspec.json.encode(data).replace(b"<", b"\\u003c").decode(),
    }
    return environment


def _typeset(figure: str) -> str:
    return "–" if figure == numbers.UNKNOWN else re.sub(r"(?<!\w)-(?=\d)", "−", figure)
