"""Is a run's subject still what it was, where no hash can tell? A user's code may read any file, variable or object.

So one of its trials is played again from the journal. Nothing is sent and no tool is run.
"""

import asyncio
import sys
import threading
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, field
from typing import NoReturn

from ipm.agents.rungs import Rung
from ipm.engine.design import Design
from ipm.engine.trial.effects import CallLost, Work
from ipm.engine.trial.unit import run_unit
from ipm.errors import IpmError
from ipm.store.records import TrialRecord
from ipm.store.run import RunInfo, RunStore
from ipm.store.units import Units

_TRIES = 3  # an agent that does something new each time is not deterministic, which is no sign of an edit


def changed_behaviour(store: RunStore, design: Design) -> str | None:
    """What now does otherwise, in words."""
    for rung, trial, work in _first_trials(store, design.as_found_by(store.info.settings)):
        departures = _departures(store.info, rung, trial, work)
        for _ in range(_TRIES - 1):
            departures = departures and departures & _departures(store.info, rung, trial, work)
        if departures and rung.plugin:
            return f"{rung.plugin.name} now asks or answers something else on {trial.task}"
    return None


def _first_trials(store: RunStore, design: Design) -> Iterator[tuple[Rung, TrialRecord, Work]]:
    """For each of the user's agents, the first sound and metered trial of its last rung."""
    last = {rung.plugin.name: rung for rung in design.runnable if rung.plugin}
    wanted, variants = {rung.name: rung for rung in last.values()}, {each.name: each for each in design.variants}
    for _, trial, recorded, _ in Units(store).read(store.journal) if wanted else ():
        sound = isinstance(trial, TrialRecord) and trial.cost.calls and not trial.reason
        if sound and isinstance(trial, TrialRecord) and recorded and (rung := wanted.pop(trial.rung, None)):
            task = variants[trial.variant].pose(store.tasks[trial.task], store.info.settings)
            yield rung, trial, Work(0, task, trial.variant, trial.repeat, recorded=dict(recorded.effects))
            if not wanted:
                return


def _departures(info: RunInfo, rung: Rung, trial: TrialRecord, work: Work) -> set[str]:
    """On a thread of its own, so that neither a notebook's event loop nor Ctrl-C is in the way."""
    effects = _NothingNew(trial)

    def play() -> None:
        with suppress(IpmError):
            asyncio.run(run_unit(info, [rung], work, effects))

    with redirect_stdout(sys.stderr):
        (thread := threading.Thread(target=play, name="ipm-rehearsal", daemon=True)).start()
        while thread.is_alive():
            thread.join(0.1)
    return effects.departures


@dataclass
class _NothingNew:
    """Effects for a unit whose calls should all be on record."""

    trial: TrialRecord
    departures: set[str] = field(default_factory=set)
    stopping: bool = False

    async def call_model(self, key: str, *_: object, **__: object) -> NoReturn:
        self.departures.add(key)
        raise CallLost

    call_tool = call_model

    def opener(self, task: object) -> None:
        return None

    def begin_trial(self) -> None:
        pass

    def finish_trial(self, trial: TrialRecord) -> None:
        did, does = ((each.submissions[0].text, each.calls) for each in (self.trial, trial))
        if did != does and not trial.reason:  # a crash may be this machine's doing
            self.departures.add(repr(does))
