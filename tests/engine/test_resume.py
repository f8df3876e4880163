import json
import random
import resource
import signal
import subprocess
import time
from collections import Counter

import pytest

import ipm
from ipm.store.run import RunStore
from ipm.tasks.manifest import write_manifest
from tests.support import command
from tests.support.ladders import calls_of, results_of, small_suite, varied
from tests.support.server import Server, error


class Setting:
    """A suite, a server, and the result of an unbroken run on them."""

    def __init__(self, folder, server, tasks, like=None):
        self.server, self.suite, self.out = server, small_suite(folder, tasks), folder / "run"
        self.options = {"model": "openai/mock", "base_url": server.url, "suite": self.suite}
        if like:
            self.unbroken, self.calls_needed = like.unbroken, like.calls_needed
        else:
            self.unbroken = results_of(ipm.run_ladder(**self.options, out=folder / "unbroken").folder)
            self.calls_needed = len(server.calls)
            server.requests.clear()
        self.arguments = ["run", "--model", "openai/mock", "--base-url", server.url, "--suite", str(self.suite)]

    def run(self, **options):
        return ipm.run_ladder(**self.options | options, out=self.out)

    def launch(self, **how):
        arguments = [*command.COMMAND, *self.arguments, "--out", str(self.out)]
        return subprocess.Popen(
            arguments, env=command.environment(), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **how
        )

    def wait_for_calls(self, count, process):
        while len(self.server.calls) < count and process.poll() is None:
            time.sleep(0.005)


@pytest.fixture(scope="module")
def first_small(tmp_path_factory):
    with Server(varied) as server:
        return Setting(tmp_path_factory.mktemp("unbroken"), server, 2)


@pytest.fixture
def small(tmp_path, first_small):
    with Server(varied) as server:
        yield Setting(tmp_path, server, 2, like=first_small)


@pytest.mark.slow
def test_killed_at_20_random_moments_it_ends_as_an_unbroken_run_and_repeats_no_journalled_call(tmp_path):
    dice = random.Random(7)
    with Server(varied) as server:
        setting = Setting(tmp_path, server, 30)
        needed = Counter(call.request.messages[0].content for call in calls_of(tmp_path / "unbroken"))
        server.delay = 0.004
        for kill in range(21):
            journalled = Counter(call.request.messages[0].content for call in calls_of(setting.out))
            server.requests.clear()
            process = setting.launch()
            if kill < 20:
                setting.wait_for_calls(dice.randint(1, 100), process)
                process.kill()
            process.communicate()
            assert process.returncode == (-signal.SIGKILL if kill < 20 else 0)
            time.sleep(0.05)  # for requests still on their way to the server
            sent = Counter(asked.texts[0] for asked in server.calls if "Question" in asked.text)
            assert sent + journalled <= needed
    assert results_of(setting.out) == setting.unbroken
    assert Counter(call.request.messages[0].content for call in calls_of(setting.out)) == needed


def test_ctrl_c_keeps_the_calls_in_flight(small):
    small.server.delay = 0.2
    process = small.launch(
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )  # a background job ignores it
    small.wait_for_calls(12, process)
    process.send_signal(signal.SIGINT)
    said = process.communicate()[1].decode()
    assert process.returncode == 130
    assert f"ipm resume {small.out}" in said
    assert "Traceback" not in said
    small.server.delay = 0
    assert results_of(ipm.resume_run(small.out).folder) == small.unbroken
    assert len(small.server.calls) == small.calls_needed


def test_a_torn_last_line_costs_only_its_own_call(small):
    small.run(max_calls=40, concurrency=1)
    journal = small.out / "journal.jsonl"
    stored = journal.read_bytes()
    journal.write_bytes(stored[: stored.rindex(b'{"type":"call"') + 50])
    assert results_of(ipm.resume_run(small.out, max_calls=10_000).folder) == small.unbroken
    assert len(small.server.calls) == small.calls_needed + 1


def test_a_journal_that_cannot_grow_stops_the_run_to_be_resumed(small):
    process = small.launch(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000)))
    said = process.communicate()[1].decode()
    assert process.returncode == 3
    assert "free some space" in said
    assert "ipm resume" in said
    assert results_of(small.run().folder) == small.unbroken
    assert len(small.server.calls) <= small.calls_needed + 8


def test_a_damaged_line_is_reported_and_its_advice_works(small):
    small.run()
    journal = small.out / "journal.jsonl"
    lines = journal.read_bytes().splitlines(keepends=True)
    place = next(place for place, line in enumerate(lines) if b"Question" in line)
    lines[place] = lines[place].replace(b"Question", b"Questiom")
    journal.write_bytes(b"".join(lines))
    for use in (ipm.resume_run, ipm.score_run):
        with pytest.raises(ipm.InputError, match=f"line {place + 1}: damaged"):
            use(small.out)
    key = json.loads(lines.pop(place))["key"].encode()
    journal.write_bytes(b"".join(lines))
    orphans = [number for number, line in enumerate(lines, 1) if key in line and b'"trial"' in line]
    with pytest.raises(ipm.InputError, match=f"lines {', '.join(map(str, orphans))}: "):
        ipm.resume_run(small.out)
    journal.write_bytes(b"".join(line for line in lines if key not in line))
    assert results_of(ipm.resume_run(small.out).folder) == small.unbroken
    assert len(small.server.calls) == small.calls_needed + 1


def test_the_same_command_with_no_folder_finds_its_unfinished_run(small, tmp_path):
    stopped = command.ipm(*small.arguments, "--max-calls", 30, "--json", cwd=tmp_path, expect=3)
    assert "--max-calls 60" in stopped.err
    assert command.ipm(*small.arguments, "--json", cwd=tmp_path).json["run"] == stopped.json["run"]
    assert len(small.server.calls) == small.calls_needed
    assert command.ipm(*small.arguments, "--json", cwd=tmp_path).json["run"] != stopped.json["run"]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"max_tokens": 9}, "max_tokens was 2048 and is now 9"),
        ({"ladder": "A0..A4"}, "the ladder was"),
        ({"limit": 1}, "another set of tasks"),
        ({"samples": 4}, "scaffold.samples was 8"),
        ({"params": {"top_k": 1}}, "params.top_k was unset"),
    ],
)
def test_changed_settings_are_refused_by_name(small, change, named):
    small.run(max_calls=10)
    with pytest.raises(ipm.InputError, match=named):
        small.run(**change)
    assert len(small.server.calls) == 10


def test_changed_tools_pack_or_run_file_are_refused(small, monkeypatch):
    small.run(max_calls=10)
    monkeypatch.setenv("IPM_ALLOW_CODE_EXEC", "1")
    with pytest.raises(ipm.InputError, match="calculator as its only tool"):
        small.run()
    monkeypatch.delenv("IPM_ALLOW_CODE_EXEC")
    info = small.out / "run.json"
    info.write_text(info.read_text().replace('"max_tokens": 2048', '"max_tokens": 9'))
    with pytest.raises(ipm.InputError, match=r"run\.json was edited"):
        ipm.resume_run(small.out)
    tasks = next(small.suite.glob("packs/*/tasks/*"))
    tasks.write_text(tasks.read_text().replace("pick", "choose"))
    write_manifest(small.suite)
    with pytest.raises(ipm.InputError, match="files of the pack small have changed"):
        ipm.resume_run(small.out)
    with pytest.raises(ipm.InputError, match=r"T0, T1 in .* is not the task"):
        ipm.score_run(small.out)


def test_two_processes_cannot_write_one_run(small):
    small.run(max_calls=10)
    with RunStore.open(small.out).locked():
        assert "in use by another ipm" in command.ipm("resume", small.out, expect=2).err


def test_a_lost_call_leaves_its_trials_pending_never_a_seven_way_vote(small):
    small.server.reply = lambda asked: error(500, "Down.") if "backwards" in asked.text else varied(asked)
    summary = small.run(retries=0, limit=None).summary()
    assert summary["status"] == "incomplete"
    assert {rung for _, _, rung in results_of(small.out)} == {"A0", "A1"}
    small.server.reply = varied
    assert results_of(small.run().folder) == small.unbroken


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "tasks.jsonl").write_text("mine")
    with pytest.raises(ipm.InputError, match="something other than a run"):
        ipm.run_ladder(out=tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_run_stopped_while_it_was_scored_is_not_paid_for_again(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = ipm.run_ladder(**small.options).folder
    for name in ("scores.jsonl", "report.html"):
        (first / name).unlink()
    assert ipm.run_ladder(**small.options).folder == first
    assert len(small.server.calls) == small.calls_needed


def test_the_order_of_parameters_does_not_matter(small):
    small.run(params={"a": 1, "b": 2}, max_calls=12)
    small.run(params={"b": 2, "a": 1})
    assert len(small.server.calls) == small.calls_needed


def test_one_task_that_the_server_refuses_does_not_hold_up_the_others(small):
    small.server.reply = lambda asked: error(400, "No.") if "Question 0" in asked.text else varied(asked)
    assert "T0: " in small.run().summary()["stopped"]
    assert results_of(small.out) == {key: result for key, result in small.unbroken.items() if key[0] == "T1"}
