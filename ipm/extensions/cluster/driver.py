"""The driver's side: hand out units, answer requests for a turn, and journal what comes back.

Each node with CPUs gets a worker for every 64 of --concurrency, up to four. If a node is lost, only its calls in flight
are sent again.
"""

import asyncio
import contextlib
from collections import Counter
from collections.abc import AsyncIterator, Coroutine
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import ray

from ipm.core.provider import TransientFault
from ipm.core.sources import imported_by
from ipm.engine.build import build_hash
from ipm.engine.recorder import Recorder
from ipm.engine.run import UnitRunner
from ipm.engine.sending.budget import Need
from ipm.engine.sending.live import LiveEffects
from ipm.engine.sending.traffic import Ticket
from ipm.engine.setup import Setup
from ipm.engine.trial.effects import CallLost, Work
from ipm.errors import InputError
from ipm.extensions.cluster.mail import Outbox, deliver
from ipm.extensions.cluster.nodes import MOST_ACTORS_A_NODE, place_actors, refusal
from ipm.extensions.cluster.worker import Worker
from ipm.store.journal import decode_line
from ipm.store.records import CallRecord, ToolRecord, TrialRecord, Unit, unit_of
from ipm.store.run import RunStore
from ipm.tasks.statement import exhibits
from ipm.text import plural
from ipm.workspaces.coding.layers import Layers

_CONNECTIONS_A_WORKER = 64


@dataclass
class _Assignment:
    """A unit, with all that has come back of it, so that another worker can take it over."""

    work: Work
    done: asyncio.Future[bool] = field(default_factory=asyncio.Future)  # False: its worker was lost


class _Link:
    """One worker, as the driver sees it."""

    def __init__(self, actor: Any, effects: LiveEffects, recorder: Recorder, end_states: Layers) -> None:
        self.actor, self.alive, self._end_states = actor, True, end_states
        self.assignments: dict[Unit, _Assignment] = {}
        self.files_sent: set[Path] = set()
        self.outbox = Outbox()
        self._effects, self._recorder, self._traffic = effects, recorder, effects.dispatcher.traffic
        self._tickets: Counter[Ticket] = Counter()
        self._tasks: set[asyncio.Task[None]] = set()

    def open(self) -> None:
        self._spawn(self._send())
        self._spawn(self._receive())

    async def close(self) -> None:
        for task in list(self._tasks):
            task.cancel()
        if self.alive:
            with contextlib.suppress(ray.exceptions.RayError, TimeoutError):
                await asyncio.wait_for(self.actor.close.remote(), 10)
        ray.kill(self.actor)

    def on_admit(self, number: int, priority: int, need: Need) -> None:
        self._spawn(self._grant(number, priority, need))

    def on_returned(self, ticket: Ticket, spent_usd: float | None) -> None:
        self._tickets -= Counter([ticket])
        self._traffic.returned(ticket, spent_usd)

    def on_failed(self, ticket: Ticket, overloaded: bool, billed_usd: float | None) -> None:
        self._tickets -= Counter([ticket])
        self._traffic.failed(ticket, overloaded=overloaded, billed_usd=billed_usd)

    def on_stop(self, reason: str) -> None:
        self._traffic.stop(reason)

    def on_fault(self, message: str) -> None:
        self._recorder.note_fault(TransientFault(message))

    def on_layer(self, layer: bytes) -> None:
        self._end_states.add(layer)

    def on_record(self, line: bytes) -> None:
        record = decode_line(line)
        self._recorder.record(record)
        if not isinstance(record, CallRecord | ToolRecord | TrialRecord):
            return
        assignment = self.assignments[unit_of(record)]
        if isinstance(record, TrialRecord):
            assignment.work = replace(
                assignment.work, rungs=tuple(rung for rung in assignment.work.rungs if rung.name != record.rung)
            )
        else:
            assignment.work.recorded[record.key] = record

    def on_done(self, unit: Unit, failure: Exception | None, last_loss: Exception | None) -> None:
        self._effects.last_loss = last_loss or self._effects.last_loss
        done = self.assignments.pop(unit).done
        if failure:
            done.set_exception(failure)
        else:
            done.set_result(True)

    async def _grant(self, number: int, priority: int, need: Need) -> None:
        try:
            ticket = await self._traffic.admit(priority, need)
        except CallLost:
            self.outbox.post("turn", number, None, self._traffic.successes)
            return
        if not self.alive:
            self._traffic.failed(ticket)
            return
        self._tickets[ticket] += 1
        self.outbox.post("turn", number, ticket, self._traffic.successes)

    async def _send(self) -> None:
        try:
            while True:
                await self.actor.tell.remote(await self.outbox.collect())
        except ray.exceptions.RayError:
            ray.kill(self.actor)  # so that `_receive` meets the loss too, and deals with it

    async def _receive(self) -> None:
        try:
            while True:
                deliver(self, await self.actor.listen.remote())
        except ray.exceptions.RayError:
            self._recorder.notify(f"A Ray worker was lost; its {plural(len(self.assignments), 'unit')} will move.")
        finally:
            self.alive = False
            for ticket in self._tickets.elements():
                self._traffic.failed(ticket, billed_usd=ticket.usual_usd)
            for assignment in self.assignments.values():
                if not assignment.done.done():
                    assignment.done.set_result(False)

    def _spawn(self, coroutine: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


@dataclass
class Cluster:
    setup: Setup
    effects: LiveEffects
    links: list[_Link]

    async def run_unit(self, work: Work) -> None:
        work = replace(work, recorded=dict(work.recorded))
        while alive := [link for link in self.links if link.alive]:
            link = min(alive, key=lambda link: len(link.assignments))
            assignment = link.assignments[work.unit] = _Assignment(work)
            pack, workspace = self.setup.pack, work.task.workspace
            files = {pack.images / item.image for item in exhibits(work.task) if item.image}
            files |= {pack.layers / name for name in workspace.layers} if workspace else set()
            link.outbox.post("work", work, {file.name: file.read_bytes() for file in files - link.files_sent})
            link.files_sent |= files
            if await assignment.done:
                return
            work = assignment.work
        self.effects.dispatcher.traffic.stop("every Ray worker was lost")


@contextlib.asynccontextmanager
async def open_cluster(
    setup: Setup, store: RunStore, effects: LiveEffects, recorder: Recorder
) -> AsyncIterator[UnitRunner]:
    info = store.info
    program = {info.agent} if info.settings.is_program else set()  # each node has its own copy
    if unsaved := setup.lineup.plugins.keys() - setup.code_files.keys() - program:
        raise InputError(f"{min(unsaved)} is in no file, so a Ray worker cannot load it; save it, and name the file")
    sources = {
        name: file.read_bytes()
        for name, file in setup.code_files.items()
        if ":" in name and name != info.settings.design
    }
    imported = (imported_by(setup.code_files[name]).items() for name in sources)
    beside = {name: file.read_bytes() for files in imported for name, file in files if not name.startswith("..")}
    told = (build_hash(), info, sources, beside, setup.script.read_bytes() if setup.script else None, setup.overlay)
    each_node = min(MOST_ACTORS_A_NODE, -(-setup.operation.concurrency // _CONNECTIONS_A_WORKER))
    links = [_Link(actor, effects, recorder, Layers(store.layers)) for actor in place_actors(Worker, each_node)]
    try:
        try:
            await asyncio.gather(*(link.actor.start.remote(*told) for link in links))
        except ray.exceptions.RayError as error:
            raise refusal(error) from None
        for link in links:
            link.open()
        recorder.notify(f"Ray: {plural(len(links), 'worker')}.")
        yield Cluster(setup, effects, links).run_unit
    finally:
        await asyncio.gather(*(link.close() for link in links))
