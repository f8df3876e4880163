"""The language of constraints: JSON data that says whether an answer is acceptable. See docs/packs.md.

    {"<=": [{"sum": ["$loads"]}, 40]}

`"$name"` is a field of the answer or a loop's variable, an object with one key applies an operator to a list of
operands, and anything else stands for itself. The operators below are all that a rule can do.
"""

import itertools
import math
import operator
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from ipm.answers.shapes import folded
from ipm.errors import InputError

LONGEST_RANGE = 10_000

NUMBER, TEXT, TRUTH, LIST, TABLE, ANY = "a number", "text", "true or false", "a list", "a table", "any value"
_KINDS = {int: NUMBER, Fraction: NUMBER, str: TEXT, bool: TRUTH, tuple: LIST, dict: TABLE}

Scope = dict[str, Any]


class _Misfit(Exception):
    """A value is not what the rule needs. It ends the whole rule, so `not` cannot turn it into a pass."""


def holds(rule: Any, answer: Mapping[str, Any]) -> bool:
    """Whether `answer` satisfies `rule`. To test many answers, use `compile_rule` once."""
    return compile_rule(rule)(answer)


def compile_rule(rule: Any) -> Callable[[Mapping[str, Any]], bool]:
    """Turn a rule into a test, which is False for a malformed answer. A malformed rule raises InputError."""
    try:
        term = _expect(_compile(rule), TRUTH, "a rule")
    except _Misfit as misfit:
        raise InputError(f"a rule's own data does not fit it: {misfit}; mend the rule") from None
    except RecursionError:
        raise InputError("a rule is nested too deeply; split it into several constraints") from None
    if not term.names:
        raise InputError('a rule does not look at the answer; name a field as "$field"')

    def test(answer: Mapping[str, Any]) -> bool:
        try:
            return bool(term.run({name: _plain(answer.get(name)) for name in term.names}))
        except (_Misfit, RecursionError):
            return False

    return test


def _plain(value: Any) -> Any:
    """Exact numbers, folded text and tuples, so that `==` means what a reader of the task expects."""
    if isinstance(value, int):
        return value
    if isinstance(value, str):
        return folded(value)
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    if isinstance(value, Fraction):
        return int(value) if value.denominator == 1 else value
    if isinstance(value, float) and math.isfinite(value):
        return _plain(Fraction(repr(value)))
    if isinstance(value, dict):
        table = {_plain(key): _plain(entry) for key, entry in value.items()}
        if len(table) < len(value):
            raise _Misfit("two keys of a table differ only in case or spacing")
        return table
    raise _Misfit("a value is null or not finite")


def _need(value: Any, kind: str) -> Any:
    if _KINDS[type(value)] != kind:
        raise _Misfit(f"{_KINDS[type(value)]} stands where {kind} is needed")
    return value


def _all_of(values: Sequence[Any], kind: str) -> list[Any]:
    return [_need(value, kind) for value in values]


def _whole(value: int | Fraction) -> int:
    if value.denominator != 1:
        raise _Misfit("a fraction stands where a whole number is needed")
    return int(value)


def _identities(values: Sequence[Any]) -> list[Hashable]:
    """Hashable stand-ins for values that are alike in kind, place by place. Unlike values cannot be compared."""
    if set(map(type, values)) in ({int}, {str}):
        return list(values)
    kinds: dict[tuple[str | int, ...], str] = {}

    def identity(value: Any, path: tuple[str | int, ...]) -> Hashable:
        _need(value, kinds.setdefault(path, _KINDS[type(value)]))
        if isinstance(value, dict):
            return frozenset((key, identity(entry, (*path, key))) for key, entry in value.items())
        if isinstance(value, tuple):
            return tuple(identity(item, (*path, index)) for index, item in enumerate(value))
        return value  # type: ignore[no-any-return]

    return [identity(value, ()) for value in values]


def _count(items: tuple[Any, ...], wanted: Any) -> int:
    first, *rest = _identities((wanted, *items))
    return rest.count(first)


def _position(items: tuple[Any, ...], wanted: Any) -> int:
    if _count(items, wanted) != 1:
        raise _Misfit("`position` needs an item that occurs exactly once")
    return items.index(wanted)


def _same_items(left: tuple[Any, ...], right: tuple[Any, ...]) -> bool:
    both = _identities(left + right)
    return Counter(both[: len(left)]) == Counter(both[len(left) :])


def _at(value: Any, *path: Any) -> Any:
    for step in path:
        if isinstance(value, dict):
            found = _need(step, TEXT) in value
        else:
            step = _whole(_need(step, NUMBER))
            found = 0 <= step < len(_need(value, LIST))
        if not found:
            raise _Misfit("`at` names an entry that is not there")
        value = value[step]
    return value


def _filled(items: Sequence[Any]) -> Sequence[Any]:
    if not items:
        raise _Misfit("a list is empty where an item is needed")
    return items


def _mod(number: int | Fraction, modulus: int | Fraction) -> int:
    if not modulus:
        raise _Misfit("`mod` divides by zero")
    return _whole(number) % _whole(modulus)


def _range(first: int | Fraction, last: int | Fraction) -> tuple[int, ...]:
    if last - first >= LONGEST_RANGE:
        raise _Misfit(f"`range` is longer than {LONGEST_RANGE:,}")
    return tuple(range(_whole(first), _whole(last) + 1))


def _columns(rows: tuple[Any, ...]) -> tuple[Any, ...]:
    if len({len(row) for row in _all_of(rows, LIST)}) > 1:
        raise _Misfit("`columns` needs rows of one length")
    return tuple(zip(*rows, strict=True))


@dataclass(frozen=True)
class _Operator:
    operands: tuple[str, ...]
    result: str
    apply: Callable[..., Any]
    repeats: bool = False  # its last operand may be given more than once


def _ordered(compare: Callable[[Any, Any], bool]) -> _Operator:
    return _Operator((NUMBER, NUMBER), TRUTH, lambda *numbers: all(map(compare, numbers, numbers[1:])), repeats=True)


_OPERATORS = {
    "and": _Operator((TRUTH,), TRUTH, lambda *truths: all(truths), repeats=True),
    "or": _Operator((TRUTH,), TRUTH, lambda *truths: any(truths), repeats=True),
    "not": _Operator((TRUTH,), TRUTH, operator.not_),
    "==": _Operator((ANY, ANY), TRUTH, lambda *values: len(set(_identities(values))) == 1, repeats=True),
    "!=": _Operator((ANY, ANY), TRUTH, lambda *values: len(set(_identities(values))) == 2),
    "<": _ordered(operator.lt),
    "<=": _ordered(operator.le),
    ">": _ordered(operator.gt),
    ">=": _ordered(operator.ge),
    "+": _Operator((NUMBER, NUMBER), NUMBER, lambda *numbers: sum(numbers), repeats=True),
    "*": _Operator((NUMBER, NUMBER), NUMBER, lambda *numbers: math.prod(numbers), repeats=True),
    "-": _Operator((NUMBER, NUMBER), NUMBER, operator.sub),
    "abs": _Operator((NUMBER,), NUMBER, abs),
    "mod": _Operator((NUMBER, NUMBER), NUMBER, _mod),
    "len": _Operator((LIST,), NUMBER, len),
    "sum": _Operator((LIST,), NUMBER, lambda items: sum(_all_of(items, NUMBER))),
    "min": _Operator((LIST,), NUMBER, lambda items: min(_filled(_all_of(items, NUMBER)))),
    "max": _Operator((LIST,), NUMBER, lambda items: max(_filled(_all_of(items, NUMBER)))),
    "count": _Operator((LIST, ANY), NUMBER, _count),
    "position": _Operator((LIST, ANY), NUMBER, _position),
    "in": _Operator((ANY, LIST), TRUTH, lambda wanted, items: _count(items, wanted) > 0),
    "distinct": _Operator((LIST,), TRUTH, lambda items: len(set(_identities(items))) == len(items)),
    "same_items": _Operator((LIST, LIST), TRUTH, _same_items),
    "at": _Operator((ANY, ANY), ANY, _at, repeats=True),
    "last": _Operator((LIST,), ANY, lambda items: _filled(items)[-1]),
    "take": _Operator((LIST, NUMBER), LIST, lambda items, count: items[: max(_whole(count), 0)]),
    "range": _Operator((NUMBER, NUMBER), LIST, _range),
    "flatten": _Operator((LIST,), LIST, lambda lists: tuple(itertools.chain(*_all_of(lists, LIST)))),
    "neighbours": _Operator((LIST,), LIST, lambda items: tuple(itertools.pairwise(items))),
    "columns": _Operator((LIST,), LIST, _columns),
}

# A loop is [variable, list, body]. `apply` is given the items and the body's value for each.
_LOOPS = {
    "all": _Operator((LIST, TRUTH), TRUTH, lambda _, truths: all(truths)),
    "any": _Operator((LIST, TRUTH), TRUTH, lambda _, truths: any(truths)),
    "each": _Operator((LIST, ANY), LIST, lambda _, values: tuple(values)),
    "where": _Operator((LIST, TRUTH), LIST, lambda items, truths: tuple(itertools.compress(items, truths))),
}


@dataclass(frozen=True)
class _Term:
    kind: str
    names: frozenset[str]  # the fields and outer variables that it reads
    run: Callable[[Scope], Any]


def _constant(value: Any) -> _Term:
    return _Term(_KINDS[type(value)], frozenset(), lambda _: value)


def _compile(node: Any) -> _Term:
    if isinstance(node, str) and node.startswith("$"):
        return _Term(ANY, frozenset([node[1:]]), operator.itemgetter(node[1:]))
    if isinstance(node, list | tuple):
        term = _applied(LIST, lambda *items: items, [_compile(item) for item in node])
    elif isinstance(node, dict):
        term = _operation(node)
    else:
        return _constant(_plain(node))
    # Worked out now, so that a fault in it is blamed on the rule and not on an answer.
    return term if term.names else _constant(term.run({}))


def _operation(node: dict[str, Any]) -> _Term:
    if len(node) != 1:
        raise InputError(f'a rule has an object with {len(node)} keys; write {{"operator": [operands]}}')
    [(name, operands)] = node.items()
    if name == "data":
        return _constant(_plain(operands))
    if name != "if" and name not in _OPERATORS and name not in _LOOPS:
        known = " ".join([*_OPERATORS, *_LOOPS, "if", "data"])
        raise InputError(f'a rule uses "{name}", which is no operator; choose from: {known}')
    if not isinstance(operands, list | tuple):
        raise InputError(f'a rule gives "{name}" bare operands; put them in a list')
    if name == "if":
        return _choice(operands)
    if name in _LOOPS:
        return _loop(name, operands)
    known_operator = _OPERATORS[name]
    terms = _operands(name, operands, known_operator.operands, known_operator.repeats)
    return _applied(known_operator.result, known_operator.apply, terms)


def _operands(name: str, nodes: Sequence[Any], kinds: tuple[str, ...], repeats: bool = False) -> list[_Term]:
    if len(nodes) < len(kinds) or (len(nodes) > len(kinds) and not repeats):
        wanted = f"{len(kinds)} or more" if repeats else len(kinds)
        raise InputError(f'a rule gives "{name}" a list of {len(nodes)}; give it {wanted}')
    padded = itertools.zip_longest(nodes, kinds, fillvalue=kinds[-1])
    terms = [_expect(_compile(node), kind, f'an operand of "{name}"') for node, kind in padded]
    if name in ("==", "!=") and len({term.kind for term in terms} - {ANY}) > 1:
        raise InputError(f'a rule compares values of different kinds with "{name}"; make them alike')
    return terms


def _expect(term: _Term, kind: str, place: str) -> _Term:
    if kind in (ANY, term.kind):
        return term
    if term.kind != ANY:
        raise InputError(f"{place} is {term.kind}; make it {kind}")
    return _Term(kind, term.names, lambda scope: _need(term.run(scope), kind))


def _names(*terms: _Term) -> frozenset[str]:
    return frozenset().union(*(term.names for term in terms))


def _applied(kind: str, apply: Callable[..., Any], terms: list[_Term]) -> _Term:
    """Apply an operator. Every operand is worked out, even of `and` and `or`: a malformed part is never skipped."""
    runs = [term.run for term in terms]
    return _Term(kind, _names(*terms), lambda scope: apply(*[run(scope) for run in runs]))


def _choice(operands: Sequence[Any]) -> _Term:
    test, then, otherwise = _operands("if", operands, (TRUTH, ANY, ANY))
    if len({then.kind, otherwise.kind} - {ANY}) > 1:
        raise InputError(f'a rule\'s "if" gives either {then.kind} or {otherwise.kind}; make them alike')
    kind = then.kind if then.kind == otherwise.kind else ANY
    return _Term(kind, _names(test, then, otherwise), lambda scope: (then if test.run(scope) else otherwise).run(scope))


def _loop(name: str, operands: Sequence[Any]) -> _Term:
    if len(operands) != 3 or not isinstance(operands[0], str) or not operands[0].startswith("$"):
        raise InputError(f'a rule\'s "{name}" is malformed; write ["$variable", list, body]')
    loop, variable = _LOOPS[name], operands[0][1:]
    source, body = _operands(name, operands[1:], loop.operands)

    def run(scope: Scope) -> Any:
        items = source.run(scope)
        return loop.apply(items, [body.run(scope | {variable: item}) for item in items])

    return _Term(loop.result, source.names | (body.names - {variable}), run)
