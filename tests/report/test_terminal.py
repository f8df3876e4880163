import re

import pytest

from ipm import open_run
from ipm.core.rung import RungInfo
from ipm.core.trace import Draft, Trace, Vote
from ipm.report.terminal import print_summary
from ipm.report.wording import verdict
from ipm.store.run import Treatment
from ipm.tasks.suite import CANARY_PREFIX
from tests.support.command import ipm
from tests.support.runs import Played, task, write_run


@pytest.fixture
def printed(tmp_path, capsys):
    def show(play, full=False, **options):
        print_summary(open_run(write_run(tmp_path / "run", play, **options).folder).summary(), full)
        return capsys.readouterr().out

    return show


def flat(text):
    return " ".join(text.split())


@pytest.mark.parametrize(
    ("word", "delta", "sentence"),
    [
        ("improves", (0.1736, 0.1468, 0.1999), "Improves quality by 0.174 (95% interval 0.147 to 0.200)."),
        ("worsens", (-0.2, -0.3, -0.1), "Worsens quality by 0.200 (95% interval 0.100 to 0.300)."),
        ("suggestive", (0.2, 0.01, 0.4), "Suggestive: 0.200 (0.010 to 0.400), but it could still be chance."),
        ("inconclusive", (0, -0.0916, 0.0916), "Inconclusive: the data fit a change from -0.092 to 0.092."),
    ],
)
def test_verdicts(word, delta, sentence):
    change = {"verdict": word, "delta": dict(zip(("mean", "low", "high"), delta, strict=True))}
    assert verdict(change, "quality") == sentence


def test_the_full_report_is_ascii_within_80_columns(printed):
    def play(number, rung, *_):
        return Played(float(number < 5 * int(rung[1]) + 3), usd=0.00012345, cost={"joules": 12.5, "flops": 2e12})

    out = printed(play, full=True, ladder="A0..A5", k=3, info={"treatment": Treatment(tools=("calculator",))})
    assert out.isascii() and "\x1b" not in out
    assert max(map(len, out.splitlines())) <= 80
    scores = [
        word for line in out.splitlines()[:16] if line.startswith("A") for word in line.split() if word[:2] == "0."
    ]
    assert {"0.100", "0.267", "0.433", "0.600", "0.767", "0.933"} <= set(scores)
    for label in ("A4 (calculator only)", "Seconds are load-dependent", "share of the metered", "are an estimate"):
        assert label in flat(out)


def test_isolated_seconds_carry_no_label(printed):
    assert "load-dependent" not in printed(lambda *_: 1, full=True, isolate=True)


def test_long_rung_names_lose_no_figure(printed):
    rungs = [RungInfo(name=f"a_rather_long_file_name_{n}.py:solve", components=None) for n in range(5)]
    out = printed(lambda number, rung, *_: number < int(rung[-10]) * 3, info={"rungs": rungs})
    assert max(len(line) for line in out.splitlines() if "ipm report" not in line) <= 80
    for number, rung in enumerate(rungs):
        assert f"{rung.name} 0.{number}00" in flat(out)


def test_marks_come_first_and_users_text_stays_text(printed):
    info = {"synthetic": True, "deviations": ("[bold]k[/bold] \x1b[2J was changed",)}
    out = printed(lambda number, *_: 0 if number else None, dev=True, info=info)
    marks = [line.split(":")[0] for line in out.splitlines()[1:5]]
    assert marks == ["SYNTHETIC", "DEVELOPMENT", "INCOMPLETE", "DEVIATION"]
    assert r"[bold]k[/bold] \x1b[2J was changed" in out
    assert "A1 scores too near 0 to split (no SSR or SDR)" in out


def test_unscored_code_says_how_to_score_it(printed, tmp_path):
    out = printed(lambda number, *_: 1 if number else Played(None, unmeasured="set IPM_ALLOW_CODE_EXEC=1"))
    assert f"  IPM_ALLOW_CODE_EXEC=1 ipm score {tmp_path / 'run'}\n" in out
    assert "the gain would be -0.033 at worst and 0.033 at best" in flat(out)


def test_a_model_that_only_thinks_is_told_about_max_tokens(printed):
    out = printed(lambda *_: Played(0, text="", reply={"finish": "cut_off", "reasoning": "Hmm"}), max_tokens=64)
    assert "spent every token thinking and gave no answer. Raise --max-tokens from 64." in flat(out)


def test_puzzles_state_their_attempts_and_refusals(printed):
    def play(number, *_):
        return Played(0, outcome="refused", reason="ambiguous") if number == 3 else Played(0, second=float(number < 2))

    tasks = [task(n, attempts=2, group=str(n // 3), query=[{"label": "Input", "grid": [[1]]}]) for n in range(4)]
    out = flat(printed(play, full=True, tasks=tasks, ladder="A0"))
    for figure in ("text encoding, 2 attempts", "2 attempts A0 scores 0.333", "0.500 over all", "refused: ambiguous"):
        assert figure in out
    assert "precision@2 A0 67%" in out


def test_a_run_with_nothing_done(printed):
    assert "no result yet" in printed(lambda *_: None, ladder="factorial")


def test_a_plans_comparison_is_tested_alone(printed):
    plan = {"hash": "f" * 64, "created": "2026-01-01", "hypothesis": "Thinking helps.", "comparison": ["A0", "A1"]}
    out = flat(printed(lambda number, rung, *_: number < 7 and rung != "A0", ladder="A0..A5", info={"plan": plan}))
    assert out.index("Planned comparison, A0 to A1: Improves") < out.index("plan ffffffffffff: Thinking helps.")
    assert re.search(r"A1 \+think .*?\] 0 can't tell", out)


def test_an_audit_marker_comes_before_the_figures(printed):
    out = printed(lambda *_: 1, tasks=[task(0, prompt=f"{CANARY_PREFIX}1234")])
    assert out.splitlines()[1].startswith("AUDIT: 1 marker found")
    assert "Audit: T000: " in out


def test_six_rungs_with_much_to_warn_of_fit_25_lines(tmp_path):
    def play(number, rung, repeat, _):
        if number > 27:
            return None if repeat else Played(None, unmeasured="set IPM_ALLOW_CODE_EXEC=1 to run code in the sandbox")
        if number > 24:
            return Played(0, usd=0.001, outcome="cut_off", text="so " * 90, reply={"finish": "cut_off", "model": rung})
        return Played(
            float(number < 4 * int(rung[1]) + 3), tokens=100 * 2 ** int(rung[1]), usd=0.001 * (1 + int(rung[1]))
        )

    folder = write_run(tmp_path / "run", play, ladder="A0..A5", k=3, dev=True, info={"synthetic": True}).folder
    out = ipm("report", folder, expect=3).out
    assert len(out.splitlines()) <= 24  # `ipm run` adds one
    for words in ("per 1,000 trials", "Careful: ", "A5 +loop", "(SSR)", "more warnings", f"ipm resume {folder}"):
        assert words in flat(out)
    whole = flat(ipm("report", folder, "--full", expect=3).out)
    assert all(flat(warning["message"]) in whole for warning in open_run(folder).summary()["warnings"])


def test_the_demo_answers_in_25_lines(tmp_path):
    lines = ipm(
        "run", "--out", tmp_path / "run", "--tasks", "MATH-003,CON-003,CODE-001", "--dev", "-k", 1
    ).out.splitlines()
    assert len(lines) <= 25
    assert sum(line.startswith(("A0 (", "A1 +", "A2 +", "A3 +", "A4 ", "A5 +")) for line in lines) == 6


def test_figures_that_are_exact_or_free_are_not_dressed_up(printed):
    def play(number, rung, *_):
        # A1's gains and losses cancel, but for rounding. A2 is better and cheaper.
        quality = {"A0": (0.1, 0.2, 0.3), "A1": (0.3, 0.0, 0.3), "A2": (1, 1, 1)}[rung][number % 3]
        return Played(quality, tokens=200 if rung == "A1" else 100)

    out = flat(printed(play, full=True, ladder="A0..A2"))
    assert "tokens (SCM) 1 on every task" in out and "is A2's cost over A0's" in out
    assert "costs less" in out and "e-1" not in out


def test_a_vote_is_told_with_its_distinct_answers_and_as_candidates_are_added(printed):
    trace = Trace([Draft(answer, "answer", n, answer) for n, answer in enumerate("abb")], Vote((1, 0), (2, 1)))
    out = flat(printed(lambda *_: Played(1, trace=trace, drafts=(0, 1, 1)), full=True, ladder="A2"))
    assert "one candidate vote ceiling distinct answers" in out and "A2 3 0.667 1.000 1.000 2 " in out
    assert "the vote scores 0.000, 0.000, 1.000." in out


@pytest.mark.parametrize(
    ("tasks", "words"), [(2, "Best so far is A0: "), (2, "Too few tasks to split"), (30, "Use A0: ")]
)
def test_a_few_tasks_give_no_firm_advice(printed, tasks, words):
    assert words in printed(lambda *_: 1, tasks=tasks)


@pytest.mark.parametrize(("lost", "said"), [(1, "On these tasks A0 scored more than A1"), (15, "A0 beats A1")])
def test_a_rung_is_called_better_only_where_that_is_confirmed(printed, lost, said):
    out = flat(printed(lambda number, rung, *_: rung == "A0" or number >= lost))
    assert said in out and ("beats" in out) == ("beats" in said)
