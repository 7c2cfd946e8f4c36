"""What trees predict when a feature is shuffled.

Shuffling changes only the rows whose path tests the feature, and only from the first node at which the
donor's value goes the other way. So one walk down a tree serves every feature.
"""

import numpy as np

from featrank.compiled import kernel
from featrank.trees.flat import Trees


@kernel
def leaves(splits: tuple, root: int, X: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The leaf that each of `rows` reaches."""
    return shuffled_leaves(splits, root, X, rows, rows, np.zeros(X.shape[1], np.int64))[0]


@kernel
def shuffled_leaves(
    splits: tuple, root: int, X: np.ndarray, rows: np.ndarray, donors: np.ndarray, unit: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's own leaf, and a line (row, unit, leaf) wherever the donor's values of a unit lead elsewhere.

    `unit` numbers the features; those with one number are shuffled together.
    """
    children, feature, threshold, missing_right, level_set, levels_right = splits

    def side(node: int, value: float) -> int:
        if np.isnan(value):
            return int(missing_right[node])
        if level_set[node] >= 0:
            return int(0 <= value < levels_right.shape[1] and levels_right[level_set[node], int(value)])
        return int(value >= threshold[node])

    own = np.empty(len(rows), np.int64)
    turns = np.empty((4 * len(rows) + len(unit), 3), np.int64)
    turned = np.full(unit.max() + 1, -1)
    count = 0
    for k in range(len(rows)):
        if count + len(unit) > len(turns):
            turns = np.concatenate((turns, np.empty_like(turns)))
        row, donor, node = rows[k], donors[k], root
        while children[node, 0] >= 0:
            column = feature[node]
            way = side(node, X[row, column])
            if way != side(node, X[donor, column]) and turned[unit[column]] != k:
                turned[unit[column]] = k
                turns[count, 0], turns[count, 1], turns[count, 2] = k, unit[column], children[node, 1 - way]
                count += 1
            node = children[node, way]
        own[k] = node
    for turn in range(count):
        k, shuffled, node = turns[turn, 0], turns[turn, 1], turns[turn, 2]
        while children[node, 0] >= 0:
            column = feature[node]
            node = children[node, side(node, X[donors[k] if unit[column] == shuffled else rows[k], column])]
        turns[turn, 2] = node
    return own, turns[:count]


def margin_changes(trees: Trees, X: np.ndarray, donors: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """How a boosted model's margins move when each unit is shuffled, with the shape (rows, units, outputs)."""
    changes = np.zeros((len(X), unit.max() + 1, trees.output.max() + 1), np.float32)
    _add_changes(trees.splits, trees.roots, trees.output, trees.value, X, donors, unit, changes)
    return changes


@kernel
def _add_changes(
    splits: tuple,
    roots: np.ndarray,
    output: np.ndarray,
    value: np.ndarray,
    X: np.ndarray,
    donors: np.ndarray,
    unit: np.ndarray,
    changes: np.ndarray,
) -> None:
    rows = np.arange(len(X))
    for tree in range(len(roots)):
        own, turns = shuffled_leaves(splits, roots[tree], X, rows, donors, unit)
        for turn in range(len(turns)):
            row = turns[turn, 0]
            changes[row, turns[turn, 1], output[tree]] += value[turns[turn, 2], 0] - value[own[row], 0]
