"""Means and their standard errors when rows move together."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from featrank.design.partitions import Clusters

# Folds train on each other's held-out rows, which can double the variance of a cross-fitted mean.
CROSS_FIT_ALLOWANCE = np.sqrt(2)


def cluster_sums(values: np.ndarray, codes: np.ndarray, count: int, weights: np.ndarray) -> np.ndarray:
    """Weighted sums of the rows of `values` within each cluster."""
    return sparse.csc_array((weights, codes, np.arange(len(codes) + 1)), shape=(count, len(codes))) @ values


def spread(deviations: np.ndarray, ordered: bool) -> np.ndarray:
    """The variance of a total, from its clusters' deviations along the first axis."""
    count = len(deviations)
    variance = (deviations**2).sum(axis=0)
    if ordered:
        # Neighbouring blocks of time share a border. This is Newey and West's term for one lag.
        variance = variance + np.maximum((deviations[1:] * deviations[:-1]).sum(axis=0), 0)
    return variance * count / max(count - 1, 1)


@dataclass(frozen=True)
class Estimate:
    mean: np.ndarray
    error: np.ndarray
    freedom: int

    @property
    def margin(self) -> np.ndarray:
        """Half the width of the 95% interval."""
        return special.stdtrit(self.freedom, 0.975) * self.error

    @property
    def p_positive(self) -> np.ndarray:
        """The one-sided p-value for a mean above 0."""
        z = np.divide(self.mean, self.error, out=np.full_like(self.mean, -np.inf), where=self.error > 0)
        return special.stdtr(self.freedom, -z)


class Tally:
    """Gathers per-row values, some rows at a time, into their weighted mean and its standard error."""

    def __init__(self, ways: list[Clusters], weights: np.ndarray, width: int) -> None:
        self._ways, self._weights = ways, weights
        self._sums = [np.zeros((way.count, width)) for way in ways]
        self._masses = [np.zeros(way.count) for way in ways]

    def add(self, rows: np.ndarray, values: np.ndarray, columns: np.ndarray | slice = slice(None)) -> "Tally":
        """Add `values` (rows × columns). The other columns count as 0 for these rows."""
        weights = self._weights[rows]
        for way, sums, mass in zip(self._ways, self._sums, self._masses, strict=True):
            sums[:, columns] += cluster_sums(values, way.codes[rows], way.count, weights)
            mass += np.bincount(way.codes[rows], weights, way.count)
        return self

    def estimate(self, allowance: float = 1.0) -> Estimate:
        mean = self._sums[0].sum(axis=0) / (self._masses[0].sum() or 1)
        errors, freedom = [], []
        for way, sums, mass in zip(self._ways, self._sums, self._masses, strict=True):
            deviations = (sums - np.outer(mass, mean))[mass > 0]
            error = np.sqrt(spread(deviations, way.ordered)) / (mass.sum() or 1)
            # One cluster says nothing of how the next would differ.
            errors.append(error if len(deviations) > 1 else np.where(mean == 0, 0, np.inf))
            freedom.append(max(len(deviations) - 1, 1))
        return Estimate(mean, allowance * np.max(errors, axis=0), min(freedom))
