"""Rows that share their errors with their neighbours, and how much of those to take off each row.

Least squares on what is left is generalised least squares: Prais and Winsten's in time, and a random intercept's in
groups. It gives up comparisons between distant rows, which are the noisy ones.
"""

from dataclasses import dataclass

import numpy as np

from featrank.design import Design
from featrank.design.uncertainty import cluster_sums

# If no row would lose this share of its neighbour, the fit hardly changes.
_LEAST_SHARE = 0.1
# Something must be left of a feature that never changes between neighbours.
_MOST_LIKENESS = 0.99


@dataclass(frozen=True)
class Neighbours:
    of_row: np.ndarray  # each row's neighbour: a row, or with `weights` a group
    share: np.ndarray  # how much of it to take off the row
    weights: np.ndarray | None = None  # each row's part in its group's mean

    def values(self, table: np.ndarray) -> np.ndarray:
        """The table whose rows `of_row` points to."""
        if self.weights is None:
            return table
        return cluster_sums(table, self.of_row, self.of_row.max() + 1, self.weights.astype(table.dtype))


def neighbours_of(design: Design, residuals: np.ndarray) -> Neighbours | None:
    """The row before, in a row's own group if it has one; without `time`, its group. None if they share too little."""
    if design.period is not None and (design.group is not None or not design.is_panel):
        found = _row_before(design.period, design.group, residuals)
    elif design.group is not None:
        found = _own_group(design.group, design.data.weights, residuals)
    else:
        return None
    return found if found.share.max() >= _LEAST_SHARE else None


def _row_before(period: np.ndarray, group: np.ndarray | None, residuals: np.ndarray) -> Neighbours:
    group = np.zeros_like(period) if group is None else group
    order, before = np.lexsort((period, group)), np.arange(len(period))
    follows = np.diff(group[order]) == 0
    later, earlier = order[1:][follows], order[:-1][follows]
    before[later] = earlier
    likeness = _likeness((residuals[later] * residuals[earlier]).sum(), len(later), residuals)
    # A first row is its own neighbour, which scales it to the variance of the others.
    share = np.full(len(period), 1 - np.sqrt(1 - likeness**2))
    share[later] = likeness
    return Neighbours(before, share)


def _own_group(group: np.ndarray, weights: np.ndarray, residuals: np.ndarray) -> Neighbours:
    sizes = np.bincount(group)
    sums = cluster_sums(residuals, group, len(sizes), np.ones(len(group)))
    likeness = _likeness((sums**2).sum() - (residuals**2).sum(), int(sizes @ (sizes - 1)), residuals)
    share = 1 - np.sqrt((1 - likeness) / (1 - likeness + sizes * likeness))
    return Neighbours(group, share[group], weights / np.bincount(group, weights)[group])


def _likeness(products: float, pairs: int, residuals: np.ndarray) -> float:
    """The correlation of the residuals within pairs of rows, from the sum of their products."""
    at_most = pairs * (residuals**2).sum() / len(residuals)
    return float(np.clip(products / at_most, 0, _MOST_LIKENESS)) if at_most else 0.0
