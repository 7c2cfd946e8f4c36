"""Rows as the marginal tests see them: features as bins, the target as scores, and what ties the rows together."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from featrank.data.bins import Bins
from featrank.data.dataset import Dataset
from featrank.design import MAX_CLUSTERS, Design, row_clusters
from featrank.design.partitions import Clusters, dense
from featrank.signals.nuisances import Nuisance, Sums, between_rows

# Feature → what it explains of the target in each bin (scores × bins)
Adjustment = dict[int, np.ndarray]
# Straight lines between this many of the sample's rows give other rows their scores and their periods' numbers.
_KNOTS = 10_000


@dataclass(frozen=True)
class Coded:
    codes: Callable[[int], np.ndarray]  # of a feature
    scores: np.ndarray
    weights: np.ndarray
    nuisances: list[Nuisance]
    clusters: Clusters

    @classmethod
    def of(cls, design: Design, bins: list[Bins], scores: np.ndarray, clusters: Clusters) -> "Coded":
        blocks = None if design.time_clusters is None or design.is_panel else design.time_clusters.codes
        nuisances = between_rows(design.data.weights, design.group, design.period, blocks)
        return cls(lambda column: bins[column].codes, scores, design.data.weights, nuisances, clusters)

    def __len__(self) -> int:
        return len(self.weights)

    def adjusted(self, adjustment: Adjustment) -> np.ndarray:
        rest = self.scores
        for column, by_bin in adjustment.items():
            rest = rest - by_bin.take(self.codes(column), axis=1)
        return rest

    def residuals(self, adjustment: Adjustment, known: list[tuple[Sums, ...]]) -> np.ndarray:
        """The adjusted scores less the first nuisances, each score's sums for which are `known` of the whole table."""
        rest = self.adjusted(adjustment)
        for nuisance, sums in zip(self.nuisances, known, strict=False):
            rest = np.array([score - nuisance.fitted(own) for score, own in zip(rest, sums, strict=True)])
        return rest


@dataclass(frozen=True)
class _Curve:
    across: np.ndarray
    up: np.ndarray

    @classmethod
    def through(cls, across: np.ndarray, up: np.ndarray) -> "_Curve":
        rows = np.unique(across, return_index=True)[1]
        rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _KNOTS)).astype(int)]
        return cls(across[rows], up[:, rows])

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.array([np.interp(values, self.across, up) for up in self.up])


class Coder:
    """Codes any partition of a table as its sample was coded. It holds none of the sample's rows, so it can travel."""

    def __init__(self, design: Design, bins: list[Bins], scores: np.ndarray, clusters: Clusters) -> None:
        data, blocks = design.data, design.time_clusters
        self._bins = [replace(each, codes=np.empty(0, np.uint16)) for each in bins]
        self._scores, self._seed, self._is_panel = _Curve.through(data.y, scores), design.seed, design.is_panel
        self._by_time, self._by_group = clusters.ordered, clusters is design.group_clusters
        if data.time is not None and design.period is not None and blocks is not None:
            self._periods = _Curve.through(data.time, design.period[None])
            self._block_starts = design.first_times(blocks.codes)[1:]

    def __call__(self, data: Dataset) -> Coded:
        period = blocks = None
        if data.time is not None:
            period = dense(data.time) if self._is_panel else self._periods(data.time)[0]
            blocks = np.searchsorted(self._block_starts, data.time, "right")
        if blocks is not None and self._by_time:
            clusters = Clusters(blocks, ordered=True)
        elif data.group is not None and self._by_group:
            clusters = Clusters(data.group % MAX_CLUSTERS)
        else:
            clusters = row_clusters(len(data), self._seed)
        nuisances = between_rows(data.weights, data.group, period, None if self._is_panel else blocks)
        scores = self._scores(data.y)
        return Coded(lambda column: self._bins[column].of(data.X[:, column]), scores, data.weights, nuisances, clusters)
