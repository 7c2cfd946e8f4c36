"""One feature's weight of evidence by bin: in all rows, and from period to period."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes

from featrank.report import canvas, charts
from featrank.report.canvas import BLUE, GREY, Figure, Sheet, drawing, figure_of, label
from featrank.words import percent

_BIN_COLUMNS = 24
# In inches: three fit side by side on a laptop.
_WIDTH = 3.8
# Where each column of figures ends, in font sizes to the right of the bars.
_BESIDE = {"share": 3.4, "rate": 7.8}


def woe_bars(bins: pd.DataFrame, heading: str, sheet: Sheet, ax: Axes | None = None) -> Figure:
    """`bins` is indexed by the bins' names. Each bar has its bin's share of the rows and its rate beside it."""
    say, labels = sheet.say, [label(name, _BIN_COLUMNS) for name in bins.index]
    description = charts.in_words(heading, bins["woe"], say=say)
    height = canvas.rows_height(labels, row=0.22, around=0.8)
    with drawing(ax, description, sheet=Sheet(say, heading), width=_WIDTH, height=height) as ax:
        ax.barh(range(len(bins)), bins["woe"], 0.7, color=BLUE)
        charts.name_rows(ax, labels)
        charts.value_axis(ax, say("information.woe"), 3)
        edge = ax.get_yaxis_transform()
        for column, offset in _BESIDE.items():
            for row, text in enumerate([say(f"information.{column}"), *map(percent, bins[column])], -1):
                ax.annotate(
                    text, (1, row), (offset, 0), edge, "offset fontsize", annotation_clip=False, ha="right", va="center"
                )
    return figure_of(ax)


def woe_lines(
    woe: pd.DataFrame, marked: Mapping[str, str], heading: str, sheet: Sheet, ax: Axes | None = None
) -> Figure:
    """`woe` is bins × periods. The `marked` bins have a colour each, and the others are grey."""
    say, periods = sheet.say, [label(period, _BIN_COLUMNS, 2) for period in woe.columns]
    description = say.paragraph(*(charts.in_words(str(name), row, say=say) for name, row in woe.iloc[:4].iterrows()))
    with drawing(ax, description, sheet=Sheet(say, heading), height=canvas.rows_height(periods, around=1.2)) as ax:
        lines = {}
        for name, row in woe.iterrows():
            colour, layer = (marked[name], 3) if name in marked else (GREY, 2)
            (lines[name],) = ax.plot(row, range(len(row)), "o-", color=colour, markersize=4, zorder=layer)
        charts.name_rows(ax, periods)
        charts.value_axis(ax, say("information.woe"))
        key = {label(name, 2 * _BIN_COLUMNS): lines[name] for name in marked}
        key |= {say("information.other_bins"): line for name, line in lines.items() if name not in marked}
        canvas.legend_above(ax, list(key.values()), list(key))
    return figure_of(ax)
