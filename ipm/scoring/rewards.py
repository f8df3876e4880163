"""Running one step's hidden tests in a workspace, and reading the rewards that they write."""

import json
import math
import re
from collections.abc import Mapping
from statistics import fmean
from typing import NamedTuple

from ipm.scoring.scorers.workspace import StepKey
from ipm.workspaces.coding.layers import LayerFile, entries_in
from ipm.workspaces.coding.workspace import Workspace

Rewards = dict[str, float]

MAIN = "reward"
_TEXT, _JSON, _FOLDER = "reward.txt", "reward.json", "/logs/verifier"
_AFRESH = 'rm -rf "$1" "$2" "$3" && mkdir -p "$1" "$3" && chmod 777 "$3" && ln -s "$1" "$2"'
_IMAGES_HOME = 'export HOME=$(eval echo "~$(id -un)"); '  # where an image may have installed the tests' tools


class EndStateResult(NamedTuple):
    rewards: Rewards | None
    output: str
    lack: str = ""  # why there are no rewards


async def run_hidden(
    workspace: Workspace, layer: bytes, script: str, variables: Mapping[str, str], user: str | None, seconds: float
) -> EndStateResult:
    """`script` is /tests/test.sh or /solution/solve.sh. Its folder and the rewards' are emptied first."""
    folder = script.rpartition("/")[0]
    await workspace.shell(_AFRESH, folder, {"/tests": "/verifier", "/solution": "/oracle"}[folder], _FOLDER)
    await workspace.lay_scripts(entries_in(layer), folder)
    is_testing_an_image = folder == "/tests" and workspace.task.has_image
    done = await workspace.run_script(
        _IMAGES_HOME + script if is_testing_an_image else script, variables, user=user, seconds=seconds
    )
    await workspace.stop_everything()
    lack = (
        f"took over {seconds:g} s" if done.code is None else f"passed the limit on {done.limit}" if done.limit else ""
    )
    return EndStateResult(None, done.text, lack)


async def run_tests(workspace: Workspace, key: StepKey, tests: bytes, variables: Mapping[str, str]) -> EndStateResult:
    ran = await run_hidden(workspace, tests, "/tests/test.sh", variables, key.user, key.seconds)
    if ran.lack:
        return ran._replace(lack=f"the tests {ran.lack}")
    files = await workspace.read(_FOLDER, [_TEXT, _JSON])
    # The agent's code runs during the tests, and could write the file that would otherwise win.
    if len(files) == 2 and not any(_JSON.encode() in file.content for file in entries_in(tests).values()):
        del files[_JSON]
    rewards = _read(files)
    return EndStateResult(
        rewards, ran.output, "" if rewards else f"the tests wrote {'an unreadable' if files else 'no'} reward"
    )


def quality_of(rewards: Rewards) -> float:
    return rewards.get(MAIN, rewards.get("quality", fmean(rewards.values())))


def further_scores(rewards: Rewards) -> Rewards:
    """A figure beside the main reward that is no share, such as a count of tests, is no score."""
    named = {re.sub(r"[^\w-]", "_", name)[:40]: value for name, value in rewards.items() if 0 <= value <= 1}
    return {name: value for name, value in named.items() if name not in (MAIN, "quality")}


def _read(files: Mapping[str, LayerFile]) -> Rewards | None:
    try:
        given = json.loads(files[_JSON].content) if _JSON in files else {MAIN: files[_TEXT].content}
        rewards = {name: float(value) for name, value in given.items()}
    except (KeyError, ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        return None
    return rewards if all(map(math.isfinite, rewards.values())) else None
