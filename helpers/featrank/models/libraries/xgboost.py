"""XGBoost's boosters and estimators."""

import json
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import xgboost
from scipy import sparse, special

from featrank.errors import InputError
from featrank.facts import Fact, fact
from featrank.models.levels import as_levels, as_numbers
from featrank.models.protocol import Explainer, Model, Rows, contributions
from featrank.trees.flat import from_booster
from featrank.trees.shap import TreeShap

SIGNATURE = b"{"
# What these predict is a score, and no mean or probability.
_SCORES = ("rank:", "survival:cox", "binary:hinge")


class XGBoost(Model):
    def __init__(self, model: Any, *, on_gpu: bool = False, is_built_in: bool = False) -> None:
        """`is_built_in` vouches that the objective is one of XGBoost's own."""
        if isinstance(model, xgboost.XGBModel) and not model.__sklearn_is_fitted__():
            raise InputError(fact("models.not_fitted"))
        self._model, self._on_gpu = model, on_gpu
        self._whole = whole = model if isinstance(model, xgboost.Booster) else model.get_booster()
        learner = json.loads(whole.save_config())["learner"]
        self._objective, start = learner["objective"]["name"], learner["learner_model_param"]
        self._is_linear = learner["gradient_booster"]["name"] == "gblinear"
        # A booster does not record that its objective was a function. But then XGBoost keeps its default's name,
        # and leaves the intercept, which it would have estimated, at 0.5.
        unestimated = start["boost_from_average"] == "1" and np.all(np.equal(json.loads(start["base_score"]), 0.5))
        is_custom = (unestimated and not is_built_in) if model is whole else callable(model.objective)
        self._is_score = self._objective.startswith(_SCORES) or (is_custom and self._objective == "reg:squarederror")
        self.is_hazard = self._objective == "survival:cox"
        self.name, self.width = type(model).__name__, whole.num_features()
        self.inputs = None if whole.feature_names is None else list(whole.feature_names)
        if not self._is_score and self._objective != "reg:logistic":
            self.is_classifier = self._objective.startswith(("binary:", "multi:"))
        self._rounds = 0 if self._is_linear else int(whole.attr("best_iteration") or -1) + 1
        self._levels: dict[int, pd.Index] = {}

    @cached_property
    def booster(self) -> xgboost.Booster:
        """The trees up to the best round. They take `encoded` rows."""
        return self._whole[: self._rounds] if self._rounds else self._whole

    def margins(self, X: Rows) -> np.ndarray:
        return self._predict(X, output_margin=True).astype(float)

    def predictions(self, X: Rows) -> np.ndarray | None:
        if self._objective == "binary:logitraw":
            return special.expit(self.margins(X))
        if self._objective == "multi:softmax":
            return special.softmax(self.margins(X), axis=1)
        return None if self._is_score else self._predict(X).astype(float)

    def explainers(self, X: Rows) -> Iterator[Explainer]:
        engine = fact("shap.on_gpu") if self._on_gpu else fact("shap.library", library="XGBoost")
        if self._on_gpu:
            self._whole.set_param("device", "cuda")
        own = contributions(engine, lambda X: self._predict(X, pred_contribs=True), X, None)
        if not self._on_gpu and (trees := from_booster(self.booster)):
            ours = TreeShap(trees)
            yield Explainer(ours.engine, lambda X: ours.explain(self.encoded(X)), own.base)
        yield own

    def importances(self, X: Rows) -> tuple[np.ndarray, Fact] | None:
        if self._is_linear or self._has_vector_leaves:
            return None
        kind = getattr(self._model, "importance_type", None) or "gain"
        measure = fact("xgboost.mean_gain") if kind == "gain" else fact("xgboost.named_measure", name=kind)
        return self.measure(kind), measure

    def measure(self, kind: str) -> np.ndarray:
        """One of XGBoost's importance types for every input."""
        scores = self._whole.get_score(importance_type=kind)
        names = self.inputs or [f"f{position}" for position in range(self._whole.num_features())]
        return np.array([np.sum(scores.get(name, 0.0)) for name in names])

    @property
    def _has_vector_leaves(self) -> bool:
        return b'"size_leaf_vector":"1"' not in self._whole[:1].save_raw("json")

    def _predict(self, X: Rows, **kind: bool) -> np.ndarray:
        rounds = (0, self._rounds)
        return self._whole.predict(
            self.matrix(X), iteration_range=rounds, strict_shape=True, validate_features=False, **kind
        )

    def matrix(self, X: Rows) -> xgboost.DMatrix:
        """The rows as XGBoost itself reads them."""
        if isinstance(X, pd.DataFrame):
            return xgboost.DMatrix(self._as_trained(X), missing=self._missing, enable_categorical=True)
        types = self._whole.feature_types
        return xgboost.DMatrix(self.encoded(X), feature_types=types, enable_categorical=True)

    def encoded(self, X: Rows) -> np.ndarray:
        """The rows as float32, with categories coded as they were in training."""
        if isinstance(X, pd.DataFrame):
            columns = (column for _, column in self._as_trained(X).items())
            codes = [c.cat.codes.where(c.notna()) if isinstance(c.dtype, pd.CategoricalDtype) else c for c in columns]
            X = np.array(codes, np.float32).T
        elif sparse.issparse(X):  # whose holes XGBoost reads as missing
            cells, X = X.tocoo(), np.full(X.shape, np.nan, np.float32)
            X[cells.row, cells.col] = cells.data
        X = np.asarray(X, np.float32)
        return X if np.isnan(self._missing) else np.where(self._missing == X, np.float32(np.nan), X)

    @property
    def _missing(self) -> float:
        missing = getattr(self._model, "missing", None)
        return np.nan if missing is None else missing

    def _as_trained(self, X: pd.DataFrame) -> pd.DataFrame:
        types = self._whole.feature_types

        def column(place: int, values: pd.Series) -> pd.Series:
            if place in self._stored:
                return as_levels(values, self._trained_levels(place, values))
            # A booster that kept no levels goes by the codes.
            by_code = types and types[place] == "c" and isinstance(values.dtype, pd.CategoricalDtype)
            return values if by_code else as_numbers(values)

        return pd.DataFrame({place: column(place, values) for place, (_, values) in enumerate(X.items())}, copy=False)

    @cached_property
    def _stored(self) -> dict[int, pa.Array]:
        """The levels that the booster kept of each category."""
        if "c" not in (self._whole.feature_types or []):
            return {}
        kept = self._whole.get_categories(export_to_arrow=True).to_arrow() or []
        return {place: levels for place, (_, levels) in enumerate(kept) if levels is not None}

    def _trained_levels(self, place: int, column: pd.Series) -> pd.Index:
        if place not in self._levels:
            stored, table = self._stored[place], self.table_levels[place] if self.table_levels else []
            is_text = pa.types.is_string(stored.type)
            levels = _names(stored.view(pa.binary()).to_pylist(), column, table) if is_text else stored.to_numpy()
            self._levels[place] = pd.Index(levels)
        return self._levels[place]


def _names(stored: list[bytes], column: pd.Series, in_table: list[str]) -> list[str]:
    """The levels of training, in order.

    XGBoost cuts the names out of their joined UTF-8 at offsets that count characters, which garbles all that follow
    an accent or a Chinese character. So the user's levels are tried, for an order that garbles to the same.
    """
    if all(name.isascii() for name in stored):
        return [name.decode() for name in stored]
    present = sorted(map(str, column.dropna().unique()))
    for names in (list(map(str, column.astype("category").cat.categories)), present, sorted(in_table)):
        joined, ends = "".join(names).encode(), accumulate(map(len, names), initial=0)
        if [joined[start:end] for start, end in pairwise(ends)] == stored:
            return names
    if {name.encode() for name in present} <= set(stored):
        return [name.decode(errors="backslashreplace") for name in stored]
    raise InputError(fact("models.lost_levels", column=str(column.name), count=len(stored)))


adapt = XGBoost


def load(path: Path) -> xgboost.Booster:
    return xgboost.Booster(model_file=bytearray(path.read_bytes()))


def dumps(model: Any) -> tuple[bytes, str] | None:
    """An estimator has settings that its booster lacks, so it is saved whole unless that would mean saving code."""
    if isinstance(model, xgboost.XGBModel):
        return dumps(model.get_booster()) if callable(model.objective) or callable(model.eval_metric) else None
    return bytes(model.save_raw("ubj")), ".ubj"
