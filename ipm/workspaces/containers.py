"""The Docker back end: warm containers, each running the fork server in `sandbox/ipm_server.py`."""

import itertools
import os
import random
import secrets
from collections.abc import Callable

from ipm.errors import InputError
from ipm.workspaces import docker, wire
from ipm.workspaces.base import WorkspaceFault
from ipm.workspaces.coding.layers import LayerFile, packed
from ipm.workspaces.docker import BASE_IMAGE_VARIABLE
from ipm.workspaces.pool import Pool, PoolWorker
from ipm.workspaces.sources import fingerprint, read_sources

_MEGABYTES = 2 * (wire.MEMORY_BYTES >> 20) + 256  # a checker and a candidate, their files, and the server
_FREE_USERS = range(60578, 61182, 2)  # pairs of ids that neither distributions nor systemd hand out
_WALLS = (
    *("--network", "none", "--ipc", "private", "--hostname", "sandbox", "--read-only", "--shm-size", "16m"),
    *("--tmpfs", "/tmp:size=64m,nr_inodes=4096,mode=1777", "--tmpfs", "/ipm:size=128m,mode=700"),
    # These four are for the fork server; its children keep none.
    *("--cap-drop=ALL", "--cap-add=SETUID", "--cap-add=SETGID", "--cap-add=KILL", "--cap-add=DAC_OVERRIDE"),
)


def container_pool(size: int, notify: Callable[[str], None]) -> Pool:
    if not (engine := docker.engine()):
        raise InputError(
            "no Docker engine for Linux containers answers the `docker` command; "
            "start one and put that command on PATH, or use --sandbox wasm"
        )
    unenforced = docker.unenforced_limits(engine)
    if lacking := [name for name in unenforced if name != "processes"]:
        notify(f"This Docker engine does not enforce a container's limits on: {', '.join(lacking)}.")
    image, users = ensure_image(notify), itertools.cycle(random.sample(_FREE_USERS, len(_FREE_USERS)))

    def start() -> PoolWorker:
        name = f"ipm-sandbox-{secrets.token_hex(8)}"
        # The kernel can limit the processes of a user that no other container has.
        own_user = [f"--env=IPM_OWN_USER={next(users)}"] if "processes" in unenforced else []
        return PoolWorker([*container_command(name, engine), *own_user, image], lambda: docker.remove(name))

    return Pool(start, size)


def container_command(name: str, engine: docker.Description) -> list[str]:
    return [*docker.run_command(name, engine, _MEGABYTES, wire.PROCESSES, 1), "--label", "ipm.workspaces", *_WALLS]


def ensure_image(notify: Callable[[str], None]) -> str:
    """The image is built on first use, and tagged by its content."""
    sources, base = read_sources("ipm_guest.py", "guest.wit"), os.environ.get(BASE_IMAGE_VARIABLE, "").strip()
    try:
        # A user's own base is known by its id, so that rebuilding it under the same name takes effect.
        tag = f"ipm-sandbox:{fingerprint(sources, base, docker.image(base, notify)['Id'] if base else '')}"
        flags = ["--network", "none", *([f"--build-arg=BASE_IMAGE={base}"] if base else [])]
        built = docker.image(
            tag, notify, lambda: packed({name: LayerFile(file) for name, file in sources.items()}), *flags
        )
    except WorkspaceFault as fault:
        raise InputError(
            f"the sandbox's Docker image did not build ({fault}); "
            f"set {BASE_IMAGE_VARIABLE} to an image with Python 3.11 or later that the engine can get, "
            "or use --sandbox wasm"
        ) from None
    return str(built["Id"])
