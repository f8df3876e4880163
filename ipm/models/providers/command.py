"""Any program as the model: one process a call, with JSON on its standard input and output."""

import asyncio
import contextlib
import os
import shlex
import shutil
import signal
import sys
from pathlib import Path
from typing import Any, Literal, cast

import msgspec

from ipm.core.messages import Message, Reply, Request, Usage
from ipm.core.provider import Call, ProviderConfig, SetupFault, Traits, TransientFault
from ipm.files import FORMAT_VERSION
from ipm.models.providers.endpoints import key_redactor
from ipm.models.providers.params import check_params
from ipm.models.providers.system import allow_open_files
from ipm.models.wire import Json, decode, excerpt
from ipm.tasks.statement import text_of
from ipm.text import printable

MOST_OUTPUT_BYTES = 16 * 2**20
_KEPT_ERROR_BYTES = 16_384  # more than is shown, so that no secret is cut in two before it is redacted
_DRAIN_SECONDS = 2.0
_TRIES = 3
# Not the tags or the difficulty: they describe a task to the reader of a report, and may give its rule away.
_SHOWN = {"id", "prompt", "background", "demonstrations", "query", "contract", "attempts"}
_SHAPE = 'it must print one JSON object, such as {"text": "the reply"}, and send its logs to standard error'


class _Output(msgspec.Struct):
    format_version: Literal[1] = 1
    text: str | None = None
    refusal: str | None = None
    finish: Literal["stop", "cut_off", "over_context", "filtered"] = "stop"
    alternatives: tuple[str, ...] = ()
    reasoning: str | None = None
    usage: Usage | None = None
    model: str | None = None


class _Broken(Exception):
    """The program crashed, or printed something other than a reply."""


class CommandProvider:
    """Running out of time or output is the model's own doing, and is scored. A crash or a broken protocol can't
    be told from a fault in the set-up, so it is never scored: the call stays pending."""

    def __init__(self, config: ProviderConfig) -> None:
        check_params(config.params)
        self._config = config
        self._label = printable(f"command/{config.name}")
        self._arguments = _command_line(config.name)
        self._redact = key_redactor()
        self._running = 0
        self._has_worked = False
        self._failures = 0
        allow_open_files(config.connections)

    async def describe(self) -> Traits:
        # A program may know nothing but the pack's tasks, so a trial call without one would prove nothing.
        return Traits(native_tools=False, needs_preflight=False)

    async def complete(self, request: Request, call: Call) -> Reply:
        self._running += 1
        try:
            reply = await self._run(request, call)
        except _Broken as broken:
            message = f"{self._label} {broken}"
            raise (SetupFault if self._never_works() else TransientFault)(message) from None
        finally:
            self._running -= 1
        self._has_worked = True
        return reply

    async def close(self) -> None:
        pass

    def _never_works(self) -> bool:
        """One task that trips a program shouldn't hold up the others, but a broken program should stop the run soon."""
        self._failures += 1
        tries = _TRIES if self._running == 1 else _TRIES * self._config.connections  # a call in flight may yet work
        return not self._has_worked and self._failures >= tries

    async def _run(self, request: Request, call: Call) -> Reply:
        try:
            transport, process = await asyncio.get_running_loop().subprocess_exec(
                BoundedProcess, *self._arguments, start_new_session=True
            )
        except OSError as error:
            message = f"{self._label} could not be started ({error.strerror})"
            if isinstance(error, BlockingIOError):
                raise TransientFault(f"{message}; lower --concurrency", rate_limited=True) from None
            raise SetupFault(f'{message}; give it a #! line, or name its interpreter: "command/python FILE"') from None
        try:
            stdin = cast(asyncio.WriteTransport, transport.get_pipe_transport(0))
            stdin.write(msgspec.json.encode(self._input(request, call)) + b"\n")
            stdin.write_eof()
            in_time, _ = await asyncio.wait([process.stopped], timeout=self._config.timeout)
        finally:
            _kill_group(transport.get_pid())
            try:
                await asyncio.wait([process.drained], timeout=_DRAIN_SECONDS)
            finally:
                transport.close()
        if not in_time:
            return Reply("", "cut_off", refusal="time_limit")
        if len(process.output) > MOST_OUTPUT_BYTES:
            return Reply("", "cut_off", refusal="output_limit")
        if code := transport.get_returncode():
            raise self._crash(code, bytes(process.errors))
        return self._read(self._redact(bytes(process.output)))

    def _input(self, request: Request, call: Call) -> Json:
        return {
            "format_version": FORMAT_VERSION,
            "messages": [self._message(message) for message in request.messages],
            "task": call.task and call.task.model_dump(mode="json", include=_SHOWN),
            "role": call.role,
            "repeat": call.repeat,
            "sample": call.sample,
            "max_tokens": request.max_tokens,
            "temperature": request.temperature,
            "seed": request.seed,
            "time_limit": self._config.timeout,
            "params": dict(self._config.params),
        } | {name: value for name in ("stop", "response_format") if (value := getattr(request, name))}

    def _message(self, message: Message) -> Json:
        written: Json = {"role": message.role, "content": text_of(message.content)}
        if not isinstance(message.content, str):
            folder = (self._config.images or Path("images")).absolute()
            written["images"] = [str(folder / part.name) for part in message.content if not isinstance(part, str)]
        return written

    def _crash(self, code: int, errors: bytes) -> Exception:
        last_line = self._redact(errors).decode(errors="replace").strip().rpartition("\n")[2]
        ending = f"was killed by signal {-code}" if code < 0 else f"exited with {code}"
        said = f" ({excerpt(last_line)})" if last_line else ""
        return _Broken(
            f'{ending}{said}; mend it, or have it print {{"refusal": "REASON"}} for a task that it cannot do'
        )

    def _read(self, content: bytes) -> Reply:
        value: Any = decode(content)
        if not isinstance(value, dict):
            shown = excerpt(content[:1000].decode(errors="replace"), 80) or "nothing"
            raise _Broken(f"printed {shown}; {_SHAPE}")
        try:
            output = msgspec.convert(value, _Output)
        except msgspec.ValidationError as error:
            raise _Broken(f"printed a wrong value ({excerpt(str(error))}); {_SHAPE}") from None
        if output.text is None and not output.refusal and output.finish == "stop":
            raise _Broken(f'printed neither "text" nor "refusal"; {_SHAPE}')
        usage = output.usage or Usage()
        if any(count is not None and not 0 <= count < 2**53 for count in (*usage.counts, *usage.items.values())):
            raise _Broken('printed an impossible count in "usage"; give null where it is unknown')
        if output.refusal:
            return Reply("", "refused", usage, refusal=output.refusal, model=output.model)
        return Reply(
            output.text or "",
            output.finish,
            usage,
            reasoning=output.reasoning,
            alternatives=output.alternatives,
            model=output.model,
        )


class BoundedProcess(asyncio.SubprocessProtocol):
    """Unlike `communicate`, this bounds the output, and doesn't wait for a child that inherited the pipes."""

    def __init__(self) -> None:
        loop = asyncio.get_running_loop()
        self.output, self.errors = bytearray(), bytearray()
        self.stopped: asyncio.Future[None] = loop.create_future()
        self.drained: asyncio.Future[None] = loop.create_future()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.errors = (self.errors + data)[-_KEPT_ERROR_BYTES:]
        elif len(self.output) <= MOST_OUTPUT_BYTES:
            self.output += data
            if len(self.output) > MOST_OUTPUT_BYTES:
                self.process_exited()

    def process_exited(self) -> None:
        if not self.stopped.done():
            self.stopped.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set_result(None)


def _command_line(line: str) -> list[str]:
    """Words are split as a shell would split them, but no shell runs."""
    try:
        program, *arguments = [line] if Path(line).is_file() else shlex.split(line, posix=sys.platform != "win32")
    except (ValueError, OSError) as error:
        raise SetupFault(printable(f"command/{line} cannot be read as a command ({error}); mend it")) from None
    path = Path(program).expanduser()
    if found := shutil.which(program) or shutil.which(path.absolute()):
        return [str(Path(found).absolute()), *arguments]
    if path.is_file() and path.suffix == ".py":
        return [sys.executable, str(path.absolute()), *arguments]
    advice = "is not executable; run chmod +x on it" if path.is_file() else "was not found; give its path"
    raise SetupFault(printable(f"the program {program} {advice}, as in command/./agent or command//opt/agent"))


def _kill_group(pid: int) -> None:
    if sys.platform != "win32":  # there, closing the transport ends the program alone
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
