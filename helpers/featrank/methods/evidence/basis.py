"""Features as a few smooth columns each, in which one can be regressed on others."""

import numpy as np

from featrank.data.bins import Bins

# Knots, in normal scores, at which a number's line may bend.
_KNOTS = (0.0, -1.0, 1.0, -2.0, 2.0)
# Each knot or level needs about this many rows to be worth its column.
_ROWS_PER_KNOT = 150
_MOST_LEVELS = 40


def essence(bins: Bins) -> np.ndarray:
    """What a feature is, as functions of its bin whose variances sum to 1."""
    if bins.is_category:
        values = bins.level_dummies(_MOST_LEVELS)
    else:
        values = np.column_stack([bins.scores, np.arange(len(bins.shares)) == len(bins.shares) - 1])
    values = values - bins.shares @ values
    values = values[:, bins.shares @ values**2 > 1e-12]
    return values / np.sqrt((bins.shares @ values**2).sum() or 1)


def span(bins: Bins) -> np.ndarray:
    """What can be told from a feature, as orthonormal functions of its bin."""
    if bins.is_category:
        return bins.standard(bins.level_dummies(_MOST_LEVELS))
    knots = _KNOTS[: 1 + 2 * (len(bins.codes) // (3 * _ROWS_PER_KNOT))]
    return bins.standard(np.column_stack([essence(bins), *(np.abs(bins.scores - knot) for knot in knots)]))


def at_rows(functions: list[np.ndarray], bins: list[Bins], rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's functions evaluated at `rows` and centred (columns × rows), and which feature owns each column."""
    values = np.vstack(
        [each.T.astype(np.float32).take(of.codes[rows], axis=1) for each, of in zip(functions, bins, strict=True)]
    )
    values -= values.mean(axis=1, keepdims=True)
    return values, np.repeat(np.arange(len(bins)), [each.shape[1] for each in functions])
