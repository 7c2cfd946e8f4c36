"""A feature cut into bands, each with one value at which its curve is read."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrank.additive.basis import informative_rows
from featrank.data.bins import places
from featrank.data.dataset import Dataset
from featrank.data.feature import POOLED

# From this many rows, a number has this many bands of equal share. Each count centres two on 10% and 90%.
_BANDS = {20_000: 25, 600: 15, 0: 5}
# A number with no more values than this, such as the hour, has a band for each that has the rows for it.
_FEW_VALUES = 31
# Levels that are rarer than this, or past the most that the rows can bear, share one band.
# The least grows with the table, so that no headline rests on a family or two among a thousand rows.
_LEVEL_ROWS, _ROWS_FOR_LEVEL_ROW = (5, 20), 60
_ROWS_PER_LEVEL, _LEVEL_RANGE = 20, (4, 100)
# Levels that agree in this many rows are as good as the same.
_COMPARED_ROWS = 5000


@dataclass(frozen=True)
class Bands:
    """A number's ranges or the common levels, then the other levels, then the missing with a number's codes."""

    column: int
    kinds: np.ndarray  # `range`, `level`, `others` or `missing`
    values: np.ndarray  # of X: a range's median, or the commonest value
    lasts: np.ndarray  # the last of each run of values of X that share a band, in order
    of_runs: np.ndarray  # the band of each run, and last that of a gap
    usual: tuple[int, int] | None  # the bands between which the effect is quoted, unless it turns between them
    is_chosen: bool  # by the user

    def __len__(self) -> int:
        return len(self.kinds)

    def codes(self, data: Dataset) -> np.ndarray:
        """Each row's band."""
        values = data.X[:, self.column]
        return self.of_runs[np.where(np.isnan(values), -1, places(self.lasts, values))]


def bands_of(data: Dataset, column: int, contrast: tuple[float, float] | None = None) -> Bands:
    """Bands that depend on the feature alone. The two values of a `contrast` stand for bands of their own."""
    feature, own = data.features[column], data.X[:, column]
    distinct, rows = np.unique(np.append(own, np.float32("nan")), return_counts=True)
    values, rows[-1] = distinct.astype(float), rows[-1] - 1
    mass = 1.0 * rows if data.weight is None else np.bincount(np.searchsorted(distinct, own), data.weights, len(rows))
    is_amount = ~np.isnan(values) & ~np.isin(values, feature.codes)
    least = np.clip(len(data) // _ROWS_FOR_LEVEL_ROW, *_LEVEL_ROWS)
    band, ends = np.full(len(values), len(values) + 1), contrast
    if is_number := not (feature.levels or feature.as_levels) and is_amount.sum() > 1:
        ends = contrast or _usual(values[is_amount], mass[is_amount])
        count = next(count for enough, count in _BANDS.items() if informative_rows(data) >= enough)
        band[is_amount] = _ranges(
            values[is_amount], mass[is_amount] / mass[is_amount].sum(), rows[is_amount] >= least, count, ends
        )
    else:
        common = np.argsort(-rows[:-1], kind="stable")[: int(np.clip(len(data) // _ROWS_PER_LEVEL, *_LEVEL_RANGE))]
        is_named = np.isin(np.arange(len(values)), common[rows[common] >= least]) | np.isin(values, contrast or ())
        is_named |= is_named[:-1].sum() == len(values) - 2
        is_named &= values != (feature.levels.index(POOLED) if POOLED in feature.levels else np.inf)
        band[:-1] = np.where(is_named, np.arange(len(values)), len(values))[:-1]
    used = np.sort(pd.unique(band[rows > 0]))
    kinds = np.select(
        [used > len(values), used == len(values)], ["missing", "others"], "range" if is_number else "level"
    )
    band = np.searchsorted(used, band).clip(max=len(used) - 1)
    members = np.split(np.argsort(band, kind="stable"), np.cumsum(np.bincount(band))[:-1])
    middles = [_median(values[each], mass[each], kind) for each, kind in zip(members, kinds, strict=True)]
    usual = ends and tuple(
        int(band[np.nanargmin(np.abs(np.where(is_amount | (not is_number), values, np.nan) - end))]) for end in ends
    )
    for place, end in zip(usual or (), ends or (), strict=True):
        middles[place] = end
    lasts = np.flatnonzero(np.diff(band[:-1], append=-1))
    return Bands(column, kinds, np.array(middles), distinct[lasts], band[[*lasts, -1]], usual, bool(contrast))  # type: ignore[arg-type]


def _median(values: np.ndarray, mass: np.ndarray, kind: str = "range") -> float:
    return float(values[np.searchsorted(np.cumsum(mass), mass.sum() / 2) if kind == "range" else mass.argmax()])


def _usual(values: np.ndarray, mass: np.ndarray) -> tuple[float, float]:
    """The 10th and the 90th percentile; where those are one value, it and the median of the rest."""
    low, high = values[np.searchsorted(np.cumsum(mass), np.array([0.1, 0.9]) * mass.sum())]
    if low == high:
        side = max(values > low, values < low, key=lambda side: mass[side].sum())
        low, high = sorted([low, _median(values[side], mass[side])])
    return low, high


def _ranges(
    values: np.ndarray, shares: np.ndarray, is_common: np.ndarray, count: int, ends: tuple[float, float]
) -> np.ndarray:
    """A value that would fill a band has one to itself, and the two `ends` never share one."""
    is_apart = is_common if len(values) <= _FEW_VALUES else shares >= 1 / count
    starts = np.diff(((np.cumsum(shares) - shares / 2) * count).astype(int), prepend=0) > 0
    starts |= is_apart | np.roll(is_apart, 1) & (len(values) > _FEW_VALUES)
    first, second = sorted(int(np.abs(values - end).argmin()) for end in ends)
    starts[(first + second + 1) // 2] |= not starts[first + 1 : second + 1].any()
    return np.cumsum(starts) - starts[0]


def borrowed(data: Dataset, bands: Bands) -> np.ndarray:
    """The bands whose rows are just those of a level of another category, as “No internet service” repeats “No”."""
    few = data.sample(_COMPARED_ROWS, 0)
    # Sets of rows are equal if their sums of random marks are. Whole numbers add up exactly.
    marks = np.random.default_rng(0).integers(1, 2**32, len(few))
    others = (j for j, feature in enumerate(few.features) if feature.levels and j != bands.column)
    sums = [np.bincount(pd.factorize(few.X[:, j], use_na_sentinel=False)[0], marks) for j in others]
    own = np.bincount(bands.codes(few), marks, len(bands))
    return np.flatnonzero(np.isin(own, np.concatenate([[], *sums])) & (own > 0))
