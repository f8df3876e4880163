import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

from benchmarks.simulated import run
from ipm import InputError, extend_run, open_run, resume_run, run_ladder
from ipm.store.records import ToolRecord
from ipm.store.run import RunStore
from tests.paying.support import ONCE, adding, keys, records, tasks_run, verified
from tests.support.command import ipm
from tests.support.server import Say, Server


@pytest.fixture
def server():
    with Server(adding, models=None) as started:
        yield started


@pytest.fixture
def flags(suite, server):
    return {"model": "openai/mock", "base_url": server.url, "suite": suite, "ladder": "A0,A1", "limit": 3, **ONCE}


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def means(summary):
    rungs = {name: (rung["quality"], rung["cost"]["tokens"]) for name, rung in summary["rungs"].items()}
    return rungs, [step["delta"]["mean"] for step in summary["steps"]], summary["calls"]["charged"]


def test_an_extension_sends_what_a_fresh_run_would_have_beyond_the_first(flags, server):
    def bodies(action):
        before = len(server.calls)
        return action(), Counter(asked.body for asked in server.calls[before:])

    _, first = bodies(lambda: run_ladder(**flags | {"ladder": "A0", "limit": 20, "k": 3, "out": "first"}))
    before = contents("first")
    more = ("--limit", 40, "-k", 5, "--ladder", "A0,A1")
    extended, second = bodies(lambda: ipm("extend", "first", *more, "--out", "second", "--json").json)
    fresh, whole = bodies(lambda: run_ladder(**flags | {"limit": 40, "k": 5, "out": "fresh"}).summary())
    assert second == whole - first
    assert keys("second") == keys("fresh") and keys("second", reused=True) == keys("first")
    assert (extended["calls"]["reused"], extended["calls"]["sent"], extended["spent"]["calls"]) == (
        60,
        340,
        second.total(),
    )
    assert means(extended) == means(fresh)
    assert contents("first") == before
    shutil.rmtree("first")
    assert verified("second")["status"] == "passed"


def test_only_adding_tasks_to_scores_that_were_seen_calls_for_betting(suite, simulated):
    common = {"suite": suite, "ladder": "A0,A1", "limit": 20, **ONCE}
    seen, unseen = run("steady-1", **common, out="seen"), run("steady-1", **common, out="unseen", score=False)
    grown = extend_run(seen, limit=40, concurrency=1)
    fixed = extend_run(unseen, limit=40, score=True, out="fixed").summary()
    assert "stopping" not in fixed and "stopping" not in extend_run(seen, k=2).summary()
    assert grown.summary()["gain"]["mean"] == fixed["gain"]["mean"]
    assert grown.summary()["gain"]["high"] > fixed["gain"]["high"]
    assert "stopping" in extend_run(grown, price="1,1").summary()
    assert set(tasks_run(grown.folder)[:20]) == set(tasks_run("seen"))


def test_a_price_is_corrected_for_nothing(flags, server):
    wrong = run_ladder(**flags, price="1,2", out="wrong").summary()
    sent = len(server.calls)
    right = ipm("extend", "wrong", "--price", "10,20", "--max-calls", 0, "--out", "right", "--json").json
    assert len(server.calls) == sent
    assert right["charged"]["usd"] == pytest.approx(10 * wrong["charged"]["usd"])
    assert (right["spent"]["usd"], right["calls"]["sent"], right["calls"]["reused"]) == (0, 0, 6)
    assert open_run("right", price="5,5").summary()["spent"]["usd"] == 0
    assert verified("right")["status"] == "passed"
    ipm("seal", "right")
    assert verified("right.zip", "--suite", flags["suite"])["status"] == "passed"


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"model": "openai/other"}, "6 calls, as they went to openai/mock, and not to openai/other"),
        ({"params": {"top_p": 0.5}}, "6 calls, as the parameter top_p was unset and is now 0.5"),
        ({"max_tokens": 100}, "not those whose requests now differ: max_tokens was 2048 and is now 100"),
        ({"share": False}, "this run's rungs share no calls"),
        ({"isolate": True}, "timed under load"),
        ({"tasks": "t50", "limit": None}, "none of these tasks"),
    ],
)
def test_what_cannot_be_taken_is_said(flags, capsys, change, why):
    run_ladder(**flags, out="first")
    assert run_ladder(**flags | change, reuse="first").summary()["calls"]["reused"] == 0
    assert why in capsys.readouterr().err


def test_a_namesake_on_another_server_is_another_model_unless_the_user_says_not(flags, capsys, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", flags.pop("base_url"))
    first = run_ladder(**flags)
    with Server(adding) as other:
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        second = run_ladder(**flags, reuse=first.folder)
        assert (second.summary()["calls"]["reused"], second.folder != first.folder) == (0, True)
        assert "add --same-model" in capsys.readouterr().err
        assert extend_run(first, same_model=True, out="moved").summary()["calls"]["sent"] == 0
    with Server(adding) as third:
        assert extend_run("moved", base_url=third.url).summary()["calls"]["reused"] == 0


def test_another_script_is_another_model(suite, capsys):
    for name in ("one", "two"):
        Path(f"{name}.json").write_text(json.dumps({"rules": [{"reply": name}]}))
    first = run_ladder(suite=suite, ladder="A0", limit=2, script="one.json", **ONCE)
    assert extend_run(first, script="two.json").summary()["calls"]["reused"] == 0
    assert "script has changed" in capsys.readouterr().err


def test_only_the_damaged_line_is_paid_for_again(flags, capsys):
    file = run_ladder(**flags, out="first").folder / "journal.jsonl"
    lines = file.read_bytes().splitlines(keepends=True)
    place = next(n for n, line in enumerate(lines) if line.startswith(b'{"type":"call"') and b"What is" in line)
    lines[place] = lines[place].replace(b"What is", b"Whut is")
    file.write_bytes(b"".join(lines))
    calls = run_ladder(**flags, reuse="first").summary()["calls"]
    assert (calls["reused"], calls["sent"]) == (5, 1)
    assert f"line {place + 1} of its journal, which is damaged" in capsys.readouterr().err


def test_tools_are_taken_too_unless_their_sandbox_differs(monkeypatch, capsys):
    first = run_ladder(ladder="A4", out="first", **ONCE)
    assert (tools := records("first", ToolRecord))
    extend_run(first, price="1,1", out="second")
    assert {each.key: each for each in records("second", ToolRecord)} == {each.key: each for each in tools}
    monkeypatch.setenv("IPM_ALLOW_CODE_EXEC", "1")
    assert (
        "those tools had no sandbox, and these have" in ipm("extend", "first", "--dry-run", IPM_ALLOW_CODE_EXEC="1").err
    )


def test_a_resume_goes_on_reusing_and_so_does_the_next_extension(suite, simulated):
    run("steady-1", suite=suite, ladder="A0", limit=30, out="first", **ONCE)
    stopped = extend_run("first", ladder="A0,A1", max_calls=2, concurrency=1, out="second")
    assert stopped.summary()["calls"]["reused"] < 30
    assert extend_run(stopped, max_calls=100, price="1,1").summary()["calls"]["sent"] == 28
    calls = resume_run("second", max_calls=30).summary()["calls"]
    assert (calls["reused"], calls["sent"]) == (30, 30)


def test_a_command_that_asks_for_more_names_the_run_that_it_could_reuse(flags, capsys):
    first = run_ladder(**flags)
    assert run_ladder(**flags | {"k": 2}).summary()["calls"]["sent"] == 12
    assert f"k was 1 and is now 2. To take the calls already paid for, add --reuse {first.folder}" in (
        capsys.readouterr().err
    )


def test_an_extension_asks_again_for_only_the_empty_replies(flags, server):
    server.reply = lambda asked: "" if "is 1 +" in asked.text else adding(asked)
    first = run_ladder(**flags, tasks="t0,t1,t2")
    server.reply = adding
    again = extend_run(first).summary()
    assert (again["calls"]["reused"], again["calls"]["sent"], again["rungs"]["A1"]["quality"]["mean"]) == (4, 2, 1)


def test_spending_is_unknown_where_only_the_preflight_was_counted(flags, server):
    server.reply = lambda asked: Say(adding(asked), usage="What is" not in asked.text)
    spent = run_ladder(**flags, price="1,4").summary()["spent"]
    assert (spent["usd"], spent["tokens"], spent["uncounted"]) == (None, None, 6)


def sums_file(name, numbers, off=0):
    Path(name).write_text("question,answer\n" + "".join(f"What is {n} + 1000?,{n + 1000 + off}\n" for n in numbers))
    return name


def test_rows_that_have_moved_keep_their_calls_and_their_place_in_the_order(server):
    common = {"base_url": server.url, "ladder": "A0,A1", **ONCE}
    first = run_ladder("openai/mock", data=sums_file("sums.csv", range(6)), out="first", **common)
    moved = extend_run(first, data=sums_file("sums.csv", [70, 0, 1, 2, 4, 5]), out="moved")
    assert [moved.summary()["calls"][name] for name in ("reused", "sent")] == [10, 2]
    before, after = ([task.prompt for [task] in each.ledger().schedule.groups] for each in (first, moved))
    assert after == [*(prompt for prompt in before if "is 3 " not in prompt), "What is 70 + 1000?"]
    assert moved.ledger().info.looked and verified("moved")["status"] == "passed"
    run_ladder("openai/mock", data="sums.csv", out="fresh", **common)
    assert keys("moved") == keys("fresh")


@pytest.mark.parametrize(("reading", "off"), [({"tolerance": 5}, 3), ({"scorer": "contains"}, 0)])
def test_an_extension_reads_its_file_as_the_first_was_read(server, reading, off):
    common = {"base_url": server.url, "ladder": "A0", **ONCE}
    first = run_ladder("openai/mock", data=sums_file("sums.csv", [0, 2], off), out="first", **reading, **common)
    more = extend_run(first, data=sums_file("sums.csv", [0, 2, 4], off)).summary()
    assert (more["rungs"]["A0"]["quality"]["mean"], more["calls"]["reused"]) == (1, 2)


def test_an_extension_never_swaps_the_users_scorer_for_another(server):
    Path("checks.py").write_text("def score(row, reply):\n    return 0.25\n")
    common = {"base_url": server.url, "ladder": "A0", "scorer": "checks.py:score", **ONCE}
    first = run_ladder("openai/mock", data=sums_file("sums.csv", [0, 2]), out="first", **common)
    with pytest.raises(InputError, match="name it again with --scorer"):
        extend_run(first, data=sums_file("sums.csv", [0, 2, 4]))
    more = extend_run(first, data="sums.csv", scorer="checks.py:score").summary()
    assert (more["rungs"]["A0"]["quality"]["mean"], more["calls"]["reused"]) == (0.25, 2)


def test_bad_requests_are_refused_in_a_line(flags):
    first = run_ladder(**flags, out="first")
    with pytest.raises(InputError, match="is not a run"):
        run_ladder(**flags, reuse="nowhere", out="second")
    assert not RunStore(Path("second")).folder.exists()
    with pytest.raises(InputError, match="takes no --model"):
        extend_run(first, model="openai/other")
    with pytest.raises(InputError, match="holds a finished run"):
        extend_run(first, limit=9, out="first")
