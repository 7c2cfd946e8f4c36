"""Labels that overlap over periods, as 5-day returns do in a daily table."""

from dataclasses import replace

from featrank.data.dataset import Dataset
from featrank.design import FOLDS
from featrank.design.panel import Panel
from featrank.facts import fact


def gap_for(panel: Panel) -> int:
    """The periods to leave out between training and held-out rows. Most must stay, however long the labels are."""
    return min(panel.label_span, len(panel.times) // FOLDS) if panel.label_span > 1 else 0


def with_gap(data: Dataset, gap: int) -> Dataset:
    """`data` as if the user had given this `gap`, and a line that says so."""
    found = fact("design.overlap", target=data.target.name, gap=gap)
    return replace(data, gap=gap, reading=replace(data.reading, scope=[*data.reading.scope, found]))
