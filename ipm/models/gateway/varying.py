"""Setting a request's own fields to the levels of a trial, so that a program is varied with no change to it."""

import re
from collections.abc import Iterator, Mapping

from ipm.core.messages import ApiName
from ipm.core.rung import Configuration, Level, Parts
from ipm.models.apis import APIS
from ipm.models.wire import Json

MODEL = "model"
_FIELDS = (MODEL, "reasoning_effort", "verbosity", "max_tokens", "temperature", "top_p", "service_tier")
_PART = re.compile(rf"(?:step:(.+)\.)?({'|'.join(_FIELDS)})")


def fields_for(levels: Configuration, system_prompt: str) -> dict[str, Level]:
    """The fields to set in a request. `step:NAME.FIELD` is for those whose system prompt holds NAME, and wins."""
    named = [(found[1] or "", found[2], level) for part, level in levels.items() if (found := _PART.fullmatch(part))]
    return {
        field: level for step, field, level in sorted(named, key=lambda each: each[0]) if _holds(system_prompt, step)
    }


def _holds(prompt: str, words: str) -> bool:
    return not words or bool(re.search(rf"(?<!\w){re.escape(words)}(?!\w)", prompt, re.I))


def is_request_field(part: str) -> bool:
    return bool(_PART.fullmatch(part))


def with_fields(api: ApiName, body: Json, fields: Mapping[str, Level]) -> Json:
    """`fields` are in the words of OpenAI's chat API."""
    params: Json = dict(fields)
    if "max_tokens" in params:
        limits = APIS[api].LIMITS
        params[next((name for name in limits if name in body), limits[0])] = params.pop("max_tokens")
    return APIS[api].with_params(body, params)


def models_in(parts: Parts) -> Iterator[str]:
    for part, levels in parts.items():
        if (found := _PART.fullmatch(part)) and found[2] == MODEL:
            yield from map(str, levels)
