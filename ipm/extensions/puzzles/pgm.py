"""PGM: choose the panel that completes a matrix. The release has only pictures, and no description of them."""

import hashlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ipm.authoring.draft import Item, PackDraft, object_contract
from ipm.authoring.importers.options import ImportOptions
from ipm.errors import InputError
from ipm.extensions.puzzles.pgm_files import Drawn, Sample
from ipm.extensions.puzzles.pictures import SpooledImages, draw_choices, draw_matrix
from ipm.extensions.puzzles.raven_files import CHOICES, CONTEXT, read_arrays
from ipm.scoring.references import Expected, FieldsKey
from ipm.tasks.task import Exhibit, Task
from ipm.text import listed

DEFAULT_SAMPLE = 1000
PROMPT = (
    "A matrix has three rows of three panels, and its last panel is missing. Which of the eight numbered choices "
    "completes it?\nThe panels hold shapes and lines. Along every row, or down every column, one to four rules hold. "
    "A rule concerns the shapes' color, number, position, size or type, or the lines' color or type. It is a "
    "progression; or the third panel is the XOR, the OR or the AND of the first two; or the same three values appear "
    "in some order. Whatever follows no rule is a distraction."
)
CONTRACT = object_contract({"choice": {"type": "integer", "minimum": 1, "maximum": CHOICES}})
_SIDE = 160
_RELATIONS = ("progression", "XOR", "OR", "AND", "consistent_union")  # the last five columns of meta_matrix


def read_pgm(path: Path, options: ImportOptions) -> PackDraft:
    if not path.exists():
        raise InputError(f"{path} does not exist; name a PGM archive, or the folder that it unpacks to")
    size, seed = options.sample or DEFAULT_SAMPLE, options.seed or 0
    sample = Sample(size, seed, options.split or "")
    sample.take_from(path)
    draft, digest = PackDraft(images=SpooledImages()), hashlib.sha256()
    for drawn, content in sample:
        digest.update(content)
        draft.items.append(_item(draft, drawn, content))
    if not sample.splits:
        raise InputError(f"{path} holds no file named like PGM_neutral_test_0.npz; name a PGM archive or its folder")
    if not draft.items:
        splits = listed(sorted(sample.splits))
        raise InputError(f"{path} has no split named {options.split}; choose --split from: {splits}")
    draft.description = "PGM: choose the missing panel of a matrix. Run it with --encoding image."
    draft.source = (
        f"PGM, {options.source_version or 'version not stated'}, at most {size:,} of each regime by seed {seed}, "
        f"content sha256:{digest.hexdigest()[:16]}"
    )
    return draft


def _item(draft: PackDraft, drawn: Drawn, content: bytes) -> Item:
    panels, target, rules = _arrays(content, drawn.place)
    relations = [name for column, name in enumerate(_RELATIONS, -len(_RELATIONS)) if rules[:, column].any()]
    task = Task(
        id=f"{drawn.regime}-{drawn.split}-{drawn.number}",
        family="pgm",
        tags={
            "regime": drawn.regime,
            "split": drawn.split,
            "relation": "+".join(relations) or "none",
            "rules": str(rules.any(axis=1).sum()),
        },
        prompt=PROMPT,
        query=(
            Exhibit(label="Matrix", image=draft.add_image(draw_matrix(panels[:CONTEXT]))),
            Exhibit(label="Choices", image=draft.add_image(draw_choices(panels[CONTEXT:]))),
        ),
        contract=CONTRACT,
        quality="1 if the choice is right, else 0.",
    )
    return Item(task, FieldsKey(fields={"choice": Expected(value=target + 1)}))


def _arrays(content: bytes, place: str) -> tuple[NDArray[np.uint8], int, NDArray[np.uint8]]:
    def wrong(what: str) -> InputError:
        return InputError(f"{place}: {what}; download the release again")

    if not (arrays := read_arrays(content, "image", "target", "meta_matrix")):
        raise wrong("it lacks plain arrays named image, target and meta_matrix")
    image, target, rules = arrays
    shapes = ((_SIDE, _SIDE, CONTEXT + CHOICES), (CONTEXT + CHOICES, _SIDE, _SIDE))
    if image.shape not in shapes or image.dtype.kind not in "iuf" or not 0 <= image.min() <= image.max() <= 255:
        raise wrong("image is not 160×160×16 values from 0 to 255")
    if target.size != 1 or target.dtype.kind not in "iu" or not 0 <= target.item() < CHOICES:
        raise wrong(f"target is not a number from 0 to {CHOICES - 1}")
    if rules.shape != (4, 12) or rules.dtype.kind not in "biuf":
        raise wrong("meta_matrix is not 4 rows of 12 bits")
    # The stated shape is wrong: the values lie a panel at a time, so a transpose would scramble them.
    return image.reshape(shapes[1]).astype(np.uint8), target.item(), rules
