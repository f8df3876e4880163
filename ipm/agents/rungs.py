"""Reading `--ladder`: built-in rungs, sets of components, and users' own scaffolds."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from ipm.agents.ladder.climbing import COMPONENTS, LADDER
from ipm.agents.loading import CustomScaffold, from_entry_point, from_file
from ipm.errors import InputError

_NAMES = {components: name for name, components in LADDER.items()}


@dataclass(frozen=True)
class Rung:
    name: str
    components: tuple[str, ...] | None = None
    custom: CustomScaffold | None = None

    @property
    def has_tools(self) -> bool:
        return self.components is None or "tools" in self.components


def parse_ladder(ladder: str, files: Mapping[str, Path] | None = None) -> tuple[Rung, ...]:
    """`files` says where a stored run's custom scaffolds are, by their rungs' names."""
    rungs = [rung for item in ladder.split(",") if item.strip() for rung in _parse(item.strip(), files or {})]
    if not rungs:
        raise InputError("--ladder names no rung; try A0..A5")
    names = [rung.name for rung in rungs]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"--ladder has the rung {repeated} twice; name each once")
    return tuple(rungs)


def portable(ladder: str) -> str:
    """The same ladder, with each custom scaffold named by its file alone."""
    return ",".join(Path(item.strip()).name for item in ladder.split(",") if item.strip())


def _parse(item: str, files: Mapping[str, Path]) -> Iterator[Rung]:
    words = [word.strip() for word in item.lower().split("+")]
    if ":" in item:
        file, function = item.rsplit(":", 1)
        name = Path(item).name
        yield Rung(name, custom=from_file(files.get(name, Path(file)), function))
    elif item.lower() == "factorial":
        for size in range(len(COMPONENTS) + 1):
            yield from map(_built_in, combinations(COMPONENTS, size))
    elif (span := re.fullmatch(r"A([0-5])(?:\.\.A([0-5]))?", item.upper())) and span[1] <= (span[2] or span[1]):
        yield from (_built_in(COMPONENTS[:height]) for height in range(int(span[1]), int(span[2] or span[1]) + 1))
    elif set(words) <= set(COMPONENTS):
        yield _built_in(tuple(component for component in COMPONENTS if component in words))
    elif custom := from_entry_point(item):
        yield Rung(item, custom=custom)
    else:
        raise InputError(
            f"--ladder: {item} is no rung; use A0 to A5, a rising range such as A0..A3, factorial, "
            f"FILE.py:FUNCTION, or any of {', '.join(COMPONENTS)} joined by +"
        )


def _built_in(components: tuple[str, ...]) -> Rung:
    return Rung(_NAMES.get(components, "+".join(components)), components)
