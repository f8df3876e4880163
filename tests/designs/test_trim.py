"""`ipm trim`, from the command to its files, on a model that a test plays."""

import json
import re
import subprocess
import time
import tomllib
from pathlib import Path

import pytest

import ipm as api
from ipm.report.sections.trim import _bill
from ipm.store import journal
from ipm.store.records import DecisionRecord, TrialRecord
from ipm.store.run import RunStore
from tests.support.command import COMMAND, environment, ipm
from tests.support.server import Server

AGENT = """
import ipm

SWITCHES = dict.fromkeys(["care", "manners", "privacy", "history"], [False, True])

@ipm.agent(parts=SWITCHES | {"notes": [1, 2, 3]})
async def solve(task, context):
    words = [f"Use {part}. " * 12 for part in context.parts] + ["Note. " * 20 * context.levels["notes"]]
    return (await context.ask(ipm.statement(task, *words))).text
"""
SCORER = """
def score(row, reply):
    return {"quality": reply.endswith(f"Answer: {row['answer']}"), "private": "secret" not in reply}
"""
PROGRAM = r"""
names = ["adder", "clock", "atlas"]
tools = [{"type": "function", "function": {"name": name, "parameters": {"type": "object"}}} for name in names]
rules = "# Care\nUse care.\n# Notes\n" + "Note. " * 40 + "\n# Manners\nBe kind to everyone you meet."
messages = [{"role": "system", "content": rules}, {"role": "user", "content": sys.stdin.read()}]
print(post("", messages=messages, tools=tools)[1]["choices"][0]["message"]["content"])
"""


def model(asked):
    """A third of the tasks need care, and a quarter two notes. Without privacy, half of the replies leak."""
    sent = asked.body.decode()
    number = int(found[1]) if (found := re.search(r"What is (\d+)", sent)) else 1
    is_right = ("Use care" in sent or number % 3) and (sent.count("Note.") >= 40 or number % 4)
    leak = "A secret.\n" if "Use privacy" not in sent and number % 2 else ""
    return f"{leak}Answer: {number + 1 if is_right else -1}"


def questions(count):
    Path("many.csv").write_text("question,answer\n" + "".join(f"What is {n} + 1?,{n + 1}\n" for n in range(count)))


@pytest.fixture
def served(here):
    with Server(model) as server:
        yield server


@pytest.fixture
def flags(here, served):
    questions(12)
    (here / "my.py").write_text(AGENT)
    options = ["--model", "openai/mock", "--base-url", served.url, "--price", "1,1", "--data", "many.csv"]
    return [*options, "--agent", "my.py:solve", "--margin", "0.1", "--out", "run"]


def trials(folder="run"):
    found = list(journal.read(Path(folder, "journal.jsonl"), TrialRecord))
    return ([each for each in found if each.rung.startswith("search") == side] for side in (True, False))


def test_it_removes_idle_parts_and_lowers_a_level(flags):
    done = ipm("trim", *flags)
    found = (summary := ipm("report", "run", "--json").json)["trim"]
    assert (found["keep"], found["drop"], found["levels"]) == (
        ["care"],
        ["manners", "privacy", "history"],
        {"notes": 2},
    )
    assert (found["confirmed"], found["scope"], summary["status"]) == (True, "these tasks", "complete")
    searched, confirming = trials()
    assert (found["search_trials"], found["confirm_trials"]) == (len(searched), len(confirming))
    assert summary["trials"] == len(searched) + len(confirming)
    assert {(t.task, t.repeat) for t in searched}.isdisjoint((t.task, t.repeat) for t in confirming)
    whole, lean = (sum(t.cost.usd for t in confirming if ("manners" in t.rung) == side) for side in (True, False))
    assert found["cost_ratio"]["mean"] == pytest.approx(lean / whole) and lean < 0.7 * whole
    assert found["repaid_after"] == pytest.approx(summary["spent"]["usd"] / (whole - lean) * len(confirming) / 2, abs=1)
    said = " ".join(done.out.split())
    assert "Remove 3 of 5 parts, and set notes to 2. The bill falls by" in said and "for these 12 tasks only" in said
    assert "care keep: at least" in said and "used in" not in said
    written = tomllib.loads(Path("run/trimmed.toml").read_text())
    assert written == {name: found[name] for name in ("confirmed", "scope", "max_loss", "keep", "drop", "levels")}
    page = Path("run/report.html").read_text()
    assert page.count('<g class="dot">') == len(found["tried"]) + 2 and "repays after" in page


def test_a_part_that_only_another_score_needs_is_kept(flags):
    Path("marks.py").write_text(SCORER)
    found = ipm("trim", *flags, "--scorer", "marks.py:score", "--keep", "history", "--json").json["trim"]
    assert (found["keep"], found["confirmed"]) == (["care", "privacy", "history"], True)
    assert list(found["candidates"][0]["changes"]) == ["private", "quality"]
    assert all("history" not in each["cuts"] for each in found["tried"])


def test_with_many_tasks_it_is_confirmed_on_whole_groups_that_the_search_never_saw(flags):
    rows = (f"What is {n} + 1?,{n + 1},g{n // 2}\n" for n in range(400))
    Path("many.csv").write_text("question,answer,group\n" + "".join(rows))
    found = ipm("trim", *flags, "--json").json["trim"]
    assert (found["scope"], found["confirmed"], found["keep"]) == ("fresh tasks", True, ["care"])
    tasks = RunStore(Path("run")).tasks
    searched, confirming = ({trial.task for trial in each} for each in trials())
    groups = {tasks[task].group for task in confirming}
    assert groups.isdisjoint(tasks[task].group for task in searched)
    assert found["tasks"] == len(confirming) == 2 * len(groups)


def test_a_budget_ends_the_search_in_time_to_confirm(flags):
    questions(40)
    flags += ["--margin", 0.3]
    free = ipm("trim", *flags, "--out", "free", "--json").json
    budget = 0.8 * free["spent"]["usd"]
    held = ipm("trim", *flags, "--max-usd", budget, "--max-tokens", 16, "--json").json
    assert held["trim"]["out_of_budget"] and held["trim"]["search_trials"] < free["trim"]["search_trials"]
    assert held["spent"]["usd"] <= budget and held["status"] == "complete" and held["trim"]["confirmed"]


def test_a_budget_too_small_to_search_says_what_would_be_enough(flags):
    flags += ["--max-tokens", 16, "--margin", 0.05]
    said = " ".join(ipm("trim", *flags, "--max-usd", 0.008).out.split())
    assert "The budget stopped the search" in said and "Change nothing" not in said
    enough = re.search(r"A budget of about \$([\d.]+) should be enough", said)[1]
    found = ipm("trim", *flags, "--max-usd", enough, "--out", "again", "--json").json["trim"]
    assert found["confirmed"] and not found["out_of_budget"]


def test_a_confirmation_that_is_cut_short_gives_its_bound_and_goes_on(flags):
    whole = ipm("trim", *flags, "--json").json["trim"]
    lines = Path("run/journal.jsonl").read_text().splitlines(True)
    decisions = [place for place, line in enumerate(lines) if json.loads(line)["type"] == "decision"]
    Path("run/journal.jsonl").write_text("".join(lines[: decisions[-3] + 1]))
    found = ipm("score", "run", "--json", expect=3).json["trim"]
    assert not found["confirmed"] and found["max_loss"] > 0.1 and found["drop"] == whole["drop"]
    assert 0 < found["to_settle"]["pairs"] <= 32 and "confirmed = false" in Path("run/trimmed.toml").read_text()
    assert "Nothing is confirmed yet" in ipm("report", "run", expect=3).out
    assert ipm("resume", "run", "--json").json["trim"] == whole


def test_a_saving_that_could_be_anything_is_not_given_as_a_figure():
    assert "too few pairs" in _bill({"axis": "usd", "cost_ratio": {"mean": 0.89, "low": 0.0005, "high": 1533}})
    assert "falls by 11% [5, 20]" in _bill({"axis": "usd", "cost_ratio": {"mean": 0.89, "low": 0.8, "high": 0.95}})


def test_a_pilot_forecasts_and_the_same_command_goes_on(flags):
    assert ipm("trim", *flags, "--dry-run", "--json").json["trials"] == 10
    pilot = ipm("trim", *flags, "--pilot", 50, "--json").json["trim"]
    assert (pilot["search_trials"], pilot["confirmed"], pilot["max_loss"]) == (10, False, None)
    assert not Path("run/trimmed.toml").exists()
    least, most = pilot["forecast"]
    assert least < ipm("trim", *flags, "--json").json["spent"]["usd"] < most


@pytest.mark.parametrize("calls", [40, 120])
def test_killed_and_resumed_it_decides_the_same(flags, served, calls):
    undisturbed = ipm("trim", *flags, "--out", "whole", "--json").json["trim"]
    served.requests.clear()
    served.delay = lambda asked: 60 if len(served.calls) > calls else 0
    with subprocess.Popen([*COMMAND, "trim", *flags], env=environment(), stderr=subprocess.DEVNULL) as process:
        while len(served.calls) <= calls and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    served.delay = 0
    killed = ipm("report", "run", "--json", expect=3).json["trim"]
    assert (killed["confirmed"], killed["max_loss"], killed["unknown_pairs"]) == (False, None, 0)
    done, finished = sum(map(len, trials())), ipm("resume", "run", "--json")
    resumed = finished.json["trim"]
    assert f"Resuming run: {done:,} of" in finished.err
    assert RunStore(Path("run")).info.decisions == RunStore(Path("whole")).info.decisions
    assert resumed["candidates"] == undisturbed["candidates"]


def test_a_programs_parts_are_found_and_one_that_switches_nothing_is_not_claimed(flags, program):
    named = program(PROGRAM)[:2]
    options = [*flags[: flags.index("--agent")], *named, "--parts", "auto,crtic", "--margin", 0.3, "--tasks", "2,4,5"]
    found = ipm("trim", *options, "--json").json["trim"]
    assert found["confirmed"] and found["drop"] == ["section:Manners", "tool:adder", "tool:clock", "tool:atlas"]
    assert "crtic" in found["keep"] and "changed no request" in found["parts"]["crtic"]["unproved"]
    assert found["parts"]["tool:clock"]["used"] == 0 < found["parts"]["tool:clock"]["on_in"]


def test_an_agent_that_crashes_without_a_part_keeps_it(flags):
    Path("my.py").write_text(AGENT.replace("    words =", "    assert context.levels['history']\n    words ="))
    assert ipm("trim", *flags, "--json").json["trim"]["keep"] == ["care", "history"]


@pytest.mark.parametrize("hedged", ["without manners", "always"])
def test_a_part_is_kept_if_replies_hedge_only_without_it(flags, served, hedged):
    def reply(asked):
        is_hedged = hedged == "always" or "Use manners" not in asked.body.decode()
        return model(asked) + "\nWait, I miscounted." * is_hedged

    served.reply = reply
    found = ipm("trim", *flags, "--keep", "privacy", "--json").json["trim"]  # it changes the replies too
    assert found["confirmed"] and not found["unknown_pairs"] and ("manners" in found["drop"]) == (hedged == "always")


def looping(when):
    """Without manners, the agent makes 40 more calls where that holds."""
    calls = "[await context.ask(f'Note. {n}' * 60) for n in range(40)]"
    line = f"    if 'manners' not in context.parts and {when}: {calls}\n"
    Path("my.py").write_text(AGENT.replace("    words =", f"{line}    words ="))


def test_a_part_is_kept_if_a_few_tasks_run_away_without_it(flags):
    looping("'is 7 ' in task.prompt")
    found = ipm("trim", *flags, "--json").json["trim"]
    assert (found["keep"], found["confirmed"]) == (["care", "manners"], True) and found["cost_ratio"]["high"] < 1


def test_a_change_that_turns_out_to_cost_more_is_not_advised(flags):
    questions(210)
    ipm("trim", *flags, "--out", "first")
    tasks, (_, confirming) = RunStore(Path("first")).tasks, trials("first")
    looping(f"task.prompt in {[tasks[trial.task].prompt for trial in confirming[:8]]}")
    said = " ".join(ipm("trim", *flags).out.split())
    assert "Change nothing" in said and "cost more than the whole agent" in said and "repays" not in said
    assert tomllib.loads(Path("run/trimmed.toml").read_text())["confirmed"] is False


def test_where_every_part_is_needed_it_says_so(flags):
    kept = [word for part in ("manners", "privacy", "history", "notes") for word in ("--keep", part)]
    assert "Change nothing." in ipm("trim", *flags, *kept).out
    found = ipm("report", "run", "--json").json["trim"]
    assert (found["drop"], found["confirmed"], found["cost_ratio"], found["confirm_trials"]) == ([], False, None, 0)


def test_an_agent_that_gets_nothing_right_is_not_trimmed_to_nothing(flags):
    Path("my.py").write_text(AGENT.replace(").text", ").text + '0'"))
    assert "no removal could show a loss" in " ".join(ipm("trim", *flags).out.split())
    found = ipm("report", "run", "--json").json["trim"]
    assert (found["drop"], found["confirmed"], found["search_trials"]) == ([], False, 12)


def test_from_python_it_trims_the_built_in_ladder():
    run = api.trim(tasks="MATH-001,MATH-003,MATH-004,CON-004", margin=0.3)
    found = run.summary()["trim"]
    assert found["confirmed"] and found["drop"] and found["cost_ratio"]["mean"] < 1
    assert len(run.trials()) == found["confirm_trials"] and "SYNTHETIC" in (run.folder / "trimmed.toml").read_text()
    assert ipm("verify", run.folder, "--json").json["status"] == "passed"


def test_it_is_planned_sealed_and_verified(flags):
    ipm("plan", *flags[:-2], "--design", "trim", "--hypothesis", "Manners can go.")
    summary = ipm("trim", "--plan", "plan.json", "--out", "run", "--json").json
    suite, archive = next(Path("trials/data").iterdir()), ipm("seal", "run", "--json").json["archive"]
    checked = ipm("verify", archive, "--suite", suite, "--run-scaffolds", "--json").json
    assert {check["status"] for check in checked["checks"].values()} == {"passed"}
    assert checked["results"]["trim"] == summary["trim"] and summary["deviations"] == []
    assert "keep was" in ipm("trim", "--plan", "plan.json", "--keep", "care", expect=2).err


@pytest.mark.parametrize(
    ("edit", "later", "said"),
    [
        (lambda terms: terms.update(first_repeat=0), 0, "the search saw trials"),
        (lambda terms: terms.update(first_repeat=99), 0, "do not call for these trials"),
        (lambda terms: terms["candidates"][0]["cuts"].append("care"), 0, "do not call for these trials"),
        (lambda terms: terms.update(scores=[]), 1, "changed after it had begun"),
    ],
)
def test_verify_refuses_a_confirmation_that_does_not_keep_to_its_terms(flags, edit, later, said):
    ipm("trim", *flags)
    records = [journal.decode_line(line) for line in Path("run/journal.jsonl").read_bytes().splitlines()]
    decisions = [record.decision for record in records if isinstance(record, DecisionRecord)]
    notes = json.loads(json.dumps(next(each["notes"] for each in reversed(decisions) if "notes" in each)))
    edit(notes["terms"])
    first = next(place for place, each in enumerate(decisions) if each.get("notes", {}).get("terms"))
    decisions[first + later]["notes"] = notes
    Path("run/journal.jsonl").write_bytes(b"".join(map(journal.encode_line, records)))
    assert said in ipm("verify", "run", expect=1).out


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (["trim", "--keep", "car"], "the agent has no part car; it has care"),
        (["trim", "--margin", "0"], "give the loss that you could bear"),
        (["trim", "--no-score"], "a trim goes by the scores"),
        (["run", "--design", "trim", "--ladder", "A0"], "leave out --ladder"),
        (["run", "--keep", "care"], "--keep protects a part from `ipm trim`"),
    ],
)
def test_bad_input_gets_one_line_and_sends_nothing(flags, served, command, said):
    assert said in ipm(command[0], *flags, *command[1:], expect=2).err.splitlines()[-1] and not served.calls


@pytest.fixture
def private(here):
    (here / "checks.py").write_text("def private(row, reply):\n    return 'secret' not in reply\n")
    return ["--scorer", "private=checks.py:private"]


def test_a_part_is_blamed_for_no_task_that_another_broke(flags, private):
    parts = ipm("trim", *flags, *private, "--json").json["trim"]["parts"]
    assert 0 < parts["care"]["broke"] <= 4 and 0 < parts["privacy"]["broke"] <= 6 and parts["notes"]["broke"] <= 3


def test_a_further_score_is_not_lost_on_resuming_or_scoring_again(flags, private, served):
    ipm("trim", *flags, *private, "--pilot", 3, expect=None)
    sent = len(served.calls)
    assert "add --scorer private=checks.py:private" in ipm("resume", "run", expect=2).err
    ipm("resume", "run", "--scorer", "private=f1", expect=2)
    assert len(served.calls) == sent
    assert "privacy" in ipm("resume", "run", *private, "--json").json["trim"]["keep"]
    again = ipm("score", "run", "--scorer", "overlap=f1", "--json").json
    assert again["further_scorers"].keys() == {"private", "overlap"}


def test_a_plan_fixes_its_further_scores_and_they_can_be_verified(here, flags, private):
    ipm("plan", "--design", "trim", *flags[:-2], *private, "--hypothesis", "It can be cheaper.")
    assert "add --scorer private=" in ipm("run", "--plan", "plan.json", "--out", "run", expect=2).err
    assert "privacy" in ipm("run", "--plan", "plan.json", *private, "--out", "run", "--json").json["trim"]["keep"]
    assert "give --scorer private=checks.py:private" in " ".join(ipm("verify", "run", expect=3).out.split())
    assert ipm("verify", "run", *private, "--json").json["scores_checked"]
    (here / "checks.py").write_text("def private(row, reply):\n    return False\n")
    assert "its further scores are not" in " ".join(ipm("verify", "run", *private, expect=1).out.split())


def test_a_trim_for_ones_own_scorer_does_not_go_on_without_it(here, flags, served):
    (here / "checks.py").write_text(SCORER)
    ipm("trim", *flags, "--scorer", "checks.py:score", "--pilot", 3, expect=None)
    sent = len(served.calls)
    assert "--scorer" in ipm("resume", "run", expect=2).err and len(served.calls) == sent
