"""`featrank.tree_shap`: SHAP values of a tree model, outside any study."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from featrank.data.dataset import even_sample
from featrank.errors import Caution, InputError, unknown
from featrank.facts import Fact, fact
from featrank.models.estimate import BACKGROUND_ROWS, estimating_explainer
from featrank.models.guard import exact_explainer, telling_rows
from featrank.models.libraries import adapt
from featrank.models.protocol import Explainer, Model, Rows, take
from featrank.models.settings import first_line
from featrank.trees.shap_tables import ShapTables

# Rows are explained this many values at a time, so that a mean over them needs little memory.
_CHUNK_VALUES = 8_000_000
# The rows to check are sought among this many, so that the check costs next to nothing on a large table.
_SEARCHED_ROWS = 20_000


def chunks(rows: int, width: int) -> list[slice]:
    size = ShapTables.block_rows * max(1, _CHUNK_VALUES // width // ShapTables.block_rows // 4 * 4)
    return [slice(start, start + size) for start in range(0, rows, size)]


def tree_shap(model: Any, X: pd.DataFrame | np.ndarray) -> np.ndarray:
    """Exact path-dependent SHAP values (Lundberg et al. 2020) of a fitted tree `model`.

    XGBoost, LightGBM and scikit-learn's forests are explained by featrank's own kernels, at any depth and in float32.
    Other kinds of model are passed to their library, or to shap. A model that stopped early is explained up to its
    best round. The values are checked to add up to the model's output. Where no exact ones do, they are estimated
    against a sample of `X`, with a warning.

    Returns an array (rows, features), or (rows, features, classes) where the model has several outputs.
    The features are in the order of `X`'s columns, which are matched by name where the model has names.
    """
    X = X if isinstance(X, pd.DataFrame) else np.asarray(X)
    if X.ndim != 2 or not len(X):
        raise InputError(fact("models.no_rows", shape=str(X.shape)))
    adapter = adapt(model)
    order = column_order(adapter, X)
    X = X if order is None else X.iloc[:, order]  # type: ignore[union-attr]
    explainer, shap = _explainer(adapter, X), None
    for chunk in chunks(*X.shape):
        values = explainer.explain(take(X, chunk))
        if shap is None:
            shap = np.empty((*values.shape[:2], len(X)), values.dtype)
        shap[:, slice(None) if order is None else order, chunk] = values
    assert shap is not None
    return shap[0].T if len(shap) == 1 else shap.T


def _explainer(model: Model, X: Rows) -> Explainer:
    def margins(X: Rows) -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):
            return model.margins(X)

    # A category's levels may be anywhere.
    is_numbers = not isinstance(X, pd.DataFrame) or all(dtype.kind in "biuf" for dtype in X.dtypes)
    searched = take(X, slice(None, None, len(X) // _SEARCHED_ROWS + 1)) if is_numbers else X
    telling = take(searched, telling_rows(searched))
    try:
        margins(telling)
    except InputError:
        raise
    except Exception as error:  # the model is the user's code, and may raise anything
        raise InputError(fact("models.cannot_predict", cause=first_line(error))) from None
    with warnings.catch_warnings(action="ignore"):
        found = exact_explainer(model, telling)
    if not isinstance(found, Fact):
        return found
    if found.kind == "shap.not_trees":
        raise InputError(fact("models.not_trees", kind=model.name))
    if len(X) < BACKGROUND_ROWS:
        raise InputError(fact("models.too_few_to_estimate", why=found, rows=BACKGROUND_ROWS))
    warnings.warn(Caution(fact("models.estimated", why=found)), stacklevel=3)
    return estimating_explainer(margins, take(X, even_sample(len(X), BACKGROUND_ROWS, 0)), found)


def column_order(model: Model, X: pd.DataFrame | np.ndarray) -> list[int] | None:
    """Where each of the model's inputs is in `X`; None if they are in order already."""
    if model.width not in (None, X.shape[1]):
        raise InputError(fact("models.other_width", inputs=model.width, columns=X.shape[1]))
    if model.inputs is None or not isinstance(X, pd.DataFrame):
        return None
    # LightGBM keeps names with underscores for spaces.
    positions = {str(name).replace(" ", "_"): place for place, name in enumerate(X.columns)}
    positions |= {str(name): place for place, name in enumerate(X.columns)}
    for name in (name for name in model.inputs if name not in positions):
        raise unknown("column", name, map(str, X.columns), fix=fact("models.fitted_with"))
    order = [positions[name] for name in model.inputs]
    return None if order == list(range(len(order))) else order
