"""Choosing a run's folder, and holding it."""

import contextlib
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from ipm.engine.sending.models import servers_of
from ipm.engine.setup import Setup
from ipm.errors import InputError
from ipm.experiment.settings import RUNS
from ipm.files import hash_value
from ipm.store.identity import differences
from ipm.store.run import RunStore


def earlier_runs(model: str) -> Iterator[RunStore]:
    """This model's runs in the default place, newest first. One that cannot be read is passed over."""
    for folder in sorted(RUNS.glob(f"*-{_short(model)}-*"), reverse=True):
        with contextlib.suppress(InputError):
            if (store := RunStore.open(folder)).opening.kind == "ladder":
                yield store


def is_run_of(store: RunStore, setup: Setup) -> bool:
    """Whether this folder holds the run that is asked for."""
    return has_same_servers(store, setup) and not (differences(store.opening, setup) or changed_texts(store, setup))


def changed_texts(store: RunStore, setup: Setup) -> list[str]:
    now = setup.program_texts
    return [name for name, was in store.opening.local.texts.items() if now.get(name) != was]


def has_same_servers(store: RunStore, setup: Setup) -> bool:
    """Two of them may give different models the same name."""
    local = store.opening.local
    if local.servers and local.servers != servers_of(setup.settings, setup.operation):
        return False
    return local.operation.base_urls == setup.operation.base_urls


def new_folder(setup: Setup) -> Path:
    identity = [
        setup.settings.model_dump(mode="json"),
        setup.hashes.model_dump(exclude={"build"}),
        [rung.source_hash for rung in setup.rungs],
        setup.operation.base_urls,
    ]
    ending = f"{_short(setup.settings.model)}-{hash_value(identity)[:6]}"
    # A start that was killed in its preflight has paid for calls, which count towards this one's budget.
    killed = (store for store in map(RunStore, RUNS.glob(f"*-{ending}")) if store.preflight.exists())
    return next((store.folder for store in killed if not store.exists), None) or dated_folder(ending)


def dated_folder(ending: str) -> Path:
    moment = f"{datetime.now(UTC):%Y%m%d-%H%M%S}"
    folders = (RUNS / f"{moment}{f'.{number}' if number else ''}-{ending}" for number in count())
    return next(folder for folder in folders if not folder.exists())


def _short(model: str) -> str:
    return re.sub(r"[^A-Za-z0-9.]+", "-", model.rpartition("/")[2]).strip("-.")[:40]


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
    except KeyboardInterrupt:
        begun |= store.preflight.exists()
        raise
    finally:
        if held and not store.exists and not begun:
            with contextlib.suppress(OSError):
                store.preflight.unlink(missing_ok=True)
                store.lock_file.unlink(missing_ok=True)
                if not existed:
                    folder.rmdir()
