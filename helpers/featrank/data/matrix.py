"""Putting feature columns into the one float32 matrix that models see."""

from dataclasses import replace

import numpy as np

from featrank.data.columns import Column
from featrank.data.feature import POOLED, Feature, are_years
from featrank.facts import Fact, fact
from featrank.threads import in_parallel

# A column with more levels than this has its rare ones pooled: trees would memorise them.
FEW_LEVELS = 32
MIN_LEVEL_ROWS = 5
MAX_LEVELS = 1000
# float32 has seven digits. A column is centred when its spread would keep fewer than four of them.
_MIN_RELATIVE_SPREAD = 1e-3
# scikit-learn takes values within 1e-7 as equal, and float32 ends at 3e38.
_SPREAD_RANGE = (1e-4, 1e30)


def encode_features(columns: list[Column]) -> tuple[list[Feature], np.ndarray, dict[str, list[Fact]]]:
    """Return the features, their matrix, and notes for each."""
    X = np.empty((len(columns[0].values), len(columns)), np.float32, order="F")

    def encode(position: int) -> tuple[Feature, list[Fact]]:
        column = columns[position]
        feature, X[:, position], notes = (_category if column.levels else _number)(column)
        if is_constant(X[:, position]):
            return replace(feature, constant=True), [*notes, fact("columns.constant", columns=[column.name])]
        return feature, notes

    encoded = in_parallel(encode, range(len(columns)))
    return [feature for feature, _ in encoded], X, {feature.name: notes for feature, notes in encoded}


def is_constant(values: np.ndarray) -> bool:
    """A gap counts as a value."""
    gaps = np.isnan(values)
    return bool(gaps.all() or (not gaps.any() and values.min() == values.max()))


def _category(column: Column) -> tuple[Feature, np.ndarray, list[Fact]]:
    levels, values = column.levels, column.values
    if len(levels) > FEW_LEVELS:
        counts = np.bincount(values[~np.isnan(values)].astype(int))
        kept = int(np.clip((counts >= MIN_LEVEL_ROWS).sum(), FEW_LEVELS - 1, MAX_LEVELS - 1))
        if kept < len(levels) - 1:
            notes = [fact("columns.pooled", column=column.name, levels=len(levels), pooled=len(levels) - kept)]
            return Feature(column.name, "category", [*levels[:kept], POOLED]), np.minimum(values, kept), notes
    return Feature(column.name, "category", levels), values, []


def _number(column: Column) -> tuple[Feature, np.ndarray, list[Fact]]:
    values = column.values
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    spread = high - low
    offset = low if spread < _MIN_RELATIVE_SPREAD * abs(high) or column.kind == "date" else 0.0
    scale = spread if spread > 0 and not _SPREAD_RANGE[0] < spread < _SPREAD_RANGE[1] else 1.0
    notes = [fact("columns.date_feature", columns=[column.name])] * (column.kind == "date")
    is_year = column.kind == "number" and are_years(column.name, values)
    feature = Feature(column.name, column.kind, unit=column.unit, offset=offset, scale=scale, is_year=is_year)
    return feature, (values - offset) / scale if (offset, scale) != (0, 1) else values, notes
