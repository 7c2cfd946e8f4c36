"""Plain figures of the table itself, which several pages give beside a method's own."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from featrank.data.dataset import Dataset, even_sample
from featrank.data.feature import year_label
from featrank.facts import Fact, fact
from featrank.words import number

# A rank correlation from which two features can stand in for each other.
ALIKE = 0.8
# A sample settles whether two features are alike, unless it leaves them this near the limit.
_CORRELATED_ROWS, _TOO_CLOSE = 20_000, 0.03


def missing_counts(data: Dataset) -> pd.Series:
    """Of each feature. A subset has fewer than the reading counted."""
    return pd.Series([np.isnan(values).sum() for values in data.X.T], data.names)


def class_counts(data: Dataset) -> pd.Series:
    """The rows of each class that has any, the commonest first."""
    classes = data.target.classes
    counts = pd.Series(np.bincount(data.y.astype(int), minlength=len(classes)), classes)
    return counts[counts > 0].sort_values(ascending=False, kind="stable")


def mean_outcomes(data: Dataset) -> np.ndarray:
    """By weight: the mean of a number, the share of the positive class, or that of each class."""
    return np.average(data.outcomes, axis=0, weights=data.weights)


def target_summary(data: Dataset) -> Fact:
    y, target = data.y, data.target
    if target.task == "count":
        exposed = len(data) if data.exposure is None else data.exposure.sum()
        return fact("events.counts", target=target.name, total=y.sum(), exposure=target.exposure, exposed=exposed)
    if target.task == "survival":
        names = {"target": target.name, "event": target.event, "ending": target.ending, "others": target.censored}
        return fact("events.durations", **names, events=int(y.sum()), censored=int(len(y) - y.sum()))
    if target.task == "regression":
        low, median, high = map(year_label if target.is_year else number, np.quantile(y, [0, 0.5, 1]))
        return fact("data.target_number", target=target.name, low=low, median=median, high=high)
    if target.task == "binary":
        return fact("data.target_binary", target=target.name, positive=target.classes[1], share=y.mean())
    counts = class_counts(data)
    rarest = {"rarest": counts.index[-1], "rows": counts.iloc[-1]}
    return fact("data.target_classes", target=target.name, count=len(counts), **rarest)


def alike_pairs(data: Dataset, names: list[str]) -> list[tuple[str, str]]:
    """The pairs of these numbers whose rank correlation is beyond ±`ALIKE`."""

    def correlations(rows: np.ndarray, among: Sequence[str]) -> pd.DataFrame:
        return pd.DataFrame({name: data.X[rows, data.position(name)] for name in among}).corr("spearman").abs()

    found = correlations(even_sample(len(data), _CORRELATED_ROWS, 0), names)
    for pair in combinations(names, 2):
        if abs(found.at[pair] - ALIKE) < _TOO_CLOSE:
            found.at[pair] = correlations(np.arange(len(data)), pair).at[pair]
    return [pair for pair in combinations(names, 2) if found.at[pair] > ALIKE]
