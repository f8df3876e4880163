"""`ipm parts`: an agent's parts, and what each adds to its first request. The scripted model stands in for the real."""

import tempfile
from pathlib import Path
from typing import Any

import msgspec

from ipm.api.locating import set_up, with_data
from ipm.api.running import start
from ipm.core.messages import Wire
from ipm.designs.find_parts import found_in
from ipm.engine.agent_host.probation import failure_of
from ipm.engine.progress import Tally
from ipm.engine.setup import Setup
from ipm.errors import InputError
from ipm.experiment.importing import Importing
from ipm.experiment.options import AGENTS, Options
from ipm.experiment.settings import AUTO, FOR_A_WORKSPACE
from ipm.files import FORMAT_VERSION
from ipm.models.gateway.parts import without_parts
from ipm.store.records import CallRecord
from ipm.store.run import RunStore
from ipm.store.units import Recorded, Units

_ABOUT_THE_AGENT = {
    *(*AGENTS, "program_dir", "overlay", "parts", "vary", "time_limit", "concurrency", *FOR_A_WORKSPACE),
    *("data", "suite", "pack", "tasks", "scorer", *Importing.model_fields),
}
_BYTES_A_TOKEN = 4
_FIRST_CALLS = 3  # an agent may begin with one for a title, or for a guard


class _Quiet:
    def notify(self, line: str) -> None:
        pass

    def update(self, tally: Tally) -> None:
        pass


def list_parts(given: Options) -> dict[str, Any]:
    options = with_data({name: value for name, value in given.items() if name in _ABOUT_THE_AGENT}, _Quiet())
    options = {name: value for name, value in options.items() if name != "scorer"}
    if not options.keys() & {"program", "harness"}:
        opening = set_up(options)[0].opening
        return _listing(opening.agent, None, dict.fromkeys([*opening.parts, *opening.levels]))
    declared = [part for part in options.get("parts", ()) if part != AUTO]
    setup, _ = set_up(options | {"parts": [AUTO]})
    runnable = (
        task
        for task in setup.tasks
        if not (setup.workspaces and task.workspace and setup.workspaces.unfit(task.workspace))
    )
    options |= {
        "tasks": [next(runnable, setup.tasks[0]).id],
        "parts": options["parts"] if isinstance(options.get("parts"), dict) else {},
        "routes": dict.fromkeys(given.get("routes", ()), "scripted"),
        "stands_in_for": given.get("model"),
        "vary": {},
    }
    return _measured(setup, options, list(dict.fromkeys([*declared, *setup.lineup.file_parts])))


def _measured(setup: Setup, options: Options, switched: list[str]) -> dict[str, Any]:
    """A part that is not the gateway's to switch is measured by starting the agent once without it."""
    with tempfile.TemporaryDirectory(prefix="ipm-parts-") as folder:
        parts = {part: options["parts"].get(part, {}) for part in switched}
        rungs = ["+".join(each for each in switched if each != part) or "base" for part in [*switched, None]]
        fixed = {"out": Path(folder, "run"), "k": 1, "dev": True, "score": False, "trial_calls": _FIRST_CALLS}
        start(options | fixed | {"parts": parts, "ladder": ",".join(rungs)}, _Quiet())
        unit = next(Units.scanned(RunStore(Path(folder, "run")).journal).read_each(), None)
    if not (unit and (whole := _largest(unit, rungs[-1]))):
        trial = unit and unit.trials.get(rungs[-1])
        why = f": {failure_of(trial.record)}" if trial and trial.record.reason else ""
        raise InputError(f"{setup.lineup.studied} made no call to the gateway{why}; check its command")
    tokens: dict[str, int | None] = {}
    for part, rung in zip(switched, rungs, strict=False):
        tokens[part] = _tokens(whole) - _tokens(without) if (without := _largest(unit, rung)) else None
    calls = [unit.effects[key] for key in unit.trials[rungs[-1]].record.calls]
    requests = [call.request for call in calls if isinstance(call, CallRecord)]
    for part in found_in(requests, setup.lineup):
        wires = (request.wire for request in requests if request.wire)
        tokens.setdefault(part, max(_tokens(wire) - _tokens(wire, part) for wire in wires))
    return _listing(setup.lineup.studied, _tokens(whole), tokens)


def _largest(unit: Recorded, rung: str) -> Wire | None:
    """Of the requests that begin a conversation."""
    calls = [unit.effects[key] for key in unit.trials[rung].record.calls] if rung in unit.trials else []
    made = [call for call in calls if isinstance(call, CallRecord) and call.request.wire]
    first = [call for call in made if not any(each.content == made[0].reply.text for each in call.request.messages)]
    return max(filter(None, (call.request.wire for call in first)), key=_tokens, default=None)


def _tokens(wire: Wire, *without: str) -> int:
    return round(len(msgspec.json.encode(without_parts(wire.api, wire.body, without))) / _BYTES_A_TOKEN)


def _listing(agent: str | None, total: int | None, tokens: dict[str, int | None]) -> dict[str, Any]:
    parts = [{"part": part, "tokens": count} for part, count in tokens.items()]
    return {"format_version": FORMAT_VERSION, "agent": agent, "first_request_tokens": total, "parts": parts}
