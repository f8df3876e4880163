import json
import re
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipm.errors import InputError
from ipm.scoring.rules import compile_rule, holds
from tests.support.needs import ROOT

# A rule, a value of x that meets it, and one that does not.
CASES = [
    ({"and": [{">": ["$x", 0]}, {"<": ["$x", 9]}]}, 1, 9),
    ({"or": [{"<": ["$x", 0]}, {">=": ["$x", 9]}]}, 9, 0),
    ({"not": ["$x"]}, False, True),
    ({"==": ["$x", "Red"]}, " RED\n", "rede"),
    ({"==": ["$x", [1, [2, 3]]]}, [1.0, [2, 3]], [1, [3, 2]]),
    ({"==": ["$x", {"data": {"a": 1, "b": "$y"}}]}, {"B": "$Y", "a": 1}, {"a": 1}),
    ({"!=": ["$x", 2]}, 3, 2.0),
    ({"<=": [1, "$x", 3]}, 3, 4),
    ({"==": [{"+": ["$x", 0.1, 0.2]}, 1]}, 0.7, 0.7000001),
    ({"==": [{"*": ["$x", 3, 2]}, 2]}, Fraction(1, 3), 0.3333333333333333),
    ({"==": [{"abs": [{"-": ["$x", 10**30]}]}, 1]}, 10**30 - 1, 10**30),
    ({"==": [{"mod": ["$x", 5]}, 4]}, -1, -4),
    ({"==": [{"len": ["$x"]}, 0]}, [], [0]),
    ({"==": [{"sum": ["$x"]}, 6]}, [1, 2, 3], [1, 2]),
    ({"==": [{"min": ["$x"]}, {"max": ["$x"]}]}, [2, 2], [2, 3]),
    ({"==": [{"count": ["$x", "a"]}, 2]}, ["a", "b", "A"], ["a"]),
    ({"==": [{"position": ["$x", "b"]}, 1]}, ["a", "b"], ["b", "a"]),
    ({"in": ["$x", {"range": [1, 3]}]}, 3, 1.5),
    ({"distinct": ["$x"]}, ["a", "b"], ["a", " A"]),
    ({"in": [["ann", 2], "$x"]}, [["bo", 1], ["Ann", 2]], [["ann", 1], ["bo", 2]]),
    ({"same_items": ["$x", [1, 1, 2]]}, [2, 1, 1], [2, 2, 1]),
    ({"==": [{"at": ["$x", 1, "Key"]}, 5]}, [{}, {"key": 5}], [{"key": 5}, {"key": 6}]),
    ({"==": [{"last": ["$x"]}, 2]}, [1, 2], [2, 1]),
    ({"==": [{"take": ["$x", 2]}, [1, 2]]}, [1, 2, 3], [1]),
    ({"==": [{"flatten": ["$x"]}, [1, 2, 3]]}, [[1], [], [2, 3]], [[3], [1, 2]]),
    ({"==": [{"neighbours": ["$x"]}, [[1, 2], [2, 3]]]}, [1, 2, 3], [1, 2]),
    ({"==": [{"columns": ["$x"]}, [[1, 3], [2, 4]]]}, [[1, 2], [3, 4]], [[1, 3], [2, 4]]),
    ({"all": ["$n", "$x", {">": ["$n", 0]}]}, [1, 2], [1, 0]),
    ({"any": ["$x", "$x", {">": ["$x", 0]}]}, [0, 1], []),
    ({"==": [{"each": ["$n", "$x", {"*": ["$n", 2]}]}, [2, 4]]}, [1, 2], [2, 4]),
    ({"==": [{"where": ["$n", "$x", {">": ["$n", 1]}]}, [2]]}, [1, 2], [2, 3]),
    ({"if": [{">": [{"len": ["$x"]}, 0]}, {"==": [{"at": ["$x", 0]}, 1]}, True]}, [], [2]),
]

COMPILED = [compile_rule(rule) for rule, _, _ in CASES]

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.fractions() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)


def operators():
    with pytest.raises(InputError) as error:
        compile_rule({"?": []})
    return str(error.value).partition("choose from: ")[2].split()


@pytest.mark.parametrize(("rule", "right", "wrong"), CASES)
def test_an_operator_tells_right_from_wrong(rule, right, wrong):
    assert holds(rule, {"x": right, "unused": None}) is True
    assert holds(rule, {"x": wrong}) is False
    assert holds({"not": [rule]}, {"x": wrong}) is True


def test_every_operator_is_tested_and_documented():
    page = (ROOT / "docs" / "packs.md").read_text(encoding="utf-8").split("## Constraint rules")[1]
    assert [name for name in operators() if f'"{name}":' not in json.dumps([case[0] for case in CASES])] == []
    assert [name for name in operators() if f"`{name}`" not in page] == []


def test_the_documented_example_accepts_its_own_solution_only():
    page = (ROOT / "docs" / "packs.md").read_text(encoding="utf-8").split("## Constraint rules")[1]
    key = json.loads(re.search(r"```json\n(.*?)```", page, re.DOTALL)[1])["key"]
    rules = [constraint["rule"] for constraint in key["constraints"]]
    assert [holds(rule, key["solution"]) for rule in rules] == [True, True, True]
    assert [holds(rule, {"snacks": ["cake", "bun"]}) for rule in rules] == [True, False, False]


@pytest.mark.parametrize(
    ("rule", "malformed"),
    [
        *((case[0], None) for case in CASES),
        ({"==": ["$x", 1]}, True),
        ({"==": ["$x", 1]}, "1"),
        ({"==": ["$x", [[1]]]}, [[True]]),
        ({"<": ["$x", 5]}, float("nan")),
        ({"<": ["$x", 5]}, float("-inf")),
        ({"in": ["a", "$x"]}, "abc"),
        ({"in": ["a", "$x"]}, [1, 2]),
        ({"distinct": ["$x"]}, [1, "1"]),
        ({"all": ["$n", "$x", {">": ["$n", 0]}]}, ""),
        ({"all": ["$n", "$x", {">": ["$n", 0]}]}, {}),
        ({"any": ["$n", "$x", {">": ["$n", 0]}]}, [1, "a"]),
        ({"or": [True, {">": ["$x", 0]}]}, "a"),
        ({"==": [{"at": [[1, 2], "$x"]}, 2]}, -1),
        ({"==": [{"at": [[1, 2], "$x"]}, 2]}, True),
        ({"==": [{"at": [[1, 2], "$x"]}, 2]}, 1.5),
        ({"==": [{"at": ["$x", "a"]}, 2]}, {"a": 2, "A": 3}),
        ({"==": [{"position": ["$x", 1]}, 0]}, [1, 1]),
        ({"==": [{"max": ["$x"]}, 0]}, []),
        ({"==": [{"mod": [4, "$x"]}, 0]}, 0),
        ({"distinct": [{"range": [0, "$x"]}]}, 10**12),
        ({"distinct": [{"columns": ["$x"]}]}, [[1, 2], [3]]),
    ],
)
def test_a_malformed_answer_meets_neither_a_rule_nor_its_opposite(rule, malformed):
    for answer in ({"x": malformed}, {}):
        assert holds(rule, answer) is False
        assert holds({"not": [rule]}, answer) is False


def test_text_compares_in_one_unicode_form():
    assert holds({"==": ["$x", "Caf\u00e9"]}, {"x": "cafe\u0301"})


def test_an_answer_nested_too_deeply_is_false():
    deep = []
    for _ in range(5000):
        deep = [deep]
    assert holds({"distinct": ["$x"]}, {"x": deep}) is False


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"=": ["$x", 1]}, "no operator"),
        ({"not": "$x"}, "put them in a list"),
        ({"not": ["$x", "$x"]}, "give it 1"),
        ({"<": ["$x"]}, "2 or more"),
        ({"<": ["$x", 1], ">": ["$x", 1]}, "2 keys"),
        ({"<": ["$x", "y"]}, "make it a number"),
        ({"==": [{"len": ["$x"]}, "3"]}, "different kinds"),
        ({"sum": ["$x"]}, "make it true or false"),
        ({"all": ["n", "$x", True]}, r"\$variable"),
        ({"all": ["$n", "$x", {"abs": ["$n"]}]}, "make it true or false"),
        ({"if": ["$x", 1, True]}, "make them alike"),
        ({"==": ["$x", {"at": [[1], 3]}]}, "own data"),
        ({"==": ["$x", None]}, "null"),
        ({"<": [1, 2]}, "does not look at the answer"),
        (True, "does not look at the answer"),
        ("x > 1", "make it true or false"),
    ],
)
def test_a_malformed_rule_is_refused_whatever_the_answer(rule, message):
    with pytest.raises(InputError, match=message):
        holds(rule, {})


@given(values)
def test_no_answer_raises(value):
    assert {test({"x": value}) for test in COMPILED} <= {True, False}


@given(
    st.recursive(
        st.sampled_from(["$x", "$y", 0, 1, 2.5, "a", True, None]),
        lambda inner: (
            st.lists(inner, max_size=3)
            | st.builds(
                lambda name, operands: {name: operands}, st.sampled_from(operators()), st.lists(inner, max_size=3)
            )
        ),
        max_leaves=6,
    ),
    values,
)
def test_any_rule_is_refused_or_gives_a_verdict(expression, value):
    try:
        test = compile_rule({"==": [expression, "$x"]})
    except InputError:
        return
    assert test({"x": value, "y": [1, 2]}) in (True, False)
