"""A lab's worlds. A random table almost never has a law, so a law is chosen first and a table is found for it."""

from collections.abc import Iterator
from functools import cache
from itertools import count, product

from ipm.authoring.generators.dice import Dice
from ipm.extensions.lab.answer import Hidden
from ipm.extensions.lab.laws import laws_of, on_pairs, trivial_laws
from ipm.extensions.lab.worlds import World

_KINDS = list(product((3, 4), (1, 2))) * 2  # the number of states, and the planted law's width
_MOST_ASSIGNMENTS = 400


def draw_worlds(seed: int, index: int) -> dict[World, Hidden]:
    worlds: dict[World, Hidden] = {}
    for number, (states, width) in enumerate(Dice(seed, index).shuffled(_KINDS)):
        rich = _rich_worlds(Dice(seed, index, number), states, width)
        world, hidden = next(drawn for drawn in rich if drawn[0] not in worlds)
        worlds[world] = hidden
    return worlds


def _rich_worlds(dice: Dice, states: int, width: int) -> Iterator[tuple[World, Hidden]]:
    while True:
        density = on_pairs(dice.rolls(states**width, 0, 3 - width), states)
        if density not in trivial_laws(states) and (table := _planted(dice, states, density)):
            world = World.model_validate({"states": states, "table": table})
            if 2 <= len(laws_of(world)) <= 5 and _is_lively(hidden := Hidden.of(world)):
                yield world, hidden


def _is_lively(hidden: Hidden) -> bool:
    found = hidden.structures
    velocities = {each.shift / each.period for each in found}
    return len(found) >= 6 and len(velocities) >= 2 and any(each.period > 1 for each in found)


def _planted(dice: Dice, k: int, density: list[int]) -> str | None:
    """Find a table that conserves the density.

    Backtracks with arc consistency. A window's value is 3 × its new state + its flux + 1, and the values that remain
    open to it are the bits of a number.
    """
    values, windows = range(3 * k), dice.shuffled(range(k**3))

    def balanced(before: int, left: int, right: int) -> bool:
        return density[left // 3 * k + right // 3] - before == left % 3 - right % 3

    @cache
    def supported(before: int, open_: int, rightwards: bool) -> int:
        """What a neighbour may be. `before` is the density of the two cells that the windows share."""
        if rest := open_ & (open_ - 1):
            return supported(before, rest, rightwards) | supported(before, open_ ^ rest, rightwards)
        own = open_.bit_length() - 1
        return sum(balanced(before, *((own, other) if rightwards else (other, own))) << other for other in values)

    def narrowed(open_: list[int], changed: list[int]) -> list[int] | None:
        while changed:
            window = changed.pop()
            start, end = window // k, window % (k * k)
            sides = (
                (range(end * k, end * k + k), supported(density[end], open_[window], True)),
                (range(start, k**3, k * k), supported(density[start], open_[window], False)),
            )
            for neighbours, allowed in sides:
                for neighbour in neighbours:
                    if (kept := open_[neighbour] & allowed) != open_[neighbour]:
                        if not kept:
                            return None
                        open_[neighbour] = kept
                        changed.append(neighbour)
        return open_

    assignments = count(1)

    def solved(open_: list[int] | None, depth: int) -> list[int] | None:
        if open_ is None or depth == len(windows):
            return open_
        window = windows[depth]
        for value in dice.shuffled([value for value in values if open_[window] >> value & 1]):
            if next(assignments) > _MOST_ASSIGNMENTS:
                return None
            if found := solved(narrowed([*open_[:window], 1 << value, *open_[window + 1 :]], [window]), depth + 1):
                return found
        return None

    at_first = [(1 << 3 * k) - 1] * k**3
    for background in dice.sample(range(k), 2):
        at_first[background * (k * k + k + 1)] = 0b111 << 3 * background
    found = solved(narrowed(at_first, list(range(k**3))), 0)
    return "".join(str((open_.bit_length() - 1) // 3) for open_ in found) if found else None
