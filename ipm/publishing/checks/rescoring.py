"""Deriving every score again, from the journal and the references."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from ipm.answers.reader import READER_VERSION
from ipm.core.scorer import Scorer
from ipm.engine.setup import chosen_tasks
from ipm.errors import InputError, IpmError
from ipm.publishing.checks.check import Check
from ipm.scoring.further import scorer_in
from ipm.scoring.references import References, load_references
from ipm.scoring.run_scoring import trial_scores
from ipm.scoring.scores import Score, TrialScore, read_scores, read_scores_header
from ipm.store import journal
from ipm.store.records import TrialRecord
from ipm.store.run import RunStore
from ipm.tasks.suite import BUILT_IN, Pack, load_pack
from ipm.text import listed, plural
from ipm.workspaces.base import Sandbox


@dataclass(frozen=True)
class Evaluator:
    """The pack and references to check against. A named suite must fit the run; any other is used only if it does."""

    store: RunStore
    suite: Path | None
    scorers: Mapping[str, Scorer[Any]]  # those that only the user can supply, by kind
    further: Mapping[str, Scorer[Any]] = field(default_factory=dict)  # by the name of the score that each gives

    @cached_property
    def pack(self) -> Pack | None:
        info = self.store.info
        for suite in [self.suite] if self.suite else dict.fromkeys([info.local.operation.suite, None]):
            try:
                pack = load_pack(suite, info.pack.name)
            except (IpmError, OSError):
                if self.suite:
                    raise
                continue
            if pack.hash == info.hashes.pack or not self._other_tasks(pack):
                return pack
        if self.suite:
            raise InputError(f"{self.suite} has another version of {info.pack.name}; name the suite that the run used")
        return None

    @cached_property
    def references(self) -> References | None:
        if self.pack is None or self._other_tasks(self.pack) or not self.pack.private_folder.is_dir():
            return None
        try:
            return replace(load_references(self.pack), given=self.scorers, further=self.further)
        except (IpmError, OSError):
            if self.suite:
                raise
            return None

    def check_tasks(self, check: Check) -> None:
        info, pack = self.store.info, self.pack
        if pack is None or pack.hash != info.hashes.pack:
            check.notes.append(f"the pack {info.pack.name} is not here as it ran, so only the run's copy was checked")
        elif other := self._other_tasks(pack):
            check.fail(f"tasks.jsonl: {listed(other)} is not as the pack {pack.info.name} has it")
        elif pack.info != info.pack:
            check.fail("run.json, pack: it is not what the pack says of itself")
        elif info.kind == "ladder":
            chosen = chosen_tasks(pack, info.settings)
            posed = [task.id for task in chosen if any(variant.applies_to(task) for variant in info.variants)]
            if differing := sorted(set(posed) ^ self.store.tasks.keys()):
                check.fail(f"tasks.jsonl: run.json chooses other tasks from the pack ({listed(differing)})")

    def _other_tasks(self, pack: Pack) -> list[str]:
        return [task.id for task in self.store.tasks.values() if pack.tasks.get(task.id) != task]


def check_scores(evaluator: Evaluator, sandbox: Callable[[], Sandbox] | None, check: Check) -> None:
    store = evaluator.store
    header = read_scores_header(store)
    if header is None:
        check.skipped.append("the run has not been scored")
        return
    _check_lines(store, check)
    if check.failures:
        return
    if not (evaluator.pack and evaluator.references):
        check.skipped.append(
            f"not derived again, as the references of {store.info.pack.name} are not here; give --suite"
        )
        return
    if header.references_hash != evaluator.references.hash:
        check.notes.append("the run was scored against other references than these")
    if header.reader_version != READER_VERSION:
        check.notes.append(f"the run was scored by reader {header.reader_version}, and this is {READER_VERSION}")
    unnamed = {name: label for name, label in header.further.items() if name not in evaluator.further}
    derived, unmeasured, left_out = 0, 0, Counter[str]()
    fresh = trial_scores(store, evaluator.pack, evaluator.references, sandbox)
    for line, (stored, again) in enumerate(zip(read_scores(store), fresh, strict=False), 2):
        scorer = evaluator.references.scorer(stored.task)
        if why := scorer.unavailable():  # a judge, or the user's own code, which no archive may get to run
            left_out[f"not derived again, as {why if 'scorer' in why else why.partition(';')[0]}"] += 1
            continue
        if header.judge and "judge" not in evaluator.scorers and _has_unsure_marks(stored, again):
            left_out["not derived again, as a judge settled them"] += 1
            continue
        if problem := next(_differences(stored, again, scorer.runs_code, not check.notes, bool(unnamed)), None):
            check.fail(f"{_place(line, stored)}: {problem}")
        elif store.tasks[stored.task].environment and not check.notes and _details_differ(stored, again):
            check.fail(f"{_place(line, stored)}: its details are not those that the references give")
        elif any(attempt.quality is None for attempt in stored.attempts):
            if all(attempt.quality is not None for attempt in again.attempts):
                left_out["with no score in the run, though they can be scored; `ipm score` does that"] += 1
            unmeasured += 1
        elif why := next((attempt.unmeasured for attempt in again.attempts if attempt.quality is None), None):
            left_out[f"not derived again: {why}"] += 1
        else:
            derived += 1
    for name, label in unnamed.items():
        check.skipped.append(f"the score {name} is not derived again; give --scorer {name}={scorer_in(label)}")
    if derived:
        where = "built in" if evaluator.pack.suite == BUILT_IN else f"in {evaluator.pack.suite}"
        source = f"the references {where} ({evaluator.references.hash[:12]})"
        check.covered = f"the scores of {plural(derived, 'trial')} follow from {source}"
    if unmeasured:
        check.notes.append(f"{plural(unmeasured, 'trial')} unmeasured in the run, so in none of its figures")
    check.skipped += [f"{plural(count, 'trial')} {why}" for why, count in left_out.items()]


def _check_lines(store: RunStore, check: Check) -> None:
    """One line a trial, in the journal's order. This much needs no references."""
    trials = journal.scan(store.journal, TrialRecord)
    for line, score in enumerate(read_scores(store), 2):
        _, _, trial = next(trials, (0, 0, None))
        if trial is None or _name(trial) != _name(score) or len(trial.submissions) != len(score.attempts):
            check.fail(f"scores.jsonl, line {line}: it is not the score of the journal's next trial")
            return
        qualities = [*(attempt.quality for attempt in score.attempts), *score.drafts]
        if not all(quality is None or 0 <= quality <= 1 + 1e-9 for quality in qualities):
            check.fail(f"scores.jsonl, line {line}: a quality is not between 0 and 1")
        elif _scores_one_text_twice(trial, score):
            check.fail(f"{_place(line, score)}: the submitted text has another quality than it has as a draft")
    if unscored := [line for line, _, _ in trials]:
        check.fail(
            f"scores.jsonl ends early: the trials from journal.jsonl, line {unscored[0]}, on have no score "
            "(`ipm score` mends this if the run went on after it was scored)"
        )


def _scores_one_text_twice(trial: TrialRecord, score: TrialScore) -> bool:
    drafts = zip(trial.trace.drafts, score.drafts, strict=False)
    known = {(draft.text, draft.finish == "cut_off"): quality for draft, quality in drafts}
    attempts = zip(trial.submissions, score.attempts, strict=True)
    return any(known.get((each.text, each.cut_off), scored.quality) != scored.quality for each, scored in attempts)


def _has_unsure_marks(stored: TrialScore, again: TrialScore) -> bool:
    """A draft's mark does not record whether it was unsure, so any that differs may have been."""
    return any(attempt.unsure for attempt in again.attempts) or stored.drafts != again.drafts


def _details_differ(stored: TrialScore, again: TrialScore) -> bool:
    """A report quotes them where the task answers back."""
    pairs = (
        (was.details, now.details) for was, now in zip(stored.attempts, again.attempts, strict=True) if now.details
    )
    return any(was != msgspec.json.decode(msgspec.json.encode(now)) for was, now in pairs)


def _place(line: int, score: TrialScore) -> str:
    return f"scores.jsonl, line {line} ({score.task}, {score.rung}, repeat {score.repeat})"


def _name(record: TrialRecord | TrialScore) -> tuple[str, str, int, str]:
    return record.task, record.variant, record.repeat, record.rung


def _differences(
    stored: TrialScore, again: TrialScore, is_code: bool, compare_misses: bool, lacks_scorers: bool
) -> Iterator[str]:
    """Code may be unmeasured on either side. Any other missing score counts as one that was hidden."""

    def differ(was: float | None, is_now: float | None) -> bool:
        if was is None or is_now is None:
            return not is_code and was is not is_now
        return not math.isclose(was, is_now, abs_tol=1e-9)

    def shown(score: Score) -> str:
        return "null" if score.quality is None else f"{score.quality:g}"

    for was, is_now in zip(stored.attempts, again.attempts, strict=True):
        if differ(was.quality, is_now.quality):
            yield f"quality is {shown(was)}, but the references give {shown(is_now)}"
        further, derived = (was.scores or {}).items(), (is_now.scores or {}).items()
        agree = further >= derived if lacks_scorers else further == derived
        if None not in (was.quality, is_now.quality) and not agree:
            yield "its further scores are not those that the references give"
        if (was.format_ok, was.readable) != (is_now.format_ok, is_now.readable):
            yield "format_ok or readable is not what the submitted text gives"
        if compare_misses and None not in (was.quality, is_now.quality) and was.unsure != is_now.unsure:
            yield "whether its mark is unsure is not what the references give"
        if compare_misses and not is_code and [miss.part for miss in was.misses] != [m.part for m in is_now.misses]:
            yield "the parts that it missed are not those that the references give"
    if len(stored.drafts) != len(again.drafts) or any(map(differ, stored.drafts, again.drafts)):
        yield "the quality of a draft is not what the references give"
