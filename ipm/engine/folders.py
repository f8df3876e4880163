"""Choosing a run's folder, and holding it."""

import contextlib
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from ipm.engine.design import Design
from ipm.engine.resuming import read_history
from ipm.errors import InputError
from ipm.files import hash_value
from ipm.store.run import RunStore

RUNS = Path("trials")


def default_folder(design: Design) -> Path:
    """The same command's unfinished run, if there is one, so that no call is paid for twice. Else a new folder."""
    identity = [
        design.settings.model_dump(mode="json"),
        design.hashes.model_dump(exclude={"build"}),
        [rung.source_hash for rung in design.rung_infos],
        design.operation.base_urls,
    ]
    model = re.sub(r"[^A-Za-z0-9.]+", "-", design.settings.model.rpartition("/")[2]).strip("-.")[:40]
    ending = f"{model}-{hash_value(identity)[:6]}"
    if earlier := sorted(RUNS.glob(f"*-{ending}")):
        latest = RunStore(earlier[-1])
        if not _is_done(latest):
            return latest.folder
    moment = f"{datetime.now(UTC):%Y%m%d-%H%M%S}"
    folders = (RUNS / f"{moment}{f'.{number}' if number else ''}-{ending}" for number in count())
    return next(folder for folder in folders if not folder.exists())


def _is_done(store: RunStore) -> bool:
    """A run that was stopped while it was being scored has all its trials, but not the report that follows them."""
    if not (store.exists and store.journal.exists() and store.report.exists()):
        return False
    reported = store.report.stat().st_mtime_ns >= store.journal.stat().st_mtime_ns
    return reported and read_history(store).trials == store.info.trials


@contextlib.contextmanager
def holding(folder: Path) -> Iterator[RunStore]:
    """Lock the folder. A new one is removed again if no run came of it."""
    store, existed = RunStore(folder), folder.exists()
    begun = store.exists or store.lock_file.exists()
    if existed and not begun and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} holds something other than a run; name a new or empty folder with --out")
    folder.mkdir(parents=True, exist_ok=True)
    held = False
    try:
        with store.locked():
            held = True
            yield store
    finally:
        if held and not store.exists and not begun:
            with contextlib.suppress(OSError):
                store.lock_file.unlink(missing_ok=True)
                if not existed:
                    folder.rmdir()
