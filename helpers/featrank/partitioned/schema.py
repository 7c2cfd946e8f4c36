"""Encoding any rows of a table as its sample was encoded."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from featrank.data.columns import Column
from featrank.data.dataset import Dataset
from featrank.data.events import check_counts
from featrank.data.feature import POOLED
from featrank.data.kinds import typed_columns
from featrank.data.reading.options import ReadOptions
from featrank.data.reading.raw import Source
from featrank.data.roles import ROLE_KEYS
from featrank.data.words import Words
from featrank.errors import InputError
from featrank.facts import fact
from featrank.params.model import Params

# What a row has besides its features. `group` is a hash of its label, and `position` its place in its file.
PER_ROW = np.dtype(
    [*((name, float) for name in ("y", "weight", "time", "exposure")), ("group", np.uint64), ("position", np.int64)]
)
_UNSEEN = -1.0


@dataclass(frozen=True)
class Schema:
    """What the sample settled: the features with their kinds and levels, the target, and the columns with a role."""

    empty: Dataset  # the sample without its rows
    roles: dict[str, str]
    options: ReadOptions
    constants: dict[str, float]  # of the numbers that do not vary in the sample

    @classmethod
    def of(cls, sample: Dataset, params: Params) -> "Schema":
        roles = {role: name.strip() for role in ROLE_KEYS if (name := getattr(params, role)) is not None}
        X, y = np.empty((0, len(sample.features)), np.float32), np.empty(0)
        empty = replace(sample, X=X, y=y, weight=None, time=None, group=None, fold=None, rows=None, inputs=None)
        empty = replace(empty, exposure=None)
        options = ReadOptions.of(params)
        numbers = options.quantities | {feature.name for feature in sample.features if not feature.levels}
        firsts = zip(sample.features, sample.X[0].tolist(), strict=True)
        constants = {feature.name: value for feature, value in firsts if feature.constant and not feature.levels}
        # With no room for rows, a text file is streamed.
        return cls(empty, roles, replace(options, max_rows=0, quantities=numbers), constants)

    def encode(
        self, cells: pa.Table, positions: np.ndarray, file: str, source: Source, unseen: Counter[str]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The features and `PER_ROW` of the usable rows. `unseen` counts new levels, and a constant's new values."""
        columns, roles, features = typed_columns(cells, self.options, source), self.roles, self.empty.features
        per_row = np.zeros(len(cells), PER_ROW)
        per_row["position"], per_row["y"] = positions, self._target(cells, columns[roles["target"]], file)
        per_row["weight"] = _numbers(columns[roles["weight"]], "number", file) if "weight" in roles else 1
        if (lowest := np.fmin.reduce(per_row["weight"])) < 0:
            raise InputError(fact("data.negative_weights", column=roles["weight"], lowest=lowest))
        if "time" in roles:
            per_row["time"] = _numbers(columns[roles["time"]], "date" if self.empty.time_is_date else "number", file)
        if "group" in roles:
            per_row["group"] = _hashes(self._words(cells, roles["group"]), positions, file)
        usable = ~np.isnan(per_row["y"] + per_row["time"]) & (per_row["weight"] > 0)
        if "exposure" in roles:
            per_row["exposure"] = _numbers(columns[roles["exposure"]], "number", file)
            usable &= ~np.isnan(per_row["exposure"]) & ((per_row["exposure"] != 0) | (per_row["y"] != 0))
        if self.empty.target.task == "count":
            exposure = per_row["exposure"][usable] if "exposure" in roles else None
            check_counts(per_row["y"][usable], exposure, roles)
        if "fold" in roles:
            usable &= ~np.isnan(columns[roles["fold"]].values)

        X = np.empty((usable.sum(), len(features)), np.float32, order="F")
        for values, feature in zip(X.T, features, strict=True):
            column = columns.pop(feature.name)
            if not feature.levels:
                values[:] = (_numbers(column, feature.kind, file)[usable] - feature.offset) / feature.scale
                if (constant := self.constants.get(feature.name)) is not None:
                    unseen[feature.name] += int((~np.isclose(values, constant, 0, 0, equal_nan=True)).sum())
                continue
            values[:] = self._codes(cells, column, feature.levels)[usable]
            is_pooled = feature.levels[-1] == POOLED
            unseen[feature.name] += 0 if is_pooled else int((values == _UNSEEN).sum())
            values[values == _UNSEEN] = len(feature.levels) - 1 if is_pooled else np.nan
        return X, per_row[usable]

    def _target(self, cells: pa.Table, column: Column, file: str) -> np.ndarray:
        target = self.empty.target
        if not column.levels and (coded := np.isin(column.values, target.sentinels)).any():
            y = np.full(len(coded), np.nan)
            y[~coded] = self._target(cells.filter(~coded), column.take(~coded), file)
            return y
        if not target.classes:
            return _numbers(column, "date" if target.unit == "d" and column.kind == "date" else "number", file)
        codes = self._codes(cells, column, target.classes)
        if target.classes[0] == f"≠ {target.classes[1]}":
            return np.maximum(codes, 0)
        if (codes == _UNSEEN).any():
            label = column.label(column.values[codes == _UNSEEN][0])
            raise InputError(fact("cluster.unseen_class", target=target.name, label=label, file=file))
        return codes

    def _words(self, cells: pa.Table, name: str) -> Words:
        return Words.of(name, cells[name], self.options.missing_in(name), may_be_numbers=False)

    def _codes(self, cells: pa.Table, column: Column, levels: list[str]) -> np.ndarray:
        """Each row's level: by its text, or else by its value, since these rows alone may all look like numbers."""
        code_of = {level: float(code) for code, level in enumerate(levels)}
        # The spellings of yes and no are one level each.
        folded = {level.lower(): code for level, code in code_of.items()} if Words.are_flags(levels) else {}

        def code(text: str) -> float:
            with suppress(ValueError):
                text = text if text in code_of or not are_numbers else f"{float(text):.15g}"
            return code_of.get(text, folded.get(text.lower(), _UNSEEN))

        are_numbers = pd.to_numeric(pd.Series([each for each in levels if each != POOLED]), "coerce").notna().all()
        words = self._words(cells, column.name)
        codes = words.spread(np.array([code(column.names.get(text, text)) for text in words.labels.tolist()]))
        codes[np.isnan(column.values) & bool(column.names)] = np.nan  # `na_values` may name a label
        if (left := codes == _UNSEEN).any() and not column.levels:
            places, values = pd.factorize(column.values[left])
            codes[left] = np.array([*(code_of.get(column.label(value), _UNSEEN) for value in values), np.nan])[places]
        return codes


def _numbers(column: Column, kind: str, file: str) -> np.ndarray:
    if column.doubt:
        raise InputError(column.doubt)
    if column.kind != kind and column.missing < len(column.values):
        raise InputError(fact("cluster.reads_differently", column=column.name, file=file))
    return column.values


def _hashes(words: Words, positions: np.ndarray, file: str) -> np.ndarray:
    """A row without a group is tied to no other."""
    hashes = pd.util.hash_array(np.array([*words.labels.tolist(), file], object))[words.codes]
    return np.where(words.codes < 0, hashes ^ pd.util.hash_array(positions), hashes)
