import json
import re

import numpy as np
import pytest
from scipy import ndimage

import ipm.extensions.symbolic
from ipm.extensions.symbolic.families import FAMILIES
from ipm.extensions.symbolic.search import solve
from ipm.extensions.symbolic.steps import STEPS
from tests.support.puzzles import SAMPLES, unpacked


def noise(rng, shape=(5, 6), colours=10):
    return rng.integers(0, colours, shape)


def sparse(rng, shape=(8, 9), colours=(1, 2, 3), share=0.25):
    return np.where(rng.random(shape) < share, rng.choice(colours, shape), 0)


def blocks(rng, count=3):
    """Solid squares of different sizes and colours, apart. Returns the grid and their boxes, smallest first."""
    grid, boxes = np.zeros((9, 7 * count), int), []
    for side, place, colour in zip(range(2, 2 + count), rng.permutation(count), rng.permutation(9) + 1, strict=False):
        top = rng.integers(1, 4)
        boxes.append(np.s_[top : top + side, 7 * place + 1 : 7 * place + 1 + side])
        grid[boxes[-1]] = colour
    return grid, boxes


def of(make, rule):
    def pair(rng):
        grid = make(rng)
        return grid, rule(grid)

    return pair


def hidden_wallpaper(rng, size=(12, 12)):
    whole = np.tile(noise(rng, (3, 4)) % 9 + 1, (4, 3))
    given = whole.copy()
    given[tuple(slice(start, start + 3) for start in rng.integers(0, 9, 2))] = 0
    return given, whole


def longer_stripes(rng):
    whole = np.tile(noise(rng, (rng.integers(2, 4), 4)), (6, 1))[:11]
    return whole[:7], whole


def broken_figure(rng):
    half = noise(rng, (4, 3), 9) + 1
    whole = np.pad(np.hstack([half, half[:, ::-1]]), ((2, 5), (1, 6)))
    given = whole.copy()
    given[2 + rng.integers(4), 1 + rng.integers(6)] = 0
    return given, whole


def exclusive_or(rng):
    left, right = sparse(rng, (4, 4), [1], 0.4), sparse(rng, (4, 4), [2], 0.4)
    return np.hstack([left, np.full((4, 1), 5), right]), 3 * ((left > 0) ^ (right > 0))


def noisy_blocks(rng):
    small = noise(rng, (3, 3))
    return np.where(rng.random((12, 12)) < 0.1, 5, np.kron(small, np.ones((4, 4), int))), small


def smallest_block(rng):
    grid, boxes = blocks(rng)
    return grid, grid[boxes[0]]


def mark_largest(rng):
    grid, boxes = blocks(rng, rng.integers(2, 5))
    made = grid.copy()
    made[boxes[-1]] = 4
    return grid, made


def counted_blocks(rng):
    grid, boxes = blocks(rng, rng.integers(1, 5))
    return grid, np.full((1, len(boxes)), 8)


def flipped_blocks(rng):
    grid, boxes = blocks(rng)
    made = grid.copy()
    for box in boxes:
        grid[box] = noise(rng, grid[box].shape, 9) + 1
        made[box] = grid[box][::-1]
    return grid, made


def stamped(rng):
    given, made = np.zeros((2, 9, 16), int)
    for row, column in [(rng.integers(2, 7), 3), (rng.integers(2, 7), 11)]:
        given[row, column] = made[row, column] = 1
        made[row - 2, column + 1], made[row + 1, column - 2], made[row + 2, column + 2] = 4, 6, 7
    return given, made


def symmetric_or_not(rng):
    grid = noise(rng, (4, 4))
    return (np.hstack([grid, grid[:, ::-1]]), np.array([[1]])) if rng.random() < 0.5 else (grid, np.array([[7]]))


def fallen(grid):
    return np.take_along_axis(grid, np.argsort(grid > 0, axis=0, kind="stable"), axis=0)


def holes_filled(grid):
    return np.where(ndimage.binary_fill_holes(grid > 0) & (grid == 0), 4, grid)


def figure(rng):
    return np.pad(noise(rng, (3, 4), 9) + 1, rng.integers(2, 6, (2, 2)))


# The start of the first rule's name, and a maker of pairs.
PUZZLES = [
    ("turn left", of(noise, np.rot90)),
    ("crop", of(figure, lambda grid: grid[ndimage.find_objects((grid > 0).astype(int))[0]])),
    ("downscale", lambda rng: of(noise, lambda grid: np.kron(grid, np.ones((2, 2), int)))(rng)[::-1]),
    ("un-tile", lambda rng: of(noise, lambda grid: np.tile(grid, (2, 3)))(rng)[::-1]),
    ("trim the border", of(noise, lambda grid: grid[1:-1, 1:-1])),
    ("crop, then scale", of(figure, lambda grid: np.tile(grid[grid > 0].reshape(3, 4), (1, 2)))),
    ("scale", of(noise, lambda grid: grid.repeat(2, 0).repeat(3, 1))),
    ("mosaic", of(noise, lambda grid: np.block([[grid, grid[:, ::-1]], [grid[::-1], grid]]))),
    ("fractal", of(lambda rng: sparse(rng, (4, 4)), lambda grid: np.kron(grid > 0, grid))),
    ("frame", of(noise, lambda grid: np.pad(grid, 1, constant_values=8))),
    ("continue", longer_stripes),
    ("repair", hidden_wallpaper),
    ("complete", broken_figure),
    ("combine", exclusive_or),
    ("summarise", noisy_blocks),
    ("pick", smallest_block),
    ("window", of(noise, lambda grid: grid[-2:, -2:])),
    ("slide", of(sparse, fallen)),
    ("shift", of(noise, lambda grid: np.roll(grid, 2, axis=1))),
    ("turn each", flipped_blocks),
    ("repaint", of(lambda rng: noise(rng, (8, 8), 5), lambda grid: (grid + 3) % 10)),
    ("repaint", of(lambda rng: sparse(rng, (14, 14), [3], 0.42), holes_filled)),
    ("repaint", mark_largest),
    ("stamp", stamped),
    ("count", counted_blocks),
    ("classify", symmetric_or_not),
]


def solved(make, seed=0, pairs=4):
    rng = np.random.default_rng(seed)
    *demonstrations, (query, wanted) = (make(rng) for _ in range(pairs + 1))
    return solve(demonstrations, query), wanted


@pytest.mark.parametrize(("rule", "make"), PUZZLES, ids=[rule for rule, _ in PUZZLES])
def test_each_family_solves_its_kind_of_puzzle_in_any_colours(rule, make):
    pairs = 10 if rule == "classify" else 4  # each output must be seen twice
    for colours in (np.arange(10), np.roll(np.arange(10), 3)):
        verdict, wanted = solved(lambda rng, colours=colours: [colours[grid] for grid in make(rng)], pairs=pairs)
        assert verdict.refusal is None
        assert verdict.proposals[0].grid.tolist() == wanted.tolist()
        assert verdict.proposals[0].rule.startswith(rule)


def test_the_family_that_is_searched_is_the_one_that_is_tested_and_documented():
    assert FAMILIES.keys() <= {rule for rule, _ in PUZZLES}
    rows = re.findall(r"^- (`[^:\n]*)", ipm.extensions.symbolic.__doc__, re.M)
    documented = {name for row in rows for name in re.findall("`(.*?)`", row)}
    assert documented == {*FAMILIES, *STEPS, "single_pair", "no_corroborated_rule", "ambiguous"}


def test_one_pair_is_not_enough_even_if_it_is_shown_twice():
    grid = noise(np.random.default_rng(0))
    for copies in (0, 1, 2):
        assert solve([(grid, grid.T)] * copies, grid).refusal == "single_pair"


def test_a_rule_that_misses_one_cell_of_one_demonstration_is_not_believed():
    rng = np.random.default_rng(0)
    pairs = [(grid, grid.T.copy()) for grid in (noise(rng) for _ in range(4))]
    pairs[-1][1][2, 2] = (pairs[-1][1][2, 2] + 1) % 10
    assert solve(pairs, noise(rng)).refusal == "no_corroborated_rule"


def test_a_table_that_no_second_pair_bears_out_is_only_memorised():
    rng = np.random.default_rng(0)
    recolour = np.array([0, 5, 6, 7, 8])
    first, second, both = (sparse(rng, colours=colours) for colours in ([1, 2], [3, 4], [1, 2, 3, 4]))
    assert solve([(grid, recolour[grid]) for grid in (first, second)], both).refusal == "no_corroborated_rule"
    verdict = solve([(grid, recolour[grid]) for grid in (first, second, both)], both[::-1])
    assert verdict.proposals[0].grid.tolist() == recolour[both[::-1]].tolist()


def test_two_proposals_are_two_attempts_and_three_are_ambiguous():
    rng = np.random.default_rng(0)
    halves, query = [noise(rng, (4, 2)) for _ in range(3)], noise(rng, (4, 4))
    mirrored = [np.hstack([half, half[:, ::-1]]) for half in halves]
    verdict = solve([(grid, grid[::-1]) for grid in mirrored], query)
    assert [proposal.grid.tolist() for proposal in verdict.proposals] == [
        query[::-1].tolist(),
        query[::-1, ::-1].tolist(),
    ]
    both_ways = [np.vstack([grid[:2], grid[1::-1]]) for grid in mirrored]
    assert solve([(grid, grid.T) for grid in both_ways], query).refusal == "ambiguous"


def test_the_outputs_can_show_that_the_commonest_colour_is_not_the_background():
    def crowded(rng):
        inside = np.where(rng.random((6, 7)) < 0.8, rng.integers(1, 5), 9)
        return np.pad(inside, ((0, 2), (rng.integers(3), 0))), np.tile(inside, (1, 2))

    verdict, wanted = solved(crowded)
    assert verdict.proposals[0].grid.tolist() == wanted.tolist()


@pytest.mark.slow
def test_noise_is_refused():
    for seed in range(12):
        shape, colours = (3 + seed % 4, 3 + seed % 3), 2 + seed % 5
        verdict, _ = solved(lambda rng, s=shape, c=colours: (noise(rng, s, c), noise(rng, s, c)), seed, 2 + seed % 3)
        assert verdict.refusal == "no_corroborated_rule"


@pytest.mark.parametrize(("rule", "make"), PUZZLES, ids=[rule for rule, _ in PUZZLES])
@pytest.mark.slow
def test_an_odd_query_gets_a_legal_grid_or_a_refusal(rule, make):
    rng = np.random.default_rng(0)
    demonstrations = [make(rng) for _ in range(2)]
    verdict = solve(demonstrations, np.array([[0, 0, 1]]))
    assert bool(verdict.refusal) != bool(verdict.proposals)
    for grid in (proposal.grid for proposal in verdict.proposals):
        assert 1 <= min(grid.shape) <= max(grid.shape) <= 30
        assert 0 <= grid.min() <= grid.max() <= 9


@pytest.mark.slow
def test_every_tenth_arc_training_puzzle_meets_the_calibration_targets(tmp_path):
    asked, right = 0, []
    for file in sorted(unpacked(SAMPLES["arc-agi-1"][1], tmp_path).rglob("*.json"))[::10]:
        puzzle = json.loads(file.read_text())
        pairs = [(np.array(pair["input"]), np.array(pair["output"])) for pair in puzzle["train"]]
        for test in puzzle["test"]:
            asked += 1
            if proposals := solve(pairs, np.array(test["input"])).proposals:
                right.append(proposals[0].grid.tolist() == test["output"])
    assert sum(right) >= 0.15 * asked > 0
    assert sum(right) >= 0.9 * len(right)
