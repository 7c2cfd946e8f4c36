"""The ways to look at rows so that what ties them together cannot pass for an effect."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from featrank.data.dataset import Dataset
from featrank.design import MIN_UNITS, Design, row_clusters
from featrank.design.partitions import Clusters, dense

# A period holds “many rows” from this mean size.
MANY_ROWS = 5
# Rarer classes than the commonest this many are tested together.
_MOST_CLASSES = 20

Projection = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Lens:
    """The part of a column that is compared with the target, and the clusters that are independent in it."""

    project: Projection
    clusters: Clusters


def lenses(data: Dataset, seed: int) -> list[Lens]:
    """The lenses on rows, the one that sees the most first. Differences between groups are tested apart."""
    weights = data.weights
    if data.time is None and data.group is None:
        return [Lens(lambda values: values - weights @ values / len(values), row_clusters(len(data), seed))]
    by_group = row_clusters(len(data), seed)
    within_groups: Projection = np.asarray
    if data.group is not None:
        group = dense(data.group)
        within_groups = _less(level_means(group, weights))
        if group.max() + 1 >= 2 * MIN_UNITS:
            by_group = Design(data, seed).group_clusters
    if data.time is None:
        return [Lens(within_groups, by_group)]
    period, blocks = dense(data.time), Design(data, 0).time_clusters
    detrended = _less(_trends(blocks.codes, period, weights))
    if not has_many_rows_per_period(data):
        return [Lens(lambda values: detrended(within_groups(values)), blocks)]
    means = level_means(period, weights)
    return [
        Lens(
            lambda values: _less(means)(within_groups(values)),
            blocks if period.max() + 1 >= MIN_UNITS else by_group,
        ),
        Lens(lambda values: detrended(means(within_groups(values))), blocks),
    ]


def without_time(data: Dataset, values: np.ndarray) -> np.ndarray:
    """Take out what a column owes to the date, so that groups which lived at different times compare fairly."""
    if data.time is None:
        return values
    blocks = Design(data, 0).time_clusters.codes
    return values - _trends(blocks, dense(data.time), data.weights)(values)


def has_many_rows_per_period(data: Dataset) -> bool:
    return data.time is not None and len(data) >= MANY_ROWS * len(np.unique(data.time))


def level_means(codes: np.ndarray, weights: np.ndarray) -> Projection:
    mass = np.bincount(codes, weights)
    return lambda values: (np.bincount(codes, weights * values) / mass)[codes]


def _trends(blocks: np.ndarray, period: np.ndarray, weights: np.ndarray) -> Projection:
    """A straight line in time within each block. What is left of two unrelated random walks is independent
    from block to block, which the walks themselves are not."""
    means = level_means(blocks, weights)
    offset = period - means(period)
    slope_of_one = offset / np.maximum(means(offset**2), 1e-9)
    return lambda values: means(values) + slope_of_one * means(offset * values)


def _less(fitted: Projection) -> Projection:
    return lambda values: values - fitted(values)


def target_scores(data: Dataset) -> np.ndarray:
    """The target as columns to test against: normal scores, which tame heavy tails, or class indicators."""
    if not data.target.classes:
        return special.ndtri((stats.rankdata(data.y) - 0.5) / len(data))[:, None]
    commonest = np.argsort(-np.bincount(data.y.astype(int)), kind="stable")
    return (data.y[:, None] == commonest[: min(_MOST_CLASSES, len(commonest) - 1)]).astype(float)


def each_column(project: Projection, values: np.ndarray) -> np.ndarray:
    return np.column_stack([project(column) for column in values.T])


def whitened(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted scores, made orthonormal: their sum against any column of variance 1 has variance 1 by chance."""
    weighted = scores * weights[:, None]
    sizes, axes = np.linalg.eigh(weighted.T @ weighted)
    real = sizes > 1e-12 * len(scores)
    return weighted @ (axes[:, real] / np.sqrt(sizes[real]))
