"""A panel whose rows are on a cluster."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from featrank.data.dataset import Dataset
from featrank.design.panel import Panel, PanelRows, Partial

if TYPE_CHECKING:
    from featrank.partitioned.spread import Spread


def panel_of(data: Dataset, spread: "Spread | None") -> Panel:
    """All rows as a panel: `data`, or the table on a cluster of which that is the sample."""
    return _SpreadPanel(data, spread) if spread else Panel(data)


class _SpreadPanel(Panel):
    def __init__(self, sample: Dataset, spread: "Spread") -> None:
        self._spread = spread
        super().__init__(sample)

    def sum(self, partial_result: Callable[[PanelRows], Partial], earlier: int = 0, features: bool = False) -> Partial:
        spread, task = self._spread if features else self._spread.keep([]), "Ranking within periods"
        if not earlier:
            return spread.map(PanelRows).sum(partial_result, task)
        return spread.sum_looking_back(lambda *rows: partial_result(PanelRows(*rows)), self.times, earlier, task)

    def span_of_means(self) -> int:
        load = self._spread.load
        if not load.relative:
            return super().span_of_means()
        # `relative` takes the periods' means out, and those of the sample are too rough.
        as_read = replace(self._spread, load=replace(load, relative=None))
        return _SpreadPanel(replace(self.data, target=load.schema.empty.target), as_read).span_of_means()
