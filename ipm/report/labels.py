"""Placing the names of a plot's dots, so that at any width none lies on another or on a line."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

Point = tuple[float, float]
Box = tuple[float, float, float, float]  # left, top, right and bottom

# In pixels, as page.css has them.
_WIDTHS = (270, 400, 880)  # of a plot on a phone, beside another, and alone
_HEIGHT = 250
_LETTER, _LINE = 7.4, 14
_MARGIN = 8  # that a name may reach beyond the plot


@dataclass
class Dot:
    """Positions are percentages of the plot, from its lower left."""

    x: float
    mean: float
    low: float
    high: float
    name: str
    hint: str
    offset: Point = (0, 0)  # from the dot to the middle of its name, in pixels


def place_names(lines: Sequence[Sequence[Dot]]) -> None:
    """The ends of each line choose first. A name with no free place is dropped; its dot's hint still tells it."""
    ends = [dot for line in lines for dot in (line[-1], line[0])]
    dots = list({id(dot): dot for dot in (*ends, *(dot for line in lines for dot in line))}.values())
    strokes = {width: list(_strokes(lines, width)) for width in _WIDTHS}
    placed: list[Dot] = []
    for dot in (dot for dot in dots if dot.name):
        for offset in _offsets(dot):
            dot.offset = offset
            if all(_is_free(dot, width, placed, strokes[width]) for width in _WIDTHS):
                placed.append(dot)
                break
        else:
            dot.name = ""


def _offsets(dot: Dot) -> list[Point]:
    """The nearest first: beside the dot, or past an end of its interval."""
    aside = _LETTER * len(dot.name) / 2 + 6
    under, over = ((dot.mean - end) * _HEIGHT / 100 for end in (dot.low, dot.high))
    near = [(side * aside, rise) for rise in (10, -10, 0, 20, -20) for side in (1, -1)]
    past = [(side * (aside - 12), end) for side in (0, 1, -1) for end in (under + 10, over - 10)]
    return [*near[:6], *past[:2], *near[6:], *past[2:], (0, under + 24), (0, over - 24)]


def _at(x: float, y: float, width: int) -> Point:
    return x * width / 100, (100 - y) * _HEIGHT / 100


def _strokes(lines: Sequence[Sequence[Dot]], width: int) -> Iterator[tuple[Point, Point]]:
    for line in lines:
        yield from ((_at(dot.x, dot.low, width), _at(dot.x, dot.high, width)) for dot in line)
        yield from pairwise(_at(dot.x, dot.mean, width) for dot in line)


def _box(dot: Dot, width: int) -> Box:
    (x, y), (right, down), half = _at(dot.x, dot.mean, width), dot.offset, _LETTER * len(dot.name) / 2 + 1
    return x + right - half, y + down - _LINE / 2, x + right + half, y + down + _LINE / 2


def _is_free(dot: Dot, width: int, placed: Sequence[Dot], strokes: Sequence[tuple[Point, Point]]) -> bool:
    left, top, right, bottom = box = _box(dot, width)
    if left < 0 or right > width + _MARGIN or top < -2 * _MARGIN or bottom > _HEIGHT:
        return False
    taken = (_box(other, width) for other in placed)
    if any(left < other[2] and other[0] < right and top < other[3] and other[1] < bottom for other in taken):
        return False
    return not any(_crosses(start, end, box) for start, end in strokes)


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
