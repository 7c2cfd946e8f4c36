"""Small figures of one feature: its values, the target against it, and its SHAP values."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from featrank.data.dataset import even_sample
from featrank.data.feature import Feature
from featrank.report import effect_facts
from featrank.report.band_axis import MOST_LEVELS, BandAxis, level_axis, number_axis, small_height
from featrank.report.canvas import (
    BLUE,
    GREY,
    LINE,
    ORANGE,
    PLAIN,
    SMALL,
    Figure,
    columns_in,
    drawing,
    figure_of,
    label,
    legend_above,
    plain_numbers,
)
from featrank.report.effect_facts import Told
from featrank.wording import Wording

_HISTOGRAM_ROWS = 50_000
# Up to this many, each value has a bar of its own.
_MOST_SINGLE_STEPS = 41


def _edges(values: np.ndarray) -> list[float]:
    """Each bar spans the same number of the values' steps. Otherwise whole numbers would come out as a comb."""
    distinct = np.unique(values).astype(float)
    gaps = np.diff(distinct) if len(distinct) > 1 else [max(1, abs(distinct[0]) / 100)]
    step = np.quantile(gaps, 0.25, method="lower")
    steps = round(np.ptp(distinct) / step) + 1
    bars = steps if steps <= _MOST_SINGLE_STEPS else np.clip(np.sqrt(len(values)), 5, 30)
    width = math.ceil(steps / bars)
    return list(distinct[0] + step * (np.arange(math.ceil(steps / width) + 1) * width - 0.5))


def histogram(ax: Axes, values: np.ndarray, *, say: Wording = PLAIN.say) -> int:
    """Draw all but the far tails, and return how many values those hold."""
    if not len(values):
        return 0
    low, high = np.quantile(values, [0.005, 0.995])
    inside = values[(values >= low - (high - low) / 2) & (values <= high + (high - low) / 2)] if high > low else values
    drawn = inside[even_sample(len(inside), _HISTOGRAM_ROWS, 0)]
    counts, edges = np.histogram(drawn, _edges(drawn))
    ax.stairs(100 * counts / len(drawn), edges, fill=True, color=BLUE, alpha=0.75)
    ax.set_ylabel(say("effects.percent_of_rows"))
    plain_numbers(ax.yaxis, 4)
    return len(values) - len(inside)


def distribution(told: Told, say: Wording, ax: Axes | None = None) -> Figure:
    feature, data = told.feature, told.data
    axis = BandAxis(data, feature, told.bands(), say)
    height = small_height(feature, say, []) if axis.is_number else axis.height
    with drawing(ax, say("effects.distribution", feature=feature.name), width=SMALL["width"], height=height) as ax:
        if axis.is_number:
            values = feature.original(data.X[:, data.position(feature.name)])
            missing = np.isnan(values)
            outside = histogram(ax, values[~missing], say=say)
            remarks = (
                [say("effects.share_missing", feature=feature.name, share=missing.mean())] if missing.any() else []
            )
            number_axis(ax, feature, say, *remarks, *[say("effects.off_scale", count=outside)] * bool(outside))
        else:
            ax.barh(axis.places, axis.bands["rows"], 0.7, color=BLUE)
            axis.name(ax)
            ax.set_xlabel(say.term("rows") + axis.left_out)
            plain_numbers(ax.xaxis, 3)
    return figure_of(ax)


def target_against(told: Told, say: Wording, output: int | None = None, ax: Axes | None = None) -> Figure:
    """What is seen in each band and, where other features were held equal, what is left of it."""
    output = told.effect.output if output is None else output
    bands, effect = told.bands(output), told.effect
    axis = BandAxis(told.data, told.feature, bands, say)
    adjusted = bool(effect.held or effect.within) and bands["adjusted"].notna().any()
    colours = {"seen": BLUE, "adjusted": ORANGE} if adjusted else {"seen": BLUE}
    description = say("effects.against", subject=effect_facts.subject(told.data, output), feature=effect.name)
    with drawing(ax, description, width=SMALL["width"], height=axis.height + 0.25 * adjusted) as ax:
        for (name, colour), shift in zip(colours.items(), (-0.14 * adjusted, 0.14), strict=False):
            axis.draw(ax, bands[name], colour, (bands[f"{name}_low"], bands[f"{name}_high"]), shift=shift)
        axis.finish(ax, output)
        if adjusted:
            handles = [Line2D([], [], color=colour, marker="o", markersize=4) for colour in colours.values()]
            legend_above(ax, handles, [say("effects.as_seen"), say("effects.as_left", held=bool(effect.held))])
    return figure_of(ax)


def dependence(
    feature: Feature,
    values: np.ndarray,
    shap: np.ndarray,
    title: str,
    ax: Axes | None = None,
    *,
    say: Wording = PLAIN.say,
) -> Figure:
    """One dot for each row: its value of the feature against its SHAP value."""
    missing = np.isnan(values)
    codes = np.where(missing, MOST_LEVELS + 1, np.minimum(values, MOST_LEVELS))
    present, rows = np.unique(codes, return_inverse=True)
    names = {MOST_LEVELS + 1: say.term("missing")}
    if len(feature.levels) > MOST_LEVELS + 1:
        names[MOST_LEVELS] = say("effects.other_levels")
    levels = [label(names.get(code) or say(feature.shown(code)), 15) for code in (present if feature.levels else [])]
    dots: dict[str, Any] = {"s": 9, "alpha": 0.55, "linewidth": 0, "rasterized": True}
    description = say("effects.dependence", feature=feature.name)
    # A class's name needs the whole width. It would be cut short along the upright axis, or beside the levels.
    heading = label(title, columns_in(SMALL["width"] - 0.3))
    height = small_height(feature, say, levels) + LINE * heading.count("\n")
    with drawing(ax, description, width=SMALL["width"], height=height) as ax:
        if feature.levels:
            ax.scatter(shap, rows + np.random.default_rng(0).uniform(-0.28, 0.28, len(rows)), color=BLUE, **dots)
            level_axis(ax, feature, say, levels)
            ax.axvline(0, color=GREY, linewidth=0.8)
            ax.set_xlabel(heading, loc="right")
            plain_numbers(ax.xaxis, 3)
        else:
            ax.scatter(feature.original(values), shap, color=BLUE, **dots)
            ax.plot(
                np.zeros(missing.sum()),
                shap[missing],
                "_",
                color=GREY,
                markersize=14,
                transform=ax.get_yaxis_transform(),
                rasterized=True,
            )
            ax.update_datalim([(0, value) for value in shap[missing]], updatex=False)
            ax.autoscale_view()
            ax.axhline(0, color=GREY, linewidth=0.8)
            number_axis(ax, feature, say, *[say("effects.grey_marks")] * bool(missing.any()))
            ax.set_title(heading, loc="right")
            plain_numbers(ax.yaxis, 4)
    return figure_of(ax)
