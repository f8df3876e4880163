"""An experiment in one TOML file, and the runs that it asks for: one for each model."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ipm.errors import InputError
from ipm.experiment.options import AGENTS, Options, by_field
from ipm.experiment.settings import OPTIONS
from ipm.files import read_toml

_OF_ONE_MODEL = (
    "name",
    "base_url",
    "price",
    "api_key_env",
    "params",
    "max_tokens",
    "temperature",
    "parameters",
    "script",
)
_FILE = re.compile(r"(?:^|(?<=[,=]))\s*([^,=]+\.py)(?=:)")


def gather(file: str | Path | None, options: Mapping[str, Any]) -> list[Options]:
    """`options` override the file, and what they say of the model holds for each model."""
    given = by_field(options)
    from_file, its_models = _read(Path(file)) if file else ({}, [])
    if "model" in given or "models" in given:
        named = {entry["model"]: entry for entry in its_models}
        entries = [named.get(entry["model"], {}) | entry for entry in _models(given)]
    else:
        entries = its_models or [{}]
    if "data" in given or given.keys() & {"suite", "pack"}:  # two ways to name the tasks, so one replaces the other
        for other in ("suite", "pack") if "data" in given else ("data",):
            from_file.pop(other, None)
    if replaced := given.keys() & AGENTS and from_file.keys() & AGENTS:
        for other in (*replaced, "program_dir", *(["parts"] if "agent" in given else [])):
            from_file.pop(other, None)
    names = [entry.get("model") for entry in entries]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"the model {twice} is named twice; name each once, or compare two runs with `ipm compare`")
    return [from_file | entry | _less_models(given) for entry in entries]


def _read(file: Path) -> tuple[Options, list[Options]]:
    """The options for all its models, and those of each."""
    if file.suffix.lower() != ".toml":
        raise InputError(f"{file} is not a .toml file; for a file of tasks, write --data {file}")
    written = read_toml(file)
    try:
        options = by_field(written)
        if "program" in options:
            options.setdefault("program_dir", ".")
        if "model" in options and "models" in options:
            raise InputError("it has both model and [[models]]; keep one")
        models = [_located(entry, file.parent) for entry in _models(options)]
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    return _located(_less_models(options), file.parent), models


def _models(options: Options) -> list[Options]:
    listed = options.get("models") or options.get("model") or []
    entries = []
    for entry in listed if isinstance(listed, list | tuple) else [listed]:
        entry = {"name": entry} if isinstance(entry, str) else entry
        if not (isinstance(entry, Mapping) and isinstance(entry.get("name"), str)):
            raise InputError('each of the models needs a name, as in name = "ollama/llama3.2"')
        own = by_field({key: value for key, value in entry.items() if key != "name"})
        if stray := next((key for key in own if not {key, OPTIONS[key].key} & {*_OF_ONE_MODEL}), None):
            raise InputError(
                f"{OPTIONS[stray].key} holds for the whole experiment; move it above the first [[models]], "
                f"which takes {', '.join(_OF_ONE_MODEL)}"
            )
        entries.append({"model": entry["name"], **own})
    return entries


def _less_models(options: Options) -> Options:
    return {name: value for name, value in options.items() if name not in ("model", "models")}


def _located(options: Options, folder: Path) -> Options:
    """A path in the file starts from the file's folder."""

    def located(name: str, value: Any) -> Any:
        if (OPTIONS[name].is_path or name == "scorer") and isinstance(value, list):
            return [located(name, item) for item in value]
        if OPTIONS[name].is_path and isinstance(value, str):
            return folder / Path(value).expanduser()
        if name == "harness" and str(value).lower().endswith(".toml"):
            return str(folder / value)
        if OPTIONS[name].flag.code and isinstance(value, str):
            return _FILE.sub(lambda found: str(folder / found[1]), value)
        return value

    return {name: located(name, value) for name, value in options.items()}
