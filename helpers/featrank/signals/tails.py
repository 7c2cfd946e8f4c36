"""Whether a few extreme values of the target would decide any sum of squares."""

import numpy as np

from featrank.data.dataset import Dataset

# A normal target has a kurtosis of 3, and an exponential one of 9.
_HEAVY_KURTOSIS = 10
# A variance's standard error is about √(kurtosis / rows) of it. Past this, it swamps what a feature adds.
_MOST_RELATIVE_ERROR = 0.1
# The usual share to take as a tail, at each end.
_TAIL = 0.05


def has_heavy_tails(data: Dataset) -> bool:
    if data.target.classes or not np.ptp(data.y):
        return False
    squares = (data.y - data.y.mean(dtype=float)) ** 2
    kurtosis = np.mean((squares / squares.mean()) ** 2)
    return bool(kurtosis > max(_HEAVY_KURTOSIS, _MOST_RELATIVE_ERROR**2 * len(data)))


def winsorised(values: np.ndarray) -> np.ndarray:
    return values.clip(*np.quantile(values, [_TAIL, 1 - _TAIL]))
