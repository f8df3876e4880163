"""The real trim in examples/helpdesk still verifies, and still says what its page says."""

import hashlib
import json

import pytest

from ipm.report.sections.trim import verdict
from tests.support.command import ipm
from tests.support.needs import ROOT

FOLDER = ROOT / "examples" / "helpdesk"
ARCHIVE = FOLDER / "helpdesk-trim.zip"
PAGE = (FOLDER / "README.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def verified(tmp_path_factory):
    suite = tmp_path_factory.mktemp("helpdesk") / "suite"
    ipm("pack", "import", FOLDER / "questions.csv", "--name", "helpdesk", "--suite", suite)
    return ipm("verify", ARCHIVE, "--suite", suite, "--json").json


def test_it_is_a_real_run_that_kept_to_its_plan_and_passes_every_check_but_a_replay(verified):
    results = verified["results"]
    assert [name for name, check in verified["checks"].items() if check["status"] != "passed"] == ["replay"]
    assert (results["synthetic"], results["dev"], results["deviations"]) == (False, False, [])
    assert results["plan"]["hash"] == json.loads((FOLDER / "plan.json").read_text())["hash"]
    assert hashlib.sha256(ARCHIVE.read_bytes()).hexdigest() in PAGE


def test_the_page_gives_the_claim_that_is_derived_from_the_archive(verified):
    found = verified["results"]["trim"]
    assert "\n".join(verdict(found)) in PAGE and not found["confirmed"]
    assert found["keep"] == ["tool:stock", "tool:price", "tool:aisle", "tool:closing_hour"]
