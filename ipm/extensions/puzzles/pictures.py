"""Drawing puzzles, checking their pictures, and holding more of them than fit in memory."""

import io
import tempfile
import weakref
from collections.abc import Iterator, MutableMapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from ipm.errors import InputError

# By digit. These are the colours in which ARC is customarily shown.
GRID_COLOURS = {
    "black": "000000",
    "blue": "0074d9",
    "red": "ff4136",
    "green": "2ecc40",
    "yellow": "ffdc00",
    "grey": "aaaaaa",
    "magenta": "f012be",
    "orange": "ff851b",
    "light blue": "7fdbff",
    "maroon": "870c25",
}
CELL_PIXELS = 24
_RULE_COLOUR = "555555"
_GUTTER = 4


def draw_grid(rows: Sequence[Sequence[int]]) -> bytes:
    """Square cells, with a thin line round each so that they can be counted."""
    cells = np.array(rows, dtype=np.uint8).repeat(CELL_PIXELS, axis=0).repeat(CELL_PIXELS, axis=1)
    pixels = np.pad(cells, (0, 1))
    pixels[::CELL_PIXELS] = pixels[:, ::CELL_PIXELS] = len(GRID_COLOURS)
    picture = Image.fromarray(pixels)
    picture.putpalette(bytes.fromhex("".join(GRID_COLOURS.values()) + _RULE_COLOUR))
    return _png(picture)


def draw_matrix(panels: NDArray[np.uint8]) -> bytes:
    """Eight square panels in three rows, with a question mark in place of the ninth."""
    side = panels.shape[1]
    missing = Image.new("L", (side, side), "white")
    ImageDraw.Draw(missing).text((side / 2, side / 2), "?", "black", ImageFont.load_default(side // 2), anchor="mm")
    pitch = side + _GUTTER
    picture = Image.new("L", (3 * pitch + _GUTTER, 3 * pitch + _GUTTER), "black")
    for index, panel in enumerate([*map(Image.fromarray, panels), missing]):
        picture.paste(panel, (_GUTTER + index % 3 * pitch, _GUTTER + index // 3 * pitch))
    return _png(picture)


def draw_choices(panels: NDArray[np.uint8]) -> bytes:
    """Square panels in rows of four, each under its number."""
    side = panels.shape[1]
    label = side // 5
    width, height = side + 4 * _GUTTER, side + label + 2 * _GUTTER
    picture = Image.new("L", (4 * width, -(-len(panels) // 4) * height), "white")
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(label * 3 // 4)
    for index, panel in enumerate(panels):
        left, top = index % 4 * width + 2 * _GUTTER, index // 4 * height + label
        pen.text((left + side / 2, top - label / 2), str(index + 1), "black", font, anchor="mm")
        pen.rectangle((left - 2, top - 2, left + side + 1, top + side + 1), "black")
        picture.paste(Image.fromarray(panel), (left, top))
    return _png(picture)


def _png(picture: Image.Image) -> bytes:
    file = io.BytesIO()
    picture.save(file, "PNG")
    return file.getvalue()


def check_png(content: bytes, path: Path) -> None:
    try:
        Image.open(io.BytesIO(content), formats=["PNG"]).verify()
    except (OSError, SyntaxError, ValueError, IndexError, Image.DecompressionBombError):
        raise InputError(f"{path} is not a whole PNG picture; unpack the release again") from None


class SpooledImages(MutableMapping[str, bytes]):
    """Pictures by name, kept in a temporary file: a full release has gigabytes of them."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as this mapping)
        self._spans: dict[str, tuple[int, int]] = {}
        weakref.finalize(self, self._file.close)

    def __setitem__(self, name: str, png: bytes) -> None:
        self._spans[name] = self._file.seek(0, io.SEEK_END), len(png)
        self._file.write(png)

    def __getitem__(self, name: str) -> bytes:
        start, length = self._spans[name]
        self._file.seek(start)
        return self._file.read(length)

    def __delitem__(self, name: str) -> None:
        del self._spans[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._spans)

    def __len__(self) -> int:
        return len(self._spans)
