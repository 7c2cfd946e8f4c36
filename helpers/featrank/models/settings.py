"""Checking `xgboost_params` and `forest_params` before any stage, by a small trial of the very fit that stages run."""

import json
import warnings
from dataclasses import replace

import numpy as np

from featrank.data.dataset import Dataset, even_sample
from featrank.errors import InputError, unknown
from featrank.facts import fact
from featrank.models.xgboost_settings import OBJECTIVES, wants_gpu
from featrank.params.model import DEFAULT_FOREST, DEFAULT_XGBOOST, Params

# XGBoost takes these besides the arguments of its scikit-learn classes.
_NATIVE_KEYS = (
    *("alpha", "lambda", "min_split_loss", "seed", "nthread", "huber_slope", "tweedie_variance_power"),
    *("quantile_alpha", "rate_drop", "skip_drop", "one_drop", "sample_type", "normalize_type"),
)
# These belong to the data or to the classes, which featrank handles itself.
_RESERVED_KEYS = ("missing", "feature_types", "callbacks", "feature_weights", "importance_type")
_TRIAL_ROWS = 100
_TRIAL_TREES = 2


def check_xgboost(params: Params, data: Dataset) -> None:
    given = params.xgboost_params
    if given == DEFAULT_XGBOOST:
        return
    import xgboost  # slow to import, so only when there is something to check

    from featrank.models.boosting import fit_boosted, predicted_margins

    known = [key for key in (*xgboost.XGBRegressor().get_params(), *_NATIVE_KEYS) if key not in _RESERVED_KEYS]
    for key in given.keys() - set(known):
        raise unknown("usable key", key, known, key="xgboost_params")
    _refuse_unreadable(given, data)
    rows, short = _trial_rows(data), given | {"n_estimators": _TRIAL_TREES}
    # Early stopping holds rows out, which may be the very ones that the objective refuses.
    trials = [short | {"early_stopping_rounds": None}, *[short] * bool(given.get("early_stopping_rounds"))]
    try:
        with warnings.catch_warnings(action="ignore"):
            for trial in trials:
                booster = fit_boosted(rows, params.model_copy(update={"xgboost_params": trial})).booster
            outputs = predicted_margins(booster, rows, rows.X, (0, 1)).shape[1]
            on_cpu = wants_gpu(params) and _falls_back_to_cpu(given["device"])
    except InputError:
        raise
    except (TypeError, ValueError) as error:  # XGBoost's own errors are ValueErrors
        raise InputError(fact("settings.xgboost_refuses", cause=first_line(error))) from None
    if outputs != data.objective.outputs:
        raise InputError(fact("settings.several_quantiles"))
    if on_cpu:
        raise InputError(fact("settings.no_gpu", device=given["device"]))


def _refuse_unreadable(given: dict, data: Dataset) -> None:
    """Settings whose model the stages could not read, or that XGBoost would refuse in words that name no fix."""
    for key in ("n_estimators", "early_stopping_rounds"):
        if given.get(key) is not None and not (type(given[key]) is int and given[key] > 0):
            raise InputError(fact("settings.whole_number", key=key))
    task = data.objective.task
    if given.get("objective") not in (None, *OBJECTIVES[task]):
        raise unknown(f"{task} objective", given["objective"], OBJECTIVES[task])
    if given.get("booster") == "gblinear":
        raise InputError(fact("settings.linear"))
    if given.get("multi_strategy") == "multi_output_tree":
        raise InputError(fact("settings.vector_leaves"))
    categories = [feature.name for feature in data.features if len(feature.levels) > 2]
    if given.get("tree_method") == "exact" and categories:
        raise InputError(fact("settings.exact_with_categories", features=categories))


def _falls_back_to_cpu(device: str) -> bool:
    """Without a GPU, XGBoost only warns, and goes on slowly."""
    import xgboost

    booster = xgboost.train({"device": device}, xgboost.DMatrix(np.eye(2), label=[0, 1]), 1)
    return bool(json.loads(booster.save_config())["learner"]["generic_param"]["device"] == "cpu")


def check_forest(params: Params, data: Dataset) -> None:
    given = params.forest_params
    if given == DEFAULT_FOREST:
        return
    from featrank.models.forest import fitted_forest, forest_kind

    known = forest_kind(data)().get_params()
    for key in given.keys() - known.keys():
        raise unknown("key", key, known, key="forest_params")
    if not given.get("bootstrap", True):
        raise InputError(fact("settings.no_bootstrap"))
    trees = given["n_estimators"]
    short = given | {"n_estimators": min(trees, _TRIAL_TREES) if isinstance(trees, int) else trees}
    try:
        with warnings.catch_warnings(action="ignore"):
            fitted_forest(_trial_rows(data), params.model_copy(update={"forest_params": short}))
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(fact("settings.sklearn_refuses", cause=first_line(error))) from None


def _trial_rows(data: Dataset) -> Dataset:
    """A few rows with what a library may refuse: the target's extremes, each class, and a gap."""
    awkward = [data.y.argmin(), data.y.argmax(), *(np.argmax(data.y == k) for k in range(len(data.target.classes)))]
    awkward += [gaps.argmax() for column in data.X.T if (gaps := np.isnan(column)).any()][:1]
    rows = np.union1d(even_sample(len(data), _TRIAL_ROWS, 0), awkward)
    return replace(data.take(rows), time=None, group=None, fold=None, gap=0)


def first_line(error: Exception) -> str:
    """A library's complaint, without the stack trace that some append."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
