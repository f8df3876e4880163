import gzip
import json
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipm.analysis.graded import pass_at_k
from ipm.api.grading import grade_replies
from ipm.api.runs import open_run
from ipm.authoring.draft import Item, PackDraft
from ipm.authoring.writing import write_pack
from ipm.errors import InputError
from ipm.scoring.references import Expected, FieldsKey
from ipm.tasks.task import JsonContract, Task
from tests.support.command import ipm

RIGHT, FENCED, WRONG = '{"answer": 7}', '```\n{"answer": 7}\n```', '{"answer": 0}'


def make_suite(folder, groups=(None, None, None), attempts=1, sealed=False):
    contract = JsonContract(schema={"properties": {"answer": {"type": "number"}}})
    tasks = (
        Task(
            id=str(n), family="math", group=group, prompt=f"Task {n}", contract=contract, attempts=attempts, quality=""
        )
        for n, group in enumerate(groups, 1)
    )
    items = [Item(task, FieldsKey(fields={"answer": Expected(value=7)})) for task in tasks]
    return write_pack(folder / "suite", "sevens", PackDraft(items), sealed=sealed).suite


def write_replies(folder, *replies):
    path = folder / "my-model.jsonl"
    path.write_text("".join(json.dumps({"task_id": task, "reply": reply}) + "\n" for task, reply in replies))
    return path


@pytest.fixture
def suite(tmp_path):
    return make_suite(tmp_path)


def test_json_is_one_line_a_reply_and_strays_are_named(suite, tmp_path):
    done = ipm("grade", write_replies(tmp_path, (2, FENCED), ("nine", RIGHT), ("1", RIGHT)), "--suite", suite, "--json")
    assert [json.loads(line) for line in done.out.splitlines()] == [
        {"task_id": "2", "quality": 1, "strict": 0, "format_ok": False, "unsure": False},
        {"task_id": "nine", "quality": None, "strict": None, "format_ok": None, "unsure": None},
        {"task_id": "1", "quality": 1, "strict": 1, "format_ok": True, "unsure": False},
    ]
    assert "1 unknown id, not graded: nine" in done.err
    assert "1 task with no reply, left out of the figures: 3" in done.err


def test_json_says_which_marks_are_unsure(suite, tmp_path):
    replies = write_replies(tmp_path, (1, f"{RIGHT}\n\nWait, I miscounted."))
    assert ipm("grade", replies, "--suite", suite, "--json").json["unsure"] is True


def test_several_replies_give_pass_at_k(suite, tmp_path):
    replies = [(1, RIGHT), (1, WRONG), (1, WRONG), (1, WRONG), (2, WRONG), (2, WRONG)]
    shown = " ".join(ipm("grade", write_replies(tmp_path, *replies), "--suite", suite).out.split())
    assert "1 of 6 replies right" in shown and "pass@1 0.125" in shown and "pass@2 0.250" in shown
    assert "pass@3" not in shown


@given(st.lists(st.booleans(), min_size=1, max_size=8), st.data())
def test_pass_at_k_is_the_share_of_draws_with_a_right_reply(right, data):
    k = data.draw(st.integers(1, len(right)))
    draws = [any(draw) for draw in combinations(right, k)]
    assert pass_at_k(len(right), sum(right), k) == pytest.approx(sum(draws) / len(draws))


def test_any_attempt_is_averaged_within_groups_first(tmp_path):
    suite = make_suite(tmp_path, groups=("a", "a", "b"), attempts=2)
    replies = write_replies(tmp_path, (1, [WRONG, RIGHT]), (2, [WRONG, WRONG]), (3, RIGHT))
    grades = grade_replies(replies, suite=suite, out=tmp_path / "run")
    assert (grades.figures.quality["mean"], grades.figures.any_attempt["mean"]) == (0.5, 0.75)
    assert [row["best_attempt"] for row in grades.rows()] == [1, 0, 1]


def test_code_is_unmeasured_without_the_switch(tmp_path):
    done = ipm("grade", write_replies(tmp_path, ("CODE-001", "def sum_positive(numbers): return 0")), "--json")
    assert done.json == {"task_id": "CODE-001", "quality": None, "strict": None, "format_ok": True, "unsure": False}
    assert "IPM_ALLOW_CODE_EXEC=1" in done.err


def test_a_stored_run_can_be_reported_on_and_is_never_overwritten(suite, tmp_path):
    replies, run = write_replies(tmp_path, (2, RIGHT), (1, FENCED), (2, "\ud83d")), tmp_path / "run"
    grades = grade_replies(replies, suite=suite, out=run)
    summary = open_run(run).summary()
    assert (summary["status"], summary["trials"], summary["method"]["model"]) == ("complete", 3, "my-model")
    assert summary["rungs"]["graded"]["quality"] == grades.figures.quality
    assert summary["rungs"]["graded"]["cost"]["tokens"] is None
    assert "1 task with no reply" in summary["deviations"][0]
    assert (run / "report.html").exists()

    journal = (run / "journal.jsonl").read_bytes()
    assert list(grade_replies(replies, suite=suite, out=run).rows()) == list(grades.rows())
    with pytest.raises(InputError, match="holds another run"):
        grade_replies(write_replies(tmp_path, (2, RIGHT), (1, FENCED), (2, RIGHT)), suite=suite, out=run)
    assert (run / "journal.jsonl").read_bytes() == journal


def test_a_sealed_pack_is_not_graded(tmp_path):
    with pytest.raises(InputError, match="sealed"):
        grade_replies(write_replies(tmp_path, (1, RIGHT)), suite=make_suite(tmp_path, sealed=True))


def test_files_as_people_save_them(suite, tmp_path):
    text = (
        '\ufeff{"Task_ID": 1, "completion": "A: 7", "model": "m"}\r\n\r\n{"id": "2", "reply": "A: 7", "cut_off": true}'
    )
    path = tmp_path / "replies.jsonl.gz"
    path.write_bytes(gzip.compress(text.encode()))
    assert [row["quality"] for row in grade_replies(path, suite=suite).rows()] == [1, 0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no reply"),
        (b"task_id,reply\n1,7\n", "line 1: not JSON Lines"),
        (b'[{"task_id": 1, "reply": "7"}]', "line 1: not JSON Lines"),
        (b'{"task_id": 1, "reply": "7"}\n{"task_id": 2, "rep', "line 2, column .*: not valid JSON"),
        (b'{"task_id": 1, "reply": "7"}\n7', "line 2: not an object"),
        (b'{"task_id": true, "reply": "7"}', "line 1: needs a task_id"),
        (b'{"task_id": 1, "text": "7"}', 'line 1: has no "reply"'),
        (b'{"task_id": 1, "reply": null}', "line 1: the reply is null"),
        (b'{"task_id": 1, "reply": {"answer": 7}}', "line 1: the reply must be the model's text"),
        (b'{"task_id": 1, "reply": ["7", "8"]}', "line 1: 2 attempts, but 1 allows 1"),
        (b'{"task_id": "x", "reply": "7"}', "has no task x; its ids are 1, 2, 3"),
        (b'{"task_id": 1, "reply": "caf\xe9"}', "not UTF-8"),
    ],
)
def test_a_bad_file_is_refused_by_line_and_nothing_is_written(suite, tmp_path, content, message):
    (tmp_path / "replies.jsonl").write_bytes(content)
    with pytest.raises(InputError, match=message):
        grade_replies(tmp_path / "replies.jsonl", suite=suite, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
