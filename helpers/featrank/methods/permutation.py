"""Breiman's mean decrease in accuracy: each tree is scored on its own out-of-bag rows, with a feature shuffled."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from featrank.compiled import kernel
from featrank.errors import InputError
from featrank.facts import fact
from featrank.methods.context import Context
from featrank.methods.result import Result
from featrank.models.bagging import out_of_bag
from featrank.models.donors import donor_weights
from featrank.models.own_forest import check_forest_kind, check_same_rows, evenly_bagged
from featrank.objective import MIN_PROBABILITY
from featrank.threads import in_parallel
from featrank.trees.flat import Trees, from_sklearn
from featrank.trees.shuffled import shuffled_leaves

# With a class rarer than this, accuracy barely moves, and the Brier score leads.
RARE_CLASS_SHARE = 0.1


@dataclass(frozen=True)
class PermutationResult(Result):
    trees: int
    rarest_share: float | None


def oob_permutation(
    forest: Any, X: pd.DataFrame | np.ndarray, y: Any, *, sample_weight: Any = None, seed: int = 0
) -> pd.Series:
    """Breiman's (2001) mean decrease in accuracy of a fitted scikit-learn `forest`.

    `X` and `y` are the rows that it was fitted on, in the same order. Each tree loses accuracy (gains squared
    error, for regression) on its out-of-bag rows when a feature is shuffled among them. Returns the mean of
    that over the trees, for each feature: unscaled, and negative where shuffling helped. `seed` fixes
    the shuffles.

    `sample_weight` is that of the fit, and weights the loss. From 1.9 scikit-learn draws rows by weight and by
    `class_weight`, so that heavy ones are never out of bag. Such a forest is grown again with even draws, with a
    warning; the one given is not changed.
    """
    check_forest_kind(forest)
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(np.asarray(X), copy=False)
    if isinstance(X, pd.DataFrame) and hasattr(forest, "feature_names_in_"):
        if set(forest.feature_names_in_) != set(frame.columns):
            raise InputError(fact("forest.other_columns", columns=forest.feature_names_in_))
        frame = frame[forest.feature_names_in_]
    values, y = frame.to_numpy(np.float32, na_value=np.nan), np.asarray(y).ravel()
    drawn = forest.estimators_samples_  # scikit-learn draws them anew each time that it is asked
    check_same_rows(forest, drawn, values, y)
    is_classifier = hasattr(forest, "classes_")
    if is_classifier and ((y := pd.Index(forest.classes_).get_indexer(y)) < 0).any():
        raise InputError(fact("forest.other_classes"))
    weights = None if sample_weight is None else np.asarray(sample_weight, float)
    if weights is not None and not (weights.shape == y.shape and weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise InputError(fact("forest.weights"))
    even, weights = evenly_bagged(forest, drawn, values, y, weights)
    trees, unseen = (
        from_sklearn(even.estimators_),
        out_of_bag(drawn if even is forest else even.estimators_samples_, len(y)),
    )
    rises = tree_rises(trees, unseen, values, y, weights, is_classifier, seed)
    importances = pd.Series(rises[:, 0].mean(axis=0), frame.columns, name="permutation")
    return importances[X.columns] if isinstance(X, pd.DataFrame) and X.columns.is_unique else importances


def compute(context: Context) -> PermutationResult:
    data, forest = context.sample.as_rates(), context.forest
    is_classifier = bool(data.target.classes)
    y = np.searchsorted(np.unique(data.y), data.y) if is_classifier else (data.y - forest.centre) / forest.scale
    seed, lending = context.params.seed, donor_weights(data, context.data)
    trees, by_deviance = (forest.trees, forest.out_of_bag), data.target.counts_events
    rises = tree_rises(*trees, data.X, y, data.weights, is_classifier, seed, lending, by_deviance=by_deviance)
    rises *= forest.scale ** (1 if by_deviance else 2)
    table = pd.DataFrame(index=data.index)
    for measure, name in enumerate(["permutation", "permutation_brier"][: 1 + is_classifier]):
        table[name] = rises[:, measure].mean(axis=0)
        table[f"{name}_se"] = rises[:, measure].std(axis=0) / np.sqrt(max(len(rises) - 1, 1))
    rarest = float(np.bincount(y, data.weights).min() / len(data)) if is_classifier else None
    lead = "permutation_brier" if rarest is not None and rarest < RARE_CLASS_SHARE else "permutation"
    return PermutationResult(table, lead, len(data), forest.score, len(rises), rarest)


def tree_rises(
    trees: Trees,
    unseen: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    is_classifier: bool,
    seed: int,
    lending: np.ndarray | None = None,
    *,
    by_deviance: bool = False,
) -> np.ndarray:
    """Each tree's rise in error, and in Brier score, for each feature: the shape is (trees, 2, features).

    `lending` is each row's weight as the donor of a shuffled value. With `by_deviance` the error is Poisson's.
    """
    X, y, each_alone = np.ascontiguousarray(X), np.asarray(y, float), np.arange(X.shape[1])

    nodes = trees.value, trees.value.argmax(axis=1), np.einsum("ij,ij->i", trees.value, trees.value)

    def one_tree(tree: int) -> np.ndarray:
        rows = np.flatnonzero(unseen[tree])
        # One shuffle serves every feature: each feature's mean is the same as with a shuffle of its own.
        donors = np.random.default_rng([seed, tree]).permutation(rows)
        own, turns = shuffled_leaves(trees.steps, trees.roots[tree], X, rows, donors, each_alone)
        paired = weights[rows] if lending is None else weights[rows] * lending[donors]
        return _rises(own, turns, nodes, y[rows], paired, is_classifier, by_deviance, X.shape[1]) / weights[rows].sum()

    return np.array(in_parallel(one_tree, np.flatnonzero((unseen & (weights > 0)).any(axis=1)).tolist()))


@kernel
def _rises(
    own: np.ndarray,
    turns: np.ndarray,
    nodes: tuple,
    y: np.ndarray,
    weights: np.ndarray,
    is_classifier: bool,
    by_deviance: bool,
    features: int,
) -> np.ndarray:
    value, likeliest, squares = nodes
    rises = np.zeros((2, features))
    for turn in range(len(turns)):
        row, feature, after = turns[turn, 0], turns[turn, 1], turns[turn, 2]
        before, actual = own[row], y[row]
        if is_classifier:
            error = (likeliest[before] == actual) * 1.0 - (likeliest[after] == actual)
            brier = squares[after] - squares[before] - 2 * (value[after, int(actual)] - value[before, int(actual)])
            # For two classes the Brier score is by custom that of one of them.
            rises[1, feature] += weights[row] * (brier / 2 if value.shape[1] == 2 else brier)
        elif by_deviance:
            first, second = max(value[before, 0], MIN_PROBABILITY), max(value[after, 0], MIN_PROBABILITY)
            error = 2 * (second - first - actual * np.log(second / first))
        else:
            error = (value[after, 0] - actual) ** 2 - (value[before, 0] - actual) ** 2
        rises[0, feature] += weights[row] * error
    return rises
