"""Exact path-dependent SHAP values of flat trees, by the cheaper of two kernels."""

from dataclasses import replace

import numpy as np

from featrank.facts import fact
from featrank.threads import cores, in_parallel
from featrank.trees.flat import Trees
from featrank.trees.shap_tables import ShapTables, tabulate
from featrank.trees.shap_walk import plan_walk

# A wide table's blocks are shortened to this many values, though not below the rows that fill the vectors.
_MOST_BLOCK_VALUES, _FEWEST_BLOCK_ROWS = 2_000_000, 128


class TreeShap:
    """The values of a model whose output is `scale` times the sum of its trees."""

    def __init__(self, trees: Trees, scale: float = 1.0) -> None:
        value, sizes = trees.value * scale, np.diff(trees.roots, append=len(trees.value))
        weight = np.where(trees.children[:, :1] < 0, trees.cover[:, None], 0)
        totals = np.add.reduceat(weight, trees.roots)
        means = np.add.reduceat(weight * value, trees.roots) / np.where(totals > 0, totals, 1)
        self.base = np.concatenate([np.bincount(trees.output, column) for column in means.T])
        # A constant changes no SHAP value, but would use up the digits of a float32.
        value -= np.repeat(means, sizes, axis=0)
        # The shares of classes add up to 1, so the last class's values are minus the sum of the others'.
        walks = [plan_walk(replace(trees, value=value[:, [k]])) for k in range(max(value.shape[1] - 1, 1))]
        self._kernels = [tabulate(walk.trees, walk.cost) or walk for walk in walks]
        self._has_shares, self._precision = value.shape[1] > 1, trees.threshold.dtype
        by_tables = isinstance(self._kernels[0], ShapTables)
        self.engine = fact("shap.tables") if by_tables else fact("shap.library", library="featrank")

    def explain(self, X: np.ndarray) -> np.ndarray:
        """SHAP values of rows of numbers, with the shape (outputs, features, rows)."""
        shap = np.empty((len(self.base), X.shape[1], len(X)), np.float32)
        size = min(self._kernels[0].block_rows, _MOST_BLOCK_VALUES // (len(shap) * X.shape[1]), -(-len(X) // cores()))
        size = max(size, _FEWEST_BLOCK_ROWS)

        def block(start: int) -> None:
            columns, values = np.array(X[start : start + size].T, self._precision, order="C"), shap[:, :, start:]
            # An infinite threshold parts the numbers, infinity among them, from the gaps.
            np.minimum(columns, np.finfo(self._precision).max, out=columns)
            found = [each.explain(columns) for each in self._kernels]
            np.concatenate([*found, -sum(found)] if self._has_shares else found, out=values[:, :, :size])

        in_parallel(block, range(0, len(X), size))
        return shap
