"""The agent: it starts the program, gives it the task, and submits what it prints."""

import asyncio
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol, cast

from ipm.agents.program.command import CommandLine
from ipm.agents.program.folder import Copy, Folder
from ipm.agents.program.process import started
from ipm.agents.program.switch import SwitchedProgram
from ipm.core.agent import Context
from ipm.core.asking import opening_messages
from ipm.core.endings import OUTPUT_LIMIT, CannotRun, Crashed, Stopped
from ipm.core.rung import Configuration
from ipm.files import hash_file
from ipm.models.gateway.clients import Access
from ipm.models.providers.command import MOST_OUTPUT_BYTES, BoundedProcess
from ipm.models.wire import excerpt
from ipm.redaction import redacted_error
from ipm.tasks.statement import statement, text_of
from ipm.tasks.task import Task

# These keep what it printed before a cap, and give its sets the same order on a resume.
FOR_PYTHON = {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8", "PYTHONHASHSEED": "0"}
LOG_CHARACTERS = 4096


class ProgramContext(Context, Protocol):
    log: str
    trial: str

    def connect(self, withheld: Collection[str], levels: Configuration, *, ends_at_refusal: bool) -> Access: ...

    async def wait_for_a_process(self) -> None: ...


@dataclass
class Program(SwitchedProgram):
    command: CommandLine
    folder: Folder
    hashes: Mapping[Path, str]  # of its files, as the run knows them
    key_variables: tuple[str, ...]  # that it must not see, beyond the usual ones

    async def __call__(self, task: Task, context: Context) -> str:
        context = cast(ProgramContext, context)
        if task.environment:
            raise CannotRun(f"{task.id} brings its own tools, which a program has no way to use; write an --agent")
        await context.wait_for_a_process()
        with context.off_the_clock():
            self._check_files()
        access = context.connect(self.withheld(context.levels), context.levels, ends_at_refusal=True)
        prompt, process = prompt_of(task), BoundedProcess()
        more, environment = self.told(context)
        with context.off_the_clock():
            copy = await self._copy(context.trial)
        own = {"PWD": str(copy.home), "TMPDIR": str(copy.temporary)}
        if (moved := list(map(copy.moved, self._import_paths))) != self._import_paths:
            own["PYTHONPATH"] = os.pathsep.join(moved)
        environment = FOR_PYTHON | access.environment(self.key_variables) | own | environment
        arguments = self.command.arguments(prompt, more, context.levels, copy.moved)
        try:
            async with started(arguments, copy, environment, prompt.encode(), process) as running:
                await asyncio.wait([process.stopped])
        except (OSError, ValueError) as error:
            advice = "a task may be too long to be an argument, so read it from standard input"
            raise CannotRun(f"{self.command.name} could not be started on {task.id} ({error}); {advice}") from None
        finally:
            endless = len(process.output) > MOST_OUTPUT_BYTES
            answer = "" if endless else self._text(process.output, access, copy).removesuffix("\n").removesuffix("\r")
            context.log = redacted_error(self._text(process.errors, access, copy))[-LOG_CHARACTERS:]
            context.keep(answer)
            with context.off_the_clock():
                await asyncio.shield(asyncio.to_thread(copy.remove))
        with context.off_the_clock():
            await asyncio.to_thread(self.folder.check_links)
        if endless:
            raise Stopped(OUTPUT_LIMIT)
        if (code := running.get_returncode()) or not answer.strip():
            context.keep("")
            raise crash(f"{self.command.name} {f'exited with {code}' if code else 'printed nothing'}", context.log)
        return answer

    @cached_property
    def _import_paths(self) -> list[str]:
        return [f"{path}{os.sep}" for path in self.command.import_paths()]

    def _check_files(self) -> None:
        """Each trial reads the program's files afresh, so an edit would mix two programs in one rung."""
        for file, known in self.hashes.items():
            if not file.is_file() or hash_file(file) != known:
                raise CannotRun(f"{file} has changed since the run began; undo that and resume, or start a new run")

    async def _copy(self, trial: str) -> Copy:
        copying = asyncio.ensure_future(asyncio.to_thread(self.folder.copy, trial))
        try:
            return await asyncio.shield(copying)
        except asyncio.CancelledError:
            (await copying).remove()
            raise

    def _text(self, content: bytearray, access: Access, copy: Copy) -> str:
        return copy.unmoved(access.masked(bytes(content))).decode(errors="replace")


def crash(ending: str, log: str) -> Crashed:
    last_line = excerpt(log.strip().rpartition("\n")[2], 200)
    return Crashed(ending + (f" ({last_line})" if last_line else ""))


def prompt_of(task: Task) -> str:
    """A program reads one text, so a task's system prompt and earlier turns come first, each under its role."""
    opening = [f"{message.role.capitalize()}: {text_of(message.content)}\n\n" for message in opening_messages(task)]
    return "".join(opening) + ("User: " if opening else "") + text_of(statement(task))
