"""Workspaces with no engine, on Linux: this machine's system programs, read-only, and a folder in memory."""

import os
import shutil
import subprocess
from collections.abc import Collection
from functools import cache
from pathlib import Path

from ipm.workspaces.coding.launching import DEFAULT_FOLDER, Start, Wanted
from ipm.workspaces.coding.mounts import SYSTEM, Mount, is_system

# Not the whole of /etc, which holds passwords and keys.
_SETTINGS = (
    *("alternatives", "ld.so.cache", "passwd", "group", "nsswitch.conf", "hosts", "localtime", "os-release"),
    *("ssl/certs", "ssl/openssl.cnf", "pki/tls/certs", "pki/ca-trust", "mime.types", "protocols", "services"),
)
_APART = (
    *("--unshare-all", "--unshare-user", "--as-pid-1", "--die-with-parent", "--hostname", "workspace"),
    *("--cap-drop", "ALL", "--cap-add", "CAP_DAC_OVERRIDE"),  # as in a container, so that any end state can be read
)


@cache
def bubblewrap_works() -> bool:
    command = [shutil.which("bwrap") or "", *_APART, "--size", "4096", "--tmpfs", "/", *_system()]
    return (
        bool(command[0]) and not subprocess.run([*command, "perl", "-v"], capture_output=True, check=False).returncode
    )


def start_bubblewrap(wanted: Wanted, private: Collection[Path]) -> Start:
    command = [shutil.which("bwrap") or "bwrap", *_APART, "--size", str(wanted.task.storage_mb << 20), "--tmpfs", "/"]
    command += [*_system(), "--proc", "/proc", "--dev", "/dev", "--size", str(2**28), "--tmpfs", "/dev/shm"]
    command += ["--remount-ro", "/dev"]
    if wanted.network:
        command += ["--share-net", "--ro-bind-try", "/etc/resolv.conf", "/etc/resolv.conf"]
    in_system = [Mount(path, str(path)) for path in private if is_system(path) and path.exists()]
    for source, target in in_system:
        command += ["--size", "4096", "--tmpfs", target] if source.is_dir() else ["--ro-bind", os.devnull, target]
    for source, target in wanted.shown.mounts:
        command += ["--ro-bind", str(source), target]
    for source, target in wanted.shown.hidden:
        command += ["--size", "4096", "--tmpfs", target] if source.is_dir() else ["--ro-bind", os.devnull, target]
    folder = wanted.task.folder or DEFAULT_FOLDER
    return Start([*command, *wanted.supervisor], folder, {"PATH": os.defpath}, needs_relay=not wanted.network)


@cache
def _system() -> list[str]:
    words = []
    for path in SYSTEM:
        is_link = Path(path).is_symlink()
        words += ["--symlink", str(Path(path).readlink()), path] if is_link else ["--ro-bind-try", path, path]
    return words + [word for name in _SETTINGS for word in ("--ro-bind-try", f"/etc/{name}", f"/etc/{name}")]
