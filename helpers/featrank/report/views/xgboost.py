"""The XGBoost page, which shows the user's own model instead when there is one."""

from matplotlib.axes import Axes
from matplotlib.patches import Patch

from featrank.errors import InputError
from featrank.facts import Fact, fact
from featrank.methods.xgboost import XGBoostResult
from featrank.report import charts
from featrank.report.canvas import (
    BLUE,
    GREY,
    RED,
    Figure,
    embedded,
    figure_of,
    label,
    legend_above,
    panels,
    rows_height,
)
from featrank.report.html import Html, paragraphs
from featrank.report.sentences import main_quality, on_sample, rescaled_fact
from featrank.report.views.base import View

_LEADING = 5
# A mean over a smaller share of the splits than this may rest on a few lucky ones.
_FEW_SPLITS = 0.01


class XGBoostView(View[XGBoostResult]):
    """The boosted trees' own importances, or those of the user's model."""

    def answer(self) -> Html:
        result, data, say = self.result, self._data, self._say
        assert result.score
        scores = say("xgboost.gives_scores", has_classes=bool(data.target.classes)) if result.gives_scores else None
        set_aside = (len(data) - result.rows) * result.stopped_early
        fitted = fact("xgboost.fitted", rows=result.rows, rounds=result.rounds, set_aside=set_aside)
        return (
            self._leak_warning()
            + paragraphs(say(self._lead()), style="lead")
            + main_quality(say, result.score, result.own_model, result.twin_rows, data)
            + paragraphs(scores, *map(say, self.warnings()), style="warning")
            + paragraphs(say("xgboost.codes", classes=result.coded_classes) if result.coded_classes else None)
            + paragraphs(say("xgboost.own_scope" if result.own_model else fitted))
            + paragraphs(say(rescaled_fact(data)) if result.rescaled else None)
            + self._rows_note("fitted" if result.rows > len(data) else "sample_only")
        )

    def warnings(self) -> list[Fact]:
        means = self.result.means
        return [fact("xgboost.wrong_size", predicted=means[0], observed=means[1])] if means else []

    def _lead(self) -> Fact:
        if not self.result.measure:
            return fact("xgboost.shuffled_leaders", leaders=self._leading())
        if self.result.own_model:
            return fact("xgboost.own_leaders", measure=self.result.measure, leaders=self._leading(shares=True))
        return fact("xgboost.leaders", leaders=self._leading(shares=True))

    @property
    def _rise(self) -> Fact:
        return fact("xgboost.rise", loss_name=self._data.objective.loss_name)

    def plot(self, *, top: int = charts.TOP, ax: Axes | None = None) -> Figure:
        """`xgb`, with total gain, split count and cover beside it."""
        say, sheet, table = self._say, self._sheet, self.table
        if not self.result.measure:
            return self.plot_permutation(top=top, ax=ax)
        if self.result.own_model:
            title = say("xgboost.own_axis", measure=self.result.measure)
            return charts.bars(table["xgb"], title, sheet=sheet, top=top, ax=ax)
        titles = {
            "xgb": say("xgboost.share", measure=self.result.measure),
            "total_gain": say("xgboost.share", measure=fact("xgboost.total_gain")),
            "splits": say("xgboost.splits"),
            "cover": say("xgboost.cover"),
        }
        shown = table.assign(total_gain=table["total_gain"] / (table["total_gain"].sum() or 1)).iloc[:top]
        labels = [sheet.label(name, 16) for name in shown.index]
        description = charts.in_words(titles["xgb"], shown["xgb"], say=say)
        lead = [RED if name in sheet.leaks else BLUE for name in shown.index]
        with panels(ax, description, len(titles), sheet=sheet, height=rows_height(labels, around=1.2)) as axes:
            for panel, (measure, title) in zip(axes, titles.items(), strict=True):
                panel.barh(range(len(shown)), shown[measure], 0.68, color=lead if measure == "xgb" else GREY)
                charts.name_rows(panel, labels if measure == "xgb" else [""] * len(labels))
                charts.value_axis(panel, "", 1)
                panel.set_xlabel(label(title, 8))
            if RED in lead:
                legend_above(axes[-1], [Patch(color=RED)], [say("charts.leak_key")])
            if ax is None and len(table) > top:
                figure_of(axes[0]).supxlabel(charts.shown_of(top, len(table), say=say).strip())
        return figure_of(axes[0])

    def plot_permutation(self, *, top: int = charts.TOP, ax: Axes | None = None) -> Figure:
        """The user's own model's permutation importance on the supplied rows."""
        if not self.result.own_model:
            raise InputError(fact("xgboost.needs_own"))
        table = self.table.sort_values("model_permutation", ascending=False, kind="stable")
        title, margins = self._say("xgboost.rise_axis", rise=self._rise), 2 * table["model_permutation_se"]
        return charts.bars(table["model_permutation"], title, sheet=self._sheet, margins=margins, top=top, ax=ax)

    def guide(self) -> Html:
        """How to read the figure; for the user's own model, its permutation importance too."""
        if not self.result.own_model:
            return paragraphs(self._say("xgboost.guide"))
        words = self._say.paragraph(fact("xgboost.own_guide"), on_sample(self.result.rows, self._data))
        return paragraphs(words) + (embedded(self.plot_permutation()) if self.result.measure else Html())

    def cautions(self) -> Html:
        """Whether mean and total gain tell different stories here."""
        table = self.table
        if self.result.own_model or not table["splits"].any():
            return Html()
        top = table[table["xgb"] > 0].iloc[:_LEADING]
        rare = top.index[top["splits"] < _FEW_SPLITS * table["splits"].sum()]
        names = rare.difference(table["total_gain"].nlargest(_LEADING).index, sort=False)
        return paragraphs(self._say("xgboost.few_splits", names=names, share=_FEW_SPLITS, leading=_LEADING))

    def listing(self) -> Html:
        """The table as a report shows it."""
        say = self._say
        words = {name: say(f"xgboost.{name}") for name in ("total_gain", "splits", "cover")}
        words |= {"xgb": say("xgboost.share", measure=self.result.measure), "model_permutation": say(self._rise)}
        titles = {name: say("method.heading", words=words[name], column=name) for name in self.table if name in words}
        return self._listing(self.table, titles | {"model_permutation_se": say("permutation.error")}, percents=["xgb"])
