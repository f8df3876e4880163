"""Math tasks. Every answer is an integer, worked out exactly."""

import math
from collections import Counter

from ipm.authoring.generators.dice import Dice
from ipm.authoring.generators.level import EASY, HARD, Level
from ipm.authoring.generators.problem import Problem, commas, math_problem, numbered, table

_GOODS = ("bolts", "candles", "jars", "lamps", "mugs", "nails", "pens", "ropes", "tiles", "towels")


def stock(dice: Dice, level: Level) -> Problem | None:
    """A word problem: follow goods through a list of events."""
    goods = dice.pick(_GOODS)
    if level.tier == EASY:
        return _shop(dice, goods, level)
    names, most = (("north", "south", "east", "west"), 99) if level.tier == HARD else (("north", "south"), 19)
    count = level.grown(1, 120)
    held = {name: dice.roll(5 * most, 50 * most) for name in names}
    opening = commas(f"{name} {amount}" for name, amount in held.items())
    events = [_event(dice, held, most) for _ in range(count)]
    return math_problem(
        f"Depots start with these numbers of {goods}: {opening}. Goods in crates still count as a depot's stock. "
        f"Then, in this order:\n{numbered(events)}\n"
        f"How many {goods} does each depot hold at the end?",
        **held,
    )


def _shop(dice: Dice, goods: str, level: Level) -> Problem | None:
    """One operation on numbers that grow tenfold with each level, and from level 3 a second."""
    most = level.grown(99, 99 * 10**9)
    (small, large), boxes = sorted(dice.sample(range(most // 10, most + 1), 2)), dice.roll(2 + most // 100, most // 10)
    packed = f"{boxes} boxes of {large} {goods} each"
    one_step = [
        (f"has {large} {goods}, and receives {small} more. How many {goods} does it have now?", large + small),
        (f"has {large} {goods}, and sells {small} of them. How many {goods} are left?", large - small),
        (f"has {packed}. How many {goods} does it have?", boxes * large),
        (f"packs {boxes * large} {goods} equally into {boxes} boxes. How many {goods} go into each box?", large),
    ]
    two_steps = [
        (f"has {packed}, and {small} more on a shelf. How many {goods} does it have?", boxes * large + small),
        (f"has {packed}, and sells {small} {goods}. How many {goods} are left?", boxes * large - small),
    ]
    story, answer = dice.pick(one_step if level.number < 3 else two_steps)
    return math_problem(f"A shop {story}", answer=answer)


def _event(dice: Dice, held: dict[str, int], most: int) -> str:
    """Change `held`, and say how."""
    depot, other = dice.sample(held, 2)
    match dice.roll(0, 3):
        case 0:
            boxes, each = dice.rolls(2, 3, most)
            held[depot] += boxes * each
            return f"The {depot} depot receives {boxes} boxes of {each}."
        case 1:
            percent = dice.roll(3, most)
            held[depot] -= held[depot] * percent // 100
            return f"The {depot} depot sells {percent}% of its stock, the number sold being rounded down."
        case 2:
            parts = dice.roll(3, 9)
            moved = held[depot] // parts
            sentence = f"The {depot} depot sends 1/{parts} of its stock, rounded down, to the {other} depot."
        case _:
            crate = dice.roll(7, most)
            moved = held[depot] % crate
            sentence = f"The {depot} depot fills all the crates of {crate} that it can, keeps them, "
            sentence += f"and sends what is left over to the {other} depot."
    held[depot] -= moved
    held[other] += moved
    return sentence


def recurrence(dice: Dice, level: Level) -> Problem | None:
    """Iterate a formula. The hard one is quadratic, so it has no closed form."""
    if level.tier == EASY:
        most = level.grown(20, 20_000)
        start, factor, constant = dice.roll(1, most), dice.roll(2, 9), dice.roll(1, most)
        last = level.number
        term = start * factor**last + constant * (factor**last - 1) // (factor - 1)
        question = f"A sequence has x(0) = {start} and x(n) = {factor}*x(n-1) + {constant}. Find x({last})."
        return math_problem(question, answer=term)
    last = dice.roll(level.grown(1, 200), level.grown(1, 300))
    power, modulus = (2, dice.roll(10_000, 99_999)) if level.tier == HARD else (1, dice.roll(101, 999))
    start, (factor, slope, constant) = dice.roll(1, modulus - 1), dice.rolls(3, 2, 40)
    terms = [start]
    for n in range(1, last + 1):
        terms.append((factor * terms[-1] ** power + slope * n + constant) % modulus)
    return math_problem(
        f"A sequence has x(0) = {start}. For n = 1, 2, 3, ..., x(n) is the remainder when "
        f"{factor}*x(n-1){'^2' if power == 2 else ''} + {slope}*n + {constant} is divided by {modulus}. "
        f"Find x({last}) (term), and the sum x(1) + x(2) + ... + x({last}) (total).",
        term=terms[-1],
        total=sum(terms[1:]),
    )


def remainders(dice: Dice, level: Level) -> Problem | None:
    """Simultaneous congruences, whose moduli may share factors."""
    count = level.grown(1, 7)
    low, high = level.grown(2, 200), level.grown(9, 999)
    moduli = dice.sample(range(low, high + 1), count)
    period = math.lcm(*moduli)
    floor = (
        dice.roll(level.grown(1, 500), level.grown(40, 20_000)) if level.tier == EASY else dice.roll(period, 9 * period)
    )
    smallest = floor + dice.roll(1, period)
    conditions = " and ".join(f"remainder {smallest % modulus} when divided by {modulus}" for modulus in moduli)
    question = f"Find the smallest integer greater than {floor} that leaves {conditions}"
    if level.tier == EASY:
        return math_problem(f"{question}.", answer=smallest)
    ceiling = dice.roll(20 * period, 900 * period)
    return math_problem(
        f"{question} (smallest). "
        f"Also find how many integers from 1 to {ceiling} inclusive leave these remainders (count).",
        smallest=smallest,
        count=(ceiling - smallest) // period + (smallest - 1) // period + 1,
    )


def paths(dice: Dice, level: Level) -> Problem | None:
    """The cheapest way across a grid, and the number of ways."""
    rows, columns = level.grown(2, 20), level.grown(2, 24)
    walls, dearest = 0 if level.tier == EASY else rows * columns * 12 // 100, level.grown(9, 99)
    cells = [(row, column) for row in range(rows) for column in range(columns)]
    blocked = dice.sample(cells[1:-1], walls)
    costs = {cell: dice.roll(1, dearest) for cell in cells if cell not in blocked}
    cheapest, ways = {(0, 0): costs[0, 0]}, {(0, 0): 1}
    for row, column in costs:
        if before := [cell for cell in ((row - 1, column), (row, column - 1)) if cell in ways]:
            cheapest[row, column] = costs[row, column] + min(cheapest[cell] for cell in before)
            ways[row, column] = sum(ways[cell] for cell in before)
    if ways.get(cells[-1], 0) < min(3, columns):
        return None
    picture = table([costs.get((row, column), "#") for column in range(columns)] for row in range(rows))
    question = (
        f"Each number in this grid is the cost of its cell:\n\n{picture}\n\n"
        "A path goes from the top left cell to the bottom right cell, one cell right or down at each step. "
        "It costs the sum of its cells, both ends included. Find the lowest cost of a path"
    )
    if level.tier == EASY:
        return math_problem(f"{question}.", answer=cheapest[cells[-1]])
    return math_problem(
        f"{question} (cost). No path may enter a cell marked #. "
        "Also find the number of different paths of any cost (paths).",
        cost=cheapest[cells[-1]],
        paths=ways[cells[-1]],
    )


def spinners(dice: Dice, level: Level) -> Problem | None:
    """Count the outcomes of uneven spinners by their sum."""
    count, faces = level.grown(2, 14), level.grown(2, 7)
    highest = level.grown(9, 60)
    wheels = [sorted(dice.sample(range(1, highest + 1), faces)) for _ in range(count)]
    outcomes = Counter([0])
    for wheel in wheels:
        before, outcomes = outcomes, Counter()
        for face in wheel:
            outcomes.update({total + face: ways for total, ways in before.items()})
    target = sum(dice.pick(wheel) for wheel in wheels)
    above = sum(ways for total, ways in outcomes.items() if total > target)
    question = (
        f"Each of {count} spinners stops on one of its numbers:\n{numbered(map(commas, wheels))}\n"
        "An outcome is one number from each spinner. "
        f"Find how many outcomes have a sum greater than {target}"
    )
    if not above:
        return None
    if level.tier == EASY:
        return math_problem(f"{question}.", answer=above)
    return math_problem(
        f"{question} (above). Also find how many have a sum of exactly {target} (equal).",
        above=above,
        equal=outcomes[target],
    )
