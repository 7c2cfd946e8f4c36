"""Putting feature columns into the one float32 matrix that models see."""

from dataclasses import replace

import numpy as np

from featrank.data.columns import Column
from featrank.data.dataset import Feature
from featrank.data.missing import likely_sentinel
from featrank.threads import in_parallel
from featrank.words import number

# A column with more levels than this has its rare ones pooled: trees would memorise them.
FEW_LEVELS = 32
MIN_LEVEL_ROWS = 5
MAX_LEVELS = 1000
POOLED = "(rare levels)"
# float32 has seven digits. A column is centred when its spread would keep fewer than four of them.
_MIN_RELATIVE_SPREAD = 1e-3
# scikit-learn takes values within 1e-7 as equal, and float32 ends at 3e38.
_SPREAD_RANGE = (1e-4, 1e30)


def encode_features(columns: list[Column]) -> tuple[list[Feature], np.ndarray, dict[str, list[str]]]:
    """Return the features, their matrix, and notes for each."""
    X = np.empty((len(columns[0].values), len(columns)), np.float32, order="F")

    def encode(position: int) -> tuple[Feature, list[str]]:
        column = columns[position]
        feature, X[:, position], notes = (_category if column.levels else _number)(column)
        values = X[:, position]
        gaps = np.isnan(values)
        if gaps.all() or (not gaps.any() and values.min() == values.max()):
            return replace(feature, constant=True), [*notes, "constant, so every score is 0"]
        return feature, notes

    encoded = in_parallel(encode, range(len(columns)))
    return [feature for feature, _ in encoded], X, {feature.name: notes for feature, notes in encoded}


def _category(column: Column) -> tuple[Feature, np.ndarray, list[str]]:
    levels, values = column.levels, column.values
    if len(levels) > FEW_LEVELS:
        counts = np.bincount(values[~np.isnan(values)].astype(int))
        kept = int(np.clip((counts >= MIN_LEVEL_ROWS).sum(), FEW_LEVELS - 1, MAX_LEVELS - 1))
        if kept < len(levels) - 1:
            notes = [f"{len(levels):,} levels, of which the {len(levels) - kept:,} rarest are pooled"]
            return Feature(column.name, "category", [*levels[:kept], POOLED]), np.minimum(values, kept), notes
    return Feature(column.name, "category", levels), values, []


def _number(column: Column) -> tuple[Feature, np.ndarray, list[str]]:
    values = column.values
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    spread = high - low
    offset = low if spread < _MIN_RELATIVE_SPREAD * abs(high) or column.kind == "date" else 0.0
    scale = spread if spread > 0 and not _SPREAD_RANGE[0] < spread < _SPREAD_RANGE[1] else 1.0
    notes = ["a date, used as a number; if it orders the rows, set it as `time`"] * (column.kind == "date")
    feature = Feature(column.name, column.kind, unit=column.unit, offset=offset, scale=scale)
    return feature, (values - offset) / scale if (offset, scale) != (0, 1) else values, notes


def sentinel_hint(column: Column) -> str | None:
    if column.kind != "number" or (code := likely_sentinel(column.values)) is None:
        return None
    rows = int((column.values == code).sum())
    return f"{number(code, 4)} in {rows:,} of its rows may mean “missing”; if so, add it to `na_values`"
