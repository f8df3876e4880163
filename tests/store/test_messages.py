"""The message store gives back every request as it was sent, and a long trial grows only with its turns."""

import json
import random

import msgspec
import pytest
from msgspec.structs import replace

from ipm import redaction
from ipm.core.messages import Message, Reply, Request, ToolSpec, Wire
from ipm.store import journal
from ipm.store.messages import MessageWriter
from ipm.store.records import CallRecord
from ipm.store.units import Units
from tests.support.command import ipm
from tests.support.ladders import quality

TALKS = """
from plain import post
said = [{"role": "system", "content": "Work on. " * 300}, {"role": "user", "content": input()}]
for turn in range(int(os.environ["TURNS"])):
    answer = ask("", messages=said)
    said += [{"role": "assistant", "content": answer}, {"role": "user", "content": f"Line {turn} of a file. " * 100}]
print(answer)
"""


def call(number, texts):
    body = {"instructions": "Be brief. " * 40, "input": [{"text": text} for text in texts], "tools": [], "n": 1}
    tools = (ToolSpec("look", "Looks.", {"type": "object"}),)
    request = Request(tuple(Message("user", text) for text in texts), 9, 0.0, tools=tools, wire=Wire("responses", body))
    return CallRecord(str(number), "task", 0, "answer", "model", request, Reply("done"), 0.1)


def written(file, calls):
    writer = MessageWriter()
    file.write_bytes(b"".join(journal.encode_lines(each, writer) for each in calls))
    return file


@pytest.mark.parametrize("seed", range(20))
def test_any_sequence_of_edits_to_a_conversation_is_read_back_byte_for_byte(tmp_path, seed):
    dice, texts, calls = random.Random(seed), [], []
    for number in range(60):
        at = dice.randint(0, len(texts))
        texts[at : at + dice.choice([0, 0, 1, 3])] = [dice.choice(["same", f"é{number}" * 99])] * dice.randint(0, 9)
        calls.append(call(number, texts))
    units = Units(written(tmp_path / "journal", calls))
    list(units.scan())
    assert msgspec.json.encode(units.read(("task", "", 0)).calls) == msgspec.json.encode(calls)


@pytest.mark.parametrize(
    "edit",
    [
        pytest.param(lambda texts: texts, id="growing"),
        pytest.param(lambda texts: [f"The time is {len(texts)}.", *texts], id="a clock in the system prompt"),
        pytest.param(lambda texts: [*texts[:-1], texts[-1] + " (cache this)"], id="a moving cache mark"),
    ],
)
def test_ten_times_the_turns_take_at_most_13_times_the_bytes(tmp_path, edit):
    texts = [f"Line {turn:03} of a file. " * 50 for turn in range(400)]
    short, long = (
        written(tmp_path / str(turns), [call(n, edit(texts[: 2 * n + 2])) for n in range(turns)]).stat().st_size
        for turns in (20, 200)
    )
    assert long <= 13 * short


@pytest.mark.parametrize("words", [20, 100, 1000])
@pytest.mark.parametrize("form", ["{history}", "It is turn {turn}.\n{history}\nWhat comes next?"])
def test_so_does_a_history_that_is_sent_as_one_growing_message(tmp_path, form, words):
    dice = random.Random(0)
    vocabulary = ["file", "é", '"it"', "a\\n", "done.", "so,", "line\n", *map(str, range(30))]
    turns = [" ".join(dice.choices(vocabulary, k=words)) for _ in range(200)]
    calls = [call(n, [form.format(turn=n, history="\n".join(turns[: n + 1]))]) for n in range(200)]
    short, long = (written(tmp_path / str(count), calls[:count]) for count in (20, 200))
    assert long.stat().st_size <= 13 * short.stat().st_size
    assert Units.scanned(long).read(("task", "", 0)).calls == calls


def test_a_secret_is_withheld_even_where_a_long_message_is_cut_inside_it(tmp_path, monkeypatch):
    monkeypatch.setattr(redaction, "_known", redaction.Redactor(["open, sesame"]))
    stored = written(tmp_path / "journal", [call(n, ["open, sesame and more. " * n]) for n in (500, 600)]).read_bytes()
    assert b'"pieces"' in stored and b"sesame" not in stored


def test_long_messages_that_share_nothing_are_not_cut(tmp_path):
    texts = [", ".join(map(str, range(start, start + 1000))) for start in (1000, 2000, 3000)]
    calls = [replace(call(0, []), request=Request((Message("user", text),), 9, 0.0)) for text in texts]
    assert b'"pieces"' not in written(tmp_path / "journal", calls).read_bytes()


def test_a_programs_long_trial_has_a_small_journal_report_and_archive_and_verifies(here, run, program):
    sizes = []
    for turns in (20, 200):
        assert quality(run(*program(TALKS), "--limit", 1, "--out", turns, TURNS=str(turns)).json) == 1
        sizes.append([(here / str(turns) / name).stat().st_size for name in ("journal.jsonl", "report.html")])
    assert all(long <= 13 * short for short, long in zip(*sizes, strict=True))
    archive = ipm("seal", "20", "--json").json["archive"]
    assert ipm("verify", archive, "--json", expect=3).json["checks"]["accounting"]["status"] == "passed"
    rows = ipm("export", "20", "--what", "calls", "--format", "jsonl").out.splitlines()
    assert max(json.loads(row)["prompt"].count("[user]") for row in rows) == 20


def test_a_long_trial_resumes_and_is_reused_with_no_call_repeated(run, program, server):
    flags = (*program(TALKS), "--limit", 1)
    run(*flags, "--max-calls", 9, "--out", "first", TURNS="20", expect=3)
    run(*flags, "--max-calls", 99, "--out", "first", TURNS="20")
    assert run(*flags, "--reuse", "first", TURNS="20").json["calls"]["reused"] == 20
    assert sum("What is" in asked.text for asked in server.calls) == 20


def test_a_missing_message_is_named_and_the_other_calls_can_be_reused(here, run, program):
    flags = (*program(TALKS), "--limit", 1)
    run(*flags, "--out", "first", TURNS="5")
    file = here / "first" / "journal.jsonl"
    file.write_text("".join(line for line in file.read_text().splitlines(True) if "Line 3 of" not in line))
    assert "a message of this call is missing" in ipm("report", "first", expect=2).err
    assert run(*flags, "--reuse", "first", TURNS="5").json["calls"]["reused"] == 4
