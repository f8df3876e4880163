"""Repaint each cell by a learned table: from what kind of cell it is, to where its colour comes from.

A set of actions is held as bits. The lowest bit that fits every cell of a kind is that kind's action.
"""

from collections.abc import Callable
from functools import cache
from itertools import combinations

import numpy as np

from ipm.extensions.symbolic.facts import CellFacts, facts_of
from ipm.extensions.symbolic.grids import COLOURS, Grid, Mask
from ipm.extensions.symbolic.rules import Demonstrations, Made, enough
from ipm.extensions.symbolic.scene import Scene

_KEEP = 1
_ANY = -1  # every bit set: no cell has ruled an action out
_BASES = ("ink", "colour")
# By the number of features beyond the base: the cells that a table must explain for each of its entries.
# There are thousands of pairs of features, so one that fits a few cells may do so by chance.
_CELLS_AN_ENTRY = (4, 8, 24)
_MOST_TABLES = 200  # that fit at one depth; beyond that, fitting says nothing

Table = dict[tuple[int, ...], int]


def repaint(pairs: Demonstrations, query: Scene) -> Made:
    """Only the smallest tables that know each cell of the query propose, of those with the fewest features."""
    if not pairs.keeps_shape:
        return
    facts = cache(facts_of)
    evidence = _CellEvidence(pairs, facts)
    for depth, needed in enumerate(_CELLS_AN_ENTRY):
        if evidence.fits.size < needed * (depth + 2):
            return
        tables = {names: table for names in evidence.fitting(depth) if (table := evidence.table(names))}
        for size in sorted(set(map(len, tables.values()))):
            made = {by: _apply(facts(query), by, table, query) for by, table in tables.items() if len(table) == size}
            if any(grid is not None for grid in made.values()):
                yield from ((f"by {' and '.join(names)}", grid) for names, grid in made.items())
                return


def _actions(scene: Scene, facts: CellFacts) -> Grid:
    """What each action would make of each cell: keep it, paint it one colour, or copy from a source."""
    plain = [np.full(scene.grid.shape, colour) for colour in range(COLOURS)]
    return np.stack([scene.grid, *plain, *facts.sources.values()]).reshape(-1, scene.grid.size)


def _apply(facts: CellFacts, names: tuple[str, ...], table: Table, scene: Scene) -> Grid | None:
    kinds = list(zip(*(facts.features[name].ravel().tolist() for name in names), strict=True))
    if not table.keys() >= set(kinds):
        return None
    chosen = [table[kind] for kind in kinds]
    return _actions(scene, facts)[chosen, np.arange(len(kinds))].reshape(scene.grid.shape)


class _CellEvidence:
    """Every cell of every demonstration, with its features and the actions that would give its output."""

    def __init__(self, pairs: Demonstrations, facts: Callable[[Scene], CellFacts]) -> None:
        self.pairs = len(pairs)
        self.pair = np.repeat(np.arange(len(pairs)), [output.size for _, output in pairs])
        right = np.hstack([_actions(scene, facts(scene)) == output.ravel() for scene, output in pairs])
        self.fits: Grid = (right << np.arange(len(right))[:, None]).sum(axis=0)
        self.values = {
            name: np.concatenate([facts(scene).features[name].ravel() for scene, _ in pairs])
            for name in facts(pairs[0][0]).features
        }
        self.codes = {name: np.unique(values, return_inverse=True)[1] for name, values in self.values.items()}
        self.names = [name for name, codes in self.codes.items() if name in _BASES or codes.any()]
        self.matrix = np.stack([self.codes[name] for name in self.names])
        self.clashes: list[Mask] = []  # each marks features that cannot tell some conflicting cells apart

    def fitting(self, depth: int) -> list[tuple[str, ...]]:
        """The sets of one base and `depth` more features under which each kind of cell has an action."""
        bases = [self.names.index(name) for name in _BASES]
        others = [index for index in range(len(self.names)) if index not in bases]
        left = np.array([(base, *more) for more in combinations(others, depth) for base in bases], dtype=np.int64)
        left = left.reshape(-1, depth + 1)
        for clash in self.clashes:
            left = left[~clash[left].all(axis=1)]
        found: list[tuple[str, ...]] = []
        while len(left) and len(found) < _MOST_TABLES:
            names = tuple(self.names[index] for index in left[0])
            left = left[1:]
            if (new := self._clash(names)) is None:
                found.append(names)
            else:
                self.clashes.append(new)
                left = left[~new[left].all(axis=1)]
        return found

    def table(self, names: tuple[str, ...]) -> Table | None:
        """The table for these features, if it is small and what it learns from some pairs predicts others."""
        _, first, kind = np.unique(self._kinds(names), return_index=True, return_inverse=True)
        if len(first) * _CELLS_AN_ENTRY[len(names) - 1] > len(kind):
            return None
        by_pair = self._by_pair(kind)
        predicted = sum(_predicts(np.delete(by_pair, index, axis=0), own) for index, own in enumerate(by_pair))
        if not enough(predicted, self.pairs):
            return None
        actions = np.bitwise_and.reduce(by_pair)
        if len(names) > 1 and (_has_exception(by_pair, actions & -actions) or self._serves_one_pair(names)):
            return None
        kinds = zip(*(self.values[name][first].tolist() for name in names), strict=True)
        return {kind: (fits & -fits).bit_length() - 1 for kind, fits in zip(kinds, actions.tolist(), strict=True)}

    def _by_pair(self, kind: Grid) -> Grid:
        """For each pair and each kind of cell, the actions that fit."""
        by_pair = np.full((self.pairs, kind.max() + 1), _ANY)
        np.bitwise_and.at(by_pair, (self.pair, kind), self.fits)
        return by_pair

    def _serves_one_pair(self, names: tuple[str, ...]) -> bool:
        """Whether some feature could be dropped, were it not for a single pair."""
        for fewer in combinations(names[1:], len(names) - 2):
            by_pair = self._by_pair(np.unique(self._kinds((names[0], *fewer)), return_inverse=True)[1])
            if any(np.bitwise_and.reduce(np.delete(by_pair, index, axis=0)).all() for index in range(self.pairs)):
                return True
        return False

    def _kinds(self, names: tuple[str, ...]) -> Grid:
        kinds = np.zeros_like(self.fits)
        for name in names:
            kinds = kinds * self.fits.size + self.codes[name]
        return kinds

    def _clash(self, names: tuple[str, ...]) -> Mask | None:
        """Find a few cells of one kind that no one action fits. No features that they all share can do better."""
        kinds = self._kinds(names)
        order = np.argsort(kinds, kind="stable")
        starts = np.flatnonzero(np.diff(kinds[order], prepend=-1))
        failed = np.flatnonzero(np.bitwise_and.reduceat(self.fits[order], starts) == 0)
        if not failed.size:
            return None
        cells = np.flatnonzero(kinds == kinds[order[starts[failed[0]]]])
        witnesses = [cells[np.bitwise_count(self.fits[cells]).argmin()]]
        shared: Mask = np.ones(len(self.names), dtype=bool)
        agrees = self.matrix[:, cells] == self.matrix[:, witnesses]
        while fits := np.bitwise_and.reduce(self.fits[witnesses]):
            narrowing = np.flatnonzero(self.fits[cells] & fits != fits)
            closest = narrowing[agrees[shared][:, narrowing].sum(axis=0).argmax()]
            witnesses.append(cells[closest])
            shared = shared & agrees[:, closest]
        return shared


def _predicts(others: Grid, own: Grid) -> bool:
    """Whether the table learned from other pairs changes this pair's input, and into exactly its output."""
    present = own != _ANY
    learned = np.bitwise_and.reduce(others)[present]
    right = (learned != _ANY) & (learned & -learned & own[present] != 0)
    return bool(right.all() and not (own & _KEEP).all())


def _has_exception(by_pair: Grid, actions: Grid) -> bool:
    """Whether some way of changing cells is used by one pair alone, and so was only learned by heart."""
    changes = by_pair & _KEEP == 0
    return any(changes[:, actions == action].any(axis=1).sum() < 2 for action in set(actions.tolist()) - {_KEEP})
