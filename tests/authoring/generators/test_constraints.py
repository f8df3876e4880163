"""Every generated rule, judged again from its sentence alone.

A reader takes the prompt and gives: the values that an answer is made of, a test of the answer's shape, and a
meaning for each pattern of sentence.
"""

import itertools
import math
import re

import pytest

from ipm.authoring.generators import FAMILIES
from tests.authoring.generators.drawn import drawn
from tests.packs.shipped import assert_agree, near, stated_rules


def table(prompt):
    (_, *heads), *rows = (line.split() for line in prompt.split("\n\n")[1].split("\n"))
    return {name: dict(zip(heads, map(int, figures), strict=True)) for name, *figures in rows}


def ordering(prompt):
    animals = re.search(r"line: (.*?)\.", prompt)[1].split(", ")
    meanings = {
        "The place of the _ is the place of the _ plus _": lambda x, a, b, n: x.index(a) - x.index(b) == n,
        "The _ is somewhere before the _": lambda x, a, b: b in x[x.index(a) :],
        "The _ is not in place _": lambda x, a, n: x[n - 1] != a,
        "The places of the _ and the _ differ by _": lambda x, a, b, n: abs(x.index(a) - x.index(b)) == n,
        "The _ is somewhere between the _ and the _": lambda x, *three: sorted(three, key=x.index)[1] == three[0],
        "The places of the _, the _ and the _ add up to _": lambda x, a, b, c, n: sum(map(x.index, (a, b, c))) + 3 == n,
    }
    return [*animals, "emu"], lambda x: sorted(x) == sorted(animals), meanings


def selection(prompt):
    rows, count = table(prompt), int(re.search(r"exactly (\d+) different", prompt)[1])
    meanings = {
        "Their total _ is at most _": lambda x, column, n: sum(rows[name][column] for name in x) <= n,
        "Their total _ is at least _": lambda x, column, n: sum(rows[name][column] for name in x) >= n,
        "Their total _ is exactly _": lambda x, column, n: sum(rows[name][column] for name in x) == n,
        "Exactly one of _ and _ is chosen": lambda x, a, b: x.count(a) + x.count(b) == 1,
        "_ and _ are not both chosen": lambda x, a, b: x.count(a) + x.count(b) < 2,
    }
    return [*rows, "AA"], lambda x: len(x) == len(rows.keys() & x) == count, meanings


def colouring(prompt):
    size = int(re.search(r"rooms 1 to (\d+)", prompt)[1])
    doors = [(int(a) - 1, int(b) - 1) for a, b in re.findall(r"(\d+)-(\d+)", prompt)]
    meanings = {
        "Rooms that share a door have different colours": lambda x: not any(x[a] == x[b] for a, b in doors),
        "Rooms _ and _ have the same colour": lambda x, a, b: x[a - 1] == x[b - 1],
        "Room _ has a lower colour than room _": lambda x, a, b: x[a - 1] < x[b - 1],
        "Room _ has colour _": lambda x, a, colour: x[a - 1] == colour,
        "The number of rooms with colour _ is _": lambda x, colour, n: x.count(colour) == n,
    }
    return [0, 1, 2, 3, 4], lambda x: len(x) == size and set(x) <= {1, 2, 3}, meanings


def schedule(prompt):
    rows = table(prompt)

    def hours(x):
        return {name: range(start, start + rows[name]["length"]) for name, start in zip(rows, x, strict=True)}

    def shape(x):
        return len(x) == len(rows) and all(
            rows[name]["from"] <= span.start and span.stop <= rows[name]["to"] for name, span in hours(x).items()
        )

    def apart(x):
        return not any(set(one) & set(other) for one, other in itertools.combinations(hours(x).values(), 2))

    meanings = {
        "No two jobs overlap. One may start as another ends": apart,
        "The start times add up to _": lambda x, n: sum(x) == n,
        "_ ends by the time that _ starts": lambda x, a, b: hours(x)[a].stop <= hours(x)[b].start,
        "_ starts at an _ time": lambda x, a, parity: bool(hours(x)[a].start % 2) == (parity == "odd"),
    }
    return range(-1, max(row["to"] for row in rows.values()) + 1), shape, meanings


def grid(prompt):
    given = [int(number) for number in re.search(r"grid: (.*?)\.", prompt)[1].split(", ")]
    meanings = {
        "Row _ adds up to _": lambda x, row, n: sum(x[row - 1]) == n,
        "Column _ adds up to _": lambda x, column, n: sum(row[column - 1] for row in x) == n,
    }
    return [*given, 0], lambda x: sorted(itertools.chain(*x)) == given, meanings


def meaning_of(sentence, meanings):
    for pattern, meaning in meanings.items():
        if match := re.fullmatch(pattern.replace("_", r"(\w+)") + r"\.", sentence):
            return lambda x: meaning(x, *(int(part) if part.isdigit() else part for part in match.groups()))
    raise AssertionError(f"no meaning for: {sentence}")


def answers_near(solution, pool):
    if not isinstance(solution[0], list):
        return near(solution, pool, 50)
    size = math.isqrt(len(flat := list(itertools.chain(*solution))))
    return ([cells[i : i + size] for i in range(0, len(cells), size)] for cells in near(flat, pool, 50))


def assert_rules_mean_their_sentences(item, reader):
    pool, shape, meanings = reader(item.task.prompt)
    rules = [meaning_of(sentence, meanings) for _, sentence in stated_rules(item.task)[1:]]
    [solution] = item.key.solution.values()
    assert shape(solution)
    assert all(rule(solution) for rule in rules)
    return assert_agree(
        item.key, lambda x: [rule(x) for rule in rules] if shape(x) else None, answers_near(solution, pool)
    )


@pytest.mark.parametrize("name", [generator.__name__ for generator in FAMILIES["constraint"].generators])
@pytest.mark.slow
def test_the_rules_mean_what_the_prompt_says(name):
    seen = set().union(*(assert_rules_mean_their_sentences(item, globals()[name]) for item in drawn(name)))
    assert seen >= set(itertools.product(range(5), (True, False)))
