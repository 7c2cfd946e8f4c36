"""The small model as a fitted scikit-learn estimator. It predicts from the numbers of model.csv alone."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from featrank.data.columns import Column
from featrank.data.dataset import Dataset
from featrank.data.kinds import typed_columns
from featrank.data.reading.frames import as_frame, open_frame
from featrank.data.reading.options import ReadOptions
from featrank.data.user_table import user_table
from featrank.errors import InputError, unknown
from featrank.facts import fact
from featrank.objective import Objective
from featrank.params.model import Params


class SmallModel(BaseEstimator):
    """The additive model on the selected features. It takes a table with their columns, as the study's table has them.

    A level that it has not seen gets the height of `other`, and a missing value that of `missing`. Each is 0, the
    average, unless the rows that it was fitted on had rare levels or gaps.

    Attributes
    ----------
    table_ : DataFrame
        model.csv.
    feature_names_in_ : ndarray of str
    """

    def __init__(self, table: pd.DataFrame, objective: Objective, options: ReadOptions) -> None:
        self.table, self.objective, self.options = table, objective, options
        self.table_, is_ranked = table, (table["kind"] == "percentile").any()
        names = [*table.loc[table["kind"] != "constant", "feature"], *[str(options.time).strip()] * bool(is_ranked)]
        self.feature_names_in_ = np.array(list(dict.fromkeys(names)), object)
        self.n_features_in_ = len(self.feature_names_in_)

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return f"{type(self).__name__}({', '.join(self.feature_names_in_):.{N_CHAR_MAX}})"

    def fit(self, X: Any, y: Any) -> Self:
        """It is fitted already. To score it again on its own rows would flatter it, so this refuses."""
        raise InputError(fact("selection.fitted_already"))

    def _margins(self, X: Any) -> np.ndarray:
        frame = as_frame(X)
        source, names, table = open_frame(frame), list(self.feature_names_in_), self.table_
        for name in (name for name in names if name not in source.header.names):
            raise unknown("column", name, source.header.names)
        options = replace(self.options, categorical=list(table.loc[table["kind"] == "level", "feature"].unique()))
        columns = typed_columns(next(iter(source.batches())).select(names), options, source)
        period = columns[names[-1]].values if (table["kind"] == "percentile").any() else None
        margins = []
        for _, own in table.groupby("class", sort=False) if "class" in table else [("", table)]:
            heights = (_heights(rows, columns[str(name)], period) for name, rows in own.iloc[1:].groupby("feature"))
            margins.append(sum(heights, np.full(len(frame), own["height"].iloc[0])))
        return np.column_stack(margins)


class SmallRegressor(RegressorMixin, SmallModel):
    __doc__ = SmallModel.__doc__

    def predict(self, X: Any) -> np.ndarray:
        """The expected target. On a panel it is relative to the period, whose rows must all be given."""
        return np.asarray(self.objective.family.mean(self._margins(X)[:, 0]))


class SmallClassifier(ClassifierMixin, SmallModel):
    __doc__ = SmallModel.__doc__

    def __init__(self, table: pd.DataFrame, objective: Objective, options: ReadOptions, labels: np.ndarray) -> None:
        super().__init__(table, objective, options)
        self.labels, self.classes_ = labels, np.sort(labels)

    def predict_proba(self, X: Any) -> np.ndarray:
        """A column for each of `classes_`."""
        chances = self.objective.family.mean(self._margins(X))
        chances = np.hstack([1 - chances, chances]) if chances.shape[1] == 1 else chances / chances.sum(1)[:, None]
        return np.asarray(chances[:, np.argsort(self.labels)])

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class."""
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])


def small_model(table: pd.DataFrame, params: Params, frame: pd.DataFrame | None, data: Dataset) -> SmallModel:
    options, classes = ReadOptions.of(params), data.target.classes
    if not classes:
        return SmallRegressor(table, data.objective, options)
    # The classes as the user's table has them, unless `positive` made one of several.
    given = user_table(params, frame, data).iloc[:, data.reading.names.index(data.target.name)]
    firsts = given.iloc[np.unique(data.y, return_index=True)[1]].tolist()
    labels = np.array(firsts if len(firsts) == given.nunique() == len(classes) else classes)
    return SmallClassifier(
        table, data.objective, options, labels.astype(object) if labels.dtype.kind == "U" else labels
    )


def _heights(rows: pd.DataFrame, column: Column, period: np.ndarray | None) -> np.ndarray:
    kind, values, heights = rows["kind"].to_numpy(), rows["value"].to_numpy(), rows["height"].to_numpy()
    other, missing = heights[kind == "other"].sum(), heights[kind == "missing"].sum()
    if (kind == "level").any():
        known = dict(zip(rows["level"][kind == "level"], heights[kind == "level"], strict=True))
        alike = {_plain(level): height for level, height in reversed(known.items())}
        by_level = [known.get(level, alike.get(_plain(level), other)) for level in column.levels]
        return np.array([*by_level, missing])[np.nan_to_num(column.values, nan=-1).astype(int)]
    if column.doubt or column.levels:
        raise InputError(column.doubt or fact("selection.not_numbers", column=column.name, examples=column.levels[:3]))
    given, on_line = column.values, np.isin(kind, ["point", "day", "percentile"])
    # A code is known to the digits that the model's matrix held.
    codes = [np.isclose(given, code, 1e-7, 0) for code in values[kind == "code"]]
    if "percentile" in kind:
        within = pd.Series(np.where(np.any([np.isnan(given), *codes], axis=0), np.nan, given)).groupby(period)
        given = ((within.rank() - 0.5) / within.transform("count")).to_numpy()
    found = np.interp(given, values[on_line], heights[on_line]) if on_line.any() else np.full(len(given), other)
    return np.select([*codes, np.isnan(given)], [*heights[kind == "code"], missing], found)


def _plain(level: str) -> str | float:
    """pandas reads a file's 01 as 1, and its TRUE as True."""
    with suppress(ValueError):
        return float(level)
    return level.lower() if level.lower() in ("true", "false") else level
