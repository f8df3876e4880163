import json

import pytest

CALL = 0.6  # seconds

TIMED = """
import os

@ipm.tool
async def search(query: str) -> str:
    "Search."
    await asyncio.sleep(0.7)
    return "found"

@ipm.agent(tools=[search])
async def solve(task, context):
    started = time.perf_counter()
    await context.use_tool("search", {"query": "x"})
    await asyncio.sleep(0.4)
    await asyncio.gather(*(context.ask(f"Try {n}") for n in range(4)))
    with open(os.environ["BENCH"] + "/times", "a") as file:
        print(time.perf_counter() - started, file=file)
    return "1"
"""

PROGRAM = """
from concurrent.futures import ThreadPoolExecutor
started = time.perf_counter()
time.sleep(2)
list(ThreadPoolExecutor(4).map(post, "abcd"))
with open(os.environ["BENCH"] + "/times", "a") as file:
    print(time.perf_counter() - started, file=file)
print(1)
"""


def stopwatch(bench):
    return [float(line) for line in (bench.folder / "times").read_text().split()]


def test_a_slow_tool_and_parallel_calls_take_what_a_stopwatch_says(bench):
    bench.server.delay = CALL
    cost = bench.agent(TIMED, "--ladder", "base").json["rungs"]["base"]["cost"]
    assert cost["wall_seconds"] == cost["wall_p95"] == pytest.approx(stopwatch(bench)[0], rel=0.1)
    assert cost["seconds"] > 0.7 + 4 * CALL
    bench.ipm("verify", "run")


def test_the_wait_for_a_connection_is_left_out(bench):
    bench.server.delay = CALL
    cost = bench.agent(TIMED, "--ladder", "base", "--concurrency", 1).json["rungs"]["base"]["cost"]
    calls = bench.ipm("export", "run", "--what", "calls", "--json").out.splitlines()
    times = [call["seconds"] for call in map(json.loads, calls) if (call["kind"], call["role"]) == ("model", "answer")]
    assert cost["wall_seconds"] == pytest.approx(stopwatch(bench)[0] - sum(times) + max(times), rel=0.1)


def test_a_short_call_that_is_queued_beside_a_long_one_takes_nothing_off(bench):
    bench.server.delay = lambda asked: 1.5 if "Try 0" in asked.text else 0.3
    cost = bench.agent(TIMED, "--ladder", "base", "--concurrency", 2).json["rungs"]["base"]["cost"]
    assert cost["wall_seconds"] == pytest.approx(stopwatch(bench)[0], rel=0.1)


@pytest.mark.slow
def test_a_program_takes_what_a_stopwatch_says_though_it_waited_for_a_process(bench):
    bench.server.delay = CALL
    source = PROGRAM.replace('"abcd"', '"ab"')
    cost = bench.program(source, "--concurrency", 2, "--no-share", tasks=3).json["rungs"]["base"]["cost"]
    assert 2 + CALL < cost["wall_seconds"] <= cost["wall_p95"] < 1.1 * max(stopwatch(bench))


def test_a_programs_parallel_calls_take_what_a_stopwatch_says(bench):
    bench.server.delay = CALL
    cost = bench.program(PROGRAM).json["rungs"]["base"]["cost"]
    assert cost["wall_seconds"] == pytest.approx(stopwatch(bench)[0], rel=0.1)


def test_time_off_the_clock_is_left_out(bench):
    def solve(task, context):
        import time

        with context.off_the_clock():
            time.sleep(1)
        return context.ask("Hello").text

    cost = bench.solve(solve)["rungs"]["base"]["cost"]
    assert cost["seconds"] <= cost["wall_seconds"] < cost["seconds"] + 0.5


def test_shared_calls_leave_the_time_unknown_on_every_rung_that_used_them(bench):
    rungs = bench.run("--ladder", "A0..A2").json["rungs"]
    assert [rung["cost"]["wall_seconds"] is None for rung in rungs.values()] == [False, True, True]
    assert [rung["cost"]["wall_p95"] is None for rung in rungs.values()] == [False, True, True]
    assert "--no-share" in bench.ipm("compare", "run", "run", "--max-p95", 100, expect=1).err


def test_replayed_and_reused_calls_leave_the_time_unknown(bench):
    bench.run("--ladder", "A2", "--max-calls", 5, expect=3)
    resumed = bench.ipm("resume", "run", "--max-calls", 50, "--json").json
    reused = bench.run("--ladder", "A2", "--reuse", "run", "--out", "again").json
    assert [each["rungs"]["A2"]["cost"]["wall_seconds"] for each in (resumed, reused)] == [None, None]


def test_the_gate_holds_the_slowest_trials_and_not_the_mean(bench):
    bench.server.delay = lambda asked: 1.5 if "Question 3" in asked.text else 0
    cost = bench.run("--ladder", "A0", tasks=10).json["rungs"]["A0"]["cost"]
    assert cost["wall_seconds"] < 1 < cost["wall_p95"]
    assert "1 is allowed" in bench.ipm("compare", "run", "run", "--max-p95", 1, expect=1).err
    passed = bench.ipm("compare", "run", "run", "--max-p95", 60, "--json").json
    assert [check["name"] for check in passed["gate"]["checks"]] == ["max_p95"]
    assert "above 0" in bench.ipm("compare", "run", "run", "--max-p95", 0, expect=2).err
