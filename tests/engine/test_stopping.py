"""Signals and a full disk lose no call that was paid for."""

import os
import pty
import shlex
import signal
import subprocess
import time

import pytest

import ipm
from ipm.files import replacing
from tests.support import command
from tests.support.ladders import calls_of, small_suite, varied
from tests.support.server import Server

pytestmark = pytest.mark.slow


@pytest.fixture
def server():
    with Server(varied) as running:
        yield running


@pytest.fixture
def arguments(tmp_path, server):
    run = ["run", "--model", "openai/mock", "--base-url", server.url, "--suite", str(small_suite(tmp_path, 12))]
    return [*command.COMMAND, *run, "--ladder", "A0..A2", "--concurrency", "64", "--out"]


def usual_signals():
    for number in (signal.SIGINT, signal.SIGHUP):  # a background job ignores them
        signal.signal(number, signal.SIG_DFL)


def with_64_in_flight(server, arguments, seconds, stderr=subprocess.PIPE):
    server.delay = lambda asked: seconds * ("Question" in asked.text)
    process = subprocess.Popen(
        arguments, env=command.environment(), stdout=subprocess.DEVNULL, stderr=stderr, preexec_fn=usual_signals
    )
    while server.most_in_flight < 64 and process.poll() is None:
        time.sleep(0.01)
    return process


def asked_for_tasks(server):
    return sum("Question" in asked.text for asked in server.calls)


def test_sigterm_waits_for_the_calls_in_flight_even_if_it_comes_twice(server, arguments, tmp_path):
    process = with_64_in_flight(server, [*arguments, tmp_path / "run"], 1)
    for _ in range(2):
        process.terminate()
        time.sleep(0.15)
    said = process.communicate()[1].decode()
    assert (process.returncode, "ipm resume" in said, "Traceback" in said) == (130, True, False)
    assert len(calls_of(tmp_path / "run")) == asked_for_tasks(server) >= 64


def test_a_terminal_that_hangs_up_loses_no_call(server, arguments, tmp_path):
    ours, theirs = pty.openpty()
    process = with_64_in_flight(server, [*arguments, tmp_path / "run"], 1, stderr=theirs)
    os.close(ours)
    os.close(theirs)
    process.send_signal(signal.SIGHUP)
    assert process.wait() == 130
    assert len(calls_of(tmp_path / "run")) == asked_for_tasks(server) >= 64


def test_a_second_ctrl_c_ends_quietly(server, arguments, tmp_path):
    process = with_64_in_flight(server, [*arguments, tmp_path / "run"], 600)
    process.send_signal(signal.SIGINT)
    while b"Waiting for 64 calls" not in (line := process.stderr.readline()):
        assert line
    process.send_signal(signal.SIGINT)
    said = process.communicate()[1].decode().splitlines()
    assert (process.returncode, said) == (130, [f"Interrupted. To go on: ipm resume {tmp_path / 'run'}"])


def on_a_small_disk(folder, size, script):
    """The disk exists only for the script, in a mount namespace of its own."""
    folder.mkdir()
    mount = f"mount -t tmpfs -o size={size} none {shlex.quote(str(folder))}"
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    try:
        subprocess.run([*private, mount], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("this user may not mount a file system in a namespace of their own")
    return subprocess.run([*private, f"{mount} && {script}"], env=command.environment(), capture_output=True, text=True)


def test_the_reserve_keeps_the_calls_in_flight_when_the_disk_fills(server, arguments, tmp_path):
    server.delay = 0.05
    disk, copy = tmp_path / "disk", tmp_path / "copy"
    run = shlex.join([*arguments, str(disk / "run")])
    done = on_a_small_disk(disk, "4200k", f"{{ {run}; echo exit $?; cp -r {disk / 'run'} {copy}; }}")
    assert done.stdout.endswith("exit 3\n"), done.stderr
    assert "journal.jsonl cannot grow (No space left on device)" in done.stderr
    assert 64 < len(calls_of(copy)) == asked_for_tasks(server) < 12 * 3 * 9
    assert ipm.resume_run(copy).summary()["status"] == "complete"
    assert asked_for_tasks(server) == 12 * 3 * 9


def test_a_write_to_a_full_disk_names_its_file(tmp_path):
    folder = ipm.run_ladder("scripted", suite=small_suite(tmp_path, 12), ladder="A0..A2", out=tmp_path / "run").folder
    target = tmp_path / "disk" / "trials.csv"
    export = shlex.join([*command.COMMAND, "export", str(folder), "--out", str(target)])
    done = on_a_small_disk(target.parent, "4k", export)
    assert (done.returncode, done.stderr) == (2, f"ipm: {target}: No space left on device\n")


def test_an_import_to_a_full_disk_names_its_file(tmp_path):
    small_suite(tmp_path, 200)
    disk = tmp_path / "disk"
    importing = ["pack", "import", str(tmp_path / "rows.jsonl"), "--name", "a", "--suite", str(disk / "suite")]
    done = on_a_small_disk(disk, "8k", shlex.join([*command.COMMAND, *importing]))
    assert done.returncode == 2
    assert str(disk / "suite") in done.stderr.splitlines()[-1]


def test_a_file_that_cannot_be_made_is_named_in_place_of_its_draft(tmp_path):
    with pytest.raises(FileNotFoundError) as caught, replacing(tmp_path / "absent" / "a.json"):
        pass
    assert caught.value.filename == str(tmp_path / "absent" / "a.json")
