"""Talking to Docker, through the `docker` command, which knows every kind of engine and builder."""

import json
import shutil
import subprocess
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ipm.workspaces.base import WorkspaceFault

BASE_IMAGE_VARIABLE = "IPM_SANDBOX_BASE_IMAGE"
_BUILD_SECONDS, _ASK_SECONDS = 3600, 20
# The command would copy these in from the user's own settings, and a proxy's URL may hold a password.
_PROXIES = [spell(f"{name}_proxy") for name in ("http", "https", "ftp", "no", "all") for spell in (str, str.upper)]
_LIMITS = {"memory": "MemoryLimit", "processes": "PidsLimit", "CPU share": "CpuCfsQuota"}  # with its key in `engine`

Description = dict[str, Any]


def engine() -> Description | None:
    """None unless one that runs Linux containers answers."""
    with suppress(ValueError):
        if shutil.which("docker") and (found := json.loads(ask("info", "--format", "{{json .}}"))):
            return dict(found) if found.get("OSType") == "linux" else None
    return None


def unenforced_limits(engine: Description) -> list[str]:
    return [name for name, key in _LIMITS.items() if not engine.get(key) or engine.get("CgroupDriver") == "none"]


def run_command(name: str, engine: Description, megabytes: int, processes: int, cpus: float | None) -> list[str]:
    """The start of a command that runs a container, with those of these limits that the engine can enforce.

    However ipm ends, the container's input closes, so that its first process can end and the engine remove the rest.
    """
    limits = {
        "memory": ["--memory", f"{megabytes}m", "--memory-swap", f"{megabytes}m"],
        "processes": ["--pids-limit", str(processes)],
        "CPU share": ["--cpus", str(min(cpus, engine.get("NCPU", 1)))] if cpus else [],
    }
    return [
        *("docker", "run", "--interactive", "--rm", "--name", name, "--log-driver", "none", "--no-healthcheck"),
        *("--init=false", "--security-opt", "no-new-privileges", *(f"--env={proxy}=" for proxy in _PROXIES)),
        *(word for limit in limits if limit not in unenforced_limits(engine) for word in limits[limit]),
    ]


def remove(name: str) -> None:
    ask("rm", "--force", "--volumes", name)


def image(name: str, notify: Callable[[str], None], context: Callable[[], bytes] | None = None, *flags: str) -> Any:
    """Describe an image. If the engine lacks it, first build it from `context`, or else fetch it."""
    if not (described := ask("image", "inspect", name)):
        notify(f"{'Building' if context else 'Fetching'} the image {name}; this happens once.")
        words = ["build", "--force-rm", *flags, "--tag", name, "-"] if context else ["pull", name]
        _docker(*words, given=context() if context else b"", seconds=_BUILD_SECONDS)
        described = _docker("image", "inspect", name)
    return json.loads(described)[0]


def ask(*words: str) -> str:
    """What a quick command prints. Empty if it fails."""
    try:
        return _docker(*words)
    except WorkspaceFault:
        return ""


def _docker(*words: str, given: bytes = b"", seconds: float = _ASK_SECONDS) -> str:
    try:
        done = subprocess.run(["docker", *words], input=given, capture_output=True, timeout=seconds, check=False)
    except subprocess.TimeoutExpired:
        raise WorkspaceFault(f"docker {words[0]} took over {seconds:g} s") from None
    if done.returncode:
        raise WorkspaceFault(done.stderr.decode(errors="replace").strip().rpartition("\n")[2][-200:])
    return done.stdout.decode(errors="replace").strip()
