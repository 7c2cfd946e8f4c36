"""Mean decrease in impurity: the arithmetic of one small tree, and the mean over a forest."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from featrank.compiled import kernel
from featrank.data.dataset import Dataset
from featrank.data.feature import Feature
from featrank.design.uncertainty import cluster_sums
from featrank.facts import Fact, fact
from featrank.methods.context import Context
from featrank.methods.result import Result
from featrank.models.forest import Forest
from featrank.threads import in_parallel
from featrank.trees.shuffled import leaves
from featrank.words import number

# Small enough to draw, and to follow by hand.
SMALL_TREE_LEAVES = 4
# It tries every feature at every node, so on a wide table it is offered only this many of the forest's best.
_SMALL_TREE_FEATURES = 100


@dataclass(frozen=True)
class ImpurityResult(Result):
    criterion: str
    trees: int
    small_trees: dict[str, pd.DataFrame]  # criterion → the nodes of one tree


def compute(context: Context) -> ImpurityResult:
    data, forest = context.sample.as_rates(), context.forest
    table = pd.DataFrame(
        {
            "mdi": forest.importances,
            "spread": forest.tree_importances.std(axis=0),
            "mdi_oob": mdi_oob(forest, data),
            "distinct_values": [len(np.unique(column)) for column in data.X.T],
        },
        data.index,
    )
    is_rate = data.target.counts_events and data.y.any()
    criteria = ("gini", "entropy") if data.target.classes else ("poisson" if is_rate else "squared_error",)
    small = in_parallel(lambda criterion: _small_tree(data, forest, criterion, context.params.seed), criteria)
    trees = dict(zip(criteria, small, strict=True))
    return ImpurityResult(table, "mdi", len(data), forest.score, forest.criterion, len(forest.out_of_bag), trees)


def _small_tree(data: Dataset, forest: Forest, criterion: str, seed: int) -> pd.DataFrame:
    kind = DecisionTreeClassifier if data.target.classes else DecisionTreeRegressor
    data = data.keep(np.sort(np.argsort(-forest.importances, kind="stable")[:_SMALL_TREE_FEATURES]))
    tree = kind(criterion=criterion, max_leaf_nodes=SMALL_TREE_LEAVES, random_state=seed)
    tree.fit(data.X, (data.y - forest.centre) / forest.scale, sample_weight=data.weight)
    return tree_nodes(tree, data.features, data.target.classes, forest.centre, forest.scale)


def worked_example(random_state: int = 4) -> pd.DataFrame:
    """The nodes of the three-leaf entropy tree on iris, with petal length winning the tie at the root."""
    iris = load_iris()
    features = [Feature(name, "number") for name in iris.feature_names]
    tree = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=3, random_state=random_state)
    return tree_nodes(tree.fit(iris.data, iris.target), features, list(iris.target_names))


def tree_nodes(
    fitted: Any, features: list[Feature], classes: list[str], centre: float = 0, scale: float = 1
) -> pd.DataFrame:
    """One row per node. A split's `decrease` is its rows × impurity, less that of its two children."""
    tree = fitted.tree_
    rows, impurity = tree.weighted_n_node_samples, tree.impurity * scale ** (1 if fitted.criterion == "poisson" else 2)
    left, right, mass = tree.children_left, tree.children_right, rows * impurity
    values, is_split = tree.value[:, 0], left >= 0
    tests = [
        _test(features[tree.feature[node]], tree.threshold[node]) if is_split[node] else ("", [])
        for node in range(len(rows))
    ]
    if classes:
        predictions = [classes[int(fitted.classes_[shares.argmax()])] for shares in values]
    else:
        predictions = [number(mean * scale + centre) for mean in values[:, 0]]
    return pd.DataFrame(
        {
            "feature": [features[j].name if j >= 0 else "" for j in tree.feature],
            "limit": [limit for limit, _ in tests],
            "levels": [levels for _, levels in tests],
            "left": left,
            "right": right,
            "rows": rows,
            "impurity": impurity,
            "decrease": np.where(is_split, mass - mass[left] - mass[right], 0),
            "prediction": predictions,
        }
    )


def _test(feature: Feature, threshold: float) -> tuple[str, list[int]]:
    """The highest value, or the levels' codes, of the rows that go left. With neither, all with a value do."""
    if np.isinf(threshold):
        return "", []
    return ("", list(range(int(threshold) + 1))) if feature.levels else (feature.label(threshold), [])


def split_fact(node: Any) -> Fact:
    """What holds of the rows that go left at a row of `tree_nodes`, whose levels may have been named."""
    if node.limit:
        return fact("forest.at_most", feature=node.feature, limit=node.limit)
    if len(node.levels) and not isinstance(node.levels[0], str):
        return fact("forest.among_commonest", feature=node.feature, count=len(node.levels))
    if len(node.levels):
        return fact("forest.among", feature=node.feature, levels=list(node.levels))
    return fact("forest.present", feature=node.feature)


def shares(nodes: pd.DataFrame) -> pd.DataFrame:
    """Each feature's summed decrease and its share of all: scikit-learn's `feature_importances_`."""
    summed = nodes[nodes["left"] >= 0].groupby("feature")["decrease"].sum().sort_values(ascending=False)
    return pd.DataFrame({"decrease": summed, "share": summed / summed.sum()})


def mdi_oob(forest: Forest, data: Dataset) -> np.ndarray:
    """MDI-oob (Li et al. 2019): how well each feature's steps along a row's path agree with its unseen target.

    On a tree's own rows that sum is the decrease in Gini or squared error. Scaled so that the positive values
    sum to 1; a feature whose splits only fit noise is near 0, or below.
    """
    trees, X = forest.trees, np.ascontiguousarray(data.X)
    ends = np.append(trees.roots[1:], len(trees.feature))
    if data.target.classes:
        outcomes = (data.y[:, None] == np.unique(data.y)).astype(float)
    else:
        outcomes = (data.y[:, None] - forest.centre) / forest.scale

    def one_tree(tree: int) -> np.ndarray:
        rows, root = np.flatnonzero(forest.out_of_bag[tree]), trees.roots[tree]
        weights = forest.weights[rows]
        reached = leaves(trees.steps, root, X, rows) - root
        sums = cluster_sums(outcomes[rows] - trees.value[root], reached, ends[tree] - root, weights / weights.sum())
        return _agreement(trees.children, trees.feature, trees.value, root, sums, X.shape[1])

    total = np.sum(in_parallel(one_tree, np.flatnonzero(forest.out_of_bag.any(axis=1)).tolist()), axis=0)
    return total / (total[total > 0].sum() or 1)


@kernel
def _agreement(
    children: np.ndarray, feature: np.ndarray, value: np.ndarray, root: int, sums: np.ndarray, features: int
) -> np.ndarray:
    """Carry the leaves' summed outcomes up the tree, and credit each step down to the feature that made it."""
    credit = np.zeros(features)
    for node in range(root + len(sums) - 1, root - 1, -1):  # children come after their parent
        if children[node, 0] >= 0:
            for child in children[node]:
                for k in range(sums.shape[1]):
                    sums[node - root, k] += sums[child - root, k]
                    credit[feature[node]] += (value[child, k] - value[node, k]) * sums[child - root, k]
    return credit
