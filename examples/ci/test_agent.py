"""A gate for pytest. Make its baseline once, with: ipm run experiment.toml --out trials/baseline"""

import ipm

BASELINE = "trials/baseline"


def test_the_agent_is_no_worse_and_no_dearer(tmp_path):
    candidate = ipm.run_ladder(experiment="experiment.toml", reuse=[BASELINE], out=tmp_path / "candidate")
    gate = ipm.compare_runs(BASELINE, candidate, max_loss=0.1, max_cost_ratio=1.2)["gate"]
    assert gate["status"] == "passed", [check["message"] for check in gate["checks"] if not check["passed"]]
