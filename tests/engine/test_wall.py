"""What a full ladder sends, byte for byte."""

import json
import re
import shutil
import zlib

import pytest

import ipm
from ipm.scoring.references import CodeKey, ConstraintsKey, load_references
from ipm.tasks.suite import load_pack
from tests.support import command
from tests.support.ladders import copy_of_built_in, small_suite, trials_of, varied
from tests.support.server import Say, Server

PACK = load_pack()


def disagreeing(verdict):
    """Every candidate gives another answer, in the form that its task asks for."""

    def reply(asked):
        dice = zlib.crc32(asked.body)
        task = next((task for task in PACK.tasks.values() if task.prompt in asked.text), None)
        if task is None:
            return "ready"
        if "BEST:" in asked.text:
            return "BEST: 2"
        if re.search('VERDICT: ACCEPT"? if', asked.text):
            return f"VERDICT: {verdict}"
        if task.contract.kind == "code":
            return f"def {task.contract.function}(*arguments):\n    return {dice}"
        return json.dumps(dict.fromkeys(task.contract.fields, dice))

    return reply


def private_texts():
    for reference in load_references(PACK).by_task.values():
        key, prompt = reference.key, PACK.tasks[reference.id].prompt
        yield reference.canary
        if isinstance(key, CodeKey):
            yield from (line.strip() for line in key.solution.splitlines() if len(line.strip()) > 25)
            texts = [json.dumps(value) for test in key.tests for value in (*test.args, test.expected)]
        elif isinstance(key, ConstraintsKey):
            texts = [json.dumps(value) for value in key.solution.values()]
        else:
            texts = [f'"{name}": {expected.value}}}' for name, expected in key.fields.items()]
        yield from (text for text in texts if len(text) > 12 and text not in prompt)


@pytest.mark.parametrize(
    ("model", "verdict", "sent", "charged"), [("openai", "ACCEPT", 20, 38), ("anthropic", "REJECT", 29, 47)]
)
@pytest.mark.parametrize("k", [1, pytest.param(3, marks=pytest.mark.slow)])
def test_a_full_ladder_sends_the_stated_calls_and_nothing_private(tmp_path, model, verdict, sent, charged, k):
    with Server(disagreeing(verdict)) as server:
        run = ipm.run_ladder(f"{model}/mock", base_url=server.url, out=tmp_path / "run", k=k, dev=k < 3)
    calls, units = run.summary()["calls"], 30 * k
    assert (calls["sent"], calls["charged"], calls["preflight"]) == (units * sent, units * charged, 2)
    assert len(server.calls) == units * sent + 2
    assert {asked.json["temperature"] for asked in server.calls} == {0}
    wire = "\n".join({f"{asked.path} {asked.headers} {asked.body.decode()}" for asked in server.requests})
    wire += "\n".join({asked.text for asked in server.calls})
    stored = "".join(path.read_text() for path in (tmp_path / "run").iterdir())
    private = set(private_texts())
    assert len(private) > 100
    assert [text for text in private if text in wire or text in stored] == []


def test_without_sharing_every_charged_call_is_sent(tmp_path):
    with Server(disagreeing("ACCEPT")) as server:
        run = ipm.run_ladder("openai/mock", base_url=server.url, tasks="MATH-001", share=False, out=tmp_path / "run")
    assert run.summary()["calls"]["sent"] == run.summary()["calls"]["charged"] == 3 * 38


def test_the_factorial_sends_at_most_48_calls_for_168(tmp_path):
    with Server(disagreeing("ACCEPT")) as server:
        run = ipm.run_ladder(
            "openai/mock", base_url=server.url, tasks="MATH-001", ladder="factorial", out=tmp_path / "r"
        )
    assert run.summary()["calls"]["charged"] == 3 * 168
    assert run.summary()["calls"]["sent"] <= 3 * 48


def test_phase_1_runs_with_no_references_and_is_scored_later(tmp_path):
    suite = small_suite(tmp_path, 2)
    shutil.move(suite / "private_refs", tmp_path / "away")
    with Server(lambda asked: '{"answer": 1}') as server:
        run = ["run", "--model", "openai/mock", "--base-url", server.url, "--suite", suite, "--out", tmp_path / "run"]
        assert "is missing" in command.ipm(*run, expect=1).err
        assert not server.requests
        summary = command.ipm(*run, "--no-score", "--json").json
    assert (summary["unmeasured"], summary["rungs"]["A0"]["quality"]) == (36, None)
    shutil.move(tmp_path / "away", suite / "private_refs")
    assert command.ipm("score", tmp_path / "run", "--json").json["rungs"]["A5"]["quality"]["mean"] == 1


@pytest.mark.parametrize(
    "name",
    ["packs/xa02/tasks/CON-001.json", "private_refs/xa02/references/CON-001.json", "sandbox/Dockerfile", "packs/x.txt"],
)
def test_a_changed_or_unlisted_file_stops_the_run_by_name_before_any_call(tmp_path, name):
    suite = copy_of_built_in(tmp_path / "suite")
    with (suite / name).open("a") as file:
        file.write(" ")
    with Server() as server, pytest.raises(ipm.CheckFailed, match=name):
        ipm.run_ladder("openai/mock", base_url=server.url, suite=suite, out=tmp_path / "run")
    assert not server.requests
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("drops_tools", "protocol"), [(True, "text"), (False, "native")])
def test_the_probe_finds_a_server_that_drops_tools(tmp_path, drops_tools, protocol):
    with Server(lambda asked: Say("{}", tokens_in=9 if drops_tools else None)) as server:
        ipm.run_ladder(
            "openai/mock", base_url=server.url, suite=small_suite(tmp_path), ladder="tools", out=tmp_path / "run"
        )
    assert json.loads((tmp_path / "run" / "run.json").read_text())["treatment"]["protocol"] == protocol
    assert ("<tool_call>" in server.calls[-1].text, not server.calls[-1].tools) == (drops_tools, drops_tools)


def test_checking_can_go_to_another_model_at_its_own_price(tmp_path):
    with Server(varied, models=("mock", "judge")) as server:
        options = {"verifier_model": "openai/judge", "price": "0,0", "verifier_price": "1000000,0", "parameters": 1e9}
        ipm.run_ladder("openai/mock", base_url=server.url, suite=small_suite(tmp_path), out=tmp_path / "run", **options)
    for asked in server.calls[3:]:
        assert (asked.json["model"] == "judge") == ("been proposed for the task above" in asked.text)
    trials = trials_of(tmp_path / "run")
    voted, checked = trials["T0", 0, "A2"].cost, trials["T0", 0, "A5"].cost
    assert (voted.usd, voted.flops) == (0, 2e9 * voted.tokens)
    assert checked.usd > 1
    assert checked.flops is None


def test_replicas_share_the_work(tmp_path):
    with Server(varied) as one, Server(varied) as two:
        run = ipm.run_ladder(
            "openai/mock",
            base_url=[one.url, two.url],
            suite=small_suite(tmp_path, 4),
            ladder="A0",
            out=tmp_path / "run",
        )
    assert (len(one.calls), len(two.calls), run.summary()["status"]) == (6 + 1, 6, "complete")
