"""Whole runs against a server that fails."""

import itertools
import shlex
import socket
import sys
from collections import Counter

import pytest

import ipm as api
from ipm.errors import InputError
from ipm.store import journal
from ipm.store.records import CallRecord
from tests.support.command import ipm
from tests.support.ladders import calls_of, results_of, small_suite, trials_of, varied
from tests.support.server import ALL_FAULTS, FAULTS, QUOTA, Fault, Say, Server, error

KEY = "sk-own-1234567890"
both_sdks = pytest.mark.parametrize("model", ["openai/mock", "anthropic/mock"])


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    return small_suite(tmp_path_factory.mktemp("faults"), tasks=30)


@pytest.fixture
def server():
    with Server(varied) as running:
        yield running


@pytest.fixture
def run(suite, server, tmp_path):
    def start(model="openai/mock", **options):
        usual = {"suite": suite, "base_url": server.url, "out": tmp_path / "run", "ladder": "A0..A1", "limit": 3}
        return api.run_ladder(model, **usual | options)

    return start


@pytest.fixture
def command(suite, server, tmp_path):
    def start(*flags, **expected):
        places = ["--suite", suite, "--base-url", server.url, "--out", tmp_path / "run"]
        return ipm("run", "--model", "openai/mock", "--ladder", "A0..A1", "--limit", 5, *places, *flags, **expected)

    return start


def after(calls, server, response):
    """Behave for some calls, and from then on give `response`."""
    server.reply = lambda asked: varied(asked) if len(server.answered) < calls else response


def journalled_tokens(folder):
    totals = Counter()
    for call in journal.read(folder / "journal.jsonl", CallRecord):
        usage = call.reply.usage
        totals.update(input=usage.input, output=usage.output, cached=usage.cached)
    return totals


@both_sdks
def test_a_short_run_scores_the_same_through_every_quick_fault(run, server, tmp_path, model):
    run(model, out=tmp_path / "clean", ladder="A0..A5", limit=2)
    faults = itertools.cycle(FAULTS)
    with Server(lambda asked: varied(asked) if len(failing.calls) % 3 else Fault(next(faults))) as failing:
        run(model, base_url=failing.url, out=tmp_path / "failing", ladder="A0..A5", limit=2)
    assert {asked.fault for asked in failing.calls} == {None, *FAULTS}
    assert results_of(tmp_path / "failing") == results_of(tmp_path / "clean")
    assert failing.usage == server.usage


@pytest.mark.slow
@both_sdks
def test_540_trials_score_the_same_when_30_percent_of_requests_fail(run, tmp_path, model):
    def reply(asked):
        said = varied(asked)
        return Say(said, cached=len(asked.text) // 9) if isinstance(said, str) else said

    whole = {"ladder": "A0..A5", "limit": 30, "concurrency": 64}
    with Server(reply) as clean:
        run(model, base_url=clean.url, out=tmp_path / "clean", **whole)
    with Server(reply, fault_rate=0.3, faults=[*FAULTS * 15, "hang"]) as failing:  # a hang costs a whole time-out
        run(model, base_url=failing.url, out=tmp_path / "failing", timeout=3, **whole)

    expected = results_of(tmp_path / "clean")
    assert len(expected) == 540
    assert {score.attempts[0].quality for score, *_ in expected.values()} == {0, 1}
    assert results_of(tmp_path / "failing") == expected
    faults = [asked.fault for asked in failing.calls if asked.fault]
    assert set(faults) == set(ALL_FAULTS)
    assert len(faults) / len(failing.calls) == pytest.approx(0.3, abs=0.03)
    assert journalled_tokens(tmp_path / "clean") == clean.usage == journalled_tokens(tmp_path / "failing")


@both_sdks
@pytest.mark.parametrize(
    ("setup", "fix"),
    [
        (lambda server: setattr(server, "key", KEY), "set IPM_API_KEY"),
        (lambda server: setattr(server, "models", ["other"]), "one that it offers: other"),
        (lambda server: after(0, server, error(400, "Only 1.", param="temperature")), "--temperature default"),
        (lambda server: after(0, server, error(400, "Unknown parameter: 'efort'.")), "--param efort"),
        (lambda server: after(0, server, QUOTA), "add credit"),
    ],
    ids=["key", "name", "temperature", "param", "quota"],
)
def test_the_preflight_stops_at_the_first_refusal_with_one_line(run, server, tmp_path, model, setup, fix):
    setup(server)
    with pytest.raises(InputError, match=fix) as caught:
        run(model, params={"efort": "low"})
    assert str(caught.value).isprintable()
    assert len(server.calls) <= 1
    assert not (tmp_path / "run" / "run.json").exists()


def test_a_dead_url_is_one_line_and_exit_2(suite, tmp_path):
    with socket.socket() as bound:  # bound but not listening, so the port is ours and refuses
        bound.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{bound.getsockname()[1]}/v1"
        done = ipm("run", "--model", "ollama/mock", "--base-url", url, "--suite", suite, cwd=tmp_path, expect=2)
    (line,) = done.err.splitlines()
    assert url in line
    assert "ollama serve" in line


def test_the_offered_default_temperature_works_and_is_a_deviation(run, server, tmp_path):
    server.reply = lambda asked: error(400, "No temperature.") if "temperature" in asked.json else varied(asked)
    run(temperature="default")
    assert "default temperature was used" in (tmp_path / "run" / "run.json").read_text()


def test_a_server_that_refuses_tools_gets_the_text_protocol(run, server, tmp_path):
    server.reply = lambda asked: error(400, "mock does not support tools") if asked.tools else varied(asked)
    run(ladder="tools")
    assert sum(bool(asked.tools) for asked in server.calls) == 1
    assert "<tool_call>" in server.calls[-1].text


def test_a_spent_quota_is_not_retried_and_the_run_resumes(command, server, tmp_path):
    after(10, server, QUOTA)
    stopped = command("--concurrency", 1, expect=3)
    assert len(server.calls) == 11
    assert "add credit" in stopped.err
    server.reply = varied
    api.resume_run(tmp_path / "run")
    assert (len(trials_of(tmp_path / "run")), len(server.answered)) == (30, 31)


def test_a_provider_that_stays_down_ends_with_exit_3_and_a_command_that_works(command, server):
    after(12, server, Fault("drop"))
    stopped = command("--retries", 3, "--json", expect=3)
    assert stopped.json["status"] == "incomplete"
    assert server.url in stopped.err
    server.reply = varied
    program, *arguments = shlex.split(stopped.err.strip().rpartition("To go on: ")[2])
    assert (program, arguments[0]) == ("ipm", "resume")
    assert ipm(*arguments, "--json").json["trials"] == 30
    assert len(server.answered) == 31


@both_sdks
def test_what_happens_to_one_prompt_is_a_named_outcome(run, server, tmp_path, model):
    replies = {
        "Question 0": error(400, "Too long.", code="context_length_exceeded"),
        "Question 1": error(400, "Blocked.", code="content_filter"),
        "Question 2": Say('{"answer": ', "cut_off"),
    }
    server.reply = lambda asked: replies.get(asked.text.partition(":")[0], "ready")
    run(model, tasks="T0,T1,T2")
    results = results_of(tmp_path / "run")
    assert len(results) == 18
    found = {(task, outcome, score.attempts[0].quality) for (task, *_), (score, outcome, *_) in results.items()}
    assert found == {("T0", "over_context", 0), ("T1", "filtered", 0), ("T2", "cut_off", 0)}


def test_a_key_is_in_no_file_and_no_output_though_the_server_echoes_it(command, server, tmp_path):
    def echo(asked):
        said = f"You sent {asked.headers['authorization']}"
        return error(500, said) if len(server.calls) > 12 else said

    server.key, server.reply = KEY, echo
    done = command("--retries", 1, expect=3, IPM_API_KEY=KEY, OPENAI_API_KEY=KEY[::-1], OPENAI_LOG="debug")
    files = [path.read_text() for path in (tmp_path / "run").iterdir()]
    assert "You sent Bearer [key]" in done.err
    assert "You sent Bearer [key]" in "".join(files)
    assert not [text for text in (done.out, done.err, *files) if KEY in text or KEY[::-1] in text]


def test_a_task_that_crashes_a_program_is_unmeasured_and_the_others_are_scored(run, tmp_path):
    program = tmp_path / "agent.py"
    program.write_text(
        "import json, sys\n"
        "task = json.load(sys.stdin)['task']['id']\n"
        "print(json.dumps({'T0': {'text': '{\"answer\": 1}'}, 'T1': {'refusal': 'too_hard'}}[task]))\n"
    )
    name = f"command/{shlex.join([sys.executable, str(program)])}"
    run(name, base_url=None, ladder="A0", tasks="T0,T1,T2", retries=1, concurrency=1)
    outcomes = {(task, trial.outcome, trial.reason) for (task, *_), trial in trials_of(tmp_path / "run").items()}
    assert outcomes == {("T0", "answered", None), ("T1", "refused", "too_hard")}
    assert len(calls_of(tmp_path / "run")) == 6
