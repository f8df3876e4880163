"""What the requests say."""

import json

import pytest

import ipm
from ipm.agents.ladder.contracts import closing, worded
from ipm.agents.ladder.prompts import BUILT_IN_PROMPTS
from ipm.answers.reader import read_answer
from ipm.tasks.task import CodeContract, JsonContract, Task, TextContract
from tests.support.ladders import calls_of, small_suite, write_script

CALCULATE = {"name": "calculator", "arguments": {"expression": "3 / 3"}}
INTEGER = {"type": "integer"}
EVERY_PATH = (
    {"role": "verify", "reply": "BEST: 1"},
    {"role": "plan", "reply": "Count."},
    {"tools": True, "step": 0, "tool": CALCULATE},
    {"role": "check", "sample": 0, "reply": "VERDICT: REJECT"},
    {"role": "check", "reply": "VERDICT: ACCEPT"},
    {"sample": 1, "reply": "One and one.\nFINAL ANSWER: 2"},
    {"reply": "Three thirds.\nFINAL ANSWER: 1"},
)


@pytest.fixture
def run(tmp_path):
    suite = small_suite(tmp_path)

    def ran(ladder, *rules, out="run", **options):
        script = write_script(tmp_path, *rules)
        done = ipm.run_ladder(ladder=ladder, suite=suite, script=script, k=1, dev=True, out=tmp_path / out, **options)
        return done.summary(), calls_of(done.folder)

    return ran


def fields(**properties):
    return JsonContract(schema={"type": "object", "properties": properties})


def asked(contract):
    return ipm.statement(worded(Task(id="1", family="f", prompt="Q?", contract=contract, quality="")))


@pytest.mark.parametrize("protocol", ["native", "text"])
def test_the_format_is_said_once_and_last_and_alike_with_tools(run, protocol):
    summary, calls = run("A0..A5", *EVERY_PATH, samples=2, tool_protocol=protocol)
    assert {call.role for call in calls} == {"answer", "verify", "check", "plan", "act"}
    marked = closing(fields(answer={"type": "number"}), BUILT_IN_PROMPTS, marked=True)
    for call in calls[1:]:
        first, last = call.request.messages[0].content, call.request.messages[-1].content
        wants_an_answer = call.role in ("answer", "act")
        assert first.count(marked) == wants_an_answer
        assert last.endswith(marked) == wants_an_answer
        assert "JSON" not in first
    assert any(call.step for call in calls if call.role == "answer")
    assert summary["audit"]["status"] == "clean"


def test_a_check_sees_the_working_and_has_the_rungs_tools(run):
    _, calls = run("think+loop,think+tools+loop", *EVERY_PATH)
    firsts = [call.request for call in calls if (call.role, call.sample, call.step) == ("check", 0, 0)]
    without, with_tools = sorted(firsts, key=lambda request: len(request.tools))
    assert "Three thirds." in without.messages[0].content and not without.tools
    assert "3 / 3\nIt returned:\n1\nThree thirds." in with_tools.messages[0].content and with_tools.tools
    observed = [call.request.messages[-1].content for call in calls if call.role == "check" and call.step]
    assert observed == [f"1\n\n{BUILT_IN_PROMPTS.verdict}"] * 2


@pytest.mark.parametrize(("reply", "format_ok"), [('{"answer": 1}', 0), ("Answer: 1", 1), ("It is **1**.", 0)])
def test_a_reply_is_judged_by_the_format_that_was_asked_of_it(run, reply, format_ok):
    summary, _ = run("A0", {"reply": reply})
    assert [summary["rungs"]["A0"][figure]["mean"] for figure in ("quality", "format_ok")] == [1, format_ok]


def test_a_users_statement_is_the_bare_call(run, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import ipm\nasync def solve(task, context):\n    return (await context.ask(ipm.statement(task))).text\n"
    )
    summary, _ = run(f"A0,{tmp_path / 'mine.py'}:solve")
    assert (summary["calls"]["sent"], summary["calls"]["charged"]) == (1, 2)


def test_a_config_keeps_its_words_and_takes_the_rest_from_the_built_in_prompts(run, tmp_path):
    config = tmp_path / "old.toml"
    config.write_text('[prompts]\nmarker = "@@"\nthink = "Reason, then write $marker."\nverify = "Pick: $answers"\n')
    rules = ({"role": "verify", "reply": "BEST: 1"}, {"sample": 0, "reply": "Hm. @@ 1"}, {"reply": "@@ 2"})
    summary, calls = run("A1,A3", *rules, samples=2, config=config)
    assert 'Reason, then write @@. End with "@@" followed by the number' in calls[0].request.messages[0].content
    assert "Pick: Answer 1:" in calls[-1].request.messages[0].content
    assert summary["rungs"]["A1"]["strict"]["mean"] == 1
    stored = json.loads((tmp_path / "run" / "run.json").read_text())["settings"]["scaffold"]["prompts"]
    assert (stored["verify"], stored["check"]) == ("Pick: $answers", BUILT_IN_PROMPTS.check)


def test_a_shape_is_shown_in_place_of_the_schema_and_a_copy_of_it_is_no_answer():
    contract = fields(
        total=INTEGER,
        grid={"type": "array", "items": {"type": "array", "items": INTEGER | {"minimum": 0, "maximum": 9}}},
        side={"enum": ["left", "right"]},
        name={"type": ["string", "null"]},
    )
    shape = (
        '{"total": <integer>, "grid": [[<integer from 0 to 9>, ...], ...], '
        '"side": <one of "left", "right">, "name": <string or null>}'
    )
    assert shape in asked(contract) and "Schema" not in asked(contract)
    assert read_answer(contract, shape).value is None


def test_what_a_shape_cannot_say_is_not_lost():
    assert '"description": "in cents"' in asked(fields(answer=INTEGER | {"description": "in cents"}))
    own = fields(answer=INTEGER).model_copy(update={"instruction": "Round up."})
    assert "Round up." in asked(own) and '{"answer": <integer>}' in asked(own)
    assert asked(TextContract(form="short", instruction="In French.")) == "Q?\n\nIn French."


def test_every_kind_of_contract_has_its_words():
    kinds = [
        *(TextContract(form=form) for form in ("short", "choice", "math", "sql")),
        *(fields(answer={"type": kind}) for kind in ("number", "boolean", "string", "array")),
        CodeContract(function="f"),
    ]
    for marked in (False, True):
        assert len({closing(contract, BUILT_IN_PROMPTS, marked=marked) for contract in kinds} - {""}) == len(kinds)
    assert asked(TextContract()) == "Q?"
    assert closing(TextContract(), BUILT_IN_PROMPTS, marked=True) == 'End with "FINAL ANSWER:" followed by your answer.'
