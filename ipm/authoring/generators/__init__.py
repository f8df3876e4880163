"""Fresh tasks from a seed, at a chosen level. See docs/generating.md.

Tasks grow by a constant factor from level 1 to level 10, and most generators turn to a harder kind of problem at levels
4 and 7. The tests check each generator's answers by a second method. A constant answer to a constraint task scores 0,
and a constant function passes at most 2 of a task's 12 hidden tests. No prompt occurs twice in a pack, but the lowest
levels have so few tasks that two seeds may share some.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ipm.authoring.draft import Item, PackDraft
from ipm.authoring.generators import constraints, maths
from ipm.authoring.generators.code import checksum, pipeline, rewriting, robot, tariff
from ipm.authoring.generators.dice import Dice
from ipm.authoring.generators.level import DIFFICULTIES, LEVELS, Level
from ipm.authoring.generators.problem import Generator
from ipm.errors import InputError
from ipm.tasks.task import Task
from ipm.text import listed

# Raise it whenever a seed's tasks change. Packs record it, and a test pins the bytes.
VERSION = 2
LARGEST_PACK = 10_000
_MOST_DRAWS = 2000


@dataclass(frozen=True)
class Family:
    prefix: str  # of its tasks' ids
    generators: tuple[Generator, ...]


FAMILIES = {
    "math": Family("MATH", (maths.stock, maths.recurrence, maths.remainders, maths.paths, maths.spinners)),
    "constraint": Family(
        "CON",
        (constraints.ordering, constraints.selection, constraints.colouring, constraints.schedule, constraints.grid),
    ),
    "code": Family("CODE", (pipeline.pipeline, checksum.checksum, tariff.tariff, robot.robot, rewriting.rewriting)),
}


@dataclass(frozen=True)
class PackRecipe:
    """What a pack's tasks are drawn from."""

    generators: dict[str, tuple[Generator, ...]]  # by family
    levels: Sequence[Level]
    words: str  # the options that ask for it

    @classmethod
    def read(cls, level: int | str | None = None, family: str | None = None) -> "PackRecipe":
        numbers = _numbers(level)
        is_range = isinstance(numbers, range) and len(numbers) > 1
        span = f"{numbers[0]}..{numbers[-1]}" if is_range else ",".join(map(str, numbers))
        words = f", level {span}" + (f", family {family}" if family else "")
        return cls(_chosen(family), [Level(number) for number in numbers], words)

    def at(self, index: int) -> tuple[str, Generator, Level]:
        """The family, generator and level of the task at `index`.

        Families, generators and levels take turns, so that any number of tasks is nearly balanced.
        """
        turn, place = divmod(index, len(self.generators))
        family, generators = list(self.generators.items())[place]
        # If the two counts share a factor, plain turns would miss some pairs, so the levels shift by one.
        slip = turn // math.lcm(len(generators), len(self.levels)) % math.gcd(len(generators), len(self.levels))
        return family, generators[turn % len(generators)], self.levels[(turn + slip) % len(self.levels)]


def check_size(size: int) -> None:
    if not 1 <= size <= LARGEST_PACK:
        raise InputError(f"a pack of {size:,} tasks cannot be generated; choose a --size from 1 to {LARGEST_PACK:,}")


def generate_pack(seed: int, size: int, recipe: PackRecipe | None = None) -> PackDraft:
    """`size` different tasks. A larger pack of the same seed and recipe starts with the smaller one."""
    check_size(size)
    recipe = recipe or PackRecipe.read()
    return PackDraft(
        items=list(_items(seed, size, recipe)),
        description=f"Generated tasks: {listed(list(recipe.generators))}.",
        source=f"ipm's generators, version {VERSION}, seed {seed}{recipe.words}",
    )


def _numbers(level: int | str | None) -> Sequence[int]:
    if level is None:
        return LEVELS
    if "," in str(level):
        return [number for part in str(level).split(",") for number in _numbers(part)]
    match = re.fullmatch(r"(\d{1,2})(?:(?:\.\.|-)(\d{1,2}))?", str(level).replace(" ", ""))
    numbers = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
    if not numbers or not set(numbers) <= set(LEVELS):
        raise InputError(
            f"--level {level!r} is not understood; give a level from 1 to 10, a range such as 2..5, or a list"
        )
    return numbers


def _chosen(family: str | None) -> dict[str, tuple[Generator, ...]]:
    """The generators named, by their family or their own name, in a fixed order."""
    if family is None:
        return {name: each.generators for name, each in FAMILIES.items()}
    names = {name.strip().lower() for name in family.split(",")}
    singles = [generator.__name__ for each in FAMILIES.values() for generator in each.generators]
    if "lab" in names:
        raise InputError("labs make a pack of their own; give --family lab alone")
    if unknown := sorted(names - {*FAMILIES, *singles}):
        raise InputError(
            f"there is no family {unknown[0]!r}; choose --family from {', '.join(FAMILIES)}, lab, "
            f"or name single generators: {', '.join(singles)}"
        )
    chosen = {
        name: tuple(generator for generator in each.generators if names & {name, generator.__name__})
        for name, each in FAMILIES.items()
    }
    return {name: generators for name, generators in chosen.items() if generators}


def _items(seed: int, size: int, recipe: PackRecipe) -> Iterator[Item]:
    prompts = set[str]()
    for index in range(size):
        family, generator, level = recipe.at(index)
        draws = (generator(Dice(seed, index, VERSION, level.number, attempt), level) for attempt in range(_MOST_DRAWS))
        problem = next((problem for problem in draws if problem and problem.prompt not in prompts), None)
        if problem is None:
            raise InputError(
                f"{generator.__name__} has run out of different tasks at level {level.number}; "
                f"choose a --size of at most {index:,}, or more levels"
            )
        prompts.add(problem.prompt)
        task = Task(
            id=f"{FAMILIES[family].prefix}-{index:04}",
            family=family,
            difficulty=DIFFICULTIES[level.tier],
            tags={"generator": generator.__name__, "level": str(level.number)},
            prompt=f"{problem.prompt}\n\n{problem.example}".rstrip(),
            contract=problem.contract,
            quality=problem.quality,
        )
        yield Item(task, problem.key)
