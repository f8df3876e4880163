"""The SQLite files that a table of queries asks about."""

import sqlite3
import zlib
from collections.abc import MutableMapping
from contextlib import closing
from functools import cache
from pathlib import Path

from ipm.authoring.importers.rows import MAX_BYTES, BadRow
from ipm.errors import InputError
from ipm.scoring.scorers.sql import MOST_PACKED_BYTES, stored_name

_SUFFIXES = (".sqlite", ".sqlite3", ".db")


class Databases:
    def __init__(self, source: Path, given: Path | None, files: MutableMapping[str, bytes]) -> None:
        self._given, self._files = given, files
        self._folder = given if given and given.is_dir() else source.parent
        self.stored = cache(self._store)

    def find(self, name: str | None) -> Path:
        if self._given and not self._given.is_dir():
            return self._given
        if name is None:
            found = [path for path in self._folder.iterdir() if path.suffix.lower() in _SUFFIXES]
        else:  # Spider keeps each in database/NAME/NAME.sqlite
            folders = (self._folder, self._folder / name, self._folder / "database" / name)
            paths = (folder / f"{name}{suffix}" for folder in folders for suffix in ("", *_SUFFIXES))
            inside = self._folder.resolve()  # a row cannot pull in a file from elsewhere
            found = [path for path in paths if path.is_file() and path.resolve().is_relative_to(inside)][:1]
        if len(found) != 1:
            raise BadRow("the answer is a query; name its SQLite file with --database, or add --scorer match")
        return found[0]

    def _store(self, path: Path) -> tuple[str, str]:
        """The name of its copy in the pack, and the statements that make its tables."""
        too_large = InputError(f"{path} is over {MOST_PACKED_BYTES // 2**20} MiB when compressed; make a smaller copy")
        try:
            if path.stat().st_size > MAX_BYTES:
                raise too_large
            with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
                wanted = "type IN ('table', 'view') AND name NOT LIKE 'sqlite_%'"
                tables = [sql for (sql,) in database.execute(f"SELECT sql FROM sqlite_master WHERE {wanted}")]
                content = bytearray(database.serialize())
        except (sqlite3.Error, OSError) as error:
            raise InputError(f"{path} cannot be read as an SQLite file ({error}); check --database") from None
        content[18:20] = b"\1\1"  # a copy in memory can have no write-ahead log
        if len(packed := zlib.compress(content)) > MOST_PACKED_BYTES:
            raise too_large
        self._files[stored_name(packed)] = packed
        return stored_name(packed), "The database has these tables:\n\n" + "\n".join(f"{sql};" for sql in tables)
