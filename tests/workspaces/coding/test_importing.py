"""Harbor's task folders, and tasks from git."""

import shutil
import subprocess

import pytest

from tests.support.workspaces import rewarding, task, write


def test_each_task_that_cannot_be_run_fairly_is_left_out_by_name_before_any_call(desk):
    folder = desk.folder / "tasks"
    task(folder / "sound", "word0")
    task(folder / "gpu", task_toml="[environment]\ngpus = 1")
    task(folder / "broken", task_toml="[environment]\ngpus = 1.5")
    task(folder / "sidecar", **{"environment__docker-compose_yaml": "services: {main: {}, database: {}}"})
    task(folder / "image", environment__Dockerfile="FROM nothing")
    task(folder / "keyed", task_toml='[environment.env]\nKEY = "${OPENAI_API_KEY}"')
    task(folder / "passed", environment__answer_txt="right\n")
    task(folder / "wrong", solution__solve_sh="no-such-tool")
    task(folder / "silent", tests__test_sh="set -e; grep -qx right answer.txt; echo 1 > /logs/verifier/reward.txt")
    task(folder / "online", tests__test_sh="echo 'curl: (6) Could not resolve host: x'\n" + rewarding("false"))
    (task(folder / "unsolved") / "solution/solve.sh").unlink()
    causes = {
        "gpu": "it needs a GPU or a TPU",
        "broken": "it needs mending: broken/task.toml: environment.gpus: Input should be a valid integer, "
        "got a number with a fractional part",
        "sidecar": "it needs a compose file's services",
        "image": "it has an image, which only --workspace docker can run",
        "keyed": "it needs the variable OPENAI_API_KEY; if it may have that, add --env OPENAI_API_KEY",
        "passed": "when nothing is done, its tests pass",
        "wrong": "with its solution, its tests give 0, as the workspace has no no-such-tool",
        "silent": "when nothing is done, the tests wrote no reward",
        "online": "its tests need the network",
        "unsolved": "it has no solution/solve.sh, to show that it can be passed",
    }
    done = desk.run(desk.right, "--out", "run")
    assert (done.json["trials"], done.json["rungs"]["base"]["quality"]["mean"]) == (1, 1)
    warned = [each["message"] for each in done.json["warnings"] if each["code"] == "left_out_tasks"]
    for name, cause in causes.items():
        assert f"Left out {name}: {cause}." in done.err and f"1 task did not run, as {cause}: {name}." in warned
    assert desk.ipm("verify", "run", "--json").json["checks"]["hashes"]["status"] == "passed"


def test_several_rewards_are_several_scores(desk):
    rewards = '{"right": $(grep -c right answer.txt), "tidy": $([ -e litter ] && echo 0 || echo 1)}'
    task(desk.folder / "tasks", tests__test_sh=f"cat > /logs/verifier/reward.json <<END\n{rewards}\nEND")
    rung = desk.run("echo right > answer.txt; touch litter").json["rungs"]["base"]
    assert {name: each["mean"] for name, each in rung["scores"].items()} == {"right": 1, "tidy": 0}
    assert rung["quality"]["mean"] == 0.5


@pytest.mark.parametrize(
    ("skipped", "settings", "quality"),
    [
        ("none", "", 1),
        ("two", "", 2 / 3),
        ("one", "", 0),
        ("three", 'multi_step_reward_strategy = "final"', 0),
        ("two", 'multi_step_reward_strategy = "final"', 1),
    ],
)
def test_steps_share_a_workspace_and_each_is_tested_as_it_ended(desk, skipped, settings, quality):
    files = {"tests/shared.sh": rewarding('[ "$(cat word)" = "$WORD" ] && [ -e "given-$WORD" ]')}
    for word in ("one", "two", "three"):
        settings += f'\n[[steps]]\nname = "{word}"\nverifier.env.WORD = "{word}"' + "\nmin_reward = 1" * (word == "one")
        step = {
            "instruction.md": word,
            "tests/test.sh": ". /tests/shared.sh",
            "solution/solve.sh": f"echo {word} > word",
        }
        step |= {"workdir/seed": "", "workdir/setup.sh": f"mv seed given-{word}; rm $0"}
        files |= {f"steps/{word}/{path}": text for path, text in step.items()}
    write(desk.folder / "tasks", files | {"task.toml": settings})
    assert desk.quality(f"read word; [ $word = {skipped} ] || echo $word > word") == pytest.approx(quality)


def test_one_task_md_saved_on_windows_is_a_task_and_its_canary_is_dropped(desk):
    text = "---\nsandbox:\n  env: {WORD: right}\n---\n## prompt\n<!-- a canary GUID -->\n\nWrite it.\n"
    files = {"task.md": text, "oracle/solve.sh": "#!/bin/sh\necho $WORD > it\n"}
    files["verifier/test.sh"] = rewarding("grep -q right /work/it && [ -e /verifier/test.sh ]")
    files["environment/compose.yaml"] = "services:\n  main:\n    working_dir: /work\n"
    write(desk.folder / "tasks", {path: "\ufeff" + text.replace("\n", "\r\n") for path, text in files.items()})
    assert desk.printed("cat") == "Write it."
    assert desk.quality("echo $WORD > it") == 1


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"task.toml": "[agent"}, "task.toml: not valid TOML"),
        ({"task.toml": '[agent]\ntimeout_sec = "soon"'}, "task.toml: agent.timeout_sec"),
        ({"task.toml": '[[steps]]\nname = "../other"'}, "task.toml: steps.0.name"),
        ({"task.md": "---\na: [\n---\nGo."}, "task.md: its front matter is not YAML"),
        ({"instruction.md": " "}, "its instruction is empty"),
    ],
)
def test_a_bad_task_gets_one_line(desk, files, words):
    write(task(desk.folder / "tasks"), files)
    [line] = desk.ipm("pack", "import", "tasks", "--name", "ours", expect=2).err.splitlines()
    assert words in line


@pytest.fixture
def repository(desk):
    def commit(message, files):
        write(desk.folder, files)
        for words in (["add", "."], ["-c", "user.name=a", "-c", "user.email=a@invalid", "commit", "-m", message]):
            subprocess.run(["git", *words], cwd=desk.folder, check=True, capture_output=True)

    subprocess.run(["git", "init"], cwd=desk.folder, check=True, capture_output=True)
    instructions = "## Style\nKeep every line short.\n## Testing\nRun the tests first.\n"
    commit(
        "Begin",
        {
            "lib.sh": "one() { :; }\n",
            "tests/test_one.sh": ". ./lib.sh; one",
            "AGENTS.md": instructions,
            "shop/__init__.py": "",
        },
    )
    commit(
        "Add two\n\nSigned-off-by: a",
        {"lib.sh": "one() { :; }\ntwo() { : THE-FIX; }\n", "tests/test_two.sh": ". ./lib.sh; two"},
    )
    commit("Only tidy", {"other.sh": "# THE-FIX", "tests/test_one.sh": ". ./lib.sh\none"})
    commit("Only prose", {"README.md": "THE-FIX"})
    command = "for test in {tests}; do sh $test || exit; done"
    return desk.ipm(
        "pack",
        "import",
        ".",
        "--format",
        "git",
        "--test",
        command,
        "--name",
        "ours",
        "--workspace",
        desk.kind,
        "--json",
    )


def test_a_commit_is_a_task_if_its_tests_fail_before_it_and_pass_after(desk, repository):
    assert (repository.json["tasks"], repository.json["selftest"]["passed"]) == (1, 1)
    assert repository.json["first_task"] == [{"role": "user", "content": "Add two"}]
    assert "when nothing is done, its tests pass" in repository.err
    assert desk.quality("echo 'two() { :; }' >> lib.sh", "--suite", "suite") == 1
    assert desk.quality("echo true > tests/test_two.sh", "--suite", "suite") == 0


def test_the_agent_can_read_neither_the_fix_nor_a_part_that_is_off(desk, repository, tmp_path_factory):
    script = "git log; git status; git diff; git show HEAD; git cat-file --batch-all-objects --batch | grep -a THE.FIX"
    script += "; grep -rs 'THE.FIX' /app /ipm --exclude=agent.sh; ls tests"
    tools = write(
        tmp_path_factory.mktemp("tools"), {"pyvenv.cfg": "", "lib/python3.11/site-packages/shop/x.py": "THE-FIX"}
    )
    write(tools, {"lib/python3.11/site-packages/other/x.py": "another package"})
    script += f"; grep -r . {tools}"
    seen = desk.printed(script, "--suite", "suite", "--mount", tools, "--parts", "section:Style", "--ladder", "base")
    assert "another package" in seen and "Start" in seen and "Run the tests first" in seen and "test_one.sh" in seen
    assert not any(hidden in seen for hidden in ("THE-FIX", "test_two", "Add two", "Keep every line"))


def test_any_copy_of_the_repository_is_kept_from_the_agent_wherever_the_suite_is(desk, repository, tmp_path_factory):
    suite = shutil.move(desk.folder / "suite", tmp_path_factory.mktemp("elsewhere") / "deeper")
    assert "THE-FIX" not in desk.printed("grep -rs THE.FIX /ipm --exclude=agent.sh; echo looked", "--suite", suite)
    for flag in ("--mount", "--overlay"):
        assert "holds the tasks' answers" in desk.run("true", "--suite", suite, flag, ".", expect=2).err
