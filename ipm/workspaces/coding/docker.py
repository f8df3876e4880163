"""Workspaces as containers. The `docker` command starts them, since it knows every kind of engine and builder."""

import asyncio
import csv
import io
import json
import os
import secrets
import shutil
import subprocess
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ipm.files import hash_value
from ipm.tasks.workspace import TaskWorkspace
from ipm.workspaces.base import WorkspaceFault
from ipm.workspaces.coding.launching import DEFAULT_FOLDER, MOST_PROCESSES, SEARCH_PATH, Start, Wanted
from ipm.workspaces.coding.layers import Entry, Layers, packed

LABEL = "ipm.workspace"
AGENT_LAYER = "/ipm-agent"
_DEFAULT_IMAGE = "python:3.12-slim"
_BUILD_SECONDS, _ASK_SECONDS = 3600, 20
_THREADS_A_PROCESS = 8
# The command would copy these in from the user's own settings, and a proxy's URL may hold a password.
_PROXIES = [spell(f"{name}_proxy") for name in ("http", "https", "ftp", "no", "all") for spell in (str, str.upper)]


@dataclass
class Docker:
    layers: Layers
    notify: Callable[[str], None]
    _images: dict[str, dict[str, Any] | WorkspaceFault] = field(default_factory=dict)
    _building: threading.RLock = field(default_factory=threading.RLock)

    @cached_property
    def engine(self) -> dict[str, Any] | None:
        """None unless one that runs Linux containers answers."""
        try:
            found = json.loads(_docker("info", "--format", "{{json .}}")) if shutil.which("docker") else {}
        except (WorkspaceFault, ValueError):
            return None
        return found if found.get("OSType") == "linux" else None

    def image_of(self, task: TaskWorkspace) -> str:
        """Build or fetch it, if the engine lacks it."""
        if task.build:
            return self._ensured(f"ipm-task:{task.build[:24]}", lambda: self.layers.read(task.build or ""))
        return self._ensured(task.image or os.environ.get("IPM_SANDBOX_BASE_IMAGE", "").strip() or _DEFAULT_IMAGE)

    def with_agent(self, image: str, base: str, install: str) -> str:
        """The image, with what the line `install` leaves in `AGENT_LAYER` when it runs on `base`."""
        run = json.dumps(["sh", "-c", install])
        recipe = f"FROM {base}\nRUN {run}\nFROM {image}\nCOPY --from=0 {AGENT_LAYER} {AGENT_LAYER}\n"
        tag = f"ipm-agent:{hash_value([recipe, self._described(image)['Id']])[:24]}"
        return self._ensured(tag, lambda: packed({"Dockerfile": Entry(recipe.encode())}))

    def start(self, wanted: Wanted) -> Start:
        task, name = wanted.task, f"ipm-workspace-{secrets.token_hex(8)}"
        image = self._described(wanted.image or self.image_of(task))
        settings = image.get("Config") or {}
        folder = task.folder or (task.has_image and settings.get("WorkingDir")) or DEFAULT_FOLDER
        command = ["docker", "run", "--interactive", "--rm", "--name", name, "--label", LABEL, "--log-driver", "none"]
        command += ["--hostname", "workspace", "--user", "0", "--no-healthcheck", "--init=false", "--workdir", "/"]
        command += ["--security-opt", "no-new-privileges", "--cap-drop", "NET_RAW", "--cap-drop", "MKNOD"]
        command += [*self._limits(task), *(f"--env={proxy}=" for proxy in _PROXIES)]
        command += [] if wanted.network else ["--network", "none"]
        command += [] if task.has_image else ["--tmpfs", f"{folder}:exec,size={task.storage_mb}m,mode=755"]
        for source, target in wanted.shown.mounts:
            command += _mount("type=bind", f"source={source}", f"target={target}", "readonly")
        for source, target in wanted.shown.hidden:
            hiding = ["type=tmpfs"] if source.is_dir() else ["type=bind", "source=/dev/null"]
            command += _mount(*hiding, f"target={target}", "readonly")
        program, *arguments = wanted.supervisor

        async def is_over_disk() -> bool:
            size = await asyncio.to_thread(_quietly, "container", "inspect", "--size", "--format={{.SizeRw}}", name)
            return size.isdigit() and int(size) > task.storage_mb << 20

        return Start(
            [*command, "--entrypoint", program, image["Id"], *arguments],
            folder,
            dict(os.environ),
            {"PATH": SEARCH_PATH} | dict(each.partition("=")[::2] for each in settings.get("Env") or ()),
            (task.has_image and settings.get("User")) or "",
            has_users=task.has_image,
            is_over_disk=is_over_disk,
            remove=lambda: asyncio.to_thread(_quietly, "rm", "--force", "--volumes", name),
        )

    def _limits(self, task: TaskWorkspace) -> list[str]:
        """These lie beyond the supervisor's own, which can say what was passed."""
        engine, memory = self.engine or {}, f"{task.memory_mb + 512 + (0 if task.has_image else task.storage_mb)}m"
        cpus = task.cpus and min(task.cpus, engine.get("NCPU", 1))
        limits = {
            "MemoryLimit": ["--memory", memory, "--memory-swap", memory],
            "PidsLimit": ["--pids-limit", str(MOST_PROCESSES * _THREADS_A_PROCESS)],
            "CpuCfsQuota": ["--cpus", str(cpus)] if cpus else [],
        }
        return [word for feature, words in limits.items() if engine.get(feature) for word in words]

    def _described(self, image: str) -> dict[str, Any]:
        if isinstance(found := self._images[image], WorkspaceFault):
            raise found
        return found

    def _ensured(self, image: str, context: Callable[[], bytes] | None = None) -> str:
        if image not in self._images:
            with self._building:
                try:
                    self._images[image] = self._images.get(image) or self._made(image, context)
                except WorkspaceFault as fault:
                    failed = "its image did not build" if context else f"the image {image} could not be fetched"
                    self._images[image] = WorkspaceFault(f"{failed} ({fault})")
        self._described(image)
        return image

    def _made(self, image: str, context: Callable[[], bytes] | None) -> dict[str, Any]:
        if not (described := _quietly("image", "inspect", image)):
            self.notify(f"{'Building' if context else 'Fetching'} the image {image}; this happens once.")
            words = ["build", "--force-rm", "--tag", image, "-"] if context else ["pull", image]
            _docker(*words, given=context() if context else b"", seconds=_BUILD_SECONDS)
            described = _docker("image", "inspect", image)
        found: dict[str, Any] = json.loads(described)[0]
        return found


def _mount(*fields: str) -> list[str]:
    csv.writer(line := io.StringIO(), lineterminator="").writerow(fields)
    return ["--mount", line.getvalue()]


def _docker(*words: str, given: bytes = b"", seconds: float = _ASK_SECONDS) -> str:
    try:
        done = subprocess.run(["docker", *words], input=given, capture_output=True, timeout=seconds, check=False)
    except subprocess.TimeoutExpired:
        raise WorkspaceFault(f"docker {words[0]} took over {seconds:g} s") from None
    if done.returncode:
        raise WorkspaceFault(done.stderr.decode(errors="replace").strip().rpartition("\n")[2][-200:])
    return done.stdout.decode(errors="replace").strip()


def _quietly(*words: str) -> str:
    try:
        return _docker(*words)
    except WorkspaceFault:
        return ""
