"""The embedded back end: worker processes that run CPython in WebAssembly, and can be killed."""

import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ipm.workspaces import wire
from ipm.workspaces.guest import WORKER, ensure_guest
from ipm.workspaces.pool import Pool, WorkerLost

SLOWDOWN = 4  # time limits are this much longer, so that the same code passes on both back ends


def embedded_pool(size: int, notify: Callable[[str], None]) -> Pool:
    guest = ensure_guest(notify)
    return Pool(lambda: WasmProcess(guest if guest.exists() else ensure_guest(notify)), size)


class WasmProcess:
    def __init__(self, guest: Path) -> None:
        self._guest = guest
        try:
            self._process = subprocess.Popen(
                [*WORKER, "serve", str(guest)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            )
        except OSError as error:
            raise WorkerLost(f"a worker process did not start ({error.strerror})") from None
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout

    def send(self, data: bytes) -> None:
        try:
            self._input.write(data)
            self._input.flush()
        except (OSError, ValueError):
            raise self._lost() from None

    def receive(self, size: int) -> bytes:
        with suppress(OSError, ValueError):
            if len(data := self._output.read(size)) == size:
                return data
        raise self._lost()

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        for stream in (self._input, self._output):
            with suppress(OSError):
                stream.close()

    def _lost(self) -> WorkerLost:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=5)
        if self._process.returncode == wire.UNLOADABLE:  # damaged, or for another CPU: the retry builds it again
            with suppress(OSError):
                self._guest.unlink()
        return WorkerLost(f"a worker process ended with exit code {self._process.returncode}")
