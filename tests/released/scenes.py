"""The commands and the model that the fixtures were made with. The tests use the very same ones."""

import hashlib
import json
import re
import shutil
from pathlib import Path

from tests.support.server import Say

FIXTURES = Path(__file__).parent / "fixtures"
EXPECTED = FIXTURES.with_name("expected")  # what the release printed for them
FOLDER, URL = "<FOLDER>", "<URL>"  # stand in for what is true only of one machine, in run.json and plans

MODEL = ("--model", "openai/mock", "--suite", "suite", "--price", "1,2")
FINISHED = ("finished", "factorial")
UNFINISHED = ("unfinished", "verifier", "planned")
ENOUGH = ("--max-calls", 1000)


def reply(asked):
    """Right on even tasks, and on odd ones with an approach line or a tool. It checks and verifies correctly."""
    found = re.search(r"What is (\d+) \+ 200", asked.text)
    if not found:
        return "ready"
    total = int(found[1]) + 200
    if "BEST:" in asked.text:
        proposed = re.findall(r'\{"answer": (\d+)\}', asked.text.partition("have been proposed")[2])
        return f"BEST: {proposed.index(str(total)) + 1 if str(total) in proposed else 1}"
    if "Is it right?" in asked.text:
        return "VERDICT: " + ("ACCEPT" if f'{{"answer": {total}}}' in asked.text else "REJECT")
    if "Do not give an answer yet" in asked.text:
        return "Add the hundreds first."
    worked = bool(asked.tool_results) or "Tool result:" in asked.text
    if not worked and "definitions" in asked.text:
        arguments = {"expression": f"{found[1]} + 200"}
        if asked.tools:
            return Say(tool_calls=[("calculator", arguments)])
        if "<tool_call>" in asked.text:
            return f"<tool_call>{json.dumps({'name': 'calculator', 'arguments': arguments})}</tool_call>"
    right = worked or total % 2 == 0 or "Follow the latest plan" in asked.text
    wrong = 1 + ("smaller parts" in asked.text or "seed" in asked.json)
    answer = json.dumps({"answer": total if right else wrong})
    return f"Adding them.\nFINAL ANSWER:\n{answer}" if "FINAL ANSWER:" in asked.text else answer


def digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def sent(calls):
    """A digest of each request about a task, and how many preflight calls there were."""
    about_tasks = [asked for asked in calls if "+ 200" in asked.text]
    requests = [(each.json["model"], each.json.get("top_p"), each.texts, each.tools) for each in about_tasks]
    return {"requests": sorted(digest(each)[:8] for each in requests), "preflights": len(calls) - len(about_tasks)}


def relocate(folder, replacements):
    for file in [*folder.rglob("run.json"), *folder.rglob("judge.json"), *folder.glob("plan*.json")]:
        text = file.read_text()
        for old, new in replacements.items():
            text = text.replace(old, new)
        file.write_text(text)


def lay_out(folder, url, fixtures=FIXTURES):
    """Copy the fixtures to `folder`, as if they had been made there against the server at `url`."""
    shutil.copytree(fixtures, folder, dirs_exist_ok=True)
    relocate(folder, {FOLDER: folder.resolve().as_posix(), URL: url})
    return folder


def install_program(folder):
    """Make `program.py` a package with entry points, for a Python that has `folder` on its path."""
    about = folder / "program-1.dist-info"
    about.mkdir()
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: program\nVersion: 1\n")
    (about / "entry_points.txt").write_text(
        "[ipm.providers]\nadder = program:Adder\n[ipm.importers]\ncards = program:read_cards\n"
    )
    (folder / "cards.txt").write_text("What is two and two? :: 4\nWhat is three and four? :: 7\n")
    return ("pack", "import", "cards.txt", "--format", "cards", "--name", "cards", "--suite", "card-suite")
