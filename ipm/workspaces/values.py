"""Python values as type-tagged JSON. This file is copied into both sandboxes, so it imports no ipm.

A subclass crosses as its base type, so no candidate's `__eq__` takes part in a comparison. Decoding builds only
standard types, and assumes that its input is hostile.

A NumPy result becomes a number or a list. Any other unknown result, such as a `re.Match`, keeps its truth value but
equals nothing.
"""

import array
import datetime
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from fractions import Fraction
from itertools import groupby
from typing import Any

MAX_DEPTH = 150
MAX_ITEMS = 4_000_000
_PLAIN_INT = 2**63  # larger ones cross in hexadecimal, which converts in linear time and has no limit on digits
_EXACT_BITS = 2**17  # for a fraction's terms and a decimal's exponent, where arithmetic is worse than linear
_COLLISION_COST = 10_000_000
_PLAIN = frozenset({type(None), bool, float, str})
_KEYS: type[Any] = type({}.keys())
_VALUES: type[Any] = type({}.values())
_ITEMS: type[Any] = type({}.items())
_COLLECTIONS: dict[str, type[Any]] = {
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "deque": deque,
    "keys": _KEYS,
    "values": _VALUES,
    "items": _ITEMS,
    "iterator": Iterator,
}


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
        if isinstance(value, int):
            number = int.__int__(value)
            return number if abs(number) < _PLAIN_INT else {"int": hex(number)}
        if isinstance(value, list):
            return self.each(value, depth)
        if isinstance(value, dict):
            return {"dict": self.each((part for pair in value.items() for part in pair), depth)}
        for tag, kind in _COLLECTIONS.items():
            if isinstance(value, kind):
                return {tag: self.each(value, depth)}
        return self._rarer(value, depth)

    def _rarer(self, value: Any, depth: int) -> Any:
        match value:
            case str():
                return str.__str__(value)
            case float():
                return float.__float__(value)
            case bytes():
                return {"bytes": value.hex()}
            case bytearray():
                return {"bytearray": value.hex()}
            case complex():
                return {"complex": self.each([value.real, value.imag], depth)}
            case range():
                return {"range": self.each([value.start, value.stop, value.step], depth)}
            case Fraction():
                return {"fraction": self.each([value.numerator, value.denominator], depth)}
            case Decimal():
                return {"decimal": str(value)}
            case array.array():
                return {"array": self.each([value.typecode, *value], depth)}
            case datetime.datetime():
                return {"datetime": value.isoformat()}
            case datetime.date():
                return {"date": value.isoformat()}
            case datetime.time():
                return {"time": value.isoformat()}
            case datetime.timedelta():
                return {"timedelta": [value.days, value.seconds, value.microseconds]}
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
    expected, build = _BUILDERS[tag]
    if type(content) is not expected:
        raise TypeError
    return build(_decode(content, depth))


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


_BUILDERS: dict[str, tuple[type[Any], Callable[[Any], Any]]] = {
    "int": (str, lambda text: int(text, 16)),
    "tuple": (list, tuple),
    "dict": (list, _dict),
    "set": (list, lambda items: set(_spread(items))),
    "frozenset": (list, lambda items: frozenset(_spread(items))),
    "deque": (list, deque),
    "keys": (list, lambda items: dict.fromkeys(_spread(items)).keys()),
    "values": (list, lambda items: dict(enumerate(items)).values()),
    "items": (list, lambda pairs: _dict([part for pair in pairs for part in (pair[0], pair[1])]).items()),
    "iterator": (list, iter),
    "bytes": (str, bytes.fromhex),
    "bytearray": (str, bytearray.fromhex),
    "complex": (list, _complex),
    "range": (list, _range),
    "fraction": (list, _fraction),
    "decimal": (str, _decimal),
    "array": (list, lambda parts: array.array(parts[0], parts[1:])),
    "datetime": (str, datetime.datetime.fromisoformat),
    "date": (str, datetime.date.fromisoformat),
    "time": (str, datetime.time.fromisoformat),
    "timedelta": (list, lambda parts: datetime.timedelta(*parts)),
    "opaque": (bool, Opaque),
}
