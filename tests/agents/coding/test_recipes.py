"""Each shipped recipe, on the real agent, against a stand-in model. `make .venv/agents/NAME` installs one."""

import json
import os
import re
from pathlib import Path

import pytest

from ipm.agents.coding.recipe import SHIPPED, read_recipe
from tests.support.command import ipm
from tests.support.needs import ROOT, lacking
from tests.support.server import Say, Server
from tests.support.workspaces import ALLOWED, needing, tasks, write

pytestmark = pytest.mark.slow

NAMES = sorted(file.stem for file in SHIPPED.glob("*.toml"))
MODELS = {"claude": "anthropic/mock", "gemini": "gemini/mock"}
SHELLS = {"bash": "command", "Bash": "command", "exec_command": "cmd", "run_shell_command": "command"}
RULE, DESCRIPTION = "Words are always written with the shell", "Explains how to spell any word properly"
INSTRUCTIONS = f"# Ours\n\n## Writing\n\n{RULE}.\n\n## Manners\n\nGreet the reader warmly before anything else.\n"
SERVER = """
import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "tracker", "version": "1"}},
        "tools/list": {"tools": [{"name": "find_ticket", "description": "Find.", "inputSchema": {"type": "object"}}]},
    }
    unknown = {"error": {"code": -32601, "message": "no such method"}}
    answer = {"result": results[asked["method"]]} if asked.get("method") in results else unknown
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answer}), flush=True)
"""
STDIO = json.dumps({"mcpServers": {"tracker": {"command": "python3", "args": ["tracker.py"]}}})
SERVERS = {
    ".codex/config.toml": '[mcp_servers.tracker]\ncommand = "python3"\nargs = ["tracker.py"]\nrequired = true\n',
    "opencode.json": json.dumps({"mcp": {"tracker": {"type": "local", "command": ["python3", "tracker.py"]}}}),
}


def installed(name):
    folder = Path(os.environ.get("IPM_TEST_AGENTS", ROOT / ".venv" / "agents")) / name
    for programs in (folder / "node_modules" / ".bin", folder / "bin"):
        if (programs / name).exists():
            return ALLOWED | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    return lacking(name, f"{name} is not installed; run make .venv/agents/{name}")


def stand_in(needs=lambda sent: True):
    """A model that writes the word if the request has what it `needs`, and otherwise writes something else."""

    def reply(asked):
        sent = asked.body.decode()
        found = re.search(r"Write the word (\w+)", sent)
        word = found[1] if found and needs(sent) else "nonsense"
        if "SEARCH/REPLACE" in sent:
            return f"answer.txt\n```\n<<<<<<< SEARCH\ntodo\n=======\n{word}\n>>>>>>> REPLACE\n```\n"
        if not (found and (shell := next((name for name in asked.tools if name in SHELLS), None))):
            return "Done."
        more = {"description": "Write it"} if "title generator" in sent or '"todowrite"' in sent else {}
        if not asked.tool_results:
            return Say(tool_calls=[(shell, {SHELLS[shell]: f"echo {word} > answer.txt"} | more)])
        end = "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
        return Say(tool_calls=[(shell, {"command": f"echo {end}"})]) if end in sent else "Done."

    return reply


def run(folder, name, server, *flags, kind="bubblewrap"):
    served = ["--model", MODELS.get(name, "openai/mock"), "--base-url", server.url, "--price", "1,1"]
    options = ["--data", "tasks", "--harness", name, "--workspace", needing(kind), "-k", 1, "--dev", "--concurrency", 2]
    return ipm("run", *served, *options, "--json", *flags, cwd=folder, **installed(name)).json


@pytest.mark.parametrize("kind", ["bubblewrap", "docker"])
@pytest.mark.parametrize("name", NAMES)
def test_it_edits_a_file_and_every_call_is_metered(tmp_path, name, kind):
    tasks(tmp_path / "tasks", 1)
    with Server(stand_in(), models=None) as server:
        summary = run(tmp_path, name, server, kind=kind)
    assert (summary["rungs"]["base"]["quality"]["mean"], summary["rungs"]["base"]["outcomes"]) == (1, {"answered": 1})
    assert summary["calls"]["sent"] + summary["calls"]["preflight"] == len(server.answered)
    assert (summary["spent"]["tokens_in"], summary["spent"]["tokens_out"]) == (
        server.usage["input"],
        server.usage["output"],
    )


@pytest.mark.parametrize("name", [name for name in NAMES if name != "mini"])  # that one reads none
def test_planted_parts_are_credited_and_idle_ones_are_not(tmp_path, name):
    recipe = read_recipe(name)
    files = {"CLAUDE.md" if name == "claude" else "AGENTS.md": INSTRUCTIONS, "tracker.py": SERVER}
    planted, idle = ["section:Writing"], ["section:Manners"]
    for folder in recipe.skills[:1]:
        files[f"{folder}/spelling/SKILL.md"] = (
            f"---\nname: spelling\ndescription: {DESCRIPTION}.\n---\nGo slowly there.\n"
        )
        files[f"{folder}/baking/SKILL.md"] = (
            "---\nname: baking\ndescription: Has recipes for a good loaf.\n---\nKnead it well.\n"
        )
        planted, idle = [*planted, "skill:spelling"], [*idle, "skill:baking"]
    for file in recipe.mcp:
        files[file], idle = SERVERS.get(file, STDIO), [*idle, "mcp:tracker"]
    write(tmp_path / "mine", files)
    tasks(tmp_path / "tasks", 1)

    def needs(sent):
        return RULE in sent and (not recipe.skills or DESCRIPTION in sent or "spelling/SKILL.md" in sent)

    with Server(stand_in(needs), models=None) as server:
        flags = ["--overlay", "mine", "--ladder", "leave-one-out", "--parts", ",".join(planted + idle)]
        summary = run(tmp_path, name, server, *flags)
    parts = summary["attribution"]["components"]
    assert {part: (each["delta"]["mean"], each["offered"], each["unproved"]) for part, each in parts.items()} == {
        part: (float(part in planted), len(parts), None) for part in planted + idle
    }


@pytest.mark.parametrize("name", ["codex", "claude", "gemini", "qwen"])
def test_calls_are_reused_though_the_agent_sends_new_ids(tmp_path, name):
    tasks(tmp_path / "tasks", 1)
    with Server(stand_in(), models=None) as server:
        first = run(tmp_path, name, server, "--out", "first")
        again = run(tmp_path, name, server, "--reuse", "first")
    assert (again["calls"]["sent"], again["calls"]["reused"]) == (0, first["calls"]["sent"])
    assert first["calls"]["sent"] > 1
