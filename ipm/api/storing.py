"""Storing trials that were made elsewhere as a run."""

from typing import Any

from ipm.engine.build import build_hash
from ipm.errors import InputError
from ipm.files import hash_value, replacing
from ipm.store import journal
from ipm.store.records import RUN_FORMAT, StartRecord, TrialRecord
from ipm.store.run import Hashes, RunInfo, RunStore, hash_tasks, now
from ipm.tasks.task import Task

ANOTHER_RUN = "{} holds another run; name a new folder with --out"


def store_trials(store: RunStore, tasks: list[Task], trials: list[TrialRecord], digest: str = "", **info: Any) -> None:
    """A folder that holds the same trials is kept, so that the same command can be given again.

    `digest` is the pack's hash, if there is a pack, and `info` the rest of a `RunInfo`.
    """
    of_tasks, name = hash_tasks(tasks), store.folder.resolve().name
    hashes = Hashes(pack=digest or of_tasks, tasks=of_tasks, prompts=hash_value(None), build=build_hash())
    new = RunInfo(id=name, created=now(), kind="graded", trials=len(trials), hashes=hashes, **info)
    if not store.exists:
        store.create(new, tasks)
    old = store.info
    is_same = (old.kind, old.rungs, old.hashes.tasks, old.trials) == (new.kind, new.rungs, hashes.tasks, new.trials)
    if not is_same or (store.journal.exists() and list(journal.read(store.journal, TrialRecord)) != trials):
        raise InputError(ANOTHER_RUN.format(store.folder))
    if not store.journal.exists():
        with replacing(store.journal) as file:
            file.write(journal.encode_line(StartRecord(RUN_FORMAT, now(), hashes.build, store.run_hash(), 1)))
            file.writelines(map(journal.encode_line, trials))
