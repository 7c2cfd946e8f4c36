"""The XGBoost model's twin: the same settings, fitted without the rows that it is scored on."""

from dataclasses import replace

import numpy as np

from featrank.data.dataset import Dataset
from featrank.design import Design
from featrank.design.partitions import Split
from featrank.models.boosting import cautious, cross_fit, fit_boosted, predicted_margins
from featrank.models.libraries.xgboost import XGBoost
from featrank.models.score import Score, score
from featrank.params.model import DEFAULT_XGBOOST, Params
from featrank.threads import in_parallel

# On a small table a fit's time goes by its features × outputs, for every node scans every bin however few the rows.
# The twins together get this many, which is every fold of a table with 40 features and one output.
_MOST_HISTOGRAMS = 200
# As many as the smallest table that is scored on a single fold holds out.
_LEAST_SCORED_ROWS = 600
# On every column of a wider table than this, a twin would take as long as the model itself.
MOST_UNSCREENED = 1000
# There a pilot model chooses the twin's columns. Being trees, it keeps what the twin would split on, noise included.
_MOST_SCREENED = 500
_PILOT = {"n_estimators": 30, "learning_rate": 0.2, "max_depth": 5, "max_bin": 32}
# Settings that refer to particular columns, which a screen would drop.
_OF_COLUMNS = {"monotone_constraints", "interaction_constraints", "feature_weights"}


def needs_twin(data: Dataset, params: Params) -> bool:
    """On a wide table the evidence's models score much as a twin of the default model does, and are fitted anyway."""
    return len(data.features) <= MOST_UNSCREENED or params.xgboost_params != DEFAULT_XGBOOST


def twin_score(data: Dataset, params: Params) -> Score:
    """The held-out score of a twin for each headline fold."""
    design = Design(data, params.seed)
    splits = _affordable_folds(design)
    is_screened = len(data.features) > MOST_UNSCREENED and not _OF_COLUMNS & params.xgboost_params.keys()

    def held_out(split: Split) -> np.ndarray:
        given = data.keep(screened(data, split, params.seed)) if is_screened else data
        twin = fit_boosted(given.take(split.train), params)
        return predicted_margins(twin.booster, given, given.X[split.test], (twin.centre, twin.scale))

    scored = score(data, splits, in_parallel(held_out, splits), design.scored_on)
    return replace(scored, screened_to=_MOST_SCREENED if is_screened else None)


def cautious_score(data: Dataset, seed: int) -> Score:
    """The held-out score of a model with the evidence's settings."""
    design = Design(data, seed)
    fits = cross_fit(data, splits := design.headline_folds, cautious(data), seed)
    return score(data, splits, [fit.margins for fit in fits], design.scored_on)


def screened(data: Dataset, split: Split, seed: int) -> np.ndarray:
    """The columns from which a pilot model gains most on the split's training rows."""
    (pilot,) = cross_fit(data, [split], _PILOT, seed)
    gain = XGBoost(pilot.booster).measure("total_gain")
    return np.sort(np.argsort(-gain, kind="stable")[:_MOST_SCREENED])


def _affordable_folds(design: Design) -> list[Split]:
    """The headline folds; of a wide table's random ones, only enough for a steady score."""
    splits, data = design.headline_folds, design.data
    if design.keys:
        return splits
    enough = int(np.searchsorted(np.cumsum([len(split.test) for split in splits]), _LEAST_SCORED_ROWS)) + 1
    return splits[: max(enough, _MOST_HISTOGRAMS // (len(data.features) * data.objective.outputs))]
