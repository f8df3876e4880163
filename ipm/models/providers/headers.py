"""The headers of a program's request that are sent on to the model's server."""

import re
from collections.abc import Mapping
from contextvars import ContextVar
from functools import lru_cache

from ipm.core.messages import Wire

_OF_THE_API = ("anthropic-version", "anthropic-beta")
_OF_A_SESSION = re.compile(r"(x-)?([a-z]+-)*(session|thread|conversation|window)[-_](id|affinity)|x-client-request-id")

# Servers keep a session's calls on one cache by these. They are new at each start, so are neither keyed nor stored.
session_headers: ContextVar[Mapping[str, str] | None] = ContextVar("session headers", default=None)


def api_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """Those that change what a request means."""
    lowered = {name.lower(): value for name, value in headers.items()}
    return {name: lowered[name] for name in _OF_THE_API if name in lowered}


def note_session(headers: Mapping[str, str]) -> None:
    """For the calls that this task goes on to start."""
    ids = {name.lower(): value for name, value in headers.items() if _names_a_session(name)}
    session_headers.set({name: value for name, value in ids.items() if value.isascii() and value.isprintable()})


@lru_cache(256)
def _names_a_session(name: str) -> bool:
    return bool(_OF_A_SESSION.fullmatch(name.lower()))


def sent_on(wire: Wire | None) -> dict[str, str]:
    """`wire` is the request, if it goes in its own API."""
    return {**(session_headers.get() or {}), **(api_headers(wire.headers) if wire else {})}
