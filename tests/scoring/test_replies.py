"""`replies.jsonl`: model-labelled replies of the kinds that evaluation tools tend to misjudge."""

import json
from pathlib import Path
from unittest.mock import ANY

import pytest

from ipm.authoring.importers import ImportOptions, read_draft
from ipm.authoring.writing import write_pack
from ipm.scoring.grader import Grader
from ipm.scoring.references import load_references
from tests.support.command import ipm
from tests.support.sandboxes import new_sandbox

CASES = [json.loads(line) for line in Path(__file__).with_name("replies.jsonl").read_text().splitlines()]


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture(scope="module", autouse=True)
def sandbox():
    """Every sandbox here has short time limits, since one reply loops for ever."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ipm.workspaces.guest.SLOWDOWN", 0.25)
        with new_sandbox("wasm") as opened:
            yield opened


@pytest.fixture(scope="module")
def tasks_file(tmp_path_factory):
    rows = [
        {
            "prompt": f"Task {case['id']}",
            **{key: case[key] for key in ("id", "reference", "function", "tests") if key in case},
        }
        for case in CASES
    ]
    return write_lines(tmp_path_factory.mktemp("cases") / "tasks.jsonl", rows)


@pytest.fixture(scope="module")
def pack(tasks_file):
    return write_pack(tasks_file.parent / "suite", "cases", read_draft(tasks_file, None, ImportOptions()))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_each_reply_scores_as_labelled(case, pack, sandbox):
    score = Grader(pack, load_references(pack), lambda: sandbox).score(case["id"], case["reply"])
    assert (score.quality, score.format_ok) == (case["quality"], case["format_ok"]), case["why"]


def test_import_then_grade_gives_the_same_scores(tasks_file, tmp_path):
    ipm("pack", "import", tasks_file, "--name", "cases", "--suite", tmp_path / "suite")
    replies = write_lines(
        tmp_path / "replies.jsonl", [{"task_id": case["id"], "reply": case["reply"]} for case in CASES]
    )
    done = ipm("grade", replies, "--suite", tmp_path / "suite", "--json", IPM_ALLOW_CODE_EXEC="1")
    assert [json.loads(line) for line in done.out.splitlines()] == [
        {
            "task_id": case["id"],
            "quality": case["quality"],
            "strict": case["quality"] * case["format_ok"],
            "format_ok": case["format_ok"],
            "unsure": ANY,
        }
        for case in CASES
    ]
