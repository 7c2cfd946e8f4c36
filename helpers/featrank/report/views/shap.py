"""The SHAP page."""

from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D

from featrank.errors import InputError, unknown
from featrank.methods.shap import Explanation, ShapResult, explain_rows, plotted_rows
from featrank.models.xgboost_settings import POSITIVE_OBJECTIVES
from featrank.report import canvas, charts, feature_charts
from featrank.report.canvas import BLUE, GREEN, GREY, INK, ORANGE, Figure, drawing, figure_of, label, rows_height
from featrank.report.html import Html, paragraphs
from featrank.report.sentences import main_model_quality, rescaled_note
from featrank.report.views.base import View
from featrank.words import joined, number

_LOW_TO_HIGH = sns.blend_palette([BLUE, "#cfc7b8", canvas.RED], as_cmap=True)
# A rank correlation from which two features can stand in for each other.
_ALIKE = 0.8


class ShapView(View[ShapResult]):
    """How far, and which way, each feature moves the model's predictions."""

    @cached_property
    def _plotted(self) -> Explanation:
        return plotted_rows(self._context, self.result.rows)

    @property
    def _unit(self) -> str:
        target = self._data.target
        if self.result.unit == "probability":
            return "probability"
        if target.classes:
            return "log-odds"
        objective = self._context.params.xgboost_params.get("objective")
        return "margin" if objective in POSITIVE_OBJECTIVES else target.unit or target.name

    def _output(self, of_class: str | None, sizes: np.ndarray) -> tuple[int, str]:
        """Which output to draw, and its axis's title. Among several classes, the one with the largest `sizes`."""
        classes = self._data.target.classes
        if len(classes) <= 2:
            return 0, f"SHAP value ({self._unit})"
        if of_class is not None and str(of_class) not in classes:
            raise unknown("class", of_class, classes)
        output = int(sizes.argmax()) if of_class is None else classes.index(str(of_class))
        return output, f"SHAP value for {classes[output]} ({self._unit})"

    def answer(self) -> Html:
        result, data = self.result, self._data
        assert result.score
        rows = (
            f"all {result.rows:,} rows"
            if result.rows == len(data)
            else f"a sample of {result.rows:,} of the {len(data):,} rows"
        )
        unit = (
            f"the units of “{data.target.name}”" if self._unit in (data.target.name, data.target.unit) else self._unit
        )
        plotted = f" The plots draw {len(self._plotted.rows):,} of them." * (len(self._plotted.rows) < result.rows)
        return (
            main_model_quality(result.score, result.own_model, result.twin_rows, data)
            + paragraphs(self._leaders("On average, predictions are moved furthest by"), style="lead")
            + paragraphs(
                f"The values are in {unit}, and the means use {rows}.{plotted} They were computed by {result.engine}.",
                rescaled_note(data) if result.rescaled else None,
            )
        )

    def cautions(self) -> Html:
        """Whether the leading features have copies to share their credit with."""
        rows = self._data.X[self._plotted.rows]
        top = [name for name in self.table.index[:10] if not self._data.features[self._data.position(name)].levels]
        alike = pd.DataFrame(rows[:, [self._data.position(name) for name in top]], columns=top).corr("spearman").abs()
        pairs = [f"“{a}” with “{b}”" for a, b in combinations(top, 2) if alike.at[a, b] > _ALIKE]
        if not pairs:
            return paragraphs("On this table, no two numbers among the ten leaders are near-copies.")
        return paragraphs(
            f"On this table these leaders are closely correlated, and share their credit: {joined(pairs, 4)}."
        )

    def values(self, of_class: str | None = None) -> pd.DataFrame:
        """The SHAP values of the rows that the plots draw, indexed by their position among the rows used."""
        output, _ = self._output(of_class, np.abs(self._plotted.values).sum(axis=(1, 2)))
        return pd.DataFrame(self._plotted.values[output].T, self._plotted.rows, self._data.names)

    def plot(self, *, top: int = charts.TOP, ax: Axes | None = None) -> Figure:
        """Mean |SHAP| as bars."""
        return charts.bars(self.table["shap"], f"mean |SHAP value| ({self._unit})", top=top, ax=ax)

    def plot_beeswarm(self, *, top: int = 10, of_class: str | None = None, ax: Axes | None = None) -> Figure:
        """A dot for each row and feature, coloured by the feature's value."""
        names, plotted = list(self.table.index[:top]), self._plotted
        output, title = self._output(of_class, np.abs(plotted.values).sum(axis=(1, 2)))
        labels = [label(name) for name in names]
        columns = [self._data.position(name) for name in names]
        span = np.ptp(plotted.values[output, columns]) or 1
        description = f"A beeswarm of each row's SHAP values for {', '.join(names)}."
        with drawing(ax, description, height=rows_height(labels, row=0.36, around=1.2)) as ax:
            for row, column in enumerate(columns):
                shap, values = plotted.values[output, column], self._data.X[plotted.rows, column]
                colours = _colours(values, bool(self._data.features[column].levels))
                ax.scatter(shap, row + _swarm(shap / span), s=7, c=colours, linewidth=0, rasterized=True)
            charts.name_rows(ax, labels)
            charts.value_axis(ax, label(title, 48) + charts.shown_of(len(names), len(self.table)))
            is_category = [bool(self._data.features[column].levels) for column in columns]
            key = {} if all(is_category) else {"low value": BLUE, "high value": canvas.RED}
            key |= {"category": GREEN} if any(is_category) else {}
            key |= {"missing": INK} if np.isnan(self._data.X[np.ix_(plotted.rows, np.array(columns))]).any() else {}
            canvas.legend_above(
                ax, [Line2D([], [], marker="o", linestyle="", color=colour) for colour in key.values()], list(key)
            )
        return figure_of(ax)

    def plot_dependence(self, feature: str, *, of_class: str | None = None, ax: Axes | None = None) -> Figure:
        """One feature's SHAP values against its own values."""
        column, plotted = self._data.position(feature), self._plotted
        output, title = self._output(of_class, np.abs(plotted.values[:, column]).sum(axis=1))
        values = self._data.X[plotted.rows, column]
        return feature_charts.dependence(self._data.features[column], values, plotted.values[output, column], title, ax)

    def dependence_plots(self, top: int = 6) -> Html:
        """The dependence plots of the `top` features, side by side."""
        return canvas.gallery(self.plot_dependence(name) for name in self.table.index[:top])

    def _explained(self, row: int, of_class: str | None) -> tuple[pd.DataFrame, float, str]:
        if not -len(self._data) <= row < len(self._data):
            raise InputError(f"There is no row {row}. The {len(self._data):,} rows that are used count from 0.")
        explanation = explain_rows(self._context, np.array([row]))
        output, title = self._output(of_class, explanation.margins[0])
        values = [feature.label(value) for feature, value in zip(self._data.features, self._data.X[row], strict=True)]
        table = pd.DataFrame(
            {"value": values, "shap": explanation.values[output, :, 0].astype(float)}, self._data.index
        )
        return (
            table.sort_values("shap", key=abs, ascending=False, kind="stable"),
            float(explanation.margins[0, output]),
            title,
        )

    def row(self, row: int = 0, *, of_class: str | None = None) -> pd.DataFrame:
        """One row's values and SHAP values, largest first. Among several classes, for the predicted one."""
        return self._explained(row, of_class)[0]

    def plot_waterfall(
        self, row: int = 0, *, top: int = 9, of_class: str | None = None, ax: Axes | None = None
    ) -> Figure:
        """How one row's prediction is built up from the mean prediction."""
        table, prediction, title = self._explained(row, of_class)
        steps = (
            table["shap"]
            .iloc[:top]
            .set_axis([f"{name} = {value}" for name, value in table["value"].iloc[:top].items()])
        )
        if len(table) > top:
            steps[f"{len(table) - top:,} other features"] = table["shap"].iloc[top:].sum()
        starts, base = prediction - steps.cumsum(), prediction - steps.sum()
        labels = [label(name, 32) for name in steps.index]
        with drawing(
            ax, charts.in_words(f"The SHAP values of row {row}", steps), height=rows_height(labels, around=1.2)
        ) as ax:
            ax.barh(range(len(steps)), steps, 0.68, left=starts, color=np.where(steps > 0, ORANGE, BLUE))
            ends = np.maximum(starts, starts + steps)
            for place, (end, step) in enumerate(zip(ends, steps, strict=True)):
                text = "+" * (step > 0) + number(step, 2)
                ax.annotate(text, (end, place), (3, 0), textcoords="offset points", va="center", size=8.5)
            lines = [
                ax.axvline(base, color=GREY, linestyle="--", linewidth=1, zorder=0),
                ax.axvline(prediction, color=GREY, linewidth=1, zorder=0),
            ]
            low, high = min(starts.min(), prediction), ends.max()
            ax.set_xlim(low - 0.04 * (high - low or 1), high + 0.22 * (high - low or 1))
            charts.name_rows(ax, labels)
            ax.set_xlabel(label(title.replace("SHAP value", "prediction"), 44))
            canvas.plain_numbers(ax.xaxis, 4)
            canvas.legend_above(ax, lines, [f"mean prediction {number(base)}", f"this row {number(prediction)}"])
        return figure_of(ax)


def _colours(values: np.ndarray, is_category: bool) -> np.ndarray:
    ranks = pd.Series(values).rank()
    colours = _LOW_TO_HIGH(((ranks - ranks.min()) / (ranks.max() - ranks.min() or 1)).to_numpy())
    if is_category:
        colours[:] = to_rgba(GREEN)
    colours[np.isnan(values)] = to_rgba(INK)
    return colours


def _swarm(places: np.ndarray) -> np.ndarray:
    """Offsets that stack the dots of each thin slice, alternately up and down."""
    slices = pd.Series(np.round(places * 90))
    order = slices.groupby(slices).cumcount().to_numpy()
    offsets = (order + 1) // 2 * np.where(order % 2, 1, -1)
    return offsets * 0.4 / max(np.abs(offsets).max(), 6)
