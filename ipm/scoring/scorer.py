"""Scoring replies against a pack's references."""

from collections import OrderedDict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, lru_cache

from msgspec.structs import replace

from ipm.answers.reader import read_answer
from ipm.errors import InputError
from ipm.sandbox.base import Sandbox, SandboxFault
from ipm.sandbox.opening import HOW_TO_ALLOW
from ipm.scoring.quality import Rule, compile_constraints, mark_code, mark_constraints, mark_fields
from ipm.scoring.references import CodeKey, ConstraintsKey, FieldsKey, References
from ipm.scoring.scores import Score
from ipm.tasks.suite import Pack
from ipm.tasks.task import CodeContract, JsonContract

Submitted = tuple[str, str, bool]  # a task's id, the text, and whether the token limit ended it

_REMEMBERED_PROGRAMS = 20_000


@dataclass(frozen=True, slots=True)
class _Program:
    """Code that has been read, and is yet to run."""

    task_id: str
    canonical: str
    source: str
    format_ok: bool

    @property
    def identity(self) -> tuple[str, str]:
        return self.task_id, self.canonical


class Scorer:
    """`sandbox` is called at most once, when code first has to run, and whoever supplied it closes the result.

    Without one, the quality of every code answer is unmeasured.
    """

    def __init__(self, pack: Pack, references: References, sandbox: Callable[[], Sandbox] | None) -> None:
        self._pack = pack
        self._references = references
        self._open_sandbox = sandbox
        self._remembered: OrderedDict[tuple[str, str], Score] = OrderedDict()
        self._rules = lru_cache(maxsize=1024)(self._compile)

    def score(self, task_id: str, text: str, cut_off: bool = False) -> Score:
        return self.score_many([(task_id, text, cut_off)])[0]

    def score_many(self, submissions: Iterable[Submitted]) -> list[Score]:
        """In the order given. Programs run side by side, and equal ones run once."""
        wanted = list(submissions)
        readings = {submitted: self._read(*submitted) for submitted in dict.fromkeys(wanted)}
        ran = self._run([reading for reading in readings.values() if isinstance(reading, _Program)])
        return [
            replace(ran[reading.identity], format_ok=reading.format_ok) if isinstance(reading, _Program) else reading
            for reading in map(readings.__getitem__, wanted)
        ]

    def _read(self, task_id: str, text: str, cut_off: bool) -> Score | _Program:
        if task_id not in self._pack.tasks:
            raise InputError(f"pack {self._pack.info.name} has no task {task_id}; name the pack that it comes from")
        contract, key = self._pack.tasks[task_id].contract, self._references.by_task[task_id].key
        answer = read_answer(contract, text, cut_off=cut_off)
        if isinstance(key, CodeKey) and self._open_sandbox is None:
            # Unreadable code too: were its 0 the only score counted, the mean would be biased.
            return Score(None, answer.format_ok, answer.value is not None, unmeasured=HOW_TO_ALLOW)
        if answer.canonical is None:
            return Score(0.0, answer.format_ok, readable=False)
        if isinstance(key, CodeKey):
            return _Program(task_id, answer.canonical, answer.value, answer.format_ok)
        assert isinstance(contract, JsonContract)
        if isinstance(key, FieldsKey):
            quality, misses = mark_fields(key, answer.value, contract.unordered)
        else:
            quality, misses = mark_constraints(key, self._rules(task_id), answer.value)
        return Score(quality, answer.format_ok, misses=misses)

    def _compile(self, task_id: str) -> list[Rule]:
        key = self._references.by_task[task_id].key
        assert isinstance(key, ConstraintsKey)
        return compile_constraints(key, task_id)

    def _run(self, programs: list[_Program]) -> dict[tuple[str, str], Score]:
        scores = {
            each.identity: self._remembered[each.identity] for each in programs if each.identity in self._remembered
        }
        new = {program.identity: program for program in programs if program.identity not in scores}
        if not new:
            return scores
        sandbox = self._sandbox
        if isinstance(sandbox, SandboxFault):
            return scores | dict.fromkeys(new, _faulted(sandbox))
        pool = ThreadPoolExecutor(sandbox.workers)
        try:
            results = pool.map(lambda program: self._test(program, sandbox), new.values())
            fresh = dict(zip(new, results, strict=True))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # so that Ctrl-C does not wait for the queue
        self._remembered.update((identity, score) for identity, score in fresh.items() if score.quality is not None)
        while len(self._remembered) > _REMEMBERED_PROGRAMS:
            self._remembered.popitem(last=False)
        return scores | fresh

    def _test(self, program: _Program, sandbox: Sandbox) -> Score:
        contract, key = self._pack.tasks[program.task_id].contract, self._references.by_task[program.task_id].key
        assert isinstance(contract, CodeContract) and isinstance(key, CodeKey)
        if not key.tests and not key.checks:
            return Score(None, False, unmeasured="the task has no hidden tests")
        try:
            quality, misses = mark_code(key, program.source, contract.function, sandbox)
        except SandboxFault as fault:
            return _faulted(fault)
        return Score(quality, False, misses=misses, sandbox=sandbox.backend)

    @cached_property
    def _sandbox(self) -> Sandbox | SandboxFault:
        assert self._open_sandbox
        try:
            return self._open_sandbox()
        except SandboxFault as fault:
            return fault


def _faulted(fault: SandboxFault) -> Score:
    return Score(None, False, unmeasured=f"the sandbox could not run it: {fault}")
