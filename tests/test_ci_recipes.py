"""docs/ci.md, and the workflow and the test that it offers."""

import shutil
import subprocess
import sys

import pytest
import yaml

from tests.support import tutorial
from tests.support.command import environment, ipm
from tests.support.needs import ROOT, lacking

WORKFLOW = ROOT / "examples/ci/ipm.yml"


def break_agent(folder):
    agent = folder / "agent.py"
    agent.write_text(agent.read_text().replace('{"query": task.prompt}', '{"query": task.prompt.lower()}'))


def test_the_page_works_as_written(tmp_path):
    assert "Gate: FAILED" in tutorial.follow(tmp_path, ipm, "docs/ci.md")


@pytest.mark.slow
def test_the_workflow_passes_actionlint():
    if not shutil.which("actionlint"):
        lacking("actionlint", "actionlint is not on the PATH")
    done = subprocess.run(["actionlint", WORKFLOW], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("is_broken", [False, True])
def test_the_workflow_and_the_pytest_recipe_fail_only_a_broken_agent(tmp_path, is_broken):
    ipm("init", repository := tmp_path / "repository")
    with (repository / "experiment.toml").open("a") as file:
        file.write('price = "1,1"\n')
    commit = "git add . && git -c user.name=a -c user.email=a@invalid commit -m Start"
    subprocess.run(f"git init && {commit}", shell=True, cwd=repository, check=True, capture_output=True)
    if is_broken:
        break_agent(repository)
    steps = [step["run"] for step in yaml.safe_load(WORKFLOW.read_text())["jobs"]["gate"]["steps"] if "run" in step]
    script = "\n".join([f'ipm() {{ "{sys.executable}" -m ipm "$@"; }}', *steps[1:]])
    variables = environment(BASE="HEAD", RUNNER_TEMP=str(tmp_path), GITHUB_STEP_SUMMARY=str(tmp_path / "summary"))
    done = subprocess.run(["bash", "-e", "-c", script], cwd=repository, env=variables, capture_output=True, text=True)
    assert done.returncode == is_broken, done.stderr
    assert f"Gate: {'FAILED' if is_broken else 'PASSED'}" in (tmp_path / "summary").read_text()
    shutil.copy(ROOT / "examples/ci/test_agent.py", repository)
    tested = subprocess.run([sys.executable, "-m", "pytest"], cwd=repository, env=variables, capture_output=True)
    assert tested.returncode == is_broken, tested.stdout.decode()
