"""The ROC AUC page."""

from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from featrank.methods.roc_auc import RocAucResult, Scorer, aucs_by_outcome
from featrank.partitioned.counts import EDGES
from featrank.report import canvas, charts
from featrank.report.canvas import BLUE, GREEN, GREY, ORANGE, PURPLE, Figure, drawing, figure_of, label
from featrank.report.html import Html, paragraphs
from featrank.report.views.base import View
from featrank.threads import in_parallel
from featrank.wording import Sentence

_CURVE_POINTS = 300
_LINE_STYLES = ("-", "--", "-.", ":")
_DIRECTIONS = {"rising": BLUE, "falling": ORANGE, "by_level": GREEN, "by_gaps": PURPLE}


class RocAucView(View[RocAucResult]):
    """Each feature alone as a score."""

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self._data, self._context.params)

    @property
    def _several(self) -> bool:
        return self._data.target.task == "multiclass"

    @property
    def table(self) -> pd.DataFrame:
        """`roc_auc` is |AUC − 0.5|. With several classes, `auc` is that of the class which it tells best."""
        table, classes = super().table, self._data.target.classes
        best_class = {"class": [classes[outcome] for outcome in table["outcome"]]} if self._several else {}
        return table[["roc_auc", "auc"]].assign(**best_class)

    def answer(self) -> Html:
        result, target, say = self.result, self._data.target, self._say
        counts = {"positives": result.positives, "negatives": result.negatives}
        if result.cut is not None:
            sides = say("roc_auc.cut", target=target.name, cut=result.cut, **counts)
        elif target.counts_events:
            sides = say(f"events.{target.task}_sides")
        elif self._several:
            sides = say("roc_auc.classes", count=len(target.classes))
        else:
            sides = say("roc_auc.sides", positive=target.classes[1], **counts)
        leaders = say("roc_auc.leaders", leaders=self._leading())
        reach = result.reach
        doubt = say("roc_auc.within_chance", reach=reach) if 0 < result.table["roc_auc"].max() <= reach else None
        return (
            self._leak_warning()
            + paragraphs(doubt, style="warning")
            + paragraphs(leaders, style="lead")
            + paragraphs(sides)
            + self._rows_note("sample_only" if target.counts_events else "counted", edges=EDGES, several=self._several)
        )

    def _in_words(self, direction: str) -> Sentence:
        return self._say.term(direction, "roc_auc")

    def plot(self, *, top: int = charts.TOP, ax: Axes | None = None) -> Figure:
        """|AUC − 0.5|, coloured by direction."""
        values = self.table["roc_auc"]
        kinds = pd.Series([self._in_words(each) for each in self.result.table["direction"][values.index[:top]]])
        colours: dict[str, str] = {self._in_words(kind): colour for kind, colour in _DIRECTIONS.items()}
        title = self._say("roc_auc.axis", several=self._several)
        return charts.bars(values, title, sheet=self._sheet, kinds=kinds, colours=colours, top=top, ax=ax)

    def curve(self, feature: str) -> pd.DataFrame:
        """One feature's ROC curve."""
        column = self._data.position(feature)
        outcome, missing_high = self.result.table.iloc[column][["outcome", "missing_high"]]
        return self._scorer.sides([outcome])[outcome].curve(self._scorer.scores(column)[:, outcome], missing_high)

    def by_class(self, top: int = charts.TOP) -> pd.DataFrame:
        """The AUC of the `top` features for each class against the rest. With two sides, there is one column."""
        data, names = self._data, self.table.index[:top]
        aucs = aucs_by_outcome(self._scorer, [data.position(name) for name in names])
        return pd.DataFrame(aucs, names, data.target.classes if self._several else ["auc"])

    def plot_curves(self, *features: str, top: int = 5, ax: Axes | None = None) -> Figure:
        """The ROC curves of the named features, or else of the `top` ones that score at all."""
        say, table = self._say, self.table
        scoring = table.index[: max(1, min(top, (table["roc_auc"] > 0).sum()))]
        table = table.loc[[self._data.names[self._data.position(name)] for name in features] or scoring]
        labels = [label(self._of_curve(str(name), row), canvas.columns_in(3.6)) for name, row in table.iterrows()]
        height = 3.1 + sum(canvas.LINE * (text.count("\n") + 1) + 0.04 for text in labels)
        description = charts.in_words(say("roc_auc.curves"), table["auc"], say=say)
        curves = in_parallel(lambda name: _thinned(self.curve(name).to_numpy()), table.index)
        with drawing(ax, description, sheet=self._sheet, height=height) as ax:
            lines = []
            for place, curve in enumerate(curves):
                style = _LINE_STYLES[place % len(_LINE_STYLES)]
                lines += ax.plot(*curve.T, linestyle=style, linewidth=1.6)
            ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
            ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
            ax.set(xlabel=say("roc_auc.false_rate"), ylabel=say("roc_auc.true_rate"))
            canvas.legend_above(ax, lines, labels, columns=1)
        return figure_of(ax)

    def _of_curve(self, name: str, row: pd.Series) -> Sentence:
        is_leak = name in self._sheet.leaks
        return self._say("roc_auc.curve", name=name, auc=row["auc"], of_class=row.get("class"), is_leak=is_leak)

    def cautions(self) -> Html:
        """How large an AUC chance alone gives here, and the categories whose AUC below 0.5 counts for nothing."""
        table, say, reach = self.table, self._say, self.result.reach
        chance = say("roc_auc.chance", features=len(table), reach=reach, passed=(table["roc_auc"] > reach).sum())
        below = list(table.index[(table["roc_auc"] == 0) & (table["auc"] < 0.5)])
        return paragraphs(chance, say("roc_auc.below_half", names=below) if below else None)

    def listing(self) -> Html:
        """The table as a report shows it."""
        table, say = self.table, self._say
        table["direction"] = self.result.table["direction"]
        titles = {
            "roc_auc": say("method.heading", words=say("roc_auc.distance", several=self._several), column="roc_auc"),
            "class": say("roc_auc.best_class"),
            "auc": say("roc_auc.auc", several=self._several),
            "direction": say("roc_auc.direction"),
        }
        listing = self._listing(table, titles, formats={"direction": self._in_words})
        if not self._several:
            return listing
        aucs = self.by_class()
        caption = paragraphs(say("roc_auc.by_class", count=len(aucs)))
        return listing + caption + self._listing(aucs, formats=dict.fromkeys(aucs, "{:.3f}".format), download=None)


def _thinned(points: np.ndarray) -> np.ndarray:
    """Enough of a curve's points to draw it, with the corners before its long steps."""
    if len(points) <= _CURVE_POINTS:
        return points
    along = np.searchsorted(points.sum(axis=1), np.linspace(0, 2 - 1e-9, _CURVE_POINTS))
    return points[np.unique([*along, *np.maximum(along - 1, 0)])]
