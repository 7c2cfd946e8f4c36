"""LightGBM's boosters and estimators."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from featrank.errors import InputError
from featrank.facts import Fact, fact
from featrank.models.levels import as_levels, as_numbers
from featrank.models.libraries import extra
from featrank.models.protocol import LIBRARY_ROWS, Explainer, Model, Rows, as_columns, contributions
from featrank.trees.flat import from_lightgbm, lightgbm_rows
from featrank.trees.shap import TreeShap

SIGNATURE = b"tree"
# What these predict is a score, and no mean or probability. A custom objective has no name.
_SCORES = ("", "custom", "lambdarank", "rank_xendcg", "cross_entropy_lambda")


class LightGBM(Model):
    def __init__(self, model: Any) -> None:
        if not getattr(model, "__sklearn_is_fitted__", lambda: True)():
            raise InputError(fact("models.not_fitted"))
        self._model, self._booster = model, getattr(model, "booster_", model)
        described = self._booster.dump_model(num_iteration=1)
        self._objective, names = described.get("objective", "").partition(" ")[0], described["feature_names"]
        # In its random forest mode LightGBM averages the trees for a prediction, and sums them for all else.
        rounds = self._booster.best_iteration if self._booster.best_iteration > 0 else self._booster.current_iteration()
        self._share = 1 / rounds if described["average_output"] else 1.0
        self.name, self.width = type(model).__name__, len(names)
        self.inputs = None if names == [f"Column_{position}" for position in range(len(names))] else names
        if hasattr(model, "classes_"):
            self.is_classifier, self.labels = True, list(model.classes_)
        elif self._objective not in (*_SCORES, "cross_entropy"):
            self.is_classifier = self._objective.startswith(("binary", "multiclass"))

    def margins(self, X: Rows) -> np.ndarray:
        return as_columns(self._booster.predict(self._as_trained(X), raw_score=True)) * self._share

    def predictions(self, X: Rows) -> np.ndarray | None:
        return None if self._objective in _SCORES else as_columns(self._booster.predict(self._as_trained(X)))

    def explainers(self, X: Rows) -> Iterator[Explainer]:
        def compute(X: Rows) -> np.ndarray:
            values = self._booster.predict(self._as_trained(X), pred_contrib=True)
            return values.reshape(len(values), -1, X.shape[1] + 1) * self._share

        if trees := from_lightgbm(self._booster):
            ours, coded = TreeShap(trees, self._share), self._as_trained
            yield Explainer(ours.engine, lambda X: ours.explain(lightgbm_rows(coded(X))), ours.base, LIBRARY_ROWS)
        yield contributions(fact("shap.library", library="LightGBM"), compute, X, LIBRARY_ROWS)

    def importances(self, X: Rows) -> tuple[np.ndarray, Fact]:
        kind = getattr(self._model, "importance_type", "split")
        return self._booster.feature_importance(kind), fact(f"xgboost.{'splits' if kind == 'split' else 'total_gain'}")

    def _as_trained(self, X: Rows) -> Rows:
        """LightGBM keeps the levels of its pandas categories in order, but not which columns they were."""
        if not isinstance(X, pd.DataFrame):
            return X.toarray() if sparse.issparse(X) else X
        waiting = [pd.Index(levels) for levels in self._booster.pandas_categorical or []]
        settings = self._booster.params
        declared = settings.get("categorical_column") or settings.get("categorical_feature") or []
        is_text = [dtype.kind not in "biuf" for dtype in X.dtypes]
        columns = {}
        for place, (_, column) in enumerate(X.items()):
            # Numbers were a category if LightGBM says so, and the text columns to come leave them a list of levels.
            is_category = is_text[place] or (place in declared and len(waiting) > sum(is_text[place:]))
            columns[place] = as_levels(column, waiting.pop(0)) if waiting and is_category else as_numbers(column)
        if waiting:
            raise InputError(fact("models.wants_category", levels=[str(level) for level in waiting[0]]))
        return pd.DataFrame(columns, copy=False)


adapt = LightGBM


def load(path: Path) -> Any:
    return extra("lightgbm").Booster(model_str=path.read_text(encoding="utf-8"))


def dumps(model: Any) -> tuple[bytes, str] | None:
    """An estimator knows its classes' labels, so it is saved whole unless that would mean saving code."""
    if hasattr(model, "model_to_string"):
        return model.model_to_string().encode(), ".txt"
    return dumps(model.booster_) if callable(model.objective) else None
