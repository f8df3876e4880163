"""Talking to a workspace's supervisor, over the standard streams of whatever started it.

A frame is a letter, a channel's number and some bytes. To the supervisor: R runs a command, I is its input (and no
bytes end that), K kills it, S stops everything, L listens on a port, and C lists the changes. From it: O and E are
output and errors, X ends a channel with a status, and N opens one for a connection to that port.
"""

import asyncio
import contextlib
import os
import struct
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import count
from pathlib import Path

from ipm.workspaces.base import WorkspaceFault

_HEAD = struct.Struct("!cII")
_CHUNK = 2**16
_MOST_CONNECTIONS = 256
_START_SECONDS, _END_SECONDS = 120, 5


@dataclass
class Printed:
    """What a command has written so far, and how it ended. Only the last `most` bytes of each stream are kept."""

    most: int = 2**16
    output: bytearray = field(default_factory=bytearray)
    errors: bytearray = field(default_factory=bytearray)
    is_cut: bool = False
    code: int | None = None  # None if it ran out of time
    limit: str | None = None  # memory or processes, if that is what ended it

    @property
    def text(self) -> str:
        return (self.output + self.errors).decode(errors="replace")


@cache
def supervisor() -> list[str]:
    return ["perl", "-e", Path(__file__).with_name("supervisor.pl").read_text(), "--"]


class GuestConnection:
    """It may be used from any event loop."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self.process, self.port = process, 0
        self._loop = asyncio.get_running_loop()
        self._numbers = count(1)
        self._open: dict[int, tuple[Printed, asyncio.Future[None]]] = {0: (Printed(), self._loop.create_future())}
        self._relayed: dict[int, tuple[asyncio.StreamWriter, asyncio.Task[None]]] = {}
        self._complaint = asyncio.create_task(self._last_words())
        self._reading = asyncio.create_task(self._read())

    @classmethod
    @contextlib.asynccontextmanager
    async def to(cls, command: Sequence[str], environment: dict[str, str]) -> AsyncIterator["GuestConnection"]:
        """However ipm ends, the supervisor's input closes, and it ends the workspace."""
        pipe = asyncio.subprocess.PIPE
        try:
            process = await asyncio.create_subprocess_exec(
                *command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, start_new_session=True
            )
        except OSError as error:
            raise WorkspaceFault(f"{command[0]} could not be started ({error.strerror})") from None
        connection = cls(process)
        try:
            await connection._ended(connection._open[0][1], _START_SECONDS)
            yield connection
        finally:
            await asyncio.shield(connection._close())

    async def ask(
        self, kind: bytes, words: Sequence[str], given: bytes, printed: Printed, seconds: float | None
    ) -> Printed:
        if asyncio.get_running_loop() is not self._loop:
            asking = self.ask(kind, words, given, printed, seconds)
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(asking, self._loop))
        channel, done = next(self._numbers), self._loop.create_future()
        self._open[channel] = printed, done
        try:
            await self._send(kind, channel, b"\0".join(os.fsencode(word.replace("\0", "")) for word in words))
            for start in range(0, len(given), _CHUNK):
                await self._send(b"I", channel, given[start : start + _CHUNK])
            await self._send(b"I", channel)
            await self._ended(done, seconds)
        finally:
            del self._open[channel]
            if not done.done():
                await self._send(b"K", channel)
        return printed

    async def _ended(self, done: asyncio.Future[None], seconds: float | None) -> None:
        await asyncio.wait([done, self._reading], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        if self._reading.done() and not done.done():
            await asyncio.wait([self._complaint], timeout=1)
            raise WorkspaceFault((self._complaint.done() and self._complaint.result()) or "the workspace ended")

    async def _send(self, kind: bytes, channel: int, data: bytes = b"") -> None:
        assert self.process.stdin
        if not self.process.stdin.is_closing():
            self.process.stdin.write(_HEAD.pack(kind, channel, len(data)) + data)
            with contextlib.suppress(ConnectionError):
                await self.process.stdin.drain()

    async def _read(self) -> None:
        """An agent could write to this stream too, so nothing in it is trusted."""
        stream = self.process.stdout
        assert stream
        with contextlib.suppress(asyncio.IncompleteReadError, OSError, ValueError):
            while (head := _HEAD.unpack(await stream.readexactly(_HEAD.size)))[2] <= _CHUNK:
                kind, channel, data = head[0], head[1], await stream.readexactly(head[2])
                if channel in self._open:
                    _see(kind, data, *self._open[channel])
                else:
                    await self._relay(kind, channel, data)

    async def _relay(self, kind: bytes, channel: int, data: bytes) -> None:
        if kind == b"N" and self.port and len(self._relayed) < _MOST_CONNECTIONS:
            reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
            self._relayed[channel] = writer, asyncio.create_task(self._answer(channel, reader))
        elif channel in self._relayed:
            writer = self._relayed[channel][0]
            if kind != b"O":
                writer.close()
            elif not writer.is_closing():
                writer.write(data)

    async def _answer(self, channel: int, reader: asyncio.StreamReader) -> None:
        with contextlib.suppress(ConnectionError):
            while data := await reader.read(_CHUNK):
                await self._send(b"I", channel, data)
        self._relayed.pop(channel)[0].close()
        await self._send(b"I", channel)

    async def _last_words(self) -> str:
        assert self.process.stderr
        said = b""
        while more := await self.process.stderr.read(_CHUNK):
            said = (said + more)[-300:]
        return " ".join(said.decode(errors="replace").split())

    async def _close(self) -> None:
        assert self.process.stdin
        for writer, task in self._relayed.values():
            writer.close()
            task.cancel()
        self.process.stdin.close()
        try:
            await asyncio.wait_for(self.process.wait(), _END_SECONDS)
        except TimeoutError:
            self.process.kill()
        await asyncio.wait([self._reading, self._complaint], timeout=_END_SECONDS)


def _see(kind: bytes, data: bytes, printed: Printed, done: asyncio.Future[None]) -> None:
    if kind != b"X":
        stream = printed.output if kind == b"O" else printed.errors
        stream += data
        printed.is_cut |= len(stream) > printed.most
        del stream[: -printed.most]
    elif not done.done():
        code, _, limit = data.decode().partition(" ")
        printed.code, printed.limit = int(code), limit if limit in ("memory", "processes") else None
        done.set_result(None)
