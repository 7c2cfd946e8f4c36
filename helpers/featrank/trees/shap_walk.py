"""Exact path-dependent SHAP values of trees of any depth, by quadrature (Wettenstein et al. 2026).

On the path to a leaf, let z be the share of the cover that a feature's splits let through, o the 0 or 1 of a row's
satisfying them all, and F = z + t (o − z). The leaf gives that feature its value times the integral from 0 to 1 of
(o / F − 1) ∏ F / (1 − t), over the path's features. That is a polynomial, which a few points t integrate exactly.

One walk carries the product down a tree and the sum over the leaves back up, and credits each split's feature with the
change that the split makes to o / F. All rows take the same walk, so each step is a vector instruction over a block.
"""

from dataclasses import dataclass

import numpy as np

from featrank.compiled import kernel
from featrank.trees.flat import Trees
from featrank.trees.sides import mark_right

# At a split a row goes left (0) or right (1), unless it has strayed from the path at a split of the same feature.
_STRAYED = np.uint32(2)
# Products are kept above this, since some processors are very slow on the numbers next to 0.
_FLOOR = np.float32(1e-20)
# Measured nanoseconds for a row at a split, and for each point there.
_SPLIT_COST, _POINT_COST = 1.0, 0.5


@dataclass(frozen=True)
class ShapWalk:
    trees: Trees
    depth: int
    counts: np.ndarray  # of each tree's points
    rules: np.ndarray  # (counts, 2, points): for each count, the points and their weights over 1 − t

    # Enough to repay the work at a split that all rows share, and few enough for a walk to stay in the L2 cache.
    block_rows = 512

    @property
    def cost(self) -> float:
        """About the nanoseconds that a row takes."""
        splits = np.add.reduceat(self.trees.children[:, 0] >= 0, self.trees.roots, dtype=np.int64)
        return float(splits @ (_SPLIT_COST + _POINT_COST * self.counts))

    def explain(self, columns: np.ndarray) -> np.ndarray:
        """SHAP values of a block (features, rows), with the shape (outputs, features, rows)."""
        trees = self.trees
        # Most of a deep tree's credits are too small to register in a float32 total.
        sums = np.zeros((trees.output.max() + 1, *columns.shape), np.float64)
        nodes = (trees.cover, trees.value.ravel(), trees.roots, trees.output)
        _walk(trees.splits, nodes, self.depth, self.counts, self.rules, columns, sums)
        return sums


def plan_walk(trees: Trees) -> ShapWalk:
    """Give each tree the Gauss–Legendre rule that is exact for its longest path."""
    depth, features = _longest_paths(trees.children, trees.feature, trees.roots)
    counts = (features + 1) // 2
    rules = np.zeros((counts.max() + 1, 2, counts.max()))
    for count in np.unique(counts[counts > 0]):
        points, weights = np.polynomial.legendre.leggauss(count)
        rules[count, :, :count] = (1 + points) / 2, weights / (1 - points)
    return ShapWalk(trees, depth, counts, rules)


@kernel
def _longest_paths(children: np.ndarray, feature: np.ndarray, roots: np.ndarray) -> tuple[int, np.ndarray]:
    """The most splits on any path, and for each tree the most different features on one."""
    deepest, most, path = 0, np.zeros(len(roots), np.int64), np.empty(len(feature), np.int64)
    for tree in range(len(roots)):
        pending = [(np.int64(roots[tree]), 0, 0)]
        while pending:
            node, depth, features = pending.pop()
            deepest, most[tree] = max(deepest, depth), max(most[tree], features)
            if children[node, 0] >= 0:
                path[depth] = feature[node]
                features += feature[node] not in path[:depth]
                pending.append((np.int64(children[node, 0]), depth + 1, features))
                pending.append((np.int64(children[node, 1]), depth + 1, features))
    return deepest, most


@kernel
def _walk(
    splits: tuple,
    nodes: tuple,
    depth: int,
    counts: np.ndarray,
    rules: np.ndarray,
    columns: np.ndarray,
    sums: np.ndarray,
) -> None:
    children, feature, (cover, value, roots, outputs), rows = splits[0], splits[1], nodes, columns.shape[1]
    # For each level of the path: its split, the side taken, its feature's z above it, and that side's share.
    # Level 0 stands above the root, and lets every row through.
    path, sides = np.zeros(depth + 1, np.int64), np.zeros(depth + 1, np.int64)
    before, shares = np.ones(depth + 1), np.ones(depth + 1)
    ways, credit = np.zeros((depth + 1, rows), np.uint32), np.zeros((depth + 1, rows), np.float32)
    # For each level, point and row: ∏ F down to there, and the sum of value × ∏ F over the leaves below.
    products = np.zeros((depth + 1, counts.max(), rows), np.float32)
    below = np.zeros_like(products)
    for tree in np.flatnonzero(counts):
        points, weights = rules[counts[tree], :, : counts[tree]]
        for point, weight in enumerate(weights):
            products[0, point] = weight
        level, path[1], sides[1] = 1, roots[tree], -1
        while level:
            node, above = path[level], level - 1
            if sides[level] < 0:  # on the way down
                same = above
                while same and feature[path[same]] != feature[node]:
                    same -= 1
                before[level], taken = before[same] * shares[same], np.uint32(sides[same])
                for row in range(rows):
                    ways[level, row] = np.uint32(0) if ways[same, row] == taken else _STRAYED
                    credit[level, row] = 0
                mark_right(splits, node, columns, np.uint32(1), ways[level])
                for point, t in enumerate(points):
                    factors = _edge(before[above], shares[above], sides[above], t)[0]
                    worths, gains = _leaves(children, cover, value, node, before[level], t)
                    for row in range(rows):
                        way = ways[level, row]
                        product = products[above, point, row] * _pick(ways[above, row], factors) + _FLOOR
                        products[level, point, row] = product
                        below[level, point, row] = product * _pick(way, worths)
                        credit[level, row] += product * _pick(way, gains)
            sides[level] += 1
            if sides[level] == 2:  # on the way up
                for point, t in enumerate(points):
                    changes = _edge(before[above], shares[above], sides[above], t)[1]
                    for row in range(rows):
                        found = below[level, point, row]
                        below[above, point, row] += found
                        credit[above, row] += found * _pick(ways[above, row], changes)
                output, column = outputs[tree], feature[node]
                for row in range(rows):
                    sums[output, column, row] += credit[level, row]
                level = above
            elif children[children[node, sides[level]], 0] >= 0:
                child = children[node, sides[level]]
                shares[level] = _share(cover, node, child)
                level += 1
                path[level], sides[level] = child, -1


@kernel
def _edge(before: float, share: float, side: int, t: float) -> tuple[tuple, tuple]:
    """What one side of a split multiplies F by, and what it adds to o / F. Each is a choice for `_pick`."""
    old, after, single = 1 / (before + t * (1 - before)), before * share, np.float32
    new = after + t * (1 - after)
    along, away = (new * old, 1 / new - old), (after * (1 - t) * old, -old)
    left, right = (away, along) if side else (along, away)
    return (single(left[0]), single(right[0]), single(share)), (single(left[1]), single(right[1]), single(0))


@kernel
def _leaves(
    children: np.ndarray, cover: np.ndarray, value: np.ndarray, node: int, before: float, t: float
) -> tuple[tuple, tuple]:
    """What a split's own leaves are worth for each unit of ∏ F, and what its feature gains by them."""
    left = right = strayed = left_gain = right_gain = none = np.float32(0)
    for side in range(2):
        leaf = children[node, side]
        if children[leaf, 0] < 0:
            (factors, changes), worth = _edge(before, _share(cover, node, leaf), side, t), np.float32(value[leaf])
            left, right, strayed = left + worth * factors[0], right + worth * factors[1], strayed + worth * factors[2]
            left_gain += worth * factors[0] * changes[0]
            right_gain += worth * factors[1] * changes[1]
    return (left, right, strayed), (left_gain, right_gain, none)


@kernel
def _share(cover: np.ndarray, node: int, child: int) -> float:
    return cover[child] / cover[node] if cover[node] > 0 else 0.0


@kernel
def _pick(way: np.uint32, choices: tuple) -> np.float32:
    left, right, strayed = choices
    return left if way == 0 else right if way == 1 else strayed
