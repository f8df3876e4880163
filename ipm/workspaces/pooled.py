"""The `Sandbox` that both back ends share. It makes jobs for a pool, and distrusts what comes back.

Each test gets a new module, with `random` seeded to 0. An answer's tests share a process only if its code can keep no
state between them, and two answers never share one. An assert program runs in a second process that forwards each call:
it sees the function's exceptions and its changes to list, dict and set arguments, but none of the answer's helpers or
imports. Time means CPU time plus time asleep, so waiting for a free core does not count.
"""

import builtins
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ipm.workspaces import wire
from ipm.workspaces.base import Backend, Result, SandboxFault
from ipm.workspaces.pool import JobReply, Pool
from ipm.workspaces.standard import WELL_KNOWN_PACKAGES, is_standard_module
from ipm.workspaces.values import TooLarge, decode, encode

_BATCH = 1000  # tests in one job
_CANDIDATE_BYTES = 4 * wire.RESULT_BYTES  # all of a candidate's results, which the host holds at once
_SCRIPT_CHARACTERS = 10_000
_ERRORS = [name for name, kind in vars(builtins).items() if isinstance(kind, type) and issubclass(kind, BaseException)]
# A closed list, so that code cannot write a hidden argument into the reason for its failure.
_REASONS = wire.REASONS | {f"raised {name}" for name in _ERRORS}


@dataclass(frozen=True, slots=True)
class TimeLimits:
    """Seconds of CPU time or sleep."""

    call: float = 3
    check: float = 20
    candidate: float = 60  # all its tests together
    script: float = 10

    def times(self, factor: float) -> "TimeLimits":
        return TimeLimits(self.call * factor, self.check * factor, self.candidate * factor, self.script * factor)


class PooledSandbox:
    def __init__(self, backend: Backend, pool: Pool, limits: TimeLimits) -> None:
        self.backend = backend
        self.workers = pool.size
        self._pool = pool
        self._limits = limits
        self._importable: dict[str, bool] = {}

    def call(self, source: str, function: str, arguments: Sequence[Sequence[Any]]) -> list[Result]:
        try:
            tests = [encode(list(test), exact=True) for test in arguments]
        except (TypeError, TooLarge) as error:
            raise SandboxFault(str(error) or "a test's arguments are too large to pass to a candidate") from None
        results: list[Result] = []
        each, time_left, room, batch = self._limits.call, self._limits.candidate, _CANDIDATE_BYTES, _BATCH
        while len(results) < len(tests) and time_left > 0 and room > 0:
            waiting = tests[len(results) : len(results) + batch]
            job = _job("call", each, source, function, waiting)
            reply = self._pool.run(job, each=each, total=min(time_left, each * (len(waiting) + 1)))
            finished = list(self._results(reply, len(waiting)))
            results += finished
            time_left -= reply.seconds
            room -= sum(map(len, reply.lines))
            batch = min(2 * len(finished), _BATCH)  # where each test needs a process, don't send them all each time
        unrun = Result(failure=wire.TOTAL_TIMEOUT if time_left <= 0 else wire.RESULT_LIMIT)
        return results + [unrun] * (len(tests) - len(results))

    def check(self, source: str, function: str, setup: str, checks: Sequence[str]) -> list[Result]:
        results: list[Result] = []
        each, time_left = self._limits.check, self._limits.candidate
        for check in checks:
            if time_left <= 0:
                results.append(Result(failure=wire.TOTAL_TIMEOUT))
                continue
            job = _job("check", each, source, function, setup, check)
            reply = self._pool.run(job, each=each, total=time_left, paired=True)
            time_left -= reply.seconds
            kind, content = _parse(reply.lines[0]) if reply.lines else (wire.FAILED, reply.ending)
            if kind == wire.FAULT:
                raise SandboxFault(f"an assert program cannot run: {content}")
            results.append(self._result(kind, content))
        return results

    def run_script(self, source: str) -> Result:
        seconds = self._limits.script
        reply = self._pool.run(_job("script", seconds, source), each=seconds, total=seconds)
        printed, last_line = [], ""
        failure: str | None = wire.TIMEOUT if reply.ending == wire.TOTAL_TIMEOUT else reply.ending
        for kind, content in map(_parse, reply.lines):
            if kind == wire.PRINTED and isinstance(content, str):
                printed.append(content)
            elif kind == wire.LAST_LINE and isinstance(content, str):
                last_line = content[:1000]
            else:
                # What a tool's sandbox lacks is part of the treatment: the model is told, and may try another way.
                failure = None if kind == wire.VALUE else _reason(kind, content)
                break
        output = "".join(printed)[:_SCRIPT_CHARACTERS]
        if failure:
            output += ("\n" if output and not output.endswith("\n") else "") + (last_line or f"Stopped: {failure}")
        return Result(output.encode(errors="replace").decode(), failure)

    def close(self) -> None:
        self._pool.close()

    def _results(self, reply: JobReply, asked: int) -> Iterator[Result]:
        """The results in a reply. There is at least one, so every job makes progress."""
        for index, line in enumerate(reply.lines[:asked]):
            kind, content = _parse(line)
            if kind == wire.PAUSED and index:
                return
            yield self._result(kind, content)
        if len(reply.lines) < asked:
            yield Result(failure=reply.ending)

    def _result(self, kind: str, content: Any) -> Result:
        if kind == wire.VALUE:
            try:
                return Result(decode(content))
            except (TooLarge, RecursionError):
                return Result(failure=wire.RESULT_LIMIT)
            except ValueError:
                return Result(failure=wire.CRASHED)
        if kind == wire.LACKS and isinstance(content, str) and self._really_lacks(content):
            if content in WELL_KNOWN_PACKAGES:
                raise SandboxFault(
                    f"the {self.backend} sandbox lacks the package {content}; "
                    "use --sandbox docker, with an IPM_SANDBOX_BASE_IMAGE that has it"
                )
            what = content if content == wire.THREADS else f"the standard module {content}"
            remedy = "use --sandbox docker" if self.backend == "wasm" else "use a base image that has it"
            raise SandboxFault(f"the {self.backend} sandbox lacks {what}; {remedy}")
        return Result(failure=_reason(kind, content))

    def _really_lacks(self, name: str) -> bool:
        """Test a candidate's claim in a process that it has not touched."""
        if name == wire.THREADS:
            return self.backend == "wasm"
        if not is_standard_module(name) and name not in WELL_KNOWN_PACKAGES:
            return False
        if name not in self._importable:
            self._importable[name] = self.run_script(f"import {name}").failure is None
        return not self._importable[name]


def _job(*parts: Any) -> bytes:
    return json.dumps(parts, separators=(",", ":")).encode()


def _parse(line: bytes) -> tuple[str, Any]:
    if len(line) > wire.RESULT_BYTES:
        return wire.FAILED, wire.RESULT_LIMIT
    try:
        kind, content = json.loads(line)
    except (ValueError, TypeError, RecursionError):
        return wire.FAILED, wire.CRASHED
    return kind, content


def _reason(kind: str, content: Any) -> str:
    if kind == wire.LACKS:
        return "raised RuntimeError" if content == wire.THREADS else "raised ModuleNotFoundError"
    return content if kind == wire.FAILED and isinstance(content, str) and content in _REASONS else wire.CRASHED
