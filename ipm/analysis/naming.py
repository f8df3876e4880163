"""How a run's rungs are shown: their labels."""

from ipm.analysis.released import has_built_in_tools
from ipm.core.rung import RungInfo, setting
from ipm.designs.arrangement import STEPS
from ipm.store.run import RunInfo

_LONG, _TOO_LONG = 40, 72  # characters


def short_name(rung: RungInfo, info: RunInfo) -> str:
    """The rung's difference from the whole agent, where that says more or is shorter than a list of its parts."""
    on = rung.components
    if on is None and rung.levels:  # it was ingested, and its name is a bare number or switch
        return ", ".join(setting(*level) for level in rung.levels.items())
    if on is None or rung.agent != info.agent or (rung.is_built_in and rung.name != "+".join(on)):
        return rung.name
    off = [part for part in info.parts if part not in on]
    lower = [setting(part, level) for part, level in rung.levels.items() if level != info.levels[part][-1]]
    if not (off or lower):
        return "whole agent" if rung.levels else min(rung.name, "whole agent", key=len)
    switches = f"without {', '.join(off)}" if off else ""
    if off and info.layout not in ("leave-one-out", "own"):
        switches = min("+".join(on) or "base", switches, key=len)
    if len(switches) > _LONG and len(off) > 1:
        is_start = on and on == info.parts[: len(on)]
        fewer = f"up to {on[-1]}" if is_start else f"only {', '.join(on)}" if on else "base"
        switches = min(switches, fewer, key=len)
    name = ", ".join(filter(None, [switches, *lower]))
    if len(name) > _TOO_LONG and len(off) + len(lower) > 1 and rung.name in info.names:
        return f"rung {info.names.index(rung.name) + 1} ({len(on)} of {len(info.parts)} parts)"
    return name


def short_names(info: RunInfo) -> dict[str, str]:
    return {rung.name: short_name(rung, info) for rung in info.rungs}


def label(rung: RungInfo, info: RunInfo) -> str:
    name = short_name(rung, info)
    if rung.is_bare and info.settings.model.startswith("command/"):
        return f"{name} (one run of the program)"
    calculator_only = has_built_in_tools(rung) and "python" not in info.treatment.tools
    lack = "no Python" if info.treatment.environments else "calculator only"
    return f"{name} ({lack})" if calculator_only else name


def rungs_below(info: RunInfo, rung: RungInfo) -> list[int]:
    """The places of the rungs from which one step, or one part, leads to this one."""
    steps = (each.ends for each in info.contrasts if each.family == STEPS or len(each.parts) == 1)
    return [info.names.index(ends[0]) for ends in dict.fromkeys(steps) if ends and ends[1] == rung.name]


def nearest_rung(info: RunInfo, rung: RungInfo) -> int | None:
    """The place of the rung to show beside one that no step leads to."""
    upper = [ends[1] for contrast in info.contrasts if (ends := contrast.ends) and ends[0] == rung.name]
    on = rung.components or ()
    lesser = [each.name for each in info.rungs if on and (each.agent, each.components) == (rung.agent, on[:-1])]
    return None if rung.name == info.climb[0] else info.names.index([*upper, *lesser, info.climb[-1]][0])
