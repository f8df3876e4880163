"""The calls of an earlier run that this one may take, and why it may not take the others.

A call's key covers the model's name, its parameters and the request. What else can change a reply is checked here.
"""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache, partial

from msgspec.structs import replace

from ipm.core.messages import Reply
from ipm.core.provider import EMBED
from ipm.engine.resume.history import History
from ipm.engine.resume.stamps import changed_model, stamps_of
from ipm.engine.sending.models import prices_of, servers_of
from ipm.engine.setup import Setup
from ipm.engine.trial.charging import priced
from ipm.engine.trial.sharing import content_key
from ipm.errors import InputError
from ipm.experiment.settings import VERIFIER_ROLES, Settings
from ipm.store.identity import changed_values
from ipm.store.jobs import Jobs
from ipm.store.records import CallRecord, ToolRecord, Unit
from ipm.store.run import RunInfo, RunStore
from ipm.store.units import Effect, Units
from ipm.tasks.matching import matched_tasks
from ipm.tasks.task import Task
from ipm.text import listed, plural
from ipm.workspaces.opening import choose_backend, code_exec_allowed

_IN_REQUESTS = {
    *("max_tokens", "temperature", "sample_temperature", "prompt_version", "scaffold"),
    *("encoding", "tool_protocol", "agent"),
}


class Source:
    """An earlier run. It is only ever read."""

    def __init__(self, store: RunStore, setup: Setup) -> None:
        info = store.info
        if info.kind != "ladder":
            raise InputError(f"{store.folder} holds graded replies, and has no calls to reuse; name another run")
        if sealed := next((pack for pack in (info.pack, setup.pack.info) if pack.sealed), None):
            raise InputError(f"the pack {sealed.name} is sealed, so its one run cannot be reused or extended")
        self.store, self._setup = store, setup
        self._prices = cache(partial(prices_of, setup.settings, setup.operation))
        self._obstacle, self._tools_obstacle = cache(partial(_obstacle, info, setup)), _tools_obstacle(info, setup)
        tasks = {task.id: task for task in setup.tasks}
        self.ids = _new_ids(store.tasks, tasks)
        self._changed = {new for old, new in self.ids.items() if not _is_same(store.tasks[old], tasks[new])}
        self._old_ids = {new: old for old, new in self.ids.items()}
        self._refused: Counter[str] = Counter()
        self._damaged: list[int] = []
        self.calls = 0  # of a model, that may be taken
        self.preflight: dict[str, Reply] = {}
        self._units, jobs = Units(store.journal, self._damaged.append), Jobs()
        for _, _, record in self._units.scan():
            jobs.see(record)
            if isinstance(record, CallRecord | ToolRecord):
                self._see(record)
        out = any(job.calls and job.model in setup.settings.given_prices for job in jobs.open.values())
        if out and not self._damaged and not History(store).complete:
            raise InputError(
                f"{store.folder} has a batch that is not yet collected, whose calls would be paid for again; "
                f"first: ipm resume {shlex.quote(str(store.folder))}"
            )

    def offered(self, unit: Unit) -> dict[str, Effect]:
        if unit[0] not in self._old_ids:
            return {}
        effects = self._units.read((self._old_ids[unit[0]], *unit[1:])).effects.values()
        records = [each for each in effects if not self._refusal(each) and self._still_fits(each)]
        offered: dict[str, Effect] = {each.key: each for each in records if isinstance(each, ToolRecord)}
        for call in (each for each in records if isinstance(each, CallRecord)):
            has_moved = self.ids[call.task] != call.task
            key = content_key(call.role, call.sample, call.step, call.request) if has_moved else call.key
            offered.setdefault(key, priced(replace(call, task=unit[0], reused=True), self._prices(call.model)))
        return offered

    def notices(self) -> Iterator[str]:
        folder, before, now = self.store.folder, self.store.info.settings, self._setup.settings
        for why, count in self._refused.items():
            yield f"Not reused from {folder}: {plural(count, 'call')}, as {why}."
        if self._damaged:
            lines = listed([str(line) for line in self._damaged])
            yield f"Not reused from {folder}: line {lines} of its journal, which is damaged or edited."
        if not self.ids:
            yield f"Not reused from {folder}: anything, as it has none of these tasks."
        if self.calls:
            old, new = (each.model_dump(mode="json", include=_IN_REQUESTS, context="whole") for each in (before, now))
            found = list(changed_values(old, new))
            found += [f"the task {listed(sorted(self._changed), 3)} has changed"] if self._changed else []
            but = f", but not those whose requests now differ: {listed(found)}" if found else ""
            yield f"Reusing up to {plural(self.calls, 'call')} from {folder}{but}."
            if moved := sum(old != new for old, new in self.ids.items()):
                yield (
                    f"The ids of {plural(moved, 'task')} have changed, so their tools run again, and seeded calls such "
                    "as a verifier's may be paid for again. An id column keeps ids fixed."
                )

    def _see(self, record: Effect) -> None:
        if isinstance(record, CallRecord) and record.role == "preflight":
            if not self._obstacle("answer" if record.model == self.store.info.settings.model else VERIFIER_ROLES[0]):
                self.preflight[record.key] = record.reply
        elif record.task in self.ids:
            if why := self._refusal(record):
                self._refused[why] += 1
            else:
                self.calls += isinstance(record, CallRecord)

    def _refusal(self, record: Effect) -> str | None:
        if isinstance(record, ToolRecord):
            return self._tools_obstacle
        if record.reply.finish == "empty":
            return "their replies were empty, which may have been the server's fault"
        return self._obstacle(record.role)

    def _still_fits(self, record: Effect) -> bool:
        """A tool's key covers only its task's id, and not the task's text."""
        task = self.ids[record.task]
        return isinstance(record, CallRecord) or (task == record.task and task not in self._changed)


def _new_ids(before: Mapping[str, Task], now: Mapping[str, Task]) -> dict[str, str]:
    """From earlier ids to this run's: by the text where a row has moved, and else by the id."""
    same = {name for name, task in now.items() if before.get(name) == task}
    left, open_ = ({name: task for name, task in each.items() if name not in same} for each in (before, now))
    moved = matched_tasks(open_, left) if left else {}
    return {name: name for name in before.keys() & now.keys() - set(moved.values())} | moved


def _is_same(before: Task, now: Task) -> bool:
    return now == (before if before.id == now.id else before.model_copy(update={"id": now.id}))


def _params(settings: Settings, role: str) -> dict[str, object]:
    return settings.params if settings.model_for(role) == settings.model else settings.verifier_params


def _obstacle(info: RunInfo, setup: Setup, role: str) -> str | None:
    before, now = info.settings, setup.settings
    model, embeds = now.model_for(role), role.startswith(EMBED)
    if before.model_for(role) != model:
        return f"they went to {before.model_for(role)}, and not to {model}"
    if found := list(changed_values(_params(before, role), _params(now, role), "the parameter ")):
        return listed(found)
    if model == "scripted" and info.hashes.script != setup.hashes.script:
        return "the scripted model's script has changed"
    if changed := changed_model(info, {name: stamp for name, stamp in stamps_of(now).items() if name == model}):
        return changed
    if model == "symbolic" and info.hashes.build != setup.hashes.build:
        return "the solver is of another build"
    old = (info.local.servers or servers_of(before, info.local.operation)).get(before.model if embeds else model, ())
    new = servers_of(now, setup.operation).get(now.model if embeds else model, ())
    if old and set(old).isdisjoint(new) and not setup.operation.same_model:
        return f"they went to {listed(old)}, and not to {listed(new)} (if that is the same model, add --same-model)"
    if now.isolate and not before.isolate:
        return "they were timed under load, and --isolate times each trial alone"
    if before.share != now.share:
        return f"{'this' if before.share else 'that'} run's rungs share no calls"
    return None


def _tools_obstacle(info: RunInfo, setup: Setup) -> str | None:
    """Why the earlier run's tool results cannot be taken, if they cannot.

    The model's calls that follow one are still taken if the tool gives the same result again.
    """
    old, choice = info.treatment.sandbox, setup.operation.sandbox
    new = choose_backend(choice) if setup.has_code_tool and code_exec_allowed() else None
    if setup.tools and old != new:
        return f"those tools had {old or 'no'} sandbox, and these have {new or 'none'}"
    return None
