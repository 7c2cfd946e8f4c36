"""Random models with awkward values, and the slow ways down a tree and to its SHAP values."""

from itertools import combinations
from math import factorial

import numpy as np
import xgboost

from featrank.trees.flat import from_booster


def random_model(seed):
    """A booster and rows for it, with ties, gaps, a category, and values exactly on splits."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(400, 5)).round(int(random.integers(0, 3))).astype(np.float32)
    X[:, 4] = random.integers(0, 9, len(X))
    signal = X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2]) + X[:, 4] % 3 + random.normal(size=len(X))
    X[random.random(X.shape) < 0.1] = np.nan
    settings, y = [
        ({"objective": "reg:squarederror"}, signal),
        ({"objective": "binary:logistic"}, signal > 1),
        ({"objective": "multi:softprob", "num_class": 3}, np.digitize(signal, [0, 2])),
    ][seed % 3]
    settings |= {
        "max_depth": int(random.integers(1, 12)),
        "subsample": 0.8,
        "seed": seed,
        "gamma": random.choice([0, 5]),
    }
    settings["max_cat_to_onehot"] = int(random.choice([1, 99]))
    rows = xgboost.DMatrix(
        X, y, feature_types=[*"qqqq", "c"], enable_categorical=True, weight=random.uniform(0.5, 2, len(X))
    )
    model = xgboost.train(settings, rows, 6)
    trees = from_booster(model)
    on_splits = X[:100].copy()
    for row, node in zip(on_splits, np.flatnonzero((trees.children[:, 0] >= 0) & (trees.level_set < 0)), strict=False):
        row[trees.feature[node]] = trees.threshold[node]
    return model, np.vstack([on_splits, X])


def goes_right(trees, node, row):
    value = row[trees.feature[node]]
    if np.isnan(value):
        return trees.missing_right[node]
    if trees.level_set[node] >= 0:
        return int(value) in np.flatnonzero(trees.levels_right[trees.level_set[node]])
    return value >= trees.threshold[node]


def leaf_of(trees, node, row):
    while trees.children[node, 0] >= 0:
        node = trees.children[node, int(goes_right(trees, node, row))]
    return node


def plain_shap(trees, row):
    """Shapley's own formula, over every subset of the features."""

    def expected(node, known):
        left, right = trees.children[node]
        if left < 0:
            return trees.value[node, 0]
        if trees.feature[node] in known:
            return expected(right if goes_right(trees, node, row) else left, known)
        return sum(trees.cover[child] / trees.cover[node] * expected(child, known) for child in (left, right))

    count = len(row)
    values = np.zeros((count, trees.output.max() + 1))
    for root, output in zip(trees.roots, trees.output, strict=True):
        worth = {
            known: expected(root, known) for size in range(count + 1) for known in combinations(range(count), size)
        }
        for known in worth:
            for feature in set(range(count)) - set(known):
                weight = factorial(len(known)) * factorial(count - len(known) - 1) / factorial(count)
                values[feature, output] += weight * (worth[tuple(sorted((*known, feature)))] - worth[known])
    return values
