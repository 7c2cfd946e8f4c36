"""The rank IC: a feature's mean rank correlation with the target within periods."""

import numpy as np
import pandas as pd
from scipy import special

from featrank.compiled import kernel
from featrank.data.dataset import Dataset
from featrank.design import MIN_UNITS, Design
from featrank.design.partitions import Clusters, dense
from featrank.design.uncertainty import spread
from featrank.threads import in_parallel


def rank_ic(data: Dataset, seed: int) -> pd.DataFrame:
    """The mean, its standard error and a p-value for each feature; NaN for one with no order within periods."""
    assert data.time is not None
    order = np.argsort(data.time, kind="stable")
    period = dense(data.time)[order]
    starts = np.append(0, np.cumsum(np.bincount(period)))
    y, weights = data.y[order], data.weights[order]
    ways = [Clusters(way.codes[order], way.ordered) for way in Design(data, seed).clusterings]
    ways = [way for way in ways if way.ordered or way.count >= MIN_UNITS]

    def of_feature(column: int) -> tuple[float, float, float]:
        if len(data.features[column].levels) > 2:
            return np.nan, np.nan, np.nan
        parts = correlation_parts(data.X[order, column], y, weights, starts)
        counted = ~np.isnan(parts)
        periods = np.bincount(period, counted) > 0
        if periods.sum() < 3:
            return np.nan, np.nan, np.nan
        # Each row's part of the mean, beside the part that it would have if every row did as well.
        parts = np.nan_to_num(parts) / periods.sum()
        fair = counted / np.maximum(np.bincount(period, counted), 1)[period] / periods.sum()
        mean = parts.sum()
        errors, p_values = [], []
        for way in ways:
            deviations = np.bincount(way.codes, parts - mean * fair)[np.bincount(way.codes, fair) > 0]
            errors.append(np.sqrt(spread(deviations, way.ordered)) if len(deviations) > 1 else np.inf)
            p_values.append(2 * special.stdtr(max(len(deviations) - 1, 1), -abs(mean) / max(errors[-1], 1e-12)))
        by_chance = 2 * special.ndtr(-abs(mean) / np.sqrt((fair**2).sum()))
        return mean, float(max(errors)), max(*p_values, by_chance)

    return pd.DataFrame(
        in_parallel(of_feature, range(len(data.features))), data.index, ["rank_ic", "rank_ic_se", "p_value"]
    )


@kernel
def correlation_parts(x: np.ndarray, y: np.ndarray, weights: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each row's term in its period's Spearman correlation; NaN where the row or the period has none."""
    parts = np.full(len(x), np.nan)
    for period in range(len(starts) - 1):
        rows = starts[period] + np.flatnonzero(~np.isnan(x[starts[period] : starts[period + 1]]))
        if len(rows) >= 3:
            mass = weights[rows]
            across, up = _centred_ranks(x[rows].astype(np.float64), mass), _centred_ranks(y[rows], mass)
            scale = np.sqrt((mass * across**2).sum() * (mass * up**2).sum())
            if scale > 1e-9:
                parts[rows] = mass * across * up / scale
    return parts


@kernel
def _centred_ranks(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    order, ranks = np.argsort(values), np.empty(len(values))
    first = 0
    while first < len(values):
        last = first
        while last + 1 < len(values) and values[order[last + 1]] == values[order[first]]:
            last += 1
        for tied in range(first, last + 1):
            ranks[order[tied]] = (first + last) / 2
        first = last + 1
    return ranks - (weights * ranks).sum() / weights.sum()
