"""Exact path-dependent SHAP values by table look-up.

What a subtree's leaves contribute depends only on which way a row goes at the subtree's nodes and at those
above it. With nine such nodes that is 512 patterns, so each is worked out once and rows only look theirs up.
"""

from dataclasses import dataclass

import numpy as np

from featrank.compiled import kernel
from featrank.threads import in_parallel
from featrank.trees.flat import Trees
from featrank.trees.sides import mark_right

# Two nodes above and seven within cut a tree of depth 5 into four parts, whose tables stay in the L1 cache.
PART_BITS = 9
# A leaf's table doubles with each level, so these limits bound the tables' memory.
MAX_DEPTH = 12
MAX_TABLE_VALUES = 60_000_000
# Measured nanoseconds for a row to use one table, and to work out one value, which is spread over a usual table's rows.
_LOOK_UP_COST, _VALUE_COST, _USUAL_ROWS = 0.6, 35, 50_000
# Gauss–Legendre quadrature on [0, 1], exact for the polynomials of paths up to MAX_DEPTH.
_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(MAX_DEPTH // 2)
_POINTS, _WEIGHTS = (_POINTS + 1) / 2, _WEIGHTS / 2


@dataclass(frozen=True)
class ShapTables:
    trees: Trees
    nodes: np.ndarray  # (parts, MAX_DEPTH): the node behind each bit of a pattern; −1 pads
    features: np.ndarray  # (parts, MAX_DEPTH): the feature behind each of a part's tables; −1 pads
    outputs: np.ndarray
    starts: np.ndarray
    values: np.ndarray  # (entries, 2): a part's tables lie side by side in twos, so that one look-up serves both

    # Each table is fetched once for a block of rows, so blocks are as long as the caches allow.
    block_rows = 4096

    def explain(self, columns: np.ndarray) -> np.ndarray:
        """SHAP values of a block (features, rows), with the shape (outputs, features, rows)."""
        sums = np.zeros((self.trees.output.max() + 1, *columns.shape), np.float32)
        _look_up(self.trees.splits, self.nodes, self.features, self.outputs, self.starts, self.values, columns, sums)
        return sums


def tabulate(trees: Trees, most_cost: float) -> ShapTables | None:
    """Work out the tables; None if they are too large, or a row would take more than `most_cost` nanoseconds."""
    parents, sizes = _family(trees.children, trees.roots)
    tops, outputs, nodes = _cut(trees.children, trees.roots, trees.output, parents, sizes)
    if (tops < 0).any():
        return None
    features = np.sort(np.where(nodes < 0, -1, trees.feature[nodes]), axis=1)
    features[:, 1:][features[:, 1:] == features[:, :-1]] = -1
    features = np.ascontiguousarray(np.sort(features, axis=1)[:, ::-1])
    tables, bits = (features >= 0).sum(axis=1), (nodes >= 0).sum(axis=1)
    count = (tables << bits).sum()
    if count > MAX_TABLE_VALUES or _LOOK_UP_COST * tables.sum() + _VALUE_COST * count / _USUAL_ROWS > most_cost:
        return None
    lengths = (tables + 1) // 2 << bits
    starts = np.cumsum(lengths) - lengths
    values = np.zeros((lengths.sum(), 2), np.float32)
    node_facts = (trees.children, trees.feature, trees.cover, trees.value[:, 0].copy(), parents)

    def fill(first: int) -> None:
        span = slice(first, first + 256)
        _fill(node_facts, tops[span], nodes[span], features[span], starts[span], values)

    in_parallel(fill, range(0, len(tops), 256))
    return ShapTables(trees, nodes, features, outputs, starts, values)


@kernel
def _family(children: np.ndarray, roots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each node's parent, and the number of splits at or below it."""
    parents, sizes = np.full(len(children), -1), np.zeros(len(children), np.int64)
    order = [np.int64(root) for root in roots]
    for node in order:
        if children[node, 0] >= 0:
            for child in children[node]:
                parents[child] = node
                order.append(np.int64(child))
    for node in order[::-1]:
        sizes[node] += children[node, 0] >= 0
        if parents[node] >= 0:
            sizes[parents[node]] += sizes[node]
    return parents, sizes


@kernel
def _cut(
    children: np.ndarray, roots: np.ndarray, output: np.ndarray, parents: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut the trees into parts. Give each one's top node (−1 if it lies too deep), output and deciding nodes."""
    most = len(children) // 2 + len(roots)
    tops, outputs = np.empty(most, np.int64), np.empty(most, np.int64)
    nodes = np.full((most, MAX_DEPTH), -1, np.int32)
    count = 0
    for tree in range(len(roots)):
        pending = [(np.int64(roots[tree]), 0)]
        while pending:
            top, depth = pending.pop()
            # A lone split costs one bit, and cutting it would cost a second part.
            if depth + sizes[top] > PART_BITS and sizes[top] > 1:
                pending.append((np.int64(children[top, 0]), depth + 1))
                pending.append((np.int64(children[top, 1]), depth + 1))
                continue
            if depth + sizes[top] > MAX_DEPTH:
                return np.full(1, -1), outputs[:1], nodes[:1]
            tops[count], outputs[count] = top, output[tree]
            node = top
            for bit in range(depth):
                node = parents[node]
                nodes[count, bit] = node
            below = [top]
            for node in below:
                if children[node, 0] >= 0:
                    nodes[count, depth] = node
                    depth += 1
                    below.append(np.int64(children[node, 0]))
                    below.append(np.int64(children[node, 1]))
            count += 1
    return tops[:count], outputs[:count], nodes[:count].copy()


@kernel
def _fill(
    node_facts: tuple, tops: np.ndarray, nodes: np.ndarray, features: np.ndarray, starts: np.ndarray, values: np.ndarray
) -> None:
    children, feature, cover, value, parents = node_facts
    for part in range(len(tops)):
        patterns = 1 << (nodes[part] >= 0).sum()
        pending = [tops[part]]
        while pending:
            leaf = pending.pop()
            if children[leaf, 0] >= 0:
                pending.append(np.int64(children[leaf, 0]))
                pending.append(np.int64(children[leaf, 1]))
                continue
            # For each of the part's features: which bits must be how, and what share of the cover goes that way.
            mask, wanted, share = (np.zeros(MAX_DEPTH, np.int64), np.zeros(MAX_DEPTH, np.int64), np.ones(MAX_DEPTH))
            node = leaf
            while parents[node] >= 0:
                parent = parents[node]
                bit, slot = np.argmax(nodes[part] == parent), np.argmax(features[part] == feature[parent])
                mask[slot] |= 1 << bit
                wanted[slot] |= (children[parent, 1] == node) << bit
                share[slot] *= cover[node] / cover[parent] if cover[parent] > 0 else 0.0
                node = parent
            slots = np.flatnonzero(mask)
            credit = _leaf_credit(share[slots]) * value[leaf]
            for pattern in range(patterns):
                satisfied = 0
                for k in range(len(slots)):
                    satisfied |= ((pattern & mask[slots[k]]) == wanted[slots[k]]) << k
                for k in range(len(slots)):
                    values[starts[part] + slots[k] // 2 * patterns + pattern, slots[k] % 2] += credit[satisfied, k]


@kernel
def _leaf_credit(share: np.ndarray) -> np.ndarray:
    """Shapley values of reaching a leaf, for each set of its path's features that a row may satisfy.

    With o the 0 or 1 of satisfying a feature and z its share: (oᵢ − zᵢ) ∫₀¹ ∏ over j ≠ i of (zⱼ + t (oⱼ − zⱼ)) dt.
    """
    count = len(share)
    credit = np.zeros((1 << count, count))
    before = np.ones(count + 1)
    for satisfied in range(1 << count):
        for point in range(len(_POINTS)):
            for k in range(count):
                before[k + 1] = before[k] * (share[k] + _POINTS[point] * ((satisfied >> k & 1) - share[k]))
            after = _WEIGHTS[point]
            for k in range(count - 1, -1, -1):
                change = (satisfied >> k & 1) - share[k]
                credit[satisfied, k] += change * before[k] * after
                after *= share[k] + _POINTS[point] * change
    return credit


@kernel
def _look_up(
    splits: tuple,
    nodes: np.ndarray,
    features: np.ndarray,
    outputs: np.ndarray,
    starts: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    sums: np.ndarray,
) -> None:
    rows = columns.shape[1]
    pattern, entries, found = np.empty(rows, np.uint32), values.ravel().view(np.uint64), np.empty(rows, np.uint64)
    halves = found.view(np.float32)
    for part in range(len(nodes)):
        pattern[:] = 0
        patterns = 1
        for node in nodes[part]:
            if node < 0:
                break
            mark_right(splits, node, columns, np.uint32(patterns), pattern)
            patterns *= 2
        totals = sums[outputs[part]]
        for slot in range(0, MAX_DEPTH, 2):
            if features[part, slot] < 0:
                break
            # Apart from the look-ups, the additions compile to vector instructions.
            table = entries[starts[part] + slot // 2 * patterns :]
            for row in range(rows):
                found[row] = table[pattern[row]]
            first = totals[features[part, slot]]
            if features[part, slot + 1] < 0:
                for row in range(rows):
                    first[row] += halves[2 * row]
            else:
                second = totals[features[part, slot + 1]]
                for row in range(rows):
                    first[row] += halves[2 * row]
                    second[row] += halves[2 * row + 1]
