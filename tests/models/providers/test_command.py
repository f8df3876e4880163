import asyncio
import json
import shlex
import sys

import psutil
import pytest

from ipm.core.messages import Reply, Usage
from ipm.core.provider import Call, SetupFault, TransientFault
from ipm.tasks.task import CodeContract, Task
from tests.support.asking import CALL, ask, request, using

WITH_CHILD = """
import pathlib, subprocess, time
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
pathlib.Path(__file__).with_name("child").write_text(str(child.pid))
"""


@pytest.fixture
def program(tmp_path):
    def write(source):
        path = tmp_path / "my agent.py"
        path.write_text("import json, sys\n" + source)
        return f"command/{path}"

    return write


def printing(value):
    return f"print({json.dumps(value)!r})"


def about(task_id):
    task = Task(
        id=task_id, family="code", prompt="p", contract=CodeContract(function="f"), quality="q", tags={"a": "b"}
    )
    return Call(task, "answer", repeat=2)


def assert_ended(pid_file):
    try:
        child = psutil.Process(int(pid_file.read_text()))
        assert child.status() == psutil.STATUS_ZOMBIE or not psutil.wait_procs([child], timeout=10)[1]
    except psutil.NoSuchProcess:
        pass


def test_the_program_is_given_the_call_and_only_what_a_model_may_see(program):
    echo = program("print(json.dumps({'text': sys.stdin.read()}))")
    seen = json.loads(ask(echo, None, request("é?"), about("T1"), params={"depth": 3}, timeout=30).text)
    assert seen["messages"] == [{"role": "user", "content": "é?"}]
    assert (seen["format_version"], seen["repeat"], seen["params"], seen["time_limit"]) == (1, 2, {"depth": 3}, 30)
    assert (seen["task"]["id"], seen["task"]["contract"]["function"]) == ("T1", "f")
    assert "tags" not in seen["task"]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"text": "4", "notes": 1}, Reply("4")),
        ({"text": "4", "usage": {"input": 3, "output": 1}}, Reply("4", usage=Usage(3, 1))),
        ({"text": "4", "alternatives": ["5"], "finish": "cut_off"}, Reply("4", "cut_off", alternatives=("5",))),
        ({"refusal": "no_rule_found"}, Reply("", "refused", refusal="no_rule_found")),
        ({"text": "\ud800"}, Reply("\ufffd")),
    ],
)
def test_its_output_is_the_reply_even_if_it_never_reads_a_long_input(program, value, expected):
    assert ask(program(printing(value)), None, request("x" * 1_000_000)) == expected


def test_arguments_pass_through_no_shell(tmp_path):
    code = "import json, sys; print(json.dumps({'text': sys.argv[1]}))"
    assert ask(f"command/{shlex.join([sys.executable, '-c', code])} $HOME;*", None).text == "$HOME;*"


def test_the_time_limit_is_scored_and_ends_the_programs_children(program, tmp_path):
    reply = ask(program(WITH_CHILD + "time.sleep(600)"), None, timeout=3)
    assert reply == Reply("", "cut_off", refusal="time_limit")
    assert_ended(tmp_path / "child")


def test_a_child_that_holds_the_pipe_does_not_hold_up_the_reply(program, tmp_path):
    assert ask(program(WITH_CHILD + printing({"text": "4"})), None, timeout=60) == Reply("4")
    assert_ended(tmp_path / "child")


def test_a_cancelled_call_leaves_nothing_running(program, tmp_path):
    async def cancel(provider):
        call = asyncio.create_task(provider.complete(request(), CALL))
        while not ((tmp_path / "child").exists() and (tmp_path / "child").read_text()):
            await asyncio.sleep(0.02)
        call.cancel()
        await asyncio.gather(call, return_exceptions=True)

    using(program(WITH_CHILD + "time.sleep(600)"), None, cancel)
    assert_ended(tmp_path / "child")


def test_endless_output_is_cut_off(program):
    assert ask(program("while True: print('x' * 100000)"), None) == Reply("", "cut_off", refusal="output_limit")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import missing_library", r"exited with 1 \(ModuleNotFoundError"),
        ("import os; os.kill(os.getpid(), 9)", "killed by signal 9"),
        ("", "printed nothing"),
        ("print('Loading'); print('{}')", "printed Loading .* standard error"),
        (printing({"answer": 4}), 'neither "text" nor "refusal"'),
        (printing({"text": 4}), r"\$.text"),
        (printing({"text": "4", "format_version": 2}), "format_version"),
        (printing({"text": "4", "usage": {"input": -1}}), "impossible count"),
    ],
)
def test_a_broken_program_is_never_scored_and_soon_stops_the_run(program, source, message):
    async def thrice(provider):
        for fault in (TransientFault, TransientFault, SetupFault):
            with pytest.raises(fault, match=message):
                await provider.complete(request(), CALL)

    using(program(source), None, thrice)


def test_a_program_that_has_worked_is_not_given_up_on(program):
    async def check(provider):
        await provider.complete(request(), about("easy"))
        for task_id in "abcd":
            with pytest.raises(TransientFault):
                await provider.complete(request(), about(task_id))

    using(program("assert json.load(sys.stdin)['task']['id'] == 'easy'\n" + printing({"text": "4"})), None, check)


def test_an_agent_has_the_users_keys_but_cannot_put_them_in_the_journal(program, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-cloud-secret-1")
    assert ask(program("import os; print(json.dumps({'text': os.environ['OPENAI_API_KEY']}))"), None).text == "[key]"


def test_a_program_that_cannot_start_is_named(tmp_path):
    path = tmp_path / "agent"
    with pytest.raises(SetupFault, match="was not found"):
        ask(f"command/{path}", None)
    path.write_text("echo")
    with pytest.raises(SetupFault, match="chmod"):
        ask(f"command/{path}", None)
    path.chmod(0o755)
    with pytest.raises(SetupFault, match="#! line"):
        ask(f"command/{path}", None)
