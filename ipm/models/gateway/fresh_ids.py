"""Some agents put new ids in every request. They are sent on, but a call's key leaves them out."""

import re

import msgspec
from msgspec.structs import replace

from ipm.core.messages import Request
from ipm.models.wire import Json, as_objects

_OF_A_REQUEST = ("metadata", "client_metadata", "prompt_cache_key", "user", "safety_identifier")
_OF_AN_ITEM = ("id", "internal_chat_message_metadata_passthrough")
_OF_A_PART = ("functionCall", "functionResponse")
# A shell tool's heading.
_IN_A_RESULT = re.compile(rb"Chunk ID: \w+\\nWall time: [\d.]+ seconds|Process Group PGID: \d+")


def without_fresh_ids(request: Request) -> Request:
    if not (wire := request.wire):
        return request
    body = {name: value for name, value in wire.body.items() if name not in _OF_A_REQUEST}
    if items := as_objects(body.get("input")):
        body["input"] = list(map(_item, items))
    if turns := as_objects(body.get("contents")):
        body["contents"] = [turn | {"parts": list(map(_part, as_objects(turn.get("parts"))))} for turn in turns]
    if _IN_A_RESULT.search(encoded := msgspec.json.encode(body)):
        body = msgspec.json.decode(_IN_A_RESULT.sub(b"", encoded))
    # The messages are only a reading of the body, and may repeat its ids.
    return request if body == wire.body else replace(request, messages=(), wire=replace(wire, body=body))


def _item(item: Json) -> Json:
    is_a_reference = item.keys() <= {"id", "type"}
    return item if is_a_reference else {name: value for name, value in item.items() if name not in _OF_AN_ITEM}


def _part(part: Json) -> Json:
    return part | {name: part[name] | {"id": None} for name in _OF_A_PART if isinstance(part.get(name), dict)}
