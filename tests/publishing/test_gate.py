import json
import shutil

import msgspec
import pytest

from ipm.core.messages import Message
from ipm.publishing.gate import CURVES, inspect
from ipm.scoring.references import load_references
from ipm.store import journal
from ipm.store.records import CallRecord, TrialRecord
from ipm.store.run import RunStore
from ipm.tasks.suite import load_pack
from tests.support.command import ipm
from tests.support.ladders import varied
from tests.support.server import Server

PACK = load_pack()
REFERENCES = load_references(PACK)
replace = msgspec.structs.replace


@pytest.fixture(scope="module")
def gate_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gate") / "run"
    return folder, ipm("gate", "--out", folder, IPM_ALLOW_CODE_EXEC="1").out


def test_it_passes_36_of_36(gate_run):
    assert "Gate passed: 36/36" in gate_run[1]
    assert "SYNTHETIC" in gate_run[1]
    assert "4 abandoned" in gate_run[1]


def test_without_the_switch_it_says_that_12_trials_went_unscored():
    assert "12 trials went unscored; set IPM_ALLOW_CODE_EXEC=1" in ipm("gate").out


def test_every_component_changes_a_trial_that_needs_no_code():
    curves = [curve for (task, _), curve in CURVES.items() if task != "CODE-001"]
    assert all(any(curve[step] != curve[step + 1] for curve in curves) for step in range(5))


def test_another_curve_fails(tmp_path):
    script = tmp_path / "script.json"
    script.write_text((PACK.private_folder / "script.json").read_text().replace("2 * (7 + 4)", "7 + 4"))
    assert "MATH-003 on A4, repeat 0: quality is 0.6, and should be 1" in ipm("gate", "--script", script, expect=1).out


def test_a_real_model_meets_the_same_checks_but_the_curve(tmp_path):
    with Server(varied) as server:
        result = ipm("gate", "--model", "openai/mock", "--base-url", server.url, "--json", cwd=tmp_path).json
    assert (result["ok"], result["synthetic"], result["checks"]) == (
        True,
        False,
        ["candidates", "caps", "leaks", "energy"],
    )


def lose_a_draft(record):
    if isinstance(record, TrialRecord) and record.rung == "A2":
        record.trace.drafts.pop()
    return record


def send(text, task="CODE-001"):
    def leak(record):
        if isinstance(record, CallRecord) and record.task == task:
            return replace(record, request=replace(record.request, messages=(Message("user", text),)))
        return record

    return leak


@pytest.mark.parametrize(
    ("check", "spoil"),
    [
        ("candidates", lose_a_draft),
        ("caps", lambda r: replace(r, rung="A2") if isinstance(r, TrialRecord) and r.rung == "A3" else r),
        ("leaks", send("IPM-PRIVATE-x")),
        ("leaks", send(REFERENCES.by_task["CODE-001"].key.solution)),
        ("leaks", send(str(REFERENCES.by_task["CODE-001"].key.tests[-1].args))),
        ("leaks", send(json.dumps(REFERENCES.by_task["MATH-003"].key.answer), "MATH-003")),
        ("energy", lambda r: replace(r, cost=replace(r.cost, joules=0.0)) if isinstance(r, TrialRecord) else r),
    ],
)
def test_each_check_fails_when_what_it_checks_is_broken(gate_run, tmp_path, check, spoil):
    store = RunStore(shutil.copytree(gate_run[0], tmp_path / "run"))
    records = map(journal.decode_line, store.journal.read_bytes().splitlines())
    store.journal.write_bytes(b"".join(journal.encode_line(spoil(record)) for record in records))
    assert {fault.check for fault in inspect(store, REFERENCES, expect_curve=True).faults} == {check}
