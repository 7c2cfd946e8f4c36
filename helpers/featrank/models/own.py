"""The user's own fitted model, behind the few calls that the methods make."""

import json
import warnings
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xgboost
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from featrank.data.dataset import Dataset, even_sample
from featrank.data.target import class_meaning
from featrank.design.partitions import Split
from featrank.errors import InputError
from featrank.models.explain import input_count, input_names
from featrank.models.score import Score, score
from featrank.words import listed

# Enough rows to measure how much a linear model's inputs vary.
_SPREAD_ROWS = 2000


def check_fitted(model: Any) -> Any:
    """Return the model to explain: a search's best estimator, or the model itself."""
    model = getattr(model, "best_estimator_", model)
    if not hasattr(model, "predict"):
        raise InputError(f"`model` is a {type(model).__name__}. Give a fitted XGBoost, LightGBM or scikit-learn model.")
    if hasattr(model, "fit"):
        try:
            check_is_fitted(model)
        except NotFittedError:
            raise InputError("`model` is not fitted. Fit it first.") from None
    return model


class OwnModel:
    def __init__(self, model: Any, data: Dataset) -> None:
        self.model, self.data = model, data
        self.final = model[-1] if isinstance(model, Pipeline) else model
        self.name = type(self.final).__name__ + (" in a pipeline" if isinstance(model, Pipeline) else "")
        if input_count(model) not in (None, len(data.features)):
            raise InputError(
                f"The model has {input_count(model)} inputs and no names for them, and the table has "
                f"{len(data.features)} features. Fit it on a DataFrame, or set `features` to its columns."
            )
        self.class_columns = self._match_classes()
        try:
            self.margins(self.rows(data).iloc[:200])
        except InputError:
            raise
        except Exception as error:  # the model is the user's code, and may raise anything
            raise InputError(f"The model cannot predict this table's rows: {str(error).splitlines()[0]}") from None

    def rows(self, data: Dataset) -> pd.DataFrame:
        assert data.inputs is not None
        frame = data.inputs.reset_index(drop=True)
        if not type(self.model).__module__.startswith(("xgboost", "lightgbm")):
            return frame
        # Both libraries take words as pandas categories, and match the levels by name.
        booster = self.model.get_booster() if isinstance(self.model, xgboost.XGBModel) else self.model
        types = getattr(booster, "feature_types", None) or [None] * frame.shape[1]
        words = [name for name, kind in zip(frame, types, strict=True) if kind == "c" or frame[name].dtype.kind in "OT"]
        return frame.astype(dict.fromkeys(words, "category"))

    def _match_classes(self) -> list[int] | None:
        """The model's column for each of the target's classes."""
        classes, labels = self.data.target.classes, getattr(self.model, "classes_", None)
        is_classifier = labels is not None or self._objective.startswith(("binary", "multi"))
        if is_classifier != bool(classes):
            raise InputError(
                f"The model is a {'classifier' if is_classifier else 'regressor'}, and “{self.data.target.name}” is "
                f"read as a {self.data.target.task} target. Check `target` and `task`."
            )
        if not classes:
            return None
        known = [class_meaning(str(label)) for label in (range(len(classes)) if labels is None else labels)]
        wanted = [class_meaning(label) for label in classes]
        if sorted(known) == sorted(wanted):
            return [known.index(label) for label in wanted]
        if known == [class_meaning(str(code)) for code in range(len(classes))]:
            # Fitted on codes, which a label encoder gives in sorted order.
            ordered = sorted(classes, key=lambda label: (float(label) if label.isdigit() else 0, label))
            return [ordered.index(label) for label in classes]
        raise InputError(
            f"The model's classes are {listed(known if labels is None else labels)}, and the target's are "
            f"{listed(classes)}. Check `target`."
        )

    @property
    def _objective(self) -> str:
        if isinstance(self.model, xgboost.Booster):
            return str(json.loads(self.model.save_config())["learner"]["objective"]["name"])
        return str(self.model.dump_model(num_iteration=1)["objective"]) if hasattr(self.model, "dump_model") else ""

    def _as_fitted(self, rows: pd.DataFrame) -> Any:
        return rows if input_names(self.model) else rows.to_numpy()

    def margins(self, rows: pd.DataFrame) -> np.ndarray:
        """Predictions as featrank's margins, with the classes in the target's order."""
        X, model = self._as_fitted(rows), self.model
        with warnings.catch_warnings(action="ignore"):
            if isinstance(model, xgboost.Booster):
                predicted = model.inplace_predict(X, iteration_range=(0, int(model.attr("best_iteration") or -1) + 1))
            elif self.class_columns and hasattr(model, "classes_"):
                if not hasattr(model, "predict_proba"):
                    raise InputError(
                        "The model gives no probabilities. Wrap it in scikit-learn's CalibratedClassifierCV."
                    )
                predicted = model.predict_proba(X)
            else:
                predicted = model.predict(X)
        predicted = np.asarray(predicted, float)
        if self.class_columns:
            predicted = np.column_stack([1 - predicted, predicted]) if predicted.ndim == 1 else predicted
            predicted = predicted[:, self.class_columns]
        return self.data.objective.margins(predicted)

    def score(self, data: Dataset) -> Score:
        everything = np.arange(len(data))
        return score(data, [Split(everything, everything)], [self.margins(self.rows(data))], "supplied rows")

    def transformed(self, rows: pd.DataFrame) -> Any:
        X = self._as_fitted(rows)
        X = self.model[:-1].transform(X) if isinstance(self.model, Pipeline) and len(self.model) > 1 else X
        # XGBoost reads the holes of a sparse matrix as missing, and scikit-learn as zeros.
        if sparse.issparse(X):
            dense = X.toarray().astype(float)
            return np.where(dense == 0, np.nan, dense) if isinstance(self.final, xgboost.XGBModel) else dense
        return X

    @cached_property
    def sources(self) -> np.ndarray | None:
        """Which feature each of the last step's inputs comes from (features × inputs); None if some mix several."""
        if not isinstance(self.model, Pipeline):
            return np.eye(len(self.data.features), dtype=np.float32)
        everything = self.rows(self.data)
        # Each level takes part, so that a rare one's dummy is traced too.
        firsts = [everything[name].drop_duplicates().index[:1000] for name in everything]
        rows = everything.iloc[np.unique(np.concatenate([even_sample(len(everything), 200, 0), *firsts]))[:5000]]
        plain = pd.DataFrame(self.transformed(rows)).astype(object).fillna(np.inf).to_numpy()
        moved = []
        for name in rows:
            rolled = self.transformed(rows.assign(**{name: rows[name].array.take(np.roll(np.arange(len(rows)), 1))}))
            moved.append((pd.DataFrame(rolled).astype(object).fillna(np.inf).to_numpy() != plain).any(axis=0))
        return None if (np.sum(moved, axis=0) > 1).any() else np.array(moved, np.float32)

    def importances(self) -> tuple[np.ndarray, str] | None:
        """The model's own importances as shares, with what they measure; None if it has none for features."""
        final = self.final
        if isinstance(final, xgboost.Booster):
            own, measure = booster_measure(final, "gain"), "mean gain"
        elif hasattr(final, "feature_importance"):
            own, measure = final.feature_importance(), "number of splits"
        elif hasattr(final, "feature_importances_"):
            own, measure = final.feature_importances_, "`feature_importances_`"
        elif hasattr(final, "coef_"):
            inputs = np.asarray(self.transformed(self.rows(self.data.sample(_SPREAD_ROWS, 0))), float)
            own = np.abs(np.atleast_2d(final.coef_)).mean(axis=0) * inputs.std(axis=0)
            measure = "absolute coefficient times the input's standard deviation"
        else:
            return None
        if self.sources is None:
            return None
        summed = self.sources @ np.asarray(own, float)
        return summed / (summed.sum() or 1), measure


def booster_measure(booster: xgboost.Booster, kind: str) -> np.ndarray:
    """One of XGBoost's importance types for every feature, in order."""
    scores = booster.get_score(importance_type=kind)
    names = booster.feature_names or [f"f{position}" for position in range(booster.num_features())]
    return np.array([np.sum(scores.get(name, 0.0)) for name in names])
