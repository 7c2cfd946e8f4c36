"""The factors page."""

import pandas as pd
from matplotlib.axes import Axes

from featrank.errors import InputError
from featrank.facts import Fact, fact
from featrank.methods.factors import FactorsResult
from featrank.methods.factors.figures import LAG_COLUMNS, LAGS, QUANTILE_COLUMNS
from featrank.report import canvas, charts, factor_charts, html
from featrank.report.canvas import BLUE, GREY, ORANGE, PURPLE, Figure
from featrank.report.html import Html, paragraphs
from featrank.report.views.base import View

# This many factors get their figures on the page.
CARDS = 6
# This many faded factors get a sentence each. More are named together.
_FADED_IN_FULL = 3
_COLOURS = {"works": BLUE, "faded": ORANGE, "stands_in": PURPLE, "no_evidence": GREY}
_LISTED = (
    *("status", "ic", "icir", "ic_positive", "t_value", "q_value", "ic_neutral", "q_neutral"),
    *("spread", "rank_autocorrelation", "turnover"),
)


class FactorsView(View[FactorsResult]):
    """How well each feature ranks the rows of a period, and whether it still does."""

    @property
    def table(self) -> pd.DataFrame:
        """The rows of factors.csv: by status, and then by the size of the IC."""
        return self.result.ranked.copy()

    @property
    def ic(self) -> pd.DataFrame:
        """The rank IC of each period and factor."""
        return self._by_time(self.result.ic)

    @property
    def spread(self) -> pd.DataFrame:
        """The target in the top quantile less that in the bottom one, for each period and factor."""
        return self._by_time(self.result.spread)

    def answer(self) -> Html:
        say, result, table = self._say, self.result, self.result.table
        target, tested = self._data.target.name, int(table["q_value"].count())
        if works := result.having("works"):
            neutral = table["ic_neutral"].dropna() if result.controls else {}
            leaders = [
                fact("factors.leader", name=name, ic=table.at[name, "ic"], neutral=neutral.get(name))
                for name in works[:5]
            ]
            lead = say("factors.work", count=len(works), tested=tested, target=target, leaders=leaders)
        elif tested:
            lead = say("factors.none_works", tested=tested, others=result.having("faded", "stands_in"))
        else:
            lead = say("factors.none_tested")
        stand_ins = result.having("stands_in")
        how, classes = self._context.params.relative, self._data.target.classes
        return (
            self._leak_warning()
            + paragraphs(lead, style="lead")
            + paragraphs(*map(say, self.warnings()), style="warning")
            + paragraphs(
                say("factors.stand_in", names=stand_ins, controls=result.controls) if stand_ins else None,
                say("relative.applied", how=how, target=target) if how else None,
                say("factors.positive_class", target=target, level=classes[1])
                if classes and classes[1] != "1"
                else None,
            )
            + self._rows_note("ranked")
        )

    def warnings(self) -> list[Fact]:
        result, params = self.result, self._context.params
        faded = result.having("faded")
        found = [self._faded(name) for name in faded[:_FADED_IN_FULL]]
        if len(faded) > _FADED_IN_FULL:
            found.append(fact("factors.more_faded", names=faded[_FADED_IN_FULL:]))
        if self._data.gap < result.label_span - 1:
            found.append(fact("factors.overlap", target=self._data.target.name, span=result.label_span))
        if params.relative is None and not self._data.target.classes:
            found.append(fact("factors.try_relative", target=self._data.target.name, share=result.between_periods))
        return found

    def plot(self, *, top: int = charts.TOP, ax: Axes | None = None) -> Figure:
        """The mean rank IC of the `top` factors, ± 2 standard errors."""
        table = self.table.loc[self.result.having(*_COLOURS)]
        words = {status: self._status(status) for status in _COLOURS}
        return charts.bars(
            table["ic"],
            self._say("factors.ic_axis"),
            sheet=self._sheet,
            ax=ax,
            top=top,
            margins=2 * table["ic_se"],
            kinds=table["status"].map(words),
            colours={words[status]: colour for status, colour in _COLOURS.items()},
            noun="factors",
        )

    def plot_quantiles(self, feature: str | None = None, *, ax: Axes | None = None) -> Figure:
        """The target in each quantile of a factor, against the period's mean. The default is the first factor."""
        name, say = self._factor(feature), self._say
        means = self.result.table.loc[name, QUANTILE_COLUMNS].astype(float)
        means.index = pd.RangeIndex(1, len(means) + 1)
        return factor_charts.columns(means, name, say("factors.quantile_title"), say("factors.quantile_axis"), say, ax)

    def plot_spread(self, feature: str | None = None, *, ax: Axes | None = None) -> Figure:
        """The running sum of a factor's top-minus-bottom spread. It is no backtest."""
        name = self._factor(feature)
        return factor_charts.running_sum(self.result.spread[name], name, self._data.time_label, self._say, ax)

    def plot_ic(self, feature: str | None = None, *, ax: Axes | None = None) -> Figure:
        """A factor's IC in each period, and its mean in each stretch of time."""
        name, result = self._factor(feature), self.result
        means = result.table.filter(like="ic_stretch_").loc[name].set_axis(result.ic.index[result.stretch_starts])
        return factor_charts.ic_over_time(result.ic[name], means, name, self._data.time_label, self._say, ax)

    def plot_decay(self, feature: str | None = None, *, ax: Axes | None = None) -> Figure:
        """The IC of a factor's values from some periods before. It needs `group` to name the assets."""
        name, say = self._factor(feature), self._say
        if not self._follows_assets:
            raise InputError(fact("factors.needs_assets"))
        ics = self.result.table.loc[name, ["ic", *LAG_COLUMNS]].astype(float).set_axis([0, *LAGS])
        return factor_charts.columns(ics, name, say("factors.decay_title"), say("factors.decay_axis"), say, ax)

    def card(self, feature: str) -> Html:
        """One factor's sentences and figures."""
        name = self._factor(feature)
        pairs = [self.plot_ic, self.plot_spread], [self.plot_quantiles, *[self.plot_decay] * self._follows_assets]
        status = self._status(self.result.table.at[name, "status"])
        return (
            html.heading(self._say("factors.card", name=name, status=status))
            + paragraphs(self._say.paragraph(*self._facts_of(name)))
            + html.together(canvas.gallery(plot(name) for plot in pair) for pair in pairs)
        )

    def leaders(self, top: int = CARDS) -> list[str]:
        """The factors that beat chance, or did. One that has faded is not crowded out by those that work."""
        found, faded = self.result.having("works", "faded", "stands_in"), self.result.having("faded")[: top // 3]
        chosen = list(dict.fromkeys([*faded, *found]))[:top]
        return [name for name in found if name in chosen]

    def cards(self, top: int = CARDS) -> Html:
        """The cards of the leading factors."""
        leaders = self.leaders(top)
        return html.together(map(self.card, leaders)) if leaders else paragraphs(self._say("factors.no_cards"))

    def cautions(self) -> Html:
        """What could not be measured on this table."""
        result, unranked = self.result, self.result.having("unranked")
        flat = result.having("constant_within_periods")
        facts = [
            flat and fact("factors.constant", names=flat),
            unranked and fact("factors.unranked", names=unranked),
            result.ambiguous_rows and fact("factors.ambiguous", rows=result.ambiguous_rows),
            not self._follows_assets and fact("factors.no_assets"),
            not result.controls and fact("factors.no_controls"),
        ]
        return html.bullets(self._say(each) for each in facts if isinstance(each, Fact))

    def listing(self) -> Html:
        return self._listing(
            self.table,
            {column: self._say.term(f"column_{column}", "factors") for column in _LISTED},
            download="factors.csv",
            percents=["ic_positive", "turnover"],
            formats={"status": self._status},
        )

    @property
    def _follows_assets(self) -> bool:
        return bool(self.result.table.filter(["turnover", *LAG_COLUMNS]).notna().any(axis=None))

    def _status(self, status: str) -> str:
        return self._say.term(f"status_{status}", "factors")

    def _factor(self, feature: str | None) -> str:
        measured = self.result.ranked["ic"].dropna().index
        name = next(iter(measured), self._data.names[0]) if feature is None else str(feature)
        self._data.position(name)
        if name not in measured:
            raise InputError(fact("factors.has_no_ic", name=name))
        return name

    def _faded(self, name: str) -> Fact:
        row = self.result.table.loc[name]
        return fact("factors.faded", name=name, when=row["changed_at"], before=row["ic_before"], after=row["ic_after"])

    def _facts_of(self, name: str) -> list[Fact]:
        row = self.result.table.loc[name].dropna()
        wanted = {
            "factors.high_level": {"level": "high_level"},
            "factors.ic": {"ic": "ic", "icir": "icir", "positive": "ic_positive", "periods": "periods"},
            "factors.changed": {"when": "changed_at", "before": "ic_before", "after": "ic_after"},
            "factors.neutral": {"ic": "ic_neutral"},
            "factors.spread": {"spread": "spread", "low": "spread_low", "high": "spread_high"},
            "factors.turnover": {"turnover": "turnover", "autocorrelation": "rank_autocorrelation"},
        }
        return [
            fact(kind, name=name, **{key: row[column] for key, column in columns.items()})
            for kind, columns in wanted.items()
            if all(column in row for column in columns.values())
        ]

    def _by_time(self, series: pd.DataFrame) -> pd.DataFrame:
        if not self._data.time_is_date:
            return series.copy()
        return series.set_axis(pd.to_datetime(series.index, unit="D").round("ms"))
