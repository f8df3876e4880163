"""The Docker back end: warm containers, each running the fork server in `sandbox/ipm_server.py`."""

import itertools
import random
import socket
import struct
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

import docker
from docker.errors import DockerException
from docker.types import LogConfig

from ipm.errors import InputError
from ipm.workspaces import wire
from ipm.workspaces.image import ensure_image
from ipm.workspaces.pool import Pool, WorkerLost

LABEL = "ipm.workspaces"
_PING_SECONDS = 5
_ABANDONED_SECONDS = 600
_FRAME = struct.Struct("!BxxxI")  # stream, length
_STDOUT = 1
_CONTAINER_BYTES = 2 * wire.MEMORY_BYTES + 256 * 2**20  # a checker and a candidate, their files, and the server
_FREE_USERS = range(60578, 61182, 2)  # pairs of ids that neither distributions nor systemd hand out

# Each limit: the key of `docker info` that says whether the engine enforces it, and the options that ask for it.
_LIMITS: dict[str, tuple[str, dict[str, int]]] = {
    "memory": ("MemoryLimit", {"mem_limit": _CONTAINER_BYTES, "memswap_limit": _CONTAINER_BYTES}),
    "processes": ("PidsLimit", {"pids_limit": wire.PROCESSES}),
    "CPU share": ("CpuCfsQuota", {"nano_cpus": 10**9}),
}


def engine_answers() -> bool:
    """Whether there is an engine that runs Linux containers."""
    try:
        with closing(docker.from_env(timeout=_PING_SECONDS)) as client:
            return bool(client.version().get("Os") == "linux")
    except (DockerException, OSError):
        return False


def unenforced_limits(info: dict[str, Any]) -> list[str]:
    return [name for name, (key, _) in _LIMITS.items() if not info.get(key) or info.get("CgroupDriver") == "none"]


def container_options(image: str, unenforced: list[str]) -> dict[str, Any]:
    options: dict[str, Any] = {
        "image": image,
        "labels": [LABEL],
        "hostname": "sandbox",
        "network_mode": "none",
        "read_only": True,
        "tmpfs": {"/tmp": "size=64m,nr_inodes=4096,mode=1777", "/ipm": "size=128m,mode=700"},
        "shm_size": "16m",
        "ipc_mode": "private",
        "cap_drop": ["ALL"],
        "cap_add": ["SETUID", "SETGID", "KILL", "DAC_OVERRIDE"],  # for the fork server; its children keep none
        "security_opt": ["no-new-privileges"],
        "init": False,  # the server must be process 1
        "log_config": LogConfig(type="none"),
        "healthcheck": {"test": ["NONE"]},
        "use_config_proxy": False,
        # However ipm ends, its socket closes, the server reads the end of its input, and the engine removes the rest.
        "stdin_open": True,
        "auto_remove": True,
    }
    for name, (_, limit) in _LIMITS.items():
        if name not in unenforced:
            options |= limit
    return options


def container_pool(size: int, notify: Callable[[str], None]) -> Pool:
    if not engine_answers():
        raise InputError("no Docker engine for Linux containers answers; start one, or use --sandbox wasm")
    try:
        client = docker.from_env()
        unenforced = unenforced_limits(client.info())
        if lacking := [name for name in unenforced if name != "processes"]:
            notify(f"This Docker engine does not enforce a container's limits on: {', '.join(lacking)}.")
        options = container_options(ensure_image(client, notify), unenforced)
        _sweep(client)
    except (DockerException, OSError) as error:
        raise InputError(f"the Docker engine failed ({_one_line(error)}); mend it, or use --sandbox wasm") from None
    if "processes" not in unenforced:
        return Pool(lambda: Container(client, options), size)
    users = itertools.cycle(random.sample(_FREE_USERS, len(_FREE_USERS)))
    return Pool(lambda: Container(client, options | {"environment": {"IPM_OWN_USER": str(next(users))}}), size)


def _sweep(client: docker.DockerClient) -> None:
    """Remove containers whose ipm was killed between creating and starting them. They never ran, so never ended."""
    for found in client.api.containers(all=True, filters={"label": LABEL, "status": "created"}):
        if found["Created"] < time.time() - _ABANDONED_SECONDS:
            with suppress(DockerException):
                client.api.remove_container(found["Id"], v=True)


def _one_line(error: object) -> str:
    return " ".join(str(getattr(error, "explanation", None) or error).split())[-200:]


class Container:
    def __init__(self, client: docker.DockerClient, options: dict[str, Any]) -> None:
        self._output = bytearray()
        self._complaint = b""
        self._container: Any = None
        self._attachment: Any = None
        self._socket: Any = None
        try:
            self._container = client.containers.create(**options)
            self._attachment = self._container.attach_socket(params={"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
            # On a Unix socket or plain TCP the SDK gives a read-only file around the socket.
            self._socket = getattr(self._attachment, "_sock", self._attachment)
            self._socket.settimeout(None)
            self._container.start()
        except BaseException as error:
            self.close()
            if isinstance(error, DockerException | OSError):
                raise WorkerLost(f"a container did not start ({_one_line(error)})") from None
            raise

    def send(self, data: bytes) -> None:
        try:
            self._socket.sendall(data)
        except Exception as error:  # a named pipe and SSH each raise errors of their own
            raise self._lost(error) from None

    def receive(self, size: int) -> bytes:
        while len(self._output) < size:
            stream, length = _FRAME.unpack(self._read(_FRAME.size))
            if stream == _STDOUT:
                self._output += self._read(length)
            else:
                self._complaint = (self._complaint + self._read(length))[-200:]
        data = bytes(self._output[:size])
        del self._output[:size]
        return data

    def close(self) -> None:
        if self._socket is not None:
            with suppress(Exception):
                self._socket.shutdown(socket.SHUT_RDWR)  # wakes a thread that is reading
            with suppress(Exception):
                self._attachment._response.close()
            self._socket.close()
        if self._container is not None:
            with suppress(DockerException, OSError):  # the engine may be removing it already
                self._container.remove(force=True, v=True)

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            try:
                chunk = self._socket.recv(size - len(data))
            except Exception as error:
                raise self._lost(error) from None
            if not chunk:
                raise self._lost("it ended")
            data += chunk
        return data

    def _lost(self, cause: object) -> WorkerLost:
        return WorkerLost(
            f"a container stopped answering ({_one_line(self._complaint.decode(errors='replace') or cause)})"
        )
