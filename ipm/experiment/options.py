"""Turning flags, a TOML file's keys or Python keywords into settings."""

import json
import shlex
from collections.abc import Mapping
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_origin

from pydantic import ValidationError

from ipm.agents.function import checked_levels
from ipm.agents.ladder.config import MOST_TURNS, read_config
from ipm.agents.lineup import Code, names_own_code
from ipm.agents.program.switch import Switch
from ipm.core import plugins
from ipm.errors import InputError
from ipm.experiment.flags import Option
from ipm.experiment.settings import AUTO_REPEATS, OPTIONS, Launch, Operation, Settings
from ipm.files import MOST_DEPTH, Document, check_depth, first_problem, validate
from ipm.models.providers.endpoints import check_base_url
from ipm.models.providers.params import check_params

D = TypeVar("D", bound=Document)
Options = dict[str, Any]  # by field; an option that was not given is absent

AGENTS = {"agent", "program", "harness"}  # the options that name what is measured

_BY_NAME = OPTIONS | {option.key: option for option in OPTIONS.values()}


def by_field(options: Mapping[str, Any]) -> Options:
    """Accepts each option under its field's name or its flag's, and as the command line writes its value."""
    found = {}
    for name, value in options.items():
        if (option := _BY_NAME.get(name)) is None and name != "models":
            close = get_close_matches(name.lower().replace("-", "_"), [*_BY_NAME, "models"], n=1)
            raise InputError(f"there is no option {name}" + (f"; did you mean {close[0]}?" if close else ""))
        if option is None:
            found[name] = value
        elif value is not None:
            found[option.field] = _read(option, value, negated=option.negated and name == option.key)
    return found


def read_launch(options: Options) -> Launch:
    return _updated(Launch(), options)


def read_options(
    options: Options, settings: Settings | None = None, operation: Operation | None = None, code: Code | None = None
) -> tuple[Settings, Operation, Code]:
    """Lay `options` over the defaults, or over a stored run's or plan's values."""
    given: Options = dict(options)
    code = dict(code or {})
    if settings is None:
        given["prompt_version"] = 2
        if given.keys() & AGENTS or names_own_code(given.get("ladder", "")):
            given.setdefault("max_tokens", None)
    elif settings.environment and "environment" not in given:  # a stored run or plan may be a stranger's
        raise InputError(
            f"the environment {settings.environment} runs on this machine, so only where you name it; add --environment"
        )
    settings, operation = settings or Settings(), operation or Operation()
    for name in (name for name in options if name in OPTIONS and OPTIONS[name].flag.code):
        if not isinstance(given[name], str):
            plugin = plugins.given(given[name])
            given[name], code[plugin.name] = plugin.name, plugin
        else:  # a file that is named again is looked for where it is named
            code = {known: where for known, where in code.items() if known not in given[name]}
    if len(named := sorted(given.keys() & AGENTS)) > 1:
        raise InputError(f"--{named[0]} and --{named[1]} each name what is measured; give one")
    if "program" in given:
        given |= {"program_dir": given.get("program_dir", Path()), "is_program": True, "harness": None}
    elif "harness" in given:
        given |= {"is_program": True, "program": None}
        if str(given["harness"]).lower().endswith(".toml"):
            given["harness"] = str(Path(given["harness"]).resolve())
    elif "agent" in given and settings.is_program:
        cleared: Options = dict.fromkeys(("program", "harness", "program_dir", "trial_calls"))
        given = {**cleared, "is_program": False, "parts": (), **given}
    if named or given.keys() & {"ladder", "parts"}:  # an extension's top rung may cost something else
        given["control_samples"] = None
    if "parts" in given:
        kept = {part: each for part, each in settings.switches.items() if part in given["parts"]}
        given |= {"found_parts": None, "switches": kept}
    if isinstance(table := given.get("parts"), Mapping):
        switches = {part: validate(Switch, each, f"parts.{part}") for part, each in table.items() if each != {}}
        given |= {"parts": tuple(table), "switches": switches}
    if "design" in given and "ladder" not in given and settings.design is None:
        given["ladder"] = ""
    elif named and "ladder" not in given and settings.agent is None:
        given["ladder"] = "steps"
    if isinstance(vary := given.get("vary"), Mapping):
        given["vary"] = checked_levels("--vary", {part: _levels(each) for part, each in vary.items()})
    if given.get("limit") is not None:
        given.setdefault("limit_takes", "sample")
    if "k" in given:
        given["repeated_tasks"] = None
        given.update(AUTO_REPEATS if str(given["k"]).lower() == OPTIONS["k"].flag.word else {})
    if "base_urls" in given:
        given["base_urls"] = [check_base_url(str(url)) for url in given["base_urls"]]
    if url := given.get("verifier_base_url"):
        given["verifier_base_url"] = check_base_url(url)
    if str(given.get("temperature", "default")) not in ("0", "0.0", "default"):
        raise InputError("--temperature is 0 or default; to sample the candidates of a vote, use --sample-temperature")
    if "temperature" in given and given["temperature"] != "default":
        given["temperature"] = 0
    scaffold = read_config(Path(given["config"])) if "config" in given else settings.scaffold
    settings = _updated(settings, given)
    scaffold = _updated(scaffold, {"samples": given.get("samples", scaffold.samples)})
    if (turns := given.get("turns")) is not None:
        if not (isinstance(turns, int) and 0 <= turns <= MOST_TURNS):
            raise InputError(f"--turns is {turns!r}; give a whole number from 0 to {MOST_TURNS}")
        scaffold = _updated(scaffold, {"caps": _updated(scaffold.caps, {"candidate_tool_calls": turns})})
    settings = _updated(settings, {"scaffold": scaffold})
    check_params(settings.params)
    check_params(settings.verifier_params)
    return settings, _updated(operation, given), code


def _read(option: Option, value: Any, negated: bool) -> Any:
    origin = get_origin(option.kind)
    if negated and isinstance(value, bool):
        return not value
    if negated or (option.flag.code and option.field != "scorer" and isinstance(value, int | float | dict)):
        wanted = "true or false" if negated else option.flag.metavar
        raise InputError(f"{option.spelling} is {value!r}; give {wanted}")
    if origin is dict and isinstance(value, list | tuple):
        return dict(_key_and_value(option, str(item)) for item in value)
    if origin is tuple and isinstance(value, str | int | Path):
        whole = option.flag.repeated or isinstance(value, Path)
        if not (items := [value] if whole else [item.strip() for item in str(value).split(",") if item.strip()]):
            raise InputError(f"{option.spelling} is empty; give values with commas between them, or leave it out")
        return items
    if option.kind is str and isinstance(value, list | tuple) and not option.flag.repeated:
        return (shlex.join if option.field == "program" else ",".join)(map(str, value))
    return value


def _levels(given: Any) -> Any:
    """`3,5,20` gives numbers. A word stays a word unless JSON would write it just so, since 3.10 may be a version."""

    def level(word: str) -> Any:
        with suppress(ValueError):
            if isinstance(value := json.loads(word), int | float) and json.dumps(value) == word:
                return value
        return word

    return [level(word.strip()) for word in given.split(",") if word.strip()] if isinstance(given, str) else given


def _key_and_value(option: Option, text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not key.strip() or not equals:
        raise InputError(f"{option.spelling} {text} is not {option.flag.metavar}; write a name, then =, then a value")
    try:
        read = json.loads(value, parse_constant=str)
    except ValueError:
        return key.strip(), value
    except RecursionError:
        raise InputError(f"{option.spelling} {key} is nested over {MOST_DEPTH} deep; flatten it") from None
    check_depth(read, f"{option.spelling} {key}")
    return key.strip(), read


def _updated(document: D, given: Mapping[str, Any]) -> D:
    fields = type(document).model_fields
    try:
        return document.model_validate(dict(document) | {name: given[name] for name in given.keys() & fields.keys()})
    except ValidationError as error:
        name, _, problem = first_problem(error).partition(": ")
        raise InputError(f"{OPTIONS[name.partition('.')[0]].spelling}: {problem[0].lower()}{problem[1:]}") from None
