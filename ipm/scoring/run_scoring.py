"""Scoring a run's journal."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from ipm.answers.reader import READER_VERSION
from ipm.errors import InputError
from ipm.files import FORMAT_VERSION
from ipm.sandbox.base import Sandbox
from ipm.scoring.grader import Grader, Submitted
from ipm.scoring.references import References
from ipm.scoring.scores import ScoresHeader, TrialScore, read_scores, read_scores_header, write_scores
from ipm.store import journal
from ipm.store.records import TrialRecord
from ipm.store.run import RunStore
from ipm.tasks.suite import Pack

_BATCH = 256  # trials: enough to keep every sandbox worker busy, and few enough to bound memory


def score_run(store: RunStore, pack: Pack, references: References, sandbox: Callable[[], Sandbox] | None) -> None:
    """Write `scores.jsonl`. A trial that cannot be measured now keeps the score it has, if that still holds."""
    header = ScoresHeader(FORMAT_VERSION, READER_VERSION, references.hash)
    scores = trial_scores(store, pack, references, sandbox)
    write_scores(store, header, _filled_in(scores, _earlier_scores(store, header)))


def trial_scores(
    store: RunStore, pack: Pack, references: References, sandbox: Callable[[], Sandbox] | None
) -> Iterator[TrialScore]:
    """Score every finished trial afresh, in the journal's order. Nothing is written."""
    plain = store.info.settings.scaffold.prompts.say_format_last
    return score_trials(journal.read(store.journal, TrialRecord), pack, references, sandbox, plain=plain)


def score_trials(
    trials: Iterable[TrialRecord],
    pack: Pack,
    references: References,
    sandbox: Callable[[], Sandbox] | None,
    *,
    plain: bool = False,
) -> Iterator[TrialScore]:
    grader = Grader(pack, references, sandbox, plain=plain)
    waiting = iter(trials)
    while batch := list(islice(waiting, _BATCH)):
        scores = iter(grader.score_many(text for trial in batch for text in _texts(trial)))
        for trial in batch:
            attempts = tuple(islice(scores, len(trial.submissions)))
            drafts = tuple(score.quality for score in islice(scores, len(trial.trace.drafts)))
            yield TrialScore(trial.task, trial.repeat, trial.rung, attempts, drafts, trial.variant)


def _texts(trial: TrialRecord) -> Iterator[Submitted]:
    for submission in trial.submissions:
        yield trial.task, submission.text, submission.cut_off
    for draft in trial.trace.drafts:
        yield trial.task, draft.text, draft.finish == "cut_off"


def _earlier_scores(store: RunStore, header: ScoresHeader) -> Iterator[TrialScore]:
    try:
        if read_scores_header(store) == header:
            yield from read_scores(store)
    except InputError:  # scoring again is the cure for a damaged file
        return


def _filled_in(scores: Iterator[TrialScore], earlier: Iterator[TrialScore]) -> Iterator[TrialScore]:
    """Both follow the journal, which only grows, so they are read in step and only as far as is needed."""
    for score in scores:
        if _unmeasured(score):
            old = next((old for old in earlier if _trial(old) == _trial(score)), None)
            if old and _unmeasured(old) < _unmeasured(score):
                score = old
        yield score


def _trial(score: TrialScore) -> tuple[str, str, int, str]:
    return score.task, score.variant, score.repeat, score.rung


def _unmeasured(score: TrialScore) -> int:
    return sum(attempt.quality is None for attempt in score.attempts) + score.drafts.count(None)
