"""Runs on a Ray cluster of two worker nodes. `test_cluster.py` starts this inside a loopback-only network namespace."""

import os
import sys
import threading
import time
from collections import Counter
from pathlib import Path

from ray.cluster_utils import Cluster

import ipm
from ipm.store import journal
from ipm.store.records import TrialRecord
from tests.support.command import ipm as command
from tests.support.ladders import calls_of, results_of, small_suite, varied
from tests.support.needs import ROOT
from tests.support.server import Server
from tests.support.workspaces import ALLOWED, tasks, write


def main(folder):
    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False, **SMALL})
    try:
        nodes = []
        for number in range(2):
            os.environ["NODE"] = f"node {number}"
            nodes.append(cluster.add_node(num_cpus=1, **SMALL))
        with Server(varied) as server:
            code_is_scored_on_the_cluster(folder, cluster)
            suite = small_suite(folder, 10)
            alone = results_of(
                ipm.run_ladder("openai/mock", base_url=server.url, suite=suite, out=folder / "alone").folder
            )
            run = [
                "run",
                "--model",
                "openai/mock",
                "--base-url",
                server.url,
                "--suite",
                suite,
                "--ray",
                cluster.address,
            ]
            a_program_and_an_agent_run_on_the_workers(folder, server, run)
            workspace_trials_run_on_both_nodes(folder, cluster)
            caps_hold_and_it_resumes_alone(folder / "capped", server, run, alone)
            billed_failures_reach_the_driver(folder / "billed", server, run)
            a_node_is_killed(
                folder / "killed", server, run, alone, lambda: cluster.remove_node(nodes[0], allow_graceful=False)
            )
    finally:
        cluster.shutdown()
    print("the scenario held")


SMALL = {"object_store_memory": 80 * 2**20}


def code_is_scored_on_the_cluster(folder, cluster):
    gate = ["run", "--tasks", "CODE-001,MATH-003", "--sandbox", "wasm"]
    command(*gate, "--out", folder / "code-alone", IPM_ALLOW_CODE_EXEC="1")
    said = command(*gate, "--out", folder / "code", "--ray", cluster.address, IPM_ALLOW_CODE_EXEC="1").err
    assert "Ray: 2 workers" in said, said
    assert results_of(folder / "code") == results_of(folder / "code-alone")


def a_program_and_an_agent_run_on_the_workers(folder, server, run):
    """Each worker has a gateway of its own, and is sent the modules that the agent imports."""
    server.requests.clear()
    (folder / "wording.py").write_text("ASK = 'Pick.'")
    (folder / "my.py").write_text("import wording\ndef solve(task, context):\n    return context.ask(wording.ASK).text")
    program = ["--program", f"{sys.executable} {ROOT}/tests/models/gateway/programs/plain.py", "--parts", "auto"]
    ladder = ["--ladder", f"{folder}/my.py:solve,base,system", "--limit", 4, "-k", 1, "--dev"]
    summary = command(*run, *program, *ladder, "--out", folder / "program", "--json").json
    assert [rung["outcomes"] for rung in summary["rungs"].values()] == [{"answered": 4}] * 3, summary["rungs"]
    assert summary["calls"]["sent"] + summary["calls"]["preflight"] == len(server.calls)


def workspace_trials_run_on_both_nodes(folder, cluster):
    """A node is sent each task's files, and sends back what the agent changed."""
    tasks(folder / "tasks", 6)
    write(folder / "own", {"agent.sh": "grep -o 'word[0-9]*' | tail -1 > answer.txt; cat given; echo $NODE"})
    write(folder / "overlay", {"given": "laid over on "})
    agent = ["--program", "sh agent.sh", "--program-dir", folder / "own", "--overlay", folder / "overlay"]
    flags = ["--data", folder / "tasks", "--workspace", "bubblewrap", "--env", "NODE", "--ray", cluster.address]
    summary = command("run", *agent, *flags, "--json", cwd=folder, NODE="the driver", **ALLOWED).json
    assert (summary["trials"], summary["rungs"]["base"]["quality"]["mean"]) == (18, 1), summary["rungs"]
    printed = {
        trial.submissions[0].text for trial in journal.read(folder / summary["run"] / "journal.jsonl", TrialRecord)
    }
    assert printed == {"laid over on node 0", "laid over on node 1"}, printed


def caps_hold_and_it_resumes_alone(out, server, run, alone):
    server.requests.clear()
    server.most_in_flight, server.delay = 0, 0.05
    command(*run, "--out", out, "--concurrency", 5, "--max-calls", 100, expect=3)
    assert (len(server.calls), server.most_in_flight) == (100, 5)
    server.delay = 0
    assert "Ray" not in command("resume", out, "--max-calls", 10_000).err
    assert results_of(out) == alone


def billed_failures_reach_the_driver(out, server, run):
    server.requests.clear()
    server.reply = lambda asked: "" if "Question 0" in asked.text else varied(asked)
    spent = command(*run, "--out", out, "--ladder", "A0", "--price", "1,1", "--max-usd", 9, "--json").json["spent"]
    server.reply = varied
    asked_again = sum("Question 0" in asked.text for asked in server.calls) - 3
    assert spent["failed_attempts"] == asked_again >= 3 * 2


def a_node_is_killed(out, server, run, alone, kill):
    server.requests.clear()
    server.delay = 0.1

    def kill_mid_run():
        while len(server.calls) < 150:
            time.sleep(0.01)
        kill()

    threading.Thread(target=kill_mid_run, daemon=True).start()
    said = command(*run, "--out", out).err
    assert "A Ray worker was lost" in said, said
    assert results_of(out) == alone
    keys = Counter(call.key for call in calls_of(out))
    assert max(keys.values()) == 1
    assert len(server.calls) <= len(keys) + 2 + 8  # the preflight, and the calls in flight on the lost node


if __name__ == "__main__":
    os.environ.pop("IPM_ALLOW_CODE_EXEC", None)
    main(Path(sys.argv[1]))
