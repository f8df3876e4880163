"""Sections, skills and MCP servers: found in files, switched, and proved from the requests."""

import json

import pytest

from tests.support.server import Say, Server
from tests.support.workspaces import IMAGE, SANDBOXES, tasks, write

RULE, DESCRIPTION, BODY = "Always write with echo", "Explains how to spell a word", "Spell it letter by letter"
FILES = {
    "AGENTS.md": f"\ufeff# Ours\r\n\r\n## How to write\r\n{RULE}.\r\n\r\n## Manners\r\nGreet the reader warmly.\r\n",
    ".agents/skills/spelling/SKILL.md": f"---\nname: spelling\ndescription: {DESCRIPTION}\n---\n{BODY}.\n",
    ".agents/skills/baking/SKILL.md": "---\nname: baking\ndescription: >\n  Has bread recipes\n---\nKnead it well.\n",
    ".mcp.json": json.dumps({"mcpServers": {"issue-tracker": {"command": "x"}}}),
}
READER = """
import glob, json, subprocess
skills = glob.glob(".agents/skills/*/SKILL.md") + glob.glob(os.path.expanduser("~/.agents/skills/*/SKILL.md"))
prompt = [open(INSTRUCTIONS).read(), *(f"{path}: {open(path).read().split('---')[1]}" for path in sorted(skills))]
names = ["bash", *(f"mcp__{name}__find" for name in json.load(open(".mcp.json"))["mcpServers"])]
tools = [{"type": "function", "function": {"name": name}} for name in names]
messages = [{"role": "user", "content": text} for text in (*prompt, sys.stdin.read())]
while (said := post("", messages=messages, tools=tools)[1]["choices"][0]["message"]).get("tool_calls"):
    [call] = said["tool_calls"]
    result = subprocess.getoutput(json.loads(call["function"]["arguments"])["command"])
    messages += [said, {"role": "tool", "tool_call_id": call["id"], "content": result}]
"""


def model(asked):
    """It reads the skill if it is told of it, and writes the word only with both that and the rule."""
    if "bash" not in asked.tools or "Write the word" not in asked.text:
        return "Done."
    word = asked.text.split("Write the word ")[1].split()[0] if RULE in asked.text and BODY in asked.text else "no"
    commands = ["cat .agents/skills/spelling/* ~/.agents/skills/spelling/*"]
    commands = [*(commands if DESCRIPTION in asked.text else []), f"echo {word} > answer.txt"][
        len(asked.tool_results) :
    ]
    return Say(tool_calls=[("bash", {"command": commands[0]})]) if commands else "Done."


def measured(desk, *flags, instructions="'AGENTS.md'"):
    with Server(model) as server:
        served = ["--model", "openai/mock", "--base-url", server.url, "--ladder", "leave-one-out"]
        return desk.run(None, *served, *flags, python=f"INSTRUCTIONS = {instructions}{READER}").json


def test_planted_parts_pay_and_the_record_proves_every_switch(desk):
    tasks(desk.folder / "tasks", 2)
    write(desk.folder / "mine", FILES)
    parts = measured(desk, "--overlay", "mine", "--parts", "auto")["attribution"]["components"]
    assert {part: (each["delta"]["mean"], each["offered"], each["used"]) for part, each in parts.items()} == {
        "section:How-to-write": (1, 12, None),
        "section:Manners": (0, 12, None),
        "skill:baking": (0, 12, 0),
        "skill:spelling": (1, 12, 10),
        "mcp:issue-tracker": (0, 12, 0),
        "tool:bash": (1, 12, 12),
    }
    assert (desk.folder / "mine/AGENTS.md").read_bytes() == FILES["AGENTS.md"].encode()


@pytest.mark.parametrize(
    ("instructions", "why"),
    [("'copy.txt'", "its content still reached the model"), ("os.devnull", "never reached the model")],
)
def test_a_part_whose_switch_fails_gets_no_verdict(desk, instructions, why):
    write(tasks(desk.folder / "tasks", 1) / "t00/environment", FILES | {"copy.txt": FILES["AGENTS.md"]})
    summary = measured(desk, "--parts", "section:Manners,skill:baking", instructions=instructions)
    broken, sound = summary["attribution"]["components"].values()
    assert (broken["verdict"], broken["delta"], broken["worth"]) == (None, None, None) and why in broken["unproved"]
    assert sound["verdict"] and not sound["unproved"]
    assert why in " ".join(desk.ipm("report", summary["run"]).out.split())


@pytest.mark.parametrize("desk", SANDBOXES[1:], indirect=True)
def test_a_skill_is_taken_out_of_the_image_too(desk):
    files = {path.removeprefix(".agents/"): text for path, text in FILES.items()}
    files["Dockerfile"] = f"FROM {IMAGE}\nCOPY skills /opt/skills\nCOPY AGENTS.md .mcp.json /app/\nWORKDIR /app\n"
    tasks(desk.folder / "tasks", 1, task_toml='[environment]\nskills_dir = "/opt/skills"')
    write(desk.folder / "tasks/t00/environment", files)
    part = measured(desk, "--parts", "skill:spelling")["attribution"]["components"]["skill:spelling"]
    assert (part["delta"]["mean"], part["used"], part["unproved"]) == (1, 1, None)
    seen = desk.printed("ls /opt/skills ~/.agents/skills", "--parts", "skill:spelling", "--ladder", "base")
    assert "baking" in seen and "spelling" not in seen


def test_parts_are_listed_with_their_tokens_and_no_model(desk):
    tasks(desk.folder / "tasks", 1)
    write(desk.folder / "mine", FILES | {"AGENTS.md": FILES["AGENTS.md"] + "Be kind. " * 400})
    flags = desk.flags(python=f"INSTRUCTIONS = 'AGENTS.md'{READER}")
    listing = desk.ipm("parts", "--data", "tasks", "--overlay", "mine", "--model", "openai/never-called", *flags).json
    tokens = {each["part"]: each["tokens"] for each in listing["parts"]}
    assert 900 < tokens.pop("section:Manners") < 920 < listing["first_request_tokens"]
    assert len(tokens) == 5 and all(5 < count < 50 for count in tokens.values())
    assert not list(desk.folder.glob("trials/*/run.json"))


def test_skills_are_found_behind_a_link(desk):
    tasks(desk.folder / "tasks", 1)
    write(desk.folder / "mine", {path.replace(".agents/", "shared/"): text for path, text in FILES.items()})
    (desk.folder / "mine/.agents").symlink_to("shared")
    parts = measured(desk, "--overlay", "mine", "--parts", "skill:spelling")["attribution"]["components"]
    assert (parts["skill:spelling"]["delta"]["mean"], parts["skill:spelling"]["unproved"]) == (1, None)
