"""Every constraint task, checked and solved again from its prompt.

A checker gives the verdicts of rule 2 onward, or None where rule 1, the answer's shape, is broken.
"""

import functools
import itertools
import re
from collections import defaultdict

import pytest

from tests.packs.shipped import (
    assert_agree,
    breaks_a_fatal_rule,
    judge,
    near,
    shipped,
    stated_rules,
    trivial_answers,
)

ANIMALS = ["ant", "bee", "cat", "dog"]
SNACKS = {"apple": 2, "bun": 3, "cake": 6, "date": 1, "egg": 4}
STAFF = ["Ana", "Ben", "Cleo", "Dev"]
LENGTHS = [3, 2, 4, 1, 5, 3]
TOWNS = "ABCDEFGHIJKLM"


def prompt(number):
    return shipped("xa02")[f"CON-{number:03}"][0].prompt


@functools.cache
def table(number):
    rows = re.findall(r"^(\w+)((?: \d+)+)$", prompt(number), re.MULTILINE)
    return {name: [int(figure) for figure in figures.split()] for name, figures in rows}


def totals(number, names):
    return [sum(column) for column in zip(*(table(number)[str(name)] for name in names), strict=True)]


def is_choice(chosen, count, options):
    return len(chosen) == len(set(chosen) & set(options)) == count


def line(order):
    if sorted(order) != ANIMALS:
        return None
    return [order[0] == "dog", order.index("cat") < order.index("ant"), order[1] != "bee", order[-1] != "ant"]


def snacks(chosen):
    if not is_choice(chosen, 3, SNACKS):
        return None
    price = sum(SNACKS[snack] for snack in chosen)
    return [price <= 9, "egg" in chosen, "date" not in chosen, "apple" in chosen or "cake" in chosen]


def two_numbers(answer):
    a, b = answer["a"], answer["b"]
    return [a % 2 == 0, b % 2 == 1, a > b, a + b == 9] if is_choice([a, b], 2, range(1, 10)) else None


def roster(days):
    if sorted(map(days.count, STAFF)) != [1, 2, 2, 2] or len(days) != 7:
        return None
    monday, tuesday, wednesday, thursday, friday, saturday, sunday = days
    return [
        all(today != tomorrow for today, tomorrow in itertools.pairwise(days)),
        "Ana" not in (monday, tuesday, sunday),
        days.count("Ben") == 1,
        all(days[day + 1] == "Dev" for day in range(6) if days[day] == "Cleo"),
        wednesday == saturday,
        thursday != "Dev",
        "Ben" not in (friday, sunday),
    ]


def projects(chosen):
    if not is_choice(chosen, 5, table(5)):
        return None
    (cost, staff, value), chosen = totals(5, chosen), set(chosen)
    links = [chosen & {"J", "G"} != {"J"}, not {"A", "C"} <= chosen, len(chosen & {"B", "F"}) == 1]
    return [cost <= 70, staff <= 16, value >= 103, *links]


@functools.cache
def close_masts():
    return [(ord(a) - 65, ord(b) - 65) for a, b in re.findall(r"([A-I])-([A-I])", prompt(6))]


def masts(channels):
    if len(channels) != 9 or not set(channels) <= {1, 2, 3, 4}:
        return None
    a, b, c, d, _, f, _, _, i = channels
    apart = all(channels[one] != channels[other] for one, other in close_masts())
    return [apart, channels.count(4) == 1, a == d, abs(b - f) >= 2, c > i, sum(channels) == 19]


def channel_plans():
    plans = [[]]
    for mast in range(9):
        earlier = [one for one, other in close_masts() if other == mast]
        plans = [[*plan, new] for plan in plans for new in {1, 2, 3, 4} - {plan[one] for one in earlier}]
    return plans


def jobs(starts):
    hours = [hour for start, length in zip(starts, LENGTHS, strict=False) for hour in range(start, start + length)]
    if len(starts) != 6 or not set(hours) <= set(range(21)):
        return None
    a, b, c, d, e, f = starts
    machine = [len(set(hours)) == len(hours), not {10, 11} & set(hours)]
    return [*machine, a - (e + 5) >= 4, d == c + 4, f + 3 <= 16, 3 <= b <= c - 2, e % 2 == 1]


def schedules(starts=(), taken=frozenset({10, 11})):
    if len(starts) == 6:
        yield list(starts)
        return
    length = LENGTHS[len(starts)]
    for start in range(22 - length):
        if taken.isdisjoint(hours := range(start, start + length)):
            yield from schedules((*starts, start), taken.union(hours))


def minutes(start, end):
    return table(8)[start][TOWNS.index(end)]


def route(towns):
    if not (towns[0] == towns[-1] == "A" and sorted(towns[1:]) == list(TOWNS)):
        return None
    drives = [minutes(*drive) for drive in itertools.pairwise(towns)]
    ordered = all(towns.index(early) < towns.index(late) for early, late in ("CM", "LI", "GH"))
    return [sum(drives) <= 457, ordered, max(drives) <= 63, sum(drives) <= 432, sum(drives) <= 417]


def routes(path="A", spent=0):
    """Depth first, while the cheapest way into each town still to come would keep within 417 minutes."""
    left = [town for town in TOWNS if town not in path]
    if not left:
        yield [*path, "A"]
    elif spent + sum(min(minutes(a, b) for a in [path[-1], *left] if a != b) for b in [*left, "A"]) <= 417:
        for town in left:
            if {"M": "C", "I": "L", "H": "G"}.get(town, "A") in path:
                yield from routes(path + town, spent + minutes(path[-1], town))


def crates(chosen):
    if not is_choice(chosen, 13, range(1, 29)):
        return None
    mass, volume, fee = totals(9, chosen)
    return [mass == 59860, volume == 6059, fee == 590, sum(chosen) == 186]


def loads():
    """Meets in the middle, on the number of crates and their mass."""

    def subsets(numbers):
        found = [((), 0)]
        for number in numbers:
            found += [((*chosen, number), mass + table(9)[str(number)][0]) for chosen, mass in found]
        return found

    halves = defaultdict(list)
    for chosen, mass in subsets(range(1, 15)):
        halves[len(chosen), mass].append(chosen)
    for chosen, mass in subsets(range(15, 29)):
        yield from ([*first, *chosen] for first in halves[13 - len(chosen), 59860 - mass])


@functools.cache
def equations():
    return [
        ([(int(w), int(r) - 1, int(c) - 1) for w, r, c in re.findall(r"(\d)\*r(\d)c(\d)", left)], int(right))
        for left, right in re.findall(r"(.*) = (\d+)", prompt(10))
    ]


def square(grid):
    if any(sorted(cells) != [1, 2, 3, 4, 5] for cells in [*grid, *zip(*grid, strict=False)]) or len(grid) != 5:
        return None
    return [sum(weight * grid[r][c] for weight, r, c in terms) == total for terms, total in equations()]


def squares():
    """The Latin squares that meet rule 2."""
    rows = set(itertools.permutations(range(1, 6)))
    unlike = {row: {other for other in rows if all(map(int.__ne__, row, other))} for row in rows}
    terms, total = equations()[0]

    def extend(grid, options):
        if len(grid) == 5 and sum([weight * grid[r][c] for weight, r, c in terms]) == total:
            yield [list(row) for row in grid]
        for row in options:
            yield from extend((*grid, row), options & unlike[row])

    return extend((), rows)


def squares_near(grid):
    for rows, columns in zip(near(range(5), range(5), 300), reversed([*near(range(5), range(5), 300)]), strict=True):
        yield [[grid[row][column] for column in columns] for row in rows]


def lists(tuples):
    return map(list, tuples)


def pairs():
    return [{"a": a, "b": b} for a in range(-1, 12) for b in range(-1, 12)]


def around(pool):
    return lambda solution: near(solution, list(pool), 600)


# The checker, the candidates that a search goes through, and answers near a solution.
TASKS = {
    "CON-001": (line, lambda: lists(itertools.permutations(ANIMALS)), around([*ANIMALS, "elk"])),
    "CON-002": (snacks, lambda: lists(itertools.combinations(SNACKS, 3)), around([*SNACKS, "fig"])),
    "CON-003": (two_numbers, pairs, lambda _: pairs()),
    "CON-004": (roster, lambda: lists(itertools.product(STAFF, repeat=7)), around([*STAFF, "Eve"])),
    "CON-005": (projects, lambda: lists(itertools.combinations(table(5), 5)), around("ABCDEFGHIJK")),
    "CON-006": (masts, channel_plans, around(range(6))),
    "CON-007": (jobs, schedules, around(range(-1, 22))),
    "CON-008": (route, routes, around(TOWNS + "N")),
    "CON-009": (crates, loads, around(range(30))),
    "CON-010": (square, squares, squares_near),
}


@pytest.mark.parametrize("task_id", TASKS)
@pytest.mark.slow
def test_a_search_solves_it_and_the_rules_agree_with_a_second_checker(task_id):
    _, key = shipped("xa02")[task_id]
    checker, candidates, nearby = TASKS[task_id]
    solutions = [value for value in candidates() if all(checker(value) or [False])]
    assert 1 <= len(solutions) <= 10
    assert key.solution in solutions or next(iter(key.solution.values())) in solutions
    assert all(all(judge(key)(solution)) for solution in solutions)
    seen = assert_agree(key, checker, nearby(solutions[0]))
    assert seen == set(itertools.product(range(len(key.constraints)), (True, False)))


@pytest.mark.parametrize("task_id", TASKS)
def test_the_prompt_states_each_constraint_and_which_are_fatal(task_id):
    task, key = shipped("xa02")[task_id]
    assert len(key.constraints) >= 5
    assert [required for required, _ in stated_rules(task)] == [constraint.fatal for constraint in key.constraints]


@pytest.mark.parametrize("task_id", TASKS)
def test_a_trivial_answer_breaks_a_fatal_rule(task_id):
    _, key = shipped("xa02")[task_id]
    assert [answer for answer in trivial_answers(key.solution) if not breaks_a_fatal_rule(key, answer)] == []


@pytest.mark.parametrize(
    ("task_id", "copied"),
    [
        ("CON-001", {"order": ANIMALS}),
        ("CON-002", {"snacks": ["apple", "bun", "cake"]}),
        ("CON-004", {"roster": (STAFF * 2)[:7]}),
        ("CON-005", {"projects": list("ABCDE")}),
        ("CON-006", {"channels": [1, 2, 3, 4, 1, 2, 3, 4, 1]}),
        ("CON-007", {"starts": [0, 3, 5, 9, 10, 15]}),
        ("CON-008", {"route": [*TOWNS, "A"]}),
        ("CON-009", {"crates": list(range(1, 14))}),
        ("CON-010", {"grid": [[(row + column) % 5 + 1 for column in range(5)] for row in range(5)]}),
    ],
)
def test_taking_things_in_the_order_given_breaks_a_fatal_rule(task_id, copied):
    assert breaks_a_fatal_rule(shipped("xa02")[task_id][1], copied)
