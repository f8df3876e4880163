"""Names and messages as they are published: with a file's name, but not the folders of one machine."""

import re
from typing import Any

from ipm.files import hash_value
from ipm.store.run import RunInfo

# A path may follow a provider's slash, as in command//opt/agent. One in quotes may hold spaces.
_FOLDERS = re.compile(
    r"""(?<=["']) ~?/ (?:[^/"'\n]+/)+
    | (?: ^ | (?<=[\s=(,\[]) | (?<=\w/) | (?<=unix://) | (?<=file://) ) (?: ~/ (?:[^\s/]+/)* | / (?:[^\s/]+/)+ )
    | \b[A-Za-z]:\\ (?:[^\\"'\n]+\\)*""",
    re.X,
)
_URL = re.compile(r"\bhttps?://[^\s\"')]+")
_MAY_HOLD_PATHS = ("model", "verifier_model", "params", "verifier_params")


def without_paths(text: str) -> str:
    return _FOLDERS.sub("", text)


def folders_in(text: str) -> list[str]:
    return _FOLDERS.findall(text)


def without_places(message: str) -> str:
    return without_paths(_URL.sub("[URL]", message))


def portable_settings(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: _portable(value) if name in _MAY_HOLD_PATHS else value for name, value in settings.items()}


def run_identity(info: RunInfo) -> str:
    """The same for a run wherever it is moved, and for its archive."""
    return hash_value([info.id, info.created, without_paths(info.settings.model), info.trials, info.hashes.tasks])


def _portable(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _portable(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_portable, value))
    return without_paths(value) if isinstance(value, str) else value
