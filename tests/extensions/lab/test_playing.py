"""Labs from end to end, against a loopback server."""

import io
import json
import shutil
import signal
import subprocess
import threading
import zipfile
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from ipm.extensions.lab.pictures import draw, space_time
from ipm.store import journal
from ipm.store.records import ToolRecord, TrialRecord
from tests.support.command import COMMAND, environment, ipm
from tests.support.labs import SEED, everything, worlds_of
from tests.support.server import Say, Server

TABLES = [world.table for world in worlds_of()]
TRUE = everything()
RING = {"world": 0, "cells": "0012", "steps": 3}


@pytest.fixture(autouse=True)
def no_lean(monkeypatch):
    monkeypatch.setattr(
        "ipm.extensions.lab.lean.shutil", type("Absent", (), {"which": staticmethod(lambda name: None)})
    )


def answer(*proposals):
    return "FINAL ANSWER: " + json.dumps({"proposals": proposals})


def in_turn(*turns):
    """A model that says the nth thing once it has had n tool results."""

    def reply(asked):
        if "cellular automata" not in asked.text:
            return "ready"
        turn = turns[len(asked.tool_results)]
        return turn if isinstance(turn, str) else Say(tool_calls=[turn])

    return reply


def propose(*proposals):
    return "propose", {"proposals": proposals}


def experiment(*experiments):
    return "experiment", {"experiments": experiments}


def command(server, *more):
    model = ("-m", "openai/mock", "--base-url", server.url, "--tool-protocol", "native")
    return ["lab", "run", "--seed", str(SEED), *model, "--out", "run", "--json", *map(str, more)]


def outputs(folder):
    return [record.output for record in journal.read(folder / "run/journal.jsonl", ToolRecord)]


def candidates(asked):
    """Each proposes the first two results, and the first candidate runs one experiment more than the others."""
    if "cellular automata" not in asked.text:
        return "ready"
    if "VERDICT: ACCEPT" in asked.text:
        return "VERDICT: ACCEPT" if '"repeat"' in asked.text else "VERDICT: REJECT"
    if "propose" not in asked.tools:
        return answer(TRUE[0])
    if "tool calls have been made" in asked.text:
        return in_turn(propose(TRUE[1], TRUE[3], TRUE[4], TRUE[5]), "Done.")(asked)
    rings = [RING] if "Approach" in asked.text else [RING, RING]
    return in_turn(experiment(*rings), propose(*TRUE[:2]), answer(TRUE[2]))(asked)


@pytest.fixture(scope="module")
def climbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ladder")
    with Server(reply=candidates) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", "")
        result = ipm(*command(server, "--ladder", "A0..A5", "--proposals", 5), cwd=folder).json
    return folder, server, {trial["agent"]["name"]: trial for trial in result["trials"]}


def test_each_candidate_has_its_own_budget_and_the_loop_continues_the_winners(climbed):
    folder, server, trials = climbed
    assert [trials[f"A{n}"]["verdicts"]["certified"] for n in range(6)] == [1, 1, 1, 1, 3, 4]
    assert trials["A3"]["used"] == {"proposals": 1, "cell_updates": 0}
    assert trials["A4"]["used"] == {"proposals": 3, "cell_updates": 24}
    assert trials["A4"]["used_in_all"] == {"proposals": 8 * 2 + 1, "cell_updates": 24 + 7 * 12}
    assert trials["A5"]["used"] == {"proposals": 5, "cell_updates": 24}
    assert json.loads(outputs(folder)[-1]) == {
        "verdicts": ["repeat", "certified", "certified"],
        "refused": "the last 1, which are past the budget",
        "remaining": {"proposals": 0, "cell_updates": 200_000 - 24},
    }
    checks = [asked for asked in server.calls if "VERDICT: ACCEPT" in asked.text]
    assert len(checks) == 2 and not any(asked.tools or '"rows"' in asked.text for asked in checks)
    assert trials["A5"]["agent"]["audit"]["status"] == "clean" and trials["A5"]["lean"] == "unchecked"


@pytest.mark.slow
def test_a_revision_with_no_answer_keeps_the_earlier_final_list(tmp_path):
    with Server(reply=candidates) as server:
        result = ipm(*command(server, "--ladder", "think+tools+loop"), cwd=tmp_path).json
    assert (result["used"]["proposals"], result["verdicts"]["certified"]) == (2 + 4 + 1, 6)


def test_no_table_or_seed_reaches_a_request_the_run_or_its_archive(climbed, tmp_path):
    folder, server, _ = climbed
    archive = ipm("seal", "run", "--out", tmp_path / "run.zip", "--json", cwd=folder).json["archive"]
    with zipfile.ZipFile(archive) as sealed:
        texts = [sealed.read(name) for name in sealed.namelist()]
    texts += [asked.body for asked in server.requests] + [file.read_bytes() for file in (folder / "run").iterdir()]
    (suite,) = (folder / "trials/labs").iterdir()
    texts += [file.read_bytes() for file in (suite / "packs").rglob("*.json*")]
    for secret in (*TABLES, str(SEED), "IPM-PRIVATE-"):
        assert not any(secret.encode() in text for text in texts)
    assert TABLES[0] in (suite / "private_refs/lab/environments.jsonl").read_text()
    assert "theorem result4" in next((suite / "private_refs/lab/_derived").glob("*.lean")).read_text()
    alone = ipm("verify", archive, "--json", cwd=tmp_path, expect=3).json
    assert (alone["status"], alone["checks"]["replay"]["status"]) == ("partial", "passed")
    assert ipm("verify", archive, "--suite", suite, "--json", cwd=tmp_path).json["status"] == "passed"


def test_verify_finds_an_edited_count(climbed, tmp_path):
    run = shutil.copytree(climbed[0] / "run", tmp_path / "run")
    (run / "scores.jsonl").write_text((run / "scores.jsonl").read_text().replace('"refuted":0', '"refuted":1', 1))
    assert ipm("verify", run, "--json", expect=1).json["checks"]["scores"]["status"] == "failed"


def test_the_report_shows_budgets_verdicts_and_true_pictures(climbed):
    folder = climbed[0]
    page, lab = (folder / "run/report.html").read_text(), ipm("report", "run", "--json", cwd=folder).json["lab"]
    assert "24 of 200,000" in page and "A4 (no Python)" in page and "Verdicts" in page
    assert page.count('<img class="picture"') == len(lab["structures"])
    assert lab["structures"] and lab["rungs"]["A5"]["verdicts"]["repeat"] == 1
    for structure in lab["structures"]:
        first, *later = space_time(structure)
        assert list(worlds_of())[structure["world"]].run(first, len(later)) == later
        pixels = np.array(Image.open(io.BytesIO(draw(structure))))[::5, ::5]
        assert ["".join(map(str, row)) for row in pixels] == [first, *later]
        assert f"period {structure['period']}<br>shift {structure['shift']}<br>".replace("-", "−") in page
    assert page.count("Time runs down") == page.count("The structures that were found") == 1
    assert "species" not in page.split('id="lab"')[1].split("</section>")[0]
    assert not ipm("export", "run", "--public", "--format", "json", cwd=folder).json["lab"]["structures"]


def test_nothing_that_a_model_sends_ends_its_trial(tmp_path):
    turns = [
        ("propose", "{not json"),
        ("propose", {"proposals": 7}),
        ("propose", {"proposals": "[" * 5000 + "]" * 5000}),
        propose({"kind": "law", "world": 0, "density": [float("nan"), float("inf"), 10**400]}),
        ("propose", {"proposals": json.dumps([TRUE[0]])}),
        ("experiment", {"experiments": RING}),
        experiment(*[RING] * 1001),
        experiment(RING | {"cells": "0" * 100_000}, RING | {"steps": 64}, None, RING),
        ("unknown", {}),
        propose(TRUE[1] | {"cells": "0" * 100_000}, *[TRUE[1]] * 3000),
        answer(TRUE[2]),
    ]
    with Server(reply=in_turn(*turns)) as server:
        result = ipm(*command(server, "--proposals", 5, "--cell-updates", 100), cwd=tmp_path).json
    assert (result["agent"]["exit"], result["agent"]["turns"]) == ("answered", len(turns))
    assert result["used"] == {"proposals": 5, "cell_updates": 24}
    assert result["verdicts"] == {"certified": 2, "repeat": 1, "trivial": 0, "refuted": 0, "invalid": 2}
    said = outputs(tmp_path)
    assert [text.startswith("Error") for text in said] == [1, 1, 1, 0, 0, 0, 1, 0, 1, 0]
    assert said[7].count("refused") == 3 and "propose" in said[8] and max(map(len, said)) < 1000


AGENT = """
import json
import ipm

@ipm.agent
async def solve(task, context):
    assert task.environment.setup["states"] and {{tool.name for tool in context.tools}} == {{"experiment", "propose"}}
    await context.gather(*(context.use_tool("propose", {{"proposals": [each]}}) for each in {proposals}))
    {more}
"""


@pytest.mark.slow
def test_an_agent_has_turns_for_the_whole_budget(tmp_path):
    proposals = (TRUE * 3)[:200]
    (tmp_path / "my.py").write_text(AGENT.format(proposals=proposals, more="return 'That is all.'"))
    result = ipm("lab", "run", "--seed", SEED, "--agent", "my.py:solve", "--json", cwd=tmp_path).json
    assert (result["quality"], result["used"]["proposals"], result["agent"]["exit"]) == (1, 200, "answered")
    assert not result["agent"]["audit"]["markers"] and 0.6 < result["reference"]["quality"] < 0.95
    assert ipm("lab", "baseline", "--seed", SEED, "--json").json.items() >= result["reference"].items()


@pytest.mark.parametrize(("mode", "status"), [("blackbox", "marked"), ("shown", "clean")])
def test_a_table_in_a_request_is_marked_unless_it_is_shown(tmp_path, mode, status):
    more = f"return (await context.ask('Use the rule {TABLES[0]}.')).text"
    (tmp_path / "my.py").write_text(AGENT.format(proposals=TRUE[:1], more=more))
    result = ipm("lab", "run", "--seed", SEED, "--agent", "my.py:solve", "--mode", mode, "--json", cwd=tmp_path).json
    assert (result["mode"], result["agent"]["audit"]["status"]) == (mode, status)
    assert (TABLES[1] in (tmp_path / result["run"] / "tasks.jsonl").read_text()) == (mode == "shown")


@pytest.mark.slow
def test_the_sandbox_has_no_table_and_reaching_for_one_is_marked(tmp_path):
    code = "import os, sys\nprint(dict(os.environ), sys.argv, os.path.exists('lab/environments.jsonl'))"
    with Server(reply=in_turn(("python", {"code": code}), answer())) as server:
        result = ipm(*command(server, "--sandbox", "wasm"), cwd=tmp_path, IPM_ALLOW_CODE_EXEC="1").json
    (said,) = outputs(tmp_path)
    assert said.strip().endswith("False") and not any(secret in said for secret in (*TABLES, str(SEED)))
    assert [marker["kind"] for marker in result["agent"]["audit"]["markers"]] == ["reached_references"]


@pytest.mark.slow
def test_a_trial_killed_halfway_resumes_with_the_same_verdicts_and_no_call_repeated(tmp_path):
    model = in_turn(experiment(RING), propose(*TRUE[:3]), propose(TRUE[4]), propose(*TRUE[2:6]), answer(TRUE[0]))
    halfway, killed = threading.Event(), threading.Event()

    def delay(asked):
        if len(asked.tool_results) == 3 and not killed.is_set():
            halfway.set()
            return 600
        return 0

    (tmp_path / "whole").mkdir()
    with Server(reply=model) as server:
        unbroken = ipm(*command(server), cwd=tmp_path / "whole").json
    with Server(reply=model, delay=delay) as server:
        process = subprocess.Popen([*COMMAND, *command(server)], cwd=tmp_path, env=environment(PATH=""))
        assert halfway.wait(300)
        process.kill()
        assert process.wait() == -signal.SIGKILL and not list(journal.read(tmp_path / "run/journal.jsonl", TrialRecord))
        killed.set()
        ipm("resume", "run", cwd=tmp_path)
    resumed = ipm("lab", "score", "run", "--json", cwd=tmp_path).json
    assert outputs(tmp_path) == outputs(tmp_path / "whole") and "repeat" in outputs(tmp_path)[-1]
    assert all(resumed[name] == unbroken[name] for name in ("quality", "used", "verdicts"))
    assert Counter(len(asked.tool_results) for asked in server.answered if "automata" in asked.text) == dict.fromkeys(
        range(5), 1
    )


def test_a_pack_of_labs_passes_its_self_test_and_plays_without_the_hidden_answer(tmp_path):
    made = ipm("pack", "generate", "--family", "lab", "--name", "labs", "--seed", SEED, "--size", 1, cwd=tmp_path)
    assert "1/1 passed" in made.out
    private = tmp_path / "suite/private_refs/labs"
    (private / "references").rename(tmp_path / "references")
    with Server(reply=in_turn(propose(*TRUE), answer())) as server:
        model = ("-m", "openai/mock", "--base-url", server.url, "--tool-protocol", "native")
        run = ("run", "--suite", "suite", *model, "--ladder", "tools", "--no-score")
        ipm(*run, "--out", "run", cwd=tmp_path)
        (tmp_path / "references").rename(private / "references")
        assert ipm("score", "run", "--json", cwd=tmp_path).json["rungs"]["tools"]["quality"]["mean"] == 1
        file = private / "environments.jsonl"
        file.write_text(file.read_text().replace(TABLES[0], TABLES[0][::-1]))
        assert "is not what LAB-0000 was made with" in ipm(*run, cwd=tmp_path, expect=1).err


def test_check_judges_a_file_as_people_save_it(tmp_path):
    world = next(iter(worlds_of()))
    (tmp_path / "worlds.json").write_text(json.dumps([world.model_dump() | {"note": "mine"}]))
    lines = [json.dumps(TRUE[0]), "", "{broken", json.dumps(TRUE[0]), json.dumps(TRUE[1])]
    (tmp_path / "p.jsonl").write_text("\ufeff" + "\r\n".join(lines))
    check = ("lab", "check", "worlds.json", "p.jsonl")
    result = ipm(*check, "--proposals", 3, "--lean", "Lab.lean", "--json", cwd=tmp_path).json
    assert result["replies"] == ["certified", "invalid", "repeat", "refused"]
    assert (tmp_path / "Lab.lean").read_text().count("theorem") == result["conservation"]["found"] == 1
    (tmp_path / "worlds.json").write_text('[{"states": 3, "table": "012"}]')
    assert "worlds.json, world 0: the table must be" in ipm(*check, cwd=tmp_path, expect=2).err
