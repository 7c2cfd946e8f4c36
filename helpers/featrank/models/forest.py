"""Fitting the random forest, and keeping of it what the out-of-bag methods need."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from featrank.data.dataset import Dataset
from featrank.design import Design
from featrank.design.partitions import Split
from featrank.models.score import Score, score
from featrank.params.model import Params
from featrank.progress import tracked
from featrank.threads import cores
from featrank.trees.flat import Trees, from_sklearn

# Trees are added in about this many steps, so that progress can be shown.
_STEPS = 10


@dataclass(frozen=True)
class Forest:
    """A fitted forest. For regression it predicts (target − centre) / scale."""

    trees: Trees
    out_of_bag: np.ndarray  # (trees, rows)
    tree_importances: np.ndarray  # (trees, features), each tree's shares
    importances: np.ndarray
    criterion: str
    centre: float
    scale: float
    score: Score


def unfitted_forest(data: Dataset, params: Params) -> Any:
    kind = RandomForestClassifier if data.target.classes else RandomForestRegressor
    return kind(**({"random_state": params.seed} | params.forest_params | {"n_jobs": cores()}))


def out_of_bag(forest: Any, rows: int) -> np.ndarray:
    unseen = np.ones((len(forest.estimators_), rows), bool)
    for mask, drawn in zip(unseen, forest.estimators_samples_, strict=True):
        mask[drawn] = False
    return unseen


def fit_forest(data: Dataset, params: Params) -> Forest:
    """Categories go in as their rank by frequency, an encoding that cannot have seen the target."""
    # scikit-learn takes a node as pure once its variance is under 1e-16, whatever the target's unit.
    centre, scale = (0.0, 1.0) if data.target.classes else (float(data.y.mean()), float(data.y.std()) or 1.0)
    forest = _fitted(data, params, centre, scale)
    unseen = out_of_bag(forest, len(data))
    design = Design(data, params.seed)
    if not design.keys:
        rows = np.flatnonzero(unseen.any(axis=0))
        splits, scored_on = [Split(np.arange(len(data)), rows)], "out-of-bag rows"
        margins = [_margins(forest, data, rows, unseen[:, rows])]
    else:
        splits, scored_on = design.headline_folds, design.scored_on
        twins = [_fitted(data.take(split.train), params, centre, scale) for split in splits]
        margins = [_margins(twin, data, split.test) for twin, split in zip(twins, splits, strict=True)]
    return Forest(
        trees=from_sklearn(forest.estimators_),
        out_of_bag=unseen,
        tree_importances=np.array([tree.feature_importances_ for tree in forest.estimators_]),
        importances=forest.feature_importances_,
        criterion=forest.criterion,
        centre=centre,
        scale=scale,
        score=score(data, splits, [each * scale + centre for each in margins], scored_on),
    )


def _fitted(data: Dataset, params: Params, centre: float, scale: float) -> Any:
    forest = unfitted_forest(data, params)
    y = data.y.astype(int) if data.target.classes else (data.y - centre) / scale
    # Presets of class_weight do not allow adding trees, and on a small table nobody waits.
    steps = 1 if forest.class_weight or data.X.size < 200_000 else min(_STEPS, forest.n_estimators // cores() or 1)
    for count in tracked(np.linspace(0, forest.n_estimators, steps + 1)[1:].round().tolist(), "Fitting the forest"):
        forest.set_params(n_estimators=int(count), warm_start=steps > 1).fit(data.X, y, sample_weight=data.weight)
    return forest


def _margins(forest: Any, data: Dataset, rows: np.ndarray, votes: np.ndarray | None = None) -> np.ndarray:
    """The mean prediction for each row, of the trees that have a vote on it."""
    X = np.ascontiguousarray(data.X[rows])
    votes = np.ones((len(forest.estimators_), len(rows)), bool) if votes is None else votes
    total = np.zeros((len(rows), len(data.target.classes) or 1))
    columns = forest.classes_ if data.target.classes else [0]
    for tree, voting in zip(forest.estimators_, votes, strict=True):
        if voting.any():
            total[np.ix_(voting, columns)] += tree.tree_.value[tree.apply(X[voting]), 0]
    if data.target.classes:
        total += 0.5 / total.shape[1]  # half a vote, so that no class is held impossible
    count = total.sum(axis=1, keepdims=True) if data.target.classes else votes.sum(axis=0)[:, None]
    return data.objective.margins(total / count)
