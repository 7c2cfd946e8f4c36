"""Warning of rows that repeat, or that look ordered or grouped when the user did not say so."""

import numpy as np
import pandas as pd

from featrank.data.columns import Column
from featrank.data.dataset import Dataset, even_sample
from featrank.data.identifiers import has_id_name
from featrank.data.rows import count_duplicates
from featrank.facts import Fact, fact

# A likeness of the target below this does little harm to scores and standard errors.
MIN_LIKENESS = 0.1
# It must also be this many standard errors, since every table and many columns are looked at.
MIN_Z = 4.5
# Fewer levels than this are an ordinary category.
MIN_GROUPS = 20
_MAX_ROWS = 100_000
# Duplicates are worth a warning from this share of the rows.
_MIN_DUPLICATE_SHARE = 0.05


def structure_warnings(data: Dataset, columns: list[Column]) -> list[Fact]:
    """`columns` are those with no special role, dropped ones too."""
    ties = None
    if data.group is None and (name := _grouping_column(data, columns)):
        ties = fact("data.grouped", column=name)
    elif data.time is None and data.group is None:
        ties = _ordering(data, columns)
    return [warning for warning in (_copies(data, columns), ties) if warning]


def _copies(data: Dataset, columns: list[Column]) -> Fact | None:
    count = data.reading.duplicate_rows
    if count < _MIN_DUPLICATE_SHARE * len(data):
        return None
    # Columns with few values make equal rows without any copying.
    random, used = np.random.default_rng(0), set(data.names)
    if count_duplicates((random.permutation(c.values) for c in columns if c.name in used), data.y) > count / 4:
        return None
    return fact("data.copies", count=count, share=count / len(data))


def _scores(data: Dataset, rows: np.ndarray) -> np.ndarray:
    y = data.y[rows]
    if data.target.task == "multiclass":
        y = y == np.bincount(y.astype(int)).argmax()
    ranks = pd.Series(y).rank().to_numpy()
    return (ranks - ranks.mean()) / (ranks.std() or 1)


def _ordering(data: Dataset, columns: list[Column]) -> Fact | None:
    dates = [column for column in columns if column.kind == "date"][:3]
    orders: dict[str | None, np.ndarray] = {date.name: np.argsort(date.values, kind="stable") for date in dates}
    steps = np.diff(data.y)
    # A table that is sorted by its target says nothing of how the rows came about.
    if not ((steps >= 0).all() or (steps <= 0).all() or np.count_nonzero(steps) < 2 * len(data.target.classes)):
        orders[None] = np.arange(len(data))
    for name, order in orders.items():
        scores = _scores(data, order[:_MAX_ROWS])
        if np.mean(scores[1:] * scores[:-1]) > max(MIN_LIKENESS, MIN_Z / np.sqrt(len(scores))):
            return fact("data.ordered", column=name)
    return None


def _grouping_column(data: Dataset, columns: list[Column]) -> str | None:
    """A column of many repeated labels that fixes other features too, or is named like an id."""
    rows = even_sample(len(data), _MAX_ROWS, seed=0)
    scores = _scores(data, rows)
    for column in (column for column in columns if column.kind == "category" or has_id_name(column.name)):
        codes, distinct = pd.factorize(column.values[rows])
        present = np.flatnonzero(codes >= 0)
        if not MIN_GROUPS <= len(distinct) <= len(present) / 1.5:
            continue
        order = present[np.argsort(codes[present], kind="stable")]
        same = codes[order][1:] == codes[order][:-1]
        first, second = order[:-1][same], order[1:][same]
        if np.mean(scores[first] * scores[second]) < max(MIN_LIKENESS, MIN_Z / np.sqrt(len(first))):
            continue
        others = [j for j, feature in enumerate(data.features[:200]) if feature.name != column.name]
        first, second = rows[first[:2000]], rows[second[:2000]]
        fixes_another = any(
            np.mean(data.X[first, j] == data.X[second, j]) > 0.95
            and np.mean(data.X[first, j] == data.X[second[::-1], j]) < 2 / MIN_GROUPS
            for j in others
        )
        # With few rows to a label, a model can only memorise it.
        if fixes_another or has_id_name(column.name) or len(distinct) > len(present) / 25:
            return column.name
    return None
