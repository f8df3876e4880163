"""A seeded sample of PGM's files. A regime has 1.42 million, so they are read once, and only the sample is kept."""

import gzip
import hashlib
import heapq
import io
import os
import re
import tarfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from ipm.errors import InputError
from ipm.extensions.puzzles.pictures import SpooledImages

_NAME = re.compile(r"pgm_([\w.-]+)_(train|val|test)_(\d+)\.npz", re.A)
_ARCHIVES = (".tar.gz", ".tgz", ".tar", ".zip")
_MOST_BYTES = 32 * 2**20


class Drawn(NamedTuple):
    regime: str
    split: str
    number: str
    place: str


class Sample:
    """Of each regime, the `size` files whose names hash lowest with the seed. So a folder and its archive give the
    same sample, and a larger sample starts with a smaller one."""

    def __init__(self, size: int, seed: int, split: str) -> None:
        self.splits: set[str] = set()  # all that were seen
        self._size, self._seed, self._split = size, seed, split.lower()
        self._heaps: dict[str, list[tuple[int, Drawn]]] = defaultdict(list)
        self._ranks: set[int] = set()  # a file may be met twice, as when a folder lies beside its archive
        self._contents = SpooledImages()

    def __iter__(self) -> Iterator[tuple[Drawn, bytes]]:
        """Each file drawn. The regimes take turns, so that `--limit` samples them evenly."""
        turns = (pair for heap in self._heaps.values() for pair in enumerate(sorted(heap, reverse=True)))
        return ((drawn, self._contents[drawn.place]) for _, (_, drawn) in sorted(turns))

    def take_from(self, source: Path) -> None:
        if source.is_dir():
            self._from_folder(source)
            return
        try:
            (self._from_zip if source.suffix.lower() == ".zip" else self._from_tar)(source)
        except (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError):
            raise InputError(
                f"{source} is not a whole tar or zip archive; download it again, or name an unpacked folder"
            ) from None

    def _from_folder(self, folder: Path) -> None:
        with os.scandir(folder) as entries:
            for entry in (entry for entry in entries if not entry.name.startswith(".")):
                if entry.is_dir() or entry.name.lower().endswith(_ARCHIVES):
                    self.take_from(Path(entry))
                else:
                    self._offer(folder, entry.name, partial(io.FileIO, entry))

    def _from_zip(self, path: Path) -> None:
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                self._offer(path, name, partial(archive.open, name))

    def _from_tar(self, path: Path) -> None:
        with tarfile.open(path) as archive:
            while member := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]  # or it remembers every one
                if member.isfile():
                    self._offer(path, member.name, partial(archive.extractfile, member))

    def _offer(self, holder: Path, name: str, open_: Callable[[], IO[bytes] | None]) -> None:
        if not (named := _NAME.fullmatch(name.rpartition("/")[2].lower())):
            return
        regime, split, number = named.groups()
        self.splits.add(split)
        rank = -int.from_bytes(hashlib.sha256(f"{self._seed}/{named[0]}".encode()).digest())
        heap = self._heaps[regime]
        if not split.startswith(self._split) or rank in self._ranks or (len(heap) == self._size and rank < heap[0][0]):
            return
        place, file = f"{holder}{os.sep}{name}", open_()
        assert file
        with file:
            content = file.read(_MOST_BYTES + 1)
        if len(content) > _MOST_BYTES:
            raise InputError(f"{place} is far larger than any PGM problem; remove it")
        self._contents[place] = content
        self._ranks.add(rank)
        heapq.heappush(heap, (rank, Drawn(regime, split, number, place)))
        if len(heap) > self._size:
            heapq.heappop(heap)
