import msgspec
import pytest

from ipm.api.grading import grade_replies
from ipm.authoring.draft import Item, PackDraft
from ipm.authoring.writing import write_pack
from ipm.core.trace import Draft, Trace
from ipm.scoring.grader import Grader
from ipm.scoring.references import (
    CodeKey,
    Constraint,
    ConstraintsKey,
    Expected,
    FieldsKey,
    HiddenTest,
    References,
    load_references,
)
from ipm.scoring.run_scoring import score_run, trial_scores
from ipm.scoring.scores import Miss, read_scores
from ipm.store import journal
from ipm.store.records import Cost, Submission, TrialRecord
from ipm.store.run import RunStore
from ipm.tasks.task import CodeContract, JsonContract, Task
from ipm.workspaces.base import SandboxFault
from tests.support.sandboxes import sandbox as real_sandbox  # noqa: F401

PAIR = JsonContract(schema={"properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}})
FIELDS = {"a": Expected(value=918273, weight=3), "b": Expected(value=2)}
TESTS = tuple(HiddenTest(args=(n,), expected=2 * n) for n in (0, 564738, 3))
RULES = (
    Constraint(name="a is small", rule={"<=": ["$a", 9]}, fatal=True),
    Constraint(name="b is small", rule={"<=": ["$b", 9]}),
)
KEYS = {
    "weighted": FieldsKey(fields=FIELDS),
    "whole": FieldsKey(fields=FIELDS, all_or_nothing=True),
    "rules": ConstraintsKey(constraints=RULES, solution={"a": 1, "b": 1}),
    "code": CodeKey(tests=TESTS, checks=("assert double(1) == 2",)),
    "all-code": CodeKey(tests=TESTS, all_or_nothing=True),
}
RIGHT = "def double(n):\n    return 2 * n\n"
PARTLY_RIGHT = "def double(n):\n    return [0, 2, 4, 6][n]\n"


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    def task(name, key):
        contract = CodeContract(function="double") if isinstance(key, CodeKey) else PAIR
        return Task(id=name, family="test", prompt=name, contract=contract, quality="see the key")

    items = [Item(task(name, key), key) for name, key in KEYS.items()]
    return write_pack(tmp_path_factory.mktemp("scorer") / "suite", "small", PackDraft(items))


class Watched:
    """The real sandbox, with a count of its uses and faults on demand."""

    def __init__(self, real):
        self.real, self.backend, self.workers, self.check = real, real.backend, real.workers, real.check
        self.calls = self.faults = 0

    def call(self, *arguments):
        self.calls += 1
        if self.calls <= self.faults:
            raise SandboxFault("a worker was lost")
        return self.real.call(*arguments)


@pytest.fixture
def box(real_sandbox):  # noqa: F811
    return Watched(real_sandbox)


def scorer(pack, box=None):
    return Grader(pack, load_references(pack), box and (lambda: box))


@pytest.mark.parametrize(
    ("task", "reply", "quality", "missed"),
    [
        ("weighted", '{"a": 918273, "b": 0}', 0.75, ["b"]),
        ("weighted", '{"b": 2}', 0.25, ["a"]),
        ("whole", '{"a": 918273, "b": 0}', 0, ["b"]),
        ("rules", '{"a": "3", "b": 9}', 1, []),
        ("rules", '{"a": 3, "b": 10}', 0.5, ["b is small"]),
        ("rules", '{"a": 3}', 0.5, ["b is small"]),
        ("rules", '{"a": 10, "b": 1}', 0, ["a is small"]),
    ],
)
def test_json_keys(pack, task, reply, quality, missed):
    score = scorer(pack).score(task, reply)
    assert (score.quality, [miss.part for miss in score.misses]) == (quality, missed)


def test_code_is_scored_by_its_tests_and_nothing_hidden_is_kept(pack, box):
    scores = scorer(pack, box).score_many((task, PARTLY_RIGHT, False) for task in ("code", "all-code"))
    assert [(score.quality, score.sandbox) for score in scores] == [(0.75, box.backend), (0, box.backend)]
    assert scores[0].misses == (Miss("test 2", "raised IndexError"),)
    stored = msgspec.json.encode([*scores, scorer(pack).score("weighted", '{"a": 1}')])
    assert b"564738" not in stored and b"918273" not in stored


def test_without_a_sandbox_even_unreadable_code_is_unmeasured(pack):
    scores = scorer(pack).score_many([("code", RIGHT, False), ("code", "No idea.", False)])
    assert [(score.quality, score.strict, score.format_ok) for score in scores] == [
        (None, None, True),
        (None, None, False),
    ]
    assert all("IPM_ALLOW_CODE_EXEC=1" in score.unmeasured for score in scores)


def test_the_sandbox_is_opened_only_for_code_that_can_run(pack):
    lazy = Grader(pack, load_references(pack), lambda: pytest.fail("opened"))
    assert [lazy.score(task, '{"b": 2}').quality for task in ("weighted", "code")] == [0.25, 0]


def test_equal_programs_run_once_and_keep_their_own_format(pack, box):
    judge = scorer(pack, box)
    scores = judge.score_many([("code", RIGHT, False), ("code", f"```\n# mine\n{RIGHT}```", False)])
    scores.append(judge.score("code", RIGHT))
    assert ([score.strict for score in scores], box.calls) == ([1, 0, 1], 1)


def test_a_sandbox_fault_is_unmeasured_and_not_remembered(pack, box):
    box.faults = 1
    judge = scorer(pack, box)
    first, second = judge.score("code", RIGHT), judge.score("code", RIGHT)
    assert (first.quality, first.format_ok, second.quality) == (None, True, 1)
    assert "a worker was lost" in first.unmeasured


@pytest.fixture
def store(pack, tmp_path):
    """A run whose journal has a trial of each kind, the last with drafts."""
    replies = tmp_path / "replies.jsonl"
    replies.write_bytes(msgspec.json.encode({"task_id": "weighted", "reply": '{"b": 2}'}))
    grade_replies(replies, suite=pack.suite, out=tmp_path / "run")
    store = RunStore.open(tmp_path / "run")
    drafts = [Draft(PARTLY_RIGHT, "answer", 0), Draft(RIGHT, "answer", 1, finish="cut_off"), Draft(RIGHT, "answer", 2)]
    add_trial(store, 0, Trace(drafts))
    return store


def add_trial(store, repeat, trace):
    trial = TrialRecord("code", repeat, "graded", "answered", (Submission(RIGHT),), (), "", Cost(), trace)
    with store.journal.open("ab") as file:
        file.write(journal.encode_line(trial))


def qualities(store):
    return [score.attempts[0].quality for score in read_scores(store)]


def test_a_run_is_scored_with_its_drafts(store, pack, box):
    references = load_references(pack)
    score_run(store, pack, references, lambda: box)
    assert [score.drafts for score in read_scores(store)] == [(), (0.75, 0, 1)]
    assert list(trial_scores(store, pack, references, lambda: box)) == list(read_scores(store))


def test_scoring_without_a_sandbox_keeps_only_code_scores_that_still_hold(store, pack, box):
    references = load_references(pack)
    score_run(store, pack, references, lambda: box)
    add_trial(store, 1, Trace())
    score_run(store, pack, references, None)
    assert qualities(store) == [0.25, 1, None]
    score_run(store, pack, References(references.by_task, "other references"), None)
    assert qualities(store) == [0.25, None, None]


def test_scoring_again_mends_a_damaged_scores_file(store, pack):
    store.scores.write_text("damaged\n")
    score_run(store, pack, load_references(pack), None)
    assert qualities(store) == [0.25, None]
