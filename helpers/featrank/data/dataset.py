"""The prepared data that every method starts from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from featrank.data.account import Reading
from featrank.data.dates import as_moments, date_label
from featrank.data.feature import Feature
from featrank.data.target import Target
from featrank.errors import unknown
from featrank.objective import Count, Objective, objective_for

# A sample keeps this share of its rows for classes that are rare, split evenly among the classes.
RARE_CLASS_SHARE = 0.2
_NO_SPANS: dict[str, Any] = {"exposure": None, "duration": None}


@dataclass(frozen=True)
class Dataset:
    features: list[Feature]
    X: np.ndarray  # float32, a column at a time; categories as positions in their levels; NaN for missing
    target: Target
    y: np.ndarray
    reading: Reading
    weight: np.ndarray | None = None  # with a mean of 1
    time: np.ndarray | None = None
    time_is_date: bool = False
    gap: int = 0
    group: np.ndarray | None = None
    fold: np.ndarray | None = None
    fold_names: tuple[str, ...] = ()  # by the numbers in `fold`
    rows: np.ndarray | None = None  # each row's position in the user's table
    inputs: pd.DataFrame | None = None  # for the user's own model: the features as pandas gives them
    # Column → its values, where X lacks them: a dropped column's, and a category's before its levels were pooled.
    labels: dict[str, np.ndarray] = field(default_factory=dict)
    # `time` or `group` → the columns that it was found in. The file's order has none, and nor do copied rows.
    found: dict[str, list[str]] = field(default_factory=dict)
    exposure: np.ndarray | None = None
    duration: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def index(self) -> pd.Index:
        return pd.Index(self.names, name="feature", dtype=object)

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self)) if self.weight is None else self.weight

    @property
    def objective(self) -> Objective:
        return objective_for(self.target.task, len(self.target.classes), self.target.horizon)

    @property
    def observed(self) -> np.ndarray:
        """What the objective's losses take of each row: `y`, or a record of its events and what they rest on."""
        if not self.target.counts_events:
            return self.y
        fields = {"events": self.y, "weight": self.weights, "exposure": self.exposure, "duration": self.duration}
        records = np.empty(len(self), [(name, float) for name in fields])
        for name, values in fields.items():
            records[name] = 1 if values is None else values
        return records

    @property
    def varies(self) -> bool:
        """Whether the target has anything to explain. Rows that all have the event still differ in when."""
        spans = (each for each in (self.exposure, self.duration) if each is not None)
        return bool(np.ptp(self.y) or (self.y.any() and any(map(np.ptp, spans))))

    @property
    def masses(self) -> np.ndarray:
        """Each row's weight in a mean of predictions. A rate counts by its exposure."""
        return self.weights if self.exposure is None else self.weights * self.exposure

    def as_rates(self) -> "Dataset":
        """For trees, which take no offset: events by exposure, weighted by it, have the same Poisson likelihood."""
        if not isinstance(objective := self.objective, Count):
            return self
        weight = self.weights * (exposure := objective.exposure(self.observed))
        target = Target(self.target.name, "count")
        return replace(self, target=target, y=self.y / exposure, weight=weight / weight.mean(), **_NO_SPANS)

    @property
    def outcomes(self) -> np.ndarray:
        """The target with a column for each thing to predict: its value, the positive class, or each class."""
        return self.objective.outcomes(self.y)

    @cached_property
    def key_features(self) -> dict[str, str]:
        """Feature → `time` or `group`, if it was found to be that. The parts of a date have effects of their own."""
        whole = {names[0]: key for key, names in self.found.items() if names}
        return {
            feature.name: key
            for feature in self.features
            if (key := whole.get(feature.name)) and (len(self.found[key]) == 1 or feature.kind == "date")
        }

    @property
    def is_in_time(self) -> bool:
        """An order that was found in no date may be the file's, or that of a parcel's number."""
        return self.time is not None and (self.time_is_date or "time" not in self.found)

    def position(self, name: str) -> int:
        if str(name) not in self.names:
            raise unknown("feature", name, self.names)
        return self.names.index(str(name))

    def levels(self, column: int) -> np.ndarray:
        """Each row's value of a feature as a number from 0, with no level pooled. A gap is a value too."""
        return pd.factorize(self.labels.get(self.features[column].name, self.X[:, column]), use_na_sentinel=False)[0]

    def amounts(self, column: int) -> np.ndarray:
        """A column of X with NaN for its codes."""
        values, codes = self.X[:, column], self.features[column].codes
        return np.where(np.isin(values, codes), np.nan, values) if codes else values

    def time_label(self, value: float) -> str:
        return date_label(value) if self.time_is_date else f"{value:.10g}"

    def take(self, rows: np.ndarray) -> "Dataset":
        """These rows, with their weights scaled to a mean of 1 again."""
        per_row = {key: getattr(self, key) for key in ("y", "weight", "time", "group", "fold", "rows", *_NO_SPANS)}
        taken = {key: values[rows] for key, values in per_row.items() if values is not None}
        if "weight" in taken:
            taken["weight"] = taken["weight"] / taken["weight"].mean()
        inputs = None if self.inputs is None else self.inputs.iloc[rows]
        labels = {name: values[rows] for name, values in self.labels.items()}
        return replace(self, X=self.X.T.take(rows, axis=1).T, inputs=inputs, labels=labels, **taken)

    def keep(self, columns: Sequence[int] | np.ndarray) -> "Dataset":
        """These features, in this order."""
        if len(columns) == len(self.features) and list(columns) == list(range(len(columns))):
            return self
        X = self.X.T[np.asarray(columns, int)].T
        return replace(self, features=[self.features[column] for column in columns], X=X, inputs=None)

    def sample(self, most: int, seed: int) -> "Dataset":
        """At most `most` rows, in order. Rare classes are kept, and weighted down to their true share."""
        return self if len(self) <= most else self.drawn(most, seed)[1]

    def drawn(self, most: int, seed: int) -> tuple[np.ndarray, "Dataset"]:
        """The positions of a longer table's `sample`, and the sample."""
        if not self.target.classes:
            return (rows := even_sample(len(self), most, seed)), self.take(rows)
        labels = self.y.astype(int)
        counts = np.bincount(labels)
        reserved = np.minimum(counts, max(1, int(RARE_CLASS_SHARE * most / len(counts))))
        quota = counts * most // len(self)
        rare = quota < reserved
        quota[rare] = reserved[rare]
        quota[~rare] = counts[~rare] * max(0, most - int(quota[rare].sum())) // max(1, int(counts[~rare].sum()))
        random = np.random.default_rng(seed)
        drawn = [
            random.choice(np.flatnonzero(labels == label), size, replace=False) for label, size in enumerate(quota)
        ]
        rows = np.sort(np.concatenate(drawn))
        if not rare.any():
            return rows, self.take(rows)
        return rows, replace(self, weight=self.weights * (counts / np.maximum(quota, 1))[labels]).take(rows)

    def frame(self) -> pd.DataFrame:
        """The features and the target as a DataFrame, with the user's names and values."""
        columns = {}
        for feature, values in zip(self.features, self.X.T, strict=True):
            if feature.levels:
                columns[feature.name] = pd.Categorical.from_codes(
                    np.nan_to_num(values, nan=-1).astype(int), feature.levels
                )
            elif feature.kind == "date":
                columns[feature.name] = as_moments(feature.original(values))
            else:
                columns[feature.name] = (
                    values if (feature.offset, feature.scale) == (0, 1) else feature.original(values)
                )
        classes = self.target.classes
        columns[self.target.name] = pd.Categorical.from_codes(self.y.astype(int), classes) if classes else self.y
        if self.duration is not None:
            columns |= {self.target.name: self.duration, self.target.event: self.y}
        if self.exposure is not None:
            columns[self.target.exposure] = self.exposure
        return pd.DataFrame(columns)

    def inputs_as_read(self) -> pd.DataFrame:
        """`inputs`, with numbers and dates where pandas sees text such as “$1,200”."""
        assert self.inputs is not None
        inputs = self.inputs.copy(deep=False)
        for position, (feature, dtype) in enumerate(zip(self.features, inputs.dtypes, strict=True)):
            if not feature.levels and pd.api.types.is_string_dtype(dtype):
                values = feature.original(self.X[:, position])
                inputs.isetitem(position, as_moments(values) if feature.kind == "date" else values)
        return inputs


def even_sample(rows: int, most: int, seed: int) -> np.ndarray:
    """The positions of at most `most` rows drawn evenly, in order."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))
