"""The selection page."""

import pandas as pd
from matplotlib.axes import Axes

from featrank.facts import Fact, fact
from featrank.methods import evidence
from featrank.methods.selection import SelectionResult
from featrank.models.score import RANK_IC
from featrank.report import canvas, sentences
from featrank.report.canvas import BLUE, ORANGE, Figure, drawing, figure_of
from featrank.report.html import Html, paragraphs
from featrank.report.views.base import View
from featrank.wording import Sentence

# The folds agree on a feature if this share of them kept it: four of five.
AGREEING = 0.7


class SelectionView(View[SelectionResult]):
    """How few features are enough."""

    @property
    def table(self) -> pd.DataFrame:
        """The order in which features are kept, whether each is selected, and the share of folds that kept it."""
        return self.result.table.sort_values("order", kind="stable")

    @property
    def selected(self) -> list[str]:
        """The recommended features."""
        return self.result.selected

    @property
    def curve(self) -> pd.DataFrame:
        """Held-out loss and its standard error, for each number of features. On a panel, minus the rank IC."""
        return self.result.curve.copy()

    @property
    def _scores(self) -> pd.Series:
        return self.result.curve["loss"] * (-1 if self.result.loss_name == RANK_IC else 1)

    def difference(self) -> Sentence:
        """How the selection differs from the signals, and why."""
        result, signals = self.result, evidence.compute(self._context).signals
        told: list[Fact] = []
        if result.left_out:
            told.append(fact("selection.leaves_out" if result.size else "selection.too_faint", names=result.left_out))
        elif signals:
            told.append(fact("selection.all_signals", count=len(signals)))
        if added := [name for name in result.forced if name not in signals]:
            told.append(fact("selection.forced", names=added))
        return self._say.paragraph(*told)

    def answer(self) -> Html:
        result, say, scores = self.result, self._say, self._scores
        if self.selected:
            lead = say("selection.enough", names=self.selected)
            figures = {"value": scores[result.size], "of_all": scores.iloc[-1], "of_none": scores[0]}
            scored = say("selection.scores", loss=result.loss_name, forced=bool(result.forced), **figures)
            details = say.paragraph(scored, fact("selection.rerun"))
        else:
            lead, details = say("selection.nothing"), None
        remarks = say.paragraph(
            sentences.on_sample(result.rows, self._data),
            fact("selection.groups") if self._context.params.feature_groups else None,
        )
        leaks = paragraphs(
            say("selection.without_leaks", names=result.leaks) if result.leaks else None, style="warning"
        )
        return (
            paragraphs(lead, style="lead") + leaks + paragraphs(details, self.difference(), remarks) + self._rows_note()
        )

    def plot(self, *, ax: Axes | None = None) -> Figure:  # type: ignore[override]
        """The held-out score against the number of features kept."""
        result, say, scores, errors = self.result, self._say, self._scores, self.result.curve["error"]
        steps = range(len(scores))
        with drawing(ax, say("selection.figure", loss=result.loss_name, size=result.size), sheet=self._sheet) as ax:
            band = ax.fill_between(steps, scores - errors, scores + errors, color=BLUE, alpha=0.15, linewidth=0)
            ax.plot(steps, scores, "o-", color=BLUE, markersize=4)
            (chosen,) = ax.plot(scores.index.get_loc(result.size), scores[result.size], "D", color=ORANGE, markersize=8)
            ax.set_xticks(steps, [*map(str, scores.index[:-1]), say("selection.all")])
            ax.set_ylabel(say("selection.score_axis", loss=result.loss_name))
            canvas.axis_title(ax, say("selection.size_axis", forced=bool(result.forced)))
            canvas.plain_numbers(ax.yaxis)
            canvas.legend_above(ax, [chosen, band], [say("selection.recommended"), say("selection.band")])
        return figure_of(ax)

    def cautions(self) -> Html:
        """Whether the folds agree on the set."""
        if not self.result.size:
            return Html()
        shaky = self.table.query(f"selected and folds_kept < {AGREEING}").index.tolist()
        return paragraphs(
            self._say("selection.folds_disagree", names=shaky) if shaky else self._say("selection.folds_agree")
        )

    def listing(self) -> Html:
        titles = {name: self._say.term(name, "selection") for name in self.table}
        return self._listing(self.table, titles, percents=["folds_kept"])
