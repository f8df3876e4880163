"""Planted effects, played by the scripted model through the real engine and evaluator."""

import json
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipm import run_ladder
from ipm.agents.ladder.climbing import Ladder
from ipm.authoring.importers import ImportOptions, read_draft
from ipm.authoring.writing import write_pack
from ipm.designs.factorial import shapley
from ipm.report.terminal import print_summary

RIGHT, WRONG = '{"answer": 1}', '{"answer": 2}'
IDS = [f"t{number}" for number in range(45)]
NEED_THOUGHT, NEED_A_PICK, SPOILT_BY_TOOLS = IDS[:15], IDS[15:30], IDS[30:]
SCRIPT = {
    "answers": {task: {"right": RIGHT} for task in IDS},
    "rules": [
        {"role": "check", "reply": "VERDICT: ACCEPT"},
        {"role": "verify", "reply": "BEST: {{#right}}"},
        {"task": NEED_THOUGHT, "think": True, "reply": RIGHT},
        {"task": NEED_A_PICK, "sample": 3, "reply": RIGHT},  # outvoted, unless a verifier sees it
        {"task": SPOILT_BY_TOOLS, "tools": False, "reply": RIGHT},
        {"reply": WRONG},
    ],
}


@pytest.fixture(scope="module")
def play(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    lines = [json.dumps({"id": task, "prompt": f"Solve {task}.", "reference": {"answer": 1}}) for task in IDS]
    (folder / "tasks.jsonl").write_text("\n".join(lines))
    (folder / "script.json").write_text(json.dumps(SCRIPT))
    write_pack(folder / "suite", "planted", read_draft(folder / "tasks.jsonl", None, ImportOptions()))
    fixed = {"suite": folder / "suite", "script": folder / "script.json", "k": 1, "dev": True}
    return lambda name, **options: run_ladder(out=folder / name, **fixed, **options)


@pytest.fixture(scope="module")
def factorial(play):
    return play("factorial", ladder="factorial")


def test_each_planted_effect_is_found(factorial):
    found = factorial.summary()["attribution"]
    assert {name: (value["verdict"], value["delta"]["mean"]) for name, value in found["components"].items()} == {
        "think": ("improves", pytest.approx(1 / 3)),
        "sample": ("improves", pytest.approx(1 / 6)),
        "verify": ("improves", pytest.approx(1 / 6)),
        "tools": ("worsens", pytest.approx(-1 / 3)),
        "loop": ("inconclusive", 0),
    }
    together = [
        (item["pair"], item["delta"]["mean"]) for item in found["interactions"] if item["verdict"] != "inconclusive"
    ]
    assert together == [(["sample", "verify"], pytest.approx(1 / 3))]


def test_the_values_add_up_to_the_gain_and_to_the_added_cost(factorial):
    summary = factorial.summary()
    values = summary["attribution"]["components"].values()
    assert sum(value["delta"]["mean"] for value in values) == pytest.approx(summary["gain"]["mean"]) == 1 / 3
    for axis in ("calls", "tokens"):
        added = summary["rungs"]["A5"]["cost"][axis] - summary["rungs"]["A0"]["cost"][axis]
        assert sum(value["cost"][axis]["mean"] for value in values) == pytest.approx(added)


def test_the_steps_are_those_of_the_plain_ladder(factorial):
    summary = factorial.summary()
    assert len(summary["rungs"]) == 32
    verdicts = ["improves", "inconclusive", "improves", "worsens", "inconclusive"]
    assert [(step["to"], step["verdict"]) for step in summary["steps"]] == list(
        zip(summary["ladder"][1:], verdicts, strict=True)
    )
    assert summary["rungs"]["A3"]["verify"] == {"trials": 45, "asked": 15, "fixed": 15, "broken": 0, "unusable": 0}
    sample = summary["rungs"]["A2"]["sample"]
    assert sample["vote_at"][0] == summary["rungs"]["A1"]["quality"]
    assert sample["vote_at"][-1] == summary["rungs"]["A2"]["quality"]
    assert sample["ceiling"]["mean"] == 1
    assert summary["rungs"]["A2"]["waste"]["calls"] == 7 / 8


def test_the_report_names_them(factorial, capsys):
    print_summary(factorial.summary(), full=True)
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert any(line.startswith("tools hurts -0.333") for line in lines)
    assert any(line.startswith("sample and verify improves +0.333") for line in lines)
    assert "What does harm: tools (-0.333)." in " ".join(lines)
    assert "Shapley values" in (factorial.folder / "report.html").read_text(encoding="utf-8")


def test_sharing_sends_at_most_48_calls_for_168(play):
    calls = play("one", ladder="factorial", tasks=NEED_A_PICK[0]).summary()["calls"]
    assert calls["charged"] == 168
    assert calls["sent"] <= 48


@given(st.lists(st.floats(0, 1), min_size=32, max_size=32))
def test_shapley_values_add_up_in_any_game(scores):
    subsets = [frozenset(subset) for size in range(6) for subset in combinations(Ladder.parts, size)]
    values = (shapley(Ladder.parts, [name], subsets.index) for name in Ladder.parts)
    total = sum(scores[place] * weight for weights in values for place, weight in weights.items())
    assert total == pytest.approx(scores[-1] - scores[0], abs=1e-12)
