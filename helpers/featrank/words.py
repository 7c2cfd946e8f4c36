"""How numbers and lists of names are written in messages and reports."""

import math
from collections.abc import Iterable

from babel import Locale
from babel.numbers import format_decimal

# English and Chinese write digits alike.
_DIGITS = Locale("en")


def listed(names: Iterable[object], most: int = 5) -> str:
    """“a”, “b” and “c”; past `most` names, the rest are counted."""
    return joined([f"“{name}”" for name in names], most)


def joined(parts: list[str], most: int = 5) -> str:
    if len(parts) > most:
        parts = [*parts[:most], f"{len(parts) - most:,} more"]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def number(value: float, digits: int = 3) -> str:
    """About `digits` significant digits, with an exponent only for the very large and the very small."""
    if not math.isfinite(value):
        return "–"
    size = abs(value)
    if value == round(value) and size < 1e9:
        text = format_decimal(round(value), locale=_DIGITS)
    elif 1e-4 <= size < 1e7:
        decimals = max(0, digits - 1 - math.floor(math.log10(size)))
        text = format_decimal(float(value), f"#,##0.{'0' * decimals}".rstrip("."), _DIGITS)
    else:
        text = f"{value:.{digits - 1}e}"
    return text.replace("-", "−")


def percent(share: float) -> str:
    return f"{100 * share:.{0 if 0.095 <= abs(share) <= 0.985 or share in (0, 1) else 1}f}%".replace("-", "−")
