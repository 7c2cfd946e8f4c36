"""SHAP values of a tree model: by table look-up where that works, else by the library."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xgboost

from featrank.errors import InputError, unknown
from featrank.trees.flat import from_booster
from featrank.trees.shap_tables import BLOCK_ROWS, tabulate

# Rows are explained this many values at a time, so that a mean over them needs little memory.
_CHUNK_VALUES = 8_000_000


@dataclass(frozen=True)
class Explainer:
    engine: str  # how the values are computed, for the report
    explain: Callable[[Any], np.ndarray]  # rows → (outputs, features, rows)
    margins: Callable[[Any], np.ndarray]  # rows → (rows, outputs)
    most_rows: int | None = None  # for engines too slow for a large table
    unit: str = "margin"


def chunks(rows: int, width: int) -> list[slice]:
    size = BLOCK_ROWS * max(1, _CHUNK_VALUES // width // BLOCK_ROWS // 4 * 4)
    return [slice(start, start + size) for start in range(0, rows, size)]


def tree_shap(model: Any, X: pd.DataFrame | np.ndarray) -> np.ndarray:
    """Exact path-dependent SHAP values (Lundberg et al. 2020) of a fitted tree model.

    XGBoost models are explained by table look-up, many times faster than `shap.TreeExplainer`. Very deep
    trees and other kinds of model are passed to shap. A model that stopped early is explained up to its
    best round.

    Returns an array (rows, features), or (rows, features, classes) where the model has several outputs.
    The features are in the order of `X`'s columns, which are matched by name where the model has names.
    """
    X = X if isinstance(X, pd.DataFrame) else np.asarray(X)
    if X.ndim != 2 or not len(X):
        raise InputError(f"`X` must have rows and columns, and has the shape {X.shape}.")
    order = column_order(model, X)
    rows = X.iloc if isinstance(X, pd.DataFrame) else X
    explainer = tree_explainer(model)
    shap = None
    for chunk in chunks(*X.shape):
        values = explainer.explain(rows[chunk] if order is None else rows[chunk, order])
        if shap is None:
            shap = np.empty((*values.shape[:2], len(X)), values.dtype)
        shap[:, slice(None) if order is None else order, chunk] = values
    assert shap is not None
    return shap[0].T if len(shap) == 1 else shap.T


def input_names(model: Any) -> list[str] | None:
    """The column names that a model was fitted with, if it had any."""
    if isinstance(model, xgboost.Booster):
        return None if model.feature_names is None else list(model.feature_names)
    if type(model).__module__.startswith("lightgbm"):
        names = getattr(model, "booster_", model).feature_name()
        return None if names == [f"Column_{position}" for position in range(len(names))] else names
    return [str(name) for name in model.feature_names_in_] if hasattr(model, "feature_names_in_") else None


def input_count(model: Any) -> int | None:
    if isinstance(model, xgboost.Booster):
        return model.num_features()
    return model.num_feature() if hasattr(model, "num_feature") else getattr(model, "n_features_in_", None)


def column_order(model: Any, X: pd.DataFrame | np.ndarray) -> list[int] | None:
    """Where each of the model's inputs is in `X`; None if they are in order already."""
    if input_count(model) not in (None, X.shape[1]):
        raise InputError(f"The model was fitted on {input_count(model)} features, and `X` has {X.shape[1]}.")
    names = input_names(model)
    if names is None or not isinstance(X, pd.DataFrame):
        return None
    # LightGBM keeps names with underscores for spaces.
    positions = {str(name).replace(" ", "_"): place for place, name in enumerate(X.columns)}
    positions |= {str(name): place for place, name in enumerate(X.columns)}
    for name in (name for name in names if name not in positions):
        raise unknown("column", name, map(str, X.columns), fix="The model was fitted with it.")
    order = [positions[name] for name in names]
    return None if order == list(range(len(order))) else order


def tree_explainer(model: Any, *, on_gpu: bool = False) -> Explainer:
    if isinstance(model, xgboost.Booster | xgboost.XGBModel):
        return _xgboost_explainer(model, on_gpu)
    import shap  # takes seconds, so only when it is needed

    try:
        library = shap.TreeExplainer(model)
    except (ValueError, AttributeError) as error:
        raise InputError(f"A {type(model).__name__} is not a fitted tree model that shap can explain.") from error

    def explain(X: Any) -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):  # of a change in the shape that LightGBM's values have
            values = np.asarray(library.shap_values(X, check_additivity=False))
        return np.atleast_3d(values).T

    return Explainer("shap's TreeExplainer", explain, lambda X: explain(X).sum(axis=1).T + library.expected_value)


def _xgboost_explainer(model: Any, on_gpu: bool) -> Explainer:
    try:
        booster = model if isinstance(model, xgboost.Booster) else model.get_booster()
    except ValueError:
        raise InputError("The model is not fitted. Fit it first.") from None
    encode = _encoder(booster, getattr(model, "missing", np.nan))
    if (best := booster.attr("best_iteration")) is not None:
        booster = booster[: int(best) + 1]

    def predict(X: Any, **kind: bool) -> np.ndarray:
        rows = xgboost.DMatrix(encode(X), feature_types=booster.feature_types, enable_categorical=True)
        return booster.predict(rows, strict_shape=True, validate_features=False, **kind)

    def margins(X: Any) -> np.ndarray:
        return predict(X, output_margin=True)

    if on_gpu:
        booster.set_param("device", "cuda")
    elif (trees := from_booster(booster)) and (tables := tabulate(trees)):
        return Explainer("featrank's look-up tables", lambda X: tables.explain(encode(X)), margins)
    # This is the routine that shap's TreeExplainer calls for an XGBoost model.
    engine = "XGBoost's TreeSHAP, " + (
        "on the GPU" if on_gpu else "as shap uses it, since these trees do not fit featrank's tables"
    )
    return Explainer(engine, lambda X: predict(X, pred_contribs=True)[:, :, :-1].transpose(1, 2, 0), margins)


def _encoder(booster: xgboost.Booster, missing: float | None) -> Callable[[Any], np.ndarray]:
    """A function that gives rows as float32, with categories coded as they were in training."""
    categories = (
        booster.get_categories(export_to_arrow=True).to_arrow() if "c" in (booster.feature_types or []) else None
    )
    levels = {
        place: pd.Index(known.to_pylist()) for place, (_, known) in enumerate(categories or []) if known is not None
    }

    def coded(place: int, column: pd.Series) -> np.ndarray:
        if place in levels:
            codes = levels[place].get_indexer(column.astype(object))
        elif isinstance(column.dtype, pd.CategoricalDtype):
            codes = column.cat.codes.to_numpy()
        else:
            try:
                return column.to_numpy(np.float32, na_value=np.nan)
            except (ValueError, TypeError):
                raise InputError(f"The model takes “{column.name}” as a number, and it holds other values.") from None
        return np.where(codes < 0, np.nan, codes)

    def encode(X: Any) -> np.ndarray:
        if isinstance(X, pd.DataFrame):
            X = np.array([coded(place, column) for place, (_, column) in enumerate(X.items())], np.float32).T
        X = np.asarray(X, np.float32)
        return X if missing is None or np.isnan(missing) else np.where(missing == X, np.float32(np.nan), X)

    return encode
