"""RAVEN and I-RAVEN. The eight choices are never shown: the model describes the missing panel itself.

A field is not scored if the generator left it random, or if two rules fit the eight panels and disagree about the
ninth. The model is still asked for every field, so that the question does not hint at the rules.
"""

import math
from pathlib import Path
from typing import Any

from ipm.authoring.draft import Item, PackDraft
from ipm.authoring.importers.options import ImportOptions
from ipm.extensions.puzzles.pictures import draw_matrix
from ipm.extensions.puzzles.raven_files import CONTEXT, SCALES, TYPES, PanelPart, PanelShape, read_problem
from ipm.extensions.puzzles.raven_rules import Value, determined
from ipm.extensions.puzzles.release import Release
from ipm.scoring.references import Expected, FieldsKey
from ipm.tasks.task import Exhibit, JsonContract, Task
from ipm.text import listed, plural

PROMPT = (
    "A matrix has three rows of three panels, and its last panel is missing. Describe that panel, in every field.\n"
    "An attribute may follow a rule, the same in every row: it stays constant, changes by a fixed step, is the sum "
    "or the difference of the first two panels, or takes the same three values in some order. An attribute that "
    "follows no rule is not scored, and a shape's rotation never matters.\n"
    f"A shape's type is, in order, one of: {', '.join(TYPES)}. Its size runs from 1 (40% of the largest that would "
    "fit its place) to 6 (90%). Its color runs from 0 (white) to 9 (black), in even steps of grey."
)
_PLACES = {"left": "left", "right": "right", "up": "upper", "down": "lower", "out": "outer", "in": "inner"}
_SPLITS = ("train", "val", "test")


def read_raven(path: Path, options: ImportOptions) -> PackDraft:
    release = Release("RAVEN or I-RAVEN", path, options)
    files = {*release.find(".npz"), *(file.with_suffix(".npz") for file in release.find(".xml") if _split_of(file))}
    unruly, empty = [], []
    # The configurations take turns, so that `--limit` samples them evenly.
    for file in release.in_split(sorted(files, key=lambda file: (_number_of(file), file)), _split_of):
        parts, pictures = read_problem(release, file)
        fields: dict[str, Expected] = {}
        for component in parts:
            values, obeys = determined(component)
            fields |= {_field(component, name): _expected(component, name, value) for name, value in values.items()}
            if not obeys:
                unruly.append(str(file))
        if fields:
            task = _task(file, parts, release.draft.add_image(draw_matrix(pictures)), list(fields))
            release.add(Item(task, FieldsKey(fields=fields)), file)
        else:
            empty.append(str(file))
    if unruly:
        release.draft.warnings.append(
            f"an attribute breaks its stated rule, and is not scored, in {listed(list(dict.fromkeys(unruly)))}"
        )
    if empty:
        release.draft.warnings.append(
            f"left out {plural(len(empty), 'problem')} with nothing to score: {listed(empty)}"
        )
    return release.finish("RAVEN: describe the missing panel of a matrix.", "an .npz and an .xml file for each problem")


def _split_of(file: Path) -> str | None:
    ending = file.stem.rpartition("_")[2].lower()
    return ending if ending in _SPLITS else None


def _number_of(file: Path) -> int:
    return next((int(part) for part in file.stem.split("_") if part.isdecimal()), 0)


def _task(file: Path, parts: list[PanelPart], image: str, scored: list[str]) -> Task:
    # As the release names its folders.
    configuration = "_".join(part.layout for part in (parts[::-1] if parts[0].name == "out" else parts))
    split = _split_of(file)
    panels = (
        f"\nrow {index // 3 + 1}, panel {index % 3 + 1}: " + " | ".join(_described(part, index) for part in parts)
        for index in range(CONTEXT)
    )
    matrix = Exhibit(label="Matrix", text="".join(panels) + "\nrow 3, panel 3: ?", image=image)
    return Task(
        id=f"{configuration}-{file.stem}",
        family="raven",
        tags={"configuration": configuration, **({"split": split} if split else {})},
        prompt="\n".join([PROMPT, *_structure(parts)]),
        query=(matrix,),
        contract=_contract(parts),
        quality=f"The share of right fields, among those that the rules determine: {', '.join(scored)}.",
    )


def _structure(parts: list[PanelPart]) -> list[str]:
    lines = []
    if len(parts) > 1:
        lines.append(f"Each panel has two parts, {' and '.join(map(_place, parts))}, and each part has its own rules.")
    for part in parts:
        if part.slots > 1:
            side = math.isqrt(part.slots)
            lines.append(
                f"The {f'{_place(part)} part' if len(parts) > 1 else 'panel'} has {side} rows of {side} slots, "
                f"numbered 1 to {part.slots} row by row. Give the number of shapes, the slots that they take "
                "(positions), and the distinct types, sizes and colors among them. A rule may govern the number or "
                "the positions. Positions step to later or earlier slots, wrapping round, and add or subtract as sets."
            )
    return lines


def _place(part: PanelPart) -> str:
    return _PLACES.get(part.name, "")


def _described(part: PanelPart, panel: int) -> str:
    def described(shape: PanelShape) -> str:
        slot = f"slot {shape.slot} " if part.slots > 1 else ""
        return f"{slot}{TYPES[shape.type - 1]} size {shape.size} color {shape.color}"

    return (f"{_place(part)}: " if _place(part) else "") + ", ".join(map(described, part.panels[panel]))


def _field(part: PanelPart, attribute: str) -> str:
    name = attribute + "s" if part.slots > 1 and attribute in SCALES else attribute
    return f"{_place(part)}_{name}" if _place(part) else name


def _expected(part: PanelPart, attribute: str, value: Value) -> Expected:
    levels = [TYPES[level - 1] if attribute == "type" else level for level in sorted(value)]
    return Expected(value=levels if part.slots > 1 and attribute != "number" else levels[0])


def _contract(parts: list[PanelPart]) -> JsonContract:
    """One contract for every problem of a configuration: to ask only for what is scored would hint at the rules."""
    properties: dict[str, Any] = {}
    for part in parts:
        schemas = {name: _integer(*scale) for name, scale in SCALES.items()}
        schemas["type"] = {"type": "string", "enum": list(TYPES)}
        if part.slots > 1:
            lists = {"positions": _integer(1, part.slots), **schemas}
            schemas = {"number": _integer(1, part.slots)}
            schemas |= {name: {"type": "array", "items": items, "uniqueItems": True} for name, items in lists.items()}
        properties |= {_field(part, name): schema for name, schema in schemas.items()}
    return JsonContract(
        schema={
            "type": "object",
            "properties": properties,
            "required": [],
            "minProperties": 1,
            "additionalProperties": False,
        },
        unordered=tuple(name for name, schema in properties.items() if schema["type"] == "array"),
    )


def _integer(least: int, greatest: int) -> dict[str, Any]:
    return {"type": "integer", "minimum": least, "maximum": greatest}
