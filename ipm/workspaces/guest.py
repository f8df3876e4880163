"""The WebAssembly back end. Its guest is CPython and `sandbox/ipm_guest.py`, compiled once for each machine."""

import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from ipm.errors import InputError
from ipm.workspaces.pool import Pool, PoolWorker
from ipm.workspaces.sources import fingerprint, read_sources

CACHE_VARIABLE = "IPM_CACHE_DIR"
SLOWDOWN = 4  # time limits are this much longer, so that the same code passes on both back ends
_WORKER = [sys.executable, "-P", "-m", "ipm.workspaces.wasm_worker"]
_COMPONENTIZE = [sys.executable, "-P", "-c", "import componentize_py; componentize_py.script()"]


def embedded_pool(size: int, notify: Callable[[str], None]) -> Pool:
    guest = ensure_guest(notify)
    return Pool(lambda: PoolWorker([*_WORKER, "serve", str(guest if guest.exists() else ensure_guest(notify))]), size)


def ensure_guest(notify: Callable[[str], None]) -> Path:
    """Give the path of the compiled guest. It is native code, so it is kept where only the user can write."""
    sources = read_sources("Dockerfile", "ipm_server.py")
    name = fingerprint(sources, version("wasmtime"), version("componentize-py"), sys.platform, platform.machine())
    folder = Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("ipm", appauthor=False)).absolute() / "sandbox"
    compiled = folder / f"guest-{name}.cwasm"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        _check_private(folder)
        if not compiled.exists():
            _build_once(sources, compiled, notify)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}; set {CACHE_VARIABLE} to a folder that you can write") from None
    return compiled


def _check_private(folder: Path) -> None:
    if sys.platform != "win32" and ((found := folder.stat()).st_uid != os.getuid() or found.st_mode & 0o022):
        raise InputError(
            f"{folder}: others can write here, and ipm keeps native code in it; "
            f"make it yours alone, or set {CACHE_VARIABLE} to another folder"
        )


def _build_once(sources: dict[str, bytes], compiled: Path, notify: Callable[[str], None]) -> None:
    lock = FileLock(compiled.with_suffix(".lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        notify("Waiting for another ipm to finish building the WebAssembly sandbox.")
        lock.acquire()
    try:
        if not compiled.exists():
            notify("Building the WebAssembly sandbox; this happens once, and takes about a minute.")
            _build(sources, compiled)
    finally:
        lock.release()


def _build(sources: dict[str, bytes], compiled: Path) -> None:
    with tempfile.TemporaryDirectory(dir=compiled.parent, prefix="build-") as name:
        folder = Path(name)
        for file_name, content in sources.items():
            (folder / file_name).write_bytes(content)
        # An empty environment for it to search, or it would look through the user's installed packages.
        (folder / "empty" / "site-packages").mkdir(parents=True)
        arguments = ["-d", "guest.wit", "-w", "guest", "componentize", "ipm_guest", "-o", "guest.wasm"]
        _run([*_COMPONENTIZE, *arguments], folder, VIRTUAL_ENV=str(folder / "empty"))
        _run([*_WORKER, "compile", str(folder / "guest.wasm"), str(folder / "guest.cwasm")], Path.cwd())
        (folder / "guest.cwasm").replace(compiled)


def _run(command: list[str], folder: Path, **variables: str) -> None:
    done = subprocess.run(
        command, cwd=folder, env=os.environ | variables, stdin=subprocess.DEVNULL, capture_output=True
    )
    if done.returncode:
        cause = " ".join(done.stderr.decode(errors="replace").split())[-300:] or f"exit code {done.returncode}"
        raise InputError(f"the WebAssembly sandbox did not build ({cause}); use --sandbox docker")
