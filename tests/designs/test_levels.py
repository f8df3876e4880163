"""Parts with more levels than off and on."""

import re

import pytest

from ipm.models.gateway.varying import fields_for
from tests.support.command import ipm
from tests.support.workbench import adding

PARTS = '@ipm.agent(parts={"critic": [False, True], "top_k": [3, 5, 20]})'
RETRIEVES = """
words = "Be wrong." if context.levels["top_k"] < 5 else "A passage. " * context.levels["top_k"]
return (await context.ask(ipm.statement(task, words, "Check it." * context.levels["critic"]))).text
"""


@pytest.fixture(autouse=True)
def tasks(here):
    (here / "sums.csv").write_text("question,answer\n" + "".join(f"What is {n} + 1?,{n + 1}\n" for n in range(12)))


def credit(summary):
    return {
        name: (each["delta"]["mean"], each["verdict"]) for name, each in summary["attribution"]["components"].items()
    }


@pytest.mark.parametrize("ladder", ["leave-one-out", "factorial", "steps"])
def test_the_one_level_that_matters_is_credited(run, agent, ladder):
    summary = run(*agent(RETRIEVES, PARTS, ladder), "--out", "run").json
    idle = {} if ladder == "steps" else {"critic": (0, "inconclusive")}
    assert credit(summary) == idle | {"top_k=3": (1, "improves"), "top_k=5": (0, "inconclusive")}
    assert summary["attribution"]["components"]["top_k=5"]["cost"]["tokens"]["mean"] > 30
    assert "What pays: top_k=20 over 3 (+1.000)" in ipm("report", "run").out
    assert ipm("verify", "run", "--run-scaffolds", "--json").json["status"] == "passed"


def test_rungs_are_shown_by_their_difference_from_the_whole(run, agent):
    summary = run(*agent(RETRIEVES, PARTS, "leave-one-out")).json
    assert {name: rung["label"] for name, rung in summary["rungs"].items()} == {
        "A0": "A0",
        "top_k=20": "without critic",
        "critic+top_k=20": "whole agent",
        "critic+top_k=3": "top_k=3",
        "critic+top_k=5": "top_k=5",
    }


def test_levels_can_be_listed_and_replaced(run, agent):
    summary = run(*agent(RETRIEVES, PARTS, "top_k=4,critic"), "--vary", "top_k=4,6").json
    assert [(name, rung["quality"]["mean"]) for name, rung in summary["rungs"].items()] == [
        ("top_k=4", 0),
        ("critic+top_k=6", 1),
    ]


@pytest.mark.parametrize(
    "read", ["sys.argv[1][4:]", "str(__import__('json').loads(os.environ['IPM_LEVELS'])['top_k'])"]
)
def test_a_program_is_told_its_levels(run, program, read):
    flag, line, *_ = program(f"print(ask(input() + ('Be wrong.' if {read} == '3' else {read})))")
    summary = run(flag, line + " --k={top_k}", "--vary", "top_k=3,3.10,20").json
    assert credit(summary) == {"top_k=3": (1, "improves"), "top_k=3.10": (0, "inconclusive")}


@pytest.mark.parametrize(
    ("path", "body", "sent"),
    [
        (
            "chat/completions",
            "messages=[dict(role='user', content=task)], reasoning_effort='medium'",
            '"reasoning_effort":"%s"',
        ),
        ("responses", "input=task, reasoning={'summary': 'auto'}", '"reasoning":{"summary":"auto","effort":"%s"}'),
    ],
)
def test_the_gateway_varies_an_unchanged_programs_effort(run, program, server, path, body, sent):
    def reply(asked):
        return "Answer: 0" if (sent % "low").encode() in asked.body else adding(asked)

    server.reply = reply
    source = f"""
import json, re, urllib.request as web
task, key = input(), dict(authorization="Bearer " + os.environ["OPENAI_API_KEY"])
request = web.Request(os.environ["OPENAI_BASE_URL"] + "/{path}", json.dumps(dict(model="m", {body})).encode(), key)
print(re.search("Answer: [0-9]+", web.urlopen(request).read().decode())[0])
"""
    summary = run(*program(source)[:2], "--vary", "reasoning_effort=low,high").json
    assert credit(summary) == {"reasoning_effort=low": (1, "improves")}
    assert sum((sent % "high").encode() in asked.body for asked in server.calls) == 12


def test_one_steps_model_is_varied_and_priced(run, program, server):
    source = """
user = {"role": "user", "content": input()}
say = lambda role: ask("", messages=[{"role": "system", "content": f"You are the {role}."}, user])
say("Planner"); print(say("writer"))
"""
    flags = ("--vary", "step:planner.model=small,mock", "--price", "10,10", "--route-price", "small=0,0")
    summary = run(*program(source)[:2], *flags, "--ladder", "leave-one-out").json
    went = {
        (found[1], asked.json["model"]) for asked in server.calls if (found := re.search("are the (\\w+)", asked.text))
    }
    assert went == {("Planner", "small"), ("Planner", "mock"), ("writer", "mock")}
    ratio = summary["attribution"]["components"]["step:planner.model=small"]["cost_ratio"]["usd"]["mean"]
    assert ratio == pytest.approx(2, abs=0.1)


def test_a_level_that_changes_nothing_is_pointed_out(run, program):
    summary = run(*program("print(ask(input()))")[:2], "--vary", "topk=3,5").json
    assert "Switching topk changed no request" in " ".join(each["message"] for each in summary["warnings"])


@pytest.mark.parametrize(
    ("parts", "flags", "said"),
    [
        ('{"top_k": 3}', (), "top_k needs a list of two or more levels"),
        ('{"top_k": [3, None]}', (), "top_k needs a list"),
        ('{"top_k": [3, 3]}', (), "the level 3 twice"),
        ("[]", ("--vary", "reasoning_effort=low,high"), "reasoning_effort is no part of your agent"),
        ('{"top_k": [3, 5]}', ("--vary", "top_k=3"), "two or more levels"),
    ],
)
def test_bad_levels_get_one_line(run, agent, parts, flags, said):
    assert said in run(*agent("return ''", f"@ipm.agent(parts={parts})"), *flags, expect=2).err


def test_a_level_and_a_switch_are_told_apart_in_the_default_layout(here, run, agent):
    (here / "marks.py").write_text(
        "def score(row, reply):\n    return {'quality': min(1, len(reply) / 9), 'terse': len(reply) < 5}"
    )
    body = (
        "await context.ask('Hi')\nreturn 'x' * (1 + 4 * context.levels['critic'] + 4 * (context.levels['top_k'] > 3))"
    )
    summary = run(*agent(body, PARTS, "steps"), "--scorer", "marks.py:score", "--out", "run").json
    assert [rung["label"] for rung in summary["rungs"].values()] == ["A0", "base", "whole agent", "top_k=3", "top_k=5"]
    printed = " ".join(ipm("report", "run", "--full").out.split())
    assert re.search(r"What pays: critic \(\+0.444\) and top_k=20 over 3 \(\+0.444\)", printed)
    assert re.search(r"terse contrast .* critic .* top_k=20 over 3 ", printed)
    ipm("compare", "run:whole agent", "run:top_k=3")


def test_a_step_is_named_by_a_whole_word():
    levels = {"step:plan.model": "small", "model": "big"}
    assert [fields_for(levels, prompt)["model"] for prompt in ("You Plan.", "Give an explanation.")] == ["small", "big"]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--vary", "model=small,big"), "give --model openai/big"),
        (("--vary", "top_p=0.5,1", "--param", "top_p=1"), "both set top_p"),
    ],
)
def test_levels_that_contradict_the_model_are_refused_before_any_call(run, program, server, flags, said):
    assert said in run(*program("print(ask(input()))")[:2], *flags, expect=2).err and not server.calls
