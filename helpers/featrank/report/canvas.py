"""The one look of all figures, and their way into notebooks and pages as SVG whose text stays text."""

import io
import math
import re
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import matplotlib as mpl
import matplotlib.figure
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG
from matplotlib.ticker import FuncFormatter, MaxNLocator

from featrank.report.html import Html, piece
from featrank.wording import Wording, wording
from featrank.words import number

# The colours of seaborn's "colorblind" palette.
PALETTE = ["#0173b2", "#de8f05", "#029e73", "#d55e00", "#cc78bc", "#ca9161", "#fbafe4", "#949494", "#ece133", "#56b4e9"]
BLUE, ORANGE, GREEN, RED, PURPLE = PALETTE[:5]
GREY, SOFT, INK = "#a9b1b9", "#56616d", "#1f2933"
VERDICT_COLOURS = {"signal": BLUE, "redundant": ORANGE, "no evidence": GREY, "leak": RED}
# All text has one size, in points, which a page never shows smaller than SMALLEST_TEXT pixels. At that scale a
# figure of WIDTH inches just fits a phone of 390 pixels; a wider one scrolls sideways there.
TEXT, SMALLEST_TEXT, WIDTH = 9, 11.1, 4.2
LINE = 0.16  # the height of a line of text, in inches
SMALL = {"width": 3.1, "height": 2.4}
LABEL_COLUMNS = 20
_COLUMNS_PER_INCH, _IMAGE_DPI = 12.4, 170
# A line may end after a space, and after any letter of Chinese or Japanese. A long word may break after a mark.
_WORD = re.compile(r"[^ \u3000-\u9fff]*(?:[\u3000-\u9fff]| +)|.+")
_PART = re.compile(r"[^_/,-]*[_/,-]+ *|.+")

_STYLE = {
    # Most of these are matplotlib's defaults, which a user's own style may have changed.
    **dict.fromkeys(["figure.facecolor", "axes.facecolor", "patch.edgecolor"], "white"),
    **dict.fromkeys(["axes.axisbelow", "patch.force_edgecolor", "axes.spines.left", "axes.spines.bottom"], True),
    **{"xtick.bottom": True, "ytick.left": True, "xtick.direction": "out", "ytick.direction": "out"},
    **{"xtick.top": False, "ytick.right": False, "axes.grid": False, "grid.linestyle": "-"},
    "lines.solid_capstyle": "round",
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"], INK),
    **dict.fromkeys(["axes.edgecolor", "xtick.color", "ytick.color"], GREY),
    **dict.fromkeys(["font.size", "axes.labelsize", "axes.titlesize", "figure.titlesize"], TEXT),
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize", "legend.fontsize", "figure.labelsize"], TEXT),
    **dict.fromkeys(["axes.spines.top", "axes.spines.right", "legend.frameon"], False),
    "axes.prop_cycle": f"cycler(color={PALETTE})",
    **{"legend.handlelength": 1.2, "legend.columnspacing": 1.1, "legend.handletextpad": 0.5},
    "legend.borderaxespad": 0.1,
    # A line of Chinese is taller than the Latin one that the layout allows for, which matters to a turned label.
    "figure.constrained_layout.w_pad": 0.07,
    "grid.color": "#e8ebee",
    # Text is laid out in matplotlib's own font, which is wide, so the reader's fonts fit in its place.
    "font.family": "DejaVu Sans",
    # The browser draws the text, so the machine that ran the suite needs no Chinese font.
    "svg.fonttype": "none",
    "svg.hashsalt": "featrank",
}
_READER_FONTS = "Verdana, 'DejaVu Sans', 'PingFang SC', 'Microsoft YaHei', 'Noto Sans CJK SC', sans-serif"


@dataclass(frozen=True)
class Sheet:
    """What the figures of one run share: the language, the title, and the features to mark as suspected leaks."""

    say: Wording = field(default_factory=wording)
    title: str = ""
    leaks: frozenset[str] = frozenset()

    def label(self, name: object, columns: int = LABEL_COLUMNS) -> str:
        """A feature's name for a figure."""
        return label(name, columns) + (f"\n{self.say('charts.leak')}" if name in self.leaks else "")


PLAIN = Sheet()


class _Canvas(FigureCanvasSVG):
    """All figures are laid out with one renderer, since that is where matplotlib remembers the sizes of texts."""

    _ruler = RendererSVG(1, 1, io.StringIO())

    def get_renderer(self) -> RendererSVG:
        return self._ruler


class Figure(matplotlib.figure.Figure):
    """A figure that describes itself in words, and displays as SVG."""

    description = ""
    free = 1.0  # the share of the height that the title and the legend leave

    def reserve(self, inches: float) -> None:
        """Keep a strip at the top free of axes. Left to itself, the layout puts a legend on top of a title."""
        self.free -= inches / self.get_figheight()
        self.set_layout_engine("constrained", rect=(0, 0, 1, self.free))

    def svg(self) -> Markup:
        # `savefig` would draw it twice.
        content, canvas, dpi, printer = io.StringIO(), self.canvas, self.dpi, _Canvas(self)
        try:
            self.set_dpi(_IMAGE_DPI)
            with _styled():
                printer.print_svg(content, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
        finally:
            self.set_canvas(canvas)
            self.set_dpi(dpi)
        svg = content.getvalue()
        svg = svg[svg.index("<svg ") + 5 :]
        # Only what is inside tags is touched: a label may hold any text.
        svg = re.sub(
            r"<(?:text|g) [^>]*>",
            lambda tag: re.sub(r"font-family: 'DejaVu Sans'(; )?| id=\"\w+_\d+\"", "", tag[0]),
            svg,
        )
        opening = Markup('<svg role="img" aria-label="{}" style="font-family: {}; --least: {:.0f}px" ')
        least_width = 72 * self.get_figwidth() * SMALLEST_TEXT / TEXT
        return opening.format(str(self.description), _READER_FONTS, least_width) + Markup(svg)

    def _ipython_display_(self) -> None:
        from IPython.display import display

        display({"image/svg+xml": str(self.svg()), "text/plain": str(self.description)}, raw=True)


@contextmanager
def _styled() -> Iterator[None]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield


def _titled(title: str, width: float, height: float) -> Figure:
    text = label(title, columns_in(width), 3)
    strip = LINE * (text.count("\n") + 1) + 0.08 if title else 0
    figure = Figure(figsize=(width, height + strip))
    figure.reserve(strip)
    if title:
        figure.suptitle(text, x=0.04 / width, y=1 - 0.04 / (height + strip), ha="left", color=SOFT)
    return figure


@contextmanager
def panels(
    ax: Axes | None, description: str, count: int, *, sheet: Sheet = PLAIN, width: float = WIDTH, height: float = 3.0
) -> Iterator[list[Axes]]:
    """`count` axes side by side: in a new figure, or in the place of `ax`."""
    with _styled():
        if ax is None:
            figure = _titled(sheet.title, width, height)
            figure.description = description
            yield list(figure.subplots(1, count, squeeze=False)[0])
        elif count == 1:
            yield [ax]
        else:
            ax.set_axis_off()
            yield [ax.inset_axes((place / count, 0, 0.9 / count, 1)) for place in range(count)]


@contextmanager
def drawing(
    ax: Axes | None, description: str, *, sheet: Sheet = PLAIN, width: float = WIDTH, height: float = 3.0
) -> Iterator[Axes]:
    with panels(ax, description, 1, sheet=sheet, width=width, height=height) as (only,):
        yield only


def figure_of(ax: Axes) -> Figure:
    return ax.get_figure(root=True)  # type: ignore[return-value]


def embedded(figure: Figure) -> Html:
    return piece("figure", figure.description, svg=figure.svg())


def gallery(figures: Iterable[Figure]) -> Html:
    """Small figures that sit side by side on a laptop and stack on a phone."""
    return piece("gallery", "[figures]", figures=[figure.svg() for figure in figures])


def width_of(text: str) -> float:
    """About how wide a text is, in small letters."""
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return len(text) + wide + 0.2 * sum(map(str.isupper, text)) + 0.5 * sum(map(text.count, "MWmw@%"))


def columns_in(inches: float) -> int:
    """How many small letters fit in a width."""
    return int(inches * _COLUMNS_PER_INCH)


def _parts(text: str, columns: int) -> Iterator[str]:
    """What no line's end may cut. A word may be a little wider than a narrow label."""
    for word in _WORD.findall(text):
        for part in _PART.findall(word) if width_of(word.rstrip()) > columns else [word]:
            yield from part if width_of(part.rstrip()) > max(columns, LABEL_COLUMNS) else [part]


def label(text: object, columns: int = LABEL_COLUMNS, most_lines: int = 7) -> str:
    """The user's text for a figure: wrapped between words, and never read as a formula."""
    rest = "".join(" " if unicodedata.category(letter) == "Cc" else letter for letter in str(text)[:1000])
    lines = [""]
    for part in _parts(rest, columns):
        if lines[-1] and width_of((lines[-1] + part).rstrip()) > columns:
            lines.append("")
        lines[-1] += part
    lines = [line.rstrip() for line in lines]
    if len(lines) > most_lines:  # names that share a long start differ at the end
        lines = [*lines[: most_lines - 2], lines[most_lines - 2][:-1] + "…", lines[-1]]
    return "\n".join(lines).replace("$", r"\$")


def axis_title(ax: Axes, *lines: str) -> None:
    """Lines under a chart. They end at its right edge, and so may run on under the rows' labels."""
    ax.set_xlabel("\n".join(label(line, columns_in(WIDTH - 0.3)) for line in lines if line), loc="right")


def rows_height(labels: Iterable[str], *, row: float = 0.26, around: float = 0.9) -> float:
    """A height at which each of these labels has a row of its own."""
    lines = [text.count("\n") + 1 for text in labels]
    return around + len(lines) * max(row, LINE * max(lines, default=1) + 0.05)


class _Apart(MaxNLocator):
    """Fewer ticks, where their labels would run together on a short axis."""

    def __init__(self, most: int, integer: bool) -> None:
        super().__init__(most, integer=integer, steps=[1, 2, 5, 10])
        self._most = most

    def __call__(self) -> Any:
        axis: Any = self.axis
        self.set_params(nbins=self._most)
        ticks, (low, high) = super().__call__(), sorted(axis.get_view_interval())
        inside = ticks[(ticks >= low) & (ticks <= high)]
        if axis.axis_name != "x" or len(inside) < 2:
            return ticks
        room = columns_in(axis.axes.bbox.width / axis.figure.dpi) * (ticks[1] - ticks[0]) / (high - low)
        needed = max(width_of(axis.get_major_formatter()(tick)) for tick in inside) + 1
        every = math.ceil(needed / max(room, 1))
        kept = inside[abs(inside).argmin() % every :: every]  # 0 stays
        return kept if len(kept) > 1 else inside[[0, -1]]  # one tick alone gives no scale


def plain_numbers(axis: Any, most: int = 6, *, integer: bool = False) -> None:
    """Ticks that need no offset or factor in a corner."""
    axis.set_major_locator(_Apart(most, integer))

    def tick(value: float, _: object) -> str:
        value = float(f"{value:.12g}") if abs(value) > 1e-9 * abs(axis.get_view_interval()).max() else 0.0
        span = abs(axis.get_view_interval()[1] - axis.get_view_interval()[0])
        for size, suffix, from_span in ((1e9, "B", 2e9), (1e6, "M", 2e6), (1e3, "k", 1e4)):
            if value and from_span <= span < 1e13:
                return f"{value / size:g}{suffix}".replace("-", "−")
        return number(value, 2) if value and not 1e-4 <= abs(value) < 1e12 else f"{value:.10g}".replace("-", "−")

    axis.set_major_formatter(FuncFormatter(tick))


def legend_above(ax: Axes, handles: list[Any], labels: Sequence[str], columns: int = 4) -> None:
    """A legend outside the data. In a figure of ours it may use the whole width, the labels' part too."""
    figure = figure_of(ax)
    # A key and its gaps are as wide as six letters.
    while columns > 1 and sum(sorted(width_of(text) + 6 for text in labels)[-columns:]) > columns_in(WIDTH) + 4:
        columns -= 1
    if isinstance(figure, Figure):
        legend = figure.legend(handles, labels, loc="upper right", bbox_to_anchor=(1, figure.free), ncols=columns)
        figure.reserve(legend.get_window_extent().height / figure.dpi + 0.03)
    else:
        ax.legend(handles, labels, loc="lower right", bbox_to_anchor=(1, 1), ncols=columns)
