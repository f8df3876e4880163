"""Reading `--ladder`: rungs listed by name, and the layouts that stand for many."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ipm.agents.ladder.climbing import LADDER
from ipm.agents.lineup import GROUP
from ipm.core import plugins
from ipm.core.rung import Level, RungInfo, is_switch, setting
from ipm.designs import factorial, leave_one_out, levels, steps
from ipm.designs.arrangement import PARTS, STEPS, Layout
from ipm.designs.study import Study
from ipm.errors import InputError

LAYOUTS = {"steps": steps, "leave-one-out": leave_one_out, "factorial": factorial}


def run_and_compare(study: Study, ladder: str) -> None:
    items = [item.strip() for item in ladder.split(",") if item.strip()]
    if not items:
        raise InputError("--ladder names no rung; try A0..A5")
    for rung in (rung for item in items for rung in _rungs(item, study)):
        if rung.name in study.now.names:
            raise InputError(f"--ladder has the rung {rung.name} twice; name each once")
        if rung.is_built_in and study.lineup.in_workspace:
            raise InputError(f"--ladder: {rung.name} cannot change files, so it cannot do these tasks; leave it out")
        study.add(rung)
    now, words = study.now, {item.lower() for item in items}
    if now.agent and all(rung.agent is None for rung in now.rungs):
        raise InputError(f"--ladder {ladder} never runs {now.agent}; leave it out, or add base or one of its parts")
    study.decide(layout=(layout := _layout(words, study)))
    LAYOUTS[layout].compare(study)
    if words & LAYOUTS.keys():
        levels.run_and_compare(study, STEPS if layout == "leave-one-out" else PARTS)


def beside_the_agent(study: Study, ladder: str) -> Iterator[RungInfo]:
    """The listed rungs that can be told before the agent's parts are known."""
    for item in filter(None, map(str.strip, ladder.split(","))):
        with suppress(InputError):
            yield from _rungs(item, study)


def portable(ladder: str) -> str:
    """The same ladder, with each file named without its folder."""
    items = (item.strip() for item in ladder.split(",") if item.strip())
    return ",".join(item if "=" in item else plugins.portable(item) for item in items)


def _layout(words: set[str], study: Study) -> Layout:
    now = study.now
    if "leave-one-out" in words:
        return "leave-one-out"
    own_levels = {part: each[-1] for part, each in now.levels.items()}
    subsets = sum(
        rung.components is not None and (rung.agent, rung.levels) == (now.agent, own_levels) for rung in now.rungs
    )
    # With one part or none, the plain steps are every subset too.
    is_factorial = subsets == 2 ** len(now.parts) and len(now.parts) > (0 if "factorial" in words else 1)
    return "factorial" if is_factorial else "steps"


def _rungs(item: str, study: Study) -> Iterator[RungInfo]:
    lineup, now, parts = study.lineup, study.now, study.parts
    if layout := LAYOUTS.get(item.lower()):
        if not parts and layout is not steps:
            raise InputError(
                f"--ladder {item.lower()} needs an agent with parts; declare them with @ipm.agent(parts=[...]), "
                "or for a program with --parts"
            )
        rungs = list(map(study.describe, layout.configurations(now.parts)))
        yield from (
            rungs if lineup.in_workspace or any(rung.is_bare for rung in rungs) else [lineup.of_ladder(()), *rungs]
        )
    elif (span := re.fullmatch(r"A([0-5])(?:\.\.A([0-5]))?", item.upper())) and span[1] <= (span[2] or span[1]):
        heights = range(int(span[1]), int(span[2] or span[1]) + 1)
        yield from (lineup.of_ladder(LADDER[f"A{height}"]) for height in heights)
    elif (named := _configuration(item, study)) is not None:
        yield study.describe(named)
    elif _names_code(item) or item in lineup.code:
        yield lineup.of_function(lineup.load(item))
    else:
        words = [*now.parts, *(setting(part, level) for part, each in now.levels.items() for level in each)]
        choices = ("base, " if now.agent else "") + (f"any of {', '.join(words)} joined by +, " if words else "")
        raise InputError(
            f"--ladder: {item} is no rung; use A0 to A5, a rising range such as A0..A3, {choices}"
            "leave-one-out, factorial or FILE.py:FUNCTION"
        )


def _configuration(item: str, study: Study) -> dict[str, Level] | None:
    """A part that the item does not name is off or, if it has levels, at the agent's own."""
    found: dict[str, Level] = {part: not is_switch(each) and each[-1] for part, each in study.parts.items()}
    meanings: dict[str, tuple[str, Level]] = {part: (part, True) for part in study.now.parts}
    meanings |= {setting(part, level): (part, level) for part, each in study.now.levels.items() for level in each}
    meanings = {word.lower(): meaning for word, meaning in meanings.items()} | meanings
    if item.lower() == "base" and study.now.agent:
        return found
    for word in map(str.strip, item.split("+")):
        if not (meaning := meanings.get(word) or meanings.get(word.lower())):
            return None
        found[meaning[0]] = meaning[1]
    return found


def _names_code(item: str) -> bool:
    return ".py:" in item.lower() or Path(item.rpartition(":")[0]).is_file() or item in plugins.installed(GROUP)
