"""Python values as type-tagged JSON. This file is copied into both sandboxes, so it imports no ipm.

A subclass crosses as its base type, so no candidate's `__eq__` takes part in a comparison. Decoding builds only
standard types, and assumes that its input is hostile.

A NumPy result becomes a number or a list. Any other unknown result, such as a `re.Match`, keeps its truth value but
equals nothing.
"""

import array
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from itertools import groupby
from operator import attrgetter, methodcaller
from typing import Any, NamedTuple

MAX_DEPTH = 150
MAX_ITEMS = 4_000_000
_PLAIN_INT = 2**63  # larger ones cross in hexadecimal, which converts in linear time and has no limit on digits
_EXACT_BITS = 2**17  # for a fraction's terms and a decimal's exponent, where arithmetic is worse than linear
_COLLISION_COST = 10_000_000
_PLAIN = frozenset({type(None), bool, float, str})


class TooLarge(ValueError):
    """A value is too big or too deep to cross, or holds itself."""


class Opaque:
    """Stands for an object that cannot cross, such as an `re.Match`. It keeps its truth and equals nothing else."""

    def __init__(self, truth: bool) -> None:
        self._truth = truth

    def __bool__(self) -> bool:
        return self._truth

    def __repr__(self) -> str:
        return "<object>"


def encode(value: Any, *, exact: bool = False) -> Any:
    """Give data for `json.dumps`. With `exact`, an object that cannot cross is a TypeError, not an `Opaque`."""
    return _Encoder(exact).one(value, 0)


class _Encoder:
    def __init__(self, exact: bool) -> None:
        self._exact = exact
        self._room = MAX_ITEMS

    def each(self, values: Iterable[Any], depth: int) -> list[Any]:
        if depth >= MAX_DEPTH:
            raise TooLarge
        encoded = []
        for value in values:
            self._room -= 1
            if self._room < 0:
                raise TooLarge
            kind = type(value)
            plain = kind in _PLAIN or (kind is int and -_PLAIN_INT < value < _PLAIN_INT)
            encoded.append(value if plain else self.one(value, depth + 1))
        return encoded

    def one(self, value: Any, depth: int) -> Any:
        if type(value) in _PLAIN:
            return value
        if isinstance(value, int) and abs(number := int.__int__(value)) < _PLAIN_INT:
            return number
        if isinstance(value, list):
            return self.each(value, depth)
        for tag, kind in _AS_LISTS.items():
            if isinstance(value, kind.of):
                return {tag: self.each(kind.taken_apart(value), depth)}
        for tag, kind in _AS_TEXTS.items():
            if isinstance(value, kind.of):
                return {tag: kind.taken_apart(value)}
        if isinstance(value, str):
            return str.__str__(value)
        if isinstance(value, float):
            return float.__float__(value)
        if type(value).__module__ == "numpy" and hasattr(value, "tolist") and not (self._exact and value.ndim):
            return self.each([value.tolist()], depth)[0]
        if self._exact and not isinstance(value, Opaque):
            raise TypeError(f"a {type(value).__name__} cannot be passed to a candidate")
        return {"opaque": bool(value)}


def decode(data: Any) -> Any:
    """Rebuild a value from what `json.loads` gave. Anything malformed is a ValueError."""
    try:
        return _decode(data, 0)
    except (TypeError, LookupError, ArithmeticError) as error:
        raise ValueError("not an encoded value") from error


def _decode(data: Any, depth: int) -> Any:
    if type(data) is list:
        if depth >= MAX_DEPTH:
            raise TooLarge
        return [_decode(item, depth + 1) if type(item) in (list, dict) else item for item in data]
    if type(data) is not dict:
        return data
    [(tag, content)] = data.items()
    if tag == "opaque" and type(content) is bool:
        return Opaque(content)
    kinds = _AS_LISTS if type(content) is list else _AS_TEXTS if type(content) is str else {}
    return kinds[tag].built(_decode(content, depth))


def _spread(keys: list[Any]) -> list[Any]:
    """Refuse keys chosen to share a hash: a table of them takes quadratic time to build."""
    if len(keys) ** 2 > _COLLISION_COST:
        runs = (len(list(run)) for _, run in groupby(sorted(map(hash, keys))))
        if sum(length * (length - 1) for length in runs) > _COLLISION_COST:
            raise TooLarge
    return keys


def _dict(parts: list[Any]) -> dict[Any, Any]:
    return dict(zip(_spread(parts[::2]), parts[1::2], strict=True))


def _fraction(terms: list[Any]) -> Fraction:
    numerator, denominator = terms
    if max(int.bit_length(numerator), int.bit_length(denominator)) > _EXACT_BITS:
        raise TooLarge
    return Fraction(numerator, denominator)


def _decimal(text: str) -> Decimal:
    number = Decimal(text)
    if len(text) > _EXACT_BITS or abs(number.adjusted()) > _EXACT_BITS:
        raise TooLarge
    return Decimal("NaN") if number.is_snan() else number  # a signalling NaN raises when compared


def _range(parts: list[Any]) -> range:
    if any(int.bit_length(part) > _EXACT_BITS for part in parts):
        raise TooLarge
    return range(*parts)


def _complex(parts: list[Any]) -> complex:
    real, imaginary = parts
    return complex(real, imaginary)


class _Kind(NamedTuple):
    of: type[Any]
    built: Callable[[Any], Any]
    taken_apart: Callable[[Any], Any] = iter


def _flat(pairs: Iterable[Any]) -> Iterator[Any]:
    return (part for pair in pairs for part in (pair[0], pair[1]))


# By tag. A value crosses as the first kind that it is of.
_AS_LISTS = {
    "dict": _Kind(dict, _dict, lambda table: _flat(table.items())),
    "tuple": _Kind(tuple, tuple),
    "set": _Kind(set, lambda items: set(_spread(items))),
    "frozenset": _Kind(frozenset, lambda items: frozenset(_spread(items))),
    "deque": _Kind(deque, deque),
    "keys": _Kind(type({}.keys()), lambda items: dict.fromkeys(_spread(items)).keys()),
    "values": _Kind(type({}.values()), lambda items: dict(enumerate(items)).values()),
    "items": _Kind(type({}.items()), lambda pairs: _dict(list(_flat(pairs))).items()),
    "iterator": _Kind(Iterator, iter),
    "complex": _Kind(complex, _complex, attrgetter("real", "imag")),
    "range": _Kind(range, _range, attrgetter("start", "stop", "step")),
    "fraction": _Kind(Fraction, _fraction, attrgetter("numerator", "denominator")),
    "array": _Kind(array.array, lambda parts: array.array(parts[0], parts[1:]), lambda row: [row.typecode, *row]),
    "timedelta": _Kind(timedelta, lambda parts: timedelta(*parts), attrgetter("days", "seconds", "microseconds")),
}
_AS_TEXTS = {
    "int": _Kind(int, lambda text: int(text, 16), hex),
    "bytes": _Kind(bytes, bytes.fromhex, bytes.hex),
    "bytearray": _Kind(bytearray, bytearray.fromhex, bytearray.hex),
    "decimal": _Kind(Decimal, _decimal, str),
    "datetime": _Kind(datetime, datetime.fromisoformat, methodcaller("isoformat")),
    "date": _Kind(date, date.fromisoformat, methodcaller("isoformat")),
    "time": _Kind(time, time.fromisoformat, methodcaller("isoformat")),
}
