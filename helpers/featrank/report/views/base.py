"""What every view offers: a table, an answer in sentences, and a chart."""

from collections.abc import Mapping
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Generic, TypeVar

import pandas as pd
from matplotlib.axes import Axes

from featrank.facts import Fact, fact
from featrank.methods.context import Context
from featrank.methods.result import Result
from featrank.report import charts, html, sentences
from featrank.report.canvas import Figure, Sheet, embedded
from featrank.report.html import Html, paragraphs
from featrank.store.folder import RANKING
from featrank.wording import wording

ResultType = TypeVar("ResultType", bound=Result)

# A stage's own page lists this many features. The summary lists them all.
LISTED = 100


def sheet_of(context: Context, *, mark_leaks: bool = True) -> Sheet:
    """The sheet for a run's figures, whose title names the table and the target."""
    say = wording(context.params.language)
    title = say("charts.title", table=context.params.name, target=context.data.target.name)
    return Sheet(say, title, frozenset(context.leaks.reasons if mark_leaks else ()))


def listing(context: Context, table: pd.DataFrame, titles: Mapping[str, str] | None, **options: Any) -> Html:
    """A table of features, with the suspected leaks and the design's columns marked. Options are `html.table`'s."""
    say = wording(context.params.language)
    marks = dict.fromkeys(context.leaks.reasons, say.term("leak"))
    tags = {name: say("terms.design", key=key) for name, key in context.data.key_features.items()}
    usual: dict[str, Any] = {
        "say": say,
        "corner": say.term("feature"),
        "marks": marks,
        "tags": tags,
        "download": RANKING,
    }
    return html.table(table, titles, **usual | options)


class Displayed:
    """Shows its answer and its main figure when it is a cell's last line."""

    def answer(self) -> Html:
        raise NotImplementedError

    def plot(self, *, ax: Axes | None = None) -> Figure | None:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.answer().text

    def _repr_html_(self) -> str:
        figure = self.plot()
        return (self.answer() + (embedded(figure) if figure else Html()))._repr_html_()


class View(Displayed, Generic[ResultType]):
    """A method's result. `table` is its DataFrame, and `result` holds everything that it computed."""

    def __init__(self, result: ResultType, context: Context) -> None:
        self.result, self._context, self._data = result, context, context.data
        self._say = wording(context.params.language)

    @cached_property
    def _sheet(self) -> Sheet:
        return sheet_of(self._context)

    @property
    def table(self) -> pd.DataFrame:
        """One row per feature, best first."""
        table, lead = self.result.table, self.result.lead
        return table.sort_values(lead, ascending=False, kind="stable") if lead else table.copy()

    def answer(self) -> Html:
        """What this method says of this table, in sentences."""
        leaders = self._say("method.leaders", measure=self.result.lead, leaders=self._leading())
        lead = paragraphs(leaders if self._leading() else self._say("method.no_leader"), style="lead")
        return self._leak_warning() + lead + self._rows_note()

    def plot(self, *, top: int = charts.TOP, ax: Axes | None = None) -> Figure:
        """The `top` features as bars."""
        return charts.bars(self.table[self.result.lead], str(self.result.lead), sheet=self._sheet, top=top, ax=ax)

    def listing(self) -> Html:
        """The table as a report shows it."""
        return self._listing(self.table)

    def warnings(self) -> list[Fact]:
        """What this method found that changes the conclusion. The summary repeats it."""
        return []

    def _leak_warning(self, shown: list[str] | None = None) -> Html:
        """What a method's page opens with when there are suspected leaks."""
        return sentences.leak_warning(self._say, self._context, shown)

    def _rows_note(self, kind: str = "sample_only", **values: Any) -> Html:
        """Which rows the page rests on, if a cluster has more than the sample. `kind` is of the topic `cluster`."""
        if not (spread := self._context.spread):
            return Html()
        return paragraphs(
            self._say(f"cluster.{kind}", sample=len(self._data), total=spread.rows, **values), style="note"
        )

    def _listing(self, table: pd.DataFrame, titles: Mapping[str, str] | None = None, **options: Any) -> Html:
        return listing(self._context, table, titles, **{"most": LISTED} | options)

    def _leading(self, column: str | None = None, *, shares: bool = False) -> list[Fact]:
        """Up to three features with the highest positive values, each as “name” (value), for the filter `joined`."""
        values = self.table[column or self.result.lead]
        return [
            fact("method.leader", name=name, value=value, is_share=shares, is_leak=name in self._sheet.leaks)
            for name, value in values[values > 0].nlargest(3).items()
        ]


def view_class(method: str) -> type[View[Any]]:
    """The view in the module named after the method, or else the plain one."""
    module = f"{__package__}.{method}"
    if not find_spec(module):
        return View
    import_module(module)
    return next(view for view in View.__subclasses__() if view.__module__ == module)
