"""The kinds of chart that several pages use."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Patch

from featrank.report import canvas
from featrank.report.canvas import BLUE, GREY, INK, PLAIN, RED, Figure, Sheet, drawing, figure_of, label, rows_height
from featrank.wording import Sentence, Wording

TOP = 15
# Light enough throughout for dark text.
_SHADES = LinearSegmentedColormap.from_list("shades", ["#f5f7f9", "#5fadde"])


def shown_of(shown: int, total: int, noun: str = "features", *, say: Wording = PLAIN.say) -> str:
    """A line for an axis that says how many were left out. `noun` is a label of the topic `charts`."""
    return f"\n{say('charts.shown_of', shown=shown, total=total, noun=noun)}" if total > shown else ""


def in_words(title: str, values: pd.Series, *, say: Wording = PLAIN.say) -> Sentence:
    """A chart's first values, for those who cannot see it."""
    return say("charts.in_words", title=title, values=[(str(name), value) for name, value in values.iloc[:8].items()])


def name_rows(ax: Axes, labels: Sequence[str]) -> None:
    """Put one label on each row, the first at the top."""
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)


def value_axis(ax: Axes, title: str, most_ticks: int = 4) -> None:
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.grid(axis="x")
    ax.set_axisbelow(True)
    canvas.axis_title(ax, *title.split("\n"))
    canvas.plain_numbers(ax.xaxis, most_ticks)


def bars(
    values: pd.Series,
    title: str,
    *,
    sheet: Sheet = PLAIN,
    ax: Axes | None = None,
    top: int = TOP,
    margins: pd.Series | pd.DataFrame | None = None,
    kinds: pd.Series | None = None,
    colours: Mapping[str, str] | None = None,
    noun: str = "features",
) -> Figure:
    """Bars for the first `top` values, coloured by `kinds`, with whiskers of ± `margins`, or out to its two columns."""
    shown = values.iloc[:top]
    labels = [sheet.label(name) for name in shown.index]
    # Each bar's colour, and what the key calls it.
    of_kinds = [""] * len(shown) if kinds is None else list(kinds.iloc[:top])
    leak = sheet.say("charts.leak_key")
    of_kinds = [leak if name in sheet.leaks else kind for name, kind in zip(shown.index, of_kinds, strict=True)]
    used = {kind: colour for kind, colour in {**(colours or {}), leak: RED}.items() if kind in of_kinds}
    with drawing(
        ax,
        in_words(title, shown, say=sheet.say),
        sheet=sheet,
        height=rows_height(labels, around=0.9 + 0.25 * bool(used)),
    ) as ax:
        fill = [used.get(kind, GREY if colours else BLUE) for kind in of_kinds]
        ax.barh(range(len(shown)), shown, 0.68, color=fill)
        if margins is not None:
            reach = margins.sub(values, axis=0).abs() if margins.ndim == 2 else margins
            whiskers = np.nan_to_num(reach.iloc[:top].to_numpy().T, posinf=0)
            ax.errorbar(shown, range(len(shown)), xerr=whiskers, fmt="none", color=INK, linewidth=1, capsize=2)
        name_rows(ax, labels)
        value_axis(ax, title + shown_of(len(shown), len(values), noun, say=sheet.say))
        if used:
            canvas.legend_above(ax, [Patch(color=colour) for colour in used.values()], list(used))
    return figure_of(ax)


def grouped_bars(
    table: pd.DataFrame,
    title: str,
    *,
    sheet: Sheet = PLAIN,
    ax: Axes | None = None,
    top: int = 12,
    margins: pd.DataFrame | None = None,
) -> Figure:
    """For each of the first `top` rows, a bar for each column."""
    shown, count = table.iloc[:top], table.shape[1]
    labels = [sheet.label(name) for name in shown.index]
    description = " ".join(in_words(str(name), column, say=sheet.say) for name, column in shown.items())
    with drawing(ax, description, sheet=sheet, height=rows_height(labels, row=0.1 + 0.13 * count, around=1.2)) as ax:
        handles = []
        for place, colour in enumerate(canvas.PALETTE[:count]):
            whiskers = None if margins is None else np.nan_to_num(margins.iloc[:top, place].to_numpy(), posinf=0)
            rows = np.arange(len(shown)) + (place - (count - 1) / 2) * 0.76 / count
            ax.barh(
                rows,
                shown.iloc[:, place],
                0.72 / count,
                xerr=whiskers,
                color=colour,
                error_kw={"ecolor": INK, "linewidth": 0.8},
            )
            handles.append(Patch(color=colour))
        name_rows(ax, labels)
        value_axis(ax, title + shown_of(len(shown), len(table), say=sheet.say))
        canvas.legend_above(ax, handles, list(table.columns))
    return figure_of(ax)


def grid(
    shades: pd.DataFrame,
    texts: pd.DataFrame,
    title: str,
    *,
    sheet: Sheet = PLAIN,
    ax: Axes | None = None,
    footnote: str = "",
    key: str | None = "charts.darker",
) -> Figure:
    """A table of `texts` whose cells are darker for higher `shades`, which run from 0 to 1, as `key` says."""
    rows = [sheet.label(name) for name in shades.index]
    tilted = max(canvas.width_of(str(name)) for name in shades.columns) > 30 // shades.shape[1]
    columns = [label(name, 20, 2) if tilted else str(name).replace("$", r"\$") for name in shades.columns]
    description = f"{title}. " + "; ".join(f"{name}: {', '.join(row)}" for name, row in texts.iloc[:6].iterrows())
    # Many columns make the figure wider, and never its text smaller.
    width = max(canvas.WIDTH, 1.7 + shades.shape[1] * max(0.34, 0.085 * texts.map(len).to_numpy().max(initial=0)))
    with drawing(ax, description, sheet=sheet, width=width, height=rows_height(rows, around=1.0 + 1.1 * tilted)) as ax:
        ax.pcolormesh(values := shades.to_numpy(float), vmin=0, vmax=1, cmap=_SHADES, linewidth=1, edgecolor="white")
        for row, column in np.argwhere(~np.isnan(values)):
            ax.text(column + 0.5, row + 0.5, texts.iat[row, column], color=INK, ha="center", va="center")
        ax.set_ylim(len(rows), 0)
        ax.spines[:].set_visible(False)
        ax.set_yticks(np.arange(len(rows)) + 0.5, rows)
        ax.set_xticks(np.arange(len(columns)) + 0.5, columns, rotation=90 * tilted)
        ax.tick_params(length=0)
        ax.xaxis.tick_top()
        canvas.axis_title(ax, title, sheet.say(key) if key else "", *footnote.split("\n"))
    return figure_of(ax)
