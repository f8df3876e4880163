"""Real models' replies to public benchmarks, against the verdicts published with them."""

import gzip
import json

import pytest

from ipm.api.grading import grade_replies
from ipm.authoring.importers import ImportOptions, read_draft
from ipm.authoring.writing import write_pack
from tests.support.command import ipm
from tests.support.needs import public_data

pytestmark = pytest.mark.slow

GSM8K_RIGHT = {"6b_finetuning": 286, "6b_verification": 515, "175b_finetuning": 458, "175b_verification": 742}
# That study ran each reply's first Python fence. In these two, a later fence corrects it.
FAILED_BY_EXTRACTION = {"HumanEval/120", "HumanEval/154"}


def imported(path, folder):
    return write_pack(folder / "suite", "public", read_draft(path, None, ImportOptions())).suite


@pytest.fixture(scope="module")
def gsm8k(tmp_path_factory):
    """The suite, and for each set of solutions its file of replies and its published verdicts."""
    data, folder = public_data("gsm8k"), tmp_path_factory.mktemp("gsm8k")
    with gzip.open(data / "example_model_solutions.jsonl.gz") as file:
        rows = [json.loads(line) for line in file]
    sets = {}
    for name in GSM8K_RIGHT:
        lines = (json.dumps({"task_id": n, "reply": row[name]["solution"]}) + "\n" for n, row in enumerate(rows, 1))
        (folder / f"{name}.jsonl").write_text("".join(lines))
        sets[name] = folder / f"{name}.jsonl", [row[name]["is_correct"] for row in rows]
    return imported(data / "test.jsonl", folder), sets


@pytest.mark.parametrize("name", GSM8K_RIGHT)
def test_gsm8k_solutions_get_their_published_verdicts(gsm8k, name):
    suite, sets = gsm8k
    replies, verdicts = sets[name]
    grades = grade_replies(replies, suite=suite)
    assert [row["quality"] for row in grades.rows()] == verdicts
    assert grades.figures.right == GSM8K_RIGHT[name]


def test_comparing_graded_runs_gives_the_verifiers_gain(gsm8k, tmp_path):
    suite, sets = gsm8k
    for name in ("6b_finetuning", "6b_verification"):
        grade_replies(sets[name][0], suite=suite, out=tmp_path / name)
    shown = ipm("compare", tmp_path / "6b_finetuning", tmp_path / "6b_verification").out
    assert "0.174 [0.147, 0.200]" in " ".join(shown.replace("+", "").split())


def test_humaneval_chat_replies_keep_every_published_pass(tmp_path, monkeypatch):
    data = public_data("humaneval")
    results = (data / "gpt-4-turbo" / "filtered_samples_gpt.jsonl_results.jsonl").read_text().splitlines()
    published = {row["task_id"] for row in map(json.loads, results) if row["passed"]}
    monkeypatch.setenv("IPM_ALLOW_CODE_EXEC", "1")
    grades = grade_replies(
        data / "gpt-4-turbo" / "samples_gpt.jsonl", suite=imported(data / "HumanEval.jsonl.gz", tmp_path)
    )
    assert len(published) == 144
    assert not grades.unmeasured
    assert {row["task_id"] for row in grades.rows() if row["quality"] == 1} == published | FAILED_BY_EXTRACTION
