"""What every view offers: a table, an answer in sentences, and a chart."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Generic, TypeVar

import pandas as pd
from matplotlib.axes import Axes

from featrank.facts import Fact
from featrank.methods.context import Context
from featrank.methods.result import Result
from featrank.report import charts, html
from featrank.report.canvas import Figure, embedded
from featrank.report.html import Html, paragraphs
from featrank.wording import wording
from featrank.words import joined, number

ResultType = TypeVar("ResultType", bound=Result)

# A stage's own page lists this many features. The summary lists them all.
LISTED = 100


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

    @property
    def table(self) -> pd.DataFrame:
        """One row per feature, best first."""
        table, lead = self.result.table, self.result.lead
        return table.sort_values(lead, ascending=False, kind="stable") if lead else table.copy()

    def answer(self) -> Html:
        """What this method says of this table, in sentences."""
        return paragraphs(self._leaders(f"By {self.result.lead}, the leaders are"), style="lead")

    def plot(self, *, top: int = charts.TOP, ax: Axes | None = None) -> Figure:
        """The `top` features as bars."""
        return charts.bars(self.table[self.result.lead], str(self.result.lead), top=top, ax=ax)

    def listing(self) -> Html:
        """The table as a report shows it."""
        return html.table(self.table, most=LISTED)

    def warnings(self) -> list[Fact]:
        """What this method found that changes the conclusion. The summary repeats it."""
        return []

    def _leaders(self, opening: str, show: Callable[[float], str] = number) -> str:
        values = self.table[self.result.lead]
        named = [f"“{name}” ({show(value)})" for name, value in values[values > 0].iloc[:3].items()]
        return f"{opening} {joined(named)}." if named else "No feature scores above 0."


def view_class(method: str) -> type[View[Any]]:
    """The view in the module named after the method, or else the plain one."""
    module = f"{__package__}.{method}"
    if not find_spec(module):
        return View
    import_module(module)
    return next(view for view in View.__subclasses__() if view.__module__ == module)
