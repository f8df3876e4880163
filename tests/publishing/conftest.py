import pytest

from ipm import run_ladder
from ipm.api import publishing
from tests.support.publishing import does_sums, sums_suite
from tests.support.server import Server


@pytest.fixture(scope="session")
def adder():
    with Server(reply=does_sums, models=None) as server:
        yield server


@pytest.fixture(scope="session")
def sums(tmp_path_factory):
    return sums_suite(tmp_path_factory.mktemp("sums"))


@pytest.fixture(scope="session")
def flags(adder, sums):
    return {"model": "openai/mock", "base_url": adder.url, "suite": sums, "ladder": "A0,A1", "price": "1,2"}


@pytest.fixture(scope="session")
def planned_run(flags, tmp_path_factory):
    """Shared, so copy it before changing it."""
    folder = tmp_path_factory.mktemp("planned")
    publishing.write_plan(flags, "Thinking helps.", None, folder / "plan.json")
    return run_ladder(plan=folder / "plan.json", out=folder / "run").folder


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path
