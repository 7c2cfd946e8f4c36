"""The information value page."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from featrank.data.feature import POOLED
from featrank.errors import InputError
from featrank.facts import Fact, fact
from featrank.methods.description import mean_outcomes
from featrank.methods.information import InformationResult
from featrank.methods.information.stability import SHIFTED_PSI
from featrank.report import bin_charts, canvas, charts, html
from featrank.report.canvas import Figure, embedded, gallery
from featrank.report.html import Html, paragraphs
from featrank.report.views.base import View

# The usual rules of thumb: the least IV that is of any use, a close correlation, and a high VIF.
USEFUL_IV = 0.02
CLOSE = 0.7
HIGH_VIF = 5
_NAMED = 3
_DRAWN = 6
_IN_GRID = 10


class InformationView(View[InformationResult]):
    """Each feature in bins: weight of evidence, information value, KS, Gini and stability."""

    @property
    def table(self) -> pd.DataFrame:
        """information.csv: one row per feature, best first by held-out IV."""
        return self.result.ranked

    def bins(self, feature: str | None = None) -> pd.DataFrame:
        """The bins of one feature, or of all. A number's bin holds the values above `low`, up to `high`.

        These name every level, whereas pages and files name only those of a category that was shown to matter.
        """
        bins = self.result.bins
        if feature is not None:
            bins = bins[bins["feature"] == self._data.names[self._data.position(feature)]]
        known = {each.name: each.levels for each in self._data.features}
        levels = [[known[name][code] for code in codes] for name, codes in bins[["feature", "levels"]].to_numpy()]
        for place in np.flatnonzero(bins["kind"] == "levels"):
            levels[place] = levels[place] or bins["bin"].iloc[place].split(" | ")  # a number whose values name kinds
        names = [" | ".join(each) or text for each, text in zip(levels, bins["bin"], strict=True)]
        return bins.reset_index(drop=True).assign(bin=names, levels=levels)

    @cached_property
    def _found(self) -> pd.DataFrame:
        """The features whose IV holds on held-out rows and whose link with the target is more than chance."""
        table = self.table
        return table[
            table["verdict"].isin(["signal", "redundant"]) & (table["flags"] == "") & (table["iv_heldout"] > 0)
        ]

    def answer(self) -> Html:
        say, target = self._say, self._data.target
        leaders = [
            fact("information.leader", feature=name, iv=row["iv_heldout"], redundant=row["verdict"] == "redundant")
            for name, row in self._found.iloc[:_NAMED].iterrows()
        ]
        lead = say("information.leaders", leaders=leaders) if leaders else say("information.no_leader")
        sign = say(
            "information.sign",
            target=target.name,
            positive=target.classes[1],
            rate=mean_outcomes(self._data)[0],
            weighted=self._data.weight is not None,
        )
        return (
            self._leak_warning()
            + paragraphs(lead, style="lead")
            + paragraphs(*map(say, self.warnings()), style="warning")
            + paragraphs(sign)
            + self._rows_note()
        )

    def warnings(self) -> list[Fact]:
        return [*self._shifts(), *self._flips()]

    def _shifts(self) -> list[Fact]:
        """The features whose distribution shifts, the largest shift first."""
        if not self.result.shifted:
            return []
        shifted = self.table.query("shifted").sort_values("psi", ascending=False, kind="stable")
        shifts = [
            fact("information.shift", feature=name, psi=row["psi"], period=row["psi_period"])
            for name, row in shifted.iterrows()
        ]
        return [fact("information.shifted", shifts=shifts)]

    def _flipped(self) -> list[str]:
        return self.result.flipped[:_NAMED]

    def _flips(self) -> list[Fact]:
        found = []
        for name in self._flipped():
            bins = self.bins(name)
            names = dict(zip(bins["flip"], self._bin_names(bins), strict=True))
            rises, falls = names["rises"], names["falls"]
            period = self.table.loc[name, "flip_period"]
            found.append(fact("information.flip", feature=name, period=period, rises=rises, falls=falls))
        return found

    def plot(self, *, top: int = 12, ax: Axes | None = None) -> Figure:
        """The information value on held-out rows, beside the usual one."""
        titles = self._titles("iv_heldout", "iv")
        table = self.table[list(titles)].fillna(0).rename(columns=titles)
        return charts.grouped_bars(table, self._say("information.information_value"), sheet=self._sheet, top=top, ax=ax)

    def cautions(self) -> Html:
        """The features whose usual IV promises more than held-out rows keep."""
        table = self.table.sort_values("iv", ascending=False, kind="stable")
        flattered = [
            fact("information.flattered_one", feature=name, iv=row["iv"], heldout=row["iv_heldout"])
            for name, row in table[(table["iv"] >= 2 * USEFUL_IV) & (table["iv_heldout"] < USEFUL_IV)].iterrows()
        ]
        return paragraphs(
            self._say("information.flattered", features=flattered, limit=USEFUL_IV) if flattered else None
        )

    def plot_bins(self, feature: str | None = None, *, ax: Axes | None = None) -> Figure:
        """The WoE of each bin of a feature, by default the first."""
        bins = self._named_bins(feature)
        name = bins["feature"].iloc[0]
        row = self.table.loc[name]
        heading = self._say("information.heading", feature=name, iv=row["iv"], status=self._status(row))
        return bin_charts.woe_bars(bins, heading, self._sheet, ax)

    def gallery(self, top: int = _DRAWN) -> Html:
        """The bins of the leading features, or of the first few if none leads. One bin alone has no WoE to draw."""
        found, every = (table.index[table["bins"] > 1] for table in (self._found, self.table))
        names = found[:top] if len(found) else every[:2]
        return gallery(map(self.plot_bins, names)) + html.download("bins.csv")

    def stability(self) -> Html:
        """The PSI and the IV by period, and the bins whose order flips."""
        periods, say, table = self.result.periods, self._say, self.table
        if not periods:
            return paragraphs(say("information.no_periods"))
        steady = None if self._shifts() else fact("information.steady", limit=SHIFTED_PSI)
        numbered = [fact("information.numbered", number=k + 1, period=period) for k, period in enumerate(periods)]
        development = fact("information.development", periods=[periods.index(p) + 1 for p in self.result.development])
        shifted = table.index[table["shifted"]]
        names = shifted[: _IN_GRID // 2].append([self._found.index, table.index]).unique()[:_IN_GRID]
        return (
            paragraphs(say.paragraph(fact("information.periods", periods=numbered), development, steady))
            + gallery(self._by_period(table.loc[names], figure) for figure in ("psi", "iv"))
            + html.together(embedded(self.plot_periods(name)) for name in self._flipped())
        )

    def _by_period(self, table: pd.DataFrame, figure: str) -> Figure:
        periods = self.result.periods
        values = table[[f"{figure} {period}" for period in periods]].set_axis(range(1, len(periods) + 1), axis=1)
        darkest = 2.5 * SHIFTED_PSI if figure == "psi" else max(values.max(axis=None), USEFUL_IV)
        texts = values.map(lambda value: "–" if pd.isna(value) else f"{value:.2f}")
        title = self._say(f"information.{figure}_by_period")
        return charts.grid((values.fillna(0) / darkest).clip(0, 1), texts, title, sheet=self._sheet)

    def plot_periods(self, feature: str | None = None, *, ax: Axes | None = None) -> Figure:
        """The WoE of each bin of a feature, by default the first, in each period. It needs `time` or `fold`."""
        bins, periods = self._named_bins(feature), self.result.periods
        if not periods:
            raise InputError(fact("information.needs_periods"))
        woe = bins[[f"woe {period}" for period in periods]].set_axis(periods, axis=1)
        marked = bins.index[bins["flip"] != ""] if (bins["flip"] != "").any() else bins.index
        heading = self._say("information.woe_by_period", feature=bins["feature"].iloc[0])
        return bin_charts.woe_lines(woe, dict(zip(marked, canvas.PALETTE, strict=False)), heading, self._sheet, ax)

    def overlap(self) -> Html:
        """The features that repeat a better one, and the highest VIF among the recommended."""
        say, leaders = self._say, self._found
        pairs = [
            fact("information.pair", feature=name, better=row["correlated_with"], correlation=row["correlation"])
            for name, row in leaders[leaders["correlation"].abs() >= CLOSE].iterrows()
        ]
        factors, inflated = self.table["vif"].dropna(), None
        if len(factors) > 1:
            highest = {"feature": factors.idxmax(), "vif": factors.max(), "high": factors.max() >= HIGH_VIF}
            inflated = say("information.highest_vif", count=int(self.table["selected"].sum()), **highest)
        return paragraphs(
            say("information.close", pairs=pairs) if pairs else say("information.none_close", limit=CLOSE), inflated
        )

    def listing(self) -> Html:
        table = self.table
        table = table.assign(verdict=[self._status(row) for _, row in table[["verdict", "flags"]].iterrows()])
        columns = ("verdict", "iv_heldout", "iv", "ks", "gini", "psi", "shape", "missing_rate", "selected")
        formats: dict[str, Any] = {"shape": lambda shape: self._say(f"information.shape_{shape}")}
        formats |= dict.fromkeys(["iv_heldout", "iv", "ks", "gini", "psi"], _three_decimals)
        return self._listing(
            table,
            self._titles(*columns, "vif"),
            percents=["missing_rate"],
            formats=formats,
            download="information.csv",
        )

    def _titles(self, *columns: str) -> dict[str, str]:
        return {column: self._say(f"information.title_{column}") for column in columns}

    def _status(self, row: pd.Series) -> str:
        return self._say.term(row["flags"] or row["verdict"])

    def _named_bins(self, feature: str | None) -> pd.DataFrame:
        bins = self.bins(self.table.index[0] if feature is None else feature)
        return bins.set_axis([str(self._say(name)) for name in self._bin_names(bins)])

    def _bin_names(self, bins: pd.DataFrame) -> list[Fact]:
        withheld = bins["feature"].iloc[0] in self.result.withheld
        return [
            fact("information.numbered_bin", number=place + 1, levels=len(row["levels"]))
            if withheld and row["kind"] == "levels"
            else self._bin_name(row)
            for place, row in bins.iterrows()
        ]

    def _bin_name(self, row: Any) -> Fact:
        """A bin as a page names it. A long list of levels is cut short."""
        if row["kind"] == "missing":
            return fact("information.missing_bin")
        if row["kind"] == "levels":
            shown = [fact("columns.rare_levels") if level == POOLED else level for level in row["levels"][:2]]
            return fact("information.levels_bin", shown=shown, more=len(row["levels"]) - len(shown))
        return fact(f"information.{row['kind']}_bin", text=row["bin"])


def _three_decimals(value: float) -> str:
    return f"{value:z.3f}".replace("-", "−")
