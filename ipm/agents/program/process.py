"""Running a program once."""

import asyncio
import contextlib
import os
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path
from typing import cast

from ipm.agents.program.folder import Copy
from ipm.models.providers.command import BoundedProcess

_KEEPER = Path(__file__).with_name("keeper.py")
_ENDING_SECONDS = 3.0


@contextlib.asynccontextmanager
async def started(
    arguments: Sequence[str], copy: Copy, environment: Mapping[str, str], given: bytes, process: BoundedProcess
) -> AsyncIterator[asyncio.SubprocessTransport]:
    """When the block ends, so has the program, with all that it started. On Windows only the program itself has."""
    loop, (lifeline, held) = asyncio.get_running_loop(), os.pipe()
    kept = sys.platform != "win32"
    command = (
        [sys.executable, "-I", "-S", str(_KEEPER), str(lifeline), str(copy.root), *arguments] if kept else arguments
    )
    transport = None
    try:
        transport, _ = await loop.subprocess_exec(
            lambda: process,
            *command,
            cwd=copy.home,
            env=environment,
            pass_fds=[lifeline] if kept else [],
            start_new_session=kept,
        )
        stdin = cast(asyncio.WriteTransport, transport.get_pipe_transport(0))
        stdin.write(given)
        stdin.write_eof()
        yield transport
    finally:
        os.close(held)
        os.close(lifeline)
        if transport:
            try:
                await asyncio.wait([process.drained], timeout=_ENDING_SECONDS)
            finally:
                if not kept or transport.get_returncode() is not None:  # closing would kill the keeper at its work
                    transport.close()
