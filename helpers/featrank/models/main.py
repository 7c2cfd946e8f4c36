"""The model that the XGBoost and SHAP stages describe, in the table's terms: its rows, its classes and its units."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featrank.data.dataset import Dataset, even_sample
from featrank.facts import Fact
from featrank.models.estimate import BACKGROUND_ROWS, estimating_explainer
from featrank.models.guard import exact_explainer, telling_rows
from featrank.models.protocol import Explainer, Model, Rows, take
from featrank.objective import UNKNOWN_SCALE

# Enough rows to measure how much a linear model's inputs vary.
_SPREAD_ROWS = 2000


@dataclass(frozen=True)
class TableExplainer:
    """SHAP values with an output for each of the objective's, and the outputs that they add up to."""

    engine: Fact
    scale: str
    explain: Callable[[Dataset], np.ndarray]  # → (outputs, features, rows)
    outputs: Callable[[Dataset], np.ndarray]  # → (rows, outputs)
    most_rows: int | None


@dataclass
class MainModel:
    model: Model
    data: Dataset
    rows: Callable[[Dataset], Rows]  # some of the data, as the model takes it
    class_columns: list[int] | None = None  # the model's column for each of the target's classes, if they differ
    gives_scores: bool = False  # its output is of unknown scale, and its loss takes that for the objective's
    # The model predicts (target − centre) / factor.
    centre: float = 0.0
    factor: float = 1.0
    # Of events: what its margins lack of the table's level. A model that was fitted with an offset does not know it.
    shift: float = 0.0

    def margins(self, X: Rows) -> np.ndarray:
        """The predictions as margins of the data's objective. A score of unknown scale is taken to be one."""
        with warnings.catch_warnings(action="ignore"):
            predicted = self.model.predictions(X)
            if predicted is None:
                return self._in_order(self.model.margins(X).T, UNKNOWN_SCALE).T + self.shift
        if self.data.target.classes:
            predicted = np.column_stack([1 - predicted, predicted]) if predicted.shape[1] == 1 else predicted
            predicted = predicted[:, self.class_columns or slice(None)]
        return self.data.objective.margins(predicted * self.factor + self.centre) + self.shift

    def importances(self) -> tuple[np.ndarray, Fact] | None:
        """The model's own importances as shares, with what they measure; None if it has none for features."""
        rows = np.union1d(self._telling, even_sample(len(self.data), _SPREAD_ROWS, 0))
        with warnings.catch_warnings(action="ignore"):
            own = self.model.importances(self.rows(self.data.take(rows)))
        return own and (own[0] / (np.sum(own[0]) or 1), own[1])

    @cached_property
    def _telling(self) -> np.ndarray:
        return telling_rows(self.rows(self.data))

    @cached_property
    def explainer(self) -> TableExplainer:
        """Exact where the model has values that add up to its output, and else estimated."""
        X, objective = self.rows(self.data.take(self._telling)), self.data.objective
        with warnings.catch_warnings(action="ignore"):
            found = exact_explainer(self.model, X)
            if isinstance(found, Explainer):
                predicted = None if self.gives_scores else self.model.predictions(X)
                is_cox = self.model.is_hazard and objective.task == "survival"
                scale = objective.scale if is_cox else objective.scale_of(self.model.margins(X), predicted)
                return self._exact(found, scale)
        background = take(self.rows(self.data), even_sample(len(self.data), BACKGROUND_ROWS, 0))
        estimate = estimating_explainer(self.margins, background, found)
        return TableExplainer(
            estimate.engine,
            UNKNOWN_SCALE if self.gives_scores else objective.scale,
            lambda data: estimate.explain(self.rows(data)),
            lambda data: self.margins(self.rows(data)),
            estimate.most_rows,
        )

    def _exact(self, inner: Explainer, scale: str) -> TableExplainer:
        def explain(data: Dataset) -> np.ndarray:
            values = self._in_order(inner.explain(self.rows(data)), scale)
            return values if self.factor == 1 else values.astype(float) * self.factor

        def outputs(data: Dataset) -> np.ndarray:
            with warnings.catch_warnings(action="ignore"):
                return self._in_order(self.model.margins(self.rows(data)).T, scale).T * self.factor + self.centre

        return TableExplainer(inner.engine, scale, explain, outputs, inner.most_rows)

    def _in_order(self, values: np.ndarray, scale: str) -> np.ndarray:
        """Put the model's outputs, on the first axis, in the order of the target's classes. Two classes have one."""
        if not self.class_columns:
            return values
        if len(values) == 1:
            return values if self.class_columns[1] else -values
        values = values[self.class_columns]
        if len(values) > 2:
            return values
        return values[1:] if scale == "probability" else values[1:] - values[:1]
