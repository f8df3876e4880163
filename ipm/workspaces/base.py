"""What every sandbox back end does. Methods block, and may be called from many threads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

Backend = Literal["docker", "wasm"]
BackendChoice = Literal["auto", "docker", "wasm"]
WorkspaceKind = Literal["docker", "bubblewrap", "folder"]
WorkspaceChoice = Literal["auto", "docker", "bubblewrap", "folder"]


class SandboxFault(Exception):
    """The sandbox, not the code, is at fault even after retries. The result is unmeasured, never 0."""


class WorkspaceFault(Exception):
    """A workspace, and not what ran in it, has failed."""


@dataclass(frozen=True, slots=True)
class Result:
    """How one test or script ended."""

    value: Any = None  # a call's return value, or what a script printed
    failure: str | None = None  # a named reason that quotes no argument or value: "timeout", "raised KeyError"


class Sandbox(Protocol):
    @property
    def backend(self) -> Backend: ...

    @property
    def workers(self) -> int:
        """How many candidates it runs at once."""

    def call(self, source: str, function: str, arguments: Sequence[Sequence[Any]]) -> list[Result]:
        """Call `function` once for each list of arguments. The caller compares the values, outside."""

    def check(self, source: str, function: str, setup: str, checks: Sequence[str]) -> list[Result]:
        """Run assert programs apart from the candidate, with `function` bound to a stand-in that calls it."""

    def run_script(self, source: str) -> Result:
        """Run a tool's program. The value is its output, with the error's last line if it failed."""

    def close(self) -> None: ...
