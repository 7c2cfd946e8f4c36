"""A forest that the user fitted: checking it against its rows, and getting out-of-bag rows that stand for all."""

import warnings
from typing import Any

import numpy as np
from scipy import stats
from sklearn.base import clone

from featrank.errors import Caution, InputError
from featrank.facts import fact
from featrank.models.bagging import class_weights, grown

# Draws count as uneven when even ones would vary as much this rarely.
_UNEVEN_CHANCE = 1e-9


def check_forest_kind(forest: Any) -> None:
    trees = getattr(forest, "estimators_", None)
    is_forest = isinstance(trees, list) and hasattr(trees[0], "tree_") and hasattr(type(forest), "estimators_samples_")
    if not is_forest or hasattr(forest, "estimators_features_") or hasattr(forest, "samplers_"):
        raise InputError(fact("forest.not_a_forest"))
    if not forest.bootstrap or forest.n_outputs_ > 1:
        raise InputError(fact("forest.no_bootstrap"))


def check_same_rows(forest: Any, drawn: list[np.ndarray], X: np.ndarray, y: np.ndarray) -> None:
    tree = forest.estimators_[0]
    rows = len(drawn[0]) if forest.max_samples is None else max(len(X), np.max(drawn) + 1)
    if (len(X), len(y), X.shape[1]) != (rows, rows, forest.n_features_in_):
        raise InputError(fact("forest.other_shape", rows=rows, features=forest.n_features_in_))
    # A leaf knows how many rows it was grown on, and rows in another order do not fill it.
    reached = np.bincount(tree.apply(X[np.unique(drawn[0])]), minlength=tree.tree_.node_count)
    if (reached < tree.tree_.n_node_samples)[tree.tree_.children_left < 0].any():
        raise InputError(fact("forest.other_rows"))


def evenly_bagged(
    forest: Any, drawn: list[np.ndarray], X: np.ndarray, y: np.ndarray, weights: np.ndarray | None
) -> tuple[Any, np.ndarray]:
    """The forest and the rows' weights; or, if its rows were drawn by weight, one like it whose rows were not."""
    given = np.ones(len(y)) if weights is None else weights
    draws = np.bincount(np.concatenate(drawn), minlength=len(y))
    if _follow(draws, np.ones(len(y))):
        return forest, given
    settings = clone(forest)
    if isinstance(asked := getattr(forest, "class_weight", None), dict):
        settings.class_weight = {code: asked.get(label, 1.0) for code, label in enumerate(forest.classes_)}
    # This preset is applied to each tree, and has no say in the draw.
    by_class = np.ones(len(y)) if asked == "balanced_subsample" else class_weights(settings, y, given)
    estimated = weights is None and not _follow(draws, by_class)
    if estimated:
        given = draws / np.where(by_class > 0, by_class, 1)
    if forest.max_samples is not None:
        settings.max_samples = min(len(drawn[0]), len(y))
    warnings.warn(Caution(fact("forest.regrown", estimated=estimated)), stacklevel=3)
    return grown(settings, X, y, given / given.mean()), given


def _follow(draws: np.ndarray, weights: np.ndarray) -> bool:
    """Pearson's test of whether rows were drawn in proportion to `weights`."""
    expected = (draws.sum() * weights / weights.sum())[weights > 0]
    statistic = ((draws[weights > 0] - expected) ** 2 / expected).sum()
    return bool(stats.chi2.sf(statistic, len(expected) - 1) > _UNEVEN_CHANCE)
