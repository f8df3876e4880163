"""Calling a judge: the one place where scoring calls a model.

Its requests hold references, so they have a journal of their own, which is never sealed or exported.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock
from msgspec.structs import replace

from ipm.core.messages import Message, Reply, Request
from ipm.core.provider import Call, Provider, ProviderConfig, SetupFault
from ipm.engine.sending.budget import Budget
from ipm.engine.sending.dispatch import Dispatcher, Leak
from ipm.engine.sending.models import Model
from ipm.engine.sending.preflight import describe
from ipm.engine.sending.traffic import Traffic
from ipm.engine.trial.effects import CallLost
from ipm.errors import InputError
from ipm.experiment.settings import Operation
from ipm.files import Document, hash_value, read_document, write_json
from ipm.models.meters.prices import price_list
from ipm.models.providers.registry import open_provider
from ipm.places import last_name
from ipm.scoring.scorers.judged import as_sent, verdict_in
from ipm.scoring.scores import Judging
from ipm.store import consent, journal
from ipm.store.bill import Bill
from ipm.store.records import BilledRecord, CallRecord, SentRecord
from ipm.tasks.suite import CANARY_PREFIX

_MAX_TOKENS = 4096  # room for a judge that thinks first
_ASKINGS = 3  # of one question in one command
# Journals are keyed by a question with this ending. It is never sent, and changing it would lose every paid verdict.
_KEY_ENDING = '\nGive your reason in a sentence or two. Then end with one line: "Verdict: PASS" or "Verdict: FAIL".'


class JudgeChoice(Document):
    model: str
    base_url: str | None = None
    api_key_env: str | None = None
    params: dict[str, Any] = {}
    price: str | None = None


class _Remembered(Document):
    """`judge.json`."""

    format_version: Literal[1] = 1
    canary: str = f"{CANARY_PREFIX}judge"
    choice: JudgeChoice
    place: str = ""  # no longer read


def remembered(folder: Path) -> tuple[JudgeChoice, bool] | None:
    """The judge that was last used here, and whether this user named it for this very folder.

    If not, the folder may be someone else's, and must not get to run a program or to name a server.
    """
    if not (folder / "judge.json").exists():
        return None
    found = read_document(_Remembered, folder / "judge.json")
    return found.choice, consent.is_remembered(_named(folder, found.choice))


def _named(folder: Path, choice: JudgeChoice) -> list[Any]:
    return [str(folder.resolve()), choice.model_dump(mode="json")]


class Judge:
    """Unless it `may_call`, it only replays its journal."""

    def __init__(self, choice: JudgeChoice, operation: Operation, may_call: bool = True) -> None:
        self.choice, self._operation, self.may_call = choice, operation, may_call
        self.failure: str | None = None  # why some answer has no verdict yet
        self._calls: dict[str, CallRecord] = {}
        self._used: set[str] = set()
        self._asked: dict[str, set[int]] = {}
        self._closing = ExitStack()
        self._dispatcher: Dispatcher | None = None
        if may_call:  # now, so that a misnamed judge stops the command before the run is paid for
            prices = price_list(choice.model, choice.price, choice.base_url, choice.params)
            if operation.max_usd is not None and not prices:
                raise InputError(f"--max-usd needs a price, and none is known for {choice.model}; give --judge-price")
            self._model = Model(choice.model, [], prices)
            with ThreadPoolExecutor(1) as thread:
                thread.submit(asyncio.run, self._try_opening()).result()

    async def _try_opening(self) -> None:
        await self._provider().close()

    def _provider(self) -> Provider:
        """It belongs to the event loop in which it is made."""
        choice, operation = self.choice, self._operation
        limits = operation.concurrency, operation.timeout
        config = ProviderConfig("", choice.base_url, choice.params, *limits, api_key_env=choice.api_key_env)
        return open_provider(choice.model, config)

    def open(self, folder: Path, spent: Budget | None = None) -> "closing[Judge]":
        """`spent` is the run's own budget, with the judge's earlier calls in it. The two never have calls in flight
        together."""
        self._file = folder / "journal.jsonl"
        bill = Bill.of(self._file)
        self._budget = spent or Budget(self._operation.max_calls, self._operation.max_usd, bill.calls, bill.usd)
        if self.may_call:
            folder.mkdir(parents=True, exist_ok=True)
            self._closing.enter_context(FileLock(folder / ".lock", thread_local=False))
            write_json(folder / "judge.json", _Remembered(choice=self.choice).model_dump(exclude={"place"}))
            consent.remember(_named(folder, self.choice))
        self._calls |= {record.key: record for record in journal.read(self._file, CallRecord)}
        return closing(self)

    def close(self) -> None:
        self._closing.close()

    def ask(self, questions: list[str]) -> list[Reply | None]:
        """The judge's latest reply to each question, if any. One with a verdict is final, and is never asked again."""
        latest = dict.fromkeys(questions, 0)  # how many replies each has had
        for _ in range(_ASKINGS + 1):
            new = {}
            for question in latest:
                if not self._catch_up(question, latest) and self._may_ask(question, latest[question]):
                    new[self._key(question, latest[question])] = as_sent(question, latest[question])
            if new and not self.may_call:
                self.failure = "it is not called for a run that has been copied or moved, unless you name it"
            if not (new and self.may_call) or (self._dispatcher and self._dispatcher.traffic.stop_reason):
                break
            self._send_all(new)
        return [self._calls[self._key(each, latest[each] - 1)].reply if latest[each] else None for each in questions]

    def _catch_up(self, question: str, latest: dict[str, int]) -> bool:
        """Count the replies to a question that are on record. Returns whether the last has a verdict."""
        for number in count():
            if (key := self._key(question, number)) not in self._calls and key in self._reusable:
                _ = self._dispatcher or self._start()
                self._keep(self._reusable[key])
            if key not in self._calls:
                break
            self._used.add(key)
            latest[question] = number + 1
            if verdict_in(self._calls[key].reply, question) is not None:
                return True
        return False

    def _may_ask(self, question: str, earlier_replies: int) -> bool:
        """A call that was lost has had its retries, so only a reply with no verdict leads to another."""
        asked = self._asked.setdefault(self._key(question, 0), set())
        if earlier_replies in asked or len(asked) >= _ASKINGS:
            return False
        asked.add(earlier_replies)
        return True

    def _key(self, question: str, earlier_replies: int) -> str:
        key = hash_value([self.choice.model, self.choice.params, question + _KEY_ENDING])
        return hash_value([key, earlier_replies]) if earlier_replies else key

    @cached_property
    def _reusable(self) -> dict[str, CallRecord]:
        """The verdicts that the reused runs have from this same judge."""
        found = {}
        for folder in (run / self._file.parent.name for run in self._operation.reuse if self.may_call):
            if (was := remembered(folder)) and (was[0].base_url == self.choice.base_url or self._operation.same_model):
                for _, _, call in journal.scan(folder / self._file.name, CallRecord, damaged=lambda line: None):
                    usd = self._model.prices and self._model.prices.listed(call.reply.usage)
                    found[call.key] = replace(call, reused=True, list_usd=usd, spent_usd=None if usd is None else 0.0)
        return found

    def judging(self) -> Judging:
        """What the verdicts in use cost."""
        calls = [self._calls[key] for key in sorted(self._used & self._calls.keys())]
        tokens = [count for call in calls for count in (call.reply.usage.input, call.reply.usage.output)]
        usd = [call.list_usd if call.reused else call.spent_usd for call in calls]
        total_tokens = None if None in tokens else sum(filter(None, tokens))
        # A program's command line, or a model's folder, is no one else's business.
        name = "command/(a local judge)" if self.choice.model.startswith("command/") else last_name(self.choice.model)
        return Judging(name, len(calls), total_tokens, None if None in usd else sum(filter(None, usd)))

    def _send_all(self, questions: dict[str, str]) -> None:
        """On a thread of its own, so that a notebook's event loop is no obstacle."""
        dispatcher = self._dispatcher or self._start()
        sending = self._thread.submit(self._events.run, self._send(dispatcher, questions))
        try:
            while wait([sending], 0.1).not_done:  # an untimed wait cannot be interrupted on Windows
                pass
        except KeyboardInterrupt:  # the calls in flight are being paid for, so closing waits for them
            self._loop.call_soon_threadsafe(dispatcher.traffic.stop, "it was interrupted")
            raise
        sending.result()

    def _start(self) -> Dispatcher:
        self._journal = self._closing.enter_context(closing(journal.Journal(self._file)))
        self._thread = self._closing.enter_context(ThreadPoolExecutor(1, "ipm-judge"))
        self._loop = asyncio.new_event_loop()
        self._events = asyncio.Runner(loop_factory=lambda: self._loop)

        def finish() -> None:
            with self._events:
                for provider in self._model.replicas:
                    self._events.run(provider.close())

        self._closing.callback(lambda: self._thread.submit(finish).result())
        traffic = Traffic(self._operation.concurrency, self._budget)
        self._dispatcher = Dispatcher(traffic, self._operation.retries, self._keep, lambda _: None, prompts_recur=False)
        self._temperature: float | None = 0.0
        return self._dispatcher

    def _keep(self, record: SentRecord | CallRecord | BilledRecord) -> None:
        if isinstance(record, CallRecord):
            self._calls[record.key] = record
        try:
            self._journal.append(journal.encode_line(record))
        except journal.JournalFull as full:
            assert self._dispatcher
            self._dispatcher.traffic.stop(str(full))

    async def _send(self, dispatcher: Dispatcher, questions: dict[str, str]) -> None:
        traffic = dispatcher.traffic

        async def send(key: str, question: str) -> None:
            request = Request((Message("user", question),), _MAX_TOKENS, self._temperature)
            try:
                await dispatcher.send(self._model, key, request, Call(None, "judge"))
            except SetupFault as fault:
                if request.temperature is None or "temperature" not in str(fault):
                    traffic.stop(str(fault))
                else:  # some models take only their own
                    self._temperature = None
                    await send(key, question)
            except Leak:
                self.failure = "a reply holds a private file's canary, and was not sent"
            except CallLost as lost:
                self.failure = str(lost)

        if not self._model.replicas:
            self._model.replicas.append(self._provider())
            try:
                await describe(self._model)
            except SetupFault as fault:
                traffic.stop(str(fault))
        await asyncio.gather(*(send(key, question) for key, question in questions.items()))
        self.failure = traffic.stop_reason or self.failure
