"""Reading replies, and having each marked by its task's scorer."""

import re
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from typing import Any

from ipm.answers.reader import Answer, is_retracted, may_hide_an_answer, read_answer
from ipm.core.scorer import Case, Mark, Scorer
from ipm.errors import InputError
from ipm.scoring.further import further_mark, right_answers
from ipm.scoring.references import References
from ipm.scoring.rivals import rivals_in
from ipm.scoring.scorers.judged import JudgeKey
from ipm.scoring.scores import Score
from ipm.store.records import Cost
from ipm.tasks.suite import Pack
from ipm.workspaces.base import Sandbox, SandboxFault
from ipm.workspaces.opening import HOW_TO_ALLOW

Submitted = tuple[str, str, bool]  # a task's id, the text, and whether the token limit ended it

_REMEMBERED_PROGRAMS = 20_000
_ROUNDING = 1e-9
_OF_ONE_ANSWER = ("fields", "json", "choice", "math", "match", "f1")  # the other scorers mark the whole reply
_SCORE_NAME = re.compile(r"[\w-]{1,40}")
_TAKEN = ("quality", "strict", "solved", "best", "format_ok", "doubtful", "unsure", "tokens", *Cost.__struct_fields__)


class Grader:
    """`sandbox` is called at most once, when code first has to run, and whoever supplied it closes the result.

    Without one, the quality of every code answer is unmeasured. `plain` is as for `read_answer`.
    `confirm` has the scorers make their slow second checks.
    """

    def __init__(
        self,
        pack: Pack,
        references: References,
        sandbox: Callable[[], Sandbox] | None,
        *,
        plain: bool = False,
        confirm: bool = False,
    ) -> None:
        self._plain, self._confirm = plain, confirm
        self._pack = pack
        self._folder = pack.private_folder
        self._references = references
        self._open_sandbox = sandbox
        self._remembered: OrderedDict[tuple[str, str | None], Mark] = OrderedDict()

    def score(self, task_id: str, text: str, cut_off: bool = False) -> Score:
        return self.score_many([(task_id, text, cut_off)])[0]

    def score_many(self, submissions: Iterable[Submitted]) -> list[Score]:
        """In the order given. Programs run side by side, and equal ones run once."""
        wanted = list(submissions)
        by_kind: dict[str, list[Submitted]] = defaultdict(list)
        for submitted in dict.fromkeys(wanted):
            if (task_id := submitted[0]) not in self._pack.tasks:
                name = self._pack.info.name
                raise InputError(f"pack {name} has no task {task_id}; name the pack that it comes from")
            by_kind[self._references.by_task[task_id].key.kind].append(submitted)
        scores: dict[Submitted, Score] = {}
        for kind, alike in by_kind.items():
            scores |= self._scores(kind, alike)
        return [scores[submitted] for submitted in wanted]

    def _scores(self, kind: str, submissions: list[Submitted]) -> dict[Submitted, Score]:
        tasks, scorer = self._pack.tasks, self._references.scorer(submissions[0][0])
        # Unreadable answers are unmeasured too. If only their zeros were counted, the mean would be biased.
        if why := HOW_TO_ALLOW if scorer.runs_code and self._open_sandbox is None else scorer.unavailable():
            return {each: _score(Mark(None, unmeasured=why), self._read_if_possible(each)) for each in submissions}
        answers = {each: self._read(each) for each in submissions}
        cases = {
            each: self._case(each, answer)
            for each, answer in answers.items()
            if answer.canonical is not None or scorer.marks_unreadable
        }
        backend = None
        if scorer.runs_code and cases:
            ran = self._run(scorer, {(each[0], answers[each].canonical): case for each, case in cases.items()})
            marks = {each: ran[each[0], answers[each].canonical] for each in cases}
            backend = None if isinstance(self._sandbox, SandboxFault) else self._sandbox.backend
        else:
            marks = dict(zip(cases, map(checked, scorer.mark_all(list(cases.values()))), strict=True))
        if self._confirm and hasattr(scorer, "confirm"):
            marks = dict(zip(cases, scorer.confirm(list(cases.values()), list(marks.values())), strict=True))
        found = {each: marks.get(each, Mark(0.0, unsure=True)) for each in answers}
        for each, mark in found.items():
            contract, reply = tasks[each[0]].contract, answers[each].reply
            is_in_doubt = mark.unsure
            if not is_in_doubt and kind in _OF_ONE_ANSWER and not mark.unmeasured:
                rivals = rivals_in(reply, tasks[each[0]], answers[each].canonical or "")
                is_in_doubt = is_retracted(contract, reply, rivals)
            if mark.unsure != (unsure := is_in_doubt and may_hide_an_answer(contract, reply, each[2])):
                found[each] = mark._replace(unsure=unsure)
        if (judge := self._references.given.get("judge")) and judge is not scorer:
            found |= dict(self._settled(judge, {each: mark for each, mark in found.items() if mark.unsure}, answers))
        if self._references.further:
            found = {each: self._with_further(mark, self._case(each, answers[each])) for each, mark in found.items()}
        return {
            each: _score(found[each], answer, backend if each in marks else None, tried=each in marks)
            for each, answer in answers.items()
        }

    def _case(self, submitted: Submitted, answer: Answer) -> Case[Any]:
        task, key = self._pack.tasks[submitted[0]], self._references.by_task[submitted[0]].key
        return Case(task, key, answer.value, answer.reply, submitted[2], self._folder, None, answer.words)

    def _right_answers(self, case: Case[Any]) -> list[Any]:
        return right_answers(self._references.scorer(case.task.id), case.task, case.key)

    def _settled(
        self, judge: Scorer[Any], unsure: dict[Submitted, Mark], answers: dict[Submitted, Answer]
    ) -> Iterator[tuple[Submitted, Mark]]:
        """The judge's marks for the unsure replies. One without a verdict stays unsure."""
        cases = {}
        for each in unsure:
            case = self._case(each, answers[each])
            if case.key.kind != "constraints":  # its solution is only one of many right answers
                key = JudgeKey(right=tuple(map(str, self._right_answers(case))))
                cases[each] = replace(case, key=key, answer=case.reply.strip())
        for each, verdict in zip(cases, map(checked, judge.mark_all(list(cases.values()))), strict=True):
            if verdict.quality is not None:  # a rejected reply keeps any partial credit
                kept = verdict if verdict.quality or unsure[each].quality == 1 else unsure[each]
                yield each, kept._replace(unsure=False, details={"settled_by": "judge"})

    def _with_further(self, mark: Mark, case: Case[Any]) -> Mark:
        scores, row = dict(mark.scores or {}), self._references.by_task[case.task.id].row
        for name, scorer in self._references.further.items() if mark.quality is not None else ():
            further = checked(further_mark(scorer, case, row, self._right_answers(case)))
            if further.quality is None:
                return Mark(None, unmeasured=f"for the score {name}, {further.unmeasured}")
            scores |= {name: further.quality, **(further.scores or {})}
        return mark._replace(scores=scores or None)

    def _read(self, submitted: Submitted) -> Answer:
        task_id, text, cut_off = submitted
        return read_answer(self._pack.tasks[task_id].contract, text, cut_off=cut_off, plain=self._plain)

    def _read_if_possible(self, submitted: Submitted) -> Answer:
        try:
            return self._read(submitted)
        except InputError:  # the scorer that is not at hand is its reader too
            return Answer(None, None, submitted[1])

    def _run(
        self, scorer: Scorer[Any], programs: dict[tuple[str, str | None], Case[Any]]
    ) -> dict[tuple[str, str | None], Mark]:
        marks = {identity: self._remembered[identity] for identity in programs if identity in self._remembered}
        new = {identity: case for identity, case in programs.items() if identity not in marks}
        if not new:
            return marks
        sandbox = self._sandbox
        if isinstance(sandbox, SandboxFault):
            return marks | dict.fromkeys(new, _faulted(sandbox))

        def test(case: Case[Any]) -> Mark:
            try:
                return checked(scorer.mark(replace(case, sandbox=sandbox)))
            except SandboxFault as fault:
                return _faulted(fault)

        pool = ThreadPoolExecutor(sandbox.workers)
        try:
            fresh = dict(zip(new, pool.map(test, new.values()), strict=True))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # so that Ctrl-C does not wait for the queue
        self._remembered.update((identity, mark) for identity, mark in fresh.items() if mark.quality is not None)
        while len(self._remembered) > _REMEMBERED_PROGRAMS:
            self._remembered.popitem(last=False)
        return marks | fresh

    @cached_property
    def _sandbox(self) -> Sandbox | SandboxFault:
        assert self._open_sandbox
        try:
            return self._open_sandbox()
        except SandboxFault as fault:
            return fault


def checked(given: object) -> Mark:
    """A scorer that gives no quality from 0 to 1 has measured nothing."""
    if isinstance(given, Mapping):
        if "quality" not in given:
            return Mark(
                None, unmeasured="the scorer gave several scores, but none named quality, which is the main one"
            )
        given = Mark(given["quality"], scores={name: value for name, value in given.items() if name != "quality"})
    mark = given if isinstance(given, Mark) else Mark(given)  # type: ignore[arg-type]
    if mark.quality is None and mark.unmeasured:
        return mark
    if bad := [name for name in mark.scores or () if not is_score_name(name)]:
        return Mark(
            None, unmeasured=f"the scorer gave a score named {str(bad[0])[:40]!r}; use one word that ipm has no use for"
        )
    try:
        others = {name: _share(value, f" for {name}") for name, value in (mark.scores or {}).items()}
        return Mark(_share(mark.quality), mark.misses, mark.details, scores=others or None, unsure=mark.unsure)
    except ValueError as error:
        return Mark(None, unmeasured=f"the scorer gave {error}; it must give true, false or a number from 0 to 1")


def is_score_name(name: object) -> bool:
    return isinstance(name, str) and bool(_SCORE_NAME.fullmatch(name)) and name not in _TAKEN


def _share(value: Any, what: str = "") -> float:
    if getattr(value, "shape", None) == ():  # NumPy's numbers and booleans
        value = value.item()
    if isinstance(value, int | float) and 0 <= value <= 1 + _ROUNDING:
        return min(float(value), 1.0)
    shown = repr(value) if value is None or isinstance(value, float) else f"a value of type {type(value).__name__}"
    raise ValueError(("a whole number other than 0 or 1" if isinstance(value, int) else shown) + what)


def _score(mark: Mark, answer: Answer, backend: str | None = None, tried: bool = False) -> Score:
    ran_in = None if mark.quality is None else backend
    readable = answer.canonical is not None
    return Score(
        mark.quality,
        answer.format_ok,
        readable,
        mark.misses,
        mark.unmeasured,
        ran_in,
        mark.details,
        mark.confirmed_by,
        tried and mark.quality is None,
        dict(mark.scores) if mark.scores else None,
        mark.unsure,
    )


def _faulted(fault: SandboxFault) -> Mark:
    return Mark(None, unmeasured=f"the sandbox could not run it: {fault}")
