"""ARC-AGI: one JSON file a puzzle, with `train` and `test` pairs of grids."""

from pathlib import Path
from typing import Any

from ipm.authoring.draft import Item, PackDraft, object_contract
from ipm.authoring.importers.options import ImportOptions
from ipm.errors import InputError
from ipm.extensions.puzzles.pictures import GRID_COLOURS, draw_grid
from ipm.extensions.puzzles.release import Release
from ipm.scoring.references import Expected, FieldsKey
from ipm.tasks.task import Exhibit, Task

Rows = list[list[int]]

LONGEST_SIDE = 30
MOST_PAIRS = 100
PROMPT = (
    "Each example shows an input grid and the output grid that one hidden rule makes of it. "
    "Find the rule, apply it to the input grid of the question, and give the whole output grid, "
    "as a list of rows from top to bottom. Its size may differ from the input's. "
    "Each cell is a digit that stands for a colour: "
    + ", ".join(f"{digit} {name}" for digit, name in enumerate(GRID_COLOURS))
    + "."
)
_CELL = {"type": "integer", "minimum": 0, "maximum": 9}
_CONTRACT = object_contract({"output": {"type": "array", "items": {"type": "array", "items": _CELL}}})
_SPLITS = ("training", "evaluation", "test")


def read_arc(path: Path, options: ImportOptions) -> PackDraft:
    release = Release("ARC", path, options)
    for file in release.in_split(release.find(".json", "data"), _split_of):
        split = _split_of(file)
        add_puzzle(release, file, "arc", {"split": split} if split else {})
    return release.finish("ARC: find the rule, and produce the whole grid.", "one .json file for each task")


def _split_of(file: Path) -> str | None:
    folder = file.absolute().parent.name.lower()
    return folder if folder in _SPLITS else None


def add_puzzle(release: Release, file: Path, family: str, tags: dict[str, str]) -> None:
    """One task for each test input, all in one group."""
    puzzle = release.json(file)

    def shown(label: str, rows: Rows) -> Exhibit:
        return Exhibit(label=label, grid=tuple(map(tuple, rows)), image=release.draft.add_image(draw_grid(rows)))

    train, test = _pairs(puzzle, "train", file), _pairs(puzzle, "test", file)
    demonstrations = tuple((shown("Input", given), shown("Output", made)) for given, made in train)
    for index, (given, made) in enumerate(test):
        task = Task(
            id=f"{file.stem}-{index}",
            family=family,
            group=file.stem,
            tags=tags,
            prompt=PROMPT,
            demonstrations=demonstrations,
            query=(shown("Input", given),),
            contract=_CONTRACT,
            attempts=2,
            quality="1 if the grid has the right size and every cell is right, else 0.",
        )
        release.add(Item(task, FieldsKey(fields={"output": Expected(value=made)})), file)


def _pairs(puzzle: Any, part: str, file: Path) -> list[tuple[Rows, Rows]]:
    pairs = puzzle.get(part) if isinstance(puzzle, dict) else None
    if not isinstance(pairs, list) or not 0 < len(pairs) <= MOST_PAIRS:
        raise InputError(
            f'{file}: "{part}" must be a list of 1 to {MOST_PAIRS} pairs; '
            "mend it or, if the file is not an ARC task, move it out of the folder"
        )
    places = (f"{file}, {part}[{index}]" for index in range(len(pairs)))
    return [(_grid(pair, "input", at), _grid(pair, "output", at)) for pair, at in zip(pairs, places, strict=True)]


def _grid(pair: Any, side: str, place: str) -> Rows:
    if not isinstance(pair, dict) or side not in pair:
        raise InputError(f'{place}: "{side}" is missing; every pair needs an input and an output grid')
    rows, place = pair[side], f"{place}.{side}"
    if not isinstance(rows, list) or not rows or not all(isinstance(row, list) and row for row in rows):
        raise InputError(f"{place}: not a grid; make it a list of rows, each a list of digits")
    if max(len(rows), len(rows[0])) > LONGEST_SIDE:
        raise InputError(f"{place}: {len(rows)} by {len(rows[0])} cells; keep each side to {LONGEST_SIDE} or fewer")
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            raise InputError(
                f"{place}: row {number} has {len(row)} cells and row 1 has {len(rows[0])}; make them equal"
            )
        if not all(type(cell) is int and 0 <= cell <= 9 for cell in row):
            raise InputError(f"{place}: row {number} has a cell that is not a whole number from 0 to 9; mend it")
    return rows
