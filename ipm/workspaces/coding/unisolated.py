"""`--workspace folder`: a temporary folder on this machine, which isolates nothing."""

import os
import secrets
import tempfile
from pathlib import Path

from ipm.workspaces.coding.launching import DEFAULT_FOLDER, Start, Wanted
from ipm.workspaces.coding.mounts import OWN

_FIXED_PATHS = (OWN, "/tests", "/verifier", "/solution", "/oracle", "/logs")


def start_unisolated(wanted: Wanted) -> Start:
    root = Path(tempfile.gettempdir()).resolve() / f"ipm-workspace-{secrets.token_hex(8)}"
    folder = wanted.task.folder or DEFAULT_FOLDER
    paths = {path: f"{root}{path}" for path in (folder, *_FIXED_PATHS)}
    paths |= {target: str(source) for source, target in wanted.shown.mounts}
    searched = {"PATH": os.environ.get("PATH", os.defpath)}
    return Start([*wanted.supervisor, str(root)], folder, searched, searched, needs_relay=False, paths=paths)
