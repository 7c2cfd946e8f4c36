"""What ties rows together, as fits that are taken out of a column. Their sums add over partitions of the rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

Sums = tuple[np.ndarray, ...]


class Nuisance(ABC):
    @abstractmethod
    def sums(self, values: np.ndarray) -> Sums:
        """All that the fit needs to know of these rows."""

    @abstractmethod
    def fitted(self, sums: Sums) -> np.ndarray:
        """Each row's fitted value, from the sums of these rows or of a table that they are part of."""

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return self.fitted(self.sums(values))

    def removed(self, values: np.ndarray) -> np.ndarray:
        return values - self(values)


@dataclass(frozen=True)
class Mean(Nuisance):
    weights: np.ndarray

    def sums(self, values: np.ndarray) -> Sums:
        # float32 rounds a long weighted sum badly.
        return self.weights.sum(), self.weights @ values.astype(float)

    def fitted(self, sums: Sums) -> np.ndarray:
        return sums[1] / sums[0]


@dataclass(frozen=True)
class LevelMeans(Nuisance):
    codes: np.ndarray
    weights: np.ndarray

    @cached_property
    def _mass(self) -> np.ndarray:
        return np.bincount(self.codes, self.weights)

    def sums(self, values: np.ndarray) -> Sums:
        return self._mass, np.bincount(self.codes, self.weights * values)

    def fitted(self, sums: Sums) -> np.ndarray:
        return _means(*sums)[self.codes]


@dataclass(frozen=True)
class Trends(Nuisance):
    """A straight line in time within each block. What is left of two unrelated random walks is independent
    from block to block, which the walks themselves are not."""

    blocks: np.ndarray
    period: np.ndarray
    weights: np.ndarray

    @cached_property
    def _moments(self) -> Sums:
        return tuple(np.bincount(self.blocks, self.weights * self.period.astype(float) ** power) for power in range(3))

    def sums(self, values: np.ndarray) -> Sums:
        weighted = self.weights * values
        return *self._moments, np.bincount(self.blocks, weighted), np.bincount(self.blocks, weighted * self.period)

    def fitted(self, sums: Sums) -> np.ndarray:
        middle, square, mean, product = (_means(sums[0], each) for each in sums[1:])
        slope = (product - middle * mean) / np.maximum(square - middle**2, 1e-9)
        return (mean - slope * middle)[self.blocks] + slope[self.blocks] * self.period


def _means(mass: np.ndarray, totals: np.ndarray) -> np.ndarray:
    return totals / np.where(mass > 0, mass, 1)


def between_rows(
    weights: np.ndarray, group: np.ndarray | None, period: np.ndarray | None, blocks: np.ndarray | None
) -> list[Nuisance]:
    """What to take out, in turn, before rows are compared. A panel has no `blocks`: it loses each period's mean."""
    first = Mean(weights) if group is None else LevelMeans(group, weights)
    if period is None:
        return [first]
    return [first, LevelMeans(period, weights) if blocks is None else Trends(blocks, period, weights)]
