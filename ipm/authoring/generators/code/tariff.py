"""Prices in bands: a flat one, a stepped one, or the most that a budget buys."""

from dataclasses import dataclass, replace

from ipm.authoring.generators.dice import Dice
from ipm.authoring.generators.level import EASY, HARD, Level
from ipm.authoring.generators.problem import Problem, code_problem, commas


@dataclass(frozen=True)
class _Tariff:
    fee: int
    first: int  # the last unit of the first band
    second: int
    rates: list[int]
    bulk: int
    percent: int
    surcharges: list[tuple[int, int]]  # cents more for each unit after the one named

    def price(self, units: int) -> int:
        bands = (min(units, self.first), min(units, self.second) - self.first, units - self.second)
        total = self.fee + sum(rate * max(count, 0) for rate, count in zip(self.rates, bands, strict=True))
        total += sum(cents * (units - after) for after, cents in self.surcharges if units > after)
        if units >= self.bulk:
            total -= (total * self.percent + 50) // 100
        return total if units else 0

    def most_units(self, budget: int) -> int:
        # The price rises on each side of the bulk size, but falls across it.
        low, high = (self.bulk, 2 * budget) if self.price(self.bulk) <= budget else (0, self.bulk)
        while high - low > 1:  # `bisect` stops at the machine's word size
            middle = (low + high) // 2
            low, high = (middle, high) if self.price(middle) <= budget else (low, middle)
        return low

    def description(self) -> str:
        extras = commas(f"{cents} for each unit after unit {after}" for after, cents in self.surcharges)
        extras = extras and f" On top of that come all these surcharges: {extras}."
        return (
            f"An order of 0 units costs 0 cents. Any other costs a fee of {self.fee} cents, plus {self.rates[0]} for "
            f"each of the first {self.first} units, {self.rates[1]} for each further unit up to and including unit "
            f"{self.second}, and {self.rates[2]} for each unit after that.{extras} An order of at least "
            f"{self.bulk} units then has {self.percent}% of its whole cost taken off, this discount being rounded "
            "to the nearest cent, with halves rounded up."
        )

    def source(self) -> str:
        a, b, c = self.rates
        extras = "".join(f"full += {cents} * max(0, n - {after}); " for after, cents in self.surcharges)
        return f"""
        def cost(n):
            if n == 0:
                return 0
            if n <= {self.first}:
                full = {self.fee} + {a} * n
            elif n <= {self.second}:
                full = {self.fee} + {a} * {self.first} + {b} * (n - {self.first})
            else:
                full = {self.fee} + {a} * {self.first} + {b} * {self.second - self.first} + {c} * (n - {self.second})
            {extras}cents, rest = divmod(full * {self.percent}, 100)
            return full if n < {self.bulk} else full - cents - (rest >= 50)
        """


def tariff(dice: Dice, level: Level) -> Problem | None:
    if level.tier == EASY:
        return _flat(dice)
    first = dice.roll(5, 60)
    second = first + dice.roll(10, 200)
    rates = dice.sample(range(3, 60), 3)
    fee, bulk, percent = dice.roll(50, 900), dice.roll(first + 1, 2 * second), dice.roll(5, 45)
    limits = sorted(dice.sample(range(2, 3 * second), level.grown(1, 30) - 1))
    bands = _Tariff(fee, first, second, rates, bulk, percent, [(limit, dice.roll(1, 9)) for limit in limits])
    return _affordable(dice, bands) if level.tier == HARD else _stepped(dice, bands)


def _flat(dice: Dice) -> Problem | None:
    fee, included, rate = dice.roll(20, 999), dice.roll(3, 99), dice.roll(2, 49)
    return code_problem(
        "price(units)",
        f"A plan costs {fee} cents and includes {included} units. Each unit beyond those costs {rate} cents more. "
        "Return the total cost in cents for units, a non-negative integer.",
        f"return {fee} if units <= {included} else {fee} + {rate} * (units - {included})",
        compute=lambda units: fee + rate * max(units - included, 0),
        edges=[(0,), (included,), (included + 1,)],
        draw=lambda: (included + dice.roll(2, 500),),
        example=(included + dice.roll(2, 9),),
    )


def _stepped(dice: Dice, bands: _Tariff) -> Problem | None:
    corners = [0, 1, bands.first, bands.first + 1, bands.second, bands.second + 1, bands.bulk - 1, bands.bulk]
    halves = [units for units in range(bands.bulk, bands.bulk + 100) if _has_half_cent(bands, units)]
    return code_problem(
        "price(units)",
        f"{bands.description()} Return the cost in cents, an integer, of an order of units, a non-negative integer.",
        f"{bands.source()}return cost(units)",
        compute=bands.price,
        edges=[(units,) for units in corners + halves[:2]],
        draw=lambda: (dice.roll(bands.bulk, 5000),),
        example=(dice.roll(2, bands.second),),
    )


def _has_half_cent(bands: _Tariff, units: int) -> bool:
    return replace(bands, percent=0).price(units) * bands.percent % 100 == 50


def _affordable(dice: Dice, bands: _Tariff) -> Problem | None:
    prices = [bands.price(units) for units in (1, bands.bulk, bands.bulk - 1, bands.second + 1)]
    huge = bands.price(dice.roll(10**15, 10**16))
    return code_problem(
        "most_units(budget)",
        f"{bands.description()} Return the largest number of units in a single order that costs at most budget cents. "
        "budget is an integer from 0 to 10**18, and a call must take well under a second.",
        f"""{bands.source()}
        best = max(n for n in range({bands.bulk + 1}) if cost(n) <= budget)
        if best == {bands.bulk}:
            for bit in range(62, -1, -1):
                if cost(best + 2**bit) <= budget:
                    best += 2**bit
        return best
        """,
        compute=bands.most_units,
        edges=[(0,), *((price - short,) for price in [*prices, huge] for short in (0, 1))],
        draw=lambda: (dice.roll(10**6, 10**18),),
        example=(dice.roll(prices[0], bands.price(bands.first)),),
    )
