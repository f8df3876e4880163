"""Wordings: pose every task in several ways, and compare each way with the first."""

from collections import defaultdict

from ipm.designs.arrangement import WORDINGS, Variant
from ipm.designs.study import Study
from ipm.errors import InputError
from ipm.experiment.settings import Settings
from ipm.tasks.task import Task
from ipm.text import listed


def compare(study: Study) -> None:
    """Every variant against the run's first, then against the first of its own set. A list on one rung is a family."""
    names = [variant.name for variant in study.now.variants]
    sets: defaultdict[tuple[str, int | None], list[str]] = defaultdict(list)
    for variant in study.now.variants:
        if variant.wording and "/" in variant.wording:
            sets[variant.wording.partition("/")[0], variant.demonstrations].append(variant.name)
    lists = [(None, names), *((name, members) for (name, _), members in sets.items() if members != names)]
    for number, (set_name, (first, *others)) in enumerate(lists):
        for rung in study.now.climb:
            for other in others:
                family = f"{WORDINGS} {number} on {rung}"
                study.contrast(other, {rung: 1}, family, variants=(first, other), wordings=set_name)


def variants(settings: Settings, tasks: list[Task]) -> tuple[Variant, ...]:
    counts: list[int | None] = [*dict.fromkeys(settings.demonstrations)] or [None]
    if settings.demonstrations and not any(task.demonstrations for task in tasks):
        raise InputError("these tasks have no demonstrations; leave out --demonstrations")
    variants = []
    for name in _wordings(settings.variants, tasks) or [""]:
        for shown in counts:
            label = " ".join(filter(None, [name, f"demonstrations={shown}" if len(counts) > 1 else ""]))
            variants.append(Variant(name=label, wording=None if name in ("", "base") else name, demonstrations=shown))
    return tuple(variants)


def _wordings(asked: tuple[str, ...], tasks: list[Task]) -> list[str]:
    """`base` is the task's own prompt, a set's name is all its wordings, and `all` is everything."""
    known = ["base", *dict.fromkeys(name for task in tasks for name in task.variants)] if asked else []
    chosen: list[str] = []
    for item in asked:
        matches = [name for name in known if item in ("all", name, name.partition("/")[0])]
        if not matches or len(known) == 1:
            sets = list(dict.fromkeys(name.partition("/")[0] for name in known))
            choices = f"choose from all, {listed(sets, 20)}" if len(known) > 1 else "they have none, so leave it out"
            raise InputError(f"--variants: these tasks have no wordings named {item}; {choices}")
        chosen += matches
    return list(dict.fromkeys(chosen))
