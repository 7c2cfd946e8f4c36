"""CatBoost's models."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from featrank.errors import InputError
from featrank.facts import Fact, fact
from featrank.models.libraries import extra
from featrank.models.protocol import LIBRARY_ROWS, Explainer, Model, Rows, as_columns, contributions
from featrank.threads import cores

SIGNATURE = b"CBM1"
# How CatBoost is asked for the prediction under each loss. Under any other, the model gives a score.
_PREDICTIONS = {
    **dict.fromkeys(("Logloss", "CrossEntropy", "Focal", "MultiClass", "MultiClassOneVsAll"), "Probability"),
    **dict.fromkeys(("Poisson", "Tweedie"), "Exponent"),
    **dict.fromkeys(("RMSE", "MAE", "MAPE", "Quantile", "Expectile", "Huber", "Lq", "LogCosh"), "RawFormulaVal"),
}
# These differ between two fits that learned the same.
_STAMPS = ("model_guid", "train_finish_time", "training")


class CatBoost(Model):
    def __init__(self, model: Any) -> None:
        if not model.is_fitted():
            raise InputError(fact("models.not_fitted"))
        self._model, names = model, model.feature_names_
        self._prediction = _PREDICTIONS.get(model.get_all_params().get("loss_function", "").partition(":")[0])
        self.name, self.width = type(model).__name__, len(names)
        self.inputs = None if names == [str(position) for position in range(len(names))] else names
        self.labels = list(model.classes_) or None
        if self._prediction:
            self.is_classifier = self._prediction == "Probability"

    def margins(self, X: Rows) -> np.ndarray:
        return self._predict(X, "RawFormulaVal")

    def predictions(self, X: Rows) -> np.ndarray | None:
        return self._predict(X, self._prediction) if self._prediction else None

    def explainers(self, X: Rows) -> Iterator[Explainer]:
        def compute(X: Rows) -> np.ndarray:
            values = self._model.get_feature_importance(self._pool(X), type="ShapValues", thread_count=cores())
            return values.reshape(len(values), -1, X.shape[1] + 1)

        yield contributions(fact("shap.library", library="CatBoost"), compute, X, LIBRARY_ROWS)

    def importances(self, X: Rows) -> tuple[np.ndarray, Fact]:
        kind = "PredictionValuesChange"
        return self._model.get_feature_importance(type=kind), fact("xgboost.named_measure", name=kind)

    def _predict(self, X: Rows, kind: str) -> np.ndarray:
        # The base class's call, since a ranker's takes no kind.
        return as_columns(extra("catboost").CatBoost.predict(self._model, self._pool(X), kind, thread_count=cores()))

    def _pool(self, X: Rows) -> Any:
        categories, texts = self._model.get_cat_feature_indices(), self._model.get_text_feature_indices()
        if isinstance(X, pd.DataFrame):
            X = X.copy(deep=False)
            for place in categories:
                X.isetitem(place, _as_category(X.iloc[:, place]))
        return extra("catboost").Pool(X, cat_features=categories, text_features=texts, thread_count=cores())


def _as_category(column: pd.Series) -> pd.Series:
    """CatBoost takes only text and integers as levels."""
    is_whole = column.dtype.kind == "f" and (column % 1 == 0).all()
    return (column.astype(np.int64) if is_whole else column).astype(object)


adapt = CatBoost


def load(path: Path) -> Any:
    return extra("catboost").CatBoost().load_model(str(path))


def dumps(model: Any) -> tuple[bytes, str]:
    model = model.copy()
    for key in _STAMPS:
        model.get_metadata()[key] = ""
    with TemporaryDirectory() as folder:
        model.save_model(str(path := Path(folder, "model.cbm")))
        return path.read_bytes(), ".cbm"
