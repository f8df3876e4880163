"""Where a figure's marks go. Positions are percentages, so a figure fits any width and its text keeps its size."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, pairwise, product
from string import ascii_lowercase
from typing import Any

from ipm.report.numbers import AXIS_NAMES, amount, bracketed, point, signed_amount, trials_shown

Figures = Mapping[str, Any]

COLOURS = 6
_LETTERS = 40  # that fit along an axis on a phone
_MOST_OTHERS_NAMED = 4
_LONGEST_MARK = 3  # characters that fit on a dot


@dataclass
class Dot:
    """Positions are percentages of the plot, from its lower left."""

    x: float
    mean: float
    low: float
    high: float
    hint: str
    mark: str = ""  # written on the dot
    caption: str = ""  # beside that mark in the key, where a dot that others cover can still be read
    after: "Dot | None" = None  # the dot that a line joins it to


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    ticks: list[float]
    logarithmic: bool = False

    def at(self, value: float) -> float:
        warp = math.log if self.logarithmic else float
        return round(100 * (warp(value) - warp(self.low)) / (warp(self.high) - warp(self.low)), 2)

    def marks(self) -> list[tuple[float, str]]:
        return [(self.at(tick), _short(tick)) for tick in self.ticks]


@dataclass(frozen=True)
class Plot:
    key: str
    x_title: str
    x: Scale
    y: Scale
    lines: list[list[Dot]]  # each in a colour of its own
    others: list[Dot] = field(default_factory=list)  # drawn in grey, with no bars


def linear(values: Iterable[float], most_ticks: int = 6) -> Scale:
    """A scale with round ends, which always takes in 0."""
    taken = [0.0, *values]
    low, high = min(taken), max(taken)
    rough = (high - low or 1) / most_ticks
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= rough)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    ticks = [round(number * step, 12) for number in range(first, max(last, first + 1) + 1)]
    return Scale(ticks[0], ticks[-1], ticks)


def cost_scale(costs: Sequence[float]) -> Scale:
    low, high = min(costs), max(costs)
    if low <= 0 or high < 4 * low:
        return linear([high * 1.08], 4)
    low, high = low / 1.4, high * 1.4
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    every = [[times * 10.0**power for power in powers for times in multiples] for multiples in ((1, 2, 5), (1, 3))]
    every += [[10.0**power for power in powers[::stride]] for stride in (1, 2, 3)]
    scales = [Scale(low, high, [tick for tick in ticks if low <= tick <= high], logarithmic=True) for ticks in every]
    return next(filter(_has_room, scales), scales[-1])


def _has_room(scale: Scale) -> bool:
    pairs = pairwise(scale.marks())
    return all((end - start) * _LETTERS / 100 >= len(one + other) / 2 + 2 for (start, one), (end, other) in pairs)


def cost_plots(
    series: Sequence[Mapping[str, Figures]],
    metric: str,
    others: Mapping[str, Figures] | None = None,
    ladders: Sequence[Sequence[str]] | None = None,
) -> list[Plot]:
    """Quality against each cost that is known for every rung. A series is one run's rungs, by name.

    `ladders` has, for each series, the names that a line joins in turn. Without it, all are joined.
    """
    others = others or {}
    rungs = [rung for line in (*series, others) for rung in line.values()]
    if not rungs or not all(rung[metric] for rung in rungs):
        return []
    y = linear(rung[metric]["high"] for rung in rungs)
    named = [*series, others] if len(others) <= _MOST_OTHERS_NAMED else series
    marks = _marks(name for line in named for name in line)
    plots = []
    for axis, unit in AXIS_NAMES.items():
        costs = [rung["cost"][axis] for rung in rungs]
        if None in costs or not any(costs):
            continue
        times = trials_shown(max(costs), axis)
        x = cost_scale([cost * times for cost in costs])

        def dot(name: str, rung: Figures, axis: str = axis, x: Scale = x, times: int = times) -> Dot:
            mark, cost = marks.get(name, ""), rung["cost"][axis]
            hint = f"{rung['label']}: {bracketed(rung[metric])}, {amount(cost)} {AXIS_NAMES[axis]}"
            figures = f"{point(rung[metric])} at {amount(cost * times)}"
            caption = figures if mark == name else f"{name}: {figures}"
            return _dot(x.at(cost * times), rung[metric], y, hint, mark, caption)

        by_name = [{name: dot(name, rung) for name, rung in line.items()} for line in series]
        for dots, ladder in zip(by_name, ladders or series, strict=True):
            for lower, upper in pairwise(ladder):
                dots[upper].after = dots[lower]
        lines = [list(dots.values()) for dots in by_name]
        title = f"{unit} {'a trial' if times == 1 else 'per 1,000 trials'}{', log scale' if x.logarithmic else ''}"
        plots.append(Plot(axis, title, x, y, lines, [dot(name, rung) for name, rung in others.items()]))
    return plots


def gain_plot(groups: Sequence[Mapping[str, Figures]], axis: str, dearest: float, named: Collection[str]) -> Plot:
    """Each part's gain against what it adds to the cost. A group has a colour, and those `named` are in the key."""
    times, parts = trials_shown(dearest, axis), [part for group in groups for part in group.values()]
    x = linear((part["cost"][axis]["mean"] * times * 1.05 for part in parts), 4)
    y, marks = change_scale(parts), _marks(name for group in groups for name in group if name in named)

    def dot(name: str, part: Figures) -> Dot:
        extra = part["cost"][axis]["mean"] * times
        hint = f"{name}: {bracketed(part['delta'], signed=True)}, {signed_amount(extra)} {unit}"
        return _dot(x.at(extra), part["delta"], y, hint, marks.get(name, ""), name)

    unit = f"{AXIS_NAMES[axis]} {'a trial' if times == 1 else 'per 1,000 trials'}"
    return Plot(axis, f"extra {unit}", x, y, [[dot(*each) for each in group.items()] for group in groups])


def _marks(names: Iterable[str]) -> dict[str, str]:
    """What to write on each name's dots: the name, if it fits, or else a letter. Digits would be read as rungs."""
    distinct = dict.fromkeys(names)
    letters = ("".join(word) for size in count(1) for word in product(ascii_lowercase, repeat=size))
    free = (letter for letter in letters if letter not in distinct)
    return {name: name if len(name) <= _LONGEST_MARK else next(free) for name in distinct}


def change_scale(changes: Iterable[Figures]) -> Scale:
    return linear((change["delta"][end] for change in changes if change["delta"] for end in ("low", "high")), 5)


def _dot(x: float, estimate: Figures, y: Scale, hint: str, mark: str, caption: str) -> Dot:
    return Dot(x, y.at(estimate["mean"]), y.at(estimate["low"]), y.at(estimate["high"]), hint, mark, caption)


def _short(tick: float) -> str:
    for size, suffix in ((1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if tick >= size:
            return f"{tick / size:g}{suffix}"
    return f"{tick:z.12f}".rstrip("0").rstrip(".").replace("-", "−")
