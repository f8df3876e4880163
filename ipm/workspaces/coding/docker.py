"""Workspaces as containers."""

import asyncio
import csv
import io
import json
import os
import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from ipm.files import hash_value
from ipm.tasks.workspace import TaskWorkspace
from ipm.workspaces import docker
from ipm.workspaces.base import WorkspaceFault
from ipm.workspaces.coding.launching import DEFAULT_FOLDER, MOST_PROCESSES, SEARCH_PATH, Start, Wanted
from ipm.workspaces.coding.layers import LayerFile, Layers, packed

AGENT_LAYER = "/ipm-agent"
_DEFAULT_IMAGE = "python:3.12-slim"
_THREADS_A_PROCESS = 8


@dataclass
class Docker:
    engine: docker.Description
    layers: Layers
    notify: Callable[[str], None]
    _images: dict[str, docker.Description | WorkspaceFault] = field(default_factory=dict)
    _building: threading.RLock = field(default_factory=threading.RLock)

    def image_of(self, task: TaskWorkspace) -> str:
        """Build or fetch it, if the engine lacks it."""
        if task.build:
            return self._ensured(f"ipm-task:{task.build[:24]}", lambda: self.layers.read(task.build or ""))
        return self._ensured(task.image or os.environ.get(docker.BASE_IMAGE_VARIABLE, "").strip() or _DEFAULT_IMAGE)

    def with_agent(self, image: str, base: str, install: str) -> str:
        """The image, with what the line `install` leaves in `AGENT_LAYER` when it runs on `base`."""
        run = json.dumps(["sh", "-c", install])
        recipe = f"FROM {base}\nRUN {run}\nFROM {image}\nCOPY --from=0 {AGENT_LAYER} {AGENT_LAYER}\n"
        tag = f"ipm-agent:{hash_value([recipe, self._described(image)['Id']])[:24]}"
        return self._ensured(tag, lambda: packed({"Dockerfile": LayerFile(recipe.encode())}))

    def start(self, wanted: Wanted) -> Start:
        task, name = wanted.task, f"ipm-workspace-{secrets.token_hex(8)}"
        image = self._described(wanted.image or self.image_of(task))
        settings = image.get("Config") or {}
        folder = task.folder or (task.has_image and settings.get("WorkingDir")) or DEFAULT_FOLDER
        # These limits lie beyond the supervisor's own, which can say what was passed.
        megabytes = task.memory_mb + 512 + (0 if task.has_image else task.storage_mb)
        command = docker.run_command(name, self.engine, megabytes, MOST_PROCESSES * _THREADS_A_PROCESS, task.cpus)
        command += ["--label", "ipm.workspace", "--hostname", "workspace", "--user", "0", "--workdir", "/"]
        command += ["--cap-drop", "NET_RAW", "--cap-drop", "MKNOD"]
        command += [] if wanted.network else ["--network", "none"]
        command += [] if task.has_image else ["--tmpfs", f"{folder}:exec,size={task.storage_mb}m,mode=755"]
        for source, target in wanted.shown.mounts:
            command += _mount("type=bind", f"source={source}", f"target={target}", "readonly")
        for source, target in wanted.shown.hidden:
            hiding = ["type=tmpfs"] if source.is_dir() else ["type=bind", "source=/dev/null"]
            command += _mount(*hiding, f"target={target}", "readonly")
        program, *arguments = wanted.supervisor

        async def is_over_disk() -> bool:
            size = await asyncio.to_thread(docker.ask, "container", "inspect", "--size", "--format={{.SizeRw}}", name)
            return size.isdigit() and int(size) > task.storage_mb << 20

        return Start(
            [*command, "--entrypoint", program, image["Id"], *arguments],
            folder,
            dict(os.environ),
            {"PATH": SEARCH_PATH} | dict(each.partition("=")[::2] for each in settings.get("Env") or ()),
            (task.has_image and settings.get("User")) or "",
            has_users=task.has_image,
            is_over_disk=is_over_disk,
            remove=lambda: asyncio.to_thread(docker.remove, name),
        )

    def _described(self, image: str) -> docker.Description:
        if isinstance(found := self._images[image], WorkspaceFault):
            raise found
        return found

    def _ensured(self, image: str, context: Callable[[], bytes] | None = None) -> str:
        if image not in self._images:
            with self._building:
                try:
                    self._images[image] = self._images.get(image) or docker.image(image, self.notify, context)
                except WorkspaceFault as fault:
                    failed = "its image did not build" if context else f"the image {image} could not be fetched"
                    self._images[image] = WorkspaceFault(f"{failed} ({fault})")
        self._described(image)
        return image


def _mount(*fields: str) -> list[str]:
    csv.writer(line := io.StringIO(), lineterminator="").writerow(fields)
    return ["--mount", line.getvalue()]
