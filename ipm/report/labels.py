"""Placing the names of a plot's dots, so that at any width each is plainly its own dot's and lies on nothing."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

Point = tuple[float, float]
Box = tuple[float, float, float, float]  # left, top, right and bottom

# In pixels, as page.css has them.
_WIDTHS = (270, 320, 400, 880)  # of a plot on two phones, beside another, and alone
_HEIGHT = 250
_LETTER, _LINE = 7.4, 14
_MARGIN = 8  # that a name may reach beyond the plot
_HEADROOM = 20  # above it
_RADIUS = 4  # of a dot
_NEAR = 20  # dots this close are seen as one cluster
_LEADERS = (18, 30, 44, 60, 80)  # lengths to try
_ANGLES = (45, 135, -45, -135, 0, 180, 20, 160, -20, -160, 70, 110, -70, -110, -90, 90)


@dataclass(eq=False)
class Dot:
    """Positions are percentages of the plot, from its lower left."""

    x: float
    mean: float
    low: float
    high: float
    name: str
    hint: str
    after: "Dot | None" = None  # the dot that a line joins it to
    offset: Point = (0, 0)  # from the dot to the middle of its name, in pixels
    leader: Point | None = None  # from the dot to the end of a thin line that points at its name


def place_names(dots: Sequence[Dot]) -> None:
    """Joined dots choose first, and the most crowded before others. A name with no free place is dropped."""
    views = [_View(dots, width) for width in _WIDTHS]
    joined = {end for dot in dots if dot.after for end in (dot.after, dot)}
    named = [dot for dot in dots if dot.name]
    for dot in sorted(named, key=lambda dot: (dot not in joined, -len(views[0].near(dot)), dot.x)):
        side = -1 if any(other.x > dot.x for other in views[0].near(dot)) else 1
        # Where nothing else is free, a name may lie on an interval's bar, from which its halo sets it off.
        for on_bars, place in product((False, True), _places(dot, side)):
            dot.offset, dot.leader = place
            if all(view.is_free(dot, on_bars) for view in views):
                for view in views:
                    view.take(dot)
                break
        else:
            dot.name, dot.leader = "", None


def _places(dot: Dot, first_side: int) -> Iterator[tuple[Point, Point | None]]:
    """The nearest first: beside the dot, and then at the end of a leader."""
    half = _half(dot)
    yield from (((side * (half + 5), down), None) for down in (10, -10, 0) for side in (first_side, -first_side))
    yield from (((thirds * half / 3, down), None) for thirds in (0, -1, 1, -2, 2) for down in (-13, 13))
    for length in _LEADERS:
        for angle in map(math.radians, _ANGLES):
            right, down = round(length * math.cos(angle), 1), round(length * math.sin(angle), 1)
            if right:
                yield (right + math.copysign(half, right), down), (right, down)
            if abs(down) > abs(right):
                yield (right, down + math.copysign(_LINE / 2, down)), (right, down)


def _half(dot: Dot) -> float:
    return _LETTER * len(dot.name) / 2 + 1


class _View:
    """The plot at one width, in pixels from its upper left."""

    def __init__(self, dots: Sequence[Dot], width: int) -> None:
        def at(x: float, y: float) -> Point:
            return x * width / 100, (100 - y) * _HEIGHT / 100

        self._width = width
        self._at = {dot: at(dot.x, dot.mean) for dot in dots}
        self._bars = [(at(dot.x, dot.low), at(dot.x, dot.high)) for dot in dots]
        self._lines = [(self._at[dot.after], self._at[dot]) for dot in dots if dot.after]
        self._names: dict[Dot, Box] = {}

    def near(self, dot: Dot) -> list[Dot]:
        return [other for other, at in self._at.items() if other is not dot and math.dist(at, self._at[dot]) < _NEAR]

    def take(self, dot: Dot) -> None:
        self._names[dot] = self._box(dot)
        if dot.leader:
            self._lines.append((self._at[dot], self._from(dot, dot.leader)))

    def is_free(self, dot: Dot, on_bars: bool) -> bool:
        left, top, right, bottom = box = self._box(dot)
        if left < 0 or right > self._width + _MARGIN or top < -_HEADROOM or bottom > _HEIGHT:
            return False
        if any(left < o[2] and o[0] < right and top < o[3] and o[1] < bottom for o in self._names.values()):
            return False
        strokes = self._lines if on_bars else [*self._lines, *self._bars]
        return self._is_its_own(dot, box) and not any(_crosses(start, end, box) for start, end in strokes)

    def _is_its_own(self, dot: Dot, box: Box) -> bool:
        """Whether no reader could give the name to another dot, or read a cluster's names against their order."""
        here = self._at[dot]
        # Dots that cover each other are one mark, which has both names.
        others = [at for at in self._at.values() if math.dist(at, here) > _RADIUS]
        clear = 2 * _RADIUS if dot.leader else _gap(here, box) + _RADIUS
        if any(_gap(at, box) < clear for at in others):
            return False
        if dot.leader:
            marks = [(x - _RADIUS, y - _RADIUS, x + _RADIUS, y + _RADIUS) for x, y in others]
            if any(_crosses(here, self._from(dot, dot.leader), each) for each in (*marks, *self._names.values())):
                return False
        return not any(
            box[2] <= named[0] if other.x < dot.x else named[2] <= box[0]
            for other in self.near(dot)
            if other.x != dot.x and (named := self._names.get(other))
        )

    def _from(self, dot: Dot, by: Point) -> Point:
        x, y = self._at[dot]
        return x + by[0], y + by[1]

    def _box(self, dot: Dot) -> Box:
        (x, y), half = self._from(dot, dot.offset), _half(dot)
        return x - half, y - _LINE / 2, x + half, y + _LINE / 2


def _gap(point: Point, box: Box) -> float:
    (x, y), (left, top, right, bottom) = point, box
    return math.hypot(max(left - x, 0, x - right), max(top - y, 0, y - bottom))


def _crosses(start: Point, end: Point, box: Box) -> bool:
    """Whether some share of the way from `start` to `end` lies within the box on both axes."""
    first, last = 0.0, 1.0
    for begin, finish, low, high in zip(start, end, box[:2], box[2:], strict=True):
        if begin == finish:
            if not low <= begin <= high:
                return False
            continue
        enters, leaves = sorted((edge - begin) / (finish - begin) for edge in (low, high))
        first, last = max(first, enters), min(last, leaves)
    return first <= last
