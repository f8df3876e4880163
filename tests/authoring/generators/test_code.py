"""Hard code tasks need a shortcut, in the solution and in the expected values alike.

Here their small cases are worked out the slow way, from the prompt's text alone.
"""

import ast
import itertools
import math
import re
from fractions import Fraction

import pytest

from tests.authoring.generators.drawn import drawn


def numbers(pattern, prompt):
    return [int(number) for number in re.findall(r"\d+", re.search(pattern, prompt)[0])]


def checksum(prompt, pattern):
    if pattern.count("?") > 4:
        return None
    [gap], weights = numbers(r"at least \d+", prompt), numbers(r"right by .*? in turn", prompt)
    modulus, target = numbers(r"modulo \d+ is \d+", prompt)
    return sum(
        code[0] > 0
        and all(abs(a - b) >= gap for a, b in itertools.pairwise(code))
        and sum(digit * weights[place % len(weights)] for place, digit in enumerate(code[::-1])) % modulus == target
        for code in itertools.product(*(range(10) if digit == "?" else [int(digit)] for digit in pattern))
    )


def tariff(prompt, budget):
    if budget > 10**5:
        return None
    fee, low, first, middle, second, high, *extras, bulk, percent = numbers(r"a fee of .*?%", prompt)
    surcharges = dict(zip(extras[1::2], extras[::2], strict=True))
    best, cost = 0, fee
    for unit in range(1, budget):
        cost += low if unit <= first else middle if unit <= second else high
        cost += sum(cents for after, cents in surcharges.items() if unit > after)
        if cost > 2 * budget:
            break
        if cost - (unit >= bulk) * math.floor(Fraction(cost * percent, 100) + Fraction(1, 2)) <= budget:
            best = unit
    return best


def robot(prompt, commands, times):
    if times > 1000:
        return None
    _, east, _, north = numbers(r"with x from .*?\.", prompt)
    place, *pillars = (complex(int(x), int(y)) for x, y in re.findall(r"\((\d+), (\d+)\)", prompt))
    left, right = re.search(r"(\w) turns left and (\w)", prompt).groups()
    step, dash, cells = re.search(r"(\w) moves one cell forward; (\w) moves (\d)", prompt).groups()
    facing, bumps = 1j, 0
    for command in commands * times:
        facing *= {left: 1j, right: -1j}.get(command, 1)
        for _ in range({step: 1, dash: int(cells)}.get(command, 0)):
            ahead = complex((place + facing).real % (east + 1), (place + facing).imag)
            if ahead in pillars or not 0 <= ahead.imag <= north:
                facing, bumps = facing * -1j, bumps + 1
                break
            place = ahead
    return [place.real, place.imag, bumps]


def rewriting(prompt, text, steps, length):
    if steps > 6:
        return None
    rules = dict(re.findall(r"\b(\w) by (\w+)", prompt))
    for _ in range(steps):
        text = "".join(rules[letter] for letter in text)
    pair = re.search(r'"(\w\w)" occurs', prompt)[1]
    return len(re.findall(f"(?={pair})", text[:length]))


@pytest.mark.parametrize("slowly", [checksum, tariff, robot, rewriting])
def test_small_cases_follow_from_the_prompt(slowly):
    compared = 0
    for item in (item for item in drawn(slowly.__name__) if item.task.difficulty == "hard"):
        prompt, arguments, result = re.fullmatch(
            r"(.*)\n\nExample: \w+\((.*)\) returns (.*)\.", item.task.prompt
        ).groups()
        example = ast.literal_eval(f"({arguments},)"), ast.literal_eval(result)
        for arguments, expected in [example, *((test.args, test.expected) for test in item.key.tests)]:
            if (found := slowly(prompt, *arguments)) is not None:
                assert found == expected, item.task.id
                compared += 1
    assert compared >= 12
