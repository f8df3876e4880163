"""`--control vote`, on a simulated model whose every reply is right four times in ten."""

import zlib

import pytest

import ipm
from tests.support.ladders import calls_of, trials_of
from tests.support.server import Say


def simulated(asked):
    """Wrong replies seldom agree, so a vote helps. Told a hint, it is always right."""
    dice = zlib.crc32(asked.text.encode())
    answer = 1 if "Hint" in asked.text or dice % 10 < 4 else 2 + dice // 10 % 50
    return Say(f'FINAL ANSWER: {{"answer": {answer}}}', tokens_in=100, tokens_out=10)


def asking(last):
    @ipm.agent
    async def solve(task, context):
        await context.gather(*(context.ask(f"Muse {number} on {task.id}") for number in range(4)))
        return (await context.ask(ipm.statement(task, last))).text

    return solve


@pytest.mark.slow
@pytest.mark.parametrize(("last", "beats"), [("Now answer.", False), ("Hint: it is small.", True)])
def test_only_an_agent_that_really_helps_beats_its_control(bench, last, beats):
    bench.server.reply = simulated
    summary = bench.solve(asking(last), tasks=60, ladder="steps", control="vote", price="1,1")
    control = summary["control"]
    assert (control["samples"], control["cost_ratio"]) == (5, pytest.approx(1))
    assert (control["verdict"] == "improves", control["delta"]["mean"] > 0) == (beats, beats)
    quality = {name: rung["quality"]["mean"] for name, rung in summary["rungs"].items()}
    assert control["delta"]["mean"] == pytest.approx(quality["base"] - quality["control"])
    assert summary["ladder"] == ["A0", "base"]
    assert len(calls_of(bench.out)) == 60 * (1 + 5 + 5)
    bench.assert_counts_match(summary)
    told = " ".join(bench.ipm("report", "run", "--full").out.split())
    assert ("base beats a plain vote among 5 samples" in told, "vote of 3" in told) == (beats, True)


def test_a_stop_before_its_size_is_known_loses_nothing_and_the_run_verifies(bench):
    bench.server.reply = simulated
    options = ("--ladder", "A0..A2", "--samples", 3, "--control", "vote")
    assert bench.run(*options, "--max-calls", 12, tasks=12, expect=3).json["control"] is None
    bench.ipm("resume", "run", "--max-calls", 45, expect=3)
    summary = bench.run(*options, "--max-calls", 999).json
    assert (summary["control"]["samples"], summary["control"]["delta"]["mean"]) == (3, 0)  # the very same vote
    assert summary["calls"]["sent"] == 12 * 4
    bench.assert_counts_match(summary)
    checks = bench.ipm("verify", "run", "--suite", "suite", "--json").json["checks"]
    assert [checks[name]["status"] for name in ("hashes", "accounting", "replay", "scores")] == ["passed"] * 4


def test_free_text_gets_no_control_and_is_told_so(bench):
    (bench.folder / "free.csv").write_text("question,answer\nName a colour.,red\n")
    (bench.folder / "my.py").write_text("def score(row, reply):\n    return row['answer'] in reply")
    served = ["--model", "openai/mock", "--base-url", bench.server.url, "--ladder", "A0,A1", "--out", "run"]
    done = bench.ipm("run", *served, "--data", "free.csv", "--scorer", "my.py:score", "--control", "vote", "--json")
    assert ("cannot be put to a vote" in done.err, done.json["control"]) == (True, None)
    assert {rung for _, _, rung in trials_of(bench.out)} == {"A0", "A1"}
