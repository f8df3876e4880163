"""Comparing runs whose rungs were dropped at different times."""

import pytest

from benchmarks import simulated as models
from ipm import run_models
from ipm.report.frontier import models_report
from tests.paying.support import ONCE
from tests.support.command import ipm

# Thinking soon shows its gain, so A0 is dropped. The vote's change stays open to the last task.
WORLDS = {"good": {"thinking": 0.9, "voting": 0.9}, "worse": {"thinking": 0.7, "voting": 0.7}}
STOPPING = {"ladder": "A0..A2", "samples": 3, "until_settled": True, "margin": 0.01, **ONCE}


@pytest.fixture(autouse=True)
def worlds(monkeypatch, simulated):
    for name, shares in WORLDS.items():
        monkeypatch.setitem(models.WORLDS, name, models.World(bare=0.05, repeats_redraw=0, **shares))


def test_a_gate_sees_a_loss_on_the_tasks_that_a_dropped_rung_lacks(suite):
    for name in WORLDS:
        models.run(f"{name}-1", suite=suite, out=name, **STOPPING)
    gated = ipm("compare", "good", "worse", "--fail-on-regression", "--json", expect=1).json
    bare, _, top = gated["comparisons"]
    assert bare["tasks"] <= 30 and (top["tasks"], top["verdict"]) == (120, "worsens")
    before, after = (run["rungs"]["A2"]["quality"]["mean"] for run in gated["runs"])
    assert after - before == pytest.approx(top["delta"]["mean"]) and top["own_score"] == pytest.approx(after)
    assert f"{bare['tasks']} to 120 tasks" in ipm("compare", "good", "worse").out


def test_no_model_is_recommended_from_the_few_tasks_that_every_rung_ran(suite):
    found = run_models(*(f"simulated/{name}-1" for name in WORLDS), suite=suite, price="1,4", **STOPPING)
    opening = models_report(found).opening
    assert opening.findings[0].startswith("Best so far")
    assert f"leave out {120 - found['tasks']} tasks" in opening.caveats[0]
