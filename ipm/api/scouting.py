"""What a run can learn only from its first trials: a program's parts, and how many samples its control takes.

Those trials are the run's own, in its own folder, so they are budgeted and resumed like any others. What they show is
then written into `run.json`, and the run goes on from their calls.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from statistics import fmean
from typing import Any, get_args

from msgspec.structs import replace

from ipm.agents.control import NAME as CONTROL
from ipm.agents.control import most_samples
from ipm.agents.rungs import layout_of
from ipm.analysis.ladder import chain
from ipm.engine.agent_host.probation import failure_of, has_failed
from ipm.engine.course import PILOT
from ipm.engine.estimate import estimate
from ipm.engine.progress import Progress
from ipm.engine.setup import Setup
from ipm.errors import InputError
from ipm.files import replacing
from ipm.gateway.line import parts_in
from ipm.store import journal
from ipm.store.records import JournalRecord, StartRecord, StopRecord, TrialRecord
from ipm.store.run import Order, RunStore
from ipm.store.units import Units
from ipm.text import listed, plural

CONTROL_TASKS = 10

Sitting = Callable[[Setup, int], str | None]  # runs that many tasks, and says why it stopped


def scouted(
    setup: Setup, store: RunStore, progress: Progress, run: Sitting, pilot: int | None
) -> tuple[Setup, str | None]:
    """Find a program's parts and the control's size. Returns the design, and why the run stopped, if it did."""
    if setup.settings.control and not _has_control(setup):
        progress.notify("There is no control: answers in free text cannot be put to a vote.")
    if store.exists:
        setup = setup.as_found_by(store.info.settings)
    if setup.settings.seeks_parts:
        if (reason := run(setup, 1)) not in (None, PILOT):
            return setup, reason
        setup = _with_parts(setup, store, progress)
    if _has_control(setup) and setup.settings.control_samples is None:
        if (reason := run(setup, min(CONTROL_TASKS, pilot or CONTROL_TASKS))) not in (None, PILOT):
            return setup, reason
        setup = _with_samples(setup, store, progress)
    return setup, None


def estimated(setup: Setup) -> dict[str, Any]:
    """For a dry run. A control has at least one sample, and at most as many as there can be."""
    if setup.settings.seeks_parts:
        raise InputError("--parts auto needs a real trial to find the rungs; for --dry-run, name the parts")
    least = estimate(setup)
    if setup.settings.control_samples or not _has_control(setup):
        return least
    most = estimate(setup.with_settings(control_samples=_most_samples(setup)))
    return least | {axis: least[axis] | {"most": most[axis]["most"]} for axis in ("calls", "tokens", "usd")}


def _most_samples(setup: Setup) -> int:
    return most_samples(setup.settings.scaffold, by_sampling=setup.settings.sample_temperature is not None)


def _has_control(setup: Setup) -> bool:
    return any(rung.control for rung in setup.runnable)


def _with_parts(setup: Setup, store: RunStore, progress: Progress) -> Setup:
    name, units = setup.settings.agent, Units(store.journal)
    list(units.scan())
    calls = [call for unit in units for call in units.read(unit).calls]
    parts = tuple(dict.fromkeys(part for call in calls for part in parts_in(call.request)))
    trials = list(journal.read(store.journal, TrialRecord))
    own = [trial for trial in trials if trial.rung in (rung.name for rung in store.info.rungs if rung.agent)]
    records = _rewrite(store, lambda trial: False)  # so that a mended program is tried afresh
    if all(map(has_failed, own)):
        for line in (own[0].log or "").splitlines():
            progress.notify(line)
        raise InputError(f"--parts auto needs a trial that works, and on {own[0].task}: {failure_of(own[0])}")
    if not parts:
        progress.notify(f"{name} sent no system prompt and offered no tool, so --parts auto found no part.")
    setup = setup.with_settings(found_parts=tuple(sorted(parts, key=lambda part: part != "system")))
    if parts:
        progress.notify(f"The parts of {name}: {listed(setup.subject.agent.parts, 40)}.")
    _settle(store, setup, records)
    return setup


def _with_samples(setup: Setup, store: RunStore, progress: Progress) -> Setup:
    """Size the control from costs alone, and never from scores. So far it has run with one sample."""
    top = store.info.rungs[chain(store.info)[-1]].name
    trials = list(journal.read(store.journal, TrialRecord))
    costs = [[trial.cost for trial in trials if trial.rung == name] for name in (top, CONTROL)]
    if not any(cost.calls for cost in costs[0]):
        raise InputError(f"{top} made no metered call, so no vote can be matched to its cost; leave out --control")
    for axis in ("usd", "tokens", "calls"):
        spent, one = ([getattr(cost, axis) for cost in each] for each in costs)
        if None not in (*spent, *one) and any(spent) and any(one):
            break
    samples = min(_most_samples(setup), max(1, round(fmean(spent) / fmean(one))))
    progress.notify(f"The control is a vote among {plural(samples, 'sample')}, to cost what {top} does.")
    setup = setup.with_settings(control_samples=samples)
    _settle(store, setup, _rewrite(store, lambda trial: trial.rung != CONTROL))
    return setup


def _rewrite(store: RunStore, keeps: Callable[[TrialRecord], bool]) -> list[JournalRecord]:
    """Keep every call, and the trials that `keeps` accepts.

    The start records are returned but not written, because they hold the hash of a `run.json` that is about to change.
    """

    def kept(records: Iterable[JournalRecord]) -> Iterator[JournalRecord]:
        for record in records:
            if isinstance(record, StopRecord):
                yield replace(record, reason=record.reason or "its first trials were done")
            elif not isinstance(record, TrialRecord) or keeps(record):
                yield record

    records = list(kept(journal.read(store.journal, *get_args(JournalRecord))))
    _write(store, (record for record in records if not isinstance(record, StartRecord)))
    return records


def _write(store: RunStore, records: Iterable[JournalRecord]) -> None:
    with replacing(store.journal) as file:
        file.writelines(map(journal.encode_line, records))
        file.flush()
        os.fsync(file.fileno())


def _settle(store: RunStore, setup: Setup, records: list[JournalRecord]) -> None:
    settled = {
        "settings": setup.settings,
        "rungs": setup.rungs,
        "parts": tuple(setup.subject.agent.parts),
        "layout": layout_of(setup.settings.ladder, setup.subject, setup.runnable),
        "trials": setup.schedule(store.info.order or Order()).trials,
    }
    store.replace_info(store.info.model_copy(update=settled))
    run_hash = store.run_hash()
    _write(store, (replace(each, run_hash=run_hash) if isinstance(each, StartRecord) else each for each in records))
