"""Which attributes of a RAVEN problem's missing panel its rules determine.

The generator draws some attributes at random, and now and then two rules fit the shown panels and disagree
about the last. Neither can be reasoned out, so neither is scored.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from ipm.extensions.puzzles.raven_files import SCALES, PanelPart

Value = frozenset[int]  # the slots that are taken, or the distinct levels of an attribute in a panel
Next = Callable[[Value, Value], Value | None]  # a row's third value from its first two; None if they break the rule

_STEPS = (-2, -1, 1, 2)


def determined(component: PanelPart) -> tuple[dict[str, Value], bool]:
    """The missing panel's determined attributes, and whether that panel obeys all of its own stated rules."""
    values = _values(component)
    predicted = {"positions": _predictions(values["positions"], _position_rules(component.slots))}
    for attribute, (least, greatest) in {"number": (1, component.slots), **SCALES}.items():
        found = _predictions(values[attribute], _level_rules(arithmetic=attribute != "type"))
        predicted[attribute] = {value for value in found if least <= min(value) <= max(value) <= greatest}
    # A rule that explains every position is far stronger evidence than one that explains only their number.
    if predicted["positions"]:
        predicted["number"] = {frozenset([len(slots)]) for slots in predicted["positions"]}
    governed = {attribute: values[attribute][-1] for attribute in _governed(component)}
    return (
        {attribute: value for attribute, value in governed.items() if predicted[attribute] == {value}},
        all(value in predicted[attribute] for attribute, value in governed.items()),
    )


def _values(component: PanelPart) -> dict[str, list[Value]]:
    panels = component.panels
    return {
        "number": [frozenset([len(panel)]) for panel in panels],
        "positions": [frozenset(shape.slot for shape in panel) for panel in panels],
        **{name: [frozenset(getattr(shape, name) for shape in panel) for panel in panels] for name in SCALES},
    }


def _governed(component: PanelPart) -> Iterator[str]:
    rules = component.rules
    if component.slots > 1:
        yield "number"
        if "Number" not in rules:
            yield "positions"
    # Where the number changes, shapes that need not be alike are drawn afresh, whatever `Constant` says.
    redrawn = not component.uniform and ("Number" in rules or rules.get("Position") == "Arithmetic")
    yield from (name for name in SCALES if not (redrawn and rules[name.capitalize()] == "Constant"))


def _predictions(values: Sequence[Value], rules: Sequence[Next]) -> set[Value]:
    first, second, last = values[0:3], values[3:6], values[6:8]
    found = {rule(*last) for rule in rules if all(rule(row[0], row[1]) == row[2] for row in (first, second))}
    three = set(first)
    if len(three) == 3 and three == set(second) and len(left := three - set(last)) == 1:
        found |= left
    return {value for value in found if value}


def _position_rules(slots: int) -> list[Next]:
    def moved(step: int, taken: Value) -> Value:
        return frozenset((slot - 1 + step) % slots + 1 for slot in taken)

    steps = [partial(_progression, partial(moved, step)) for step in (0, *_STEPS)]
    return [*steps, frozenset.union, frozenset.difference]


def _level_rules(arithmetic: bool) -> list[Next]:
    def raised(step: int, levels: Value) -> Value:
        return frozenset(level + step for level in levels)

    def combined(sign: int, first: Value, second: Value) -> Value | None:
        return raised(sign * min(second), first) if len(first) == len(second) == 1 else None

    steps = [partial(_progression, partial(raised, step)) for step in (0, *_STEPS)]
    return [*steps, *(partial(combined, sign) for sign in (1, -1) if arithmetic)]


def _progression(advance: Callable[[Value], Value], first: Value, second: Value) -> Value | None:
    return advance(second) if advance(first) == second else None
