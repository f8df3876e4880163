"""The confirmation: pairs of trials, whole against trimmed, that the search never saw. Only this makes a claim.

The candidates are tested in an order that was fixed beforehand, each one-sided at 5%, and the first that fails ends
it. A candidate must pass on every score. So the chance of any false claim is at most 5%, with no adjustment.
"""

import hashlib
import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

import numpy as np

from ipm.designs.trim.trials import WHOLE, Cuts, Tried, score_names
from ipm.files import Document
from ipm.statistics import betting
from ipm.statistics.fixed import Values, mean
from ipm.statistics.gains import swing

Scope = Literal["fresh tasks", "these tasks"]
Groups = Sequence[Sequence[str]]  # of related tasks
Draw = list[tuple[str, int]]  # the tasks and repeats that give one difference
Pair = tuple[Tried, Tried]  # whole, and trimmed

FEWEST_TO_SPLIT = 200  # groups
_SEARCHED, _MOST_DRAWS = 7.5, 50  # each is divided by the margin. Stored runs rest on these three
_LEAST_STRIDE = 16
_LUCK = 0.3  # standard errors by which a test that has just passed is taken to be flattered
_HOPE = 2.2  # standard errors by which a candidate may have been unlucky, before it is given up
_BOLD_DRAWS = 12  # divided by the margin. A further candidate gets those that the earlier ones have left


class Candidate(Document):
    cuts: tuple[str, ...]
    expected_loss: float  # by the search. Only its rise from one candidate to the next is used


class Terms(Document):
    """All that is fixed before the confirmation's first trial."""

    candidates: tuple[Candidate, ...]
    scores: tuple[str, ...]
    first_repeat: int = 0  # no trial of the search has this repeat, or a later one, on a task that may be drawn
    repeats: int = 1  # of each fresh task


@dataclass(frozen=True)
class Split:
    scope: Scope
    searched: list[str]
    groups: Groups  # that the confirmation draws from

    @classmethod
    def of(cls, groups: Groups, margin: float) -> "Split":
        """`groups` are in their seeded order."""
        if len(groups) < FEWEST_TO_SPLIT:
            return cls("these tasks", _evenly(groups)[:FEWEST_TO_SPLIT], groups)
        most = max(60, round(_SEARCHED / margin))
        size = min(len(groups) // 3, most)
        return cls("fresh tasks", _evenly(groups[:size])[:most], groups[size:])

    def without(self, tasks: Collection[str]) -> "Split":
        searched, *groups = ([task for task in each if task not in tasks] for each in (self.searched, *self.groups))
        return Split(self.scope, searched or self.searched, list(filter(None, groups)) or self.groups)

    def draws(self, terms: Terms, margin: float) -> list[Draw]:
        most = math.ceil(_MOST_DRAWS / margin)
        if self.scope == "fresh tasks":
            repeats = range(terms.first_repeat, terms.first_repeat + terms.repeats)
            return [[(task, repeat) for task in group for repeat in repeats] for group in self.groups[:most]]
        seed, drawn, found = hashlib.sha256(repr([list(g) for g in self.groups]).encode()).digest(), Counter[str](), []
        for number in range(most):
            dice = int.from_bytes(hashlib.sha256(seed + str(number).encode()).digest())
            dice, place = divmod(dice, len(self.groups))
            task = self.groups[place][dice % len(self.groups[place])]
            found.append([(task, terms.first_repeat + drawn[task])])
            drawn[task] += 1
        return found


@dataclass(frozen=True)
class Attempt:
    """One candidate's test, on the unbroken run of draws that it has finished."""

    cuts: Cuts
    pairs: list[list[Pair]]  # by draw
    changes: dict[str, Values]  # by score, trimmed less whole for each draw
    is_untested: bool  # the switch of one of its parts has failed
    is_confirmed: bool

    @property
    def bounds(self) -> dict[str, float]:
        return {name: betting.most_loss(values) for name, values in self.changes.items()}


class Confirmation:
    """What the finished trials show. The test holds at every look at once, so when it stopped does not matter."""

    def __init__(
        self, terms: Terms, draws: Sequence[Draw], margin: float, trials: Sequence[Tried], untested: Collection[str]
    ) -> None:
        """`untested` are the cuts whose switch has failed."""
        self._terms, self._draws, self._margin = terms, draws, margin
        self._done = {(trial.cuts, trial.task, trial.repeat): trial for trial in trials}
        self.attempts: list[Attempt] = []
        for candidate in terms.candidates:
            self.attempts.append(self._attempt(frozenset(candidate.cuts), untested))
            if not self.attempts[-1].is_confirmed:
                break

    @property
    def chosen(self) -> Attempt | None:
        """The boldest candidate that is confirmed, or else the first."""
        confirmed = [attempt for attempt in self.attempts if attempt.is_confirmed]
        return confirmed[-1] if confirmed else next(iter(self.attempts), None)

    @property
    def max_loss(self) -> float | None:
        """A bound that holds at 95% although the data chose the candidate (Hsu and Berger, 1999).

        It can be under the margin only if every candidate was confirmed.
        """
        if not (chosen := self.chosen) or not chosen.pairs or chosen.is_untested:
            return None
        if not chosen.is_confirmed:
            return max(chosen.bounds.values(), default=None)
        if not self.attempts[-1].is_confirmed:
            return self._margin
        return min(self._margin, max(0.0, *(bound for each in self.attempts for bound in each.bounds.values())))

    def next_trials(self) -> list[tuple[Cuts, str, int]]:
        """Nothing once it is over. Giving up early can lose a true claim, but never makes a false one."""
        if not self.attempts or (last := self.attempts[-1]).is_confirmed or last.is_untested:
            return []
        have, most, place = len(last.pairs), len(self._draws), len(self.attempts) - 1
        if place:
            before, own = self._terms.candidates[place - 1 : place + 1]
            further = own.expected_loss - before.expected_loss
            allowed = round(_BOLD_DRAWS / self._margin / self._terms.repeats)
            most = min(most, allowed - sum(len(each.pairs) for each in self.attempts[:-1]))
            if most <= 0 or not all(
                _has_a_chance(c - further, self._margin, most) for c in self.attempts[-2].changes.values()
            ):
                return []
        if have >= most or any(_is_hopeless(each, self._margin, have, most) for each in last.changes.values() if have):
            return []
        new = self._draws[have : min(most, have + self._stride(last))]
        keys = [(cuts, *unit) for draw in new for unit in draw for cuts in (WHOLE, last.cuts)]
        return [key for key in keys if key not in self._done]

    def _stride(self, attempt: Attempt) -> int:
        """It is short where a few more ties would be enough."""
        for ties in range(4, _LEAST_STRIDE, 4):
            if all(
                betting.rules_out_loss(np.append(c, np.zeros(ties)), self._margin) for c in attempt.changes.values()
            ):
                return ties
        return max(_LEAST_STRIDE, len(attempt.pairs) // 16)

    def _attempt(self, cuts: Cuts, untested: Collection[str]) -> Attempt:
        done = self._done
        finished = takewhile(lambda draw: all((c, *unit) in done for unit in draw for c in (WHOLE, cuts)), self._draws)
        pairs = [[(done[WHOLE, *unit], done[cuts, *unit]) for unit in draw] for draw in finished]
        names = sorted({*self._terms.scores, *score_names(trial for draw in pairs for pair in draw for trial in pair)})
        changes = {name: np.array([each for draw in pairs for each in _change(draw, name)]) for name in names}
        is_untested = not cuts.isdisjoint(untested)
        holds = bool(changes) and all(betting.rules_out_loss(each, self._margin) for each in changes.values())
        return Attempt(cuts, pairs, changes, is_untested, holds and not is_untested)


def _has_a_chance(changes: Values, margin: float, draws: int) -> bool:
    """Whether differences like these would pass within so many draws."""
    spread = float(changes.std())
    return mean(changes) - _LUCK * spread / math.sqrt(len(changes)) + margin > max(
        2.5 * spread / math.sqrt(draws), margin / 2
    )


def _is_hopeless(changes: Values, margin: float, have: int, most: int) -> bool:
    """Whether `most` draws would be too few, even if these were unlucky. A score may have come up in only some."""
    if len(changes) >= 2 * _LEAST_STRIDE:
        error = float(changes.std()) / math.sqrt(len(changes))
        return mean(changes) + margin + (_HOPE - 2.5 * math.sqrt(have / most)) * error < 0
    if have < 2 * _LEAST_STRIDE:
        return False
    to_come = np.zeros(math.ceil((len(changes) + 2) * (most / have - 1)))
    return betting.rules_out_loss(-changes, -margin) or not betting.rules_out_loss(np.append(changes, to_come), margin)


def _change(pairs: Sequence[Pair], name: str) -> list[float]:
    """Empty where these tasks have no such score. Whatever is unknown or unsure counts against the claim."""
    by_task: dict[str, list[float]] = {}
    for whole, trimmed in pairs:
        if whole.scores is None or trimmed.scores is None or name in whole.scores or name in trimmed.scores:
            best = whole.score(name)
            change = (trimmed.score(name) or 0.0) - (1.0 if best is None else best)
            sides = ((trimmed, 1.0), (whole, -1.0))
            fall, _ = swing((trial.task, trial.unsure[name], sign) for trial, sign in sides if name in trial.unsure)
            by_task.setdefault(whole.task, []).append(change + fall)
    return [sum(sum(each) / len(each) for each in by_task.values()) / len(by_task)] if by_task else []


def _evenly(groups: Groups) -> list[str]:
    """One task of each group, and then a second of each, and so on."""
    return [group[place] for place in range(max(map(len, groups))) for group in groups if place < len(group)]
