import json
from typing import Annotated

import pandas
import pytest

import ipm
from ipm.experiment.file import gather
from ipm.experiment.flags import Flag, Group, options_of
from ipm.experiment.options import by_field, read_options
from ipm.experiment.settings import OPTIONS, Settings
from tests.support import command
from tests.support.ladders import calls_of, small_suite, varied, write_script
from tests.support.needs import ROOT
from tests.support.server import Server


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def toml(folder, text):
    folder.mkdir(exist_ok=True)
    (folder / "experiment.toml").write_bytes(text.encode())
    return folder / "experiment.toml"


def test_leave_one_out_credits_the_one_part_of_the_example_that_matters():
    summary = command.ipm("run", ROOT / "examples" / "triage" / "experiment.toml", "--json").json
    parts = summary["attribution"]["components"]
    assert {name: part["verdict"] for name, part in parts.items()} == {
        "planner": "inconclusive",
        "retrieval": "improves",
        "critic": "inconclusive",
    }
    assert parts["retrieval"]["delta"]["mean"] == pytest.approx(25 / 30) and summary["synthetic"]
    assert len(summary["rungs"]) == 5


def test_help_has_every_option_under_a_heading_with_the_everyday_ones_first():
    shown = command.ipm("run", "--help").out
    assert all(option.spelling in shown for option in OPTIONS.values())
    everyday = shown.partition("Everyday options:")[2].partition("\n\n")[0]
    assert all(flag in everyday for flag in ("--model", "--data", "--agent")) and "--ray" not in everyday
    assert command.ipm("--version").out.startswith("ipm 0.")


def test_a_flag_a_toml_key_and_a_keyword_mean_the_same(tmp_path):
    as_flags = {"no_share": True, "param": ["top_p=0.5"], "tasks": "a, b", "base_url": ["http://127.0.0.1:9/v1"]}
    as_keywords = {"share": False, "params": {"top_p": 0.5}, "tasks": ["a", "b"], "base_url": "http://127.0.0.1:9/v1"}
    text = '\ufeffno_share = true\r\nparams = {top_p = 0.5}\r\ntasks = ["a", "b"]\r\nbase_url = "http://127.0.0.1:9/v1"'
    [from_file] = gather(toml(tmp_path, text), {})
    read = [read_options(each) for each in (by_field(as_flags), by_field(as_keywords), from_file)]
    assert read[0] == read[1] == read[2]
    assert (read[0][0].share, read[0][0].params, read[0][0].tasks) == (False, {"top_p": 0.5}, ("a", "b"))


def test_flags_override_the_file_and_its_paths_start_from_its_folder(tmp_path):
    text = 'data = "t.csv"\nladder = ["A0", "a.py:f"]\nk = 5\nlimit = 2\n[[models]]\nname = "x/a"\nprice = "1,2"'
    file = toml(tmp_path / "there", text)
    [options] = gather(file, {"k": 4})
    ladder = f"A0,{file.parent / 'a.py'}:f"
    assert options == {
        "data": file.parent / "t.csv",
        "ladder": ladder,
        "k": 4,
        "limit": 2,
        "model": "x/a",
        "price": "1,2",
    }
    assert "price" not in gather(file, {"model": ["x/b"]})[0]
    assert gather(file, {"model": ["x/a"]})[0]["price"] == "1,2"
    assert "data" not in gather(file, {"pack": "xa02"})[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("max-used = 3", "experiment.toml: there is no option max-used; did you mean max_usd?"),
        ("k = ", "experiment.toml: not valid TOML"),
        ("k = 0", "-k: input should be greater than or equal to 1"),
        ('no_share = "no"', "--no-share"),
        ("data = 3", "give a file's path"),
        ("agent = 3", "--agent"),
        ('[[models]]\nname = "scripted"\nk = 4', "move it above the first [[models]]"),
        ('[[models]]\nprice = "1,2"', "needs a name"),
        ('model = "scripted"\n[[models]]\nname = "a/b"', "both model and [[models]]"),
    ],
)
def test_a_bad_file_gets_one_line(tmp_path, text, message):
    [line] = command.ipm("run", toml(tmp_path, text), expect=2).err.splitlines()
    assert message in line


def test_a_new_option_is_one_field_and_changes_nothing_stored_until_it_is_used():
    class Later(Settings):
        shout: Annotated[bool, Flag(Group.AGENT, None, "Ask in capitals.")] = False

    assert options_of(Later)["shout"].spelling == "--shout"
    assert Later().model_dump() == Settings().model_dump()
    assert Later(shout=True).model_dump() == Settings().model_dump() | {"shout": True}


def test_data_is_imported_on_the_way_and_the_same_command_resumes(tmp_path):
    (tmp_path / "my sums.csv").write_text("question,answer\nWhat is 0 + 1?,1\nWhat is 1 + 1?,2\n")
    script = write_script(tmp_path, {"reply": "Answer: 1"})
    arguments = ["run", "--data", "my sums.csv", "--ladder", "A0", "--script", script, "--json"]
    stopped = command.ipm(*arguments, "--max-calls", 2, expect=3).json
    done = command.ipm(*arguments).json
    assert (done["run"], done["calls"]["sent"], done["rungs"]["A0"]["quality"]["mean"]) == (stopped["run"], 6, 0.5)
    assert not [file for file in (tmp_path / done["run"]).iterdir() if b"IPM-PRIVATE" in file.read_bytes()]


def test_python_may_give_a_frame_and_functions_and_closures_that_differ_are_different_runs(tmp_path):
    frame = pandas.DataFrame({"question": ["What is 0 + 1?", "What is 0 + 1, again?"], "answer": [1, 1]})

    def saying(number):
        async def solve(task, context):
            await context.ask(task.prompt)
            return json.dumps({"answer": number})

        return solve

    ipm.run_ladder(data=frame, agent=saying(1), out="run", max_calls=1)
    with pytest.raises(ipm.InputError, match="has changed"):
        ipm.run_ladder(data=frame, agent=saying(2), out="run")
    summary = ipm.run_ladder(data=frame, agent=saying(1), out="run").summary()
    assert [rung["quality"]["mean"] for rung in summary["rungs"].values()] == [0, 1]


def test_a_verifier_models_calls_are_keyed_with_its_own_parameters(tmp_path):
    suite = small_suite(tmp_path)

    def keys(name, **params):
        options = {"ladder": "loop", "suite": suite, "k": 1, "dev": True, "verifier_model": "openai/other"}
        run = ipm.run_ladder("openai/mock", base_url=server.url, out=name, **options, **params)
        return {call.role: call.key for call in reversed(calls_of(run.folder))}

    with Server(varied, models=None) as server:
        plain, own, subject = keys("a"), keys("b", verifier_params={"top_p": 0.5}), keys("c", params={"top_p": 0.5})
    assert plain["answer"] == own["answer"] != subject["answer"]
    assert plain["check"] == subject["check"] != own["check"]


def test_init_writes_the_example_and_overwrites_nothing(tmp_path):
    assert "ipm run start/experiment.toml" in command.ipm("init", "start").out
    (tmp_path / "start" / "agent.py").write_text("mine")
    assert "nothing was written" in command.ipm("init", "start", expect=2).err
    assert (tmp_path / "start" / "agent.py").read_text() == "mine"


def test_the_list_of_commands_is_shown_without_reading_the_options():
    imported = command.ipm_process("--help", PYTHONPROFILEIMPORTTIME="1").err
    assert "ipm.cli.running" in imported and "pydantic" not in imported


@pytest.mark.parametrize(
    "text",
    [
        "params = " + "[" * 1000 + "]" * 1000,
        "params = " + "{a = " * 1000 + "1" + "}" * 1000,
        "params = " + "{a = " * 200 + "1" + "}" * 200,
        "[params" + ".a" * 1000 + "]",
        "k = " + "9" * 5000,
    ],
    ids=["lists", "tables", "fewer tables", "dotted keys", "digits"],
)
def test_a_file_past_the_parsers_reach_gets_one_line(tmp_path, text):
    (tmp_path / "deep.toml").write_text(text)
    [line] = command.ipm("run", "deep.toml", cwd=tmp_path, expect=2).err.splitlines()
    assert "deep.toml" in line
