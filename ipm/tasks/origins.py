"""The files that a suite's packs were imported from. They hold the answers, so an agent is not given them."""

import os
from pathlib import Path
from typing import Literal

from ipm.files import Document, read_document, write_json

_FILE = ".imported-from.json"


class _Origins(Document):
    format_version: Literal[1] = 1
    paths: tuple[str, ...] = ()  # from the suite's folder


def origins(suite: Path) -> list[Path]:
    return [(suite.resolve() / path).resolve() for path in _read(suite).paths]


def note_origin(suite: Path, source: Path) -> None:
    source, suite = source.resolve(), suite.resolve()
    path = os.path.relpath(source, suite) if source.drive == suite.drive else str(source)
    if path not in (known := _read(suite).paths):
        write_json(suite / _FILE, _Origins(paths=(*known, path)).model_dump())


def _read(suite: Path) -> _Origins:
    return read_document(_Origins, suite / _FILE) if (suite / _FILE).exists() else _Origins()
