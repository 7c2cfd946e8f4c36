"""The selection page."""

import pandas as pd
from matplotlib.axes import Axes

from featrank.methods.selection import SelectionResult
from featrank.report import canvas, html
from featrank.report.canvas import BLUE, GREY, ORANGE, Figure, drawing, figure_of
from featrank.report.html import Html, paragraphs
from featrank.report.sentences import sampled
from featrank.report.views.base import LISTED, View
from featrank.words import counted, listed, number


class SelectionView(View[SelectionResult]):
    """How few features are enough."""

    @property
    def table(self) -> pd.DataFrame:
        """The order in which features are kept, whether each is selected, and the share of folds that kept it."""
        return self.result.table.sort_values("order", kind="stable")

    @property
    def selected(self) -> list[str]:
        """The recommended features."""
        return list(self.table.index[self.table["selected"]])

    @property
    def curve(self) -> pd.DataFrame:
        """Held-out loss and its standard error, for each number of features."""
        return self.result.curve.copy()

    def answer(self) -> Html:
        result, loss = self.result, self.result.curve["loss"]
        if not self.selected:
            lead = (
                f"No set of features clearly beats a baseline that ignores them all (held-out {result.loss_name} "
                f"{number(loss[0])}), so none is recommended, and there is no selected.yaml."
            )
            figures = None
        else:
            lead = f"{counted(len(self.selected), 'feature is', 'features are')} enough: {listed(self.selected, 12)}."
            figures = (
                f"With that many, held-out {result.loss_name} is {number(loss[result.size])}. It is "
                f"{number(loss[0])} for a baseline that ignores the features, {number(loss.iloc[-1])} with all of "
                f"them, and at best {number(loss.min())}, with {result.best_size}. In the run's folder, `featrank "
                "run selected.yaml` runs the suite on this set."
            )
        return paragraphs(lead, style="lead") + paragraphs(
            figures,
            sampled(result.rows, self._data, "The models use"),
            f"The suspected leaks are left out: {listed(result.leaks)}." * bool(result.leaks),
            "Each of `feature_groups` counts as one feature." * bool(self._context.params.feature_groups),
        )

    def plot(self, *, ax: Axes | None = None) -> Figure:  # type: ignore[override]
        """Held-out loss against the number of features kept."""
        result, curve = self.result, self.result.curve
        steps = range(len(curve))
        with drawing(
            ax, f"Held-out {result.loss_name} against the number of features; {result.size} are enough."
        ) as ax:
            band = ax.fill_between(
                steps,
                curve["loss"] - curve["error"],
                curve["loss"] + curve["error"],
                color=BLUE,
                alpha=0.15,
                linewidth=0,
            )
            ax.plot(steps, curve["loss"], "o-", color=BLUE, markersize=4)
            limit = ax.axhline(curve.loc[result.best_size].sum(), color=GREY, linestyle="--", linewidth=1)
            (chosen,) = ax.plot(
                curve.index.get_loc(result.size), curve.at[result.size, "loss"], "D", color=ORANGE, markersize=8
            )
            ax.set_xticks(steps, map(str, curve.index), size=8 if len(curve) < 16 else 7)
            ax.set(xlabel="features kept", ylabel=f"held-out {result.loss_name}")
            canvas.plain_numbers(ax.yaxis)
            canvas.legend_above(
                ax, [chosen, band, limit], ["recommended", "± 1 standard error", "best + 1 standard error"]
            )
        return figure_of(ax)

    def cautions(self) -> Html:
        """Whether the folds agree on the set."""
        shaky = self.table.query("selected and folds_kept < 0.7").index
        if not self.selected:
            return Html()
        if shaky.empty:
            return paragraphs("On this table the folds agree: each recommended feature was kept in most of them.")
        return paragraphs(
            f"On this table the folds disagree about {listed(shaky)}. Other features would do about as well in "
            "their place."
        )

    def listing(self) -> Html:
        titles = {"order": "order", "selected": "selected", "folds_kept": "share of folds that kept it"}
        return html.table(self.table, titles, most=LISTED)
