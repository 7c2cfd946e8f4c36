"""`featrank.tree_shap_interactions`: SHAP interaction values of a tree model, outside any study."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from featrank.errors import InputError
from featrank.facts import fact
from featrank.models.explain import column_order
from featrank.models.libraries import adapt
from featrank.models.libraries.xgboost import XGBoost
from featrank.models.protocol import Model, Rows
from featrank.models.settings import first_line
from featrank.trees.flat import from_booster
from featrank.trees.shap_pairs import MAX_DEPTH, depth_of, pair_values

# shap's values must add up to the model's output to within this share of its size, which covers float32's rounding.
_TOLERANCE = 1e-4


def tree_shap_interactions(model: Any, X: pd.DataFrame | np.ndarray) -> np.ndarray:
    """Exact path-dependent SHAP interaction values (Lundberg et al. 2020) of a fitted tree `model`.

    Each row gets a symmetric matrix. A pair's interaction is split evenly between its two cells, and the diagonal
    holds the main effects, so that a line of the matrix adds up to that feature's SHAP value.

    XGBoost models are explained by table look-up, many times faster than `shap.TreeExplainer`. Very deep trees and
    other kinds of model are passed to their library, or to shap, whose values are checked to add up to the model's
    output. A model that stopped early is explained up to its best round.

    Returns an array (rows, features, features), or (rows, features, features, classes) where the model has several
    outputs. The features are in the order of `X`'s columns, which are matched by name where the model has names.
    """
    X = X if isinstance(X, pd.DataFrame) else np.asarray(X)
    if X.ndim != 2 or not len(X):
        raise InputError(fact("models.no_rows", shape=str(X.shape)))
    adapter = adapt(model)
    order = column_order(adapter, X)
    X = X if order is None else X.iloc[:, order]  # type: ignore[union-attr]
    try:
        values = _of_xgboost(adapter, X) if isinstance(adapter, XGBoost) else _by_shap(model, adapter, X)
    except InputError:
        raise
    except MemoryError:
        raise InputError(fact("effects.too_many_pairs", rows=len(X), features=X.shape[1])) from None
    except Exception as error:  # shap raises plain exceptions, and the model is the user's code
        raise InputError(fact("effects.no_pair_values", kind=adapter.name, cause=first_line(error))) from None
    if order is not None:
        back = np.argsort(order)
        values = values[:, back[:, None], back]
    return values[0].T if len(values) == 1 else values.T


def _of_xgboost(model: XGBoost, X: Rows) -> np.ndarray:
    trees = from_booster(model.booster)
    if trees and depth_of(trees) <= MAX_DEPTH:
        return pair_values(trees, model.encoded(X))
    values = model.booster.predict(model.matrix(X), pred_interactions=True, strict_shape=True, validate_features=False)
    return values[:, :, :-1, :-1].transpose(1, 2, 3, 0)


def _by_shap(model: Any, adapter: Model, X: Rows) -> np.ndarray:
    import shap  # takes seconds, so only when it is needed

    with warnings.catch_warnings(action="ignore"):
        explainer = shap.TreeExplainer(getattr(model, "best_estimator_", model))
        found, margins = explainer.shap_interaction_values(X), adapter.margins(X)
    values = np.stack(found, axis=-1) if isinstance(found, list) else found.reshape(*found.shape[:3], -1)
    # With two classes, the model's margin is that of the second.
    sums = (values.sum(axis=(1, 2)) + explainer.expected_value)[:, -margins.shape[1] :]
    if not np.allclose(sums, margins, rtol=0, atol=_TOLERANCE * np.abs(margins).max()):
        raise InputError(fact("effects.pairs_do_not_add_up", kind=adapter.name))
    return values.T
