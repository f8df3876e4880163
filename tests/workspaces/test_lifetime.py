"""Workers that die, freeze or lose their ipm."""

import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psutil
import pytest

from ipm.workspaces import docker
from ipm.workspaces.base import Result, SandboxFault
from ipm.workspaces.pool import ATTEMPTS, Pool, WorkerLost
from ipm.workspaces.pooled import PooledSandbox, TimeLimits
from tests.support.sandboxes import new_sandbox

ORPHANING = """
import sys
from ipm.workspaces.opening import open_sandbox
sandbox = open_sandbox(sys.argv[1], notify=lambda line: None, own_code=True, workers=1)
[worker] = sandbox._pool._idle
words = worker.process.args
print(words[words.index("--name") + 1] if sys.argv[1] == "docker" else worker.process.pid, flush=True)
sandbox.run_script("while True: pass") if sys.argv[2] == "busy" else input()
"""


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def exists(backend, name):
    if backend == "docker":
        return bool(docker.ask("container", "inspect", name))
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(int(name)).status() != psutil.STATUS_ZOMBIE
    return False


def only_worker(sandbox):
    """The container's name, or the process's id."""
    [worker] = sandbox._pool._idle
    words = worker.process.args
    return words[words.index("--name") + 1] if sandbox.backend == "docker" else worker.process.pid


def tell(backend, worker, order):
    if backend == "docker":
        subprocess.run(["docker", order, worker], check=True, capture_output=True)
    else:
        getattr(psutil.Process(worker), {"kill": "kill", "pause": "suspend", "unpause": "resume"}[order])()


@pytest.mark.parametrize("state", ["idle", "busy"])
def test_no_worker_outlives_a_killed_ipm(backend, state):
    command = [sys.executable, "-c", ORPHANING, backend, state]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as ipm:
        name = ipm.stdout.readline().strip()
        assert exists(backend, name)
        time.sleep(0.2)
        ipm.kill()
    eventually(lambda: not exists(backend, name))


def test_a_job_whose_worker_is_killed_is_run_again(backend):
    with new_sandbox(backend) as sandbox:
        killer = threading.Timer(0.2, tell, [backend, only_worker(sandbox), "kill"])
        killer.start()
        assert sandbox.call("import time\ndef f(): time.sleep(1); return 7", "f", [[]]) == [Result(7)]
        killer.join()
        assert sandbox.run_script("print(1)") == Result("1\n")


def test_time_without_a_cpu_is_not_charged(backend, hasty):
    """A frozen worker stands for the busiest of machines."""
    hasty.run_script("")
    worker = only_worker(hasty)
    with ThreadPoolExecutor(1) as thread:
        source = "import time\ndef f():\n    time.sleep(0.1)\n    return sum(range(10**5))"
        running = thread.submit(hasty.call, source, "f", [[]] * 5)
        time.sleep(0.03)
        tell(backend, worker, "pause")
        time.sleep(1.5)
        tell(backend, worker, "unpause")
    assert running.result() == [Result(sum(range(10**5)))] * 5


def test_closing_ends_a_running_job_as_unmeasured(backend):
    with ThreadPoolExecutor(1) as thread, new_sandbox(backend) as sandbox:
        worker = only_worker(sandbox)
        running = thread.submit(sandbox.run_script, "while True: pass")
        eventually(lambda: sandbox._pool._busy)
    with pytest.raises(SandboxFault, match="closed"):
        running.result()
    eventually(lambda: not exists(backend, worker))


def test_workers_that_never_start_leave_the_result_unmeasured():
    starts = []

    def start():
        starts.append(1)
        raise WorkerLost("no room")

    with (
        closing(PooledSandbox("docker", Pool(start, 1), TimeLimits())) as sandbox,
        pytest.raises(SandboxFault) as fault,
    ):
        sandbox.call("def f(): pass", "f", [[]])
    assert "no room" in str(fault.value)
    assert len(starts) == ATTEMPTS
