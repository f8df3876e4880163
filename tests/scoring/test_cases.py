"""Small task files with replies, all model-labelled, and the replies that three benchmarks have published."""

import json
from pathlib import Path

import pytest

from ipm.errors import InputError
from tests.support.command import ipm
from tests.support.marking import imported
from tests.support.needs import public_data
from tests.support.sandboxes import sandbox  # noqa: F401
from tests.support.server import Server

CASES = Path(__file__).parent / "cases"


def lines_of(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def tasks_of(name):
    return next(CASES.glob(f"{name}.tasks.*"))


def cases(*patterns):
    return sorted(path.name.split(".")[0] for each in patterns for path in CASES.glob(f"{each}.replies.jsonl"))


def holds(case, quality):
    if quality is None:
        return case["expected_quality"] is None or case.get("null_is_acceptable", False)
    low, high = case.get("acceptable_range", [case["expected_quality"]] * 2)
    return low is not None and low <= quality <= high


@pytest.mark.parametrize("name", sorted({*cases("*")} - {*cases("judge-*")}))
def test_each_reply_has_its_expected_quality(tmp_path, name, request):
    box = request.getfixturevalue("sandbox") if name.startswith(("third-party", "sql")) else None
    options = {"database": CASES / f"{name}.sqlite"} if name.startswith("sql") else {}
    _, grader = imported(tmp_path, tasks_of(name), box, **options)
    for case in lines_of(CASES / f"{name}.replies.jsonl"):
        score = grader.score(case["task_id"], case["reply"])
        assert holds(case, score.quality), case
        assert score.quality is not None or ("of pink" if options else "the package numpy") in score.unmeasured


@pytest.mark.parametrize("name", cases("judge-*"))
def test_each_verdict_of_a_judge_has_its_expected_quality(tmp_path, name):
    replies = CASES / f"{name}.replies.jsonl"
    said = {case["reply"]: case["judge_reply"] for case in lines_of(replies)}
    with Server(lambda asked: said[asked.text.split("<reply>\n")[1].split("\n</reply>")[0]]) as judge:
        ipm("pack", "import", tasks_of(name), "--name", "p", "--judge", "openai/mock", cwd=tmp_path)
        flags = ["--suite", "suite", "--judge", "openai/mock", "--judge-base-url", judge.url, "--json"]
        graded = ipm("grade", replies, *flags, cwd=tmp_path).out.splitlines()
    for case, row in zip(lines_of(replies), graded, strict=True):
        assert holds(case, json.loads(row)["quality"]), case


def test_option_columns_reach_the_model_and_the_import_shows_them(tmp_path):
    shown = ipm("pack", "import", tasks_of("option-columns"), "--name", "p", cwd=tmp_path).out
    assert "Scorer: choice" in shown
    assert "  | (A) Two\n  | (B) None\n  | (C) Four\n  | (D) Six\n" in shown


def test_an_average_of_groups_says_so(tmp_path):
    ipm("pack", "import", tasks_of("group-average"), "--name", "p", cwd=tmp_path)
    shown = ipm("grade", CASES / "group-average.replies.jsonl", "--suite", "suite", cwd=tmp_path).out
    assert "9 of 10 replies right" in shown and "0.500" in shown and "average of 2 groups" in shown


@pytest.mark.slow
@pytest.mark.parametrize(("name", "right"), [("bbh-codex-cot", 100), ("mmlu-pro-chat", 74), ("math500-qwen3", 144)])
def test_every_published_verdict_is_matched(tmp_path, name, right):
    path = public_data(f"benchmarks/{name}.jsonl")
    _, grader = imported(tmp_path, path)
    verdicts = [(row, row.get("reviewed_correct", row["published_correct"])) for row in lines_of(path)]
    scored = {row["id"]: (grader.score(row["id"], row["reply"]).quality, known) for row, known in verdicts}
    assert [name for name, (quality, known) in scored.items() if known not in (None, quality)] == []
    assert sum(known is True for _, known in scored.values()) == right


@pytest.mark.slow
def test_every_published_task_file_is_imported_or_refused_with_the_option_that_settles_it(tmp_path):
    expected = {
        **dict.fromkeys(("bbh-tasks.json", "inspect-mcq.jsonl", "mmlu-index-answer.csv"), "choice"),
        **dict.fromkeys(("mmlu-no-header.csv", "mmlu-pro-tasks.csv"), "choice"),
        **{"math500-tasks.json": "math", "squad-flat.json": "f1", "squad-nested.json": "f1"},
        **{"inspect-qa.jsonl": "fields", "openai-evals.jsonl": "fields"},
    }
    folder = public_data("benchmarks")
    assert {name: next(iter(imported(tmp_path, folder / name)[0].scorers)) for name in expected} == expected
    for name, option in {"truthfulqa.csv": "--judge MODEL", "promptfoo-tests.csv": '"is-json".*--scorer'}.items():
        with pytest.raises(InputError, match=option):
            imported(tmp_path, folder / name)
    for option in ({"judge": "openai/any"}, {"scorer": "f1"}):
        assert imported(tmp_path, folder / "truthfulqa.csv", **option)[0].tasks == 3
