"""Errors as the SDKs expect them. One shape serves all: each reads only its own fields."""

import msgspec
from aiohttp import web

from ipm.models.wire import Json

_TYPES = {401: "authentication_error", 404: "not_found_error", 413: "request_too_large"}


def error_body(status: int, message: str, code: str | None = None) -> Json:
    kind = _TYPES.get(status, "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": f"ipm: {message}", "param": None, "code": code}}


def refusal(status: int, message: str, code: str | None = None) -> web.Response:
    return json_response(error_body(status, message, code), status)


def json_response(body: Json, status: int = 200) -> web.Response:
    """ipm has made every retry that could help, so an SDK is told to make none."""
    headers = {} if status == 200 else {"x-should-retry": "false"}
    return web.Response(status=status, body=msgspec.json.encode(body), content_type="application/json", headers=headers)
