"""A cluster's worker: the ordinary engine, whose turns come from the driver and whose records go to it."""

import asyncio
import itertools
from pathlib import Path
from tempfile import TemporaryDirectory

from ipm.agents.lineup import Code, Lineup
from ipm.core.provider import TransientFault
from ipm.engine.sending import preflight
from ipm.engine.sending.budget import Budget, Need
from ipm.engine.sending.dispatch import Dispatcher, follow_up_lag
from ipm.engine.sending.live import LiveEffects
from ipm.engine.sending.models import Models
from ipm.engine.sending.traffic import Ticket, Traffic
from ipm.engine.trial.effects import CallLost, Work
from ipm.engine.trial.toolbox import Toolbox
from ipm.engine.trial.unit import run_unit
from ipm.engine.trial.workspaces import WorkspaceTrials
from ipm.errors import InputError
from ipm.experiment.agents import load_lineup, private_of
from ipm.extensions.cluster.mail import Outbox, RemoteCall, deliver
from ipm.extensions.cluster.nodes import prepare_node
from ipm.models.providers.endpoints import key_variables
from ipm.redaction import find_secrets
from ipm.store.journal import encode_line
from ipm.store.records import JournalRecord, TrialRecord
from ipm.store.run import RunInfo
from ipm.tasks.workspace import LAYERS, layers_of
from ipm.workspaces.coding.layers import Layers
from ipm.workspaces.coding.opening import Workspaces
from ipm.workspaces.opening import open_sandbox


class _RemoteTraffic(Traffic):
    """Stands in for the driver's, so that the caps on concurrency and spending hold across the cluster."""

    def __init__(self, outbox: Outbox, max_usd: float | None) -> None:
        super().__init__(1, Budget(max_usd=max_usd))
        self._outbox = outbox
        self._numbers = itertools.count()
        self._asked: dict[int, asyncio.Future[Ticket | None]] = {}

    async def admit(self, priority: int, need: Need) -> Ticket:
        number = next(self._numbers)
        self._asked[number] = asyncio.get_running_loop().create_future()
        self._outbox.post("admit", number, priority, need)
        if ticket := await self._asked[number]:
            return ticket
        raise CallLost

    def answer(self, number: int, ticket: Ticket | None, successes: int) -> None:
        self.successes = successes
        self._asked.pop(number).set_result(ticket)

    def returned(self, ticket: Ticket, spent_usd: float | None) -> None:
        self._outbox.post("returned", ticket, spent_usd)

    def failed(self, ticket: Ticket, *, overloaded: bool = False, billed_usd: float | None = None) -> None:
        self._outbox.post("failed", ticket, overloaded, billed_usd)

    def stop(self, reason: str) -> None:
        if not self.stop_reason:
            self._outbox.post("stop", reason)
        super().stop(reason)


class Worker:
    """A Ray actor. Only its async methods are called from outside."""

    async def start(
        self,
        build: str,
        info: RunInfo,
        sources: dict[str, bytes],
        beside: dict[str, bytes],
        script: bytes | None,
        overlay: bytes | None,
    ) -> None:
        """This is all that a worker is told. It holds no reference and no key."""
        settings, treatment, operation = info.settings, info.treatment, info.local.operation
        prepare_node(build, runs_code=bool(treatment.sandbox or treatment.workspace))
        self._scratch = TemporaryDirectory(prefix="ipm-worker-")
        code = {name: self._save(name.rpartition(":")[0], source) for name, source in sources.items()}
        for name, source in beside.items():
            self._save(name, source)
        self._info, self._lineup = info, _lineup_of(info, code)
        find_secrets(filter(None, [operation.program_dir]), key_variables(operation.api_key_env))
        models = Models(
            settings, operation, Path(self._scratch.name), self._save("script.json", script) if script else None
        )
        for model in models.all:
            await preflight.describe(model)
        sandbox = None
        if treatment.sandbox:
            sandbox = await asyncio.to_thread(open_sandbox, treatment.sandbox, notify=print, workers=1)
        self._outbox = Outbox()
        self._traffic = _RemoteTraffic(self._outbox, operation.max_usd)
        retries, lag = operation.retries, follow_up_lag(operation)
        dispatcher = Dispatcher(self._traffic, retries, self._record, self._note_fault, lag)
        self._effects = LiveEffects(models, dispatcher, Toolbox(sandbox), self._record, info)
        self._workspaces = None
        if treatment.workspace:
            scratch, chosen = Path(self._scratch.name), (operation.mounts, operation.variables, treatment.network)
            here = Workspaces(
                Layers(scratch), (), private_of(operation, info.pack), print, treatment.workspace, *chosen
            )
            _ = here.kind  # a node that cannot make one is refused now
            self._workspaces = WorkspaceTrials(here, scratch / LAYERS, overlay, operation.concurrency, self._traffic)
        self._units: set[asyncio.Task[None]] = set()

    async def tell(self, calls: list[RemoteCall]) -> None:
        deliver(self, calls)

    async def listen(self) -> list[RemoteCall]:
        return await self._outbox.collect()

    async def close(self) -> None:
        await self._effects.models.close()
        self._effects.toolbox.close()
        self._scratch.cleanup()

    def on_work(self, work: Work, files: dict[str, bytes]) -> None:
        for name, content in files.items():
            self._save(name, content)
        unit = asyncio.create_task(self._run(work))
        self._units.add(unit)
        unit.add_done_callback(self._units.discard)

    def on_turn(self, number: int, ticket: Ticket | None, successes: int) -> None:
        self._traffic.answer(number, ticket, successes)

    async def _run(self, work: Work) -> None:
        failure = None
        try:
            for rung in (rung for rung in work.rungs if rung.source_hash):
                self._lineup.load(rung.agent or rung.name)
            await run_unit(self._info, self._lineup, work, self._effects, self._workspaces)
        except Exception as error:
            failure = error
        self._outbox.post("done", work.unit, failure, self._effects.last_loss)

    def _record(self, record: JournalRecord) -> None:
        if self._workspaces and isinstance(record, TrialRecord):
            for name in layers_of(record.submissions[0].end_state):
                self._outbox.post("layer", self._workspaces.end_states.read(name))
        self._outbox.post("record", encode_line(record))

    def _note_fault(self, fault: TransientFault) -> None:
        self._outbox.post("fault", str(fault))

    def _save(self, name: str, content: bytes) -> Path:
        path = Path(self._scratch.name) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path


def _lineup_of(info: RunInfo, code: Code) -> Lineup:
    operation = info.local.operation.model_copy(update={"sources": ()})
    lineup = load_lineup(info.settings, operation, code, info.pack, bool(info.treatment.workspace))
    for rung in (rung for rung in info.rungs if info.is_program(rung)):
        if rung.agent not in lineup.files or not lineup.files[rung.agent].items() <= rung.files.items():
            raise InputError(
                f"this node's copy of {rung.agent} is not the driver's; copy it to {operation.program_dir}"
            )
    return lineup
