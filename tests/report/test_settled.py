"""The answer agrees with the comparisons beneath it, also where they stopped at different tasks."""

import pytest

from benchmarks.simulated import run, simulating, sums
from ipm import open_run
from ipm.report.blocks import Table, written
from ipm.report.sections import run_report
from ipm.store.journal import Journal, encode_line
from ipm.store.records import LookRecord
from tests.support.runs import Played, write_run


def table(summary, title):
    blocks = written([block for section in run_report(summary).sections for block in section.blocks])
    return next(block for block in blocks if getattr(block, "title", "") == title)


def priced(solves):
    return lambda number, rung, *_: Played(float(solves(number, rung)), tokens=100 * (1 + int(rung[1])))


def dropping_a0(folder, solves):
    """A0 is settled and dropped after 20 tasks, and A1 and A2 go on to 300."""
    play = priced(lambda number, rung: rung != "A0" and solves(number, rung))
    store = write_run(
        folder,
        lambda number, rung, *_: None if rung == "A0" and number >= 20 else play(number, rung),
        300,
        "A0..A2",
        until_settled=True,
    )
    journal = Journal(store.journal)
    journal.append(encode_line(LookRecord(20, 60, (("A0", "A1", 2), ("A0", "A2", 1)), ("A0",))))
    journal.close()
    return open_run(folder).summary()


def answer(summary):
    return run_report(summary).opening.findings[0]


def test_of_a_rung_that_is_confirmed_worse_only_the_size_of_the_loss_is_open(tmp_path):
    play = priced(lambda number, rung: number < (50 if rung == "A0" else 58))
    summary = open_run(write_run(tmp_path / "run", play, 100).folder).summary()
    assert summary["overall"]["verdict"] == "improves" and summary["gain"]["low"] < summary["margin"]
    assert answer(summary).endswith(" A0 costs less; too few tasks to tell if it loses over 0.05.")


def test_a_tie_on_the_first_tasks_gives_way_to_a_gain_that_was_confirmed_later(tmp_path):
    summary = dropping_a0(tmp_path / "run", lambda number, rung: rung == "A2" or number < 20 or number % 2)
    assert (summary["tasks"], summary["steps"][1]["verdict"]) == (20, "improves")
    assert answer(summary) == "Use A2: it scores 1.000 for 300 tokens a trial. Every cheaper rung loses over 0.05."


def test_a_lead_on_the_first_tasks_gives_way_to_a_step_that_proved_negligible(tmp_path):
    summary = dropping_a0(tmp_path / "run", lambda number, rung: rung == "A2" or number != 3)
    assert summary["steps"][1]["verdict"] == "negligible"
    assert answer(summary).startswith("Use A1: it scores 0.950 for 200 tokens a trial. It is shown to be within 0.05")


@pytest.mark.parametrize("ladder", ["A0,A1", "factorial"])
def test_every_comparison_that_the_run_waited_for_is_listed(tmp_path, ladder):
    with simulating():
        options = {"ladder": ladder, "control": "vote", "until_settled": True, "margin": 0.5, "k": 1, "dev": True}
        done = run("steady-1", suite=sums(tmp_path, 40), out=tmp_path / "run", **options)
    summary, ledger = done.summary(), done.ledger()
    [section] = [each for each in run_report(summary).sections if each.title == "Every comparison"]
    tables = [block for block in section.blocks if isinstance(block, Table)]
    rows = {row[0]: row[each.header.index("tasks")] for each in tables for row in each.rows}
    [look] = [look for look in ledger.info.looks if any(name.startswith("control/") for name in look.settled)]
    assert rows[f"control to {summary['ladder'][-1]}"] == str(look.groups)
    assert ("think" in rows) == (ladder == "factorial")


def test_two_intervals_for_one_score_are_explained_and_tasks_are_called_different_only_if_they_are(tmp_path):
    title = "Each rung, on every task that it ran"
    even = open_run(write_run(tmp_path / "even", lambda number, *_: number % 2, until_settled=True).folder).summary()
    own, scores = table(even, title), table(even, "Scores")
    assert own.rows[0][2] != scores.rows[0][1] and "betting" in own.header[2]
    assert "allow for the run's repeated looks" in own.note and "do not allow for the looks" in scores.note
    assert "different tasks" not in own.note
    assert "different tasks" in table(dropping_a0(tmp_path / "uneven", lambda *_: 1), title).note
