"""Trials in a workspace, from the first call to the sealed archive."""

import gzip
import json
import shlex
import signal
import subprocess
import time
import zipfile

import psutil
import pytest

from tests.support.command import COMMAND, environment, ipm
from tests.support.server import Say, Server
from tests.support.workspaces import ALLOWED, IMAGE, SANDBOXES, rewarding, task, tasks, write

EVERY_KIND = pytest.mark.parametrize("desk", [*SANDBOXES, "folder"], indirect=True)
ON_DOCKER = pytest.mark.parametrize("desk", SANDBOXES[1:], indirect=True)
ASKING = """
import re, subprocess
task = sys.stdin.read()
for turn in range(3):
    command = post(f"{task} Turn {turn}.")[1]["choices"][0]["message"]["content"]
    subprocess.run(command, shell=True)
"""
SHELL_AGENT = """
import ipm
from ipm import Message

async def solve(task, context):
    messages = [Message("user", task.prompt)]
    while (reply := await context.ask(messages, tools=True, step=len(messages))).tool_calls:
        [call] = reply.tool_calls
        result = await context.use_tool(call.name, call.arguments, step=len(messages))
        messages += [Message("assistant", "", (call,)), Message("tool", result.output, tool_call_id=call.id)]
    return ""
"""


def writing(asked):
    return f"echo {asked.text.split()[3]} > answer.txt" if "Turn 0" in asked.text else "true"


def served(server):
    return ["--model", "openai/mock", "--base-url", server.url]


@EVERY_KIND
def test_each_trial_starts_afresh_and_is_scored_on_its_files(desk):
    tasks(desk.folder / "tasks", 3)
    script = (
        f'[ -e ~/seen ] || [ -e seen ] && exit; touch seen ~/seen; {desk.right}sed -i /word2/d answer.txt; echo "word2"'
    )
    summary = desk.run(script, "-k", 2).json
    assert summary["rungs"]["base"]["quality"]["mean"] == pytest.approx(2 / 3)
    assert (list(summary["rungs"]), summary["ssr"], summary["method"]["scored_in"]) == (["base"], None, [desk.kind])


@pytest.mark.parametrize(
    ("ending", "flags", "outcome"),
    [
        ("", ["--trial-calls", 1], "at_cap"),
        ("time.sleep(60)", ["--time-limit", 2], "at_cap"),
        ("sys.exit(3)", [], "scaffold_error"),
    ],
)
def test_right_files_score_however_the_agent_ends(desk, ending, flags, outcome):
    tasks(desk.folder / "tasks", 1)
    with Server(writing) as server:
        rung = desk.run(None, *served(server), *flags, python=ASKING + ending).json["rungs"]["base"]
    assert (rung["quality"]["mean"], rung["outcomes"]) == (1, {outcome: 1})


def test_deleted_files_changed_modes_and_odd_names_reach_the_tests(desk):
    odd = "-a b\n'é"
    condition = f'[ ! -e old ] && [ -x answer.txt ] && [ -d was_a_file ] && [ -f "./{odd}" ] && grep -q same sized'
    script = f'rm -r old was_a_file; mkdir was_a_file; chmod +x answer.txt; touch "./{odd}"; cp -p other sized'
    task(desk.folder / "tasks", tests__test_sh=rewarding(condition), solution__solve_sh=script)
    write(
        desk.folder / "tasks/environment", {"old/deep/file": "x", "was_a_file": "x", "sized": "diff", "other": "same"}
    )
    assert desk.quality(script) == 1


@pytest.mark.parametrize("flags", [[], ["--env", "DB_PASSWORD"]])
def test_the_tests_see_a_secret_as_the_agent_left_it_and_one_from_env_is_never_stored(desk, flags):
    script = 'echo "${DB_PASSWORD:-$(cat own)}" > conf'
    task(desk.folder / "tasks", tests__test_sh=rewarding("grep -qx changeme123 conf"), solution__solve_sh=script)
    write(desk.folder / "tasks", {"environment/own": "changeme123"})
    assert desk.quality(script, *flags, "--out", "run", DB_PASSWORD="changeme123") == 1
    [stored] = (gzip.decompress(file.read_bytes()) for file in desk.folder.glob("run/layers/*"))
    assert (b"changeme123" in stored) == (not flags)


def test_a_file_that_the_agent_made_unreadable_is_still_its_end_state(desk):
    tasks(desk.folder / "tasks", 1, environment__kept__file="x")
    assert desk.quality(desk.right + "chmod 000 answer.txt kept") == 1


@pytest.mark.parametrize("desk", SANDBOXES, indirect=True)
def test_a_program_s_commands_find_the_workspace_s_python_and_not_its_own(desk):
    tasks(desk.folder / "tasks", 1)
    finding = (
        "import shutil; open('answer.txt', 'w').write('word0' if shutil.which('python3').startswith('/usr') else '')"
    )
    assert desk.quality(python=finding) == 1


@ON_DOCKER
def test_a_program_of_this_machine_starts_as_the_image_s_own_user(desk):
    dockerfile = f"FROM {IMAGE}\nRUN mkdir -m 777 /work\nWORKDIR /work\nUSER nobody\n"
    task(desk.folder / "tasks", environment__Dockerfile=dockerfile, tests__test_sh=rewarding("[ -s answer.txt ]"))
    desk.folder.chmod(0o755)
    assert desk.quality(python="open('answer.txt', 'w').write('right')") == 1


def test_no_reward_is_unmeasured_and_never_0(desk):
    tasks(desk.folder / "tasks", 2)
    for tests in desk.folder.glob("tasks/*/tests/test.sh"):
        tests.write_text("[ -e stop ] && exit\n" + tests.read_text())
    summary = desk.run(desk.right + "grep -q word1 answer.txt && touch stop; true").json
    assert (summary["unmeasured_reasons"], summary["tasks"]) == ({"the tests wrote no reward": 1}, 1)


def test_an_agent_that_does_nothing_at_all_stops_the_run(desk):
    tasks(desk.folder / "tasks", 3)
    assert "it made no call and changed no file" in desk.run("true", expect=2).err


def test_a_run_is_scored_again_sealed_and_verified_and_test_output_stays_private(desk):
    tasks(desk.folder / "tasks", 2)
    desk.ipm("pack", "import", "tasks", "--name", "ours", "--workspace", desk.kind)
    assert desk.quality(desk.right, "--suite", "suite", "--out", "run") == 1
    assert "hidden-test-output" in (desk.folder / "run/report.html").read_text()
    desk.ipm("seal", "run")
    with zipfile.ZipFile(desk.folder / "run.zip") as archive:
        published = [archive.read(name).decode(errors="replace") for name in archive.namelist()]
    published += [desk.ipm("export", "run", "--what", what).out for what in ("trials", "calls")]
    published += [desk.ipm("export", "run", "--format", form).out for form in ("html", "json", "md")]
    assert not any("hidden-test-output" in each for each in published)
    assert desk.ipm("verify", "run.zip", "--suite", "suite", "--json").json["scores_checked"]
    assert desk.ipm("verify", "run", "--json").json["checks"]["report"]["status"] == "passed"
    assert not desk.ipm("verify", "run", "--json", expect=3, IPM_ALLOW_CODE_EXEC="").json["scores_checked"]

    write(
        desk.folder, {"tasks/t00/tests/test.sh": rewarding("[ -e more ]"), "tasks/t00/solution/solve.sh": "touch more"}
    )
    desk.ipm("pack", "import", "tasks", "--name", "ours", "--workspace", desk.kind, "--replace")
    assert desk.ipm("score", "run", "--json").json["rungs"]["base"]["quality"]["mean"] == 0.5


def test_an_edited_score_does_not_verify(desk):
    tasks(desk.folder / "tasks", 1)
    desk.run("touch other", "--out", "run")
    scores = desk.folder / "run/scores.jsonl"
    scores.write_text(scores.read_text().replace("0.0", "1.0"))
    assert "the references give 0" in desk.ipm("verify", "run", expect=1).out


def test_a_python_agent_s_shell_really_runs_again_on_a_resume(desk):
    tasks(desk.folder / "tasks", 1)
    write(desk.folder, {"my.py": SHELL_AGENT})
    commands = ["echo word0 > draft", "mv draft answer.txt"]

    def reply(asked):
        left = commands[len(asked.tool_results) :]
        return Say(tool_calls=[("shell", {"command": left[0]})]) if left and "shell" in asked.tools else "Done."

    with Server(reply) as server:
        flags = ["--agent", "my.py:solve", *served(server), "--tool-protocol", "native", "--out", "run"]
        desk.run(None, *flags, "--max-calls", 3, expect=3)
        summary = desk.ipm("resume", "run", "--max-calls", 99, "--json").json
    assert summary["rungs"]["base"]["quality"]["mean"] == 1
    assert len({asked.body for asked in server.calls}) == len(server.calls)


@pytest.mark.slow
@EVERY_KIND
def test_after_a_kill_nothing_is_left_and_the_run_resumes(desk, tmp_path_factory):
    def left():
        sleeping = [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", "987"]]
        listing = ["docker", "ps", "--all", "--quiet", "--filter", f"volume={desk.folder}"]
        containers = subprocess.run(listing, capture_output=True).stdout.split() if desk.kind == "docker" else []
        return [*sleeping, *containers, *scratch.iterdir()]

    def reply(asked):
        return "sleep 987 & sleep 987" if "Turn 1" in asked.text and not is_resumed else writing(asked)

    tasks(desk.folder / "tasks", 2)
    scratch, is_resumed = tmp_path_factory.mktemp("scratch"), False
    with Server(lambda asked: "true" if "Turn" not in asked.text else reply(asked)) as server:
        flags = ["run", "--data", "tasks", *desk.flags(python=ASKING), *served(server), "--out", "run"]
        variables = environment(**ALLOWED, TMPDIR=str(scratch))
        with subprocess.Popen([*COMMAND, *map(str, flags)], cwd=desk.folder, env=variables) as process:
            _until(lambda: sum(isinstance(each, psutil.Process) for each in left()) == 4)
            process.send_signal(signal.SIGKILL)
        _until(lambda: not left())
        journal = desk.folder / "run/journal.jsonl"
        lines = journal.read_text().splitlines(keepends=True)
        journal.write_text("".join(line for line in lines if "sleep 987" not in line))  # or it would sleep again
        is_resumed = True
        assert desk.ipm("resume", "run", "--json").json["rungs"]["base"]["quality"]["mean"] == 1
    assert sum("Turn 0" in asked.text for asked in server.calls) == 2


def _until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@ON_DOCKER
def test_in_an_image_state_outside_the_folder_counts_and_the_task_s_user_is_kept(desk):
    dockerfile = f"FROM {IMAGE}\nRUN mkdir -m 777 /srv/site /work && touch /srv/site/old\n"
    dockerfile += "WORKDIR /work\nENV GREETING=hi HOME=/root\n"
    script = "rm /srv/site/old; echo $GREETING $(id -un) $PWD ~ > /srv/site/new"
    condition = "[ ! -e /srv/site/old ] && grep -qx 'hi nobody /work /ipm/home' /srv/site/new && [ ~ = /root ]"
    settings = '[agent]\nuser = "nobody"'
    task(desk.folder / "tasks", environment__Dockerfile=dockerfile, task_toml=settings)
    write(desk.folder / "tasks", {"tests/test.sh": rewarding(condition), "solution/solve.sh": script})
    desk.folder.chmod(0o755)
    assert desk.quality(script, "--out", "run") == 1
    (desk.folder / "run/scores.jsonl").unlink()
    assert desk.ipm("score", "run", "--json").json["rungs"]["base"]["quality"]["mean"] == 1


@ON_DOCKER
def test_a_harness_that_cannot_run_in_the_image_is_installed_in_a_layer(desk):
    tasks(desk.folder / "tasks", 1)
    script = shlex.quote(f"#!/bin/sh\n{desk.right}")
    installing = f"mkdir -p /ipm-agent/bin && cd /ipm-agent/bin && echo {script} > own && chmod +x own # {{version}}"
    recipe = f'command = ["own"]\n[install]\non = "{IMAGE}"\nrun = {json.dumps(installing)}'
    write(desk.folder, {"own.toml": recipe, "1.2.3/own": b"\xcf\xfa\xed\xfe\0 for a Mac"})
    (desk.folder / "1.2.3/own").chmod(0o755)
    done = desk.run(None, "--harness", "own.toml", PATH=f"{desk.folder / '1.2.3'}:{environment()['PATH']}")
    assert (done.json["rungs"]["base"]["quality"]["mean"], done.json["method"]["agent"]) == (1, "own 1.2.3")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "a bare model cannot"),
        (["--harness", "nope"], "there is no harness named nope; choose from aider, claude"),
        (["--harness", "pi", "--program", "true"], "each name what is measured"),
        (["--program", "true", "--ladder", "A0,base"], "A0 cannot change files"),
        (["--program", "true", "--mount", "missing"], "is not there"),
        (["--program", "true", "--mount", "tasks"], "holds the tasks' answers"),
        (["--program", "true", "--overlay", "tasks"], "holds the tasks' answers"),
        (["--program", "true", "--env", "NOT_SET_ANYWHERE"], "there is no variable named NOT_SET_ANYWHERE"),
        (["--program", "true", "--parts", "skill:nope"], "has no skill:nope"),
    ],
)
def test_a_mistake_gets_one_line(desk, flags, words):
    tasks(desk.folder / "tasks", 1)
    assert words in desk.run(None, *flags, expect=2).err.splitlines()[-1]


def test_nothing_runs_without_the_switch(tmp_path):
    tasks(tmp_path / "tasks", 1)
    assert "IPM_ALLOW_CODE_EXEC=1" in ipm("run", "--data", "tasks", "--program", "true", cwd=tmp_path, expect=2).err
    assert "1 not run" in ipm("pack", "import", "tasks", "--name", "ours", cwd=tmp_path).out


def test_a_stranger_s_run_gets_none_of_the_reader_s_variables_or_folders(desk, tmp_path_factory):
    tasks(desk.folder / "tasks", 1)
    with Server(writing) as server:
        flags = [*served(server), "--out", "run", "--max-calls", 2, "--env", "PATH", "--mount", "/usr/share/misc"]
        desk.run(None, *flags, python=ASKING, expect=3)
    said = desk.ipm("resume", "run", expect=2, IPM_STATE_DIR=str(tmp_path_factory.mktemp("stranger"))).err
    assert "--env PATH" in said and "--mount /usr/share/misc" in said
