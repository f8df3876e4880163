"""Weighted checksums: compute one, compute one with exceptions, or count the codes that have one."""

import itertools
from collections import Counter
from string import ascii_uppercase, digits

from ipm.authoring.generators.dice import Dice
from ipm.authoring.generators.level import Level
from ipm.authoring.generators.problem import Problem, code_problem, commas


def checksum(dice: Dice, level: Level) -> Problem | None:
    weights = dice.sample(range(1, 20), level.grown(2, 16))
    modulus = dice.roll(11, 59)
    return (_plain, _with_letters, _with_gaps)[level.tier](dice, weights, modulus)


def _plain(dice: Dice, weights: list[int], modulus: int) -> Problem | None:
    return code_problem(
        "checksum(code)",
        f"code is a string of digits, which may be empty. From the left, multiply its digits by {commas(weights)} in "
        f"turn, starting these weights again when they run out. Return the sum of the products modulo {modulus}.",
        f"return sum(int(digit) * {weights}[i % {len(weights)}] for i, digit in enumerate(code)) % {modulus}",
        compute=lambda code: sum(int(d) * weight for d, weight in zip(code, itertools.cycle(weights))) % modulus,
        edges=[("",), (dice.text(digits[1:], 1, 1),), ("00" + dice.text(digits, 3, 6),)],
        draw=lambda: (dice.text(digits, 2, 14),),
        example=(dice.text(digits, 5, 5),),
    )


def _with_letters(dice: Dice, weights: list[int], modulus: int) -> Problem | None:
    first, limit = dice.roll(10, 30), dice.roll(20, 90)

    def compute(code: str) -> str:
        values = [int(c) if c.isdigit() else int(c, 36) - 10 + first for c in reversed(code) if c.isalnum()]
        products = [value * weight for value, weight in zip(values, itertools.cycle(weights))]
        total = sum(sum(map(int, str(product))) if product > limit else product for product in products)
        return f"{-total % modulus:02}"

    return code_problem(
        "check_digits(code)",
        "code is a string of ASCII characters. Ignore all but its letters and digits. A digit has its own value. "
        f"Letters, in either case, have the values A = {first}, B = {first + 1} and so on. From the right, multiply "
        f"the values by {commas(weights)} in turn, starting these weights again when they run out. Replace each "
        f"product greater than {limit} with the sum of its decimal digits, once, and add up the results. Return the "
        f"smallest non-negative number that makes this total a multiple of {modulus} when added to it, as a string "
        "of two digits.",
        f"""
        total = place = 0
        for character in code.upper()[::-1]:
            if "0" <= character <= "9" or "A" <= character <= "Z":
                value = ord(character) - (48 if character <= "9" else {65 - first})
                product = value * {weights}[place % {len(weights)}]
                total += product if product <= {limit} else sum(int(digit) for digit in str(product))
                place += 1
        return str(({modulus} - total % {modulus}) % {modulus}).zfill(2)
        """,
        compute=compute,
        edges=[("",), ("- _.",), ("zZ9",)],
        draw=lambda: (dice.text(digits * 2 + ascii_uppercase + "abcxyz--  _/", 3, 16),),
        example=(f"{dice.text(ascii_uppercase, 2, 2)}-{dice.text(digits, 3, 3)}",),
    )


def _with_gaps(dice: Dice, weights: list[int], modulus: int) -> Problem | None:
    target, gap = dice.roll(0, modulus - 1), dice.roll(1, 3)

    def compute(pattern: str) -> int:
        # From the right: for each last digit, the number of ways to reach each sum.
        ways: dict[int | None, Counter[int]] = {None: Counter([0])}
        for character, weight in zip(reversed(pattern), itertools.cycle(weights)):
            before, ways = ways, {}
            for digit in range(10) if character == "?" else [int(character)]:
                ways[digit] = Counter()
                for sums in (sums for last, sums in before.items() if last is None or abs(last - digit) >= gap):
                    for total, count in sums.items():
                        ways[digit][(total + digit * weight) % modulus] += count
        return sum(sums[target] for first, sums in ways.items() if first)

    return code_problem(
        "count_codes(pattern)",
        "pattern has 1 to 24 characters, each a digit or ?. Return the number of ways to replace every ? with a digit "
        f"so that the code is valid. A valid code does not start with 0, and any two neighbouring digits in it differ "
        f"by at least {gap}. Also, when its digits are multiplied from the right by {commas(weights)} in turn, "
        f"starting these weights again when they run out, the sum of the products modulo {modulus} is {target}. "
        "A call must take well under a second, even if every character is ?.",
        f"""
        ways = {{(-99, 0): 1}}
        for i, character in enumerate(pattern):
            weight = {weights}[(len(pattern) - 1 - i) % {len(weights)}]
            options = [d for d in range(0 if i else 1, 10) if character in ("?", str(d))]
            following = {{}}
            for (last, total), count in ways.items():
                for digit in options:
                    if abs(digit - last) >= {gap}:
                        state = (digit, (total + digit * weight) % {modulus})
                        following[state] = following.get(state, 0) + count
            ways = following
        return sum(count for (_, total), count in ways.items() if total == {target})
        """,
        compute=compute,
        edges=[("0????",), ("???77??",), ("?" * 14,)],
        draw=lambda: (dice.text("?" * 12 + digits, 3, 16),),
        example=(f"?{dice.roll(0, 9)}??",),
    )
