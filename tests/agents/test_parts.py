"""Agents with parts and tools, written as a user would: against the public API alone."""

import json

import pytest

import ipm
from ipm.api.publishing import seal_run
from tests.support import command
from tests.support.ladders import calls_of, small_suite, trials_of, varied, write_script
from tests.support.publishing import statuses, verify
from tests.support.server import Say, Server

SIXTH = '''
import ipm

@ipm.tool
def shout(text: str) -> str:
    """Put text in capitals."""
    return text.upper()

@ipm.agent(parts=[*ipm.ladder.parts, "polish"], tools=[*ipm.ladder.tools, shout])
async def solve(task, context):
    answer = await ipm.ladder(task, context)
    if "polish" in context.parts:
        answer = (await context.use_tool("shout", {"text": answer}, role="polish")).output
    return answer

def score(row, reply):
    return row["word"].upper() in reply
'''


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(tmp_path):
    suite = small_suite(tmp_path)

    def run(source, **options):
        (tmp_path / "my.py").write_text(f"import ipm\n{source}")
        if "model" not in options:
            options["script"] = write_script(tmp_path, {"reply": '{"answer": 1}'})
        return ipm.run_ladder(agent="my.py:solve", suite=suite, k=1, dev=True, out="run", **options)

    return run


def with_parts(parts, body="return (await context.ask(str(context.parts))).text", more=""):
    return f"@ipm.agent(parts={parts!r}{more})\nasync def solve(task, context):\n    {body}\n"


@pytest.mark.parametrize(
    ("ladder", "rungs"),
    [
        (None, ["A0", "base", "a", "a+B", "a+B+c"]),
        ("leave-one-out", ["A0", "B+c", "a+c", "a+B", "a+B+c"]),
        ("factorial", ["A0", "base", "a", "B", "c", "a+B", "a+c", "B+c", "a+B+c"]),
        ("A1,base,c+b", ["A1", "base", "B+c"]),
    ],
)
def test_each_rung_has_its_own_parts_on(run, ladder, rungs):
    done = run(with_parts(["a", "B", "c"]), ladder=ladder)
    assert list(done.summary()["rungs"]) == rungs
    asked = {call.key: call.request.messages[-1].content for call in calls_of(done.folder)}
    for (_, _, rung), trial in trials_of(done.folder).items():
        assert rung[0] == "A" or asked[trial.calls[0]] == str(tuple(rung.split("+")) if rung != "base" else ())
    assert bool(done.summary()["attribution"]) == (ladder in ("leave-one-out", "factorial"))


@pytest.mark.parametrize(
    ("source", "ladder", "message"),
    [
        (with_parts(list("abcdefghi")), "factorial", "at most 8 parts"),
        (with_parts([]), "leave-one-out", "needs an agent with parts"),
        (with_parts(["base"]), None, "cannot name a part"),
        (with_parts(["a+b"]), None, "cannot name a part"),
        (with_parts(["a", "a"]), None, "the part a twice"),
        (with_parts(["a"]), "base,b", "b is no rung"),
        (with_parts(["a"]), "A0..A2", "never runs my.py:solve"),
        (with_parts([], more=", tools=[len]"), None, "len is not a tool"),
        ("solve = 3", None, "is not an agent"),
        ("", None, "defines no solve"),
    ],
)
def test_a_mistake_in_an_agent_is_named_before_any_call(run, tmp_path, source, ladder, message):
    with pytest.raises(ipm.InputError, match=message):
        run(source, ladder=ladder)
    assert not (tmp_path / "run").exists()


def test_an_agent_sets_its_own_request(run):
    schema = {"type": "function", "function": {"name": "lookup", "parameters": {"type": "object", "properties": {}}}}
    asking = f"'Hi', tools=[{schema}], system='Be brief.', temperature=0.5, stop='END', max_tokens=7"
    with Server(varied) as server:
        body = f"return (await context.ask({asking}, response_format={{'type': 'json_object'}})).text"
        run(with_parts([], body), ladder="base", model="openai/mock", base_url=server.url)
    asked = server.calls[-1]
    assert (asked.tools, asked.texts) == (["lookup"], ["Be brief.", "Hi"])
    sent = [asked.json[key] for key in ("temperature", "stop", "max_tokens", "response_format")]
    assert sent == [0.5, ["END"], 7, {"type": "json_object"}]


def test_an_agent_sets_its_own_caps(run):
    done = run(with_parts([], "while True: await context.ask('Again.')", ", max_calls=3"))
    trial = trials_of(done.folder)["T0", 0, "base"]
    assert (trial.outcome, trial.cost.calls) == ("at_cap", 3)


def test_a_tool_is_offered_run_journalled_and_not_run_again_on_a_resume(run, tmp_path):
    source = '''
@ipm.tool
def divide(top: int, by: int = 1) -> float:
    """Divide."""
    with open("ran", "a") as file:
        file.write("x")
    return top / by

@ipm.agent(tools=[divide])
async def solve(task, context):
    calls = (await context.ask("Go.", tools=True)).tool_calls
    results = [await context.use_tool(call.name, call.arguments) for call in calls]
    return (await context.ask(repr([(each.output, each.failed) for each in results]))).text
'''
    wanted = [("divide", {"top": 6, "by": 4}), ("divide", {"top": 1, "by": 0}), ("divide", {"by": 2}), ("python", {})]
    with Server(lambda asked: Say(tool_calls=wanted) if asked.text == "Go." else "1") as server:
        run(source, ladder="base", model="openai/mock", base_url=server.url, max_calls=3)
        assert (tmp_path / "ran").read_text() == "xx" and not trials_of("run")
        assert ipm.resume_run("run", max_calls=9).summary()["status"] == "complete"
    offer, told = server.calls[-2].json["tools"][0]["function"], server.calls[-1].text
    assert (offer["description"], offer["parameters"]["required"]) == ("Divide.", ["top"])
    for words in ("('1.5', False)", "ZeroDivisionError", "top: Field required", '"name" (divide)'):
        assert words in told
    assert (tmp_path / "ran").read_text() == "xx"


def test_an_agent_that_only_calls_the_ladder_makes_the_ladders_own_calls(run):
    source = "@ipm.agent(parts=ipm.ladder.parts, tools=ipm.ladder.tools)\nasync def solve(task, context):\n"
    with Server(varied) as server:
        rung = "think+sample+verify+tools+loop"
        done = run(
            source + "    return await ipm.ladder(task, context)",
            ladder=f"A5,{rung}",
            model="openai/mock",
            base_url=server.url,
        )
    own, wrapped = (trials_of(done.folder)["T0", 0, name] for name in ("A5", rung))
    assert (own.calls, own.trace, own.submissions) == (wrapped.calls, wrapped.trace, wrapped.submissions)


def test_a_sixth_part_a_tool_and_a_scorer_come_from_outside(tmp_path):
    (tmp_path / "my.py").write_text(SIXTH)
    (tmp_path / "words.csv").write_text("question,word\n" + "".join(f"Say it {n} times.,hello\n" for n in range(14)))
    script = write_script(tmp_path, {"role": "check", "reply": "VERDICT: ACCEPT"}, {"reply": "hello"})
    options = ["--data", "words.csv", "--scorer", "my.py:score", "--agent", "my.py:solve", "--script", script]
    options += ["--samples", 2, "-k", 1, "--dev", "--json"]
    step = command.ipm("run", *options, "--out", "steps").json["steps"][-1]
    assert (step["adds"], step["delta"]["mean"], step["verdict"]) == (["polish"], 1, "improves")
    summary = command.ipm("run", *options, "--ladder", "factorial", "--limit", 2, "--out", "run").json
    values = {name: part["delta"]["mean"] for name, part in summary["attribution"]["components"].items()}
    assert values == pytest.approx(dict.fromkeys(ipm.ladder.parts, 0) | {"polish": 1})
    assert len(summary["rungs"]) == 65 and "polish" in (tmp_path / "run" / "report.html").read_text()


def test_an_agents_archive_replays_only_when_asked(run, tmp_path):
    archive = tmp_path / seal_run(run(with_parts(["a"])).folder)["archive"]
    assert statuses(verify(archive, tmp_path / "suite"))["replay"] == "partial"
    found = verify(archive, tmp_path / "suite", run_scaffolds=True)
    assert found["status"] == "passed" and json.dumps(found["results"]["ladder"]) == '["A0", "base", "a"]'
