"""An interaction's two-way table, with the partner in a few groups."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from featrank.methods.effects import EffectsResult

_GROUPS = 3
# A cell with fewer rows is neither drawn nor quoted, unless it is as large as half of all cells are.
_LEAST_ROWS = 20


@dataclass(frozen=True)
class TwoWay:
    result: EffectsResult
    place: int  # in the result's interactions

    @property
    def pair(self) -> pd.Series:
        return self.result.interactions.loc[self.place]

    def bands(self, name: str) -> pd.DataFrame:
        curves = self.result.curves
        return curves[(curves["feature"] == name) & (curves["output"] == self.pair["output"])].set_index("band")

    @cached_property
    def names(self) -> list[str]:
        """The one along the axis, which is the number with more bands, and the one whose groups are the lines."""
        names = [self.pair["feature"], self.pair["partner"]]
        return sorted(names, key=lambda k: (-max((self.bands(k)["kind"] == "range").sum(), 2), -len(self.bands(k))))

    @cached_property
    def _group(self) -> pd.Series:
        """The group of each of the second feature's bands that has one."""
        bands = self.bands(self.names[1])
        ranges = bands.loc[bands["kind"] == "range", "share"]
        if len(ranges) <= _GROUPS:
            return bands["share"].nlargest(_GROUPS).index.to_series()
        return ((ranges.cumsum() - ranges / 2) / ranges.sum() * _GROUPS).astype(int)

    @cached_property
    def groups(self) -> pd.DataFrame:
        bands = self.bands(self.names[1])
        return bands.groupby(self._group).agg({"kind": "first", "lower": "min", "upper": "max"})

    @cached_property
    def cells(self) -> pd.DataFrame:
        """By group and band: rows, the target's mean, and what the fit without this pair gives."""
        cells = self.result.cells[self.result.cells["pair"] == self.place]
        along, across = ["band", "partner_band"][:: 1 if self.names[0] == self.pair["feature"] else -1]
        sums = cells[["seen", "additive"]].mul(cells["mass"], axis=0).join(cells[["rows", "mass"]])
        sums = sums.groupby([cells[across].map(self._group).rename("group"), cells[along].rename("band")]).sum()
        sums[["seen", "additive"]] = sums[["seen", "additive"]].div(sums["mass"], axis=0)
        return sums[sums["rows"] >= min(_LEAST_ROWS, sums["rows"].median())]

    @property
    def telling_cell(self) -> pd.Series | None:
        """The cell that shows the interaction best, if it misses by the typical amount or more."""
        misses = (self.cells["seen"] - self.cells["additive"]).abs()
        best = (misses * np.sqrt(self.cells["mass"])).idxmax()
        return self.cells.loc[best] if misses[best] >= self.pair["size"] else None

    @property
    def is_strong(self) -> bool:
        """Whether it typically moves the target half as far as the flatter of the two curves does."""
        curves = (self.bands(name).dropna(subset="adjusted") for name in self.names)
        spreads = [np.cov(each["adjusted"], aweights=each["share"], ddof=0) if len(each) else 0 for each in curves]
        return bool(self.pair["size"] >= np.sqrt(min(spreads)) / 2)
