from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipm.agents.tools.calculator import CalculatorError, calculate


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("0.1 + 0.2", "3/10 (about 0.3)"),
        ("2^64 + 1", "18446744073709551617"),
        ("-7 // 2 + 7 % 4", "-1"),
        ("pow(3, 10**18, 1000)", "1"),
        ("comb(15, 5) × factorial(3)", "18018"),
        ("sqrt(9/4)", "3/2 (about 1.5)"),
        ("1e400 / 1e399", "10"),
        ("1 ** 10**100", "1"),
    ],
)
def test_arithmetic_is_exact(expression, result):
    assert calculate(expression) == result


@pytest.mark.parametrize(
    "expression",
    [
        "1/0",
        "9**9**9",
        "factorial(10**9)",
        "comb(10**9, 10**8)",
        "1e999999999",
        "sqrt(2)",
        "2**0.5",
        "x",
        "",
        "True",
        "__import__('os')",
        "(1).real",
        "[1][0]",
        "min()",
        "1,234",
        "(" * 900 + "1" + ")" * 900,
        "-" * 1900 + "1",
        "\0",
    ],
)
def test_anything_else_is_refused(expression):
    with pytest.raises(CalculatorError):
        calculate(expression)


@given(st.integers(), st.integers(), st.integers(min_value=1))
def test_it_agrees_with_fractions(a, b, c):
    assert Fraction(calculate(f"{a} - ({b}) / {c}").split()[0]) == a - Fraction(b, c)


@given(st.text("0123456789+-*/%^()., epowgcdsqrt", max_size=30))
def test_no_text_raises_anything_else(text):
    try:
        assert Fraction(calculate(text).split()[0]) is not None
    except CalculatorError as error:
        assert str(error)
