"""OpenAI's embeddings API. A reply keeps each vector as base64, which takes a quarter of the room of its digits."""

import hashlib
import struct
from base64 import b64decode, b64encode
from typing import Any

import msgspec

from ipm.core.messages import Reply, Usage
from ipm.models.wire import Json, as_count, as_object, as_objects, as_text

PATH = "/embeddings"
_REMEMBERED = 50_000


class Vectors:
    """A server's vectors for one text differ in their last digits. The first stands for all, so it is stored once."""

    def __init__(self) -> None:
        self._first: dict[bytes, str] = {}

    def read(self, body: Json, asked: Json) -> Reply | None:
        """None unless the body has a vector for each text."""
        texts = texts_in(asked)
        data = sorted(as_objects(body.get("data")), key=lambda each: as_count(each.get("index")) or 0)
        try:
            vectors = [_packed(each["embedding"]) for each in data]
        except (KeyError, TypeError, OverflowError, struct.error):
            return None
        if len(vectors) != len(texts):
            return None
        settings = msgspec.json.encode(asked | {"input": None, "user": None})
        names = (hashlib.sha256(settings + msgspec.json.encode(text)).digest() for text in texts)
        keep = self._first.setdefault if len(self._first) < _REMEMBERED else self._first.get
        counts = as_object(body.get("usage"))
        tokens = as_count(counts.get("prompt_tokens")) or as_count(counts.get("total_tokens"))
        return Reply(
            "",
            usage=Usage(tokens, 0, 0, reasoning=0) if tokens else Usage(),
            model=as_text(body.get("model")),
            wire=body | {"data": list(map(keep, names, vectors))},
        )


def texts_in(asked: Json) -> list[Any]:
    """Each is a string or a list of tokens."""
    given = asked.get("input")
    return given if isinstance(given, list) and not any(isinstance(each, int) for each in given[:1]) else [given]


def as_asked(kept: Json, asked: Json) -> Json:
    """A kept reply, in the form that the program asked for."""
    vectors = kept["data"] if asked.get("encoding_format") == "base64" else map(_unpacked, kept["data"])
    return kept | {"data": [{"object": "embedding", "index": n, "embedding": each} for n, each in enumerate(vectors)]}


def _packed(vector: Any) -> str:
    return vector if isinstance(vector, str) else b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()


def _unpacked(vector: str) -> list[float]:
    return [value for (value,) in struct.iter_unpack("<f", b64decode(vector))]
