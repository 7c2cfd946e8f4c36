"""Checking `xgboost_params` and `forest_params` before anything is fitted."""

import json
import warnings
from typing import Any

from featrank.data.dataset import Dataset
from featrank.errors import InputError, unknown
from featrank.params.model import DEFAULT_FOREST, DEFAULT_XGBOOST, Params

# XGBoost takes these besides the arguments of its scikit-learn classes.
_NATIVE_KEYS = (
    *("alpha", "lambda", "min_split_loss", "seed", "nthread", "huber_slope", "tweedie_variance_power"),
    *("quantile_alpha", "rate_drop", "skip_drop", "one_drop", "sample_type", "normalize_type"),
)
# These belong to the data or to the classes, which featrank handles itself.
_RESERVED_KEYS = ("missing", "feature_types", "callbacks", "feature_weights", "importance_type")
# These need a target above 0, which standardising would spoil.
POSITIVE_OBJECTIVES = ("reg:squaredlogerror", "reg:gamma", "reg:tweedie", "count:poisson", "reg:logistic")
# The objectives that held-out scores can read. The first is the default.
_OBJECTIVES = {
    "regression": (
        "reg:squarederror",
        "reg:absoluteerror",
        "reg:pseudohubererror",
        "reg:quantileerror",
        *POSITIVE_OBJECTIVES,
    ),
    "binary": ("binary:logistic", "binary:logitraw"),
    "multiclass": ("multi:softprob", "multi:softmax"),
}


def default_objective(data: Dataset) -> str:
    return _OBJECTIVES[data.target.task][0]


def check_xgboost(params: Params, data: Dataset) -> None:
    given = params.xgboost_params
    if given == DEFAULT_XGBOOST:
        return
    import xgboost  # slow to import, so only when there is something to check

    known = [key for key in (*xgboost.XGBRegressor().get_params(), *_NATIVE_KEYS) if key not in _RESERVED_KEYS]
    for key in given.keys() - set(known):
        raise unknown("usable key", key, known, key="xgboost_params")
    for key in ("n_estimators", "early_stopping_rounds"):
        if given.get(key) is not None and not (isinstance(given[key], int) and given[key] > 0):
            raise InputError(f"`{key}` in `xgboost_params` must be a whole number above 0.")
    if given.get("objective", default_objective(data)) not in _OBJECTIVES[data.target.task]:
        raise unknown(f"{data.target.task} objective", given["objective"], _OBJECTIVES[data.target.task])
    if given.get("booster") == "gblinear":
        raise InputError("`booster: gblinear` has no trees to explain. Leave `booster` out of `xgboost_params`.")
    settings = with_positions(given, data)
    trial = {
        key: settings[key] for key in settings.keys() - {"n_estimators", "early_stopping_rounds", "enable_categorical"}
    }
    trial |= {"num_class": len(data.target.classes)} if data.target.task == "multiclass" else {}
    try:
        with warnings.catch_warnings(action="ignore"):
            rows = xgboost.DMatrix(data.X[:4], label=data.y[:4])
            config = json.loads(xgboost.train({"objective": default_objective(data)} | trial, rows, 1).save_config())
    except (xgboost.core.XGBoostError, TypeError, ValueError) as error:
        raise refused_by_xgboost(error) from None
    # Without a GPU, XGBoost only warns, and goes on slowly.
    if wants_gpu(params) and config["learner"]["generic_param"]["device"] == "cpu":
        raise InputError(
            f"`xgboost_params` asks for `device: {given['device']}`, and XGBoost finds no GPU that it can use. "
            "Leave `device` out to run on the CPU."
        )


def wants_gpu(params: Params) -> bool:
    return str(params.xgboost_params.get("device")).startswith(("cuda", "gpu"))


def refused_by_xgboost(error: Exception) -> InputError:
    cause = str(error).split("Stack trace")[0].strip().splitlines()[0].rpartition(".cc:")[2].lstrip("0123456789: ")
    return InputError(f"XGBoost refuses `xgboost_params`: {cause.rstrip('.')}.")


def with_positions(settings: dict[str, Any], data: Dataset) -> dict[str, Any]:
    """Put positions for the user's column names in the constraints."""

    def position(name: object) -> int:
        if str(name) not in data.names:
            raise unknown("feature", name, data.names, fix="It is named in a constraint of `xgboost_params`.")
        return data.position(str(name))

    settings = {key: value for key, value in settings.items() if value is not None}
    monotone, interactions = settings.get("monotone_constraints"), settings.get("interaction_constraints")
    if isinstance(monotone, dict):
        directions = {position(name): direction for name, direction in monotone.items()}
        monotone = [directions.get(column, 0) for column in range(len(data.features))]
    if isinstance(monotone, list):
        settings["monotone_constraints"] = f"({','.join(map(str, monotone))})"
    if isinstance(interactions, list):
        if not all(isinstance(names, list) for names in interactions):
            raise InputError("`interaction_constraints` must be a list of lists of column names.")
        settings["interaction_constraints"] = json.dumps([[position(name) for name in names] for names in interactions])
    return settings


def check_forest(params: Params, data: Dataset) -> None:
    if params.forest_params == DEFAULT_FOREST:
        return
    from featrank.models.forest import unfitted_forest

    known = unfitted_forest(data, Params()).get_params()
    for key in params.forest_params.keys() - known.keys():
        raise unknown("key", key, known, key="forest_params")
    if not params.forest_params.get("bootstrap", True):
        raise InputError("`bootstrap: false` in `forest_params` leaves no out-of-bag rows. Leave it out.")
    try:
        unfitted_forest(data, params)._validate_params()
    except ValueError as error:
        raise InputError(f"scikit-learn refuses `forest_params`: {error}") from None
