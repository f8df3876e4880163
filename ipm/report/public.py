"""A summary that is fit to publish: aggregates and method, with no URL and no path."""

from typing import Any

from ipm.analysis.summary import Summary
from ipm.places import last_name, without_places

_PROGRAM = "command/"


def public_summary(summary: Summary) -> Summary:
    roles = {summary["method"]["verifier_model"]: "verifier", summary["method"]["model"]: "program"}
    plain = {model: _model_name(model, role) for model, role in roles.items() if model}
    for model in summary["spent"]["models"].values():
        plain |= {version: _model_name(version, "program") for version in model["versions"] if version not in plain}
    cleaned: Summary = _cleaned(summary, plain)
    for part in (cleaned, *cleaned["variants"].values()):
        part["run"] = None
    for found in cleaned["faults"]:
        found["example"] = None
    cleaned["unsure"] = []
    if "lab" in cleaned:
        cleaned["lab"]["structures"] = []  # they are part of the hidden answer
    cleaned["step_prompts"] = {}
    cleaned["stopped"] = None  # a server's own words
    cleaned["method"]["id"] = None  # the folder's name
    return cleaned


def _model_name(model: str, role: str) -> str:
    """A program's arguments can hold anything, and a model's own path may hold spaces."""
    if model.startswith(_PROGRAM):
        return f"{_PROGRAM}(a local {role})"
    return last_name(model)


def _cleaned(value: Any, plain: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {_cleaned(key, plain): _cleaned(item, plain) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_cleaned(item, plain) for item in value]
    if not isinstance(value, str):
        return value
    for name in sorted(plain, key=len, reverse=True):
        value = value.replace(name, plain[name])
    return without_places(value)
