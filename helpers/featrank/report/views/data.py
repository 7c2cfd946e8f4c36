"""What was read, and whether anything is wrong with it."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from featrank.data.dataset import Dataset
from featrank.report import charts, html
from featrank.report.canvas import Figure, drawing, embedded, figure_of, label, plain_numbers
from featrank.report.feature_charts import histogram
from featrank.report.html import Html, bullets, paragraphs
from featrank.report.views.base import Displayed
from featrank.words import counted, listed, number, percent


class DataView(Displayed):
    """The table as featrank read it."""

    def __init__(self, data: Dataset) -> None:
        self._data = data

    @property
    def table(self) -> pd.DataFrame:
        """One row per input column: its role, kind, missing values and a note."""
        return self._data.reading.columns.set_index("column")

    def frame(self) -> pd.DataFrame:
        """The features and the target, as the methods see them."""
        return self._data.frame()

    def answer(self) -> Html:
        """What was read, what was left out, and the warnings."""
        data, columns = self._data, self.table
        lead = f"{counted(len(data), 'row')} and {counted(len(data.features), 'feature')} are used. {self._target()}"
        dropped = columns[columns["role"] == "dropped"]
        facts = [
            *(
                f"“{name}” is the `{role}`."
                for name, role in columns["role"].items()
                if role in ("time", "group", "weight", "fold")
            ),
            *(
                f"Left out {listed(names.index, 8)}: {reason}."
                for reason, names in dropped.groupby(dropped["note"].str.split(";").str[0], sort=False)
            ),
            *data.reading.notes,
        ]
        if constant := [feature.name for feature in data.features if feature.constant]:
            facts.append(f"Constant, and so scored 0: {listed(constant)}.")
        if renamed := list(columns.index[columns["note"].str.startswith("renamed")]):
            facts.append(f"Repeated names were told apart as {listed(renamed)}.")
        if dates := [feature.name for feature in data.features if feature.kind == "date"]:
            facts.append(f"Dates used as features: {listed(dates)}. If one orders the rows, set it as `time`.")
        facts.append(f"Duplicate rows, equal in every feature and the target: {data.reading.duplicate_rows:,}.")
        return paragraphs(lead, style="lead") + bullets(facts) + paragraphs(*data.reading.warnings, style="warning")

    def _target(self) -> str:
        data, target = self._data, self._data.target
        if target.task == "regression":
            low, middle, high = map(number, np.quantile(data.y, [0, 0.5, 1]))
            return f"The target “{target.name}” is a number from {low} to {high}, with a median of {middle}."
        if target.task == "binary":
            return (
                f"The target “{target.name}” is binary, and {percent(data.y.mean())} of the rows are "
                f"“{target.classes[1]}”, the positive class."
            )
        counts = self._class_counts()
        return (
            f"The target “{target.name}” has {len(counts)} classes; the rarest, “{counts.index[-1]}”, has "
            f"{counted(counts.iloc[-1], 'row')}."
        )

    def _class_counts(self) -> pd.Series:
        classes = self._data.target.classes
        return pd.Series(np.bincount(self._data.y.astype(int), minlength=len(classes)), classes).sort_values(
            ascending=False, kind="stable"
        )

    def plot(self, *, ax: Axes | None = None) -> Figure:
        """The target's distribution."""
        target = self._data.target
        if target.classes:
            return charts.bars(self._class_counts(), "rows", top=20, noun="classes", ax=ax)
        with drawing(ax, f"The distribution of {target.name}. {self._target()}", height=2.8) as ax:
            outside = histogram(ax, self._data.y)
            title = target.name + f" ({target.unit})" * bool(target.unit)
            ax.set_xlabel(label(title, 60) + f"\n({counted(outside, 'row')} off the scale)" * bool(outside))
            plain_numbers(ax.xaxis)
        return figure_of(ax)

    def _missing_shares(self) -> pd.Series:
        missing = self.table.query("role == 'feature' and missing > 0")["missing"]
        return (100 * missing / len(self._data)).sort_values(ascending=False, kind="stable")

    def plot_missing(self, *, top: int = charts.TOP, ax: Axes | None = None) -> Figure:
        """The features with the most missing values."""
        return charts.bars(self._missing_shares(), "% of rows missing", top=top, noun="with gaps", ax=ax)

    def missing(self) -> Html:
        """What is missing, in a sentence and a figure."""
        count = len(self._missing_shares())
        if not count:
            return paragraphs("No feature has a missing value.")
        sentence = (
            f"Values are missing in {counted(count, 'feature')}. Nothing is filled in: the methods treat a gap as "
            "information."
        )
        return paragraphs(sentence) + embedded(self.plot_missing())

    def listing(self) -> Html:
        """The columns as a report shows them."""
        return html.table(self.table, most=500, in_prose="note")
