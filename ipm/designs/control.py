"""The control: compare the top rung with a plain vote that costs the same.

A vote of one runs on the first tasks, and its cost says how many samples the real control takes.
"""

from collections.abc import Callable
from statistics import fmean

from ipm.agents.ladder.config import MOST_SAMPLES
from ipm.agents.ladder.sample import approach_lines
from ipm.designs.arrangement import CONTROL
from ipm.designs.study import Study
from ipm.errors import InputError
from ipm.experiment.settings import Settings
from ipm.text import plural

FIRST_TASKS = 10
SIZING = "control (one sample)"


def begin(study: Study, samples: int | None) -> None:
    study.add(study.lineup.of_control(CONTROL if samples else SIZING, samples or 1))
    study.wait_for(CONTROL, waits=not samples)
    if samples:
        compare(study)


def review(study: Study, notify: Callable[[str], None]) -> None:
    """Size the control from costs alone, and never from scores."""
    top, [sizing] = study.now.climb[-1], [rung.name for rung in study.now.rungs if rung.control]
    calls = study.results.cost("calls")
    units = [unit for group in study.schedule.groups for task in group for unit in study.schedule.units(task)]
    units = [unit for unit in units if calls(unit, sizing) is not None]
    if not any(calls(unit, top) for unit in units):
        raise InputError(f"{top} made no metered call, so no vote can be matched to its cost; leave out --control")
    for axis in ("usd", "tokens", "calls"):
        cost = study.results.cost(axis)
        spent, one = ([value for unit in units if (value := cost(unit, rung)) is not None] for rung in (top, sizing))
        if len(spent) == len(one) == len(units) and any(spent) and any(one):
            break
    # A further sample reads its prompt from the cache, so it may cost much less than the first.
    further = study.results.cost("warm_usd") if axis == "usd" else cost
    each = fmean(further(unit, sizing) or 0 for unit in units) or fmean(one)
    samples = min(largest(study.schedule.settings), max(1, round(1 + (fmean(spent) - fmean(one)) / each)))
    notify(f"The control is a vote among {plural(samples, 'sample')}, to cost what {top} does.")
    study.decide(retired=(sizing,))
    begin(study, samples)


def compare(study: Study) -> None:
    [vote] = (rung.name for rung in study.now.rungs if rung.control)
    study.compare(vote, study.now.climb[-1], family=CONTROL)


def largest(settings: Settings) -> int:
    """At temperature 0, each sample needs a prompt of its own."""
    prompts = 1 + len(set(approach_lines(settings.scaffold.prompts.approaches)))
    return MOST_SAMPLES if settings.sample_temperature else min(MOST_SAMPLES, prompts)
