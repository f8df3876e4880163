"""`report.html`: one file that fetches nothing. Its figures need no script; only the task grid does."""

import base64
import hashlib
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import msgspec

from ipm.analysis.ledger import Ledger
from ipm.analysis.steps import cost_axis
from ipm.analysis.summary import Summary, summarise
from ipm.files import replacing
from ipm.report import charts, mechanisms, numbers, tables, wording
from ipm.report.transcripts import trial_data
from ipm.store.run import RunStore
from ipm.text import printable

_PAGE = Path(__file__).parent / "page"


def write_report(
    store: RunStore, summary: Summary | None = None, ledger: Ledger | None = None, tasks: Collection[str] = ()
) -> Path:
    """`ledger` spares reading the journal again. The transcripts of `tasks` are kept however large the run is."""
    ledger = ledger or Ledger(store)
    summary = summary or summarise(ledger)
    trials = None if store.info.pack.sealed else trial_data(ledger, summary["metric"], tasks)
    with replacing(store.report) as file:
        file.write(report_page(summary, trials).encode(errors="replace"))
    return store.report


def report_page(summary: Summary, trials: dict[str, Any] | None = None) -> str:
    """Without `trials`, the page holds aggregates alone."""
    ladder = {name: summary["rungs"][name] for name in summary["ladder"]}
    others = [rung for name, rung in summary["rungs"].items() if name not in ladder]
    plots = charts.cost_plots([ladder], summary["metric"], others)
    if summary["tasks"] and not plots:
        plots = [charts.rung_plot([ladder], summary["metric"])]
    return render(
        "report.html.jinja",
        s=summary,
        plots=plots,
        axis=cost_axis(summary["rungs"]),
        trials=trials,
        # With no "<" left in it, no text in the data can close its script element.
        data=trials and msgspec.json.encode(trials).replace(b"<", b"\\u003c").decode(),
    )


def render(template: str, **values: Any) -> str:
    script = (_PAGE / "trials.js").read_text(encoding="utf-8") if values.get("trials") else ""
    script = (_PAGE / "page.js").read_text(encoding="utf-8") + script
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    style = (_PAGE / "page.css").read_text(encoding="utf-8")
    return _environment().get_template(template).render(values, script=script, script_hash=digest, style=style)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"charts": charts, "mechanisms": mechanisms, "n": numbers, "tables": tables, "w": wording}
    environment.filters |= {"printable": printable, "figure": _typeset}
    return environment


def _typeset(figure: str) -> str:
    return "–" if figure == numbers.UNKNOWN else figure.replace("-", "−")
