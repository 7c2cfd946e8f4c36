"""One layout for XGBoost's and scikit-learn's trees."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Trees:
    """The nodes of all trees in a row. A row goes left if its value is below the threshold."""

    roots: np.ndarray
    children: np.ndarray  # (nodes, 2); −1 at a leaf
    feature: np.ndarray
    threshold: np.ndarray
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
        threshold=stacked("threshold", np.float32),
        missing_right=~stacked("missing_left", bool),
        level_set=stacked("level_set", np.int32),
        levels_right=levels_right,
        value=stacked("value", np.float64).reshape(len(children), -1),
        cover=stacked("cover", np.float64),
        output=np.array(output, np.int64),
    )


def from_booster(booster: Any) -> Trees | None:
    """The trees of an XGBoost booster; None if it is linear, drops trees (DART) or has vector leaves."""
    ensemble = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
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
                "threshold": tree["split_conditions"],
                "missing_left": tree["default_left"],
                "level_set": level_set,
                "value": np.float32(tree["split_conditions"]),  # a leaf keeps its value there
                "cover": tree["sum_hessian"],
            }
        )
    return _joined(trees, level_sets, model["tree_info"])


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
