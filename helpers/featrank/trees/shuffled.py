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

    u = np.uint64  # unsigned indices spare the checks for negative ones
    has_levels = len(levels_right) > 0

    def step(node: np.uint64, value: float) -> np.uint64:
        if value != value:
            return u(children[node, u(missing_right[node])])
        if has_levels and level_set[node] >= 0:
            known = 0 <= value < levels_right.shape[1]
            return u(children[node, u(known and levels_right[level_set[node], int(value)])])
        return u(children[node, u(value >= threshold[node])])

    own = np.empty(len(rows), np.int64)
    turns = np.empty((6 * len(rows) + len(unit), 3), np.int64)
    turned = np.full(unit.max() + 1, -1)
    walking, sources = np.empty(len(unit) + 1, u), np.empty(2, u)
    count = 0
    for k in range(len(rows)):
        if count + len(unit) >= len(turns):
            turns = np.concatenate((turns, np.empty_like(turns)))
        row, donor, node, earlier = u(rows[k]), u(donors[k]), u(root), count
        sources[0], sources[1] = row, donor
        while children[node, 0] >= 0:
            column = u(feature[node])
            shuffled, other, node = u(unit[column]), step(node, X[donor, column]), step(node, X[row, column])
            # Written always and kept by counting, since a branch here would be guessed wrong a third of the time.
            parts = (other != node) & (turned[shuffled] != k)
            turned[shuffled] += parts * (k - turned[shuffled])
            turns[u(count), 0], turns[u(count), 1], turns[u(count), 2] = k, shuffled, other
            count += parts
        own[k] = node
        # The row's detours take each step together, so that their waits for memory overlap.
        active = 0
        for turn in range(earlier, count):
            walking[u(active)] = turn
            active += children[u(turns[u(turn), 2]), 0] >= 0
        while active:
            still = 0
            for place in range(active):
                line = walking[u(place)]
                node = u(turns[line, 2])
                column = u(feature[node])
                node = step(node, X[sources[u(unit[column] == turns[line, 1])], column])
                turns[line, 2], walking[u(still)] = node, line
                still += children[node, 0] >= 0
            active = still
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
