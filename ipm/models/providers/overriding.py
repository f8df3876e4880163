"""Refusing a `--param` that would replace a value of the agent's own."""

from collections.abc import Iterator, Mapping
from typing import Any

from ipm.core.messages import Request
from ipm.errors import InputError
from ipm.models.apis import APIS


def refuse_overriding(request: Request, params: Mapping[str, Any]) -> None:
    """An agent's own value may be the very thing that one of its parts switches, so `--param` never replaces it."""
    own = {"stop": list(request.stop), "stop_sequences": list(request.stop), "response_format": request.response_format}
    sent = own | dict(params)
    if wire := request.wire:
        own, sent = own | wire.body, sent | APIS[wire.api].with_params(wire.body, params)
    if name := next(_replaced(own, sent), None):
        raise InputError(f"the agent sets {name} itself, and --param gives it another value; leave that --param out")


def _replaced(own: Mapping[str, Any], sent: Mapping[str, Any]) -> Iterator[str]:
    for name, value in own.items():
        if isinstance(value, dict) and isinstance(sent.get(name), dict):
            yield from (f"{name}.{inner}" for inner in _replaced(value, sent[name]))
        elif value not in (None, []) and sent.get(name) != value:
            yield name
