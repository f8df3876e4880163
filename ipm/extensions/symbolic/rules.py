"""What a family of rules is, and what it takes to believe one of them."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, wraps
from typing import TypeVar

from ipm.extensions.symbolic.grids import Grid, colour_counts, palette, same
from ipm.extensions.symbolic.scene import Scene

Transform = Callable[[Scene], Grid | None]  # None: it does not apply to this scene
Shape = tuple[int, ...]
T = TypeVar("T")


class Demonstrations(list[tuple[Scene, Grid]]):
    """The demonstrations, each an input and its output, and what holds for them all."""

    @cached_property
    def keeps_shape(self) -> bool:
        return all(scene.grid.shape == output.shape for scene, output in self)

    @cached_property
    def shrinks(self) -> bool:
        return all(output.size <= scene.grid.size for scene, output in self) and not self.keeps_shape

    @cached_property
    def only_rearranges(self) -> bool:
        return self.keeps_shape and all(same(colour_counts(scene.grid), colour_counts(out)) for scene, out in self)

    @cached_property
    def size(self) -> Shape | None:
        """Of every output."""
        return agreed(output.shape for _, output in self)

    @cached_property
    def parts(self) -> Shape | None:
        """How many times each output goes into its input."""
        return agreed(ratio(scene.grid.shape, output.shape) for scene, output in self)

    @cached_property
    def times(self) -> Shape | None:
        """How many times each input goes into its output."""
        return agreed(ratio(output.shape, scene.grid.shape) for scene, output in self)

    @cached_property
    def colours(self) -> list[int]:
        """Those that every input has."""
        return sorted(set.intersection(*(palette(scene.grid) for scene, _ in self)))


Made = Iterator[tuple[str, Grid | None]]  # what each rule makes of a scene, by a name that no other rule has
Family = Callable[[Demonstrations, Scene], Made]


def checked(family: Family) -> Family:
    """Keep only those rules of a family that reproduce every demonstration."""

    @wraps(family)
    def believed(pairs: Demonstrations, query: Scene) -> Made:
        names: set[str] = set()
        for index, (scene, output) in enumerate(pairs):
            names = {name for name, grid in family(pairs, scene) if same(grid, output) and (name in names or not index)}
            if not names:
                return
        yield from ((name, grid) for name, grid in family(pairs, query) if name in names)

    return believed


def corroborated(learn: Callable[[Demonstrations], Transform], pairs: Demonstrations) -> Transform | None:
    """What `learn` makes of the pairs, provided that it reproduces them, and did more than memorise them.

    Each pair is left out in turn, and what is learned from the rest must predict enough of them.
    """
    transform = learn(pairs)
    if not all(same(transform(scene), output) for scene, output in pairs):
        return None
    predicted = sum(
        not same(scene.grid, output) and same(learn(Demonstrations(pairs[:index] + pairs[index + 1 :]))(scene), output)
        for index, (scene, output) in enumerate(pairs)
    )
    return transform if enough(predicted, len(pairs)) else None


def enough(predicted: int, pairs: int) -> bool:
    return 4 * predicted >= pairs


def agreed(values: Iterable[T]) -> T | None:
    """The one value that they all are, if there is one."""
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None


def ratio(large: Shape, small: Shape) -> Shape | None:
    """How many times one shape goes into another, down and across, if it does so exactly."""
    return None if large[0] % small[0] or large[1] % small[1] else (large[0] // small[0], large[1] // small[1])
