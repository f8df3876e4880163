"""Importing a few rows, and scoring replies to them."""

import json
import tempfile
from pathlib import Path

from ipm.api.packs import import_options, import_pack
from ipm.scoring.grader import Grader
from ipm.scoring.references import load_references
from ipm.tasks.suite import load_pack


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def imported(folder, source, sandbox=None, **options):
    """`source` is a file, or rows. The pack must pass its self-test. Gives the import's result, and a grader."""
    suite = Path(tempfile.mkdtemp(dir=folder))
    source = source if isinstance(source, Path) else write_lines(suite / "tasks.jsonl", source)
    made = import_pack(source, "p", suite, options=import_options(options))
    assert not made.selftest.having("failed"), made.selftest.summary()
    pack = load_pack(suite)
    return made, Grader(pack, load_references(pack), sandbox and (lambda: sandbox))
