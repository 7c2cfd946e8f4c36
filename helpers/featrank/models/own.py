"""The user's own fitted model: matching it to the table's columns and classes."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from featrank.data.dataset import Dataset, even_sample
from featrank.design.partitions import Split
from featrank.errors import InputError
from featrank.facts import fact
from featrank.models.guard import telling_rows
from featrank.models.libraries import adapt
from featrank.models.main import MainModel
from featrank.models.matching import class_columns, is_on_other_scale, unequal_means
from featrank.models.protocol import Model, Rows
from featrank.models.score import Score, score
from featrank.models.settings import first_line
from featrank.models.spelling import known_as_written
from featrank.objective import risk_sets

# Enough rows to tell what even a weak model's outputs stand for.
_TRIED_ROWS = 2000
# And to tell the mean of rare events.
_MEAN_ROWS = 30_000


def check_fitted(model: Any) -> Any:
    """Return the model to explain: a search's best estimator, or the model itself."""
    adapt(model)
    return getattr(model, "best_estimator_", model)


def input_names(model: Any) -> list[str] | None:
    """The column names that a model was fitted with, if it had any."""
    return adapt(model).inputs


def with_known_levels(fitted: Any, data: Dataset, written: pd.DataFrame) -> Dataset:
    """`data` with those of its inputs as they were `written` in the file that the model knows in that spelling."""
    if written.empty:
        return data
    model, rows = _adapted(fitted, data), np.union1d(telling_rows(written), telling_rows(data.inputs))
    tried = data.take(rows)

    def predict(inputs: pd.DataFrame) -> np.ndarray | None:
        try:
            return _usable_rows(model, replace(tried, inputs=inputs))[1]
        except InputError:
            return None

    assert data.inputs is not None
    names = known_as_written(predict, *(each.iloc[rows].reset_index(drop=True) for each in (data.inputs, written)))
    return replace(data, inputs=data.inputs.assign(**{name: written[name].array for name in names}))


def _adapted(fitted: Any, data: Dataset) -> Model:
    model = adapt(fitted)
    model.table_levels = [feature.levels for feature in data.features]
    return model


class OwnModel(MainModel):
    def __init__(self, fitted: Any, data: Dataset) -> None:
        model = _adapted(fitted, data)
        if model.width not in (None, len(data.features)):
            raise InputError(fact("models.unnamed_inputs", inputs=model.width, features=len(data.features)))
        if model.is_classifier not in (None, bool(data.target.classes)):
            kind = "models.is_classifier" if model.is_classifier else "models.is_regressor"
            raise InputError(fact(kind, target=data.target.name))
        tried = data.take(np.union1d(telling_rows(data.inputs), even_sample(len(data), _TRIED_ROWS, 0)))
        rows, outputs, gives_scores = _usable_rows(model, tried)
        classes = data.target.classes
        if outputs.shape[1] not in (data.objective.outputs, len(classes)):
            raise InputError(fact("models.other_outputs", outputs=outputs.shape[1], target=data.target.name))
        columns, is_inferred = class_columns(model.labels, data.target, outputs, tried.y) if classes else (None, False)
        is_number = data.objective.family.is_linear
        gives_scores = gives_scores or (is_number and is_on_other_scale(outputs[:, 0], tried.y))
        if data.target.task == "survival":
            if not model.is_hazard and risk_sets(tried.observed).concordance(outputs[:, 0]) < 0.5:
                raise InputError(fact("events.predicts_time", target=data.target.name))
            gives_scores = gives_scores and not model.is_hazard
        super().__init__(model, data, rows, columns, gives_scores)
        self.name = model.name
        if data.exposure is not None:
            some = data.sample(_MEAN_ROWS, 0)
            expected = some.masses @ data.objective.predictions(self.margins(rows(some)))[:, 0]
            self.shift = float(np.log((some.weights @ some.y or 1) / expected))
        # Of the predictions and of the target, if they are far apart.
        self.means = [] if gives_scores or not is_number else unequal_means(*self._on_even_sample())
        # The classes by the model's codes, if its predictions showed those not to be in sorted order.
        self.coded_classes = [classes[k] for k in np.argsort(columns)] if columns and is_inferred else []

    def _on_even_sample(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        data = self.data.sample(_MEAN_ROWS, 0)
        return self.margins(self.rows(data))[:, 0], data.y, data.weights

    def score(self, data: Dataset) -> Score:
        everything = np.arange(len(data))
        return score(data, [Split(everything, everything)], [self.margins(self.rows(data))], "supplied rows")


def _forms(model: Model) -> Iterator[Callable[[Dataset], Rows]]:
    """The ways in which the table may have been given to the model, the user's own values first."""

    def rows(data: Dataset, as_read: bool, as_array: bool) -> Rows:
        assert data.inputs is not None
        frame = (data.inputs_as_read() if as_read else data.inputs).reset_index(drop=True)
        return frame.to_numpy() if as_array else frame.set_axis(model.inputs or frame.columns, axis=1)

    for as_read in (False, True):
        # A model without names was fitted on an array, or by a step of the user's that keeps none.
        for as_array in [False] if model.inputs else [True, False]:
            yield partial(rows, as_read=as_read, as_array=as_array)


def _usable_rows(model: Model, data: Dataset) -> tuple[Callable[[Dataset], Rows], np.ndarray, bool]:
    """The first form of the table that the model can predict, its outputs, and whether those are scores."""
    errors = []
    for rows in _forms(model):
        try:
            X = rows(data)
            with warnings.catch_warnings(action="ignore"):
                predicted = model.predictions(X)
                return rows, model.margins(X) if predicted is None else predicted, predicted is None
        except Exception as error:  # the model is the user's code, and may raise anything
            errors.append(error)
    if isinstance(errors[0], InputError):
        raise errors[0]
    raise InputError(fact("models.cannot_predict", cause=first_line(errors[0])))
