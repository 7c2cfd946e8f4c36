"""Which units of a wide table are worth a full test: Fan and Lv's (2008) iterated sure independence screening."""

from collections.abc import Callable

import numpy as np

from featrank.compiled import kernel
from featrank.data.bins import Bins
from featrank.signals.conditional import ConditionalTest

# Full tests are the search's main cost, so a step makes this many at most. The screen is done anew at each step.
POOL = 120


def most_promising(units: list[int], test: Callable[[], ConditionalTest]) -> list[int]:
    """Those of `units` that go best with what the `test`'s given features leave of the target."""
    if len(units) <= POOL:
        return units
    return sorted(units[k] for k in np.argsort(promise(units, test()), kind="stable")[-POOL:])


def promise(units: list[int], test: ConditionalTest) -> np.ndarray:
    candidates, residuals = test.candidates, np.ascontiguousarray(test.whitened_residuals, float)
    return np.array([max(_chi_square(candidates.bins(j), residuals) for j in candidates.units[unit]) for unit in units])


def _chi_square(bins: Bins, residuals: np.ndarray) -> float:
    """Of a category's levels, or of a number's trend, square and being missing; less what chance gives."""
    sums = _sums_by_bin(bins.codes, residuals, len(bins.shares))
    filled = bins.shares > 0
    if bins.is_category:
        return float((sums[:, filled] ** 2 / bins.shares[filled]).sum() - 1.5 * len(sums) * (filled.sum() - 1))
    gaps = (sums[:, -1] ** 2).sum() / bins.shares[-1] if filled[-1] else 0
    return float(((sums @ bins.scores) ** 2).sum() + ((sums @ bins.scores**2) ** 2).sum() / 4 + gaps)


@kernel
def _sums_by_bin(codes: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """`np.bincount` for each row of `values`. That would copy the codes, and keep the other folds waiting."""
    sums = np.zeros((len(values), count))
    for k in range(len(values)):
        for row, code in enumerate(codes):
            sums[k, code] += values[k, row]
    return sums
