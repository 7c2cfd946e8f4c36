"""Exact path-dependent SHAP interaction values by table look-up.

What the leaves under a split contribute to each pair of features depends only on which way a row goes at that split
and at those above it. Each such pattern is worked out when a row first has it, and the other rows look it up.
"""

import numpy as np

from featrank.compiled import kernel
from featrank.threads import in_parallel
from featrank.trees.flat import Trees
from featrank.trees.sides import mark_right

# A table doubles with each level, so past this depth the library's own algorithm is the better one.
MAX_DEPTH = 16
# Patterns are worked out anew for each block of rows, so a block is as long as the caches allow.
_BLOCK_ROWS = 4096


def depth_of(trees: Trees) -> int:
    """The most splits on any path."""
    depth, nodes = 0, trees.roots
    while len(nodes := trees.children[nodes][trees.children[nodes, 0] >= 0].ravel()):
        depth += 1
    return depth


def pair_values(trees: Trees, X: np.ndarray) -> np.ndarray:
    """Interaction values of float32 rows, with the shape (outputs, features, features, rows)."""
    values = np.zeros((trees.output.max() + 1, X.shape[1], X.shape[1], len(X)), np.float32)
    depth = depth_of(trees)
    # Gauss–Legendre quadrature on [0, 1], exact for the polynomials of paths of this depth.
    points, weights = np.polynomial.legendre.leggauss(depth // 2 + 1)
    rule, leaves = ((points + 1) / 2, weights / 2), (trees.cover, trees.value[:, 0].copy())

    def block(start: int) -> None:
        columns = np.ascontiguousarray(X[start : start + _BLOCK_ROWS].T)
        _add_trees(trees.splits, leaves, trees.roots, trees.output, depth, rule, columns, values, start)

    in_parallel(block, range(0, len(X), _BLOCK_ROWS))
    for column in range(X.shape[1]):
        values[:, column + 1 :, column] = values[:, column, column + 1 :]
    return values


@kernel
def _add_trees(
    splits: tuple,
    leaves: tuple,
    roots: np.ndarray,
    outputs: np.ndarray,
    deepest: int,
    rule: tuple,
    columns: np.ndarray,
    values: np.ndarray,
    start: int,
) -> None:
    """Add to the upper triangle of `values`, from row `start`."""
    children, feature, rows = splits[0], splits[1], columns.shape[1]
    patterns = np.zeros((deepest + 1, rows), np.uint32)
    path, known = np.zeros(deepest + 1, np.int64), np.zeros(1 << deepest, np.bool_)
    table = np.empty((deepest * (deepest + 1) // 2, 1 << deepest), np.float32)
    work = np.empty((4, max(len(table), 1)))
    for tree in range(len(roots)):
        pending = [(np.int64(roots[tree]), 0)]
        while pending:
            node, depth = pending.pop()
            if children[node, 0] < 0:
                continue
            path[depth], pattern = node, patterns[depth + 1]
            for row in range(rows):
                pattern[row] = patterns[depth, row]
            mark_right(splits, node, columns, np.uint32(1 << depth), pattern)
            pending.append((np.int64(children[node, 0]), depth + 1))
            pending.append((np.int64(children[node, 1]), depth + 1))
            if children[children[node, 0], 0] >= 0 and children[children[node, 1], 0] >= 0:
                continue
            features = np.unique(feature[path[: depth + 1]])
            slots = np.searchsorted(features, feature[path[: depth + 1]])
            known[: 2 << depth] = False
            for each in pattern:
                if not known[each]:
                    known[each] = True
                    _work_out(children, leaves, rule, path, slots, len(features), each, work, table)
            entry = 0
            for first in range(len(features)):
                for second in range(first, len(features)):
                    total = values[outputs[tree], features[first], features[second], start : start + rows]
                    credit = table[entry]
                    for row in range(rows):
                        total[row] += credit[pattern[row]]
                    entry += 1


@kernel
def _work_out(
    children: np.ndarray,
    leaves: tuple,
    rule: tuple,
    path: np.ndarray,
    slots: np.ndarray,
    count: int,
    pattern: int,
    work: np.ndarray,
    table: np.ndarray,
) -> None:
    """One pattern's entries, for the leaves of the path's last split. `slots` numbers each split's feature.

    With o the 0 or 1 of satisfying a feature and z its share of the cover, a pair gets half of the leaf's value times
    (oᵢ − zᵢ)(oⱼ − zⱼ) ∫₀¹ ∏ over k ≠ i, j of (zₖ + t (oₖ − zₖ)) dt. The diagonal has the rest of the SHAP value.
    """
    (cover, value), (points, weights), last = leaves, rule, len(slots) - 1
    satisfied, share, ratio, sums = work[0], work[1], work[2], work[3, : count * (count + 1) // 2]
    sums[:] = 0
    for side in range(2):
        leaf = children[path[last], side]
        if children[leaf, 0] >= 0:
            continue
        satisfied[:count], share[:count] = 1.0, 1.0
        for level in range(last + 1):
            node, below = path[level], leaf if level == last else path[level + 1]
            satisfied[slots[level]] *= children[node, pattern >> level & 1] == below
            share[slots[level]] *= cover[below] / cover[node] if cover[node] > 0 else 0.0
        for point in range(len(points)):
            product, ratios = weights[point] * value[leaf], 0.0
            for k in range(count):
                factor = share[k] + points[point] * (satisfied[k] - share[k])
                ratio[k] = (satisfied[k] - share[k]) / factor if factor > 0 else 0.0
                product, ratios = product * factor, ratios + ratio[k]
            entry = 0
            for first in range(count):
                half = product * ratio[first] / 2
                sums[entry] += half * (2 - ratios + ratio[first])
                for second in range(first + 1, count):
                    sums[entry + second - first] += half * ratio[second]
                entry += count - first
    table[: len(sums), pattern] = sums
