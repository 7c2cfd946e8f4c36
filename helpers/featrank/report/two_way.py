"""An interaction's two-way table, with the partner in a few groups, and its figure and facts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from featrank.data.dataset import Dataset
from featrank.data.feature import Feature
from featrank.facts import Fact, fact
from featrank.methods.effects import EffectsResult
from featrank.report import canvas, effect_facts
from featrank.report.band_axis import BandAxis
from featrank.report.canvas import GREY, Figure, Sheet, drawing, figure_of, label

_GROUPS = 3
# A cell with fewer rows is neither drawn nor quoted, unless it is as large as half of all cells are.
_LEAST_ROWS = 20


@dataclass(frozen=True)
class TwoWay:
    data: Dataset
    result: EffectsResult
    place: int  # in the result's interactions

    @property
    def pair(self) -> pd.Series:
        return self.result.interactions.loc[self.place]

    def _bands(self, name: str) -> pd.DataFrame:
        curves = self.result.curves
        return curves[(curves["feature"] == name) & (curves["output"] == 0)].set_index("band")

    @cached_property
    def features(self) -> list[Feature]:
        """The one along the axis, which is the number with more bands, and the one whose groups are the lines."""
        names = [self.pair["feature"], self.pair["partner"]]
        names.sort(key=lambda name: (-max((self._bands(name)["kind"] == "range").sum(), 2), -len(self._bands(name))))
        return [self.data.features[self.data.position(name)] for name in names]

    @cached_property
    def _group(self) -> pd.Series:
        """The group of each of the second feature's bands that has one."""
        bands = self._bands(self.features[1].name)
        ranges = bands.loc[bands["kind"] == "range", "share"]
        if len(ranges) <= _GROUPS:
            return bands["share"].nlargest(_GROUPS).index.to_series()
        return ((ranges.cumsum() - ranges / 2) / ranges.sum() * _GROUPS).astype(int)

    @cached_property
    def groups(self) -> pd.DataFrame:
        bands = self._bands(self.features[1].name)
        return bands.groupby(self._group).agg({"kind": "first", "lower": "min", "upper": "max"})

    @cached_property
    def cells(self) -> pd.DataFrame:
        """By group and band: rows, the target's mean, and what the fit without this pair gives."""
        cells = self.result.cells[self.result.cells["pair"] == self.place]
        along, across = ["band", "partner_band"][:: 1 if self.features[0].name == self.pair["feature"] else -1]
        sums = cells[["seen", "additive"]].mul(cells["mass"], axis=0).join(cells[["rows", "mass"]])
        sums = sums.groupby([cells[across].map(self._group).rename("group"), cells[along].rename("band")]).sum()
        sums[["seen", "additive"]] = sums[["seen", "additive"]].div(sums["mass"], axis=0)
        return sums[sums["rows"] >= min(_LEAST_ROWS, sums["rows"].median())]

    @property
    def _subject(self) -> Fact:
        return effect_facts.subject(self.data, self.pair["output"])

    def facts(self, plain: bool = False) -> list[Fact]:
        """That the two act together, and the cell that shows it best, if it misses by the typical amount or more."""
        data, pair, cells = self.data, self.pair, self.cells
        group, band = ((cells["seen"] - cells["additive"]).abs() * np.sqrt(cells["mass"])).idxmax()
        bands = [self._bands(self.features[0].name).loc[band], self.groups.loc[group]]
        against = data.target.classes[pair["against"]] if pair["against"] >= 0 else None
        together = fact(
            "effects.interaction",
            **{"feature": pair["feature"], "partner": pair["partner"], "subject": self._subject, "against": against},
            size=effect_facts.amount(data, pair["size"]),
            q_value=None if plain else pair["q_value"],
        )
        cell = fact(
            "effects.cell",
            **{"subject": self._subject, "against": against, "rows": int(cells.at[(group, band), "rows"])},
            conditions=[
                effect_facts.place(feature, each, whole=True, name="condition")
                for feature, each in zip(self.features, bands, strict=True)
            ],
            seen=effect_facts.level(data, cells.at[(group, band), "seen"]),
            additive=effect_facts.level(data, cells.at[(group, band), "additive"]),
        )
        return (
            [together, cell] if abs(cell["seen"]["value"] - cell["additive"]["value"]) >= pair["size"] else [together]
        )

    def plot(self, sheet: Sheet, ax: Axes | None = None) -> Figure:
        say, (first, second) = sheet.say, self.features
        axis = BandAxis(self.data, first, self._bands(first.name), say)
        ticks = [say(effect_facts.place(second, group, whole=True, name="tick")) for _, group in self.groups.iterrows()]
        names = [label(f"{second.name}: {tick}", 42, 2) for tick in ticks]
        height = axis.height + 0.2 * sum(1 + name.count("\n") for name in [*names, ""])
        with drawing(ax, say.paragraph(*self.facts()), sheet=sheet, height=height) as ax:
            for group, colour in zip(self.groups.index, canvas.PALETTE, strict=False):
                cells = self.cells[self.cells.index.get_level_values("group") == group].droplevel("group")
                axis.draw(ax, cells["additive"], colour, faint=True)
                axis.draw(ax, cells["seen"], colour)
            axis.finish(ax, self.pair["output"], self.pair["against"])
            handles = [Line2D([], [], color=colour, marker="o") for colour in canvas.PALETTE[: len(names)]]
            handles.append(Line2D([], [], color=GREY, linestyle="--", marker="x"))
            canvas.legend_above(ax, handles, [*names, say("effects.without_pair")], 2)
        return figure_of(ax)
