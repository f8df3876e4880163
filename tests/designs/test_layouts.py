"""Steps and attribution follow run.json, for any agent's parts."""

from itertools import combinations

import numpy as np
import pytest

from ipm import open_run
from ipm.core.rung import RungInfo
from ipm.core.trace import Draft, Trace, Vote
from ipm.statistics.fixed import changes
from tests.support.runs import Played, write_run

PARTS = ("planner", "retrieval", "tools")  # the last shares a name with a built-in part, and nothing else
BARE, OTHER = RungInfo(name="A0", components=()), RungInfo(name="other.py:solve", components=None)


def rung(*parts):
    return RungInfo(name="+".join(parts) or "base", components=parts, agent="my.py:solve")


def play(number, name, *_):
    """The agent itself solves 3 tasks, and retrieval 12 more. Each part costs 100 tokens."""
    if name in ("A0", OTHER.name):
        return name != "A0"
    return Played(float(number < 3 + 12 * ("retrieval" in name)), tokens=100 + 100 * sum(p in name for p in PARTS))


def summarised(tmp_path, layout, rungs, play=play):
    info = {"rungs": rungs, "agent": "my.py:solve", "parts": PARTS, "layout": layout}
    run = open_run(write_run(tmp_path / "run", play, info=info).folder)
    run.write_report()
    return run.summary()


def shares(summary):
    found = summary["attribution"]["components"].items()
    return {part: (round(s["delta"]["mean"], 9), s["verdict"], round(s["cost"]["tokens"]["mean"])) for part, s in found}


EXPECTED = {"planner": (0, "inconclusive", 100), "retrieval": (0.4, "improves", 100), "tools": (0, "inconclusive", 100)}


def test_leave_one_out_compares_each_with_the_whole(tmp_path):
    less_one = [rung(*(part for part in PARTS if part != left)) for left in PARTS]
    summary = summarised(tmp_path, "leave-one-out", [BARE, rung(*PARTS), *less_one, OTHER])
    assert summary["ladder"] == ["A0", "planner+retrieval+tools"]
    assert summary["gain"]["mean"] == 0.5
    assert [(step["adds"], step["to"]) for step in summary["steps"]] == [([p], summary["ladder"][1]) for p in PARTS]
    assert shares(summary) == EXPECTED
    assert summary["steps"][1]["p"] == pytest.approx(3 * changes([np.repeat([1.0, 0.0], [12, 18])])[0]["p"])


def test_a_factorial_run_climbs_the_parts_in_order(tmp_path):
    subsets = [rung(*subset) for size in range(4) for subset in combinations(PARTS, size)]
    summary = summarised(tmp_path, "factorial", [OTHER, BARE, *subsets])
    assert summary["ladder"] == ["A0", "base", "planner", "planner+retrieval", "planner+retrieval+tools", OTHER.name]
    assert [step["adds"] for step in summary["steps"]] == [None, *([part] for part in PARTS), None]
    assert shares(summary) == EXPECTED
    whole = summary["rungs"]["planner+retrieval+tools"]
    assert (whole["label"], whole["tools"], whole["waste"]["tokens"]) == ("whole agent", None, None)
    assert summary["rungs"]["A0"]["waste"]["tokens"] == 0


def test_a_vote_is_known_by_its_trace(tmp_path):
    trace = Trace([Draft(text, "answer", n, text) for n, text in enumerate("aba")], Vote((0, 1), (2, 1)))
    summary = summarised(tmp_path, "steps", [rung("planner")], lambda *_: Played(1, trace=trace, drafts=(1, 0, 1)))
    votes = summary["rungs"]["planner"]["sample"]
    assert (votes["candidates"], votes["single"]["mean"]) == (3, pytest.approx(2 / 3))
