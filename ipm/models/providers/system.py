"""Settings of this process that opening a provider has to touch."""

import contextlib
import gc
import sys
from collections.abc import Iterator

_OTHER_FILES = 256
_FILES_A_CALL = 4  # a program's three pipes; or a socket each for two models


def allow_open_files(calls_in_flight: int) -> None:
    """The usual limit, 256 on macOS and 1,024 on Linux, would make a busy run look like a failing server."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OTHER_FILES + _FILES_A_CALL * calls_in_flight
        if 0 <= soft < wanted:
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, hard) if hard >= 0 else wanted, hard))


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Importing an SDK makes thousands of classes and no garbage, which the collector would walk again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
