"""The features that may be signals, as columns on one set of rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featrank.data.binned import Binned
from featrank.data.dataset import even_sample
from featrank.design import Design
from featrank.memory import cached_weakly
from featrank.signals.basis import at_rows, basis, untested_levels
from featrank.signals.products import factors
from featrank.signals.strata import strata, target_scores, variance_shares

# Enough rows to tell a correlation of 0.1 from none.
_ROWS_FOR_OVERLAP = 3000
# The columns of this many cells are kept at most: 400 MB.
_MOST_KEPT_CELLS, _MOST_KEPT_UNITS = 100_000_000, 500
# A feature's effect is clear from this chi-square for each term, and differs from a factor below this correlation.
_CLEAR_EFFECT, _LIKE_A_FACTOR = 4, 0.9
# The shapes that are given up first when rows are few.
_FINE = ("curve", "spline", "raw")


@dataclass(frozen=True)
class Terms:
    """One unit's columns, each as (columns × rows)."""

    values: np.ndarray
    shapes: np.ndarray  # each column's shape. `raw` ones are for regressing on, and never tested: they are unbounded
    in_strata: list[np.ndarray]
    shares: np.ndarray  # of its variance, in each stratum
    for_products: np.ndarray  # the part of `values` that can meet a partner
    factors: np.ndarray  # what stands for it in a product
    as_partner: np.ndarray  # its factors, and its own effect on the target where that is no trend
    untested: list[tuple[int, int]]  # the column and the code of each level that has no term in `values`

    @property
    def coarse(self) -> np.ndarray:
        """Which columns to keep when there are too few rows for all."""
        return ~np.isin(self.shapes, _FINE)

    @cached_property
    def least_freedom(self) -> int:
        """The degrees of freedom that it takes to hold the unit equal, however few the rows."""
        return int(self.coarse.sum()) + len(self.untested)


class Candidates:
    """Units are numbered, and each is one feature or a group of them. A unit's terms are made on first use."""

    def __init__(self, binned: Binned, units: list[list[int]], seed: int, *, splines: bool = True) -> None:
        self.data = data = binned.data
        self.bins, self.units, self.design = binned.bins, units, Design(data, seed)
        self.strata, self._scores = strata(self.design), target_scores(data)
        self.use_values(False)
        self._terms: dict[int, Terms] = {}
        self._overlap_rows = even_sample(len(data), _ROWS_FOR_OVERLAP, 0)
        self._splines, self._directions = splines, cached_weakly(self._normalised, _MOST_KEPT_UNITS)

    def use_values(self, values: bool) -> None:
        """Test against the target's own values, or else against its scores."""
        self.uses_values = values
        self.target = standardised(self.data.y)[None].astype(float) if values else self._scores

    def __getitem__(self, unit: int) -> Terms:
        if unit not in self._terms:
            if sum(2 * terms.values.size for terms in self._terms.values()) > _MOST_KEPT_CELLS:
                self._terms.clear()
            self._terms[unit] = self._make(self.units[unit])
        return self._terms[unit]

    def _make(self, columns: list[int]) -> Terms:
        parts, shapes = [], []
        for column in columns:
            bins = self.bins(column)
            of_bins = basis(bins, spline=self._splines)
            parts.append(at_rows(of_bins.functions, bins.codes))
            shapes += list(of_bins.shapes)
            if "curve" in of_bins.shapes:  # bins would leave a little of a straight line, which many rows would show
                parts.append(standardised(self.data.X[:, column])[None])
                shapes.append("raw")
        values = np.vstack(parts)
        leading = values[~np.isin(shapes, _FINE)][:4]
        shares = np.mean(
            [variance_shares(self.strata, column) for column in leading] or [np.zeros(len(self.strata))], 0
        )
        of_products = np.vstack([at_rows(factors(self.bins(j)), self.bins(j).codes) for j in columns])
        # Independent rows have one stratum, which holds the whole of a centred column.
        in_strata = [stratum.of(values) for stratum in self.strata] if self.design.keys else [values]
        as_partner = np.vstack([of_products, *self._effect(values[np.array(shapes, str) != "raw"], of_products)])
        meeting = self.strata[0].for_products(values) if len(self.strata) > 1 else in_strata[0]
        untested = [(j, level) for j in columns for level in untested_levels(self.bins(j))]
        return Terms(values, np.array(shapes, str), in_strata, shares, meeting, of_products, as_partner, untested)

    def untested_dummies(self, units: tuple[int, ...]) -> np.ndarray:
        """An indicator for each untested level of these units. They are many, so they are made only to regress on."""
        levels = [level for unit in units for level in self[unit].untested]
        dummies = np.zeros((len(levels), len(self.data)), np.float32)
        for dummy, (column, code) in zip(dummies, levels, strict=True):
            bins = self.bins(column)
            dummy[bins.codes == code] = bins.shares[code] ** -0.5
        return dummies

    def _effect(self, terms: np.ndarray, factors: np.ndarray) -> list[np.ndarray]:
        """Another feature often scales an effect as a whole, as a day off does the rush hours."""
        slopes = terms @ (self._scores[0] * self.data.weights).astype(np.float32) / np.sqrt(len(self.data))
        if slopes @ slopes <= _CLEAR_EFFECT * (len(terms) + 2) * self._scores[0].var():
            return []
        effect = standardised(standardised(slopes @ terms).clip(-2, 2))
        return [effect] if np.abs(factors @ effect).max() < _LIKE_A_FACTOR * len(effect) else []

    def _normalised(self, unit: int) -> np.ndarray:
        """A row of zeros leads, so that a unit without terms has a place too."""
        values = self[unit].values.take(self._overlap_rows, axis=1)[self[unit].shapes != "raw"]
        values = np.vstack([np.zeros(len(self._overlap_rows), np.float32), values])
        return values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-9)

    def overlaps(self, units: list[int], others: list[int]) -> np.ndarray:
        """For each pair, the largest share of a term of one that the other explains, less what chance would."""

        def stacked(chosen: list[int]) -> tuple[np.ndarray, np.ndarray]:
            parts = [self._directions(unit) for unit in chosen]
            return np.vstack(parts), np.cumsum([0, *map(len, parts)])[:-1]

        (left, left_starts), (right, right_starts) = stacked(units), stacked(others)
        squares = np.maximum((left @ right.T) ** 2 - 3 / left.shape[1], 0)
        of_left = np.maximum.reduceat(np.add.reduceat(squares, right_starts, axis=1), left_starts, axis=0)
        of_right = np.maximum.reduceat(np.add.reduceat(squares, left_starts, axis=0), right_starts, axis=1)
        return np.maximum(of_left, of_right)


def standardised(values: np.ndarray) -> np.ndarray:
    """With a mean of 0, which missing values get too, and a variance of 1."""
    mean = values.mean(dtype=float)
    centred = values - mean if np.isfinite(mean) else np.nan_to_num(values - np.nanmean(values, dtype=float))
    return (centred / (centred.std() or 1)).astype(np.float32)
