"""What trees predict when a feature is shuffled.

Shuffling changes only the rows whose path tests the feature, and only from the first node at which the
donor's value goes the other way. So one walk down a tree serves every feature.
"""

import numpy as np

from featrank.compiled import kernel
from featrank.trees.flat import Trees

# So many rows take each step together, so that their waits for memory overlap.
_BLOCK = 16
# Unsigned indices spare the checks for negative ones.
u = np.uint64


@kernel
def leaves(steps: tuple, root: int, X: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The leaf that each of `rows` reaches."""
    return shuffled_leaves(steps, root, X, rows, rows, np.zeros(X.shape[1], np.int64))[0]


@kernel
def shuffled_leaves(
    steps: tuple, root: int, X: np.ndarray, rows: np.ndarray, donors: np.ndarray, unit: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's own leaf, and a line (row, unit, leaf) wherever the donor's values of a unit lead elsewhere.

    `unit` numbers the features; those with one number are shuffled together.
    """
    own = np.full(len(rows), root, np.int64)
    turns, count = np.empty((6 * len(rows), 3), np.int32), 0
    most = _BLOCK * (len(unit) + 1)
    scratch = np.full((_BLOCK, unit.max() + 1), -1, np.int32), np.empty(most, np.uint32), np.empty((_BLOCK, 2), u)
    for start in range(0, len(rows) if steps[0][root].children[0] else 0, _BLOCK):
        if count + most > len(turns):
            turns = np.concatenate((turns, np.empty((len(turns) + most, 3), np.int32)))
        count = _walk_block(steps, X, rows, donors, unit, start, own, turns, count, scratch)
    return own, turns[:count]


@kernel
def _walk_block(
    steps: tuple,
    X: np.ndarray,
    rows: np.ndarray,
    donors: np.ndarray,
    unit: np.ndarray,
    start: int,
    own: np.ndarray,
    turns: np.ndarray,
    count: int,
    scratch: tuple,
) -> int:
    """Walk the block from `start`, add its lines to the `count` in `turns`, and return the new count."""
    (nodes, missing_right, level_set, levels_right), (turned, walking, sources) = steps, scratch
    cells = X.reshape(-1)

    def step(node: np.uint64, value: float) -> np.uint64:
        right = value >= nodes[node].threshold
        if np.isnan(value) | np.isnan(nodes[node].threshold):
            if np.isnan(value):
                right = missing_right[node]
            elif 0 <= value < levels_right.shape[1]:
                right = levels_right[level_set[node], int(value)]
        return u(nodes[node].children[u(right)])

    active, earlier = min(_BLOCK, len(rows) - start), count
    for k in range(active):
        walking[k], sources[k, 0], sources[k, 1] = k, rows[start + k] * X.shape[1], donors[start + k] * X.shape[1]
    while active:
        still = 0
        for place in range(active):
            slot = u(walking[u(place)])
            row = u(start) + slot
            node = u(own[row])
            column = u(nodes[node].feature)
            shuffled = u(unit[column])
            other, node = step(node, cells[sources[slot, 1] + column]), step(node, cells[sources[slot, 0] + column])
            # Written always and kept by counting, since a branch here would be guessed wrong a third of the time.
            parts = (other != node) & (turned[slot, shuffled] != start)
            turned[slot, shuffled] += parts * (start - turned[slot, shuffled])
            turns[u(count), 0], turns[u(count), 1], turns[u(count), 2] = row, shuffled, other
            count += parts
            own[row], walking[u(still)] = node, slot
            still += nodes[node].children[0] > 0
        active = still
    for turn in range(earlier, count):
        walking[u(active)] = turn
        active += nodes[u(turns[u(turn), 2])].children[0] > 0
    while active:
        still = 0
        for place in range(active):
            line = u(walking[u(place)])
            node = u(turns[line, 2])
            column = u(nodes[node].feature)
            node = step(node, cells[sources[u(turns[line, 0] - start), u(unit[column] == turns[line, 1])] + column])
            turns[line, 2], walking[u(still)] = node, line
            still += nodes[node].children[0] > 0
        active = still
    return count


def margin_changes(trees: Trees, X: np.ndarray, donors: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """How a boosted model's margins move when each unit is shuffled, with the shape (rows, units, outputs)."""
    changes = np.zeros((len(X), unit.max() + 1, trees.output.max() + 1), np.float32)
    _add_changes(trees.steps, trees.roots, trees.output, trees.value, X, donors, unit, changes)
    return changes


@kernel
def _add_changes(
    steps: tuple,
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
        own, turns = shuffled_leaves(steps, roots[tree], X, rows, donors, unit)
        for turn in range(len(turns)):
            row = turns[turn, 0]
            changes[row, turns[turn, 1], output[tree]] += value[turns[turn, 2], 0] - value[own[row], 0]
