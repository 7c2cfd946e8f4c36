"""Whether a feature holds from period to period: its distribution, and the order of its bins."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from featrank.data.psi import stability_index
from featrank.design import Design
from featrank.methods.bins.measures import Counts
from featrank.methods.bins.samples import Periods

# The usual threshold of a shift that is worth a look.
SHIFTED_PSI = 0.1
# The chance that a table in which nothing changes has any shift reported; and likewise any flip.
FALSE_ALARM = 0.05


def stability_indices(by_period: list[Counts], periods: Periods, efficiency: float) -> tuple[np.ndarray, np.ndarray]:
    """Each period's PSI against the development rows, and its p-value."""
    mass = np.array([counts.mass.sum(axis=0) for counts in by_period])
    rows = np.array([counts.rows.sum() for counts in by_period])
    expected, expected_rows = mass[periods.in_development].sum(axis=0), rows[periods.in_development].sum()
    shares = np.stack(np.broadcast_arrays(expected / expected.sum(), mass / mass.sum(axis=1, keepdims=True)))
    psi = stability_index(shares, np.minimum(rows, expected_rows)[:, None])
    # Pearson's statistic, which an empty bin does not inflate as it does the PSI.
    pooled = (shares[0] * expected_rows + shares[1] * rows[:, None]) / (expected_rows + rows[:, None])
    distance = ((shares[1] - shares[0]) ** 2 / np.where(pooled > 0, pooled, 1)).sum(axis=1)
    freedom = np.maximum(np.count_nonzero(pooled, axis=1) - 1, 1)
    return psi, special.chdtrc(freedom, distance * efficiency / (1 / rows + 1 / expected_rows))


@dataclass(frozen=True)
class Flip:
    period: int
    higher: int  # the bin with the higher rate in the other periods, and the lower in this one
    lower: int


def find_flip(design: Design, periods: Periods, by_period: list[Counts], bins: np.ndarray) -> Flip | None:
    """The clearest pair of bins that differ one way in a period and the other way outside it, both beyond chance.

    `bins` holds each row's bin. The level is split among all features, periods and pairs.
    """
    rows, mass = (np.array([getattr(counts, part) for counts in by_period]) for part in ("rows", "mass"))
    inside, outside = _differences(rows, mass), _differences(rows.sum(axis=0) - rows, mass.sum(axis=0) - mass)
    clarity = np.minimum(-inside, outside)
    filled = np.count_nonzero(rows.sum(axis=(0, 1)))
    tests = len(design.data.features) * len(by_period) * max(filled * (filled - 1) / 2, 1)
    needed = -special.ndtri(FALSE_ALARM / tests)
    # Among equally clear ones, name the later period: with two periods each is the other's mirror image.
    clarity += 1e-9 * np.arange(len(clarity))[:, None, None]
    flip = Flip(*map(int, np.unravel_index(clarity.argmax(), clarity.shape)))
    if clarity.max() < needed:
        return None
    within = periods.codes == flip.period
    place = flip.period, flip.higher, flip.lower
    allowed = [
        abs(z[place]) / np.sqrt(_design_effect(design, periods, bins, flip, part))
        for z, part in ((inside, within), (outside, ~within))
    ]
    return flip if min(allowed) >= needed else None


def _differences(rows: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """The z-value of each two bins' difference in rate, if rows were independent: (periods, bins, bins)."""
    count, weight = rows.sum(axis=1), mass.sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        rate = mass[:, 1] / weight
        pooled = (mass[:, 1, :, None] + mass[:, 1, None, :]) / (weight[:, :, None] + weight[:, None, :])
        variance = pooled * (1 - pooled) * (1 / count[:, :, None] + 1 / count[:, None, :])
        return np.nan_to_num((rate[:, :, None] - rate[:, None, :]) / np.sqrt(variance), posinf=0, neginf=0)


def _design_effect(design: Design, periods: Periods, bins: np.ndarray, flip: Flip, part: np.ndarray) -> float:
    """By how much weights, and rows that move together, raise the variance of the two bins' difference.

    It is the larger of two estimates. The clusters' own spread sees any dependence, but is 0 when a bin is a single
    cluster. Moulton's factor, from the target's correlation within all clusters, holds however few a bin has.
    """
    data = design.data
    rows = np.flatnonzero(part & ((bins == flip.higher) | (bins == flip.lower)))
    side, weights = (bins[rows] == flip.higher).astype(int), data.weights[rows]
    even = 1 / np.bincount(side)[side]
    pulls = (2 * side - 1) * weights / np.bincount(side, weights)[side]
    residuals = _centred(data.y[rows], 2 * periods.codes[rows] + side, weights)
    overall = _centred(data.y, periods.codes, data.weights)
    effects = [1.0]
    for clusters in (design.period, design.group, *(way.codes for way in design.clusterings)):
        if clusters is not None:
            likeness = _intraclass_correlation(overall, clusters)
            together, spread = (np.bincount(clusters[rows], each) for each in (pulls, pulls * residuals))
            effects.append(float(((1 - likeness) * pulls @ pulls + likeness * together @ together) / (even @ even)))
            effects.append(float(spread @ spread / (((even * residuals) ** 2).sum() or 1)))
    return max(effects)


def _centred(values: np.ndarray, cells: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return values - np.bincount(cells, weights * values)[cells] / np.bincount(cells, weights)[cells]


def _intraclass_correlation(residuals: np.ndarray, clusters: np.ndarray) -> float:
    sums, sizes, squares = np.bincount(clusters, residuals), np.bincount(clusters), residuals @ residuals
    at_most = sizes @ (sizes - 1) * squares / len(residuals)
    return float(np.clip((sums @ sums - squares) / at_most, 0, 1)) if at_most else 0.0
