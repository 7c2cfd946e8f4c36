"""Error strata, as in the analysis of variance: the comparisons of rows in which each test is made apart.

Within a stratum, what ties rows together has been taken out, so that it cannot pass for an effect.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from featrank.data.dataset import Dataset
from featrank.design import MIN_UNITS, Design, row_clusters
from featrank.design.partitions import Clusters
from featrank.signals.nuisances import LevelMeans, Mean, Trends, between_rows

# A column with less than this share of its variance in a stratum has only rounding errors there.
MIN_SHARE = 1e-3
# A stratum that holds anything gets at least about this share of the error budget: an effect may lie there alone.
_MIN_BUDGET = 0.1
# Each class costs degrees of freedom, so those rarer than the commonest this many are tested together.
_MOST_CLASSES = 20

Projection = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Stratum:
    project: Projection  # a column → its part in this stratum
    clusters: Clusters  # of the units
    # Between groups or periods, each row's unit: its rows share one value. None where each row is a unit.
    unit: np.ndarray | None = None
    # The part of a column that can meet a partner's part in this stratum. None where that is the whole column.
    interacting: Projection | None = None

    @property
    def between_groups(self) -> bool:
        return self.unit is not None and not self.clusters.ordered

    def for_products(self, columns: np.ndarray) -> np.ndarray:
        """A trait of the group or of the day can change a slope within it, but a slow drift must not seem to."""
        if self.interacting is None:
            return columns
        parts = np.empty_like(columns)
        for part, column in zip(parts, columns, strict=True):
            part[:] = self.interacting(column)
        return parts

    def of(self, columns: np.ndarray) -> np.ndarray:
        """The part of `columns` (columns × rows) in this stratum, with a value for each unit."""
        parts = np.empty((len(columns), len(self.clusters.codes)), columns.dtype)
        for part, column in zip(parts, columns, strict=True):
            part[:] = self.means(self.project(column))
        return parts

    def means(self, per_row: np.ndarray) -> np.ndarray:
        return per_row if self.unit is None else np.bincount(self.unit, per_row) / np.bincount(self.unit)

    @property
    def clusters_of_rows(self) -> Clusters:
        return self.clusters if self.unit is None else Clusters(self.clusters.codes[self.unit], self.clusters.ordered)


def strata(design: Design) -> list[Stratum]:
    """Between rows first; then between periods, in a panel; then between groups."""
    weights, period, group, blocks = design.data.weights, design.period, design.group, design.time_clusters
    first, *rest = between_rows(weights, group, period, None if blocks is None or design.is_panel else blocks.codes)
    within_groups = first.removed
    within: Projection = lambda values: rest[0].removed(within_groups(values))  # noqa: E731
    detrended = (Mean(weights) if period is None or blocks is None else Trends(blocks.codes, period, weights)).removed
    steady: Projection = lambda values: detrended(within_groups(values))  # noqa: E731
    by_group, interacting = design.group_clusters, None
    if by_group is None or by_group.count < 2 * MIN_UNITS:
        by_group, interacting = design.row_clusters, None if group is None else within_groups
    if period is None or blocks is None:
        found = [Stratum(within_groups, by_group, interacting=interacting)]
    elif not design.is_panel:
        found = [Stratum(within, blocks, interacting=within)]
    else:
        period_means = LevelMeans(period, weights)
        block_of_period = blocks.codes[np.unique(period, return_index=True)[1]]
        is_long = period.max() + 1 >= MIN_UNITS
        found = [
            Stratum(within, blocks if is_long else by_group, interacting=steady if is_long else within),
            Stratum(
                lambda values: detrended(period_means(within_groups(values))), Clusters(block_of_period, True), period
            ),
        ]
    if group is not None:
        # Without what they owe to the date, groups that lived at different times compare fairly.
        group_means = LevelMeans(group, weights)
        found.append(
            Stratum(lambda values: group_means(detrended(values)), row_clusters(group.max() + 1, design.seed), group)
        )
    return found


def variance_shares(strata: list[Stratum], values: np.ndarray) -> np.ndarray:
    """The share of a column's variance that lies in each stratum."""
    return np.array([stratum.project(values).var() / (values.var() or 1) for stratum in strata])


def budgets(of_feature: np.ndarray, of_target: np.ndarray) -> np.ndarray:
    """Each stratum's share of a test's error budget: the more, the more it holds of both columns' variance."""
    shares = np.where(np.minimum(of_feature, of_target) > MIN_SHARE, of_feature * of_target, 0)
    if not shares.any():
        return shares
    shares = shares / shares.sum() + _MIN_BUDGET * (shares > 0)
    return shares / shares.sum()


def target_scores(data: Dataset) -> np.ndarray:
    """The target to test against (scores × rows): normal scores, which tame heavy tails, or class indicators."""
    if not data.target.classes:
        return special.ndtri((stats.rankdata(data.y) - 0.5) / len(data))[None]
    commonest = np.argsort(-np.bincount(data.y.astype(int)), kind="stable")
    return (data.y == commonest[: min(_MOST_CLASSES, max(len(commonest) - 1, 1)), None]).astype(float)


def whitened(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted scores, made orthonormal: their sum against any column of variance 1 has variance 1 by chance."""
    weighted = scores * weights
    return whitening(weighted @ weighted.T, scores.shape[1]) @ weighted


def whitening(products: np.ndarray, rows: int) -> np.ndarray:
    """The matrix that makes scores orthonormal, from their sums of products over so many rows."""
    sizes, axes = np.linalg.eigh(products)
    real = sizes > 1e-12 * rows
    return (axes[:, real] / np.sqrt(sizes[real])).T
