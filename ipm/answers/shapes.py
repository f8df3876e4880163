"""What a JSON Schema says about how to read a value."""

import json
import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from ipm.answers.languages import plain_marks

KINDS = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}
_MOST_HOPS = 8  # of $ref and anyOf, which may form a circle
_PIECES = re.compile(r".{1,200}[^\x00-\u02ff]{0,200}", re.DOTALL)


def folded(text: str) -> str:
    """The form in which strings are compared: trimmed, in NFC, with plain punctuation and no letter case."""
    text = text.strip()
    if text.isascii():
        return text.lower()
    # Normalising a long run of combining marks takes quadratic time, and no writing has one.
    pieces = _PIECES.findall(plain_marks(text).strip())
    return "".join(unicodedata.normalize("NFC", unicodedata.normalize("NFD", piece).casefold()) for piece in pieces)


@dataclass(frozen=True)
class Shape:
    schema: Any
    root: Any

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
        return {name: Shape(schema, self.root) for name, schema in self._first("properties", dict).items()}

    @cached_property
    def lone_kinds(self) -> frozenset[str]:
        """The types of its field, if it has only one. They are several where a table has numbers and names."""
        return next(iter(self.properties.values())).kinds if len(self.properties) == 1 else frozenset()

    @cached_property
    def other_properties(self) -> "Shape":
        return Shape(self._first("additionalProperties", dict), self.root)

    @cached_property
    def items(self) -> "Shape":
        return Shape(self._first("items", dict), self.root)

    def item(self, index: int) -> "Shape":
        return self._prefix[index] if index < len(self._prefix) else self.items

    def property_named(self, key: str) -> str | None:
        """The property that a key means: itself, or the only one that differs just in letter case."""
        return key if key in self.properties else self._by_folded_name.get(folded(key))

    @cached_property
    def _by_folded_name(self) -> dict[str, str | None]:
        names: dict[str, str | None] = {}
        for name in self.properties:
            names[folded(name)] = None if folded(name) in names else name
        return names

    @cached_property
    def _prefix(self) -> list["Shape"]:
        return [Shape(schema, self.root) for schema in self._first("prefixItems", list) or self._first("items", list)]

    @cached_property
    def _listed(self) -> list[Any]:
        values = [value for part in self._parts if isinstance(part.get("enum"), list) for value in part["enum"]]
        return values + [part["const"] for part in self._parts if "const" in part]

    @cached_property
    def _parts(self) -> list[dict[str, Any]]:
        """The schema, and those that it refers to or is made of."""
        parts: list[dict[str, Any]] = []
        level = [self.schema]
        for _ in range(_MOST_HOPS):
            level = [part for part in level if isinstance(part, dict) and part not in parts]
            parts += level
            level = [child for part in level for child in self._children(part)]
        return parts

    def _children(self, part: dict[str, Any]) -> list[Any]:
        groups = (part.get(word) for word in ("anyOf", "oneOf", "allOf"))
        children = [child for group in groups if isinstance(group, list) for child in group]
        if str(part.get("$ref")).startswith("#"):
            target = self.root
            for step in part["$ref"].split("/")[1:]:
                target = target.get(step) if isinstance(target, dict) else None
            children.append(target)
        return children

    def _first(self, keyword: str, kind: type) -> Any:
        return next((part[keyword] for part in self._parts if isinstance(part.get(keyword), kind)), kind())


@lru_cache(maxsize=256)
def shape_of(schema_text: str) -> Shape:
    schema = json.loads(schema_text)
    return Shape(schema, schema)
