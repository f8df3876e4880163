"""A sealed pack runs once for a build and a model. `sealed-uses.json`, at the suite's root, remembers each use."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock

from ipm.engine.setup import Setup
from ipm.errors import InputError
from ipm.files import Document, read_document, write_json
from ipm.places import without_paths
from ipm.publishing.portable import run_identity
from ipm.store.run import RunInfo, RunStore, now
from ipm.tasks.task import Task

USES = "sealed-uses.json"


class Use(Document):
    pack: str
    pack_hash: str
    build: str
    model: str
    time: str
    run_id: str
    run: str  # `run_identity`


class Uses(Document):
    format_version: Literal[1] = 1
    uses: tuple[Use, ...] = ()


@dataclass(frozen=True)
class SealedStore(RunStore):
    """Records the pack's one use when the run's folder is written, so a start that fails does not use it up."""

    setup: Setup

    def check(self) -> None:
        """Raise if another run has used the pack. If none has, a run that is being resumed records the use."""
        with self._uses() as uses:
            info = self.info if self.exists else None
            if self._is_free(uses, info) and info:
                self._take(uses, info)

    def create(self, info: RunInfo, tasks: list[Task]) -> None:
        with self._uses() as uses:
            self._is_free(uses, None)
            super().create(info, tasks)
            self._take(uses, info)

    @property
    def _file(self) -> Path:
        return self.setup.pack.suite / USES

    @property
    def _wanted(self) -> tuple[str, str, str]:
        return self.setup.pack.hash, self.setup.hashes.build, without_paths(self.setup.settings.model)

    @contextmanager
    def _uses(self) -> Iterator[Uses]:
        try:
            with FileLock(self._file.with_name(".sealed-uses.lock")):
                yield read_document(Uses, self._file) if self._file.exists() else Uses()
        except PermissionError:
            raise InputError(
                f"{self._file} cannot be written, and a sealed pack's use must be recorded; make the suite writable"
            ) from None

    def _is_free(self, uses: Uses, own: RunInfo | None) -> bool:
        use = next((use for use in uses.uses if (use.pack_hash, use.build, use.model) == self._wanted), None)
        if use and not (own and use.run == run_identity(own)):
            raise InputError(
                f"the pack {use.pack} is sealed, and {use.model} has had its one run on this build "
                f"({use.run_id}, {use.time[:10]}); if that run is unfinished, `ipm resume` it"
            )
        return use is None

    def _take(self, uses: Uses, info: RunInfo) -> None:
        pack_hash, build, model = self._wanted
        which = {"time": now(), "run_id": info.id, "run": run_identity(info)}
        use = Use(pack=info.pack.name, pack_hash=pack_hash, build=build, model=model, **which)
        write_json(self._file, Uses(uses=(*uses.uses, use)).model_dump(mode="json"))
