"""The switch that allows code to run, and the choice of back end. Cheap to import."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache

from ipm.errors import InputError
from ipm.workspaces import docker
from ipm.workspaces.base import Backend, BackendChoice, Sandbox, SandboxFault

_SWITCH = "IPM_ALLOW_CODE_EXEC"
_MOST_WORKERS = 8
HOW_TO_ALLOW = f"set {_SWITCH}=1 to run code in the sandbox"


def code_exec_allowed() -> bool:
    return os.environ.get(_SWITCH, "").strip() == "1"


def code_exec_refused() -> bool:
    return os.environ.get(_SWITCH, "").strip() == "0"


def choose_backend(choice: BackendChoice) -> Backend:
    if choice == "docker" or choice == "wasm":
        return choice
    if choice != "auto":
        raise InputError(f"there is no sandbox named {choice}; choose auto, docker or wasm")
    return "docker" if docker.engine() else "wasm"


def open_sandbox(
    choice: BackendChoice, *, notify: Callable[[str], None], own_code: bool = False, workers: int | None = None
) -> Sandbox:
    """Open a sandbox that shares nothing with any other. `own_code` is for the solutions that ipm itself ships."""
    if code_exec_refused() or not (own_code or code_exec_allowed()):
        raise InputError(f"code execution is not allowed; {HOW_TO_ALLOW}")
    backend = choose_backend(choice)
    reason = ", as no Docker engine answers" if (choice, backend) == ("auto", "wasm") else ""
    notify(f"Sandbox: {'Docker' if backend == 'docker' else 'WebAssembly'}{reason}.")
    sandbox = _open(backend, workers or min(os.cpu_count() or 1, _MOST_WORKERS), notify)
    try:
        _prove(sandbox)
    except BaseException:
        sandbox.close()
        raise
    return sandbox


@contextmanager
def on_demand(open_one: Callable[[], Sandbox]) -> Iterator[Callable[[], Sandbox] | None]:
    """Yields what a scorer takes: a way to open one sandbox if code turns up, or None where code may not run."""
    with ExitStack() as stack:
        yield cache(lambda: stack.enter_context(closing(open_one()))) if code_exec_allowed() else None


def _open(backend: Backend, workers: int, notify: Callable[[str], None]) -> Sandbox:
    from ipm.workspaces.pooled import PooledSandbox, TimeLimits

    if backend == "docker":
        from ipm.workspaces.containers import container_pool

        return PooledSandbox(backend, container_pool(workers, notify), TimeLimits())
    from ipm.workspaces.guest import SLOWDOWN, embedded_pool

    return PooledSandbox(backend, embedded_pool(workers, notify), TimeLimits().times(SLOWDOWN))


def _prove(sandbox: Sandbox) -> None:
    """Refuse a sandbox that fails right code, before it scores every candidate 0."""
    try:
        [result] = sandbox.check("def double(n): return 2 * n", "double", "", ["assert double(2) == 4"])
        problem = result.failure and f"right code failed: {result.failure}"
    except SandboxFault as fault:
        problem = str(fault)
    if problem:
        other = "wasm" if sandbox.backend == "docker" else "docker"
        raise InputError(f"the {sandbox.backend} sandbox does not work here ({problem}); try --sandbox {other}")
