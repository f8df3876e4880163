"""The search: every family, under every structural step, against every demonstration."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ipm.extensions.symbolic.families import FAMILIES
from ipm.extensions.symbolic.grids import COLOURS, LONGEST_SIDE, TURNS, Grid, colour_counts, commonest, same, signature
from ipm.extensions.symbolic.rules import Demonstrations
from ipm.extensions.symbolic.scene import Scene
from ipm.extensions.symbolic.steps import STEPS

Refusal = Literal["single_pair", "no_corroborated_rule", "ambiguous"]

MOST_PROPOSALS = 2
_LEAST_BACKGROUND = 0.3  # of some grid's cells


@dataclass(frozen=True)
class Proposal:
    grid: Grid
    rule: str


@dataclass(frozen=True)
class SearchVerdict:
    proposals: tuple[Proposal, ...] = ()
    refusal: Refusal | None = None


def solve(demonstrations: Sequence[tuple[Grid, Grid]], query: Grid) -> SearchVerdict:
    # A pair that is shown twice cannot corroborate itself.
    distinct = list({(signature(given), signature(made)): (given, made) for given, made in demonstrations}.values())
    if len(distinct) < 2:
        return SearchVerdict(refusal="single_pair")
    inputs, outputs = [*(given for given, _ in distinct), query], [made for _, made in distinct]
    # Where every demonstration changes its input, a rule that leaves the query as it is has missed the point.
    must_change = not any(same(given, made) for given, made in distinct)
    for readings in _backgrounds(inputs, outputs):
        proposals: dict[tuple[int, ...], Proposal] = {}
        for backgrounds in readings:
            for proposal in _search(list(map(Scene, inputs, backgrounds)), outputs):
                if not (must_change and same(proposal.grid, query)):
                    proposals.setdefault(signature(proposal.grid), proposal)
        if len(proposals) > MOST_PROPOSALS:
            return SearchVerdict(refusal="ambiguous")
        if proposals:
            return SearchVerdict(tuple(proposals.values()))
    return SearchVerdict(refusal="no_corroborated_rule")


def _backgrounds(inputs: Sequence[Grid], outputs: Sequence[Grid]) -> Iterator[list[list[int]]]:
    """Ways to give each input a background. A later batch is tried only if no rule explains the outputs so far."""
    usual = [commonest(grid) for grid in inputs]
    everywhere = [colour for colour in range(COLOURS) if all(colour in grid for grid in inputs)]
    shown = colour_counts(np.concatenate([grid.ravel() for grid in outputs]))
    fixed = [[colour] * len(inputs) for colour in sorted(everywhere, key=lambda colour: -shown[colour])[:2]]
    # The demonstrations cannot tell these from the usual reading, but the query can.
    rivals = [reading for reading in fixed if reading[:-1] == usual[:-1] and reading != usual]
    yield [*rivals, usual]
    for reading in fixed:
        if reading[:-1] != usual[:-1] and any(
            np.mean(grid == reading[0]) >= _LEAST_BACKGROUND for grid in (*inputs, *outputs)
        ):
            yield [reading]


def _search(scenes: Sequence[Scene], outputs: Sequence[Grid]) -> list[Proposal]:
    """The simplest explanations: a step alone, or else a rule alone, or else a step and then a rule.

    The last scene is the query.
    """
    stepped = {"no change": list(scenes)}
    for name, step in STEPS.items():
        after = [Scene(grid, scene.background) for scene in scenes if (grid := step(scene)) is not None]
        if len(after) == len(scenes):
            stepped[name] = after
    alone = [
        Proposal(after[-1].grid, name)
        for name, after in stepped.items()
        if all(same(scene.grid, output) for scene, output in _paired(after, outputs))
    ]
    if found := alone or list(_proposals("", scenes, outputs)):
        return found
    tried = {_look(scenes[:-1])}
    for name, after in stepped.items():
        if _look(after[:-1]) not in tried and not (name in TURNS and _futile(scenes, after, outputs)):
            tried.add(_look(after[:-1]))
            found += _proposals(f"{name}, then ", after, outputs)
    return found


def _look(scenes: Sequence[Scene]) -> tuple[tuple[int, ...], ...]:
    return tuple(signature(scene.grid) for scene in scenes)


def _futile(scenes: Sequence[Scene], turned: Sequence[Scene], outputs: Sequence[Grid]) -> bool:
    """Whether turning the inputs brings them not much closer to outputs of their own size."""
    before, after = _paired(scenes, outputs), _paired(turned, outputs)
    return before.keeps_shape and (not after.keeps_shape or 2 * _misplaced(after) >= _misplaced(before))


def _misplaced(pairs: Demonstrations) -> int:
    return sum(int((scene.ink != (output != scene.background)).sum()) for scene, output in pairs)


def _proposals(step: str, scenes: Sequence[Scene], outputs: Sequence[Grid]) -> Iterator[Proposal]:
    pairs = _paired(scenes, outputs)
    for name, family in FAMILIES.items():
        for rule, grid in family(pairs, scenes[-1]):
            if grid is not None and grid.size > 0 and max(grid.shape) <= LONGEST_SIDE and grid.min() >= 0:
                yield Proposal(grid, f"{step}{name} {rule}")


def _paired(scenes: Sequence[Scene], outputs: Sequence[Grid]) -> Demonstrations:
    return Demonstrations(zip(scenes[:-1], outputs, strict=True))
