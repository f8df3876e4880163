"""What a rule is, and what it takes to believe one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from ipm.extensions.symbolic.grids import Grid, palette, same
from ipm.extensions.symbolic.scene import Scene

Transform = Callable[[Scene], Grid | None]  # None: the rule does not apply to this scene
T = TypeVar("T")


class GridPair(NamedTuple):
    scene: Scene
    output: Grid


class GridRule(NamedTuple):
    name: str
    apply: Transform
    cost: int = 0  # a family yields its rules cheapest first, and only its cheapest believed ones propose


Pairs = Sequence[GridPair]
Family = Callable[[Pairs], Iterator[GridRule]]


def reproduces(transform: Transform | None, pairs: Pairs) -> bool:
    return transform is not None and all(same(transform(scene), output) for scene, output in pairs)


def corroborated(learn: Callable[[Pairs], Transform | None], pairs: Pairs) -> Transform | None:
    """What `learn` makes of the pairs, provided that it did more than memorise them.

    Each pair is left out in turn, and what is learned from the rest must predict enough of them.
    """
    transform = learn(pairs)
    if not reproduces(transform, pairs):
        return None
    predicted = [
        pair
        for index, pair in enumerate(pairs)
        if not same(pair.scene.grid, pair.output) and reproduces(learn([*pairs[:index], *pairs[index + 1 :]]), [pair])
    ]
    return transform if enough(len(predicted), len(pairs)) else None


def enough(predicted: int, pairs: int) -> bool:
    return 4 * predicted >= pairs


def agreed(values: Iterable[T]) -> T | None:
    """The one value that they all are, if there is one."""
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None


def keeps_shape(pairs: Pairs) -> bool:
    return all(scene.grid.shape == output.shape for scene, output in pairs)


def shrinks(pairs: Pairs) -> bool:
    return all(output.size <= scene.grid.size for scene, output in pairs) and not keeps_shape(pairs)


def shared_colours(pairs: Pairs) -> list[int]:
    """The colours that every input has."""
    return sorted(set.intersection(*(palette(scene.grid) for scene, _ in pairs)))


def ratio(large: tuple[int, ...], small: tuple[int, ...]) -> tuple[int, int] | None:
    """How many times one shape goes into another, down and across, if it does so exactly."""
    return None if large[0] % small[0] or large[1] % small[1] else (large[0] // small[0], large[1] // small[1])
