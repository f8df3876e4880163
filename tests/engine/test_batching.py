import json
import subprocess
import time

import anthropic
import openai
import pytest

import ipm
from ipm.api.publishing import seal_run
from ipm.engine.sending import batching
from tests.support import command
from tests.support.batches import BatchServer
from tests.support.ladders import calls_of, results_of, small_suite, varied
from tests.support.publishing import verify
from tests.support.server import Server, error

both = pytest.mark.parametrize("model", ["openai/mock", "anthropic/mock"])


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(batching, "LULL_SECONDS", 0.01)
    monkeypatch.setattr(batching, "FIRST_POLL", 0.01)
    suite = small_suite(tmp_path, 2)

    def run(model, server, out="run", **options):
        options = {"suite": suite, "k": 1, "dev": True, "price": "2,10", "batch": True, "max_tokens": 50} | options
        return ipm.run_ladder(model, base_url=server.url, out=tmp_path / out, **options)

    return run


def once_each(server):
    return len(server.ran) == len(set(server.ran))


@both
def test_a_ladder_gets_the_scores_of_a_plain_run_at_the_batch_price(run, model, tmp_path):
    with BatchServer(varied) as server:
        plain = run(model, server, "plain", batch=False)
        sent = len(server.calls)
        batched = run(model, server)
    assert results_of(batched.folder) == results_of(plain.folder)
    assert len(server.calls) - sent == batched.summary()["calls"]["preflight"]
    assert len(server.jobs) < len(server.ran) / 3 and once_each(server)
    spent = [sum(call.spent_usd for call in calls_of(each.folder)) for each in (plain, batched)]
    assert spent[1] == pytest.approx(spent[0] / 2)
    costs = [each.summary()["rungs"]["A5"]["cost"] for each in (plain, batched)]
    assert costs[1]["usd"] == pytest.approx(costs[0]["usd"]) and costs[1]["seconds"] is None
    assert verify(tmp_path / seal_run(batched.folder)["archive"], tmp_path / "suite")["status"] == "passed"


@both
def test_only_expired_and_failed_lines_go_again_and_a_submission_in_doubt_does_not(run, model):
    def fate(job, line):
        return ["run", "expire", "fail"][line % 3] if job in (0, 2) else "run"

    with BatchServer(varied, fate, on_submit=lambda job: 502 if job == 1 else None) as server:
        plain, batched = run(model, server, "plain", batch=False), run(model, server)
    assert results_of(batched.folder) == results_of(plain.folder)
    assert once_each(server) and all(job["results"] for job in server.jobs)


@both
def test_lines_that_never_run_leave_the_run_incomplete(run, model):
    with BatchServer(varied, lambda job, line: "expire") as server:
        summary = run(model, server, ladder="A0").summary()
    assert (summary["status"], len(server.jobs)) == ("incomplete", batching.MOST_WAVES_A_CALL)


@both
@pytest.mark.parametrize("id_was_journalled", [True, False])
def test_a_resume_collects_the_job_even_without_the_flag(run, model, id_was_journalled):
    with BatchServer(varied) as server:
        folder = run(model, server, ladder="A2").folder
        lines = (folder / "journal.jsonl").read_text().splitlines(keepends=True)
        submitted = next(number for number, line in enumerate(lines) if json.loads(line).get("job"))
        (folder / "journal.jsonl").write_text("".join(lines[: submitted + (4 if id_was_journalled else 0)]))
        sent = len(server.calls)
        assert run(model, server, ladder="A2", batch=False).summary()["status"] == "complete"
    assert (len(server.jobs), len(server.calls), len(calls_of(folder))) == (1, sent, 16)


@both
@pytest.mark.parametrize("budget", [{"max_usd": 0.005}, {"max_calls": 20}])
def test_the_budget_holds(run, model, budget):
    with BatchServer(varied) as server:
        stopped = run(model, server, **budget)
        summary = stopped.summary()
        assert summary["status"] == "incomplete" and server.ran
        assert summary["spent"]["usd"] <= budget.get("max_usd", 1) and summary["spent"]["calls"] <= budget.get(
            "max_calls", 99
        )
        assert ipm.resume_run(stopped.folder, max_usd=50, max_calls=999).summary()["status"] == "complete"
    assert once_each(server)


@both
def test_results_that_are_late_are_waited_for_and_lost_ones_count_as_paid(run, model):
    with BatchServer(varied) as server:
        server.missing = 2
        assert (run(model, server, "late", ladder="A0").summary()["status"], len(server.jobs)) == ("complete", 1)
        server.missing = 2
        lost = run(model, server, ladder="A0", retries=1).summary()
        assert (lost["status"], lost["spent"]["failed_attempts"], len(server.jobs)) == ("incomplete", 2, 2)
        assert "a resume pays for the calls of job_1 again" in lost["stopped"]
        assert (run(model, server, ladder="A0").summary()["status"], len(server.jobs)) == ("complete", 3)


def test_a_batch_over_the_cap_on_queued_tokens_goes_in_parts(run):
    with BatchServer(varied) as server:
        server.most_queued = 1000
        assert run("openai/mock", server, ladder="A2", max_calls=17).summary()["status"] == "complete"
        assert [job["failed"] for job in server.jobs[:3]] == [True, False, False]
        assert len(server.ran) == 16 and once_each(server)
        server.most_queued = 1
        assert "no room for another batch" in run("openai/mock", server, "full", ladder="A0").summary()["stopped"]


@both
def test_a_rate_limit_on_submitting_is_waited_out_and_costs_no_call_a_try(run, model, back_offs):
    with BatchServer(varied) as server:
        server.limited = batching.MOST_WAVES_A_CALL + 1
        assert run(model, server, ladder="A0").summary()["status"] == "complete"
        assert (back_offs.count(3), len(server.jobs)) == (batching.MOST_WAVES_A_CALL + 1, 1)
        server.limited = 2
        assert "could not be submitted" in run(model, server, "limited", ladder="A0", retries=1).summary()["stopped"]
        assert (run(model, server, "limited", ladder="A0").summary()["status"], len(server.jobs)) == ("complete", 2)


def test_anthropics_batches_keep_their_betas_and_cache_marks(run):
    async def solve(task, context):
        asked = {"model": "m", "max_tokens": 5, "messages": [{"role": "user", "content": "Hi"}]}
        beta = context.anthropic().beta.messages.create
        await context.gather(beta(betas=["a"], **asked), beta(betas=["b"], **asked))
        return (await context.ask("Hello", system="Be brief. " * 200)).text

    with BatchServer(varied) as server:
        run("anthropic/mock", server, agent=solve, ladder="base", limit=1, k=2)
    versions = {job["headers"].get("anthropic-beta"): job["headers"]["anthropic-version"] for job in server.jobs}
    assert versions == {"a": "2026-10-21", "b": "2026-10-21", None: "2023-06-01"}
    assert "cache_control" in server.jobs[-1]["lines"][0][2]["system"][0]


@both
def test_the_vendors_client_sends_a_batch_with_nothing_of_a_cloud_account(run, model, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "cloud-secret")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Team: cloud-secret\nAUTHORIZATION: cloud-secret")
    monkeypatch.setenv("IPM_API_KEY", "its-own-key")
    with BatchServer(varied) as server:
        run(model, server, ladder="A0")
    assert {("/Python" in each["user-agent"], each["authorization"]) for each in server.headers} == {
        (True, "Bearer its-own-key")
    }
    assert "cloud-secret" not in repr(server.headers)


def test_a_resume_learns_again_how_the_server_wants_a_request(run):
    def reply(asked):
        refusal = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
        return error(400, refusal, param="max_tokens") if "max_tokens" in asked.json else varied(asked)

    with BatchServer(reply) as server:
        run("openai/mock", server, ladder="A0,A1", pilot=1)
        assert run("openai/mock", server, ladder="A0,A1").summary()["status"] == "complete"


@both
def test_a_server_with_no_batch_api_is_found_before_any_call(run, model, tmp_path):
    with Server(varied) as server, pytest.raises(ipm.InputError, match="no batch API"):
        run(model, server)
    assert not server.calls
    with pytest.raises(ipm.InputError, match="needs an openai/ or anthropic/ model"):
        ipm.run_ladder(batch=True, limit=1, out=tmp_path / "scripted")


@pytest.mark.slow
@both
def test_a_kill_while_waiting_submits_nothing_twice(run, model, tmp_path):
    with BatchServer(varied) as server:
        server.held = True
        arguments = ["--suite", tmp_path / "suite", "-k", 1, "--dev", "--max-tokens", 50, "--out", tmp_path / "run"]
        arguments = ["run", "--batch", "-m", model, "--base-url", server.url, *map(str, arguments)]
        with subprocess.Popen([*command.COMMAND, *arguments], env=command.environment()) as process:
            while not server.polls and process.poll() is None:
                time.sleep(0.05)
            process.kill()
        server.held = False
        resumed, plain = ipm.resume_run(tmp_path / "run"), run(model, server, "plain", batch=False)
    assert results_of(resumed.folder) == results_of(plain.folder)
    assert once_each(server) and all(job["results"] for job in server.jobs)


@pytest.mark.slow
def test_the_stand_in_is_one_that_the_real_sdks_accept():
    asked = {"model": "mock", "max_tokens": 9, "messages": [{"role": "user", "content": "Hello"}]}
    with BatchServer(lambda asked: "Hi") as server:
        client = openai.OpenAI(base_url=server.url, api_key="none")
        line = {"custom_id": "a", "method": "POST", "url": "/v1/chat/completions", "body": asked}
        file = client.files.create(file=("in.jsonl", json.dumps(line).encode()), purpose="batch")
        job = client.batches.create(input_file_id=file.id, endpoint=line["url"], completion_window="24h")
        state = openai.types.Batch.model_validate(client.batches.retrieve(job.id).to_dict())
        assert client.files.content(state.output_file_id).json()["response"]["status_code"] == 200
        batches = anthropic.Anthropic(base_url=server.root, api_key="none").messages.batches
        job = batches.create(requests=[{"custom_id": "a", "params": asked}])
        assert type(job).model_validate(batches.retrieve(job.id).to_dict()).processing_status == "ended"
        assert batches.list().data[0].id == job.id
