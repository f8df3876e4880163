"""Where parts shift every task a little: run random sets of cuts, steered by a sparse regression of the scores."""

from collections.abc import Collection

import numpy as np
from scipy.special import expit

from ipm.designs.trim.table import Flags, TrialTable, places
from ipm.designs.trim.trials import Cuts, Wanted, part_of
from ipm.statistics.fixed import Values

# Beforehand: the chance that a cut matters, or one that mending blamed, and the mean and spread of its loss if so.
_MATTERS, _BLAMED_MATTERS, _LOSS, _LOSS_SPREAD = 0.25, 0.7, 0.06, 0.09
_SWEEPS = 12


class Subsets:
    def __init__(self, table: TrialTable, allowed: Collection[str], blamed: Collection[str]) -> None:
        self._table, self._allowed = table, table.flags(allowed)
        self._prior = np.where(table.flags(blamed), _BLAMED_MATTERS, _MATTERS)
        # Nothing can be lost on a task that always fails, so it is not paid for again.
        best = np.nan_to_num(table.scores).max(axis=1)
        self._counts = np.bincount(table.task, minlength=len(table.tasks))
        self._is_live = (table.by_task(best) + 1.5 * best.mean()) / (self._counts + 1.5) >= 0.4 * best.mean()
        fits = np.array([self._fit(scores) for scores in table.scores.T])
        self._losses, self._variances = fits[:, 0] * self._is_live.mean(), fits[:, 1] * self._is_live.mean() ** 2
        self._matters = fits[:, 2].max(axis=0)

    def choice(self, allowance: float, care: float) -> Cuts:
        """Make the cuts that lose least for what they save, while the loss plus `care` standard errors is allowed."""
        saving, error = self._table.savings
        worth = np.maximum(saving + error / 2, 1e-4)
        risk = (self._losses + np.sqrt(self._variances)).max(axis=0)
        chosen: dict[str, int] = {}
        for column in np.argsort(np.where(risk > 0, risk / worth, risk), kind="stable"):
            part = part_of(self._table.cuts[column])
            is_cheaper = (
                saving[column] > saving[chosen[part]] if part in chosen else saving[column] > -2 * error[column]
            )
            columns = list((chosen | {part: column}).values())
            loss = self._losses[:, columns].sum(axis=1) + care * np.sqrt(self._variances[:, columns].sum(axis=1))
            if self._allowed[column] and is_cheaper and loss.max() <= allowance:
                chosen[part] = column
        return frozenset(self._table.cuts[column] for column in chosen.values())

    def loss(self, cuts: Cuts) -> float:
        """On the score that loses most."""
        return float(self._losses[:, self._table.flags(cuts)].sum(axis=1).max())

    def saving(self, cuts: Cuts) -> float:
        return float(self._table.savings[0][self._table.flags(cuts)].sum())

    def next_trials(self, count: int, dice: np.random.Generator) -> list[Wanted]:
        """A part that surely matters is seldom cut, since that would hide what the others do."""
        table, is_loss = self._table, self._losses.max(axis=0) > 0
        chances = np.where(is_loss, np.interp(self._matters, [0.03, 0.1, 0.8, 0.99], [0.7, 0.55, 0.4, 0.08]), 0.65)
        tasks = sorted(places(self._is_live), key=lambda task: self._counts[task])
        return [
            (self._one_a_part(self._allowed & (dice.random(len(chances)) < chances), dice), table.tasks[task])
            for task in np.resize(tasks, count)
        ]

    def _one_a_part(self, made: Flags, dice: np.random.Generator) -> Cuts:
        cuts = (self._table.cuts[column] for column in dice.permutation(places(made)).tolist())
        return frozenset({part_of(cut): cut for cut in cuts}.values())

    def _fit(self, scores: Values) -> tuple[Values, Values, Values]:
        """Each cut's loss, the variance of that, and the chance that it matters: a variational spike and slab."""
        table = self._table
        rows = self._is_live[table.task] & ~np.isnan(scores)
        both = np.column_stack([table.made, -np.nan_to_num(scores)])
        both = (both - both[rows].sum(axis=0) / max(1, rows.sum())) * rows[:, None]
        counts = table.by_task(rows)
        pull = (1 - 1 / np.sqrt(1 + counts / 4)) / np.maximum(counts, 1)  # a task's own level is only partly known
        both = (both - (table.by_task(both) * pull[:, None])[table.task])[rows]
        gram = both.T @ both
        losses, means, matters = np.zeros((3, len(table.cuts)))
        for _ in range(_SWEEPS):
            left = np.append(-losses, 1)
            noise = (left @ gram @ left + 0.5) / (len(both) + 2)
            precisions = np.diag(gram)[:-1] / noise + _LOSS_SPREAD**-2
            odds = np.log(self._prior / (1 - self._prior) / np.sqrt(precisions) / _LOSS_SPREAD)
            odds -= (_LOSS / _LOSS_SPREAD) ** 2 / 2
            for cut, row in enumerate(gram[:-1]):
                own = row[-1] - row[:-1] @ losses + row[cut] * losses[cut]
                means[cut] = (own / noise + _LOSS / _LOSS_SPREAD**2) / precisions[cut]
                matters[cut] = expit(odds[cut] + means[cut] ** 2 * precisions[cut] / 2)
                losses[cut] = matters[cut] * means[cut]
        return losses, matters * (means**2 + 1 / precisions) - losses**2, matters
