"""One way to write all the numbers of a column, so that their digits line up."""

import math
from collections.abc import Callable

import numpy as np

# Outside these sizes, a column's largest value is easier to read with an exponent.
_PLAIN_FROM, _PLAIN_BELOW = 1e-4, 1e12


def number_format(values: np.ndarray) -> Callable[[float], str]:
    """Three digits for the largest value, and one more if the typical value would otherwise have fewer than two."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    if len(sizes) and not _PLAIN_FROM <= sizes.max() < _PLAIN_BELOW:
        return lambda value: f"{value:z.2e}".replace("-", "−")
    if not (sizes % 1).any():
        return _fixed(values, 0)
    largest, typical = (math.floor(math.log10(size)) for size in (sizes.max(), np.median(sizes)))
    # Beside thousands, decimals for the small values cost little room.
    return _fixed(values, max(2 - largest, min(1 - typical, max(3 - largest, 3)), 0))


def percent_format(shares: np.ndarray) -> Callable[[float], str]:
    write = _fixed(shares, 1)
    return lambda share: write(100 * share) + "%"


def chance_format(chance: float) -> str:
    """A p-value or a q-value. Far below a thousandth, its digits rest on the test's assumptions alone."""
    return "<0.001" if chance < 0.001 else f"{chance:.3f}"


def _fixed(values: np.ndarray, decimals: int) -> Callable[[float], str]:
    """Where no value is negative, zero means none at all, so a value that would round to it is shown as a bound."""
    step, signed = 10.0**-decimals, (values < 0).any()

    def write(value: float) -> str:
        if value > 0 and not signed and not round(value, decimals):
            return f"<{step:.{decimals}f}"
        return f"{value:z,.{decimals}f}".replace("-", "−")

    return write
