"""What a back end is told, and what it gives back."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from ipm.tasks.workspace import TaskWorkspace
from ipm.workspaces.coding.connection import supervisor
from ipm.workspaces.coding.mounts import Shown

DEFAULT_FOLDER = "/app"
SEARCH_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
MOST_PROCESSES = 512


@dataclass(frozen=True)
class Wanted:
    task: TaskWorkspace
    shown: Shown
    network: bool
    variables: dict[str, str]  # that --env lists
    image: str | None = None  # in place of the task's own

    @property
    def supervisor(self) -> list[str]:
        return [*supervisor(), str(self.task.memory_mb << 20), str(MOST_PROCESSES)]


@dataclass(frozen=True)
class Start:
    command: list[str]  # starts the supervisor
    folder: str
    environment: dict[str, str] = field(default_factory=dict)  # for that command
    variables: dict[str, str] = field(default_factory=lambda: {"PATH": SEARCH_PATH})  # for what runs inside
    user: str = ""
    needs_relay: bool = True  # its loopback is not this machine's
    has_users: bool = False
    paths: dict[str, str] = field(default_factory=dict)  # where each path really is, if nothing can be mounted
    is_over_disk: Callable[[], Awaitable[bool]] | None = None
    remove: Callable[[], Awaitable[object]] | None = None  # if it has not ended by itself
