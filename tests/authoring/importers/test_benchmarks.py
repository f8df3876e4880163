import json

import pytest

from ipm.authoring.importers import ImportOptions, read_draft
from ipm.authoring.selftest import run_selftest
from ipm.authoring.writing import write_pack
from ipm.scoring.grader import Grader
from ipm.scoring.references import load_references
from tests.support.needs import public_data
from tests.support.sandboxes import sandbox  # noqa: F401

WORD_PROBLEMS = [
    {"question": "How many seeds?", "answer": "40 * 50 = <<40*50=2000>>2,000\n#### 2,000"},
    {"question": "How cold?", "answer": "2 - 5 = -3\n#### -3"},
]
COMPLETION = {
    "task_id": "Own/0",
    "prompt": 'def scramble(text):\n    return text[::-1]\n\n\ndef unscramble(text):\n    """Undo scramble."""\n',
    "entry_point": "unscramble",
    "canonical_solution": "    return scramble(text)\n",
    "test": "def check(candidate):\n    for w in ('a', 'okapi'):\n        assert candidate(scramble(w)) == w\n",
}
ASSERTED = {
    "task_id": 11,
    "prompt": "Write a function for a circle's area.",
    "code": "import math\ndef square(x):\n  return x * x\ndef area(r):\n  return math.pi * square(r)",
    "test_imports": [],
    "test_list": ["assert area(0) == 0", "assert math.isclose(area(1), 3.14159, rel_tol=1e-4)"],
}


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture
def opened(tmp_path, sandbox):  # noqa: F811
    def open_pack(draft):
        pack = write_pack(tmp_path / "suite", "p", draft)
        references = load_references(pack)
        return pack, references, Grader(pack, references, lambda: sandbox)

    return open_pack


def test_gsm8k_keeps_only_the_final_number(read):
    draft = read(lines(*WORD_PROBLEMS), "test.jsonl", source_version="v2")
    assert [(item.task.id, item.task.prompt, item.key.fields["answer"].value) for item in draft.items] == [
        ("1", "How many seeds?", 2000),
        ("2", "How cold?", -3),
    ]
    assert draft.source == "GSM8K (Cobbe et al.), v2"
    assert read(lines(*WORD_PROBLEMS), "test.jsonl", "gsm8k", source_version="v2") == draft


def test_a_row_that_is_not_in_the_benchmarks_form_is_named(refusal):
    plain = {"question": "q", "answer": "4"}
    for rows, line in (([*WORD_PROBLEMS, plain], 3), ([plain, *WORD_PROBLEMS], 1)):
        assert f"line {line}: the answer does not end in" in refusal(lines(*rows), "t.jsonl")
    assert 'lines 1, 2: there is no "prompt"' in refusal(lines(*WORD_PROBLEMS), "t.jsonl", "humaneval")
    assert "line 1: the code cannot be parsed" in refusal(lines(ASSERTED | {"code": "def ("}), "t.jsonl")


def test_humaneval_is_all_or_nothing_and_its_tests_keep_their_own_helpers(read, opened):
    pack, references, scorer = opened(read(lines(COMPLETION), "problems.jsonl"))
    assert run_selftest(pack, references, scorer).ok
    assert "okapi" not in pack.tasks["Own/0"].model_dump_json()
    assert scorer.score("Own/0", "    return text[::-1]\n").quality == 1
    assert scorer.score("Own/0", "def scramble(t):\n    return t\ndef unscramble(t):\n    return t\n").quality == 0


@pytest.mark.parametrize("release", ["sanitized", "full"])
def test_mbpp_shows_one_assert_and_scores_all(read, opened, release):
    row = dict(ASSERTED)
    if release == "full":
        row |= {"text": row.pop("prompt"), "test_setup_code": "", "challenge_test_list": ["assert area(2) == 0"]}
    pack, references, scorer = opened(read(json.dumps([row]) if release == "sanitized" else lines(row), "mbpp.json"))
    task = pack.tasks["11"]
    assert task.contract.function == "area"
    assert task.prompt.startswith(ASSERTED["prompt"]) and task.prompt.endswith("assert area(0) == 0")
    assert "3.14159" not in task.model_dump_json()
    assert run_selftest(pack, references, scorer).ok
    assert scorer.score("11", "def area(r):\n    return 0\n").quality == 0


def test_mbpp_names_the_tasks_whose_tests_need_the_solutions_classes(read):
    code = "class Pair:\n  pass\ndef count(pairs):\n  return len(pairs)"
    row = {"task_id": 12, "text": "Count.", "code": code, "test_list": ["assert count([Pair()]) == 1"]}
    draft = read(lines(ASSERTED, row), "mbpp.jsonl")
    assert [item.task.id for item in draft.items] == ["11"]
    assert draft.warnings[0].startswith("left out 1 task") and draft.warnings[0].endswith(": 12")


@pytest.mark.parametrize(
    ("name", "count", "first", "last"),
    [
        ("gsm8k/test.jsonl", 1319, "1", "1319"),
        ("humaneval/HumanEval.jsonl.gz", 164, "HumanEval/0", "HumanEval/163"),
        ("mbpp/sanitized-mbpp.json", 427, "2", "809"),
    ],
)
@pytest.mark.slow
def test_the_published_files_are_recognised_and_imported_whole(name, count, first, last):
    draft = read_draft(public_data(name), None, ImportOptions())
    assert (len(draft.items), draft.items[0].task.id, draft.items[-1].task.id) == (count, first, last)
    assert draft.warnings == []


def test_split_picks_mbpps_rows_and_is_never_ignored(read, refusal):
    rows = lines(*(ASSERTED | {"task_id": number} for number in (10, 11, 510, 511)))
    assert [item.task.id for item in read(rows, "mbpp.jsonl", split="test").items] == ["11", "510"]
    assert "choose --split from" in refusal(rows, "mbpp.jsonl", split="dev")
    assert "has no splits" in refusal(lines(*WORD_PROBLEMS), "t.jsonl", split="test")
    assert "has no splits" in refusal("question,answer\nx,1\n", split="test")
