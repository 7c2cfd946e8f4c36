"""Which way a block of rows goes at one split."""

import numpy as np

from featrank.compiled import kernel


@kernel
def mark_right(splits: tuple, node: int, columns: np.ndarray, bit: np.uint32, marks: np.ndarray) -> None:
    """Set `bit` in the marks of the rows that go right. `columns` has the shape (features, rows)."""
    _, feature, threshold, missing_right, level_set, levels_right = splits
    x, limit, none = columns[feature[node]], threshold[node], np.uint32(0)
    # Each case has its own loop without a branch, so that it compiles to vector instructions.
    if level_set[node] >= 0:
        # Each level's bit, then that of an unknown level, then that of a gap.
        count = np.uint32(levels_right.shape[1])
        bits = np.zeros(count + 2, np.uint32)
        bits[:count], bits[-1] = levels_right[level_set[node]] * bit, missing_right[node] * bit
        for row in range(len(x)):
            is_known = (x[row] >= 0) & (x[row] < count)
            marks[row] |= bits[np.uint32(x[row] if is_known else np.float32(count + np.isnan(x[row])))]
    elif missing_right[node]:
        for row in range(len(x)):
            marks[row] |= none if x[row] < limit else bit
    else:
        for row in range(len(x)):
            marks[row] |= bit if x[row] >= limit else none
