"""The calculator tool: exact arithmetic on fractions. The expression is walked as a tree, and never executed."""

import ast
import math
import operator
from collections.abc import Callable
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any

MAX_CHARACTERS = 2000
MAX_BITS = 12_000  # about 3,600 digits


class CalculatorError(Exception):
    pass


def calculate(expression: str) -> str:
    if len(expression) > MAX_CHARACTERS:
        raise CalculatorError(f"the expression is over {MAX_CHARACTERS} characters")
    source = expression.strip().replace("^", "**").replace("×", "*").replace("÷", "/").replace("−", "-")
    try:
        value = _value(ast.parse(source, mode="eval").body, source)
    except ZeroDivisionError:
        raise CalculatorError("division by zero") from None
    except (SyntaxError, RecursionError, MemoryError):
        raise CalculatorError("that is not an arithmetic expression") from None
    except (ValueError, TypeError, ArithmeticError):
        raise CalculatorError("an argument is missing or out of range") from None
    if value.denominator == 1:
        return str(value)
    return f"{value} (about {Context(prec=15).divide(Decimal(value.numerator), Decimal(value.denominator))})"


def _whole(value: Fraction) -> int:
    if value.denominator != 1:
        raise CalculatorError("a whole number is needed there")
    return value.numerator


def _refuse_over(bits: int) -> None:
    """Called before costly work, with a lower bound on its result's size."""
    if bits > MAX_BITS:
        raise CalculatorError("the result is too large; for a remainder, use pow(base, exponent, modulus)")


def _power(base: Fraction, exponent: Fraction, modulus: Fraction | None = None) -> Fraction | int:
    if modulus is not None:
        if _size(modulus) > 2048:
            raise CalculatorError("the modulus is too large")
        return pow(_whole(base), _whole(exponent), _whole(modulus))
    _refuse_over((_size(base) - 1) * abs(_whole(exponent)))
    return base ** _whole(exponent)


def _square_root(value: Fraction) -> Fraction:
    root = Fraction(math.isqrt(value.numerator), math.isqrt(value.denominator))
    if root * root != value:
        raise CalculatorError("that root is irrational; isqrt gives the whole part of a root")
    return root


def _factorial(n: int) -> int:
    _refuse_over(n)
    return math.factorial(n)


def _comb(n: int, k: int) -> int:
    if 0 <= k <= n and (fewer := min(k, n - k)):
        _refuse_over(fewer * max(1, (n // fewer).bit_length() - 1))
    return math.comb(n, k)


def _perm(n: int, k: int) -> int:
    return _comb(n, k) * _factorial(k)


def _on_whole_numbers(function: Callable[..., int]) -> Callable[..., int]:
    return lambda *values: function(*map(_whole, values))


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "min": min,
    "max": max,
    "floor": math.floor,
    "ceil": math.ceil,
    "pow": _power,
    "sqrt": _square_root,
    "isqrt": _on_whole_numbers(math.isqrt),
    "gcd": _on_whole_numbers(math.gcd),
    "lcm": _on_whole_numbers(math.lcm),
    "factorial": _on_whole_numbers(_factorial),
    "comb": _on_whole_numbers(_comb),
    "perm": _on_whole_numbers(_perm),
}


def _size(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def _value(node: ast.expr, source: str) -> Fraction:
    match node:
        case ast.Constant(value=int() as whole) if not isinstance(whole, bool):
            result: Any = whole
        case ast.Constant(value=float()):
            result = Decimal(ast.get_source_segment(source, node) or "")  # from the digits: 0.1 is one tenth
            _refuse_over(abs(result.adjusted()))
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            result = _OPERATORS[type(op)](_value(operand, source))
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            result = _OPERATORS[type(op)](_value(left, source), _value(right, source))
        case ast.Call(ast.Name(name), arguments, []) if name in FUNCTIONS:
            result = FUNCTIONS[name](*(_value(argument, source) for argument in arguments))
        case _:
            raise CalculatorError(f"use only numbers, + - * / // % ** and the functions {', '.join(FUNCTIONS)}")
    value = Fraction(result)
    _refuse_over(_size(value))
    return value
