"""`xgboost_params` in XGBoost's own terms."""

import json
from typing import Any

from featrank.data.dataset import Dataset
from featrank.errors import InputError, unknown
from featrank.facts import fact
from featrank.params.model import Params

# These need a target above 0, which standardising would spoil.
POSITIVE_OBJECTIVES = ("reg:squaredlogerror", "reg:gamma", "reg:tweedie", "count:poisson", "reg:logistic")
# The objectives that held-out scores can read. The first is the default.
OBJECTIVES = {
    "regression": (
        *("reg:squarederror", "reg:absoluteerror", "reg:pseudohubererror", "reg:quantileerror"),
        *POSITIVE_OBJECTIVES,
    ),
    "binary": ("binary:logistic", "binary:logitraw"),
    "multiclass": ("multi:softprob", "multi:softmax"),
    "count": ("count:poisson", "reg:tweedie"),
    "survival": ("survival:cox",),
}
# What XGBoost's scikit-learn classes make of `n_estimators=None`.
_LIBRARY_ROUNDS = 100


def default_objective(data: Dataset) -> str:
    return OBJECTIVES[data.objective.task][0]


def wants_gpu(params: Params) -> bool:
    return str(params.xgboost_params.get("device")).startswith(("cuda", "gpu"))


def native_settings(given: dict[str, Any], data: Dataset, centre: float, scale: float) -> dict[str, Any]:
    """The settings for a fit of (target − centre) / scale on features' positions. A null leaves XGBoost's default."""
    settings = {"n_estimators": _LIBRARY_ROUNDS} | {key: value for key, value in given.items() if value is not None}
    if (centre, scale) != (0, 1):
        # These two are values of the target, in its own units.
        if "base_score" in settings:
            settings["base_score"] = (float(settings["base_score"]) - centre) / scale
        if "huber_slope" in settings:
            settings["huber_slope"] = float(settings["huber_slope"]) / scale
    return settings | _constraints(settings, data)


def _constraints(settings: dict[str, Any], data: Dataset) -> dict[str, Any]:
    """The constraints, with positions for the user's column names."""

    def position(name: object) -> int:
        if str(name) not in data.names:
            raise unknown("feature", name, data.names, fix=fact("settings.in_constraint"))
        return data.position(str(name))

    constraints = {}
    monotone, interactions = settings.get("monotone_constraints"), settings.get("interaction_constraints")
    if isinstance(monotone, dict):
        directions = {position(name): direction for name, direction in monotone.items()}
        monotone = [directions.get(column, 0) for column in range(len(data.features))]
    if isinstance(monotone, list):
        constraints["monotone_constraints"] = f"({','.join(map(str, monotone))})"
    if isinstance(interactions, list):
        if not all(isinstance(names, list) for names in interactions):
            raise InputError(fact("settings.interactions"))
        groups = [[position(name) for name in names] for names in interactions]
        constraints["interaction_constraints"] = json.dumps(groups)
    return constraints
