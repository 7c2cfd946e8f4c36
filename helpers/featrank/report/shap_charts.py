"""Figures of single rows' SHAP values."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from featrank.data.feature import Feature
from featrank.report import canvas, charts
from featrank.report.canvas import BLUE, GREEN, GREY, INK, ORANGE, RED, Figure, Sheet, drawing, figure_of, rows_height
from featrank.words import number

_STEP_COLUMNS = 24
_LOW_TO_HIGH = LinearSegmentedColormap.from_list("low to high", [BLUE, "#cfc7b8", RED])


def beeswarm(
    features: Sequence[Feature], X: np.ndarray, shap: np.ndarray, title: str, sheet: Sheet, ax: Axes | None = None
) -> Figure:
    """A dot for each row and feature, coloured by the feature's value. `X` and `shap` are (features, rows)."""
    say, names, span = sheet.say, [feature.name for feature in features], np.ptp(shap) or 1
    labels = [sheet.label(name) for name in names]
    description = say("shap.beeswarm", title=title.partition("\n")[0], names=names)
    with drawing(ax, description, sheet=sheet, height=rows_height(labels, row=0.36, around=1.2)) as ax:
        for row, feature in enumerate(features):
            colours = _colours(X[row], bool(feature.levels))
            ax.scatter(shap[row], row + _swarm(shap[row] / span), s=7, c=colours, linewidth=0, rasterized=True)
        charts.name_rows(ax, labels)
        charts.value_axis(ax, title)
        is_category = [bool(feature.levels) for feature in features]
        key = {} if all(is_category) else {say("shap.low"): BLUE, say("shap.high"): RED}
        key |= {say("shap.category"): GREEN} if any(is_category) else {}
        key |= {say.term("missing"): INK} if np.isnan(X).any() else {}
        dots = [Line2D([], [], marker="o", linestyle="", color=colour) for colour in key.values()]
        canvas.legend_above(ax, dots, list(key))
    return figure_of(ax)


def _step_label(text: str) -> str:
    """Where a name and its value need more than one line, the value starts a new one."""
    parts = [text] if canvas.width_of(text) <= _STEP_COLUMNS else re.split(" (?== )", text, maxsplit=1)
    return "\n".join(canvas.label(part, _STEP_COLUMNS) for part in parts)


def waterfall(steps: pd.Series, prediction: float, title: str, name: str, sheet: Sheet, ax: Axes | None) -> Figure:
    """Bars that lead from the mean prediction, at the bottom, to one row's."""
    say, starts, base = sheet.say, prediction - steps.cumsum(), prediction - steps.sum()
    labels = [_step_label(text) for text in steps.index]
    with drawing(ax, charts.in_words(name, steps, say=say), sheet=sheet, height=rows_height(labels, around=1.4)) as ax:
        ax.barh(range(len(steps)), steps, 0.68, left=starts, color=np.where(steps > 0, ORANGE, BLUE))
        # The numbers stand in a column of their own, where no line crosses them.
        for place, step in enumerate(steps):
            text = "+" * (step > 0) + number(step, 2)
            ax.annotate(text, (1, place), (4, 0), ax.get_yaxis_transform(), "offset points", va="center")
        lines = [
            ax.axvline(base, color=GREY, linestyle="--", linewidth=1, zorder=0),
            ax.axvline(prediction, color=GREY, linewidth=1, zorder=0),
        ]
        low, high = min(starts.min(), prediction), max(starts.max(), prediction)
        ax.set_xlim(low - 0.04 * (high - low or 1), high + 0.04 * (high - low or 1))
        charts.name_rows(ax, labels)
        canvas.axis_title(ax, title)
        canvas.plain_numbers(ax.xaxis, 4)
        keys = [say("shap.mean_prediction", value=base), say("shap.this_row", value=prediction)]
        keys += [say("shap.raises"), say("shap.lowers")]
        canvas.legend_above(ax, [*lines, Patch(color=ORANGE), Patch(color=BLUE)], keys, columns=2)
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
