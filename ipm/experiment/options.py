"""Turning the flat options of `ipm run`, or of `run_ladder`, into settings."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from ipm.agents.ladder.config import read_config
from ipm.errors import InputError
from ipm.experiment.settings import Operation, Settings
from ipm.files import Document, first_problem
from ipm.providers.endpoints import check_base_url
from ipm.providers.params import check_params

D = TypeVar("D", bound=Document)

_LISTS = ("tasks", "variants", "demonstrations")
_NAMES = {*Settings.model_fields, *Operation.model_fields, "base_url", "config", "samples"} - {"base_urls", "scaffold"}


def read_options(
    options: Mapping[str, Any], settings: Settings | None = None, operation: Operation | None = None
) -> tuple[Settings, Operation]:
    """Lay `options` over the defaults, or over a stored run's or plan's values. None means not given."""
    for name in options.keys() - _NAMES:
        close = get_close_matches(name, _NAMES, n=1)
        raise InputError(f"there is no option {name}" + (f"; did you mean {close[0]}?" if close else ""))
    given = {name: value for name, value in options.items() if value is not None}
    settings, operation = settings or Settings(), operation or Operation()
    for name in _LISTS:
        if isinstance(given.get(name), str | int):
            given[name] = [item.strip() for item in str(given[name]).split(",") if item.strip()]
            if not given[name]:
                raise InputError(f"--{name} is empty; give values with commas between them, or leave it out")
    if urls := given.pop("base_url", None):
        given["base_urls"] = [check_base_url(url) for url in ([urls] if isinstance(urls, str) else urls)]
    if url := given.get("verifier_base_url"):
        given["verifier_base_url"] = check_base_url(url)
    if str(given.get("temperature", "default")) not in ("0", "0.0", "default"):
        raise InputError("--temperature is 0 or default; to sample the candidates of a vote, use --sample-temperature")
    if "temperature" in given and given["temperature"] != "default":
        given["temperature"] = 0
    scaffold = read_config(Path(given.pop("config"))) if "config" in given else settings.scaffold
    given["scaffold"] = _updated(scaffold, {"samples": given.pop("samples", scaffold.samples)})
    settings = _updated(settings, given)
    check_params(settings.params)
    check_params(settings.verifier_params)
    return settings, _updated(operation, given)


def _updated(document: D, given: Mapping[str, Any]) -> D:
    fields = type(document).model_fields
    try:
        return document.model_validate(dict(document) | {name: given[name] for name in given.keys() & fields.keys()})
    except ValidationError as error:
        name, _, problem = first_problem(error).partition(": ")
        flag = name.partition(".")[0].replace("_", "-")
        raise InputError(f"{'-' if len(flag) == 1 else '--'}{flag}: {problem[0].lower()}{problem[1:]}") from None
