"""Which to use: of a run's rungs, or of the rungs of several wordings or models."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ipm.analysis.cheapest import top_scorers
from ipm.analysis.frontier import Frontier, Pair
from ipm.analysis.results import Metric
from ipm.report import charts, wording
from ipm.report.blocks import Chart
from ipm.report.numbers import point

ON_FRONTIER = "*"


class Contender(NamedTuple):
    key: str | Pair  # as the JSON has it
    name: str
    figures: Mapping[str, Any]  # its cost, and its scores by name

    @property
    def label(self) -> str:
        """Its name, with any lack that a reader must know of."""
        return f"{self.name}{self.figures['label'].removeprefix(self.figures['short_name'])}"


def advice(
    options: Sequence[Contender],
    match: Mapping[str, Any] | None,
    axis: str | None,
    about: Mapping[str, Any],
    is_firm: bool,
) -> Iterator[str]:
    """The option to use, and then why. `about` is a summary. `is_firm`: no lack of trials stands in the way."""
    metric, margin = about["metric"], f"{about['margin']:g}"
    if not (match and axis):
        top = [options[at] for at in top_scorers(dict(enumerate(each.figures[metric] for each in options)))]
        verb = "tie at" if len(top) > 1 else "scores most,"
        yield f"{_together(top)} {verb} {point(top[0].figures[metric])}. Costs are unknown, or all 0."
        return

    def cost(option: Contender) -> float:
        return option.figures["cost"][axis] or 0.0

    def those(keys: Sequence[str | Pair]) -> list[Contender]:
        return [option for key in keys for option in options if option.key == key]

    [pick], tied = those([match["use"]]), those(match["tied"])
    rivals = [option for option in those(match["undecided"]) if cost(option) < cost(pick)]
    best, price = tied[0].figures[metric], wording.cost_of_trial(cost(pick), axis)
    if len(tied) == len(options) and not best["mean"]:
        yield f"All {len(options)} rungs tie at 0.000. The cheapest is {pick.label}, at {price}."
        return
    lead = "Use" if is_firm and about["status"] == "complete" and not rivals else "Best so far is"
    yield f"{lead} {pick.label}: it scores {point(pick.figures[metric])} for {price}."
    if pick not in tied:
        yield f"It is shown to be within {margin} of the best score, {point(best)} ({_together(tied)})."
    elif others := [option for option in tied if option != pick]:
        is_level = all(cost(option) == cost(pick) for option in others)
        yield f"It ties with {_together(others)}, {'at the same cost' if is_level else 'and is the cheapest of them'}."
    elif not rivals:
        is_cheapest = cost(pick) == min(map(cost, options))
        yield "No rung scores more or costs less." if is_cheapest else f"Every cheaper rung loses over {margin}."
    if rivals:  # only the size of the loss is open: one of these may well be confirmed to score lower
        verb, lose = ("costs", "it loses") if len(rivals) == 1 else ("cost", "they lose")
        subject = _together(rivals)
        subject = f"T{subject[1:]}" if subject.startswith("the ") else subject
        yield f"{subject} {verb} less; too few tasks to tell if {lose} over {margin}."


def pairs_of(found: Frontier, by: str, name: Callable[[str, str], str]) -> list[Contender]:
    """Each rung of each "model" or "variant", as `by` says."""
    return [
        Contender({by: each, "rung": rung}, name(each, cell["short_name"]), cell)
        for each, cells in found["cells"].items()
        for rung, cell in cells.items()
    ]


def frontier_chart(found: Frontier, by: str, metric: Metric, ladders: Mapping[str, Sequence[str]]) -> list[Chart]:
    """A line for each "model" or "variant". `ladders` has the rungs that each climbs in turn."""

    def shown(each: str, rung: str) -> str:
        return found["cells"][each][rung]["short_name"] + ON_FRONTIER * ({by: each, "rung": rung} in found["frontier"])

    series = [{shown(each, rung): cell for rung, cell in cells.items()} for each, cells in found["cells"].items()]
    joined = [[shown(each, rung) for rung in ladders[each]] for each in found["cells"]]
    plots = [plot for plot in charts.cost_plots(series, metric, ladders=joined) if plot.key == found["axis"]]
    note = (
        f"{ON_FRONTIER} is on the frontier: nothing else is both better and cheaper. Bars are 95% intervals. "
        "A line joins the rungs that are climbed in turn."
    )
    return (
        [Chart("Quality against cost", plots, metric, note, legend=list(found["cells"]), id="frontier")]
        if plots
        else []
    )


def _together(options: Sequence[Contender]) -> str:
    return wording.together([option.name for option in options])
