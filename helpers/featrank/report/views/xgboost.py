"""The XGBoost page, which shows the user's own model instead when there is one."""

from matplotlib.axes import Axes

from featrank.errors import InputError
from featrank.methods.xgboost import XGBoostResult
from featrank.report import charts
from featrank.report.canvas import BLUE, GREY, Figure, embedded, figure_of, label, panels, rows_height
from featrank.report.html import Html, paragraphs
from featrank.report.sentences import main_model_quality, rescaled_note, sampled
from featrank.report.views.base import View
from featrank.words import listed, percent

_MEASURES = {
    "xgb": "mean gain\n(xgb), share",
    "total_gain": "total gain,\nshare",
    "splits": "splits",
    "cover": "mean\ncover",
}


class XGBoostView(View[XGBoostResult]):
    """The boosted trees' own importances, or those of the user's model."""

    def answer(self) -> Html:
        result = self.result
        assert result.score
        quality = main_model_quality(result.score, result.own_model, result.twin_rows, self._data)
        if result.own_model:
            own = (
                self._leaders(f"By its own importances ({result.measure}), the leaders are", percent)
                if result.measure
                else None
            )
            return (
                quality
                + paragraphs(
                    own
                    or "The model has no importances of its own for single features. "
                    + self._leaders("Shuffling costs it most for"),
                    style="lead",
                )
                + paragraphs(
                    "This page and the SHAP page describe your model. The impurity, permutation, evidence and "
                    "selection stages still fit models of their own, and ROC AUC needs none."
                )
            )
        stopped = (
            f", where early stopping ended it; {len(self._data) - result.rows:,} rows were set aside for that"
            * result.stopped_early
        )
        return (
            quality
            + paragraphs(self._leaders("The largest shares of the mean gain go to", percent), style="lead")
            + paragraphs(
                f"The model itself was fitted on {result.rows:,} rows, for {result.rounds:,} rounds{stopped}.",
                rescaled_note(self._data) if result.rescaled else None,
            )
        )

    def plot(self, *, top: int = charts.TOP, ax: Axes | None = None) -> Figure:
        """`xgb`, with total gain, split count and cover beside it."""
        if self.result.own_model:
            if not self.result.measure:
                return self.plot_permutation(top=top, ax=ax)
            return charts.bars(
                self.table["xgb"],
                f"share of the model's own importance: {self.result.measure.strip('`')}",
                top=top,
                ax=ax,
            )
        table = self.table.assign(total_gain=lambda table: table["total_gain"] / (table["total_gain"].sum() or 1))
        shown = table.iloc[:top]
        labels = [label(name, 22) for name in shown.index]
        description = charts.in_words("Mean gain, with total gain, splits and cover beside it", shown["xgb"])
        with panels(ax, description, len(_MEASURES), height=rows_height(labels, around=1.1)) as axes:
            for panel, (measure, title) in zip(axes, _MEASURES.items(), strict=True):
                panel.barh(range(len(shown)), shown[measure], 0.68, color=BLUE if measure == "xgb" else GREY)
                charts.name_rows(panel, labels if measure == "xgb" else [""] * len(labels))
                charts.value_axis(panel, title, 2)
            if ax is None and len(table) > top:
                figure_of(axes[0]).supxlabel(charts.shown_of(top, len(table)).strip(), size=9)
        return figure_of(axes[0])

    def plot_permutation(self, *, top: int = charts.TOP, ax: Axes | None = None) -> Figure:
        """The user's own model's permutation importance on the supplied rows."""
        if not self.result.own_model or not self.result.score:
            raise InputError("This figure is of your own model. Set `model`, or see `study.evidence()`.")
        table = self.table.sort_values("model_permutation", ascending=False, kind="stable")
        title = f"rise in {self.result.score.loss_name} when shuffled, ± 2 standard errors"
        return charts.bars(table["model_permutation"], title, margins=2 * table["model_permutation_se"], top=top, ax=ax)

    def guide(self) -> Html:
        """How to read the figure; for the user's own model, its permutation importance too."""
        if not self.result.own_model:
            return paragraphs(
                "Mean gain is how much a split on the feature lowers the loss, on average. Total gain adds that up "
                "over all its splits. Cover is the weight of the rows that those splits sort: about a count of "
                "rows for regression, and less for classes."
            )
        return paragraphs(
            "The permutation importance (`model_permutation`) is how much worse your model predicts the supplied "
            "rows when a feature is shuffled. It means most when the model has not seen these rows: on its "
            "training rows it also rewards what the model memorised. "
            f"{sampled(self.result.rows, self._data, 'It uses')}"
        ) + (embedded(self.plot_permutation()) if self.result.measure else Html())

    def cautions(self) -> Html:
        """Whether mean and total gain tell different stories here."""
        if self.result.own_model:
            return Html()
        top = self.table.iloc[:5]
        rarely_used = top[
            (top["xgb"] > 0)
            & (top["splits"] < 0.01 * self.table["splits"].sum())
            & ~top.index.isin(self.table["total_gain"].nlargest(5).index)
        ]
        if rarely_used.empty:
            return paragraphs("On this table, none of the five leaders owes its place to a few lucky splits.")
        return paragraphs(
            f"On this table, the high place of {listed(rarely_used.index)} rests on few splits: compare the total gain."
        )
