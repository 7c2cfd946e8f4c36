"""Why a feature's tests never had a chance, so that their finding nothing says nothing."""

import numpy as np
import pandas as pd

from featrank.data.bins import MIN_LEVEL_ROWS
from featrank.data.dataset import Dataset
from featrank.design import MIN_UNITS, Design
from featrank.facts import Fact, fact
from featrank.models.score import MIN_RARE_ROWS

# With less than this, only an effect ten times the usual size would show.
MIN_VISIBLE = 0.01


def too_few_rows(data: Dataset) -> Fact | None:
    """What holds for every feature: a handful of rows have all the weight, or are all that is outside one class."""
    # Kish's effective sample size. A weighted mean passes through so heavy a row, which then seems to have no error.
    if data.weight is not None and (effective := len(data) / np.mean(data.weight**2)) < MIN_RARE_ROWS:
        return fact("untestable.few_weighted", rows=round(effective))
    rare = data.objective.rare_rows(data.y)
    return fact("untestable.few_events", rows=round(rare)) if rare < MIN_RARE_ROWS else None


def obstacle(design: Design, column: int, visible: float) -> Fact | None:
    """`visible` is how much the rows tell of the feature's trend, beside what independent ones would."""
    data = design.data
    values = data.labels.get(data.names[column], data.X[:, column])
    # A value that nearly all rows have is the commonest of the first few too.
    usual = pd.Series(values[: 2 * MIN_LEVEL_ROWS]).value_counts(dropna=False).index[0]
    if np.sum(pd.notna(values) if pd.isna(usual) else values != usual) < MIN_LEVEL_ROWS:
        return fact("untestable.nearly_constant")
    for key, unit in (("group", design.group), ("time", design.period)):
        if unit is not None and (count := unit.max() + 1) < MIN_UNITS:
            levels, first = data.levels(column), np.unique(unit, return_index=True)[1]
            if np.array_equal(levels, levels[first][unit]):
                return fact("untestable.few_units", key=key, count=count)
    return fact("untestable.follows_time") if design.period is not None and visible < MIN_VISIBLE else None
