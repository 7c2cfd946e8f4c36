"""The one look of all figures, and their way into notebooks and pages as SVG whose text stays text."""

import io
import re
import unicodedata
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import matplotlib.figure
import seaborn as sns
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from featrank.report.html import Html, piece
from featrank.words import number

PALETTE = sns.color_palette("colorblind").as_hex()
BLUE, ORANGE, GREEN, RED, PURPLE = PALETTE[:5]
GREY, INK = "#a9b1b9", "#1f2933"
VERDICT_COLOURS = {"signal": BLUE, "redundant": ORANGE, "no evidence": GREY, "leak": RED}
# Narrow enough that its text can still be read on a phone.
WIDTH = 6.4
SMALL = {"width": 3.1, "height": 2.4}
LABEL_COLUMNS = 28

_STYLE = {
    **sns.axes_style("ticks"),
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"], INK),
    **dict.fromkeys(["axes.edgecolor", "xtick.color", "ytick.color"], GREY),
    **dict.fromkeys(["font.size", "axes.labelsize", "axes.titlesize"], 9.5),
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize", "legend.fontsize"], 9),
    **dict.fromkeys(["axes.spines.top", "axes.spines.right", "legend.frameon"], False),
    "axes.prop_cycle": f"cycler(color={list(PALETTE)})",
    "grid.color": "#e8ebee",
    # Text is laid out in matplotlib's own font, which is wide, so the reader's fonts fit in its place.
    "font.family": "DejaVu Sans",
    # The browser draws the text, so the machine that ran the suite needs no Chinese font.
    "svg.fonttype": "none",
    "svg.hashsalt": "featrank",
}
_READER_FONTS = "Verdana, 'DejaVu Sans', 'PingFang SC', 'Microsoft YaHei', 'Noto Sans CJK SC', sans-serif"


class Figure(matplotlib.figure.Figure):
    """A figure that describes itself in words, and displays as SVG."""

    description = ""

    def svg(self) -> Markup:
        content = io.StringIO()
        with _styled():
            self.savefig(content, format="svg", dpi=170, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
        svg = content.getvalue()
        svg = svg[svg.index("<svg ") + 5 :]
        # Only what is inside tags is touched: a label may hold any text.
        svg = re.sub(
            r"<(?:text|g) [^>]*>",
            lambda tag: re.sub(r"font-family: 'DejaVu Sans'(; )?| id=\"\w+_\d+\"", "", tag[0]),
            svg,
        )
        return Markup('<svg role="img" aria-label="{}" style="font-family: {}" ').format(
            self.description, _READER_FONTS
        ) + Markup(svg)

    def _ipython_display_(self) -> None:
        from IPython.display import display

        display({"image/svg+xml": str(self.svg()), "text/plain": self.description}, raw=True)


@contextmanager
def _styled() -> Iterator[None]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield


@contextmanager
def panels(
    ax: Axes | None, description: str, count: int, *, width: float = WIDTH, height: float = 3.4
) -> Iterator[list[Axes]]:
    """`count` axes side by side: in a new figure, or in the place of `ax`."""
    with _styled():
        if ax is None:
            figure = Figure(figsize=(width, height), layout="constrained")
            figure.description = description
            yield list(figure.subplots(1, count, squeeze=False)[0])
        elif count == 1:
            yield [ax]
        else:
            ax.set_axis_off()
            yield [ax.inset_axes((place / count, 0, 0.9 / count, 1)) for place in range(count)]


@contextmanager
def drawing(ax: Axes | None, description: str, *, width: float = WIDTH, height: float = 3.4) -> Iterator[Axes]:
    with panels(ax, description, 1, width=width, height=height) as (only,):
        yield only


def figure_of(ax: Axes) -> Figure:
    return ax.get_figure(root=True)  # type: ignore[return-value]


def embedded(figure: Figure) -> Html:
    return piece("figure", figure.description, svg=figure.svg())


def gallery(figures: Iterable[Figure]) -> Html:
    """Small figures that sit side by side on a laptop and stack on a phone."""
    return piece("gallery", "[figures]", figures=[figure.svg() for figure in figures])


def _columns(text: str) -> float:
    """About how wide a text is, in small letters."""
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return len(text) + wide + 0.2 * sum(map(str.isupper, text)) + 0.5 * sum(map(text.count, "MWmw@%"))


def label(text: object, columns: int = LABEL_COLUMNS, most_lines: int = 7) -> str:
    """The user's text for a figure: wrapped, at a space or a mark where there is one, and never read as a formula."""
    rest = "".join(" " if unicodedata.category(letter) == "Cc" else letter for letter in str(text)[:1000])
    lines = []
    while _columns(rest) > columns:
        end = max(1, next(end for end in range(len(rest) + 1) if _columns(rest[:end]) > columns) - 1)
        soft = max(rest.rfind(mark, end // 2, end) for mark in " _/,") + 1
        lines.append(rest[: soft or end].rstrip())
        rest = rest[soft or end :]
    lines.append(rest)
    if len(lines) > most_lines:  # names that share a long start differ at the end
        lines = [*lines[: most_lines - 2], lines[most_lines - 2][:-1] + "…", lines[-1]]
    return "\n".join(lines).replace("$", r"\$")


def rows_height(labels: Iterable[str], *, row: float = 0.26, around: float = 0.9) -> float:
    """A height at which each of these labels has a row of its own."""
    lines = [text.count("\n") + 1 for text in labels]
    return around + len(lines) * max(row, 0.165 * max(lines, default=1) + 0.05)


def plain_numbers(axis: Any, most: int = 6, *, integer: bool = False) -> None:
    """Ticks that need no offset or factor in a corner."""
    axis.set_major_locator(MaxNLocator(most, integer=integer, steps=[1, 2, 5, 10]))

    def tick(value: float, _: object) -> str:
        value = float(f"{value:.12g}") if abs(value) > 1e-9 * abs(axis.get_view_interval()).max() else 0.0
        span = abs(axis.get_view_interval()[1] - axis.get_view_interval()[0])
        for size, suffix, from_span in ((1e9, "B", 2e9), (1e6, "M", 2e6), (1e3, "k", 1e4)):
            if value and from_span <= span < 1e13:
                return f"{value / size:g}{suffix}".replace("-", "−")
        return number(value, 2) if value and not 1e-4 <= abs(value) < 1e12 else f"{value:.10g}".replace("-", "−")

    axis.set_major_formatter(FuncFormatter(tick))


def legend_above(ax: Axes, handles: list[Any], labels: list[str], columns: int = 4) -> None:
    """A legend outside the data. In a figure of ours it may use the whole width, the labels' part too."""
    figure = figure_of(ax)
    options: dict[str, Any] = {"ncols": columns, "handlelength": 1.4, "columnspacing": 1.3}
    if isinstance(figure, Figure):
        figure.legend(handles, labels, loc="outside upper right", **options)
    else:
        ax.legend(handles, labels, loc="lower right", bbox_to_anchor=(1, 1), **options)
