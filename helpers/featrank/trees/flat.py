"""One layout for XGBoost's, LightGBM's and scikit-learn's trees."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pydantic_core import from_json
from scipy import sparse


@dataclass(frozen=True)
class Trees:
    """The nodes of all trees in a row. A row goes left if its value is below the threshold."""

    roots: np.ndarray
    children: np.ndarray  # (nodes, 2); −1 at a leaf
    feature: np.ndarray
    threshold: np.ndarray  # in the precision at which the library compares: float32, or for LightGBM float64
    missing_right: np.ndarray
    level_set: np.ndarray  # a categorical split's row in `levels_right`; −1 for other nodes
    levels_right: np.ndarray
    value: np.ndarray  # (nodes, outputs of one tree)
    cover: np.ndarray
    output: np.ndarray  # which of the model's outputs each tree adds to

    @property
    def splits(self) -> tuple[np.ndarray, ...]:
        """What a kernel needs to send a row down."""
        return (self.children, self.feature, self.threshold, self.missing_right, self.level_set, self.levels_right)

    @cached_property
    def steps(self) -> tuple[np.ndarray, ...]:
        """The same for a kernel that takes a row at a time, with all that a usual step reads in one record.

        There a leaf's children are 0, and a categorical split's threshold is NaN.
        """
        nodes = np.empty(len(self.feature), [("children", "u4", 2), ("feature", "u4"), ("threshold", "f4")])
        nodes["children"], nodes["feature"] = np.maximum(self.children, 0), self.feature
        nodes["threshold"] = np.where(self.level_set < 0, self.threshold, np.nan)
        return nodes, self.missing_right, self.level_set, self.levels_right


def _joined(trees: list[dict[str, Any]], level_sets: list[list[int]], output: list[int]) -> Trees:
    roots = np.cumsum([0] + [len(tree["left"]) for tree in trees])[:-1]

    def stacked(key: str, dtype: type) -> np.ndarray:
        return np.concatenate([tree[key] for tree in trees]).astype(dtype)

    children = np.column_stack([stacked("left", np.int32), stacked("right", np.int32)])
    starts = np.repeat(roots, [len(tree["left"]) for tree in trees]).astype(np.int32)
    levels_right = np.zeros((len(level_sets), 1 + max(map(max, filter(None, level_sets)), default=0)), bool)
    for row, levels in zip(levels_right, level_sets, strict=True):
        row[levels] = True
    return Trees(
        roots=roots,
        children=np.where(children < 0, children, children + starts[:, None]),
        feature=np.maximum(stacked("feature", np.int32), 0),
        threshold=np.concatenate([tree["threshold"] for tree in trees]),
        missing_right=~stacked("missing_left", bool),
        level_set=stacked("level_set", np.int32),
        levels_right=levels_right,
        value=stacked("value", np.float64).reshape(len(children), -1),
        cover=stacked("cover", np.float64),
        output=np.array(output, np.int64),
    )


def from_booster(booster: Any) -> Trees | None:
    """The trees of an XGBoost booster; None if it is linear, drops trees (DART) or has vector leaves."""
    ensemble = from_json(booster.save_raw("json"))["learner"]["gradient_booster"]
    model = ensemble.get("model", {})
    dropped = ensemble.get("weight_drop") or model.get("weight_drop")
    if dropped or not model.get("trees") or int(model["trees"][0]["tree_param"]["size_leaf_vector"]) > 1:
        return None
    trees: list[dict[str, Any]] = []
    level_sets: list[list[int]] = []
    for tree in model["trees"]:
        level_set = np.full(len(tree["left_children"]), -1)
        spans = zip(tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True)
        for node, start, size in spans:
            level_set[node] = len(level_sets)
            level_sets.append(tree["categories"][start : start + size])
        trees.append(
            {
                "left": tree["left_children"],
                "right": tree["right_children"],
                "feature": tree["split_indices"],
                "threshold": np.float32(tree["split_conditions"]),
                "missing_left": tree["default_left"],
                "level_set": level_set,
                "value": np.float32(tree["split_conditions"]),  # a leaf keeps its value there
                "cover": tree["sum_hessian"],
            }
        )
    return _joined(trees, level_sets, model["tree_info"])


def from_lightgbm(booster: Any) -> Trees | None:
    """The trees of a LightGBM booster, to its best round; None if its leaves are linear or it takes 0 for missing."""
    blocks = booster.model_to_string().partition("\nend of trees")[0].split("\nTree=")[1:]
    trees: list[dict[str, Any]] = []
    level_sets: list[list[int]] = []
    for block in blocks:
        lines = dict(line.split("=") for line in block.splitlines()[1:] if line)
        fields = defaultdict(lambda: np.empty(0), {key: np.array(text.split(), float) for key, text in lines.items()})
        # The bits of a split's kind: categorical, missing goes left, 0 is missing, NaN is missing.
        is_category, default_left, zero, nan = (fields["decision_type"].astype(int) >> bit & 1 for bit in range(4))
        if zero.any() or fields["is_linear"].any():
            return None
        count, limit, leaves = len(nan), fields["threshold"], np.full(len(nan) + 1, -1)
        sides = np.array([fields["left_child"], fields["right_child"]])
        # Leaves are numbered from −1 down. The levels that LightGBM lists go left, so there the sides are swapped.
        left, right = np.where(sides < 0, count - 1 - sides, sides)
        level_set = np.full(2 * count + 1, -1)
        for node in np.flatnonzero(is_category):
            start, end = fields["cat_boundaries"][int(limit[node]) :][:2].astype(int)
            bits = np.unpackbits(fields["cat_threshold"][start:end].astype("<u4").view(np.uint8), bitorder="little")
            level_set[node], left[node], right[node] = len(level_sets), right[node], left[node]
            level_sets.append(np.flatnonzero(bits).tolist())
        trees.append(
            {
                "left": np.r_[left, leaves],
                "right": np.r_[right, leaves],
                "feature": np.r_[fields["split_feature"], leaves],
                "threshold": np.r_[np.nextafter(limit, np.inf), leaves],  # LightGBM asks x ≤ t
                # A feature that had no gaps in training takes one for 0.
                "missing_left": np.r_[is_category | np.where(nan, default_left, limit >= 0), leaves],
                "level_set": level_set,
                "value": np.r_[fields["internal_value"], fields["leaf_value"]],
                "cover": np.r_[fields["internal_count"], fields["leaf_count"]] if count else [1],
            }
        )
    return _joined(trees, level_sets, [tree % booster.num_model_per_iteration() for tree in range(len(trees))])


def lightgbm_rows(X: Any) -> np.ndarray:
    """Rows as LightGBM's trees see them: a category by its codes, and an array as float32 unless it is float64."""
    if isinstance(X, pd.DataFrame):
        columns = (column for _, column in X.items())
        return np.array([c.cat.codes.where(c.notna()) if c.dtype == "category" else c for c in columns], float).T
    return X if X.dtype == np.float64 else X.astype(np.float32, copy=False)


def sklearn_trees(model: Any) -> list[Any]:
    """The trees whose mean a model of one target predicts; none if it is no tree or forest of scikit-learn's."""
    from sklearn import ensemble, tree  # slow to import

    forests = (ensemble.RandomForestClassifier, ensemble.RandomForestRegressor)
    if isinstance(model, (*forests, ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor)):
        return model.estimators_ if model.n_outputs_ == 1 else []
    return [model] if isinstance(model, tree.BaseDecisionTree) and model.n_outputs_ == 1 else []


def sklearn_rows(X: Any) -> np.ndarray:
    """Rows as an array of numbers. The holes of a sparse matrix are zeros."""
    X = X.toarray() if sparse.issparse(X) else X
    return X.to_numpy(float, na_value=np.nan) if hasattr(X, "to_numpy") else np.asarray(X, float)


def from_sklearn(estimators: list[Any]) -> Trees:
    """Fitted scikit-learn trees. A node's value is its mean, or its classes' shares."""
    trees = []
    for tree in (estimator.tree_ for estimator in estimators):
        # scikit-learn asks x ≤ t with t a double, which for a float32 x is x < the next float32 above t.
        nearest = tree.threshold.astype(np.float32)
        trees.append(
            {
                "left": tree.children_left,
                "right": tree.children_right,
                "feature": tree.feature,
                "threshold": np.where(nearest > tree.threshold, nearest, np.nextafter(nearest, np.float32(np.inf))),
                "missing_left": tree.missing_go_to_left,
                "level_set": np.full(tree.node_count, -1),
                "value": tree.value[:, 0, :],
                "cover": tree.weighted_n_node_samples,
            }
        )
    return _joined(trees, [], [0] * len(trees))
