"""A run's settings as they are published: with a file's name, but not the folders of one machine."""

from typing import Any

from ipm.files import hash_value
from ipm.places import without_paths
from ipm.store.run import RunInfo

_MAY_HOLD_PATHS = ("model", "verifier_model", "params", "verifier_params", "routes")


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
