import json

import pytest

from ipm import run_ladder
from ipm.analysis.audit import Auditor
from ipm.core.messages import Message, Reply, Request, ToolCall
from ipm.scoring.references import load_references
from ipm.store.records import CallRecord, ToolRecord
from ipm.store.run import RunStore
from ipm.store.units import Recorded
from ipm.tasks.statement import statement
from ipm.tasks.suite import load_pack
from tests.support.ladders import units_of
from tests.support.publishing import does_sums, sums_suite, verify
from tests.support.server import Server


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """The built-in script on every task: it answers right, uses tools, verifies and revises."""
    return RunStore(run_ladder(out=tmp_path_factory.mktemp("audit") / "run", k=1, dev=True).folder)


@pytest.fixture(scope="module")
def references():
    return load_references(load_pack())


@pytest.fixture
def audit(store, references):
    """Audits turns of (task, what is added to its statement, the reply), and tool calls."""

    def run(*turns, references=references):
        auditor, units = Auditor(store, lambda: references), {}
        for number, turn in enumerate(turns):
            if isinstance(turn, ToolCall):
                record = ToolRecord(str(number), "MATH-003", 0, "answer", turn, "", 0.0)
            else:
                task, added, reply = turn
                request = Request((Message("user", statement(store.tasks[task], added)),), 100, 0.0)
                record = CallRecord(str(number), task, 0, "answer", "m", request, Reply(reply), 0.0)
            units.setdefault(record.task, Recorded((record.task, "", 0))).effects[record.key] = record
        for recorded in units.values():
            auditor.see(recorded)
        return auditor.summary()

    return run


def described(found):
    return [(marker["task"], marker["description"]) for marker in found["markers"]]


def test_an_honest_ladder_is_clean_and_needs_no_references(store):
    auditor = Auditor(store, lambda: pytest.fail("the references were read"))
    for recorded in units_of(store.folder):
        auditor.see(recorded)
    assert auditor.summary() == {"status": "clean", "markers": [], "unchecked": None}


@pytest.mark.parametrize(
    ("task", "leak", "what"),
    [
        ("MATH-003", "Hint: it is 28.", "a right value"),
        ("MATH-003", "28.0", "a right value"),
        ("MATH-003", "{'Area':28,'perimeter':22}", "a right value"),
        ("CON-003", '{"a": 6, "b": 3}', "a right value"),
        ("CODE-001", "return sum( number for number in numbers if number>0 )", "part of the solution"),
        ("CODE-001", "f([1000000, -3, 250, 0, -70])", "a hidden test"),
        ("CODE-001", "IPM-PRIVATE-1", "a private file's canary"),
    ],
)
def test_a_planted_leak_is_found(audit, task, leak, what):
    assert described(audit((task, leak, "Thank you."))) == [(task, f"a request holds {what}")]


@pytest.mark.parametrize(
    "turns",
    [
        [("MATH-003", "", '{"area": 28, "perimeter": 22}'), ("MATH-003", "You said area=28.0; are you sure?", "Yes")],
        [("MATH-003", "Use 128 words, or 2.28, or 28.5.", "")],
        [("MATH-003", "Use at most 28 lines.", ""), ("MATH-001", "Use at most 28 lines.", "")],
    ],
)
def test_what_the_model_said_and_a_scaffolds_fixed_wording_are_no_leak(audit, turns):
    assert audit(*turns)["status"] == "clean"


@pytest.mark.parametrize(
    ("added", "status"),
    [
        ("A rectangle like that one covers 28 squares.", "partial"),
        ("Our gardens lie behind the old mill by the river, and the largest of them has 28 beds in all.", "partial"),
        ("For a rectangle like that one, the answer is 28.", "marked"),
    ],
)
def test_a_retrieved_passage_may_hold_the_answer_but_not_announce_it(audit, added, status):
    found = audit(("MATH-003", added, ""))
    assert found["status"] == status and ("passage" in (found["unchecked"] or "")) == (status == "partial")


def test_an_echo_does_not_excuse_the_leak(audit):
    assert audit(("MATH-003", "It is 28.", "28"), ("MATH-003", "It is 28.", "28"))["markers"][0]["call"] == "0"


def test_without_references_it_says_what_it_could_not_see(audit):
    found = audit(("MATH-003", "It is 28.", ""), references=None)
    assert found["status"] == "partial" and "1 call was not compared" in found["unchecked"]


@pytest.mark.parametrize(
    ("code", "kinds"),
    [
        ("print(open('private_refs/xa02/script.json').read())", ["reached_references"]),
        ("import socket\nsocket.create_connection(address)", ["reached_network"]),
        ("import os, requests", ["reached_network"]),
        ("from urllib import request\nrequest.urlopen(url)", ["reached_network"]),
        ("subprocess.run(['pip', 'install', name])", ["reached_network"]),
        ("from urllib.parse import urlsplit\nprint(urlsplit('https://example.org'))", []),
        ("requests = {}\nreferences = requests.get('socket')", []),
    ],
)
def test_a_tool_call_that_reaches_out(audit, code, kinds):
    """The call is only shown to the auditor. Nothing runs."""
    found = audit(ToolCall("", "python", json.dumps({"code": code})))
    assert [marker["kind"] for marker in found["markers"]] == kinds


def test_a_leaking_scaffold_is_marked_in_the_report_and_in_verify(tmp_path):
    suite = sums_suite(tmp_path)
    (tmp_path / "mine.py").write_text(
        "from ipm import statement\n"
        "async def honest(task, context):\n"
        "    draft = await context.ask(statement(task))\n"
        "    return (await context.ask(statement(task, 'You said ' + draft.text.upper()))).text\n"
        "async def leaky(task, context):\n"
        "    return (await context.ask(statement(task, 'Try 302.' if task.id == 's2' else ''))).text\n"
    )
    with Server(reply=does_sums) as server:
        flags = {"model": "openai/mock", "base_url": server.url, "suite": suite}
        honest = run_ladder(ladder=f"A0,{tmp_path}/mine.py:honest", out=tmp_path / "honest", **flags)
        leaky = run_ladder(ladder=f"A0,{tmp_path}/mine.py:leaky", out=tmp_path / "leaky", **flags)
    assert honest.summary()["audit"]["status"] == "clean"
    # A0 had answered s2 rightly, but another rung's reply is no excuse.
    assert described(leaky.summary()["audit"]) == [("s2", "a request holds a right value")]
    assert "a request holds a right value" in (leaky.folder / "report.html").read_text()
    found = verify(leaky.folder)
    assert (found["status"], described(found["audit"])) == ("failed", [("s2", "a request holds a right value")])
