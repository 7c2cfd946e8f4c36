"""A factor's quantiles within each period: the target in each, and how fast their members change."""

import numpy as np

from featrank.compiled import kernel
from featrank.design.panel import AMBIGUOUS
from featrank.design.periods import MIN_PERIOD_ROWS

QUANTILES = 5
TOP, NONE = QUANTILES - 1, -1


@kernel
def quantile_means(
    ranks: np.ndarray, y: np.ndarray, weights: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's quantile, and for each period and quantile the mean target less that of all the period's quantiles.

    The quantiles are those of `pandas.qcut`, which keeps ties together. Where ties are too many for it, they go by
    their mean rank, and the lowest and highest values are always the bottom and the top.
    """
    quantiles, means = np.full(len(ranks), NONE, np.int8), np.full((len(starts) - 1, QUANTILES), np.nan)
    widest = np.diff(starts).max()
    tied, quantile_of = np.empty(widest, np.int32), np.empty(widest, np.int8)
    for period in range(len(starts) - 1):
        first, end = np.uint64(starts[period]), np.uint64(starts[period + 1])
        count = 0
        tied[: starts[period + 1] - starts[period]] = 0
        for row in range(first, end):
            if not np.isnan(ranks[row]):
                tied[np.uint32(ranks[row])] += 1
                count += 1
        if count < MIN_PERIOD_ROWS or tied[(count - 1) // 2] == count:
            continue
        low, last, quantile = 0, count - 1, 0
        for slot in range(count):
            if tied[slot]:
                high = low + tied[slot] - 1
                while low * QUANTILES > (quantile + 1) * last:
                    quantile += 1
                spans_two_edges = high * QUANTILES >= (quantile + 2) * last
                middle = (low + high) * QUANTILES // (2 * last) if spans_two_edges else quantile
                quantile_of[slot] = 0 if low == 0 else TOP if high == last else middle
                low = high + 1
        sums, mass = np.zeros(QUANTILES), np.zeros(QUANTILES)
        for row in range(first, end):
            if not np.isnan(ranks[row]):
                quantiles[row] = quantile_of[np.uint32(ranks[row])]
                sums[np.uint8(quantiles[row])] += weights[row] * y[row]
                mass[np.uint8(quantiles[row])] += weights[row]
        overall = sums.sum() / mass.sum()
        for quantile in range(QUANTILES):
            means[period, quantile] = sums[quantile] / mass[quantile] - overall
    return quantiles, means


@kernel
def persistence(
    ranks: np.ndarray, quantiles: np.ndarray, earlier: np.ndarray, starts: np.ndarray, is_filled: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each filled period, the correlation of the assets' ranks with those of the one before, and the share of
    the top quantile that was not in it then. An asset that was absent counts as new."""
    autocorrelation, turnover = np.full(len(starts) - 1, np.nan), np.full(len(starts) - 1, np.nan)
    had_top = False
    for period in np.flatnonzero(is_filled):
        count = x = y = xx = yy = xy = 0.0
        members = stayed = 0
        for row in range(np.uint64(starts[period]), np.uint64(starts[period + 1])):
            before, is_top = earlier[row], quantiles[row] == TOP
            members += is_top & (before != AMBIGUOUS)
            if before >= 0:
                stayed += is_top & (quantiles[np.uint64(before)] == TOP)
                now, then = np.float64(ranks[row]), np.float64(ranks[np.uint64(before)])
                if not np.isnan(now + then):
                    count, x, y = count + 1, x + now, y + then
                    xx, yy, xy = xx + now * now, yy + then * then, xy + now * then
        variances = (xx - x * (x / count)) * (yy - y * (y / count))
        if count >= MIN_PERIOD_ROWS and variances > 0:
            autocorrelation[period] = (xy - x * (y / count)) / np.sqrt(variances)
        if members and had_top:
            turnover[period] = 1 - stayed / members
        had_top = members > 0
    return autocorrelation, turnover
