"""The discovery lab: use against each budget, the verdicts, and a picture of each certified structure."""

from collections.abc import Callable
from itertools import groupby
from typing import Any

from ipm.analysis.summary import Summary
from ipm.extensions.lab.figures import LabFigures
from ipm.report.blocks import Block, Folded, Pictures, Section, Text
from ipm.report.numbers import amount, fixed
from ipm.report.tables import tabulate
from ipm.text import plural

_MOST_LABS_DRAWN = 50
_BUDGETS = {"proposals": "proposals", "cell_updates": "cell updates"}

Figures = dict[str, Any]
Columns = list[tuple[str, Callable[[Figures], str]]]


def section(summary: Summary) -> Section | None:
    if not (lab := summary.get("lab")):
        return None
    rungs = {summary["rungs"][name]["label"]: figures for name, figures in lab["rungs"].items()}
    use: Columns = [(words, _of("used", name, "budget", name)) for name, words in _BUDGETS.items()]
    if any(figures["used_in_all"] != figures["used"] for figures in rungs.values()):
        use += [(f"{words}, all candidates", _of("used_in_all", name)) for name, words in _BUDGETS.items()]
    found: Columns = [
        ("laws", _of("conservation", "found", "conservation", "hidden")),
        ("structures", _of("structures", "found", "structures", "hidden_within_bounds")),
        ("beyond the bounds", _of("structures", "beyond_bounds")),
    ]
    verdicts = [(verdict, _of("verdicts", verdict)) for verdict in next(iter(rungs.values()))["verdicts"]]
    tables = (
        ("Found in a lab", found, "Means. A structure beyond the search's bounds earns nothing."),
        ("Use of the budget", use, "Means. Each candidate has a whole budget of its own."),
        ("Verdicts", verdicts, "Means, of the submitted proposals."),
    )
    blocks: list[Block] = [
        *(
            tabulate(title, "rung", {rung: {name: cell(rungs[rung]) for name, cell in columns} for rung in rungs}, note)
            for title, columns, note in tables
        ),
        *_pictures(lab),
    ]
    checked, unchecked = lab["lean"]["checked"], lab["lean"]["unchecked"]
    facts = [("Lab mode", ", ".join(lab["modes"]))]
    if checked or unchecked:
        facts.append(("Lean", f"{plural(checked, 'trial')} checked, {unchecked:,} unchecked"))
    beside = f"On the same labs and budget, the scripted reference scores {fixed(lab['reference'])}."
    return Section("lab", "The lab", blocks, findings=[beside], facts=facts)


def _of(group: str, name: str, *whole: str) -> Callable[[Figures], str]:
    return lambda figures: amount(figures[group][name]) + (f" of {_of(*whole)(figures)}" if whole else "")


def _pictures(lab: LabFigures) -> list[Block]:
    from ipm.extensions.lab.pictures import LEGEND, draw

    labs = [(task, list(found)) for task, found in groupby(lab["structures"], lambda each: each["task"])]
    blocks: list[Block] = []
    for task, found in labs[:_MOST_LABS_DRAWN]:
        note = f"Each picture is a structure that some trial had certified. Time runs down, a row a step. {LEGEND}"
        if not all(each["within_bounds"] for each in found):
            note += " A star marks one beyond the search's bounds."
        worlds = groupby(found, lambda each: each["world"])
        rows = [(f"World {world}", [(_label(each), draw(each)) for each in alike]) for world, alike in worlds]
        drawn = Pictures(f"The structures that were found in {task}", rows, note)
        blocks.append(
            drawn if len(labs) == 1 else Folded(f"{task}: {plural(len(found), 'certified structure')}", [drawn])
        )
    if len(labs) > _MOST_LABS_DRAWN:
        blocks.append(Text(f"Only the first {_MOST_LABS_DRAWN} labs are drawn; --json lists them all.", quiet=True))
    return blocks


def _label(structure: Figures) -> list[str]:
    return [f"period {structure['period']}{'' if structure['within_bounds'] else ' *'}", f"shift {structure['shift']}"]
