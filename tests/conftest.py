import gc
import os
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from ipm.engine.sending.traffic import Traffic
from tests.support.command import environment
from tests.support.needs import lacking

CLOCK_SPEED = 20

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")

gc.set_threshold(50_000, 20, 20)  # as the command does, so it makes no difference which test is the first to run it
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each process that a test starts compiles ipm again
for name in os.environ.keys() - environment().keys():  # here, so that shared fixtures find no key or code switch either
    del os.environ[name]
_state = tempfile.TemporaryDirectory(prefix="ipm-state-")
os.environ["IPM_STATE_DIR"] = _state.name  # so that tests leave nothing in the user's own record


def pytest_collection_finish():
    gc.freeze()  # what has been imported by now need not be searched for cycles again


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """A quick test finds no Docker engine, so it runs alike everywhere. As a hook, this covers shared fixtures too."""
    with pytest.MonkeyPatch.context() as patch:
        if not item.get_closest_marker("slow"):
            patch.setenv("DOCKER_HOST", f"unix://{Path(__file__).parent}/no-engine")
        return (yield)


@pytest.fixture(autouse=True)
def back_offs(monkeypatch):
    """The seconds of each wait before a retry. They pass on a faster clock, so their order is kept."""
    waits, pause = [], Traffic.pause

    async def hurried(traffic, seconds):
        waits.append(seconds)
        await pause(traffic, seconds / CLOCK_SPEED)

    monkeypatch.setattr(Traffic, "pause", hurried)
    return waits


@pytest.fixture
def ollama():
    """A real Ollama: `model` is for --model, and `url` for --base-url. Mark a test that uses it slow."""
    url, name = os.environ.get("IPM_TEST_OLLAMA_URL"), os.environ.get("IPM_TEST_OLLAMA_MODEL")
    if not (url and name):
        lacking("ollama", "set IPM_TEST_OLLAMA_URL and IPM_TEST_OLLAMA_MODEL to an Ollama server and its model")
    return SimpleNamespace(url=url, name=name, model=f"ollama/{name}")
