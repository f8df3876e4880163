"""How figures are written. The text is ASCII, so that any terminal or pipe can take it."""

import math
from collections.abc import Mapping
from typing import Any

Estimate = Mapping[str, Any]  # a summary's, or one read from a stored file

UNKNOWN = "-"
AXIS_NAMES = {
    "calls": "calls",
    "tokens": "tokens",
    "seconds": "seconds",
    "wall_seconds": "real seconds",
    "usd": "dollars",
    "joules": "joules",
    "flops": "FLOPs",
}


def fixed(value: float | None, signed: bool = False) -> str:
    if value is None:
        return UNKNOWN
    return f"{value:+z.3f}" if signed and round(value, 3) else f"{value:z.3f}"


def point(estimate: Estimate | None, signed: bool = False) -> str:
    return fixed(estimate["mean"] if estimate else None, signed)


def span(estimate: Estimate) -> str:
    return f"{fixed(estimate['low'])} to {fixed(estimate['high'])}"


def bracketed(estimate: Estimate | None, signed: bool = False) -> str:
    if not estimate:
        return UNKNOWN
    return f"{point(estimate, signed)} [{fixed(estimate['low'])}, {fixed(estimate['high'])}]"


def amount(value: float | None) -> str:
    """Three significant figures, or the whole number where that is longer."""
    if value is None:
        return UNKNOWN
    if value == 0:
        return "0"
    if not 1e-6 <= abs(value) < 1e9:
        return f"{value:.2e}"
    decimals = 0 if value == int(value) else max(0, 2 - math.floor(math.log10(abs(value))))
    return f"{value:,.{decimals}f}"


def signed_amount(value: float | None) -> str:
    value = value and round(value, 12)  # a difference of equal sums can leave a remainder
    return f"+{amount(value)}" if value and value > 0 else amount(value)


def amounts(estimate: Estimate | None) -> str:
    if not estimate:
        return UNKNOWN
    return f"{amount(estimate['mean'])} [{amount(estimate['low'])}, {amount(estimate['high'])}]"


def count(value: int | None) -> str:
    return UNKNOWN if value is None else f"{value:,}"


def percent(value: float | None) -> str:
    """Never rounds a part to none or to all."""
    if value is None:
        return UNKNOWN
    return "<1%" if 0 < value < 0.01 else ">99%" if 0.99 < value < 1 else f"{value:.0%}"


def p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else fixed(value)


def trials_shown(dearest: float, axis: str) -> int:
    """Costs under a cent are given for 1,000 trials."""
    return 1000 if axis == "usd" and dearest < 0.01 else 1
