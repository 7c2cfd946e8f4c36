"""Kaplan and Meier's curves of a feature's bands, with the numbers at risk under them."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from featrank.report import effect_facts
from featrank.report.band_axis import feature_title
from featrank.report.canvas import (
    GREY,
    PALETTE,
    SMALL,
    SOFT,
    Figure,
    drawing,
    figure_of,
    label,
    legend_above,
    plain_numbers,
)
from featrank.report.effect_facts import Told
from featrank.wording import Wording
from featrank.words import number

_MOST_CURVES, _MOST_STEPS = 4, 200


def _shown(told: Told) -> list[int]:
    """The two bands that the sentence compares; then a number's middle, or a category's commonest levels."""
    bands, gap = told.bands(), told.effect.gap
    ends = [gap.start, gap.end] if gap else []
    others = [sum(ends) // 2] if told.is_curve and ends else bands["rows"].nlargest(_MOST_CURVES).index
    return sorted([*dict.fromkeys([*ends, *others])][:_MOST_CURVES])


def kaplan_meier(told: Told, curves: pd.DataFrame, say: Wording, ax: Axes | None = None) -> Figure:
    """`curves` has the `chance` of the event and the rows `at_risk`, for each `band` and `time`."""
    target, shown, last = told.data.target, _shown(told), curves["time"].max()
    ticks = [tick for tick in MaxNLocator(3).tick_values(0, last) if 0 <= tick <= last]
    description = say("events.curves", feature=told.effect.name)
    with drawing(ax, description, width=SMALL["width"], height=2.9 + 0.35 * len(shown)) as ax:
        for line, (band, colour) in enumerate(zip(shown, PALETTE, strict=False), 1):
            curve = curves[curves["band"] == band]
            steps = curve.iloc[np.unique(np.linspace(0, len(curve) - 1, _MOST_STEPS).astype(int))]
            ax.step([0, *steps["time"]], [0, *steps["chance"]], where="post", color=colour, linewidth=1.4)
            at_risk = np.append(curve["at_risk"], 0)[np.searchsorted(curve["time"], ticks)]
            for tick, rows in zip(ticks, at_risk, strict=True):
                _below(ax, number(rows), tick, line, color=colour, ha="center")
        _below(ax, say("events.at_risk"), 0, 0, color=SOFT, ha="left")
        ax.axvline(target.horizon, color=GREY, linestyle=":", linewidth=1)
        plain_numbers(ax.xaxis)
        ax.set_xticks(ticks)
        ax.set_title(feature_title(told.feature, say), loc="right")
        ax.set_xlabel(label(target.name, 40))
        ax.set_ylabel(label(say("events.curve_axis", event=target.event, ending=target.ending), 18, 4))
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        bands = [effect_facts.place(told.feature, told.bands().loc[band], whole=True, name="tick") for band in shown]
        handles = [Line2D([], [], color=colour) for colour in PALETTE[: len(shown)]]
        legend_above(ax, handles, [label(say(band), 28, 2) for band in bands], 1)
    return figure_of(ax)


def _below(ax: Axes, text: str, time: float, line: int, *, color: str, ha: str) -> None:
    place = {"xycoords": ax.get_xaxis_transform(), "xytext": (0, -46 - 12 * line), "textcoords": "offset points"}
    ax.annotate(text, (time, 0), color=color, ha=ha, fontsize="small", **place)  # type: ignore[arg-type]
