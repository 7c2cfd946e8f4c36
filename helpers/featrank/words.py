"""How numbers are written in messages and reports."""

import decimal
import math
from collections.abc import Sequence

from babel import Locale
from babel.numbers import format_decimal

# English and Chinese write digits alike.
_DIGITS = Locale("en")
# Babel would round as the caller's program has set `decimal` to.
_ROUNDING = decimal.Context(prec=28, rounding=decimal.ROUND_HALF_EVEN, traps=[])


def number(value: float, digits: int = 3) -> str:
    """About `digits` significant digits, with an exponent only for the very large and the very small."""
    if not math.isfinite(value):
        return "–"
    size = abs(value)
    if value == round(value) and size < 1e9:
        text = f"{round(value):,}"
    elif 1e-4 <= size < 1e7:
        decimals = max(0, digits - 1 - math.floor(math.log10(size)))
        with decimal.localcontext(_ROUNDING):
            text = format_decimal(float(value), f"#,##0.{'0' * decimals}".rstrip("."), _DIGITS)
    else:
        text = f"{value:.{digits - 1}e}"
    return text.replace("-", "−")


def digits_apart(values: Sequence[float], least: int) -> int:
    """The fewest digits with which values that differ are written apart. Past the seventh they are rounding."""
    return next((k for k in range(least, 8) if len({number(value, k) for value in values}) == len(values)), least)


def percent(share: float) -> str:
    return f"{100 * share:.{0 if 0.095 <= abs(share) <= 0.985 or share in (0, 1) else 1}f}%".replace("-", "−")
