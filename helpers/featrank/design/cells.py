"""How alike the rows of one cell are, in a residual or in a feature."""

import numpy as np
from scipy import optimize

from featrank.design.partitions import dense, even_blocks

# Every table and many columns are looked at, so a likeness must be this many standard errors.
LEAST_Z = 4.0
# A likeness that has passed that is one test, and groups are fewer than rows.
_LEAST_Z_AGAIN = 3.0


def within_cells(values: np.ndarray, cell: np.ndarray) -> tuple[float, float]:
    """The correlation of two rows of one cell, and its z-score. `values` are centred."""
    sums, squares, fourths, rows = (np.bincount(cell, each) for each in (values, values**2, (values**2) ** 2, None))
    products = float((sums**2 - squares).sum())
    # Each cell counts by its rows, so that a few large ones do not speak for all.
    mean = ((sums**2 - squares) / np.maximum(rows - 1, 1)).sum() / max(rows[rows > 1].sum(), 1)
    return float(mean / (values.var() or 1)), products / (float(np.sqrt(2 * (squares**2 - fourths).sum())) or 1)


def between_neighbours(values: np.ndarray, cell: np.ndarray) -> float:
    """The correlation of two rows of cells that are numbered one apart."""
    rows = np.bincount(cell)
    means, pairs = np.bincount(cell, values) / rows, np.sqrt(rows[1:] * rows[:-1])
    return float(np.average(means[1:] * means[:-1], weights=pairs) / (values.var() or 1))


def runs(period: np.ndarray, group: np.ndarray | None, length: int) -> np.ndarray:
    """Cells of about `length` rows that follow each other, within their group if there is one."""
    if group is None:
        return even_blocks(period, max(len(period) // length, 1))
    order, cell = np.lexsort((period, group)), np.empty(len(period), int)
    place = np.arange(len(order)) - np.searchsorted(group[order], group[order])
    cell[order] = np.cumsum(place % length == 0) - 1
    return cell


def behaves_as_levels(residuals: np.ndarray, values: np.ndarray) -> bool:
    """Whether the residuals' means at these values neither keep to a direction nor follow their neighbours."""
    cell = dense(values)
    rows = np.bincount(cell)
    means = np.bincount(cell, residuals) / rows
    trends = (optimize.isotonic_regression(means, weights=rows, increasing=up).x for up in (True, False))
    misfit = residuals - min(trends, key=lambda trend: rows @ (means - trend) ** 2)[cell]
    (alike, _), (beyond_trend, z) = within_cells(residuals, cell), within_cells(misfit, cell)
    return z > 2 * LEAST_Z and min(beyond_trend, alike - between_neighbours(residuals, cell)) > alike / 2


def is_alike_across(residuals: np.ndarray, values: np.ndarray, tie: np.ndarray) -> bool:
    """Whether rows of one value are alike although their `tie` differs. An income only tells its customer's level."""
    cell = dense(values)
    _, firsts, part = np.unique(cell * (tie.max() + 1) + tie, return_index=True, return_inverse=True)
    means = np.bincount(part, residuals) / np.bincount(part)
    return within_cells(means - means.mean(), cell[firsts])[1] > _LEAST_Z_AGAIN
