import pytest

from benchmarks.simulated import simulating, sums


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def simulated():
    with simulating():
        yield


@pytest.fixture(scope="session")
def suite(tmp_path_factory):
    """120 sums."""
    return sums(tmp_path_factory.mktemp("sums"), 120)
