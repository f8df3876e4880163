"""Is `report.html` the page that the run's records give?"""

import html
import re
from typing import get_args

from ipm.analysis.ledger import Ledger
from ipm.analysis.results import Metric
from ipm.analysis.summary import summarise
from ipm.publishing.checks.check import Check
from ipm.report.html import run_page

_CHOICE = re.compile(r'<meta name="ipm-(metric|margin|tasks)" content="([^"]*)">')


def check_page(ledger: Ledger, same_build: bool, check: Check) -> None:
    store = ledger.store
    if not store.report.is_file():
        check.covered = "there is no stored page to mislead; `ipm report` writes one from the records"
        return
    stored = store.report.read_text(encoding="utf-8", errors="replace")
    chosen = {name: html.unescape(value) for name, value in _CHOICE.findall(stored)}
    margin = float(chosen["margin"]) if re.fullmatch(r"[01](\.\d+)?", chosen.get("margin", "")) else None
    summary = summarise(ledger, chosen["metric"] if chosen.get("metric") in get_args(Metric) else "quality", margin)
    wanted = [task for task in chosen.get("tasks", "").split(",") if task in store.tasks]
    derived = run_page(ledger, summary, wanted).encode(errors="replace").decode()
    pairs = enumerate(zip([*stored.splitlines(), None], [*derived.splitlines(), None], strict=False), 1)
    line = next((number for number, (was, is_now) in pairs if was != is_now), None)
    if line is None:
        check.covered = "report.html is the page that the records give"
    elif same_build and not ledger.audit["unchecked"]:
        check.fail(f"report.html, line {line}: it is not what the records give; `ipm report` writes it again")
    else:
        why = "it needs references that are not here" if same_build else "another build wrote it"
        check.skipped.append(f"report.html cannot be derived again, as {why}; rely on one that `ipm report` writes")
