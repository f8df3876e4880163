"""`ipm seal`: check a run, clean it, and refuse it if anything private is left."""

import gzip
import json
import os
import re
import tempfile
from pathlib import Path
from typing import Any

from ipm.analysis.private_text import RIGHT_VALUE
from ipm.errors import CheckFailed, InputError
from ipm.files import FORMAT_VERSION, replacing
from ipm.models.providers.endpoints import key_variables
from ipm.places import folders_in
from ipm.publishing.archive import sha256, write_archive
from ipm.publishing.checks.rescoring import Evaluator
from ipm.publishing.cleaning import clean_copy
from ipm.publishing.verification import Verification, verify
from ipm.redaction import KEY_SHAPES, find_secrets, redacted
from ipm.store.run import RunStore
from ipm.tasks.suite import BUILT_IN, CANARY_PREFIX


def seal(store: RunStore, out: Path, suite: Path | None) -> dict[str, Any]:
    with store.locked(), tempfile.TemporaryDirectory(prefix="ipm-seal-") as temporary:
        # Check first: cleaning writes new digests, which would otherwise cover up an edit.
        found = verify(Evaluator(store, suite, {}), page=False)
        if found.problems:
            raise CheckFailed(f"{store.folder} was not sealed: {found.problems[0]}; `ipm verify` lists every problem")
        _refuse_leaks(store, found)
        copy = clean_copy(store, Path(temporary))
        _refuse_private_text(store, copy)
        out.parent.mkdir(parents=True, exist_ok=True)
        with replacing(out) as file:
            files = write_archive(copy.folder, file).files
            file.flush()
            if out.exists() and (out.is_dir() or sha256(out) != sha256(Path(file.name))):
                raise InputError(f"{out} exists and is something else; remove it, or name another file with --out")
    return {
        "format_version": FORMAT_VERSION,
        "archive": str(out),
        "sha256": sha256(out),
        "files": files,
        "warnings": _warnings(store, found),
    }


def _refuse_leaks(store: RunStore, found: Verification) -> None:
    """Refuse a run that leaked private text.

    A right value alone reveals no more than a right reply does, so such a run is sealed, and keeps its marker.
    """
    for marker in found.audit["markers"] if found.audit else ():
        if marker["kind"] == "private_text" and not marker["description"].endswith(RIGHT_VALUE):
            raise CheckFailed(
                f"{store.folder} was not sealed, since its journal would publish a reference: on {marker['task']}, "
                f"{marker['description']} (call {marker['call']}); stop the leak, and run again"
            )


def _refuse_private_text(store: RunStore, copy: RunStore) -> None:
    operation = store.info.local.operation
    folders_of_code = filter(
        None, [operation.program_dir, *(file.parent for file in store.info.local.scaffolds.values())]
    )
    find_secrets(folders_of_code, key_variables(operation.api_key_env))
    canary, local = CANARY_PREFIX.encode(), _local_folders(store)
    runs_own_code = store.info.settings.model.startswith("command/") or any(r.source_hash for r in store.info.rungs)
    for path in sorted(path for path in copy.folder.rglob("*") if path.is_file()):
        # A task or a model's reply may well make up a key, or speak of /home/user.
        by_user = path.suffix in (".json", ".py")
        sees_home = by_user or (runs_own_code and path == copy.journal)
        folders = _pattern(local | {Path.home()} if sees_home else local - {Path.home()})
        with gzip.open(path) if path.suffix == ".tgz" else path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if canary in line:
                    what = "a private file's canary"
                elif redacted(line) != line or (by_user and KEY_SHAPES.search(line)):
                    what = "an API key or another secret"
                elif folder := folders.search(line):
                    what = f"the local path {folder[0].decode(errors='replace')}"
                else:
                    continue
                name = "an agent's source" if path.suffix == ".py" else path.name
                raise CheckFailed(
                    f"{store.folder} was not sealed: {name}, line {number}, holds {what}, and cannot be changed "
                    "without breaking the record; keep it out of the options, prompts and agents, and run again"
                )


def _local_folders(store: RunStore) -> set[Path]:
    """The folders that the run is known to have touched."""
    local, settings = store.info.local, store.info.settings
    files = filter(None, (local.operation.script, store.folder.resolve(), *local.scaffolds.values()))
    named = map(Path, folders_in(f"{settings.model} {settings.verifier_model}"))
    folders = filter(None, (local.operation.suite, local.operation.program_dir))
    return {BUILT_IN, *folders, *(file.parent for file in files), *named}


def _pattern(folders: set[Path]) -> re.Pattern[bytes]:
    """A folder such as /tmp is on every machine, and tells nothing."""
    names = {str(folder) for folder in folders if folder.is_absolute() and len(folder.parts) > 2}
    spellings = {os.fsencode(each) for name in names for each in (name, json.dumps(name, ensure_ascii=False)[1:-1])}
    return re.compile(b"(?:%s)(?![\\w-])" % (b"|".join(map(re.escape, sorted(spellings))) or b"(?!)"))


def _warnings(store: RunStore, found: Verification) -> list[str]:
    assert found.results and found.audit
    cases = {
        "The run is SYNTHETIC: a script played the model.": store.info.synthetic,
        "The run is incomplete.": found.results["status"] != "complete",
        "The run has no scores; `ipm score` adds them.": not store.scores.exists(),
        "The audit has markers; `ipm verify` lists them.": found.audit["markers"],
        "The archive holds a sealed pack's tasks and replies; give it only to an auditor.": store.info.pack.sealed,
    }
    return [warning for warning, holds in cases.items() if holds]
