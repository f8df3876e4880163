import json
import signal
import subprocess

import pytest

from tests.models.gateway.test_programs import wait_until
from tests.support import command
from tests.support.ladders import calls_of


def plain(bench):
    return "--program", f"{bench.python} plain.py"


def test_leave_one_out_credits_the_tool_that_matters_with_no_edit(bench):
    options = (*plain(bench), "--parts", "auto", "--ladder", "leave-one-out")
    summary = bench.run(*options, tasks=10).json
    shares = summary["attribution"]["components"]
    assert {part: share["delta"]["mean"] for part, share in shares.items()} == {
        "system": 0,
        "tool:lookup": 1,
        "tool:weather": 0,
    }
    assert [part for part, share in shares.items() if share["verdict"] == "improves"] == ["tool:lookup"]
    assert {(len(asked.texts) - 2 * len(asked.tool_results), *asked.tools) for asked in bench.server.calls} == {
        (1,),
        (1, "lookup", "weather"),
        (2, "weather"),
        (2, "lookup"),
        (2, "lookup", "weather"),
    }
    assert len({asked.body for asked in bench.server.calls}) == len(bench.server.calls)
    bench.assert_counts_match(summary)
    assert (summary["audit"]["status"], summary["rungs"]["A0"]["cost"]["calls"]) == ("partial", 1)

    assert summary["rungs"]["system+tool:lookup"]["cost"]["tool_calls"] is None
    assert "idle_part" not in [warning["code"] for warning in summary["warnings"]]

    assert bench.ipm("resume", "run", "--json").json["calls"] == summary["calls"]
    compared = bench.ipm("compare", "run:system+tool:weather", "run:system+tool:lookup+tool:weather")
    assert "1.000" in compared.out


@pytest.mark.parametrize("misnamed", ["lookup", "tool:lokup"])
def test_a_misnamed_part_is_not_passed_off_as_worthless(bench, misnamed):
    summary = bench.run(*plain(bench), "--parts", f"system,{misnamed}", "--ladder", "leave-one-out", tasks=2).json
    [told] = [warning["message"] for warning in summary["warnings"] if warning["code"] == "idle_part"]
    assert told.startswith(f"Switching {misnamed} changed no request") and "tool:lookup" in told


@pytest.mark.slow
def test_killed_and_resumed_it_repeats_no_journalled_call_and_keeps_to_its_budget(bench):
    options = bench.arguments(
        *plain(bench), "--parts", "auto", "--ladder", "leave-one-out", "--max-tokens", 20, tasks=12
    )
    bench.server.delay = 0.05
    environment = command.environment(IPM_API_KEY=bench.key)
    for calls in (2, 30):  # while it looks for the parts, and after
        with subprocess.Popen([*command.COMMAND, *map(str, options)], cwd=bench.folder, env=environment) as running:
            wait_until(lambda: len(bench.server.answered) > calls)  # noqa: B023
            running.send_signal(signal.SIGKILL)
    journalled = [json.dumps(call.request.wire.body) for call in calls_of(bench.out) if call.request.wire]
    before = len(bench.server.calls)
    most = sum(call.spent_usd for call in calls_of(bench.out)) + 0.003
    stopped = bench.ipm("resume", "run", "--max-usd", most, "--json", expect=3).json
    assert most - 0.003 < stopped["spent"]["usd"] <= most
    summary = bench.ipm("resume", "run", "--max-usd", 1, "--json").json
    resent = [{k: v for k, v in asked.json.items() if k not in ("model", "max_tokens")} for asked in bench.server.calls]
    assert len(journalled) > 10
    assert not set(journalled) & set(map(json.dumps, resent[before:]))
    assert summary["attribution"]["components"]["tool:lookup"]["delta"]["mean"] == 1
    assert {outcome for rung in summary["rungs"].values() for outcome in rung["outcomes"]} == {"answered"}
