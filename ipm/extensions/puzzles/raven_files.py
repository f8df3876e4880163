"""Reading one RAVEN problem: its `.xml` describes the panels and rules, and its `.npz` has the pictures and answer."""

import io
import json
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from ipm.errors import InputError
from ipm.extensions.puzzles.release import Release

TYPES = ("triangle", "square", "pentagon", "hexagon", "circle")
# Each attribute's least and greatest value. Types and sizes count from 1, so that sums of sizes are plain sums.
SCALES = {"type": (1, len(TYPES)), "size": (1, 6), "color": (0, 9)}
CONTEXT, CHOICES = 8, 8

_UNIFORM = "3"  # the level of Uniformity at which a panel's shapes are all alike
_MOST_ARRAY_BYTES = 32 * 2**20
_RULES = ("Constant", "Progression", "Arithmetic", "Distribute_Three")


class PanelShape(NamedTuple):
    slot: int  # from 1, in reading order
    type: int
    size: int
    color: int


@dataclass(frozen=True)
class PanelPart:
    """One part of the panel, such as its left half, with rules of its own."""

    name: str
    layout: str
    slots: int
    uniform: bool
    rules: dict[str, str]  # by attribute, as the file names both
    panels: list[list[PanelShape]]  # the eight that are shown, then the right answer


def read_problem(release: Release, arrays: Path) -> tuple[list[PanelPart], NDArray[np.uint8]]:
    """Its parts, and the pictures of the eight panels that are shown."""
    pictures, target = _arrays(release.content(arrays), arrays)
    description = arrays.with_suffix(".xml")
    try:
        root = ElementTree.fromstring(release.text(description))
        return _components(root, target), pictures
    except ElementTree.ParseError as error:
        raise InputError(f"{description}: not valid XML ({error}); unpack the release again") from None
    except KeyError as error:
        raise InputError(f"{description}: an element lacks its attribute {error}; unpack the release again") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{description}: not a RAVEN problem ({error}); unpack the release again") from None


def _arrays(content: bytes, path: Path) -> tuple[NDArray[np.uint8], int]:
    if not (arrays := read_arrays(content, "image", "target")):
        raise InputError(f"{path} lacks plain arrays named image and target; unpack the release again")
    image, target = arrays
    if (
        image.dtype != np.uint8
        or image.ndim != 3
        or len(image) != CONTEXT + CHOICES
        or not 8 < image.shape[1] == image.shape[2]
    ):
        raise InputError(f"{path}: image is not {CONTEXT + CHOICES} square grey panels; unpack the release again")
    if target.size != 1 or target.dtype.kind not in "iu" or not 0 <= target.item() < CHOICES:
        raise InputError(f"{path}: target is not a number from 0 to {CHOICES - 1}; unpack the release again")
    return image[:CONTEXT], target.item()


def read_arrays(content: bytes, *names: str) -> list[NDArray[np.uint8]] | None:
    """The named arrays of an `.npz` file. None if one is missing, damaged, pickled or too large."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = [archive.getinfo(f"{name}.npy") for name in names]
            if any(member.file_size > _MOST_ARRAY_BYTES for member in members):
                return None
            return [np.lib.format.read_array(archive.open(member), allow_pickle=False) for member in members]
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, MemoryError, RuntimeError):
        return None


def _components(root: ElementTree.Element, target: int) -> list[PanelPart]:
    panels = [panel.findall("Struct/Component") for panel in root.findall("Panels/Panel")]
    groups = root.findall("Rules/Rule_Group")
    if len(panels) != CONTEXT + CHOICES:
        raise ValueError(f"it has {len(panels)} panels, not {CONTEXT + CHOICES}")
    if not groups or any(len(panel) != len(groups) for panel in panels):
        raise ValueError("its panels' components do not match its groups of rules")
    kept = [*panels[:CONTEXT], panels[CONTEXT + target]]
    return [_component([panel[index] for panel in kept], group) for index, group in enumerate(groups)]


def _component(panels: list[ElementTree.Element], group: ElementTree.Element) -> PanelPart:
    layouts = [layout for panel in panels for layout in panel.findall("Layout")]
    if len(layouts) != len(panels):
        raise ValueError("a component does not have one layout")
    slots = json.loads(layouts[0].attrib["Position"])
    rules = {rule.attrib["attr"]: rule.attrib["name"] for rule in group}
    if len(rules) != 4 or not rules.keys() > {"Type", "Size", "Color"} or not set(rules.values()) <= set(_RULES):
        raise ValueError("a component does not have one known rule each for its layout, Type, Size and Color")
    if len(slots) not in (1, 4, 9) or not all(map(len, layouts)):
        raise ValueError("a layout is empty, or does not have 1, 4 or 9 positions")
    return PanelPart(
        name=panels[0].attrib["name"].lower(),
        layout=layouts[0].attrib["name"].lower(),
        slots=len(slots),
        uniform=layouts[0].attrib["Uniformity"] == _UNIFORM,
        rules=rules,
        panels=[sorted(_shape(entity, slots) for entity in layout) for layout in layouts],
    )


def _shape(entity: ElementTree.Element, slots: list[list[float]]) -> PanelShape:
    stated = entity.attrib
    shape = PanelShape(
        slots.index(json.loads(stated["bbox"])) + 1, int(stated["Type"]), int(stated["Size"]) + 1, int(stated["Color"])
    )
    for attribute, (least, greatest) in SCALES.items():
        if not least <= getattr(shape, attribute) <= greatest:
            raise ValueError(f"an entity's {attribute} is out of range")
    return shape
