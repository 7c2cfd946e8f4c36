"""The figures of one factor."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from featrank.report import canvas, charts
from featrank.report.canvas import BLUE, GREY, ORANGE, Figure, drawing, figure_of, label
from featrank.wording import Wording

_WIDTH, _HEIGHT = canvas.SMALL["width"], 2.2
# More points than this cannot be told apart in a small figure, and only make the page heavy.
_MOST_POINTS = 400


def columns(values: pd.Series, name: str, title: str, across: str, say: Wording, ax: Axes | None) -> Figure:
    """A column for each of a few values, under the labels of their index."""
    description = charts.in_words(say("factors.of", name=name, title=title), values.dropna(), say=say)
    with drawing(ax, description, width=_WIDTH, height=_HEIGHT) as ax:
        ax.bar(range(len(values)), values, 0.68, color=BLUE)
        ax.set_xticks(range(len(values)), map(str, values.index))
        ax.set_xlabel(across)
        _finish(ax, title)
    return figure_of(ax)


def running_sum(spread: pd.Series, name: str, when: Callable[[float], str], say: Wording, ax: Axes | None) -> Figure:
    title, total = say("factors.running_title"), spread.fillna(0).astype(float).cumsum()
    shown = np.unique(np.linspace(0, len(total) - 1, _MOST_POINTS).round().astype(int))
    ends = total.iloc[[0, len(total) // 2, -1]].rename(when)
    description = charts.in_words(say("factors.of", name=name, title=title), ends, say=say)
    with drawing(ax, description, width=_WIDTH, height=_HEIGHT) as ax:
        ax.plot(shown, total.iloc[shown], color=BLUE, linewidth=1.3)
        _time_axis(ax, total.index, when)
        _finish(ax, title)
    return figure_of(ax)


def ic_over_time(
    ic: pd.Series, means: pd.Series, name: str, when: Callable[[float], str], say: Wording, ax: Axes | None
) -> Figure:
    """The IC of the periods, and its `means`, each under the time at which its stretch begins."""
    title, edges = say("factors.over_time_title"), np.append(ic.index.get_indexer(means.index), len(ic))
    shown = np.unique(np.linspace(0, len(ic) - 1, _MOST_POINTS).round().astype(int))
    description = charts.in_words(say("factors.of", name=name, title=title), means.dropna().rename(when), say=say)
    with drawing(ax, description, width=_WIDTH, height=_HEIGHT) as ax:
        (each,) = ax.plot(shown, ic.iloc[shown], color=GREY, linewidth=0.5)
        steps = ax.hlines(means, edges[:-1] - 0.5, edges[1:] - 0.5, color=ORANGE, linewidth=2.5, zorder=3)
        canvas.legend_above(ax, [each, steps], [say("charts.each_period"), say("charts.stretch_mean")])
        _time_axis(ax, ic.index, when)
        _finish(ax, title)
    return figure_of(ax)


def _time_axis(ax: Axes, times: pd.Index, when: Callable[[float], str]) -> None:
    """Periods lie evenly, so a gap in the dates leaves none in the line."""
    ax.set_xticks([0, len(times) - 1], [when(times[end]).replace(" ", "\n") for end in (0, -1)])
    for text, side in zip(ax.get_xticklabels(), ("left", "right"), strict=True):
        text.set_horizontalalignment(side)  # type: ignore[arg-type]


def _finish(ax: Axes, title: str) -> None:
    ax.axhline(0, color=canvas.SOFT, linewidth=0.8)
    ax.set_title(label(title, canvas.columns_in(_WIDTH - 0.7)), loc="left")
    canvas.plain_numbers(ax.yaxis, 4)
