"""A run's folder is data, and holds no secret."""

import json
import shlex
import shutil
import zipfile

import pytest

from tests.support.command import ipm
from tests.support.ladders import quality
from tests.support.server import error
from tests.support.workbench import adding

SECRET = "hunter2-0f9a8b7c6d5e"
ASKS = "return (await context.ask(ipm.statement(task))).text"


@pytest.fixture
def stranger(here):
    """The variables of another user, who has named nothing yet."""
    return {"IPM_STATE_DIR": str(here / "strangers-state"), "READERS_KEY": SECRET}


def stored(folder):
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


@pytest.mark.parametrize("command", [("resume",), ("extend", "--dry-run"), ("extend", "-k", 2)])
@pytest.mark.parametrize("kind", ["agent", "program"])
def test_anothers_folder_runs_no_code_and_reaches_no_server(here, run, agent, program, server, stranger, command, kind):
    mark = f"open({str(here / 'ran')!r}, 'w')"
    flags = agent(ASKS, mark) if kind == "agent" else program(f"{mark}; print(ask(input()))")
    run(*flags, "--api-key-env", "READERS_KEY", "--pilot", 1, "--out", "run", READERS_KEY="the-authors-own-1")
    (here / "ran").unlink()
    asked = len(server.requests)
    said = ipm(command[0], "run", *command[1:], expect=2, **stranger).err
    assert not (here / "ran").exists() and len(server.requests) == asked
    ipm(command[0], "run", *command[1:], *shlex.split(said.rpartition("add: ")[2]), **stranger)
    assert not [each for each in server.requests if SECRET in str(each.headers)]


def test_your_own_run_resumes_with_nothing_named_again_until_its_folder_names_something_else(here, run, agent, other):
    run(*agent(ASKS), "--pilot", 1, "--out", "run")
    shutil.copytree(here / "run", here / "copy")
    assert quality(ipm("resume", "copy", "--json").json) == 1
    info = json.loads((here / "run" / "run.json").read_text())
    info["local"]["operation"]["base_urls"] = [other.url]
    (here / "run" / "run.json").write_text(json.dumps(info))
    assert "not made by you" in ipm("resume", "run", expect=2).err and not other.requests


def test_anothers_plan_is_data_too(here, agent, server, stranger):
    flags = (*agent(ASKS, "open('ran', 'w')"), "--model", "openai/mock", "--base-url", server.url, "--data", "sums.csv")
    ipm("plan", *flags, "--hypothesis", "It adds.")
    (here / "ran").unlink()
    assert "not made by you" in ipm("run", "--plan", "plan.json", expect=2, **stranger).err
    assert not (here / "ran").exists() and not server.requests
    ipm("run", "--plan", "plan.json")


def test_a_judge_is_not_sent_to_the_server_in_anothers_folder(here, run, server, stranger):
    flags = ("--ladder", "A0", "--judge", "openai/judge", "--api-key-env", "READERS_KEY", "--out", "run")
    run(*flags, data="rubrics.jsonl", READERS_KEY="the-authors-own-1")
    (here / "run" / "judge" / "journal.jsonl").unlink()
    (here / "run" / "scores.jsonl").unlink()
    asked = len(server.requests)
    ipm("score", "run", expect=3, **stranger)
    assert "OPENAI_API_KEY is not set" in ipm("score", "run", "--judge", "openai/judge", expect=2, **stranger).err
    assert len(server.requests) == asked


@pytest.mark.parametrize("where", ["environment", ".env"])
def test_a_secret_that_a_program_prints_or_sends_is_stored_nowhere(here, run, program, server, where):
    (here / ".env").write_text(f"SHOP_TOKEN={SECRET}\n" if where == ".env" else "")
    source = f"""token, question = {SECRET[:5]!r} + {SECRET[5:]!r}, input()
answer = ask(question + " Token: " + token)
if "What is 2" in question:
    sys.exit("x" * 190 + token)
print(answer)"""
    run(*program(source), "--out", "run", **{"SHOP_TOKEN": SECRET} if where == "environment" else {})
    assert any(SECRET in asked.text for asked in server.calls)
    with zipfile.ZipFile(ipm("seal", "run", "--json").json["archive"]) as archive:
        archive.extractall(here / "run" / "unpacked")
    assert SECRET[:8].encode() not in stored(here / "run")
    ipm("verify", "run")


def test_a_secret_in_a_tools_result_is_not_stored_and_a_resume_pays_nothing_twice(here, run, agent, server):
    top = "@ipm.tool\ndef login() -> str:\n    return os.environ['DB_URL']\n@ipm.agent(tools=[login])"
    flags = agent(f"await context.ask((await context.use_tool('login', {{}})).output)\n{ASKS}", top)
    variables = {"DB_URL": f"postgres://me:{SECRET}@db/shop"}
    run(*flags, "--limit", 1, "--tool-protocol", "native", "--max-calls", 2, "--out", "run", expect=3, **variables)
    assert ipm("resume", "run", "--max-calls", 9, "--json", **variables).json["calls"]["sent"] == 2
    assert SECRET.encode() not in stored(here / "run")
    assert ipm("verify", "run", "--run-scaffolds", "--json", **variables).json["checks"]["replay"]["status"] == "passed"


def test_a_value_that_only_sounds_secret_is_scored_as_it_is(here, run, server):
    (here / "keys.csv").write_text("question,answer\nWhich column?,customer_id\n")
    server.reply = lambda asked: "customer_id"
    assert quality(run("--ladder", "A0", data="keys.csv", PRIMARY_KEY="customer_id").json, "A0") == 1


def test_a_secret_in_any_file_stops_a_seal(here, run, agent):
    run(*agent(ASKS, f"# {SECRET}"), "--out", "run")
    assert "secret" in ipm("seal", "run", expect=1, DEPLOY_PASSWORD=SECRET).err


@pytest.mark.parametrize("own", [None, "the-verifiers-key-1"])
def test_a_verifier_on_another_server_gets_only_its_own_key(run, server, other, own):
    flags = ("--ladder", "A5", "--samples", 2, "--verifier-model", "openai/v", "--verifier-base-url", other.url)
    run(*flags, "--limit", 1, IPM_API_KEY=SECRET, **{"IPM_VERIFIER_API_KEY": own} if own else {})
    assert {asked.headers.get("authorization") for asked in server.requests} == {f"Bearer {SECRET}"}
    assert {asked.headers.get("authorization") for asked in other.requests} == {own and f"Bearer {own}"}


@pytest.mark.parametrize("fails", ["always", "once", "server"])
@pytest.mark.parametrize("kind", ["agent", "program"])
def test_a_sealed_task_is_not_shown_in_an_error(here, agent, program, server, fails, kind):
    when = {"always": "True", "once": "'What is 2' in question", "server": "False"}[fails]
    check = f"if {when}: raise ValueError(question)"
    flags = (
        agent(f"question = task.prompt\n{check}\n{ASKS}")
        if kind == "agent"
        else program(f"question = input()\n{check}\nprint(ask(question))")
    )
    server.reply = lambda asked: (
        error(500, asked.text) if fails == "server" and "What is" in asked.text else adding(asked)
    )
    ipm("pack", "import", "sums.csv", "--name", "held", "--sealed")
    ipm("plan", "--suite", "suite", *flags, "--model", "openai/mock", "--base-url", server.url, "--hypothesis", "Adds.")
    done = ipm("run", "--plan", "plan.json", "--retries", 1, "--out", "run", expect=None)
    assert "What is" not in done.out + done.err
    assert {"always": "failed on each", "once": "Warning", "server": "incomplete"}[fails] in done.err


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("MAPS_API_KEY", "ab/cd+ef=0123456", "ab%2Fcd%2Bef%3D0123456"),
        ("AWS_SECRET_ACCESS_KEY", "/x9Yq0123456789abcdef", "/x9Yq0123456789abcdef"),
        ("DB_PWD", "correcthorse", "correcthorse"),
        ("AUTH_HEADER", "Basic dXNlcjpwYXNzMTIz", "dXNlcjpwYXNzMTIz"),
        ("SEARCH_URL", "https://example.com/find?api_key=0a1b2c3d4e5f&n=1", "0a1b2c3d4e5f"),
        ("STORAGE", "AccountName=a;AccountKey=Zm9vYmFy0123==;Suffix=b", "Zm9vYmFy0123=="),
    ],
)
def test_other_names_and_spellings_of_a_secret_are_not_stored(here, run, program, name, value, shown):
    (here / "error.txt").write_text(shown)
    done = run(*program("sys.exit(open('error.txt').read())"), "--out", "run", expect=None, **{name: value})
    assert shown.encode() not in stored(here / "run") and shown not in done.err + done.out


def test_an_answer_that_holds_a_secret_is_unmeasured_and_not_wrong(here, run, server):
    (here / "users.csv").write_text("question,answer\nWho is the first user?,app_user1\nWho is the last?,root\n")
    server.reply = lambda asked: "Answer: app_user1" if "first" in asked.text else "Answer: root"
    summary = run("--ladder", "A0", data="users.csv", POSTGRES_PASSWORD="app_user1").json
    assert quality(summary, "A0") == 1 and "secret-looking variable" in next(iter(summary["unmeasured_reasons"]))


def test_the_flags_that_a_stranger_is_told_to_add_all_work(here, run, program, server, stranger, monkeypatch):
    _, line, *_ = program("print(ask(input()))")
    (here / "study.toml").write_text(f'program = "{line}"\n[parts.critic]\nargs = ["--critic"]\n')
    run("study.toml", "--pilot", 1, "--out", "run")
    (here / "elsewhere").mkdir()
    monkeypatch.chdir(here / "elsewhere")
    said = ipm("resume", "../run", expect=2, **stranger).err
    assert ipm("resume", "../run", *shlex.split(said.rpartition("add: ")[2]), "--json", **stranger).json["pending"] == 0
