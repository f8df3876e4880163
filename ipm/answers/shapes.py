"""What a JSON Schema says about how to read a value."""

import json
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from operator import getitem
from typing import Any

from ipm.answers.languages import plain_width

KINDS = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}
_QUOTES = str.maketrans("\u2018\u2019\u02bc\u201c\u201d", "'''\"\"")
_PIECES = re.compile(r".{1,200}[^\x00-\u02ff]{0,200}", re.DOTALL)


def folded(text: str) -> str:
    """The form in which strings are compared: trimmed, in NFC, with plain punctuation and no letter case."""
    text = text.strip()
    if text.isascii():
        return text.lower()
    # Normalising a long run of combining marks takes quadratic time, and no writing has one.
    pieces = _PIECES.findall(plain_width(text.removesuffix("\u3002") or text).translate(_QUOTES).strip())
    return "".join(unicodedata.normalize("NFC", unicodedata.normalize("NFD", piece).casefold()) for piece in pieces)


@dataclass(frozen=True)
class Shape:
    schema: Any
    root: Any = None  # the whole schema, for a $ref

    @cached_property
    def kinds(self) -> frozenset[str]:
        """The JSON types allowed, with integer counted as number. Empty where the schema does not say."""
        kinds: set[str] = set()
        for part in self._parts:
            named = part.get("type", [])
            kinds.update(map(str, named) if isinstance(named, list) else [str(named)])
        kinds = kinds or {KINDS.get(type(value), "null") for value in self._listed}
        return frozenset("number" if kind == "integer" else kind for kind in kinds)

    @cached_property
    def choices(self) -> dict[str, str]:
        """The strings of an enum, by their folded form and by their own."""
        strings = [value for value in self._listed if isinstance(value, str)]
        return {folded(value): value for value in strings} | {value: value for value in strings}

    @cached_property
    def properties(self) -> dict[str, "Shape"]:
        return {name: Shape(schema, self.root) for name, schema in self._first("properties").items()}

    @cached_property
    def lone_kinds(self) -> frozenset[str]:
        """The types of its field, if it has only one. They are several where a table has numbers and names."""
        return next(iter(self.properties.values())).kinds if len(self.properties) == 1 else frozenset()

    @cached_property
    def items(self) -> "Shape":
        return Shape(self._first("items"), self.root)

    def property_named(self, key: str) -> str | None:
        """The property that a key means: itself, or the only one that differs just in letter case."""
        alike = [key] if key in self.properties else [name for name in self.properties if folded(name) == folded(key)]
        return alike[0] if len(alike) == 1 else None

    @cached_property
    def _listed(self) -> list[Any]:
        values = [value for part in self._parts if isinstance(part.get("enum"), list) for value in part["enum"]]
        return values + [part["const"] for part in self._parts if "const" in part]

    @cached_property
    def _parts(self) -> list[dict[str, Any]]:
        """The schema, and those that it refers to or is made of. They may form a circle."""
        parts = [self.schema] if isinstance(self.schema, dict) else []
        for part in parts:
            groups = (part.get(word) for word in ("anyOf", "oneOf", "allOf"))
            inner = [each for group in groups if isinstance(group, list) for each in group]
            if str(part.get("$ref")).startswith("#"):
                with suppress(LookupError, TypeError):
                    inner.append(reduce(getitem, part["$ref"].split("/")[1:], self.root))
            parts += [each for each in inner if isinstance(each, dict) and each not in parts]
        return parts

    def _first(self, keyword: str) -> dict[str, Any]:
        return next((part[keyword] for part in self._parts if isinstance(part.get(keyword), dict)), {})


ANY = Shape({})


@lru_cache(maxsize=256)
def shape_of(schema_text: str) -> Shape:
    schema = json.loads(schema_text)
    return Shape(schema, schema)
