"""The ROC AUC page."""

from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from featrank.methods.roc_auc import RocAucResult, Scorer, roc_curve
from featrank.report import charts
from featrank.report.canvas import BLUE, GREEN, GREY, ORANGE, Figure, drawing, figure_of, label
from featrank.report.html import Html, paragraphs
from featrank.report.views.base import View
from featrank.words import counted, number

_CURVE_POINTS = 300
_LINE_STYLES = ("-", "--", "-.", ":")
_DIRECTIONS = {"higher values, more positives": BLUE, "higher values, fewer": ORANGE, "category": GREEN}


class RocAucView(View[RocAucResult]):
    """Each feature alone as a score."""

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self._data, self._context.params)

    @property
    def table(self) -> pd.DataFrame:
        """`roc_auc` is |AUC − 0.5|. With several classes, `auc` is that of the class which it tells best."""
        table = super().table
        classes = self._data.target.classes
        best_class = {"class": [classes[outcome] for outcome in table["outcome"]]} if len(classes) > 2 else {}
        return table[["roc_auc", "auc"]].assign(**best_class)

    def answer(self) -> Html:
        result, target = self.result, self._data.target
        if result.cut is not None:
            sides = (
                f"“{target.name}” is a number, so it is cut at {number(result.cut, 6)}: the {result.positives:,} "
                f"rows above that are positive, and the {result.negatives:,} at or below it negative. "
                "`auc_threshold` moves the cut."
            )
        elif target.task == "binary":
            sides = (
                f"The {result.positives:,} rows of “{target.classes[1]}” are positive, and the other "
                f"{result.negatives:,} negative."
            )
        else:
            sides = (
                f"Each of the {len(target.classes)} classes is told from the rest in turn, and the results are "
                "averaged."
            )
        return paragraphs(self._leaders("Alone, the AUC is furthest from 0.5 for"), style="lead") + paragraphs(sides)

    def plot(self, *, top: int = charts.TOP, ax: Axes | None = None) -> Figure:
        """|AUC − 0.5|, coloured by direction."""
        table, (rising, falling, category) = self.table, _DIRECTIONS
        categories = {feature.name for feature in self._data.features if feature.levels}
        kinds = pd.Series(
            np.where(table.index.isin(categories), category, np.where(table["auc"] >= 0.5, rising, falling))
        )
        title = "|AUC − 0.5|" + ", mean over classes; colour is for the class told best" * ("class" in table)
        return charts.bars(table["roc_auc"], title, kinds=kinds, colours=_DIRECTIONS, top=top, ax=ax)

    def curve(self, feature: str) -> pd.DataFrame:
        """One feature's ROC curve."""
        column = self._data.position(feature)
        outcome, missing_high = self.result.table.iloc[column][["outcome", "missing_high"]]
        scores, positive = self._scorer.scores(column)[:, outcome], self._scorer.outcomes[:, outcome] > 0
        return roc_curve(scores, positive, self._data.weights, missing_high)

    def plot_curves(self, *features: str, top: int = 5, ax: Axes | None = None) -> Figure:
        """The ROC curves of the named features, or else of the `top` ones."""
        names = [self._data.names[self._data.position(name)] for name in features] or list(self.table.index[:top])
        table = self.table.loc[names]
        labels = [
            label(name, 30)
            + f"\nAUC {row['auc']:.3f}"
            + (f" for {label(row['class'], 18, 3)}" if "class" in row else "")
            for name, row in table.iterrows()
        ]
        height = max(3.7, 0.5 + sum(0.165 * (text.count("\n") + 1) + 0.1 for text in labels))
        with drawing(ax, charts.in_words("ROC curves, with these areas", table["auc"]), height=height) as ax:
            lines = []
            for place, name in enumerate(names):
                points = self.curve(name).to_numpy()
                along = np.searchsorted(points.sum(axis=1), np.linspace(0, 2 - 1e-9, _CURVE_POINTS))
                drawn = (
                    points if len(points) <= _CURVE_POINTS else points[np.unique([*along, *np.maximum(along - 1, 0)])]
                )
                lines += ax.plot(*drawn.T, linestyle=_LINE_STYLES[place % len(_LINE_STYLES)], linewidth=1.6)
            ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
            ax.set(xlabel="false positive rate", ylabel="true positive rate", xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
            ax.legend(lines, labels, loc="upper left", bbox_to_anchor=(1.01, 1), labelspacing=0.8)
        return figure_of(ax)

    def cautions(self) -> Html:
        """How large an AUC chance alone gives here."""
        table, result = self.table, self.result
        positives = (
            min(result.positives, result.negatives)
            if "class" not in table
            else int(np.bincount(self._data.y.astype(int)).min())
        )
        error = np.sqrt((result.rows + 1) / (12 * max(positives, 1) * (result.rows - positives)))
        reach = min(0.5, error * max(2, np.sqrt(2 * np.log(2 * len(table)))))
        return paragraphs(
            f"With these rows and {len(table):,} features, chance alone can give the best of them a value of about "
            f"{number(reach, 2)}. That is passed by {counted(int((table['roc_auc'] > reach).sum()), 'feature')}. "
            "If rows move together in time or in groups, chance reaches further."
        )
