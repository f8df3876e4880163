"""Bongard-LOGO: `<kind>/images/<problem>/{1,0}/{0..6}.png`, with `<kind>/<kind>_action_programs.json`.

A problem's name states its concept, and a picture's path states its label. Both stay in the private notes.
"""

import hashlib
import re
from pathlib import Path
from typing import Any, NamedTuple

from ipm.authoring.draft import Item, PackDraft
from ipm.authoring.importers.options import ImportOptions
from ipm.errors import InputError
from ipm.extensions.puzzles.membership import CONTRACT, QUALITY, alternated, key_for
from ipm.extensions.puzzles.release import Release
from ipm.tasks.task import Exhibit, Task
from ipm.text import plural

PROMPT = (
    "The positive examples are drawings that share one concept. No negative example has it. "
    "A shape's place, size and orientation do not matter. Does the drawing in the question have the concept?\n"
    "A drawing given as text lists each shape's strokes in the order in which a pen makes them. Before a stroke "
    "the pen may turn, in degrees. An arc curves to the left, and one with a negative angle is drawn backwards. "
    "A stroke is plain, a zigzag, or a trail of small circles, squares or triangles."
)
_KINDS = {"ff": "free-form", "bd": "basic", "hd": "abstract"}
_PROGRAMS = "_action_programs.json"
_SHOWN = 6  # of each side's seven drawings; the last is the query, as in the authors' baselines
_NUMBER = r"(\d(?:\.\d{1,20})?)"
_ACTION = re.compile(rf"(?:line_([a-z]+)_{_NUMBER}|arc_([a-z]+)_{_NUMBER}_{_NUMBER})-{_NUMBER}")
_STYLES = {"normal": "plain", "circle": "circles", "square": "squares", "triangle": "triangles"}


class _Problem(NamedTuple):
    folder: Path
    file: Path
    programs: Any
    tags: dict[str, str]


class _Drawing(NamedTuple):
    image: str
    text: str
    positive: bool
    path: Path

    def exhibit(self, label: str) -> Exhibit:
        return Exhibit(label=label, text=self.text, image=self.image)


def read_bongard(path: Path, options: ImportOptions) -> PackDraft:
    release = Release("Bongard-LOGO", path, options)
    files = release.find(".json")
    split_file = next((file for file in files if file.name.lower().endswith("_split.json")), None)
    splits = _splits(release, split_file) if split_file else None
    problems = _problems(release, [file for file in files if file.name.lower().endswith(_PROGRAMS)], splits)
    for problem in release.in_split(problems, lambda problem: problem.tags["split"]):
        _add_problem(release, problem)
    # The order of the names would show which problems share a concept.
    release.draft.items.sort(key=lambda item: item.task.id)
    if splits is None:
        release.draft.warnings.append("there is no ShapeBongard_V2_split.json, so the splits are ff, bd and hd")
    elif absent := len(splits.keys() - {problem.folder.name for problem in problems}):
        release.draft.warnings.append(f"{split_file} lists {plural(absent, 'problem')} that the folder lacks")
    return release.finish(
        "Bongard-LOGO: does a drawing have the concept that six drawings share and six lack?",
        f"ff/, bd/ and hd/, each with images/ and its *{_PROGRAMS}",
        split_file.name[: -len("_split.json")] if split_file else None,
    )


def _splits(release: Release, file: Path) -> dict[str, str]:
    listing = release.json(file)
    if not isinstance(listing, dict) or not all(
        isinstance(names, list) and all(isinstance(name, str) for name in names) for names in listing.values()
    ):
        raise InputError(f"{file}: not a split file; it must give each split a list of problems' names")
    return {name: split for split, names in listing.items() for name in names}


def _problems(release: Release, files: list[Path], splits: dict[str, str] | None) -> list[_Problem]:
    """List the problems by their folders of pictures, so that a part of the release imports too."""
    by_folder = {file.parent: file for file in files}
    problems = []
    for images in sorted(release.root.rglob("images/")):
        folders = sorted(folder.parent for folder in images.glob("*/1/"))
        if not folders or "__MACOSX" in images.parts:
            continue
        if not (file := by_folder.get(images.parent)):
            raise InputError(f"{images.parent} has no *{_PROGRAMS}, which gives the drawings as text; put it back")
        kind, programs = file.name[: -len(_PROGRAMS)].lower(), release.json(file)
        for folder in sorted({*folders, *(folder.parent for folder in images.glob("*/0/"))}):
            if not isinstance(programs, dict) or folder.name not in programs:
                raise InputError(f"{file} has no programs for {folder.name}; add them, or remove {folder}")
            tags = {"split": kind}
            if splits is not None:
                tags = {"split": splits.get(folder.name, "unlisted"), "kind": _KINDS.get(kind, kind)}
            problems.append(_Problem(folder, file, programs[folder.name], tags))
    return problems


def _add_problem(release: Release, problem: _Problem) -> None:
    positives, negatives = _side(release, problem, True), _side(release, problem, False)
    shown = alternated(positives[:_SHOWN], negatives[:_SHOWN])
    demonstrations = tuple((drawing.exhibit("Positive" if drawing.positive else "Negative"),) for drawing in shown)
    # Both the name and the order come from the pictures' hashes, which know nothing of concept or label.
    group = hashlib.sha256("".join(drawing.image for drawing in shown).encode()).hexdigest()[:12]
    for index, query in enumerate(sorted([positives[_SHOWN], negatives[_SHOWN]])):
        task = Task(
            id=f"{group}-{index}",
            family="bongard",
            group=group,
            tags=problem.tags,
            prompt=PROMPT,
            demonstrations=demonstrations,
            query=(query.exhibit("Drawing"),),
            contract=CONTRACT,
            quality=QUALITY,
        )
        notes = {"problem": problem.folder.name, "picture": query.path.relative_to(release.root).as_posix()}
        release.add(Item(task, key_for(query.positive), notes), problem.folder)


def _side(release: Release, problem: _Problem, positive: bool) -> list[_Drawing]:
    place, sides = f"{problem.file}, {problem.folder.name}", problem.programs
    if not _is_list_of(list, sides) or [len(side) for side in sides] != [_SHOWN + 1] * 2:
        raise InputError(f"{place}: not seven positive and seven negative programs; mend the entry")
    drawings = []
    for index, shapes in enumerate(sides[0 if positive else 1]):
        path = problem.folder / str(int(positive)) / f"{index}.png"
        drawings.append(_Drawing(release.picture(path), _described(shapes, place), positive, path))
    return drawings


def _described(shapes: Any, place: str) -> str:
    if not _is_list_of(list, shapes) or not all(_is_list_of(str, actions) for actions in shapes):
        raise InputError(f"{place}: a program is not a list of shapes, each a list of actions; mend the entry")
    return "".join(
        f"\nshape {number}: {'; '.join(_stroke(action, place) for action in actions)}"
        for number, actions in enumerate(shapes, 1)
    )


def _stroke(action: str, place: str) -> str:
    """Describe one action in words. Angles are stored scaled to between 0 and 1."""
    if not (match := _ACTION.fullmatch(action)):
        raise InputError(f'{place}: "{action[:40]}" is not an action such as line_normal_0.500-0.750; mend it')
    line_style, length, arc_style, radius, sweep, turn = match.groups()
    left = round(float(turn) * 360 - 180)
    turning = f"{'left' if left > 0 else 'right'} {abs(left)}, " if left else ""
    move = f"line {float(length):g}" if length else f"arc {round(float(sweep) * 720 - 360)} of radius {float(radius):g}"
    style = line_style or arc_style
    return f"{turning}{move} ({_STYLES.get(style, style)})"


def _is_list_of(kind: type, value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, kind) for item in value)
