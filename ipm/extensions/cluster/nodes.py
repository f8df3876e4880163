"""Joining a Ray cluster, and placing actors on its nodes."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from ipm.engine.build import build_hash
from ipm.errors import InputError

MOST_ACTORS_A_NODE = 4


@contextmanager
def joined(address: str) -> Iterator[None]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise InputError('--ray needs the ray extra; install it in ipm\'s folder: pip install ".[ray]"') from None
    if ray.is_initialized():  # the caller's own connection, which is not ours to close
        yield
        return
    try:
        if address != "auto":  # Ray itself tries a wrong address for minutes
            place = urlsplit(address if "://" in address else f"//{address}")
            socket.create_connection((place.hostname or "", place.port or 0), timeout=5).close()
        ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL)
    except (OSError, ValueError):
        raise InputError(f"no Ray cluster answers at {address}; give --ray the head's HOST:PORT, or auto") from None
    try:
        yield
    finally:
        ray.shutdown()


def place_actors(kind: type, each_node: int, **options: Any) -> list[Any]:
    """Actors on every live node that offers CPUs. They mostly wait, so they reserve none."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    remote = ray.remote(num_cpus=0, **options)(kind)
    actors = [
        remote.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)).remote()
        for node in ray.nodes()
        for _ in range(min(each_node, int(node["Resources"].get("CPU", 0))) if node["Alive"] else 0)
    ]
    if not actors:
        raise InputError("no node of the Ray cluster offers a CPU; add a worker node")
    return actors


def prepare_node(driver_build: str, runs_code: bool) -> None:
    """Runs on a worker. The user's switch carries over, unless the node has one of its own."""
    if build_hash() != driver_build:
        raise InputError("it has another build of ipm; install the same one on every node")
    if runs_code:
        os.environ.setdefault("IPM_ALLOW_CODE_EXEC", "1")


def refusal(error: Exception) -> InputError:
    cause = str(getattr(error, "cause", None) or error).strip().splitlines() or [type(error).__name__]
    return InputError(f"a Ray worker cannot take part: {cause[-1]}")
