import re

import pytest

import ipm
from tests.support import command
from tests.support.server import Server

TASKS = 70


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sums.csv").write_text(
        "question,answer\n" + "".join(f"What is {n} + 1?,{n + 1}\n" for n in range(TASKS))
    )


def model(asked):
    """`big` is always right. `small` is right on even numbers, and on all of them when it may think."""
    if not (found := re.search(r"What is (\d+)", asked.text)):
        return "ready"
    right = asked.json["model"] == "big" or int(found[1]) % 2 == 0 or asked.json["max_tokens"] > 50
    return f"Answer: {int(found[1]) + 1 if right else 0}"


def experiment(folder, small, big, keys=("", "")):
    models = zip(("small", "big"), (small, big), ("1,2", "20,40"), keys, strict=True)
    text = 'data = "sums.csv"\nladder = "A0..A1"\nk = 1\ndev = true\nmax_tokens = 50\nout = "both"\n' + "".join(
        f'[[models]]\nname = "openai/{name}"\nbase_url = "{server.url}"\nprice = "{price}"\n{key}\n'
        for name, server, price, key in models
    )
    (folder / "experiment.toml").write_text(text)
    return "experiment.toml"


def test_a_small_model_that_thinks_is_the_cheapest_that_matches_the_best(tmp_path):
    with Server(model, models=None) as server:
        file = experiment(tmp_path, server, server)
        found = command.ipm("run", file, "--json").json
        sent, shown = len(server.calls), " ".join(command.ipm("report", "both").out.split())
        assert "holds a finished run" in command.ipm("run", file, expect=2).err
    assert list(found["models"]) == ["openai/small", "openai/big"] and len(server.calls) == sent
    assert found["frontier"] == [{"model": "openai/small", "rung": rung} for rung in ("A0", "A1")]
    assert found["match"]["cheapest"] == {"model": "openai/small", "rung": "A1"} and found["axis"] == "usd"
    assert "Use openai/small on A1: it scores 1.000" in shown and "is the cheapest of them" in shown
    assert command.ipm("report", "both", "--json").json["frontier"] == found["frontier"]
    assert command.ipm("report", "both", "--margin", 0.9, "--json").json["match"]["cheapest"]["rung"] == "A0"
    assert "A1*" in (tmp_path / "both" / "report.html").read_text()


def test_one_models_unusable_answers_are_in_the_verdict(tmp_path):
    with Server(lambda asked: "Hm." if asked.json["model"] == "small" else model(asked), models=None) as server:
        shown = " ".join(command.ipm("run", experiment(tmp_path, server, server), "--limit", 3).out.split())
    assert "openai/small: Careful: 100% of A0's trials were unreadable" in shown


def test_flags_name_several_models_and_unpriced_ones_are_compared_in_tokens():
    with Server(model, models=None) as server:
        options = ["--data", "sums.csv", "--ladder", "A0", "--limit", 2, "--base-url", server.url]
        done = command.ipm("run", "-m", "openai/small", "-m", "openai/big", *options)
    assert {asked.json["model"] for asked in server.calls} == {"small", "big"}
    assert "Not every model has a price" in done.out


def test_one_budget_covers_them_all_and_the_same_command_goes_on(tmp_path):
    with Server(model, models=None) as server:
        file = experiment(tmp_path, server, server)
        stopped = command.ipm("run", file, "--limit", 5, "--max-calls", 16, "--json", expect=3)
        assert len(server.calls) == 16 and stopped.json["status"] == "incomplete"
        assert ipm.run_models(experiment=file, limit=5)["status"] == "complete"
    assert len({asked.body for asked in server.calls}) == len(server.calls)


def test_a_folder_of_several_models_runs_is_not_taken_for_one(tmp_path):
    with Server(model, models=None) as server:
        command.ipm("run", experiment(tmp_path, server, server), "--limit", 1, "--out", tmp_path / "both")
    for verb in ("resume", "extend"):
        assert f"name one, such as {tmp_path / 'both'}" in command.ipm(verb, tmp_path / "both", expect=2).err


def test_a_key_goes_only_to_its_own_models_server(tmp_path):
    keys = {"SMALL_KEY": "small-secret-1", "BIG_KEY": "big-secret-2"}
    with (
        Server(model, models=None, key=keys["SMALL_KEY"]) as small,
        Server(model, models=None, key=keys["BIG_KEY"]) as big,
    ):
        refused = command.ipm("run", experiment(tmp_path, small, big), expect=2, IPM_API_KEY="one-key-for-all")
        file = experiment(tmp_path, small, big, [f'api_key_env = "{name}"' for name in keys])
        missing = command.ipm("run", file, expect=2, SMALL_KEY=keys["SMALL_KEY"])
        assert not small.requests and not big.requests
        command.ipm("run", file, "--limit", 1, **keys)
    assert "its own api_key_env" in refused.err and "BIG_KEY is not set" in missing.err
    for server, key in zip((small, big), keys.values(), strict=True):
        assert {asked.headers["authorization"] for asked in server.requests} == {f"Bearer {key}"}
