"""`ipm pack generate --calibrate`, against a model whose skill is known."""

import re
from collections import Counter

import pytest

from ipm.tasks.suite import load_pack
from tests.authoring.generators.test_maths import stock
from tests.support.command import ipm
from tests.support.server import Server


def able_below(limit):
    """A model that gets a shop's sum right only if every number in it is below `limit`."""

    def reply(asked):
        question = asked.text.partition("\n\n")[0]
        if not question.startswith("A shop") or max(map(int, re.findall(r"\d+", question))) >= limit:
            return "No idea."
        [answer] = stock(question).values()
        return f"Answer: {answer}"

    return reply


@pytest.fixture
def calibrate(tmp_path):
    def run(server, *more, **expected):
        options = ("--name", "fit", "--seed", 5, "--size", 12, "--suite", tmp_path, "--replace", "--json")
        return ipm(
            "pack", "generate", *options, "--calibrate", "openai/mock", "--base-url", server.url, *more, **expected
        )

    return run


def test_it_finds_the_level_on_other_tasks_and_measures_again_when_it_is_repeated(calibrate, tmp_path):
    with Server(able_below(700)) as server:
        found = calibrate(server, "--family", "stock").json["calibration"]
        sent = len(server.calls)
        again = calibrate(server, "--family", "stock").json["calibration"]
        assert again["scores"] == found["scores"] and len(server.calls) == 2 * sent
    assert found["scores"]["5"] == 0 and found["scores"]["2"] < 0.5 < found["scores"]["1"]
    tasks = load_pack(tmp_path, "fit").tasks.values()
    assert (found["level"], found["near_half"]) == ("1,2,2,2", True)
    assert Counter(task.tags["level"] for task in tasks) == {"1": 3, "2": 9}
    assert not [task for task in tasks for asked in server.calls if task.prompt in asked.text]


def test_it_says_when_no_level_is_near_a_half(calibrate):
    with Server(able_below(0)) as server:
        done = calibrate(server, "--family", "stock", "--level", "2..3")
    assert (done.json["calibration"]["level"], done.json["calibration"]["near_half"]) == ("2", False)
    assert "no level scored near a half" in done.err


def test_code_that_could_not_be_scored_is_refused_before_any_call(calibrate):
    with Server(able_below(0)) as server:
        assert "IPM_ALLOW_CODE_EXEC=1" in calibrate(server, expect=2).err
    assert not server.calls
