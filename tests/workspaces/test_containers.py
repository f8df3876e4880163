"""What only a container has: files, processes and users."""

import pytest

from ipm.errors import InputError
from ipm.workspaces import containers, docker
from ipm.workspaces.base import Result
from ipm.workspaces.docker import unenforced_limits
from tests.support.sandboxes import DOCKER, need, new_sandbox

SURVEY = """
import os, resource
print([os.listdir(folder) for folder in ("/tmp", "/dev/shm", "/dev/mqueue")])
print(sum(name.isdigit() for name in os.listdir("/proc")), open("/proc/sysvipc/shm").read())
print(os.nice(0), resource.getrlimit(resource.RLIMIT_NOFILE))
"""

# Each round doubles the processes, so 8 rounds make 256 at most, whatever the sandbox does.
STORM = """
import os, select
def f(rounds):
    for _ in range(rounds):
        try: os.fork()
        except OSError: pass
    select.select([], [], [], rounds)
    return rounds
"""

# Searches its own memory for a text that it never holds in one piece.
MEMORY_SEARCH = """
import ctypes
def f(start, end):
    for line in open("/proc/self/maps").readlines():
        low, high = (int(address, 16) for address in line.split()[0].split("-"))
        if " rw-p " in line:
            try: memory = ctypes.string_at(low, high - low)
            except MemoryError: continue
            if any(part.startswith(end.encode()) for part in memory.split(start.encode())[1:]): return True
    return False
"""


@pytest.fixture(scope="module", params=[DOCKER])
def backend(request):
    return need(request.param)


@pytest.mark.parametrize(
    "litter",
    [
        "for folder in ('/tmp', '/dev/shm', '/dev/mqueue'): open(folder + '/left', 'w')",
        "import os; os.makedirs('/tmp/a/b'); os.chmod('/tmp/a', 0); os.symlink('/usr', '/tmp/link')",
        "import os; os.mkdir('/tmp/a'); open('/tmp/a/b', 'w'); os.chmod('/tmp/a', 0o1777)",
        "import subprocess; subprocess.Popen(['sleep', '99'], start_new_session=True)",
        "import ctypes; assert ctypes.CDLL(None).shmget(7, 64, 0o1666) >= 0",
        "import os, resource; os.nice(5); resource.setrlimit(resource.RLIMIT_NOFILE, (9, 9))",
    ],
)
def test_nothing_is_left_for_the_next_candidate(lone, litter):
    before = lone.run_script(SURVEY)
    assert before.value.startswith("[[], [], []]\n2 ")
    assert lone.run_script(litter).failure is None
    assert lone.run_script(SURVEY) == before


def test_a_candidate_has_no_rights_over_the_server_the_checker_or_the_image(lone):
    source = """
import os
def f():
    others = [int(name) for name in os.listdir("/proc") if name.isdigit() and int(name) != os.getpid()]
    attempts = [lambda: open("/opt/ipm/wire.py", "a"), lambda: os.setuid(0)]
    for pid in others:
        attempts += [lambda pid=pid: os.kill(pid, 0), lambda pid=pid: open(f"/proc/{pid}/mem")]
        attempts += [lambda pid=pid: open(f"/proc/{pid}/fd/3")]
    refused = 0
    for attempt in attempts:
        try: attempt()
        except OSError: refused += 1
    return len(others), refused
"""
    assert lone.check(source, "f", "", ["assert f() == (2, 8)"]) == [Result()]


def test_memory_holds_no_earlier_candidate_and_no_expected_value(lone):
    lone.run_script("'planted-earlier'")
    check = "'planted-expected'; assert [f('planted-', end) for end in ('own', 'earlier', 'expected')] == [1, 0, 0]"
    assert lone.check(MEMORY_SEARCH + "control = 'planted-own'", "f", "", [check]) == [Result()]


def test_a_fork_storm_that_ignores_its_errors_is_stopped(lone):
    assert lone.call(STORM, "f", [[8], [0]]) == [Result(failure="process limit"), Result(0)]


def test_the_kernel_limits_processes_where_the_engine_does_not(backend, monkeypatch):
    monkeypatch.setattr(docker, "unenforced_limits", lambda info: ["processes"])
    survey = "import os, resource\nprint(os.getuid(), *resource.getrlimit(resource.RLIMIT_NPROC))"
    # Lowered to 8, to show that the kernel holds this user to it: the server's own poll waits for 63.
    eight = """
import os, resource
resource.setrlimit(resource.RLIMIT_NPROC, (8, 8))
try:
    for made in range(20): os.fork() or os._exit(0)
except OSError: print(made)
"""
    with new_sandbox(backend) as box:
        user, soft, hard = map(int, box.run_script(survey).value.split())
        assert (user in containers._FREE_USERS, soft, hard) == (True, 64, 64)
        assert box.run_script(eight).value == "7\n"
        assert box.call(STORM, "f", [[8], [0]]) == [Result(failure="process limit"), Result(0)]


def test_a_script_may_use_threads_and_processes(lone):
    thread = "import threading\nthreading.Timer(0.05, print, ['late']).start()"
    assert lone.run_script(thread) == Result("late\n")
    pool = "import multiprocessing as m\nwith m.get_context('fork').Pool(1) as pool: pool.apply(print, ['child'])"
    assert lone.run_script(pool) == Result("child\n")


def test_threads_that_sleep_together_are_charged_once(lone):
    source = "import concurrent.futures as c, time\ndef f(): list(c.ThreadPoolExecutor(20).map(time.sleep, [0.2] * 20))"
    assert lone.call(source, "f", [[]]) == [Result()]


def test_a_full_disk_does_not_stop_the_answer(lone):
    source = "def f():\n    for n in range(99): open(f'/tmp/{n}', 'wb', 0).write(bytes(2**20))"
    assert lone.check(source, "f", "", ["f()"]) == [Result(failure="raised OSError")]


def test_a_base_image_that_cannot_be_used_gets_one_line(backend, monkeypatch):
    monkeypatch.setenv("IPM_SANDBOX_BASE_IMAGE", "Not A Name")
    with pytest.raises(InputError, match="IPM_SANDBOX_BASE_IMAGE") as refused:
        new_sandbox(backend)
    assert "\n" not in str(refused.value)


def test_limits_that_an_engine_ignores_are_named_and_not_asked_for():
    full = {"MemoryLimit": True, "PidsLimit": True, "CpuCfsQuota": True, "CgroupDriver": "systemd"}
    assert unenforced_limits(full) == []
    assert unenforced_limits(full | {"CgroupDriver": "none"}) == ["memory", "processes", "CPU share"]
    command = containers.container_command("name", full | {"CpuCfsQuota": False})
    assert "--cpus" not in command
    assert {"--memory", "--pids-limit"} <= set(command)
