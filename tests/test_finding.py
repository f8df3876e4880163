"""The published result in examples/finding still verifies, and still says what its page says."""

import hashlib
import json
import re
import shlex

import pytest

from tests.support.command import ipm
from tests.support.needs import ROOT

FOLDER = ROOT / "examples" / "finding"
ARCHIVE = FOLDER / "shop-ladder.zip"
PAGE = (FOLDER / "README.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def verified(tmp_path_factory):
    """Against references made afresh, by the page's own command."""
    suite = tmp_path_factory.mktemp("finding") / "suite"
    ipm(*shlex.split(re.search(r"^ipm (pack generate .*) --suite suite$", PAGE, re.M)[1]), "--suite", suite)
    return ipm("verify", ARCHIVE, "--suite", suite, "--json").json


def test_every_check_passes_in_full(verified):
    assert {name: check["status"] for name, check in verified["checks"].items() if check["status"] != "passed"} == {}
    assert (verified["status"], verified["audit"]["status"]) == ("passed", "clean")
    assert hashlib.sha256(ARCHIVE.read_bytes()).hexdigest() in PAGE


def test_it_is_a_real_run_that_kept_to_its_plan(verified):
    results = verified["results"]
    assert (results["synthetic"], results["dev"], results["deviations"]) == (False, False, [])
    assert (results["status"], results["method"]["k"], len(results["rungs"])) == ("complete", 3, 6)
    assert results["plan"]["hash"] == json.loads((FOLDER / "plan.json").read_text())["hash"]


def test_the_page_gives_the_archives_figures(verified):
    rungs = verified["results"]["rungs"]
    for step in verified["results"]["steps"]:
        row = re.search(rf"^\| {step['to']} .*", PAGE, re.M)[0]
        change = "{mean:+.2f} ({low:.2f} to {high:.2f})".format(**step["delta"])
        assert f"| {rungs[step['to']]['quality']['mean']:.2f} | {change} |" in row
