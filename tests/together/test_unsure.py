"""A verdict never rests on how hard a reply was to read. Every reply here is model-labelled."""

import json

import pytest

from tests.support.command import ipm
from tests.support.marking import write_lines

TIDIES = """
total = int(task.prompt.split()[2]) + 1
return f"Answer: {{total}}" if "tidy" in context.parts else f"I add them up. That gives {{total + {error}}}, I believe."
"""


@pytest.fixture
def tidied(here, run, agent):
    (here / "sums.csv").write_text("question,answer\n" + "".join(f"What is {n} + 1?,{n + 1}\n" for n in range(12)))
    return lambda error: (
        run(*agent(TIDIES.format(error=error), '@ipm.agent(parts=["tidy"])', "base,tidy"), "--out", "run").json
    )


def test_a_rung_that_only_makes_replies_easier_to_read_gets_no_confirmed_gain(here, tidied, other):
    summary = tidied(error=0)
    step = summary["steps"][-1]
    assert (step["delta"]["mean"], step["verdict"], step["hangs_on_unsure"]) == (1, "inconclusive", True)
    assert [rung["unsure"] for rung in summary["rungs"].values()] == [12, 0] and len(summary["unsure"]) == 12
    shown = " ".join(ipm("report", "run", "--full").out.split())
    assert "hangs on 12 replies" in shown and "ipm score run --judge" in shown and "That gives 1, I believe." in shown
    assert "That gives" not in ipm("export", "run", "--public").out
    [compared] = ipm("compare", f"run:{step['from']}", f"run:{step['to']}", "--json").json["comparisons"]
    assert (compared["verdict"], compared["hangs_on_unsure"]) == ("inconclusive", True)
    ipm("compare", f"run:{step['to']}", f"run:{step['from']}", "--fail-on-regression", expect=1)

    other.reply = lambda asked: json.dumps({"reason": "It gives the sum.", "verdict": "PASS"})
    judged = ipm("score", "run", "--judge", "openai/judge", "--judge-base-url", other.url, "--json").json
    assert (judged["steps"][-1]["delta"]["mean"], judged["unsure"], judged["judge"]["calls"]) == (0, [], 12)
    assert all("I believe" in call.text for call in other.calls)
    assert ipm("score", "run", "--json").json["judge"]["calls"] == len(other.calls) == 12
    archive = ipm("seal", "run", "--json").json["archive"]
    [suite] = (here / "trials" / "data").iterdir()
    assert ipm("verify", archive, "--suite", suite, "--json", expect=None).json["checks"]["scores"]["failures"] == 0


def test_a_gain_over_replies_that_hold_no_right_answer_stays_confirmed(tidied):
    summary = tidied(error=100)
    assert (summary["steps"][-1]["verdict"], summary["unsure"]) == ("improves", [])


def test_a_gate_has_a_limit_for_each_score(here):
    write_lines(here / "t.jsonl", [{"question": f"Say {n}.", "answer": n} for n in range(40)])
    (here / "marks.py").write_text("def brief(row, reply):\n    return len(reply) < 5\n")
    ipm("pack", "import", "t.jsonl", "--name", "p")
    for name, form in (("before", "{}"), ("after", "The answer is {}.")):
        write_lines(here / "r.jsonl", [{"task_id": n + 1, "reply": form.format(n)} for n in range(40)])
        ipm("grade", "r.jsonl", "--suite", "suite", "--scorer", "brief=marks.py:brief", "--out", name)
    ipm("compare", "before", "after", "--max-loss", 0.2, "--min-quality", 1)
    for limit in ("--max-loss=brief=0.2", "--min-quality=brief=0.5", "--fail-on-regression"):
        assert "(for brief)" in ipm("compare", "before", "after", "--max-loss", 0.2, limit, expect=1).err
    assert "a score named terse" in ipm("compare", "before", "after", "--max-loss", "terse=0.1", expect=2).err


def test_a_production_log_is_judged_and_reported_as_agreement(here, run, other):
    call = {
        "input": [{"role": "user", "content": "What is 1 + 1?"}],
        "output": {"role": "assistant", "content": "Two."},
    }
    write_lines(here / "log.jsonl", [call])
    other.reply = lambda asked: json.dumps({"verdict": "PASS" if "<right_answer>\nTwo." in asked.text else "FAIL"})
    flags = ["--ladder", "A0", "--judge", "openai/judge", "--judge-base-url", other.url, "--out", "run"]
    assert run(*flags, data="log.jsonl").json["rungs"]["A0"]["quality"]["mean"] == 1
    assert "agreement with production, not correctness" in " ".join(ipm("report", "run").out.split())


LEAKS = """
total = int(task.prompt.split()[2]) + 1
await context.ask("Think. " * 9 * len(context.parts) + task.prompt)
return ("" if "redact" in context.parts or total % 2 else "Ask bob@example.org\\n") + f"Answer: {total}"
"""


@pytest.mark.parametrize("ladder", ["redact,base", "base,redact"])
def test_a_rung_that_loses_on_a_further_score_is_not_recommended(here, run, agent, ladder):
    (here / "sums.csv").write_text("question,answer\n" + "".join(f"What is {n} + 1?,{n + 1}\n" for n in range(100)))
    (here / "marks.py").write_text("def private(row, reply):\n    return '@' not in reply\n")
    flags = [*agent(LEAKS, '@ipm.agent(parts=["redact"])', ladder), "-k", 1, "--dev"]
    assert run(*flags).json["cheapest"]["rung"] == "base"
    found = run(*flags, "--scorer", "private=marks.py:private", "--out", "run").json["cheapest"]
    assert (found["rung"], found["tied"], found["undecided"]) == ("redact", ["redact"], [])
    assert "Use redact" in ipm("report", "run").out


def test_a_cheaper_rung_is_not_ruled_out_by_replies_that_are_only_hard_to_read(here, run, agent):
    (here / "sums.csv").write_text("question,answer\n" + "".join(f"What is {n} + 1?,{n + 1}\n" for n in range(12)))
    body = '\nawait context.ask("Think. " * 9 * len(context.parts) + task.prompt)' + TIDIES.format(error=0)
    found = run(*agent(body, '@ipm.agent(parts=["tidy"])', "base,tidy")).json["cheapest"]
    assert (found["rung"], found["undecided"]) == (None, ["base"])


@pytest.mark.parametrize(("error", "tasks"), [(0, 40), (100, 20)])
def test_a_run_does_not_stop_on_a_gain_that_hangs_on_unsure_marks(here, run, agent, other, error, tasks):
    (here / "sums.csv").write_text("question,answer\n" + "".join(f"What is {n} + 1?,{n + 1}\n" for n in range(40)))
    flags = agent(TIDIES.format(error=error), '@ipm.agent(parts=["tidy"])', "base,tidy")
    summary = run(*flags, "--until-settled", "-k", 1, "--dev", "--out", "run").json
    assert summary["stopping"]["tasks"] == summary["steps"][-1]["tasks"] == tasks
    assert ipm("verify", "run", "--json").json["checks"]["scores"]["status"] == "passed"

    # Had the judge's marks been there, the rule might have decided otherwise. That is no forgery.
    other.reply = lambda asked: json.dumps({"reason": "It hedges.", "verdict": "FAIL"})
    ipm("score", "run", "--judge", "openai/judge", "--judge-base-url", other.url)
    assert ipm("verify", "run", "--json", expect=None).json["checks"]["scores"]["failures"] == 0


def test_a_stop_that_a_judge_leaves_as_it_was_still_verifies(here, run, agent, other):
    (here / "sums.csv").write_text("question,answer\n" + "".join(f"What is {n} + 1?,{n + 1}\n" for n in range(24)))
    body = TIDIES.format(error="100 * (total > 1)")
    flags = agent(body, '@ipm.agent(parts=["tidy"])', "base,tidy")
    assert len(run(*flags, "--until-settled", "-k", 1, "--dev", "--out", "run").json["unsure"]) == 1
    other.reply = lambda asked: json.dumps({"reason": "It gives the sum.", "verdict": "PASS"})
    ipm("score", "run", "--judge", "openai/judge", "--judge-base-url", other.url)
    assert ipm("verify", "run", "--json").json["checks"]["scores"]["status"] == "passed"


def test_grading_takes_the_form_that_the_prompt_asks_for_and_shows_every_score(here):
    write_lines(here / "t.jsonl", [{"question": f"Say {n}.", "answer": n} for n in range(20)])
    write_lines(here / "r.jsonl", [{"task_id": n + 1, "reply": f"Answer: {n}"} for n in range(20)])
    (here / "marks.py").write_text("def brief(row, reply):\n    return len(reply) < 10\n")
    ipm("pack", "import", "t.jsonl", "--name", "p")
    said = " ".join(ipm("grade", "r.jsonl", "--suite", "suite", "--scorer", "brief=marks.py:brief").out.split())
    assert "strict 1.000" in said and "format 1.000" in said and "brief 0.500" in said
