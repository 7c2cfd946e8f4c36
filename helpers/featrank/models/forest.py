"""Fitting the random forest, and keeping of it what the out-of-bag methods need."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from featrank.data.dataset import Dataset
from featrank.data.target import class_meaning
from featrank.design import Design
from featrank.design.partitions import Split
from featrank.errors import InputError, unknown
from featrank.facts import fact
from featrank.models.bagging import class_weights, grown, out_of_bag
from featrank.models.score import Score, score
from featrank.params.model import Params
from featrank.trees.flat import Trees, from_sklearn

# The power of the target's unit that a criterion's impurity has, where that is not 2.
_IMPURITY_POWERS = {"absolute_error": 1, "poisson": 1}


@dataclass(frozen=True)
class Forest:
    """A fitted forest. For a number it predicts (target − centre) / scale, and for events their rate, likewise."""

    trees: Trees
    out_of_bag: np.ndarray  # (trees, rows)
    weights: np.ndarray  # of the rows in the fit, `class_weight` included
    tree_importances: np.ndarray  # (trees, features), each tree's shares
    importances: np.ndarray
    criterion: str
    centre: float
    scale: float
    score: Score


@dataclass(frozen=True)
class _Fit:
    forest: Any
    classes: np.ndarray  # the target's class behind each of the forest's; one 0 for a number
    class_weights: np.ndarray  # of each row
    tilt: np.ndarray  # of each of `classes`
    centre: float = 0.0
    scale: float = 1.0


def forest_kind(data: Dataset) -> Any:
    return RandomForestClassifier if data.target.classes else RandomForestRegressor


def fit_forest(data: Dataset, params: Params) -> Forest:
    """Categories go in as their rank by frequency, an encoding that cannot have seen the target."""
    centre, scale = _scaling(data, params)
    fit = _fitted(data, params, centre, scale)
    unseen = out_of_bag(fit.forest.estimators_samples_, len(data))
    design = Design(data, params.seed)
    if not design.keys:
        rows = np.flatnonzero(unseen.any(axis=0))
        splits, scored_on = [Split(np.arange(len(data)), rows)], "out-of-bag rows"
        margins = [_margins(fit, data, rows, unseen[:, rows])]
    else:
        splits, scored_on = design.headline_folds, design.scored_on
        margins = [_margins(_fitted(data.take(each.train), params, centre, scale), data, each.test) for each in splits]
    return Forest(
        trees=from_sklearn(fit.forest.estimators_),
        out_of_bag=unseen,
        weights=data.as_rates().weights * fit.class_weights,
        tree_importances=np.array([tree.feature_importances_ for tree in fit.forest.estimators_]),
        importances=fit.forest.feature_importances_,
        criterion=fit.forest.criterion,
        centre=centre,
        scale=scale,
        score=score(data, splits, margins, scored_on),
    )


def fitted_forest(data: Dataset, params: Params) -> Any:
    """`fit_forest`'s forest as scikit-learn's object. It takes `data.X`, and predicts `data.as_rates().y`."""
    centre, scale = _scaling(data, params)
    fit = _fitted(data, params, centre, scale)
    if data.target.classes:
        fit.forest.classes_ = fit.classes
    for tree in fit.forest.estimators_:
        tree.tree_.value[:] = tree.tree_.value * scale + centre
    return fit.forest


def _scaling(data: Dataset, params: Params) -> tuple[float, float]:
    """scikit-learn takes a node as pure once its variance is under 1e-16, whatever the target's unit."""
    if data.target.classes:
        return 0.0, 1.0
    if data.target.counts_events:
        rates = data.as_rates()
        return 0.0, float(np.average(rates.y, weights=rates.weights)) or 1.0
    are_counts = params.forest_params.get("criterion") == "poisson"
    return 0.0 if are_counts else float(data.y.mean()), float(data.y.std()) or 1.0


def _fitted(data: Dataset, params: Params, centre: float, scale: float) -> _Fit:
    # Of durations, these are LeBlanc and Crowley's (1992) relative risk trees.
    by_deviance = {"criterion": "poisson"} if data.target.counts_events and data.y.any() else {}
    data, settings = data.as_rates(), forest_kind(data)(**by_deviance | params.forest_params)
    if settings.random_state is None:
        settings.random_state = params.seed
    if type(settings.max_samples) is int:
        settings.max_samples = min(settings.max_samples, len(data))  # a sample or a fold may have fewer rows
    if not data.target.classes:
        for key in {"min_impurity_decrease", "ccp_alpha"} & params.forest_params.keys():
            setattr(settings, key, params.forest_params[key] / scale ** _IMPURITY_POWERS.get(settings.criterion, 2))
        forest = grown(settings, data.X, (data.y - centre) / scale, data.weights)
        return _Fit(forest, np.zeros(1, int), np.ones(len(data)), np.ones(1), centre, scale)
    classes, firsts, y = np.unique(data.y.astype(int), return_index=True, return_inverse=True)
    if isinstance(settings.class_weight, dict):
        asked = {_class_named(label, data): weight for label, weight in settings.class_weight.items()}
        settings.class_weight = {code: asked.get(label, 1.0) for code, label in enumerate(classes)}
    elif settings.class_weight not in (None, "balanced", "balanced_subsample"):
        raise InputError(fact("settings.class_weight"))
    by_class = class_weights(settings, y, data.weights)
    if not (by_class > 0).all():
        raise InputError(fact("settings.class_weight"))
    return _Fit(grown(settings, data.X, y, data.weights), classes, by_class, by_class[firsts])


def _class_named(label: str, data: Dataset) -> int:
    classes = data.target.classes
    if label in classes:
        return classes.index(label)
    if class_meaning(label) not in (meanings := [class_meaning(name) for name in classes]):
        raise unknown("class", label, classes, key="class_weight")
    return meanings.index(class_meaning(label))


def _margins(fit: _Fit, data: Dataset, rows: np.ndarray, votes: np.ndarray | None = None) -> np.ndarray:
    """The mean prediction for each row, of the trees that have a vote on it."""
    X, trees = np.ascontiguousarray(data.X[rows]), fit.forest.estimators_
    votes = np.ones((len(trees), len(rows)), bool) if votes is None else votes
    total = np.zeros((len(rows), len(data.target.classes) or 1))
    for tree, voting in zip(trees, votes, strict=True):
        if voting.any():
            values = tree.tree_.value[tree.apply(X, check_input=False)[voting], 0]
            if np.ptp(fit.tilt):
                # `class_weight` tilts a leaf's shares, and a log loss needs them at the classes' true frequencies.
                values = values / fit.tilt / (values / fit.tilt).sum(axis=1, keepdims=True)
            total[np.ix_(voting, fit.classes)] += values
    if data.target.classes:
        total += 0.5 / total.shape[1]  # half a vote, so that no class is held impossible
    count = total.sum(axis=1, keepdims=True) if data.target.classes else votes.sum(axis=0)[:, None]
    return data.objective.margins(total / count * fit.scale + fit.centre)
