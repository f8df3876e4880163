"""Every generated math answer, found again from the prompt's text alone and by another method."""

import heapq
import math
import re
from fractions import Fraction

import numpy as np
import pytest

from ipm.authoring.generators import FAMILIES, PackRecipe, generate_pack
from tests.authoring.generators.drawn import drawn


def numbers(text):
    return [int(number) for number in re.findall(r"\d+", text)]


def stock(prompt):
    if prompt.startswith("A shop"):
        held, *changes = numbers(prompt)
        if "boxes of" in prompt:
            held = sum([changes.pop(0)] * held)
        if "equally" in prompt:
            return {"each": Fraction(held, *changes)}
        return {"left": held - sum(changes) if "sells" in prompt else held + sum(changes)}
    opening, *events, _ = prompt.split("\n")
    held = {name: int(amount) for name, amount in re.findall(r"(\w+) (\d+)", opening)}
    for event in events:
        (depot, *receivers), (_, *figures) = re.findall(r"(\w+) depot", event), numbers(event)
        if "receives" in event:
            lost = -math.prod(figures)
        elif "crates" in event:
            lost = held[depot] - max(range(0, held[depot] + 1, figures[0]))
        else:
            lost = math.floor(held[depot] * Fraction(figures[0], 100 if "%" in event else figures[1]))
        held[depot] -= lost
        for receiver in receivers:
            held[receiver] += lost
    return held


def recurrence(prompt):
    start, last = int(re.search(r"x\(0\) = (\d+)", prompt)[1]), int(re.search(r"Find x\((\d+)\)", prompt)[1])
    factor, squared, slope, constant = re.search(r"(\d+)\*x\(n-1\)(\^2)? \+ (?:(\d+)\*n \+ )?(\d+)", prompt).groups()
    modulus = re.search(r"divided by (\d+)", prompt)
    term, total = start, 0
    for n in range(1, last + 1):
        term = int(factor) * term * (term if squared else 1) + int(slope or 0) * n + int(constant)
        term = term % int(modulus[1]) if modulus else term
        total += term
    return {"term": term, "total": total} if modulus else {"term": term}


def remainders(prompt):
    """A sieve: step by the period so far until the next condition holds too."""
    found, period = int(re.search(r"greater than (\d+)", prompt)[1]) + 1, 1
    for remainder, modulus in map(numbers, re.findall(r"remainder \d+ when divided by \d+", prompt)):
        found = next(n for n in range(found, found + period * modulus, period) if n % modulus == remainder)
        period = math.lcm(period, modulus)
    if ceiling := re.search(r"from 1 to (\d+)", prompt):
        return {"smallest": found, "count": len(range(found % period or period, int(ceiling[1]) + 1, period))}
    return {"smallest": found}


def paths(prompt):
    """Dijkstra's search for the cost, and a power of the matrix of steps for the count."""
    rows = [line.split() for line in prompt.split("\n\n")[1].split("\n")]
    costs = {(r, c): int(cell) for r, row in enumerate(rows) for c, cell in enumerate(row) if cell != "#"}
    end = (len(rows) - 1, len(rows[0]) - 1)
    queue, settled = [(costs[0, 0], 0, 0)], {}
    while queue:
        cost, r, c = heapq.heappop(queue)
        if (r, c) not in settled:
            settled[r, c] = cost
            for cell in {(r + 1, c), (r, c + 1)} & costs.keys():
                heapq.heappush(queue, (cost + costs[cell], *cell))
    if "(paths)" not in prompt:
        return {"cost": settled[end]}
    steps = np.array([[(c - a, d - b) in ((0, 1), (1, 0)) for c, d in costs] for a, b in costs], dtype=float)
    return {"cost": settled[end], "paths": np.linalg.matrix_power(steps, sum(end))[0, -1]}


def spinners(prompt):
    """Each spinner is a polynomial, held as one integer with 64 bits a coefficient."""
    wheels = [numbers(line)[1:] for line in prompt.split("\n")[1:-1]]
    product = math.prod(sum(1 << 64 * face for face in wheel) for wheel in wheels)
    target = int(re.search(r"greater than (\d+)", prompt)[1])
    above, equal = divmod(product >> 64 * target, 2**64)
    return {"above": above % (2**64 - 1)} | ({"equal": equal} if "(equal)" in prompt else {})


@pytest.mark.parametrize("name", [generator.__name__ for generator in FAMILIES["math"].generators])
def test_the_reference_follows_from_the_prompt(name):
    for item in (*drawn(name), *generate_pack(1, 24, PackRecipe.read("1..3", name)).items):
        found = globals()[name](item.task.prompt)
        if item.task.contract.fields == ("answer",):
            [value] = found.values()
            found = {"answer": value}
        assert {field: expected.value for field, expected in item.key.fields.items()} == found
