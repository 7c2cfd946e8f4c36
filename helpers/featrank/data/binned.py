"""A table that is binned once, for all its folds and samples."""

from dataclasses import dataclass, field, replace

import numpy as np

from featrank.data.bins import Bins, bin_features
from featrank.data.dataset import Dataset


@dataclass(frozen=True)
class Binned:
    """Some rows, in the whole table's bins. Their edges know nothing of the target, so folds may share them."""

    data: Dataset
    whole: list[Bins]
    rows: np.ndarray | None = None  # positions in the whole table; None for all of it
    _taken: dict[int, Bins] = field(default_factory=dict)

    @classmethod
    def of(cls, data: Dataset) -> "Binned":
        return cls(data, bin_features(data.X, [bool(feature.levels) for feature in data.features], data.weight))

    def bins(self, column: int) -> Bins:
        if self.rows is None:
            return self.whole[column]
        if column not in self._taken:
            bins = self.whole[column]
            mass = np.bincount(codes := bins.codes[self.rows], self.data.weight, len(bins.shares))
            self._taken[column] = replace(bins, codes=codes, shares=mass / mass.sum())
        return self._taken[column]

    def take(self, rows: np.ndarray) -> "Binned":
        return self._part(rows, self.data.take(rows))

    def sample(self, most: int, seed: int) -> "Binned":
        return self if len(self.data) <= most else self._part(*self.data.drawn(most, seed))

    def _part(self, rows: np.ndarray, data: Dataset) -> "Binned":
        return Binned(data, self.whole, rows if self.rows is None else self.rows[rows])
