"""Grading replies that were made elsewhere."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ipm.api.marking import JUDGE, ScoringSetup, scoring_operation
from ipm.api.storing import store_trials
from ipm.core.rung import RungInfo
from ipm.core.trace import Trace
from ipm.engine.resume.folders import holding
from ipm.errors import InputError
from ipm.experiment.settings import RUNS, Operation, Settings
from ipm.files import hash_value
from ipm.scoring.references import load_references
from ipm.scoring.replies import GivenReply, read_replies
from ipm.scoring.run_scoring import score_run, score_trials
from ipm.scoring.scores import Judging, Score, read_scores
from ipm.store.records import Cost, Outcome, TrialRecord
from ipm.store.run import Local, RunStore
from ipm.tasks.suite import Pack, load_pack
from ipm.text import listed, plural
from ipm.workspaces.base import BackendChoice
from ipm.workspaces.opening import on_demand, open_sandbox

if TYPE_CHECKING:
    from ipm.analysis.graded import Agreement, GradedFigures

RUNG = "graded"
MOST_REPLIES_A_TASK = 10_000  # the most repeats that a run may have
_FIGURES = ("quality", "strict", "format_ok", "unsure")


@dataclass(frozen=True)
class Grades:
    pack: Pack
    replies: list[tuple[str, tuple[Score, ...]]]  # in the file's order: an id, and its attempts' scores if it is known
    unknown_ids: list[str]
    unanswered: list[str]
    labels: list[bool | None]  # one a reply
    judge: Judging | None = None
    unfinished: str | None = None  # why the judge has not marked every reply

    def rows(self) -> Iterator[dict[str, Any]]:
        """What `ipm grade --json` prints: one row a reply. Figures are None where they were not measured."""
        for (task_id, attempts), label in zip(self.replies, self.labels, strict=True):
            row: dict[str, Any] = {"task_id": task_id, **dict.fromkeys(_FIGURES)}
            if attempts:
                first = attempts[0]
                row |= {name: getattr(first, name) for name in _FIGURES}
                row |= {"scores": first.scores} if first.scores else {}
                if self.pack.tasks[task_id].attempts > 1:
                    known = [attempt.quality for attempt in attempts if attempt.quality is not None]
                    row["best_attempt"] = max(known) if len(known) == len(attempts) else None
            if label is not None:
                row |= {"label": label, "agrees": None if row["quality"] is None else label == (row["quality"] == 1)}
            yield row | {"judge": self.judge.model} if self.judge else row

    @cached_property
    def agreement(self) -> "Agreement | None":
        from ipm.analysis.graded import agreement

        return agreement([(row["label"], row["quality"] == 1) for row in self.rows() if row.get("agrees") is not None])

    @cached_property
    def figures(self) -> "GradedFigures":
        from ipm.analysis.graded import graded_figures

        return graded_figures(self.pack.tasks, [reply for reply in self.replies if reply[1]])

    @property
    def unmeasured(self) -> Counter[str]:
        """How many replies went unmeasured, for each reason."""
        reasons = (next((one.unmeasured for one in each if one.unmeasured), None) for _, each in self.replies)
        return Counter(filter(None, reasons))


def grade_replies(
    replies: str | Path,
    *,
    suite: str | Path | None = None,
    pack: str | None = None,
    sandbox: BackendChoice = "auto",
    out: str | Path | None = None,
    notify: Callable[[str], None] = lambda line: None,
    **options: Any,
) -> Grades:
    """Score a JSON Lines file of `task_id` and `reply`. With `out`, also store the result there as a run.

    `options` are `scorer`, `judge` and the options that go with a judge.
    """
    path, loaded = Path(replies), load_pack(suite, pack)
    if loaded.info.sealed:
        raise InputError(
            f"the pack {loaded.info.name} is sealed, and grading would get round its one run; "
            "write a plan with `ipm plan`, then use `ipm run --plan FILE`"
        )
    given = read_replies(path)
    unknown = list(dict.fromkeys(reply.task_id for reply in given if reply.task_id not in loaded.tasks))
    trials = list(_trials(path, given, loaded))
    if not trials:
        raise InputError(
            f"{path}: pack {loaded.info.name} has no task {listed(unknown)}; its ids are "
            f"{listed(list(loaded.tasks))}; name the right pack with --suite and --pack"
        )
    answered = {trial.task for trial in trials}
    unanswered = [task_id for task_id in loaded.tasks if task_id not in answered]
    scoring_setup, references = ScoringSetup.of(options), load_references(loaded)
    # With no run to hold them, a judge's verdicts are still kept, so that none is paid for twice.
    verdicts = Path(out) / JUDGE if out else RUNS / JUDGE / references.hash[:12]
    scoring_setup.prepare(references, verdicts, scoring_operation(Operation(), options), None)
    with on_demand(lambda: open_sandbox(sandbox, notify=notify)) as opener, ExitStack() as stack:
        if out is None:
            scores = score_trials(trials, loaded, stack.enter_context(scoring_setup.marking()), opener)
        else:
            from ipm.api.runs import Run

            store = stack.enter_context(holding(Path(out)))
            _store(store, path, loaded, trials, sandbox)
            score_run(store, loaded, stack.enter_context(scoring_setup.marking()), opener)
            Run(store.folder).write_report()
            scores = read_scores(store)
        graded = [(each.task_id, next(scores).attempts if each.task_id in answered else ()) for each in given]
    judging = scoring_setup.judge.judging() if scoring_setup.judge else None
    unfinished = scoring_setup.unfinished("the same command, with")
    return Grades(loaded, graded, unknown, unanswered, [each.label for each in given], judging, unfinished)


def _trials(path: Path, replies: list[GivenReply], pack: Pack) -> Iterator[TrialRecord]:
    """The nth reply to a task is its nth repeat."""
    seen: Counter[str] = Counter()
    cost, trace, evidence = Cost(), Trace(), hash_value([])
    for reply in replies:
        if (task := pack.tasks.get(reply.task_id)) is None:
            continue
        if len(reply.attempts) > task.attempts:
            raise InputError(
                f"{path}, line {reply.line}: {len(reply.attempts)} attempts, but {task.id} allows {task.attempts}; "
                "put further replies on lines of their own"
            )
        if seen[task.id] == MOST_REPLIES_A_TASK:
            raise InputError(
                f"{path}, line {reply.line}: over {MOST_REPLIES_A_TASK:,} replies to {task.id}; keep fewer"
            )
        outcome: Outcome = "cut_off" if reply.attempts[0].cut_off else "answered"
        yield TrialRecord(task.id, seen[task.id], RUNG, outcome, reply.attempts, (), evidence, cost, trace)
        seen[task.id] += 1


def _store(store: RunStore, path: Path, pack: Pack, trials: list[TrialRecord], sandbox: BackendChoice) -> None:
    tasks = pack.select(list({trial.task for trial in trials}))
    missing = len(pack.tasks) - len(tasks)
    left_out = f"The figures leave out {plural(missing, 'task')} with no reply, of the pack's {len(pack.tasks):,}."
    settings = Settings(
        model=Path(path.name.removesuffix(".gz")).stem.encode(errors="replace").decode(),
        pack=pack.info.name,
        tasks=tuple(task.id for task in tasks) if missing else (),
        ladder=RUNG,
        k=1 + max(trial.repeat for trial in trials),
        attempts=max(len(trial.submissions) for trial in trials),
    )
    described = {"settings": settings, "pack": pack.info, "rungs": (RungInfo(name=RUNG, components=None),)}
    local = Local(operation=Operation(sandbox=sandbox).model_copy(update={"suite": pack.suite}))
    store_trials(store, tasks, trials, pack.hash, deviations=(left_out,) if missing else (), local=local, **described)
