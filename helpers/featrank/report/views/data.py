"""What was read, and whether anything is wrong with it."""

from functools import cached_property

import pandas as pd
from matplotlib.axes import Axes

from featrank.data.account import merged
from featrank.data.feature import year_label
from featrank.facts import Fact, fact
from featrank.methods.context import Context
from featrank.methods.description import class_counts, missing_counts, target_summary
from featrank.report import charts, html
from featrank.report.canvas import Figure, drawing, embedded, figure_of, label, plain_numbers
from featrank.report.event_facts import other_question
from featrank.report.feature_charts import histogram
from featrank.report.html import Html, bullets, paragraphs
from featrank.report.sentences import reading_warnings
from featrank.report.views.base import Displayed, sheet_of

# Notes on a column that the answer repeats.
_NOTEWORTHY = ("columns.constant", "columns.renamed", "columns.date_feature")
_MOST_LISTED = 500


class DataView(Displayed):
    """The table as featrank read it."""

    def __init__(self, context: Context) -> None:
        self._data, self._params, self._sheet = context.data, context.params, sheet_of(context, mark_leaks=False)
        self._context, self._say = context, self._sheet.say

    @property
    def table(self) -> pd.DataFrame:
        """One row per input column: its role, kind, missing values and a note."""
        table = self._data.reading.table(self._say).set_index("column")
        table.loc[self._gaps.index, "missing"] = self._gaps
        return table

    @cached_property
    def _gaps(self) -> pd.Series:
        return missing_counts(self._data)

    def frame(self) -> pd.DataFrame:
        """The features and the target, as the methods see them."""
        return self._data.frame()

    def answer(self) -> Html:
        """What was read, what was left out, and the warnings."""
        data, reading, say = self._data, self._data.reading, self._say
        used = fact("data.used", rows=len(data), features=len(data.features))
        subset = fact("data.subset", total=reading.rows_used) if len(data) < reading.rows_used else None
        roles = {role: getattr(self._params, role) for role in ("time", "group", "weight", "fold")}
        facts = [
            *(fact("data.role", column=name.strip(), role=role) for role, name in roles.items() if name),
            *merged(reading.dropped.values()),
            *reading.scope,
            *reading.notes,
            *merged(note for notes in reading.column_notes.values() for note in notes if note.kind in _NOTEWORTHY),
            fact("data.duplicates", count=reading.duplicate_rows),
            reading.language_hint(say.language),
        ]
        warnings = [other_question(self._context), *reading_warnings(self._context)]
        return (
            paragraphs(say.paragraph(used, self._target()), style="lead")
            + paragraphs(say(subset) if subset else None, style="note")
            + bullets(say(each) for each in facts if each)
            + paragraphs(*map(say, filter(None, warnings)), style="warning")
        )

    def _target(self) -> Fact:
        if how := self._params.relative:
            return fact("relative.applied", how=how, target=self._data.target.name)
        return target_summary(self._data)

    def plot(self, *, ax: Axes | None = None) -> Figure:
        """The target's distribution."""
        target, say, sheet = self._data.target, self._say, self._sheet
        if target.classes:
            return charts.bars(class_counts(self._data), say.term("rows"), sheet=sheet, top=20, noun="classes", ax=ax)
        description = say("data.distribution", target=target.name, summary=self._target())
        with drawing(ax, description, sheet=sheet, height=2.8) as ax:
            outside = histogram(ax, self._data.y if self._data.duration is None else self._data.duration, say=say)
            title = label(say("data.target_axis", target=target.name, unit=target.unit), 60)
            ax.set_xlabel(f"{title}\n{say('data.off_scale', count=outside)}" if outside else title)
            plain_numbers(ax.xaxis)
            if target.is_year:
                ax.xaxis.set_major_formatter(lambda value, _: year_label(value))
        return figure_of(ax)

    def plot_missing(self, *, top: int = charts.TOP, ax: Axes | None = None) -> Figure:
        """The features with the most missing values."""
        shares = (100 * self._gaps[self._gaps > 0] / len(self._data)).sort_values(ascending=False, kind="stable")
        return charts.bars(shares, self._say("data.missing_axis"), sheet=self._sheet, top=top, ax=ax)

    def missing(self) -> Html:
        """What is missing, in a sentence and a figure."""
        count = (self._gaps > 0).sum()
        return paragraphs(self._say("data.gaps", count=count)) + (embedded(self.plot_missing()) if count else Html())

    def listing(self) -> Html:
        """The columns as a report shows them."""
        say, notes = self._say, self._data.reading.column_notes
        table = self._data.reading.columns.set_index("column").assign(note=lambda table: table.index)
        table.loc[self._gaps.index, "missing"] = self._gaps
        titles = {
            "role": say("data.role_heading"),
            "kind": say("data.kind_heading"),
            "missing": say.term("missing"),
            "note": say("data.note_heading"),
        }
        formats = {
            "role": lambda role: say.term(role, "columns"),
            "kind": lambda kind: say.term(kind, "columns"),
            "note": lambda name: say.paragraph(*notes[name]),
        }
        return html.table(
            table,
            titles,
            say=say,
            most=_MOST_LISTED,
            formats=formats,
            corner=say.term("column"),
            download="columns.csv",
        )
