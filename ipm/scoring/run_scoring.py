"""Scoring a run's journal."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

from msgspec.structs import replace

from ipm.answers.reader import READER_VERSION, read_answer
from ipm.errors import InputError
from ipm.files import FORMAT_VERSION
from ipm.redaction import WITHHELD
from ipm.scoring.further import labels
from ipm.scoring.grader import Grader, Submitted
from ipm.scoring.references import References
from ipm.scoring.scorers.judged import Judged
from ipm.scoring.scorers.own import OwnFunction
from ipm.scoring.scorers.workspace import OnFiles
from ipm.scoring.scores import Score, ScoresHeader, TrialScore, read_scores, read_scores_header, write_scores
from ipm.store import journal
from ipm.store.records import TrialRecord
from ipm.store.run import RunStore
from ipm.tasks.suite import Pack
from ipm.tasks.task import JsonContract
from ipm.workspaces.base import Sandbox

_BATCH = 256  # trials: enough to keep every sandbox worker busy, and few enough to bound memory


def score_run(store: RunStore, pack: Pack, references: References, sandbox: Callable[[], Sandbox] | None) -> str | None:
    """Write `scores.jsonl`. A trial that cannot be measured now keeps the score it has, if that still holds.

    Returns what the user should know, where the run had been scored by another reader.
    """
    before = _earlier_header(store)
    scores: Iterable[TrialScore] = trial_scores(store, pack, references, sandbox, confirm=True)
    header = ScoresHeader(FORMAT_VERSION, READER_VERSION, references.hash)
    own, judged = references.given.get("own"), references.given.get("judge")
    if isinstance(own, OwnFunction):
        header = replace(header, scorer=own.label)
    elif isinstance(judged, Judged) and judged.cost:
        scores = list(scores)  # the header says what they cost
        header = replace(header, judge=judged.cost())
    elif before and before.references_hash == references.hash:
        # The scorer or judge is not available, so its earlier marks stand. A judge's marks of unsure replies do not.
        is_judged = any(reference.key.kind == "judge" for reference in references.by_task.values())
        header = replace(header, scorer=before.scorer, judge=before.judge if is_judged else None)
    header = replace(header, further=labels(references.further))
    if before and before.further.keys() - header.further.keys() and before.references_hash == references.hash:
        header = replace(header, further=before.further | header.further)
        scores = _with_further_scores(scores, _earlier_scores(store))
    earlier = _earlier_scores(store) if before and _basis(before) == _basis(header) else iter(())
    write_scores(store, header, _filled_in(iter(scores), earlier))
    if before and before.reader_version != READER_VERSION:
        return (
            f"The reader has changed since this run was scored (version {before.reader_version}, now {READER_VERSION})."
        )
    return None


def trial_scores(
    store: RunStore,
    pack: Pack,
    references: References,
    sandbox: Callable[[], Sandbox] | None,
    start: int = 0,
    *,
    confirm: bool = False,
) -> Iterator[TrialScore]:
    """Score every finished trial afresh, in the journal's order, from the offset `start`. No score is written."""
    plain = None if store.info.kind == "graded" else not store.info.settings.has_first_prompts
    trials = (trial for _, _, trial in journal.scan(store.journal, TrialRecord, start=start))
    if isinstance(scorer := references.scorer(next(iter(pack.tasks))), OnFiles):
        return _end_state_scores(trials, scorer, store)
    return score_trials(trials, pack, references, sandbox, plain=plain, confirm=confirm)


def _end_state_scores(trials: Iterator[TrialRecord], scorer: OnFiles, store: RunStore) -> Iterator[TrialScore]:
    while batch := list(islice(trials, _BATCH)):
        for trial, score in zip(batch, scorer.score(batch, store.layers, store.reviews), strict=True):
            if trial.outcome == "unserved":
                score = Score(None, False, unmeasured=trial.reason, doubtful=True)
            drafts = (score.quality,) * len(trial.trace.drafts)
            yield TrialScore(trial.task, trial.repeat, trial.rung, (score,), drafts, trial.variant)


def score_trials(
    trials: Iterable[TrialRecord],
    pack: Pack,
    references: References,
    sandbox: Callable[[], Sandbox] | None,
    *,
    plain: bool | None = None,
    confirm: bool = False,
) -> Iterator[TrialScore]:
    """`plain` is as for `read_answer`. It is None for replies made elsewhere, where most of the first decide."""
    waiting = iter(trials)
    if plain is None:
        first = list(islice(waiting, _BATCH))
        plain, waiting = _obeying(first, pack, plain=True) > _obeying(first, pack, plain=False), chain(first, waiting)
    grader = Grader(pack, references, sandbox, plain=plain, confirm=confirm)
    while batch := list(islice(waiting, _BATCH)):
        scores = iter(grader.score_many(text for trial in batch for text in _texts(trial)))
        for trial in batch:
            attempts = tuple(islice(scores, len(trial.submissions)))
            drafts = tuple(score.quality for score in islice(scores, len(trial.trace.drafts)))
            if cause := _cannot_be_marked(trial, attempts[0]):
                attempts = (Score(None, False, unmeasured=cause, doubtful=True),) * len(attempts)
                drafts = (None,) * len(drafts)
            yield TrialScore(trial.task, trial.repeat, trial.rung, attempts, drafts, trial.variant)


def _cannot_be_marked(trial: TrialRecord, first: Score) -> str | None:
    if trial.outcome == "unserved":
        return trial.reason
    if first.quality != 1 and WITHHELD in trial.submissions[0].text:
        return "the answer held the value of a secret-looking variable, which is never stored; unset it and run again"
    return None


def _texts(trial: TrialRecord) -> Iterator[Submitted]:
    for submission in trial.submissions:
        yield trial.task, submission.text, submission.cut_off
    for draft in trial.trace.drafts:
        yield trial.task, draft.text, draft.finish == "cut_off"


def _earlier_header(store: RunStore) -> ScoresHeader | None:
    with suppress(InputError):  # scoring again is the cure for a damaged file
        return read_scores_header(store)
    return None


def _earlier_scores(store: RunStore) -> Iterator[TrialScore]:
    with suppress(InputError):
        yield from read_scores(store)


def _basis(header: ScoresHeader) -> tuple[object, ...]:
    return header.references_hash, header.scorer, header.judge and header.judge.model, header.further


def _obeying(trials: Iterable[TrialRecord], pack: Pack, plain: bool) -> int:
    replies = ((pack.tasks[trial.task].contract, trial.submissions[0].text) for trial in trials if trial.submissions)
    either = (
        (contract, text) for contract, text in replies if isinstance(contract, JsonContract) and contract.plain_type
    )
    return sum(read_answer(contract, text, plain=plain).format_ok for contract, text in either)


def _filled_in(scores: Iterator[TrialScore], earlier: Iterator[TrialScore]) -> Iterator[TrialScore]:
    """Both follow the journal, which only grows, so they are read in step and only as far as is needed."""
    for score in scores:
        if _unmeasured(score):
            old = next((old for old in earlier if _trial(old) == _trial(score)), None)
            if old and _unmeasured(old) < _unmeasured(score):
                score = old
        yield score


def _with_further_scores(scores: Iterable[TrialScore], earlier: Iterator[TrialScore]) -> Iterator[TrialScore]:
    """Keep the scores whose scorers were not named again."""
    for score in scores:
        if (old := next(earlier, None)) and _trial(old) == _trial(score):
            pairs = zip(old.attempts, score.attempts, strict=True)
            attempts = (replace(now, scores=(was.scores or {}) | (now.scores or {}) or None) for was, now in pairs)
            score = replace(score, attempts=tuple(attempts))
        yield score


def _trial(score: TrialScore) -> tuple[str, str, int, str]:
    return score.task, score.variant, score.repeat, score.rung


def _unmeasured(score: TrialScore) -> int:
    return sum(attempt.quality is None for attempt in score.attempts) + score.drafts.count(None)
