"""KANDY: a curriculum of membership tasks, in `sets/{train,val,test}/annotations.csv`.

At each stage the model has been shown the lessons so far, in order. It is asked about the newest lesson and,
at a few stages, about every earlier one again, with the same queries.

A lesson has up to four positive and four negative scenes, from the supervised rows of `train` and then `val`. Its
queries are its first 50 `test` scenes, and it is asked again at up to four later stages. The overall score averages
each lesson over its stages, and then averages the lessons.
"""

import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ipm.authoring.draft import Item, PackDraft
from ipm.authoring.importers.options import ImportOptions
from ipm.errors import InputError
from ipm.extensions.puzzles.kandy_scenes import ANNOTATIONS, KandyScene, read_scenes
from ipm.extensions.puzzles.membership import CONTRACT, QUALITY, alternated, key_for
from ipm.extensions.puzzles.release import Release
from ipm.tasks.task import Example, Exhibit, Task
from ipm.text import listed

PROMPT = (
    "Scenes of coloured shapes are sorted by numbered rules, which you are not told. Each rule is taught in turn, "
    "by scenes that fit it and scenes that do not. The question names one rule. Does its scene fit that rule?\n"
    "A scene given as text nests its arrangements: in (centred, one inside another), quadrant_ul, quadrant_ur, "
    "quadrant_ll and quadrant_lr (upper or lower, left or right), stack (top to bottom), side_by_side (left to "
    "right), diag_ul_lr and diag_ll_ur (along a diagonal), grid (row by row) and random. "
    "The ending _reduce_bb only draws an arrangement more tightly."
)
EXAMPLES_A_SIDE = 4
MOST_QUERIES = 50  # a task
MOST_TASKS = 100
REVIEWS = 4  # asking everything again at every stage would make the cost grow as the cube of the curriculum


class _Lesson(NamedTuple):
    name: str
    examples: Example
    queries: list[tuple[KandyScene, Exhibit]]


def read_kandy(path: Path, options: ImportOptions) -> PackDraft:
    release = Release("KANDY", path, options)
    if options.split:
        raise InputError("KANDY's queries always come from its test split; drop --split")
    # A release repeats its scenes in other orders beside `sets`.
    found = {file.parent.parent for file in release.find(ANNOTATIONS)}
    curricula = sorted(folder for folder in found if folder.name == "sets" or folder == path)
    for folder in curricula:
        # Several curricula in one folder are told apart by the first name in which their paths differ.
        apart = folder.relative_to(os.path.commonpath(curricula)).parts
        prefix = f"{apart[0]}-" if apart else ""
        for item in _items(list(_lessons(release, folder, prefix)), prefix):
            release.add(item, folder)
    return release.finish(
        "KANDY: membership from a few labelled scenes, over a curriculum.", f"sets/train/{ANNOTATIONS} and sets/test/"
    )


def _lessons(release: Release, folder: Path, prefix: str) -> Iterator[_Lesson]:
    train, test = (read_scenes(release, folder / split / ANNOTATIONS) for split in ("train", "test"))
    val = read_scenes(release, folder / "val" / ANNOTATIONS) if (folder / "val" / ANNOTATIONS).exists() else []
    tasks = sorted({scene.task for scene in (*train, *test)})
    if len(tasks) > MOST_TASKS:
        raise InputError(f"{folder} has {len(tasks):,} tasks; split the curriculum into parts of {MOST_TASKS} or fewer")
    cut, one_sided = [], []
    for task in tasks:
        queries = [scene for scene in test if scene.task == task]
        labelled = [scene for scene in (*train, *val) if scene.task == task and scene.supervised]
        if not queries or not labelled:
            file = folder / ("train" if queries else "test") / ANNOTATIONS
            raise InputError(f"{file} has no {'supervised ' if queries else ''}scene for task {task}; add some")
        if len(queries) > MOST_QUERIES:
            cut.append(f"{prefix}{task}")
        queries = queries[:MOST_QUERIES]
        # A small task repeats its scenes. One that is also a query is shown only if there are no others.
        asked = {scene.text for scene in queries}
        labelled.sort(key=lambda scene: scene.text in asked)
        sides = [[scene for scene in labelled if scene.member is member][:EXAMPLES_A_SIDE] for member in (True, False)]
        if not all(sides):
            one_sided.append(f"{prefix}{task}")
        yield _lesson(release, task, alternated(*sides), queries)
    if cut:
        release.draft.warnings.append(f"only the first {MOST_QUERIES} test scenes are asked, in tasks {listed(cut)}")
    if one_sided:
        release.draft.warnings.append(
            f"the labelled scenes are all on one side of the rule in tasks {listed(one_sided)}"
        )


def _lesson(release: Release, task: int, examples: list[KandyScene], queries: list[KandyScene]) -> _Lesson:
    def shown(scene: KandyScene, label: str) -> Exhibit:
        return Exhibit(label=label, text=scene.text, image=release.picture(scene.picture))

    # Ordered by the pictures' hashes, since the file's order might give the labels away.
    asked = [(scene, shown(scene, f"Does this scene fit rule {task}")) for scene in queries]
    return _Lesson(
        f"{task:02}",
        tuple(shown(scene, f"{'Fits' if scene.member else 'Does not fit'} rule {task}") for scene in examples),
        sorted(asked, key=lambda query: query[1].image or ""),
    )


def _items(lessons: list[_Lesson], prefix: str) -> Iterator[Item]:
    last = len(lessons) - 1
    reviews = {math.ceil(last * review / REVIEWS) for review in range(1, REVIEWS + 1)}
    for stage, newest in enumerate(lessons):
        background = tuple(lesson.examples for lesson in lessons[:stage])
        for taught in range(0 if stage in reviews else stage, stage + 1):
            lesson = lessons[taught]
            tags = {"task": prefix + lesson.name, "stage": prefix + newest.name}
            if taught < last:  # the last task is measured once, so it belongs to neither side of the comparison
                tags["measured"] = "when taught" if stage == taught else "at the end" if stage == last else "in between"
            for index, (scene, exhibit) in enumerate(lesson.queries):
                task = Task(
                    id=f"{prefix}task{lesson.name}-stage{newest.name}-{index}",
                    family="kandy",
                    group=f"{prefix}task{lesson.name}",
                    tags=tags,
                    prompt=PROMPT,
                    background=background,
                    demonstrations=tuple((example,) for example in newest.examples),
                    query=(exhibit,),
                    contract=CONTRACT,
                    quality=QUALITY,
                )
                yield Item(task, key_for(scene.member), {"picture": "/".join(scene.picture.parts[-3:])})
