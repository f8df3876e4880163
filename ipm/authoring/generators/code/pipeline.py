"""Put a list of integers through a series of steps."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

from ipm.authoring.generators.dice import Dice
from ipm.authoring.generators.level import EASY, Level
from ipm.authoring.generators.problem import Problem, code_problem, numbered


@dataclass(frozen=True)
class _Step:
    sentence: str
    apply: Callable[[list[int]], list[int]]
    source: str  # an expression for the new list, given the old one as `xs`


def pipeline(dice: Dice, level: Level) -> Problem | None:
    steps = _steps(dice, level)

    # One hidden test that crosses every threshold, and then has peaks and repeats.
    sweep = [*range(-35, 105), *dice.rolls(10, -60, 99) * 3]
    if any(_apply(steps[:i] + steps[i + 1 :], sweep) == _apply(steps, sweep) for i in range(len(steps))):
        return None  # a step has no effect beside the others, so no test could check it

    def draw() -> tuple[list[int]]:
        # Drawn from a small pool, so that there are repeats and ties for the steps to act on.
        pool = dice.rolls(8, -60, 99)
        return ([dice.pick(pool) for _ in range(dice.roll(3, 8 + 6 * level.tier + level.number**2 // 2))],)

    description = (
        "It takes a list of integers, which may be empty, applies these steps in order, each to the result of the one "
        f"before, and returns the final list.\n{numbered(step.sentence for step in steps)}"
    )
    lone, example = dice.roll(1, 99), dice.rolls(4 + 2 * level.tier, -9, 50)
    if not _shows_something(example, _apply(steps, example)):
        return None
    return code_problem(
        "process(numbers)",
        description,
        "\n".join(["xs = list(numbers)", *(f"xs = {step.source}" for step in steps), "return xs"]),
        compute=lambda numbers: _apply(steps, numbers),
        edges=[([],), ([lone],), (sweep,)],
        draw=draw,
        example=(example,),
    )


def _steps(dice: Dice, level: Level) -> list[_Step]:
    """Draw the steps in rounds, since no kind of step occurs twice in one."""
    total = level.grown(1, 30)
    steps: list[_Step] = []
    while left := min(10, total - len(steps)):
        plain = left if level.tier == EASY else (left + 1) // 3
        steps += dice.shuffled(
            dice.sample(_plain_steps(dice), plain) + dice.sample(_intricate_steps(dice), left - plain)
        )
    return steps


def _shows_something(example: list[int], result: list[int]) -> bool:
    return result != example and len(set(result)) > 1


def _apply(steps: list[_Step], numbers: list[int]) -> list[int]:
    for step in steps:
        numbers = step.apply(numbers)
    return numbers


def _plain_steps(dice: Dice) -> list[_Step]:
    addend, factor, divisor = dice.roll(1, 99), dice.roll(2, 19), dice.roll(3, 12)
    floor, ceiling = dice.roll(-30, 20), dice.roll(40, 99)
    return [
        _Step(f"Add {addend} to each number.", lambda xs: [x + addend for x in xs], f"[{addend} + x for x in xs]"),
        _Step(f"Multiply each number by {factor}.", lambda xs: [x * factor for x in xs], f"[{factor} * x for x in xs]"),
        _Step(
            f"Remove the multiples of {divisor}, 0 and negative ones included.",
            lambda xs: [x for x in xs if x % divisor],
            f"[x for x in xs if x // {divisor} * {divisor} != x]",
        ),
        _Step(
            f"Keep only the numbers greater than {floor}.",
            lambda xs: [x for x in xs if x > floor],
            f"[x for x in xs if x >= {floor + 1}]",
        ),
        _Step(
            f"Replace each number greater than {ceiling} with {ceiling}.",
            lambda xs: [min(x, ceiling) for x in xs],
            f"[{ceiling} if x > {ceiling} else x for x in xs]",
        ),
    ]


def _intricate_steps(dice: Dice) -> list[_Step]:
    block, shift, modulus, divisor = dice.roll(2, 5), dice.roll(2, 25), dice.roll(3, 11), dice.roll(2, 5)
    stride, window, copies = dice.roll(3, 7), dice.roll(2, 4), dice.roll(1, 2)
    return [
        _Step(
            f"Cut the list into blocks of {block} from the start, and reverse each full block. "
            "A shorter last block stays as it is.",
            lambda xs: _reverse_blocks(xs, block),
            f"[xs[i + {block - 1} - 2 * (i % {block})] if i < len(xs) // {block} * {block} else xs[i] "
            "for i in range(len(xs))]",
        ),
        _Step(
            f"Move the last number to the front, {shift} times. An empty list stays empty.",
            lambda xs: xs and xs[-shift % len(xs) :] + xs[: -shift % len(xs)],
            f"[xs[(i - {shift}) % len(xs)] for i in range(len(xs))]",
        ),
        _Step(
            f"Sort by the remainder on division by {modulus}, which is from 0 to {modulus - 1} even for a negative "
            "number, largest remainder first. Numbers with equal remainders keep their order.",
            lambda xs: sorted(xs, key=lambda x: -(x % modulus)),
            f"[x for r in range({modulus - 1}, -1, -1) for x in xs if x % {modulus} == r]",
        ),
        _Step(
            f"Divide each number by {divisor} and drop the fraction, rounding toward zero.",
            lambda xs: [x // divisor if x > 0 else -(-x // divisor) for x in xs],
            f"[(x + {divisor - 1} * (x < 0)) // {divisor} for x in xs]",
        ),
        _Step(
            f"Counting places from 1 at the end of the list, remove those whose place is a multiple of {stride}.",
            lambda xs: [x for place, x in enumerate(reversed(xs), 1) if place % stride][::-1],
            f"[xs[i] for i in range(len(xs)) if (len(xs) - i) % {stride}]",
        ),
        _Step(
            f"Replace each number with the sum of itself and the {window} old numbers just before it, "
            "or as many as there are.",
            lambda xs: [sum(xs[max(i - window, 0) : i + 1]) for i in range(len(xs))],
            f"[sum(xs[: i + 1][-{window + 1}:]) for i in range(len(xs))]",
        ),
        _Step(
            f"Of each value, keep only its last {('occurrence', 'two occurrences')[copies - 1]}.",
            lambda xs: [x for i, x in enumerate(xs) if xs[i:].count(x) <= copies],
            f"[x for i, x in enumerate(xs) if i in [j for j, y in enumerate(xs) if y == x][-{copies}:]]",
        ),
        _Step(
            "Replace each run of neighbouring even numbers, taken as far as it goes, with its sum.",
            _merge_even_runs,
            "[x if x % 2 else sum(xs[i : min([j for j in range(i, len(xs)) if xs[j] % 2] + [len(xs)])]) "
            "for i, x in enumerate(xs) if x % 2 or i == 0 or xs[i - 1] % 2]",
        ),
        _Step(
            "Negate each number that is strictly greater than both its old neighbours. "
            "The first and last numbers stay as they are.",
            lambda xs: [-x if 0 < i < len(xs) - 1 and xs[i - 1] < x > xs[i + 1] else x for i, x in enumerate(xs)],
            "[-x if x > max(a, b) else x for a, x, b in zip(xs[:1] + xs, xs, xs[1:] + xs[-1:])]",
        ),
    ]


def _reverse_blocks(numbers: list[int], size: int) -> list[int]:
    blocks = (numbers[start : start + size] for start in range(0, len(numbers), size))
    return [number for block in blocks for number in (block[::-1] if len(block) == size else block)]


def _merge_even_runs(numbers: list[int]) -> list[int]:
    runs = itertools.groupby(numbers, lambda number: number % 2)
    return [number for odd, run in runs for number in (run if odd else [sum(run)])]
