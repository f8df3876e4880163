"""`--data`: a file of tasks, or a DataFrame, imported on the way to a run."""

import json
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from ipm.answers.reader import READER_VERSION
from ipm.api.packs import import_options, import_pack
from ipm.errors import CheckFailed, InputError
from ipm.experiment.importing import Importing
from ipm.experiment.options import Options
from ipm.experiment.settings import FOR_A_WORKSPACE, RUNS
from ipm.files import Document, hash_file, read_document, write_json
from ipm.tasks.manifest import MANIFEST
from ipm.tasks.origins import note_origin
from ipm.text import plural

IMPORTS = RUNS / "data"
_PASSED = f".passed-with-reader-{READER_VERSION}"  # an empty file in a suite whose every task passed its self-test
_READING = ".reading.json"


class _Reading(Document):
    """The options that gave a suite, for reading the next edition of its file in the same way."""

    format_version: Literal[1] = 1
    importing: Importing
    scorer: str | None  # "own" for any of the user's own


def read_as_before(suite: Path | None, options: Options, notify: Callable[[str], None]) -> Options:
    """The options that made this suite from a file, where `options` do not replace them."""
    if not (suite and (suite / _READING).exists()):
        notify("That run does not record how its tasks were imported, so give any options for reading --data again.")
        return {}
    was = read_document(_Reading, suite / _READING)
    before: Options = was.importing.model_dump(exclude_defaults=True)
    if "scorer" in options or "judge" in options or not was.scorer:
        return before
    if was.scorer == "own" or ":" in was.scorer:  # a suite is data, and never names code
        raise InputError("that run was marked by your own scorer; name it again with --scorer FILE.py:NAME")
    return before | {"scorer": was.scorer}


def imported(options: Options, notify: Callable[[str], None]) -> Options:
    """The same options, with a suite in place of `data`. Equal data gives the same suite, so its run is found again."""
    if "suite" in options or "pack" in options:
        raise InputError("--data names the tasks itself; leave out --suite and --pack")
    IMPORTS.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".importing-", dir=IMPORTS) as scratch:
        data = options["data"]
        source = Path(data) if isinstance(data, str | Path) else _written(data, Path(scratch) / "data.jsonl")
        name = re.sub(r"[^A-Za-z0-9_-]+", "-", source.name.partition(".")[0]).strip("-_")[:40] or "data"
        written, how = Path(scratch) / "suite", import_options(options)
        made = import_pack(
            source,
            name,
            written,
            format=options.get("format"),
            options=how,
            sandbox=options.get("sandbox", "auto"),
            notify=notify,
            has_passed=lambda: (_home(written, name) / _PASSED).exists(),
            workspace_options={name: options[name] for name in FOR_A_WORKSPACE if name in options},
            is_for_a_run=True,
        )
        if failed := made.selftest.having("failed"):
            raise CheckFailed(
                f"{source}: {plural(len(failed), 'task')} would be misjudged, such as {failed[0].id} "
                f"({failed[0].reasons[0]}); `ipm pack import` lists them all"
            )
        suite = _home(written, name)
        if not suite.exists():
            made.suite.rename(suite)
            notify(f"Imported {plural(made.tasks, 'task')} into {suite}.")
            for line in made.preview():
                notify(line)
        note_origin(suite, source)
        write_json(suite / _READING, _reading(options, how.scorer).model_dump(mode="json"))
        if made.selftest.results and made.selftest.ok:
            (suite / _PASSED).touch()
        if (not_run := made.selftest.having("not_run")) and any(":" in scorer for scorer in made.scorers):
            notify(f"Warning: on a made-up reply to {not_run[0].id}, {not_run[0].reasons[0]}.")
    return {name: value for name, value in options.items() if name not in ("data", *Importing.model_fields)} | {
        "suite": suite
    }


def _reading(options: Options, scorer: object) -> _Reading:
    given = {name: options[name] for name in Importing.model_fields if name in options}
    if given.get("database"):
        given["database"] = Path(given["database"]).resolve()
    return _Reading(importing=Importing(**given), scorer=scorer if isinstance(scorer, str | None) else "own")


def _home(suite: Path, name: str) -> Path:
    return IMPORTS / f"{name}-{hash_file(suite / MANIFEST)[:12]}"


def _written(frame: Any, file: Path) -> Path:
    if not hasattr(frame, "notna"):
        raise InputError(f"data is a {type(frame).__name__}; give a file's path or a pandas DataFrame")
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    lines = (
        json.dumps(row, default=lambda cell: cell.tolist() if hasattr(cell, "tolist") else str(cell)) for row in rows
    )
    file.write_text("\n".join(lines))
    return file
