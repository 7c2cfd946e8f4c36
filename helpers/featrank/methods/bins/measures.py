"""Weight of evidence, and the figures that follow from counts by bin."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featrank.data.psi import EMPTY_CELL_ROWS, log_ratio


@dataclass(frozen=True)
class Counts:
    """Some rows by bin. Each array has the shape (2, bins): the negatives, then the positives."""

    rows: np.ndarray
    mass: np.ndarray  # the sum of their weights

    def merged(self, into: np.ndarray) -> "Counts":
        """The counts once each bin has gone `into` a larger one."""
        rows, mass = (np.array([np.bincount(into, side) for side in each]) for each in (self.rows, self.mass))
        return Counts(rows, mass)

    @cached_property
    def shares(self) -> np.ndarray:
        """How each side is spread over the bins."""
        return self.mass / np.maximum(self.mass.sum(axis=1, keepdims=True), np.finfo(float).tiny)

    @cached_property
    def padding(self) -> float:
        return EMPTY_CELL_ROWS / max(self.rows.sum(axis=1).min(), 1)

    @cached_property
    def size(self) -> float:
        """The IV times this is about a chi-square statistic. It is 0 if a side has no rows."""
        sides = self.rows.sum(axis=1)
        return float(sides.prod() / max(sides.sum(), 1))

    @cached_property
    def woe(self) -> np.ndarray:
        """ln(share of the positives / share of the negatives): above 0 where positives are commoner than overall."""
        return log_ratio(self.shares, self.padding) * bool(self.size)

    @property
    def contrast(self) -> np.ndarray:
        return self.shares[1] - self.shares[0]

    @property
    def iv(self) -> float:
        return float(self.contrast @ self.woe)

    @property
    def ks(self) -> float:
        """The widest gap between the two sides' running shares, along the bins in their order."""
        return float(np.abs(np.cumsum(self.contrast)).max())

    @property
    def ks_sorted(self) -> float:
        """The same with the bins in order of WoE: the KS of the feature as a scorecard would use it."""
        return float(np.abs(self.contrast).sum() / 2)

    @property
    def gini(self) -> float:
        """2 AUC − 1, with the bins ranked by their rate of positives."""
        negatives, positives = self.shares[:, np.argsort(np.arctan2(*self.shares[::-1]))]
        return max(0.0, float(positives @ (2 * np.cumsum(negatives) - negatives) - 1))
