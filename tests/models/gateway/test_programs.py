import json
import subprocess
import tarfile
import time
import zipfile

import psutil
import pytest

from tests.support import command
from tests.support.ladders import small_suite, trials_of

CHILDREN = """
import subprocess
children = [subprocess.Popen(["sleep", "300"], start_new_session=apart, env={}) for apart in (False, True)]
pids = os.path.join(os.environ["BENCH"], "pids")
open(pids + ".part", "w").write(" ".join(str(pid) for pid in (os.getpid(), *(child.pid for child in children))))
os.rename(pids + ".part", pids)
"""


def only_trial(bench):
    [trial] = trials_of(bench.out).values()
    return trial


def wait_until(holds):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def have_ended(bench):
    def runs(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(map(runs, map(int, (bench.folder / "pids").read_text().split())))


def test_it_is_given_the_task_and_its_parts_and_no_key(bench):
    (bench.folder / "sub").mkdir()
    (bench.folder / "sub" / "echo.py").write_text(
        "import json, os, sys\nprint(json.dumps([sys.stdin.read(), sys.argv[1:], dict(os.environ)]))\n"
        "print('a log', file=sys.stderr)"
    )
    (bench.folder / "sub" / "e.toml").write_text(
        f'program = "{bench.python} echo.py --ask={{prompt}}"\nladder = "a,b"\n'
        '[parts.a]\nargs = ["--a"]\noff_env = { NO_A = "1" }\n[parts.b]\n'
    )
    bench.run("sub/e.toml", COPY=bench.key)
    a, b = (json.loads(trials_of(bench.out)["T0", 0, rung].submissions[0].text) for rung in "ab")
    assert a[0].startswith("Question 0")
    assert (a[1], b[1]) == ([f"--ask={a[0]}", "--a"], [f"--ask={a[0]}"])
    assert [(each[2]["IPM_PARTS"], each[2].get("NO_A")) for each in (a, b)] == [("a", None), ("b", "1")]
    assert (a[2]["OPENAI_API_KEY"], a[2]["OPENAI_BASE_URL"]) == ("[token]", "[gateway]/v1")
    assert not a[2].keys() & {"IPM_API_KEY", "COPY"}
    assert trials_of(bench.out)["T0", 0, "a"].log == "a log\n"


@pytest.mark.parametrize(
    ("source", "outcome", "reason", "answer"),
    [
        ("print(1); sys.exit('It broke.')", "scaffold_error", "exited with 1 (It broke)", ""),
        ("pass", "scaffold_error", "printed nothing", ""),
        ("while True: print('x' * 100000)", "at_cap", "output_limit", ""),
        ("print(7)\nwhile post('Again')[0] == 200: pass\nprint('after')", "at_cap", None, "7"),
        ("print(7)", "answered", None, "7"),
    ],
)
def test_each_ending_has_a_name_and_leaves_no_process(bench, source, outcome, reason, answer):
    bench.program(CHILDREN + source, "--trial-calls", 3, tasks=1)
    trial = only_trial(bench)
    assert (trial.outcome, trial.submissions[0].text) == (outcome, answer)
    assert trial.reason is None if reason is None else reason in trial.reason
    assert have_ended(bench)


def test_a_crash_for_want_of_a_withheld_tool_is_a_finding_and_any_other_stops_the_run(bench):
    tools = '[{"type": "function", "function": {"name": "lookup"}}]'
    source = f"post(sys.stdin.read(), tools={tools})[1]['choices'][0]['message']['tool_calls']\nprint(1)"
    options = ("--parts", "tool:lookup", "--ladder", "base,tool:lookup")
    rungs = bench.program(source, *options, tasks=5).json["rungs"]
    assert [rung["outcomes"] for rung in rungs.values()] == [{"scaffold_error": 5}, {"answered": 5}]
    said = bench.program("sys.exit('No such luck')", *options, "--out", "other", expect=2).err
    assert "the rung tool:lookup failed on each of its first 5 trials" in said
    assert not trials_of(bench.folder / "other")


@pytest.mark.parametrize(("role", "status"), [("tool", "partial"), ("user", "marked")])
def test_a_right_value_may_come_from_its_tool_but_not_from_nowhere(bench, role, status):
    (bench.folder / "rows.csv").write_text("question,answer\nHow many lamps?,21473\n")
    bench.ipm("pack", "import", "rows.csv", "--name", "stock", "--suite", "suite")
    messages = f'[{{"role": "user", "content": input()}}, {{"role": "{role}", "content": "21473"}}]'
    summary = bench.program(f"post(messages={messages}, tools=[{{'function': {{'name': 'f'}}}}])\nprint(1)").json
    assert summary["audit"]["status"] == status
    assert "tools_unused" not in str(summary["warnings"])


def test_one_that_never_ends_is_ended_at_the_time_limit(bench):
    said = bench.program("time.sleep(300)", "--time-limit", 0.3).err
    assert (only_trial(bench).outcome, only_trial(bench).reason) == ("at_cap", "time_limit")
    assert "ran past --time-limit (on T0)" in said


@pytest.mark.slow
def test_no_process_outlives_a_run_that_is_killed(bench):
    (bench.folder / "mine.py").write_text(f"import os, time\n{CHILDREN}time.sleep(300)")
    options = bench.arguments("--program", f"{bench.python} mine.py", "--ladder", "base")
    environment = command.environment(IPM_API_KEY=bench.key)
    with subprocess.Popen([*command.COMMAND, *map(str, options)], cwd=bench.folder, env=environment) as running:
        wait_until((bench.folder / "pids").exists)
        assert not have_ended(bench)
        running.kill()
    wait_until(lambda: have_ended(bench))


def test_one_that_ignores_the_gateway_has_an_unknown_cost_and_no_clean_audit(bench):
    summary = bench.program("print(1)", "--ladder", "A0,base").json
    assert set(summary["rungs"]["base"]["cost"].values()) <= {None, 0}
    assert [summary["rungs"]["base"]["cost"][axis] for axis in ("calls", "tokens", "usd")] == [None] * 3
    assert (summary["cheapest"], summary["audit"]["status"]) == (None, "partial")
    assert "unknown_cost" in [warning["code"] for warning in summary["warnings"]]


def test_a_program_as_the_model_is_not_called_the_bare_model(bench):
    (bench.folder / "model.py").write_text("""print('{"text": "1"}')""")
    small_suite(bench.folder)
    told = bench.ipm("run", "--model", "command/model.py", "--suite", "suite", "--ladder", "A0", "--full").out
    told = " ".join(told.split())
    assert ("A0 (one run of the program)" in told, "--program measures that" in told) == (True, True)
    assert ("bare model" in told, "clean" in told) == (False, False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--program", "no-such-program"], "no-such-program was not found"),
        (["--program", "python3 missing.py"], "there is no missing.py"),
        (["--program", "./plain.py | cat"], "no shell"),
        (["--program", "./plain.py 'x"], "mend its quotes"),
        (["--program", " "], "names no command"),
        (["--program", "./plain.py", "--parts", "A0"], "cannot name a part"),
        (["--program", "./plain.py", "--agent", "a.py:b"], "give one"),
        (["--program", "./plain.py", "--source", "gone"], "no such file"),
        (["--program", "./plain.py", "--ladder", "leave-one-out"], "--parts"),
        (["--parts", "auto"], "are for --program"),
    ],
)
def test_bad_options_get_one_line_and_cost_nothing(bench, options, message):
    [line] = bench.run(*options, expect=2).err.splitlines()
    assert message in line
    assert not bench.server.calls


def test_a_resume_notices_an_edit_to_any_file_that_it_can_see_or_was_told_of(bench):
    (bench.folder / "notes").mkdir()
    (bench.folder / "notes" / "prompt.txt").write_text("Be brief.")
    bench.program("print(post('x'))", "--source", "notes", "--max-calls", 1, expect=3)
    for name in ("mine.py", "plain.py", "notes/prompt.txt"):
        before = (file := bench.folder / name).read_text()
        file.write_text(before + "\n")
        assert f"{name}, which" in bench.ipm("resume", "run", expect=2).err
        file.write_text(before)
    command.ipm("resume", bench.out, "--max-calls", 9, IPM_API_KEY=bench.key)  # from another folder


def test_an_edit_during_the_run_stops_it(bench):
    said = bench.program(
        f"open({str(bench.folder / 'mine.py')!r}, 'a').write('#'); print(1)", "--isolate", tasks=2, expect=2
    ).err
    assert "mine.py has changed since the run began" in said
    assert len(trials_of(bench.out)) == 1


def test_an_archive_verifies_runs_nothing_and_holds_no_token_or_path(bench):
    source = f"open({str(bench.folder / 'ran')!r}, 'w'); print(os.getcwd(), file=sys.stderr)\n"
    source += "print(post(os.environ['OPENAI_API_KEY'] + os.environ['OPENAI_BASE_URL'])[0])"
    bench.program(source)
    archive = bench.folder / bench.ipm("seal", "run", "--suite", "suite", "--json").json["archive"]
    (bench.folder / "ran").unlink()
    found = bench.ipm("verify", archive, "--suite", "suite", "--run-scaffolds", "--json").json
    assert found["checks"]["accounting"]["status"] == "passed"
    assert "never run" in found["checks"]["replay"]["skipped"][0]
    with (zipfile.ZipFile if zipfile.is_zipfile(archive) else tarfile.open)(archive) as opened:
        opened.extractall(bench.folder / "out")
    stored = b"".join(file.read_bytes() for file in (bench.folder / "out").rglob("*") if file.is_file())
    assert b"[token][gateway]/v1" in stored
    assert not [mark for mark in ("ipm-trial-", "127.0.0.1", str(bench.folder), bench.key) if mark.encode() in stored]
    unpacked = next((bench.folder / "out").rglob("run.json")).parent
    assert "add: --program" in bench.ipm("resume", unpacked, "--suite", "suite", expect=2).err
    assert not (bench.folder / "ran").exists()
