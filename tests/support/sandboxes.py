"""Real sandboxes for tests. Import the fixtures that you use: `from tests.support.sandboxes import sandbox`."""

import atexit
import functools
from contextlib import closing

import pytest

from ipm.workspaces.opening import choose_backend, open_sandbox
from tests.support.needs import lacking

DOCKER = pytest.param("docker", marks=pytest.mark.slow)
BACKENDS = [DOCKER, "wasm"]


def available_backend():
    return choose_backend("auto")


def need(backend):
    if backend == "docker" and available_backend() != "docker":
        lacking("docker", "no Docker engine answers")
    return backend


def new_sandbox(backend, workers=1):
    """For a `with` block."""
    return closing(open_sandbox(need(backend), notify=lambda line: None, own_code=True, workers=workers))


@functools.cache
def shared_sandbox(backend):
    """One for the whole test run, so a test must not close it."""
    opened = open_sandbox(backend, notify=lambda line: None, own_code=True, workers=2)
    atexit.register(opened.close)
    return opened


@pytest.fixture
def sandbox():
    """WebAssembly or, for a slow test, Docker where an engine answers."""
    return shared_sandbox(available_backend())


@pytest.fixture(params=BACKENDS)
def each_sandbox(request):
    """Runs the test once on each back end."""
    return shared_sandbox(need(request.param))
