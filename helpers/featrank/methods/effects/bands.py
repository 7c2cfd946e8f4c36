"""A feature cut into bands, and the terms by which a regression draws a curve through them."""

from dataclasses import dataclass

import numpy as np

from featrank.data.bins import places
from featrank.data.dataset import Dataset
from featrank.data.feature import POOLED

# From this many rows, a number's curve may bend at these quantiles. All sets have the headline's 10% and 90%.
_QUANTILES = {
    20_000: (0.02, 0.05, 0.1, 0.17, 0.25, 0.33, 0.42, 0.5, 0.58, 0.67, 0.75, 0.83, 0.9, 0.95, 0.98),
    1500: (0.02, 0.1, 0.23, 0.36, 0.5, 0.64, 0.77, 0.9, 0.98),
    800: (0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97),
    300: (0.1, 0.3, 0.5, 0.7, 0.9),
    0: (0.1, 0.5, 0.9),
}
_COARSE_ROWS = 300
# A number with no more values than this, such as the hour or a monthly index, may bend at each one that would be a
# level of its own. A line drawn past such a value would leave it unheld for the other features.
_FEW_VALUES = 31
_ROWS_PER_VALUE = 50
# Levels that are rarer than this, or past the most that the rows can bear, share one band.
# The least grows with the table, so that no headline rests on a family or two among a thousand rows.
_LEVEL_ROWS, _ROWS_FOR_LEVEL_ROW = (5, 20), 60
_ROWS_PER_LEVEL = 30
_LEVEL_RANGE = (4, 120)
# Levels that agree in this many rows are as good as the same.
_COMPARED_ROWS = 5000


@dataclass(frozen=True)
class Bands:
    """One band around each knot of a number or for each common level, then the other levels, then the missing."""

    column: int
    knots: np.ndarray  # values of X, in order
    is_category: bool
    has_others: bool
    has_missing: bool
    extremes: tuple[float, ...] = ()
    usual: tuple[int, int] = (0, 0)  # the bands between which a number's effect is quoted

    @property
    def count(self) -> int:
        return len(self.knots) + self.has_others + self.has_missing

    @property
    def is_ordered(self) -> bool:
        return not self.is_category and len(self.knots) > 1

    @property
    def width(self) -> int:
        return self.count + len(np.setdiff1d(self.extremes, self.knots))

    def codes(self, data: Dataset) -> np.ndarray:
        """Each row's band."""
        values = data.X[:, self.column]
        if self.is_category:
            band = np.full(len(data.features[self.column].levels), len(self.knots))
            band[self.knots.astype(int)] = np.arange(len(self.knots))
            codes = band[np.nan_to_num(values).astype(int)]
        else:
            codes = places((self.knots[1:] + self.knots[:-1]) / 2, values)
        return np.where(np.isnan(values), self.count - 1, codes)

    def terms(self, data: Dataset) -> np.ndarray:
        """Rows × `width`. The first `count` coefficients are the curve's heights at the bands.

        A number's curve is straight between knots, and on to its extremes. Steps would leave some of it unheld.
        """
        terms, rows = np.zeros((len(data), self.width), np.float32), np.arange(len(data))
        if not self.is_ordered and self.width == self.count:
            terms[rows, self.codes(data)] = 1
            return terms
        values = data.X[:, self.column]
        tails = np.setdiff1d(self.extremes, self.knots)
        points = np.append(self.knots, tails)
        order = np.argsort(points)
        term = np.append(np.arange(len(self.knots)), self.count + np.arange(len(tails)))[order]
        missing = np.isnan(values)
        place = np.interp(values[~missing], points[order], np.arange(len(points)))
        below = np.minimum(place.astype(int), len(points) - 2)
        terms[rows[~missing], term[below]] = below + 1 - place
        terms[rows[~missing], term[below + 1]] = place - below
        terms[missing, self.count - 1] = 1
        return terms


def bands_of(data: Dataset, column: int, *, coarse: bool = False) -> Bands:
    """Bands that depend on the feature alone. `coarse` suits one that is only held equal."""
    values = data.X[:, column]
    present = ~np.isnan(values)
    has_missing, is_category = not present.all(), bool(data.features[column].levels)
    distinct, counts = np.unique(values[present], return_counts=True)
    distinct = distinct.astype(float)
    if is_category or not len(distinct):
        most = int(np.clip(len(data) // _ROWS_PER_LEVEL, *_LEVEL_RANGE))
        common = np.argsort(-counts, kind="stable")[:most]
        common = common[counts[common] >= np.clip(len(data) // _ROWS_FOR_LEVEL_ROW, *_LEVEL_ROWS)]
        knots = distinct if len(common) >= len(distinct) - 1 else distinct[np.sort(common)]
        knots = knots[[data.features[column].levels[int(knot)] != POOLED for knot in knots]] if len(knots) else knots
        return Bands(column, knots, is_category, len(knots) < len(distinct), has_missing)

    rows = min(_informative_rows(data) * present.mean(), _COARSE_ROWS if coarse else np.inf)
    mass = counts
    if data.weight is not None:
        mass = np.bincount(np.searchsorted(distinct, values[present]), data.weight[present])
    knots, ends = _at(_quantiles(rows), distinct, mass), _at((0.1, 0.9), distinct, mass)
    if len(distinct) > 1 and mass.max() > mass.sum() / 2:
        # Where most rows share one value, as with amounts that are mostly 0, the rest get knots of their own.
        mode = distinct[mass.argmax()]
        side = max(distinct > mode, distinct < mode, key=lambda side: mass[side].sum())
        rest = counts[side].sum()
        quantiles = _quantiles(min(rest, rows)) if rest >= 3 * _ROWS_PER_VALUE else (0.5,)
        knots = np.append(knots, _at(quantiles, distinct[side], mass[side]))
        if ends[0] == ends[1]:
            ends = np.sort(np.append(mode, _at((0.5,), distinct[side], mass[side])))
    if len(distinct) <= _FEW_VALUES:
        knots = np.append(knots, distinct[counts >= _LEVEL_ROWS[1]])
    knots = np.unique(knots)
    low, high = np.searchsorted(knots, ends)
    return Bands(column, knots, False, False, has_missing, (distinct[0], distinct[-1]), (int(low), int(high)))


def borrowed(data: Dataset, bands: Bands) -> np.ndarray:
    """The bands whose rows are just those of a level of another category, as “No internet service” repeats “No”."""
    few = data.sample(_COMPARED_ROWS, 0)
    # Sets of rows are equal if their sums of random marks are. Whole numbers add up exactly.
    marks = np.random.default_rng(0).integers(1, 2**32, len(few))
    sums = [
        np.bincount(np.nan_to_num(few.X[:, column], nan=len(feature.levels)).astype(int), marks)
        for column, feature in enumerate(few.features)
        if feature.levels and column != bands.column
    ]
    own = np.bincount(bands.codes(few), marks, bands.count)
    return np.flatnonzero(np.isin(own, np.concatenate([[], *sums])) & (own > 0))


def _quantiles(rows: float) -> tuple[float, ...]:
    return next(quantiles for least, quantiles in _QUANTILES.items() if rows >= least)


def _at(quantiles: tuple[float, ...], distinct: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Quantiles that are values of the feature."""
    return distinct[np.searchsorted(np.cumsum(mass), np.array(quantiles) * mass.sum())]


def _informative_rows(data: Dataset) -> float:
    """With a rare class, a table tells as much as a balanced one of this size."""
    if not data.target.classes:
        return len(data)
    return min(len(data), 4 * (len(data) - np.bincount(data.y.astype(int)).max()))
