from contextlib import closing

import pytest

from ipm.workspaces.containers import container_pool
from ipm.workspaces.guest import embedded_pool
from ipm.workspaces.pooled import PooledSandbox, TimeLimits
from tests.support.sandboxes import BACKENDS, need, new_sandbox, shared_sandbox


@pytest.fixture(scope="module", params=BACKENDS)
def backend(request):
    return need(request.param)


@pytest.fixture
def box(backend):
    return shared_sandbox(backend)


@pytest.fixture(scope="module")
def lone(backend):
    """One worker, so each job runs where the last one did."""
    with new_sandbox(backend) as opened:
        yield opened


@pytest.fixture(scope="module")
def hasty(backend):
    """Short time limits."""
    pool = {"docker": container_pool, "wasm": embedded_pool}[backend](1, lambda line: None)
    with closing(PooledSandbox(backend, pool, TimeLimits(call=0.3, check=0.3, candidate=1.2, script=0.3))) as opened:
        yield opened
