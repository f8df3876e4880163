"""Several models on the same tasks: which model and rung to use."""

from collections.abc import Sequence

from ipm.analysis import cheapest
from ipm.analysis.ledger import Ledger
from ipm.analysis.panel import Panel
from ipm.analysis.results import Metric
from ipm.analysis.summary import Summary


class ModelsSummary(cheapest.Frontier):
    format_version: int
    status: str
    synthetic: bool
    metric: Metric
    margin: float
    models: dict[str, Summary]
    not_started: list[str]
    page: str


def frontier(ledgers: Sequence[Ledger], metric: Metric, margin: float) -> cheapest.Frontier:
    panels = {ledger.info.settings.model: Panel.of(ledger) for ledger in ledgers}
    base = next(iter(panels.values()))
    ids = {task: task for task in base.ledger.store.tasks}
    return cheapest.frontier({model: panel.like(base, ids) for model, panel in panels.items()}, "model", metric, margin)
