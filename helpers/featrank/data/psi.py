"""The population stability index, and its bins: a number's deciles in the earlier rows, or a category's levels."""

import numpy as np

from featrank.data.feature import Feature

DECILES = 10
# A category's levels go into at most this many groups.
LEVEL_GROUPS = 20
# A bin with an empty cell gets this much of a row of the rarer side, and the same share of the other side.
EMPTY_CELL_ROWS = 0.5


def stability_index(shares: np.ndarray, rows: float | np.ndarray) -> np.ndarray:
    """Of two sides' `shares`, with the bins on the last axis. The smaller side has so many `rows`."""
    return np.asarray(((shares[1] - shares[0]) * log_ratio(shares, EMPTY_CELL_ROWS / rows)).sum(axis=-1))


def psi_of(feature: Feature, values: np.ndarray, is_new: np.ndarray, weights: np.ndarray) -> float:
    """Each code, and the missing values, have a bin of their own. It is 0 if a side has no rows."""
    apart = [*(values == code for code in feature.codes), np.isnan(values)]
    plain = ~np.logical_or.reduce(apart)
    if feature.levels:
        levels = np.where(plain, values, 0).astype(int)
        bins = runs(np.bincount(levels[plain], minlength=len(feature.levels)), LEVEL_GROUPS)[levels]
    else:
        bins = np.searchsorted(np.unique(even_cuts(np.sort(values[plain & ~is_new]), DECILES)), values)
    bins = np.select(apart, list(bins.max(initial=0) + 1 + np.arange(len(apart))), bins)
    if not (rows := min(is_new.sum(), (~is_new).sum())):
        return 0.0
    mass = np.bincount(2 * bins + is_new, weights, 2 * bins.max() + 2).reshape(-1, 2).T
    return float(stability_index(mass / mass.sum(axis=1, keepdims=True), rows))


def log_ratio(shares: np.ndarray, padding: float | np.ndarray) -> np.ndarray:
    """ln(shares[1] / shares[0]). Padding both sides alike keeps it finite, and keeps its sign."""
    padded = shares + padding * ((shares[0] <= 0) | (shares[1] <= 0))
    return np.log(padded[1] / padded[0])


def runs(rows: np.ndarray, most: int) -> np.ndarray:
    """Number neighbours alike, so that at most `most` runs with about as many rows each are left."""
    if len(rows) <= most:
        return np.arange(len(rows))
    middles = (np.cumsum(rows) - rows / 2) / (rows.sum() + 1)
    return np.unique((middles * most).astype(int), return_inverse=True)[1]


def even_cuts(ordered: np.ndarray, count: int) -> np.ndarray:
    """The upper ends of about `count` equal slots. A value that would fill one gets a slot to itself."""
    if np.count_nonzero(ordered[1:] != ordered[:-1]) < count:
        ends = alone = np.unique(ordered)
    else:
        ends = ordered[np.arange(1, count) * len(ordered) // count - 1]
        rows = np.searchsorted(ordered, ends, "right") - np.searchsorted(ordered, ends)
        alone = ends[rows > max(1, len(ordered) / count)]
    return np.append(ends, np.nextafter(alone, np.float32(-np.inf)))
