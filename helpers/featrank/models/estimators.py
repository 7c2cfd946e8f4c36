"""The key `estimator`: an unfitted model of the user's choice, which scores sets of features."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from featrank.data.dataset import Dataset
from featrank.design.partitions import Split
from featrank.errors import InputError
from featrank.facts import fact
from featrank.models.model_files import load_model
from featrank.models.score import baseline_margins
from featrank.params.model import ESTIMATORS

# Each level is a column, so a category's rarer ones share the zeros.
_MOST_LEVELS = 50


def estimator_for(given: Any, data: Dataset, seed: int) -> Any:
    """From a name, the cache's copy of an object, or the object."""
    if isinstance(given, str):
        given = _named(given, data, seed) if given in ESTIMATORS else load_model(Path(given))
    needed = ["fit", "get_params", "predict_proba" if data.target.classes else "predict"]
    if isinstance(given, type) or not all(hasattr(given, method) for method in needed):
        raise InputError(fact("selection.unfit_estimator", given=f"{given!r:.60}", methods=needed))
    return given


def _named(name: str, data: Dataset, seed: int) -> Any:
    has_classes = bool(data.target.classes)
    if name == "logistic" and not has_classes:
        raise InputError(fact("selection.logistic_needs_classes", target=data.target.name))
    if name in ("linear", "logistic"):
        from sklearn.linear_model import LogisticRegression, Ridge

        return LogisticRegression(max_iter=1000) if has_classes else Ridge()
    if name == "forest":
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        return (RandomForestClassifier if has_classes else RandomForestRegressor)(min_samples_leaf=5, random_state=seed)
    if name == "xgboost":
        from xgboost import XGBClassifier, XGBRegressor

        kind: Any = XGBClassifier if has_classes else XGBRegressor
        return kind(n_estimators=100, learning_rate=0.1, max_depth=4, n_jobs=1, random_state=seed)
    try:
        from lightgbm import LGBMClassifier, LGBMRegressor
    except ImportError:
        raise InputError(fact("selection.no_lightgbm")) from None
    return (LGBMClassifier if has_classes else LGBMRegressor)(n_jobs=1, random_state=seed, verbose=-1)


def held_out_margins(estimator: Any, data: Dataset, split: Split) -> np.ndarray:
    """A pipeline prepares its own columns, so it gets them by name, as they were read."""
    y = data.y[split.train]
    if not data.features or not np.ptp(y):
        return baseline_margins(data, split.train, len(split.test))
    is_pipeline = isinstance(estimator, Pipeline)
    X = data.frame()[data.names] if is_pipeline else pd.DataFrame(_numbers(data, split.train))
    known, held = (X.iloc[rows] if is_pipeline else X.to_numpy()[rows] for rows in (split.train, split.test))
    key = f"{estimator.steps[-1][0]}__sample_weight" if is_pipeline else "sample_weight"
    weights = {} if data.weight is None else {key: data.weight[split.train]}
    present, classes = np.unique(y.astype(int), return_inverse=True) if data.target.classes else (None, y)
    try:
        model = clone(estimator).fit(known, classes, **weights)
        if present is None:
            return data.objective.margins(np.asarray(model.predict(held), float))
        chances = np.zeros((len(held), len(data.target.classes)))
        chances[:, present] = model.predict_proba(held)
    except Exception as error:  # the estimator is the user's code, and may raise anything
        raise InputError(fact("selection.estimator_failed", names=data.names, cause=f"{error!s:.300}")) from error
    return data.objective.margins(chances)


def _numbers(data: Dataset, train: np.ndarray) -> np.ndarray:
    """What any estimator takes: a column for each level, and standardised numbers with a flag for each kind of gap."""
    columns = []
    for j, feature in enumerate(data.features):
        values, amounts = data.X[:, j], data.amounts(j).astype(float)
        if feature.levels or feature.as_levels:
            marks = pd.Series(values[train]).value_counts().index[:_MOST_LEVELS].tolist()
        else:
            marks, known = feature.codes, pd.Series(amounts[train])
            columns.append(np.nan_to_num((amounts - known.mean()) / (known.std() or 1)))
        columns += [values == mark for mark in marks] + [np.isnan(values)] * bool(np.isnan(values[train]).any())
    return np.column_stack(columns).astype(float)
