"""Fitting XGBoost to a Dataset."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import xgboost

from featrank.data.bins import landmarks
from featrank.data.dataset import Dataset
from featrank.design import Design
from featrank.design.partitions import Split, dense
from featrank.memory import release_unused
from featrank.models.libraries.xgboost import XGBoost
from featrank.models.main import MainModel
from featrank.models.score import baseline_margins
from featrank.models.xgboost_settings import POSITIVE_OBJECTIVES, default_objective, native_settings
from featrank.params.model import Params
from featrank.progress import reporting
from featrank.threads import cores, in_parallel

if TYPE_CHECKING:
    from featrank.partitioned.spread import Spread

# XGBoost ignores gains under 1e-6, so it stops splitting when the target varies less than this.
MIN_TARGET_DEVIATION = 0.01
# Above this, squared gradients would overflow float32.
MAX_TARGET_DEVIATION = 1e12
# float32 keeps too little of a target whose mean is this many deviations from 0.
MAX_TARGET_OFFSET = 1e4
# To split a category in two, XGBoost sorts its levels by the target, which fits noise well unless each level
# has about this many rows. With fewer, a split sets one level against the rest.
MIN_ROWS_PER_LEVEL = 200
# On a smaller table XGBoost's threads mostly wait for each other, and on a busy machine they wait long.
MIN_CELLS_FOR_THREADS = 1_200_000
# Every node scans every bin of every feature, which on a short table costs several times what its rows do.
_SCAN_PER_ROW, _MOST_SCAN_ROWS = 10, 10_000
# XGBoost's search for bin edges takes about 200 kB a feature and a third of a short fit's time. Refitted models of
# a longer or larger table than this have it search the columns' landmarks instead of their rows.
MAX_ROWS_SEARCHED, MAX_CELLS_SEARCHED = 10_000, 5_000_000


@dataclass(frozen=True)
class Boosted:
    """A fitted model. It predicts (target − centre) / scale."""

    saved: bytes
    centre: float
    scale: float
    rows: int
    stopped_early: bool

    @cached_property
    def booster(self) -> xgboost.Booster:
        return xgboost.Booster(model_file=bytearray(self.saved))

    def on(self, data: Dataset, *, on_gpu: bool = False) -> MainModel:
        """The model behind the interface that it shares with the user's own."""
        model = XGBoost(self.booster.copy(), on_gpu=on_gpu, is_built_in=True)
        return MainModel(model, data, lambda rows: rows.X, centre=self.centre, factor=self.scale)


def target_scaling(data: Dataset) -> tuple[float, float]:
    centre, deviation = float(data.y.mean()), float(data.y.std())
    usable = MIN_TARGET_DEVIATION <= deviation <= MAX_TARGET_DEVIATION and abs(centre) < MAX_TARGET_OFFSET * deviation
    return (centre, deviation) if data.objective.family.is_linear and deviation and not usable else (0.0, 1.0)


def labels_of(data: Dataset, scaling: tuple[float, float]) -> dict[str, Any]:
    """The `label` and `weight` of XGBoost's matrix. A rate weighted by its exposure is a count with an offset."""
    if data.duration is not None:  # only the order of the times counts, and censored ones are negative
        return {"label": (dense(data.duration) + 1.0) * (2 * data.y - 1), "weight": data.weight}
    if data.exposure is not None:
        return {"label": data.y / data.exposure, "weight": data.masses}
    return {"label": (data.y - scaling[0]) / scaling[1], "weight": data.weight}


def matrix(data: Dataset, X: np.ndarray, kind: Any = xgboost.DMatrix, **options: Any) -> Any:
    """Rows in XGBoost's own form. It sees positions, never names, which it is particular about."""
    return kind(X, feature_types=_types(data), enable_categorical=True, **options)


def _types(data: Dataset) -> list[str]:
    return ["c" if len(feature.levels) > 2 else "q" for feature in data.features]


def _completed(settings: dict[str, Any], data: Dataset, rows: int) -> tuple[dict[str, Any], int]:
    """The settings for a fit on so many `rows` like those of `data`, and its rounds."""
    settings = {"objective": default_objective(data)} | settings
    if (levels := max(len(feature.levels) for feature in data.features)) * MIN_ROWS_PER_LEVEL > rows:
        settings.setdefault("max_cat_to_onehot", levels + 1)
    if data.objective.outputs > 1:
        settings["num_class"] = data.objective.outputs
    elif data.target.classes and not np.ptp(data.y):
        settings["base_score"] = 0.5  # XGBoost's own estimate would be 0 or 1, which it refuses
    elif data.target.counts_events:
        settings.setdefault("base_score", float(np.exp(baseline_margins(data, np.arange(len(data)), 1)[0, 0])))
    rounds = settings.pop("n_estimators")
    settings.pop("enable_categorical", None)
    return settings, rounds


def _training(
    data: Dataset, settings: dict[str, Any], scaling: tuple[float, float], edges: Any = None
) -> tuple[dict[str, Any], xgboost.DMatrix, int]:
    """The settings, the rows and the rounds of a fit. `edges` is a matrix whose bins to use."""
    settings, rounds = _completed(settings, data, len(data))
    labels = {**labels_of(data, scaling), "nthread": settings["nthread"]}
    if settings.get("tree_method") in ("exact", "approx"):
        rows = matrix(data, data.X, **labels)
    else:
        rows = matrix(data, data.X, xgboost.QuantileDMatrix, max_bin=settings.get("max_bin"), ref=edges, **labels)
    return settings, rows, rounds


class _Progress(xgboost.callback.TrainingCallback):
    def __init__(self, report: Callable[[float], None], rounds: int) -> None:
        self.report, self.rounds = report, rounds

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        self.report(epoch / self.rounds)
        return False


def fit_boosted(data: Dataset, params: Params, spread: "Spread | None" = None) -> Boosted:
    """The model of `xgboost_params`: on `data`, or on the table on a cluster of which that is the sample."""
    is_positive = params.xgboost_params.get("objective") in POSITIVE_OBJECTIVES
    centre, scale = (0.0, 1.0) if is_positive else target_scaling(data)
    settings = native_settings(params.xgboost_params, data, centre, scale)
    asked = settings.pop("n_jobs", settings.get("nthread", 0))
    cells = len(data.features) * (len(data) + min(_SCAN_PER_ROW * len(data), _MOST_SCAN_ROWS))
    most = cores() if cells > MIN_CELLS_FOR_THREADS else 1
    settings["nthread"] = min(most, asked) if asked > 0 else most
    settings["seed"] = settings.pop("random_state", settings.get("seed", params.seed))
    patience = settings.pop("early_stopping_rounds", None)
    if spread and settings.get("tree_method") != "exact":  # that method cannot be spread
        from featrank.models.boosting_spread import train_spread

        settings, rounds = _completed(settings, data, spread.rows)
        rounds = fit_boosted(data, params).booster.num_boosted_rounds() if patience else rounds
        booster = train_spread(spread, settings, rounds, (centre, scale), _types(data))
        return Boosted(bytes(booster.save_raw("ubj")), centre, scale, spread.rows, stopped_early=False)
    options: dict[str, Any] = {}
    if patience:
        split = Design(data, params.seed + 1).without("fold").headline_folds[0]
        data, watched = data.take(split.train), data.take(split.test)
        watch = matrix(watched, watched.X, **labels_of(watched, (centre, scale)))
        options = {"evals": [(watch, "validation")], "early_stopping_rounds": patience}
    with reporting("Fitting XGBoost") as report:
        progress = _Progress(report, settings["n_estimators"])
        options |= {"callbacks": [progress], "verbose_eval": False}
        booster = xgboost.train(*_training(data, settings, (centre, scale)), **options)
    if patience:
        booster = booster[: booster.best_iteration + 1]
    return Boosted(bytes(booster.save_raw("ubj")), centre, scale, len(data), bool(patience))


def predicted_margins(
    booster: xgboost.Booster, data: Dataset, X: np.ndarray, scaling: tuple[float, float]
) -> np.ndarray:
    """Margins: log-odds or logits for classes, logarithms for events, and the prediction itself for regression."""
    kind = "value" if data.objective.family.is_linear else "margin"
    predicted = booster.inplace_predict(np.ascontiguousarray(X), predict_type=kind)
    return predicted.reshape(len(X), -1).astype(float) * scaling[1] + scaling[0]


@dataclass(frozen=True)
class FoldFit:
    """A model fitted on a split's training rows, with its margins on the held-out rows."""

    split: Split
    booster: xgboost.Booster | None  # None without features
    scale: float
    margins: np.ndarray


def cross_fit(data: Dataset, splits: list[Split], settings: dict[str, Any], seed: int) -> list[FoldFit]:
    """Fit a model for each split. Several run side by side on a thread each, which suits small fits."""
    # Standardised, a target gives the same trees whatever its unit.
    scaling = (float(data.y.mean()), float(data.y.std()) or 1.0) if data.objective.family.is_linear else (0.0, 1.0)

    def fit(split: Split) -> FoldFit:
        if not data.features:
            return FoldFit(split, None, 1.0, baseline_margins(data, split.train, len(split.test)))
        known, edges, threads = data.take(split.train), None, 1
        if known.X.size > MAX_CELLS_SEARCHED:
            release_unused()
            threads = cores()
        if known.X.size > MAX_CELLS_SEARCHED or len(known) > MAX_ROWS_SEARCHED:
            edges = matrix(known, landmarks(known.X), xgboost.QuantileDMatrix, max_bin=settings["max_bin"], nthread=1)
        completed, rows, rounds = _training(known, settings | {"seed": seed, "nthread": threads}, scaling, edges)
        # `xgboost.train` ends by writing the model out and reading it back, which is a fifth of a small fit.
        booster = xgboost.Booster(completed, [rows])
        for step in range(rounds):
            booster.update(rows, step)
        return FoldFit(split, booster, scaling[1], predicted_margins(booster, data, data.X[split.test], scaling))

    return in_parallel(fit, splits)


def cautious(data: Dataset) -> dict[str, Any]:
    """Settings for models that are judged on held-out rows, where overfitting only adds noise."""
    large = len(data) > 5000
    return {
        "n_estimators": 100 if large else 150,
        "learning_rate": 0.1 if large else 0.05,
        "max_depth": 5 if large else 4,
        "subsample": 0.7,
        "colsample_bynode": 0.5,
        "max_bin": 64,
        # Events tell little each. A leaf shrinks as if by 30 more, and a split must gain about a chi-square of 4.
        **({"reg_lambda": 30, "gamma": 4} if data.target.counts_events else {}),
    }


def quick(data: Dataset) -> dict[str, Any]:
    """Settings for the many refits. Every feature is on offer at each split, so a copy takes no credit by chance."""
    slow = cautious(data)
    return slow | {"n_estimators": 50, "learning_rate": 2 * slow["learning_rate"], "colsample_bynode": 1.0}
