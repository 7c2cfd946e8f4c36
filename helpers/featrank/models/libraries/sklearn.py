"""scikit-learn's estimators, and any other model that follows its conventions."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from featrank.errors import InputError
from featrank.facts import Fact, fact
from featrank.models.libraries import extra, maker, names
from featrank.models.pipeline import Piped
from featrank.models.protocol import LIBRARY_ROWS, Explainer, Model, Rows, as_columns
from featrank.trees.flat import from_sklearn, sklearn_rows, sklearn_trees
from featrank.trees.shap import TreeShap

SIGNATURE = b"PK"
# A skops file may hold these, and types of the libraries that have an adapter. Anything else could be its own code.
_TRUSTED_PREFIXES = (
    *("numpy.dtype", "scipy.sparse.", "collections.OrderedDict", "collections.defaultdict"),
    "functools.partial",  # HistGradientBoosting keeps one. The function in it is checked by itself.
)
# Under these losses the trees add up to the logarithm of the prediction.
_LOG_LOSSES = ("poisson", "gamma")


class Estimator(Model):
    def __init__(self, model: Any) -> None:
        if hasattr(model, "__sklearn_tags__") and hasattr(model, "fit"):
            try:
                check_is_fitted(model)
            except NotFittedError:
                raise InputError(fact("models.not_fitted")) from None
        self._model, self.name, self.width = model, type(model).__name__, getattr(model, "n_features_in_", None)
        self.inputs = [str(name) for name in model.feature_names_in_] if hasattr(model, "feature_names_in_") else None
        self.labels = list(model.classes_) if hasattr(model, "classes_") else None
        self.is_classifier = self.labels is not None or hasattr(model, "predict_proba")

    def margins(self, X: Rows) -> np.ndarray:
        if self.is_classifier and hasattr(self._model, "decision_function"):
            return as_columns(self._model.decision_function(X))
        predictions = self.predictions(X)
        return np.log(predictions) if getattr(self._model, "loss", None) in _LOG_LOSSES else predictions

    def predictions(self, X: Rows) -> np.ndarray:
        if not self.is_classifier:
            return as_columns(self._model.predict(X))
        if not hasattr(self._model, "predict_proba"):
            raise InputError(fact("models.no_probabilities"))
        return as_columns(self._model.predict_proba(X))

    def explainers(self, X: Rows) -> Iterator[Explainer]:
        if trees := sklearn_trees(self._model):
            ours = TreeShap(from_sklearn(trees), 1 / len(trees))
            yield Explainer(ours.engine, lambda X: ours.explain(sklearn_rows(X)), ours.base, LIBRARY_ROWS)

        import shap  # takes seconds, so only when it is needed

        if np.any(getattr(self._model, "is_categorical_", None)):
            raise NotImplementedError("shap does not follow categorical splits, and gives no error")
        try:
            library = shap.TreeExplainer(self._model)
        except ValueError:  # no kind of trees that shap knows
            return

        def explain(X: Rows) -> np.ndarray:
            with warnings.catch_warnings(action="ignore"):
                return np.atleast_3d(library.shap_values(sklearn_rows(X), check_additivity=False)).T

        yield Explainer(fact("shap.tree_explainer"), explain, np.ravel(library.expected_value), LIBRARY_ROWS)

    def importances(self, X: Rows) -> tuple[np.ndarray, Fact] | None:
        if hasattr(self._model, "feature_importances_"):
            return self._model.feature_importances_, fact("xgboost.named_measure", name="feature_importances_")
        if not hasattr(self._model, "coef_"):
            return None
        spread = np.asarray(X.toarray() if sparse.issparse(X) else X, float).std(axis=0)
        return np.abs(np.atleast_2d(self._model.coef_)).mean(axis=0) * spread, fact("xgboost.coefficients")


def adapt(model: Any) -> Model:
    return Piped(model) if isinstance(model, Pipeline) and maker(model) in names() else Estimator(model)


def load(path: Path) -> Any:
    skops = extra("skops.io")
    try:
        types = skops.get_untrusted_types(file=path)
    except (KeyError, ValueError):
        raise InputError(fact("models.not_skops", file=path.name)) from None
    _check_types(types, path.name)
    return skops.load(path, trusted=types)


def as_skops(model: Any) -> tuple[bytes, str]:
    """The content and the suffix of a file that `load` opens. Raises if there can be none."""
    skops = extra("skops.io")
    content = skops.dumps(model)
    _check_types(types := skops.get_untrusted_types(data=content), type(model).__name__)
    skops.loads(content, trusted=types)
    return content, ".skops"


def _check_types(types: list[str], file: str) -> None:
    trusted = (*_TRUSTED_PREFIXES, *(f"{name}." for name in names()))
    if foreign := [name for name in types if not name.startswith(trusted)]:
        raise InputError(fact("models.foreign_types", file=file, types=foreign))
