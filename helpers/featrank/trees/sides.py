"""Which way a block of rows goes at one split."""

import numpy as np

from featrank.compiled import kernel


@kernel
def mark_right(splits: tuple, node: int, columns: np.ndarray, bit: np.uint32, marks: np.ndarray) -> None:
    """Set `bit` in the marks of the rows that go right. `columns` has the shape (features, rows)."""
    _, feature, threshold, missing_right, level_set, levels_right = splits
    x, limit, none = columns[feature[node]], threshold[node], np.uint32(0)
    # Each case has its own loop, so that the two common ones compile to vector instructions.
    if level_set[node] >= 0:
        right = levels_right[level_set[node]]
        for row in range(len(x)):
            if right[int(x[row])] if 0 <= x[row] < len(right) else missing_right[node] and np.isnan(x[row]):
                marks[row] |= bit
    elif missing_right[node]:
        for row in range(len(x)):
            marks[row] |= none if x[row] < limit else bit
    else:
        for row in range(len(x)):
            marks[row] |= bit if x[row] >= limit else none
