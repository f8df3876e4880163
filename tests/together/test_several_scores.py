"""A scorer may give a trial several scores, and each gets its own verdicts."""

import pytest

import ipm as api
from tests.support.command import ipm

ANSWERS = """
text = (await context.ask(ipm.statement(task, *context.parts))).text
return text if "privacy" in context.parts else text + " Ada lives at number 7."
"""


@pytest.fixture
def scored(here, run, agent):
    (here / "sums.csv").write_text("question,answer\n" + "".join(f"What is {n} + 1?,{n + 1}\n" for n in range(12)))

    def scored(returned, **more):
        (here / "marks.py").write_text(f"def score(row, reply):\n    return {returned}\n")
        flags = agent(ANSWERS, '@ipm.agent(parts=["privacy", "manners"])', "leave-one-out")
        return run(*flags, "--scorer", "marks.py:score", "--out", "run", **more).json

    return scored


def test_a_part_that_only_another_score_needs_is_credited_on_that_score(scored):
    summary = scored("""{"quality": f"Answer: {row['answer']}" in reply, "discreet": "Ada" not in reply}""")
    found = summary["attribution"]["components"]
    assert [(each["verdict"], each["scores"]["discreet"]["verdict"]) for each in found.values()] == [
        ("inconclusive", "improves"),
        ("inconclusive", "inconclusive"),
    ]
    assert summary["rungs"]["manners"]["scores"]["discreet"]["mean"] == 0
    assert "privacy: Improves discreet by 1.000" in ipm("report", "run").out
    assert api.open_run("run").trials().groupby("rung")["score.discreet"].mean()["privacy"] == 1
    assert ipm("verify", "run", "--scorer", "marks.py:score", "--json").json["scores_checked"]


@pytest.mark.parametrize(
    ("returned", "said"),
    [
        ('{"right": 1}', "none named quality"),
        ('{"quality": 1, "x": 2.0}', "gave 2.0"),
        ('{"quality": 1, "usd": 1}', "'usd'"),
    ],
)
def test_scores_that_cannot_be_used_leave_the_run_unmeasured_with_the_cause(here, run, returned, said):
    (here / "marks.py").write_text(f"def score(row, reply):\n    return {returned}\n")
    assert said in run("--ladder", "A0", "--scorer", "marks.py:score", expect=3).err


MARKS = """
def right(row, reply):
    return f"Answer: {row['answer']}" in reply

def discreet(row, reply):
    return "Ada" not in reply and row["question"].startswith("What")
"""


@pytest.fixture
def named(here, run, agent):
    (here / "sums.csv").write_text("question,answer\n" + "".join(f"What is {n} + 1?,{n + 1}\n" for n in range(12)))
    (here / "marks.py").write_text(MARKS)
    flags = agent(ANSWERS, '@ipm.agent(parts=["privacy"])', "leave-one-out")
    return lambda *scorers, **more: run(*flags, *(f"--scorer={each}" for each in scorers), "--out", "run", **more)


@pytest.mark.parametrize("main", [[], ["marks.py:right"], ["quality=marks.py:right"]])
def test_each_named_scorer_gives_a_score_that_outlives_scoring_again(named, main):
    summary = named(*main, "discreet=marks.py:discreet", "holds=contains").json
    for found in (summary, ipm("score", "run", "--json").json):
        scores = found["attribution"]["components"]["privacy"]["scores"]
        assert (scores["discreet"]["verdict"], scores["holds"]["delta"]["mean"]) == ("improves", 0)
        assert {rung["quality"]["mean"] for rung in found["rungs"].values()} == {1}
    assert ipm("verify", "run", "--json", expect=None).json["checks"]["scores"]["failures"] == 0


@pytest.mark.parametrize(
    ("scorers", "said"),
    [(["match", "f1"], "the score quality twice"), (["usd=f1"], "cannot name a score usd"), (["x=sql"], "choose from")],
)
def test_scorers_that_clash_stop_the_run_before_any_call(named, server, scorers, said):
    assert said in named(*scorers, expect=2).err and not server.calls
