"""An axis along a feature's bands: a number's runs to the right, and a category's levels run down."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from featrank.data.dataset import Dataset
from featrank.data.feature import Feature
from featrank.design.relative import Ranked
from featrank.report import effect_facts
from featrank.report.canvas import SMALL, label, plain_numbers, rows_height
from featrank.report.charts import name_rows
from featrank.report.event_facts import measure
from featrank.wording import Wording

MOST_LEVELS = 10
# Where one step is more than this share of the axis, as up to 9999-12-31, the bands are spaced evenly instead.
_LONGEST_STEP = 0.6


def feature_title(feature: Feature, say: Wording) -> str:
    if isinstance(feature, Ranked):
        return label(say("relative.feature", feature=feature.name), 30)
    return label(f"{feature.name} ({feature.unit})" if feature.unit else feature.name, 30)


def number_axis(ax: Axes, feature: Feature, say: Wording, *remarks: str) -> None:
    ax.set_xlabel("\n".join([feature_title(feature, say), *(label(remark, 34) for remark in remarks)]))
    plain_numbers(ax.xaxis, 2 if feature.kind == "date" else 4)
    if feature.kind == "date" or feature.is_year:
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: feature.written(value)))


def level_axis(ax: Axes, feature: Feature, say: Wording, levels: list[str]) -> None:
    name_rows(ax, levels)
    # It ends at the right edge, so a long name may run on over the levels.
    ax.set_title(feature_title(feature, say), loc="right")


def small_height(feature: Feature, say: Wording, levels: list[str]) -> float:
    return max(SMALL["height"], rows_height(levels, row=0.22, around=1.1)) + 0.16 * feature_title(feature, say).count(
        "\n"
    )


class BandAxis:
    """Draws series that are indexed by band."""

    def __init__(self, data: Dataset, feature: Feature, bands: pd.DataFrame, say: Wording) -> None:
        self._data, self._feature, self._say, self._count = data, feature, say, len(bands)
        self.is_number = (bands["kind"] == "range").sum() > 2
        self.bands = bands if self.is_number else bands.loc[sorted(bands["rows"].nlargest(MOST_LEVELS).index)]
        ticks = [
            effect_facts.place(feature, band, whole=not self.is_number, name="tick")
            for _, band in self.bands.iterrows()
        ]
        self._ticks = [label(say(tick), 17, 3) for tick in ticks]
        self.places = pd.Series(np.arange(len(self.bands), dtype=float), self.bands.index)
        self._is_even = True
        if self.is_number:
            values = feature.original(bands["value"].dropna().to_numpy())
            self._is_even = len(values) > 3 and bool(np.diff(values).max() > _LONGEST_STEP * np.ptp(values))
            self.places = self.places[: len(values)] if self._is_even else pd.Series(values, bands.index[: len(values)])
        self.height = small_height(feature, say, [] if self.is_number else self._ticks) + 0.3 * self.is_number

    def draw(
        self,
        ax: Axes,
        means: pd.Series,
        colour: str,
        interval: tuple[pd.Series, pd.Series] | None = None,
        *,
        faint: bool = False,
        shift: float = 0,
    ) -> None:
        """`shift` moves a level's mark off its row's middle."""
        places, shown = self.places, means.reindex(self.places.index)
        ends = [end.reindex(places.index) for end in interval or ()]
        style: dict[str, Any] = {
            "color": colour,
            "alpha": 0.6 if faint else 1,
            "marker": "x" if faint else "o",
            "markersize": 4,
        }
        if not self.is_number:
            if ends:
                ax.hlines(places + shift, *ends, color=colour, alpha=0.4, linewidth=3)
            ax.plot(shown, places + shift, linestyle="", **style)
            return
        if ends:
            ax.fill_between(places, *ends, color=colour, alpha=0.15, linewidth=0)
        ax.plot(places, shown, linestyle="--" if faint else "-", linewidth=1 if faint else 1.5, **style)
        for mean in means.drop(places.index, errors="ignore").dropna() if not faint else ():
            ax.axhline(mean, color=colour, linestyle=":", linewidth=1.2)

    def name(self, ax: Axes) -> None:
        """Label the feature's own axis."""
        say, feature = self._say, self._feature
        if not self.is_number:
            level_axis(ax, feature, say, self._ticks)
            return
        remarks = [say("effects.evenly")] * self._is_even + [say("effects.dotted")] * (len(self.places) < self._count)
        number_axis(ax, feature, say, *remarks)
        if self._is_even:
            marked = np.unique(np.linspace(0, len(self.places) - 1, 2 if feature.kind == "date" else 3).round())
            ax.set_xticks(marked, [self._ticks[int(place)] for place in marked])

    @property
    def left_out(self) -> str:
        """A line that says how many levels are not shown."""
        if len(self.bands) == self._count:
            return ""
        # Rare levels share a band, and the rarest a code, so neither counts them.
        notes = self._data.reading.column_notes[self._feature.name]
        total = next((note["levels"] for note in notes if note.kind == "columns.pooled"), len(self._feature.levels))
        shown = (self.bands["kind"] == "level").sum()
        return f"\n{label(self._say('effects.commonest', shown=shown, total=total), 22)}"

    def finish(self, ax: Axes, output: int, against: int = -1) -> None:
        """Label both axes, the other one as the target's mean."""
        self.name(ax)
        target, axis = self._data.target, ax.yaxis if self.is_number else ax.xaxis
        title = self._say(
            "effects.mean_axis",
            **effect_facts.subject(self._data, output).values,
            unit=target.unit,
            against=target.classes[against] if against >= 0 else None,
        )
        title = self._say(measure(self._data, "axis")) if target.counts_events else title
        axis.set_label_text(label(title, 22, 4) + self.left_out)
        plain_numbers(axis, 4 if self.is_number else 3)
        if self._data.objective.is_share:
            axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share + 0:.6g}%".replace("-", "−")))
