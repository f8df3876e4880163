"""A trim of an agent that changes files gives a patch that applies."""

import json
import shutil
import subprocess

import pytest

from ipm.agents.coding.recipe import Recipe
from ipm.agents.coding.trim_patch import patch_without
from ipm.workspaces.coding.layers import packed, read_folder
from tests.agents.coding.test_recipes import DESCRIPTION, INSTRUCTIONS, RULE, installed, stand_in
from tests.support.command import ipm
from tests.support.server import Server
from tests.support.workspaces import needing, tasks, write

APPLIERS = [["git", "apply"], ["patch", "-p1", "-i"]]
BAKING = "---\nname: baking\ndescription: Has recipes for a good loaf.\n---\nKnead it well.\n"


def applied(command, patch, folder):
    if not shutil.which(command[0]):
        pytest.skip(f"there is no {command[0]}")
    subprocess.run([*command, patch], cwd=folder, check=True, capture_output=True, stdin=subprocess.DEVNULL)
    return {path: entry.content for path, entry in read_folder(folder).items() if entry.is_file}


@pytest.mark.parametrize("command", APPLIERS)
@pytest.mark.parametrize("is_overlay", [True, False])
def test_it_cuts_sections_skills_and_servers_out_of_awkward_files(tmp_path, command, is_overlay):
    recipe = Recipe(command=["x"], instructions=["AGENTS.md"], skills=["skills"], mcp={".mcp.json": "servers"})
    skill = {"SKILL.md": BAKING, 'a "good" café.txt': "no line end", "empty": "", "loaf.png": b"\x89PNG\0\xff\r\n\0"}
    files = {f"skills/baking/{name}": text for name, text in skill.items()} | {"skills/bakery/SKILL.md": "Stays.\n"}
    files |= {"AGENTS.md": "## Keep\nThis.\n## Cut\nThat.", ".mcp.json": '{"servers": {"a": {}, "b": {}}}'}
    layer = packed(read_folder(write(tmp_path / "mine", files)))
    parts = ["skill:baking", "section:Cut", "mcp:a"]
    patch = patch_without(recipe, parts, layer if is_overlay else None, [packed({}), layer])
    (tmp_path / "trimmed.patch").write_bytes(b"# A heading.\n" + patch)
    left = applied(command, tmp_path / "trimmed.patch", tmp_path / "mine")
    assert json.loads(left.pop(".mcp.json")) == {"servers": {"b": {}}}
    assert left == {"AGENTS.md": b"## Keep\nThis.\n", "skills/bakery/SKILL.md": b"Stays.\n"}


@pytest.mark.slow
def test_twelve_tasks_on_a_real_harness_give_a_patch_and_a_claim_about_those_tasks(tmp_path):
    spelling = f"---\nname: spelling\ndescription: {DESCRIPTION}.\n---\nGo slowly there.\n"
    skills = {".agents/skills/spelling/SKILL.md": spelling, ".agents/skills/baking/SKILL.md": BAKING}
    write(tmp_path / "mine", {"AGENTS.md": INSTRUCTIONS, **skills})
    tasks(tmp_path / "tasks", 12)
    with Server(stand_in(lambda sent: RULE in sent and "spelling/SKILL.md" in sent), models=None) as server:
        flags = ["--model", "openai/mock", "--base-url", server.url, "--price", "1,1", "--data", "tasks", "--json"]
        flags += ["--harness", "codex", "--workspace", needing("bubblewrap"), "--overlay", "mine", "--concurrency", 2]
        flags += ["--parts", "section:Writing,section:Manners,skill:spelling,skill:baking", "--margin", 0.25]
        found = ipm("trim", *flags, "--out", "run", cwd=tmp_path, **installed("codex")).json["trim"]
    assert (found["confirmed"], found["scope"], found["of_tasks"]) == (True, "these tasks", 12)
    assert found["drop"] == ["section:Manners", "skill:baking"] and found["cost_ratio"]["mean"] < 1
    left = applied(APPLIERS[0], tmp_path / "run" / "trimmed.patch", tmp_path / "mine")
    assert left.keys() == {"AGENTS.md", ".agents/skills/spelling/SKILL.md"}
    assert left["AGENTS.md"].decode() == INSTRUCTIONS.partition("## Manners")[0]
