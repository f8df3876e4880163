"""The files that a back end is built from."""

import hashlib
from pathlib import Path

from ipm.tasks.manifest import SANDBOX, verify_manifest
from ipm.tasks.suite import BUILT_IN

_SHARED_WITH_HOST = ("values.py", "wire.py")


def read_sources(*leave_out: str) -> dict[str, bytes]:
    """Check `sandbox/` against the manifest and read it. Line ends are made LF, so every checkout builds the same."""
    paths = [BUILT_IN / name for name in verify_manifest(BUILT_IN, [SANDBOX]).under(SANDBOX)]
    paths += [Path(__file__).with_name(name) for name in _SHARED_WITH_HOST]
    return {path.name: path.read_bytes().replace(b"\r\n", b"\n") for path in paths if path.name not in leave_out}


def fingerprint(sources: dict[str, bytes], *context: str) -> str:
    """A name for what `sources` build, given whatever else the build depends on."""
    return hashlib.sha256(repr((sorted(sources.items()), context)).encode()).hexdigest()[:16]
