"""Small suites, scripts and server behaviours for tests of the ladder."""

import json
import re
import shutil
import zlib

from ipm.authoring.importers import ImportOptions, read_draft
from ipm.authoring.writing import write_pack
from ipm.scoring.scores import read_scores
from ipm.store import journal
from ipm.store.records import TrialRecord
from ipm.store.run import RunStore
from ipm.store.units import Units
from ipm.tasks.manifest import EVERYTHING, MANIFEST
from ipm.tasks.suite import BUILT_IN
from tests.support.server import Say


def small_suite(folder, tasks=1):
    """Tasks T0, T1, ... whose one field, `answer`, is 1."""
    rows = [
        {"id": f"T{n}", "prompt": f"Question {n}: pick a number.", "reference": {"answer": 1}} for n in range(tasks)
    ]
    source = folder / "rows.jsonl"
    source.write_text("".join(json.dumps(row) + "\n" for row in rows))
    write_pack(folder / "suite", "small", read_draft(source, None, ImportOptions()))
    return folder / "suite"


def copy_of_built_in(folder):
    for name in EVERYTHING:
        shutil.copytree(BUILT_IN / name, folder / name)
    shutil.copy(BUILT_IN / MANIFEST, folder)
    return folder


def write_script(folder, *rules):
    path = folder / "script.json"
    path.write_text(json.dumps({"rules": rules}))
    return path


def varied(asked):
    """A model whose every reply is a fixed function of the request, and which goes down every path of the ladder."""
    dice = zlib.crc32(asked.text.encode()) + len(asked.tools)
    if "BEST:" in asked.text:
        return f"BEST: {dice % 3 + 1}"
    if re.search('VERDICT: ACCEPT"? if', asked.text):
        return f"VERDICT: {'ACCEPT' if dice % 2 else 'REJECT'}"
    if "calculator" in asked.tools and dice % 5 == 0:
        return Say(tool_calls=[("calculator", {"expression": f"{dice} % 7"})])
    return f'FINAL ANSWER: {{"answer": {dice % 3}}}'


def trials_of(folder):
    records = journal.read(RunStore.open(folder).journal, TrialRecord)
    return {(trial.task, trial.repeat, trial.rung): trial for trial in records}


def units_of(folder):
    return list(Units.scanned(folder / "journal.jsonl").read_each())


def calls_of(folder):
    """In the journal's order."""
    found = {unit.lines[call.key]: call for unit in units_of(folder) for call in unit.calls if call.role != "preflight"}
    return [found[line] for line in sorted(found)]


def results_of(folder):
    """Everything about a run's trials that must not depend on timing, faults or stops."""
    scores = {(score.task, score.repeat, score.rung): score for score in read_scores(RunStore.open(folder))}
    return {
        key: (scores[key], trial.outcome, trial.submissions, trial.trace, trial.calls, trial.cost.tokens)
        for key, trial in trials_of(folder).items()
    }


def quality(summary, rung="base"):
    return summary["rungs"][rung]["quality"]["mean"]
