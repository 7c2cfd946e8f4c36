"""Features as bin numbers, which makes every later pass over the rows a count."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from featrank.compiled import kernel
from featrank.threads import in_parallel

# Normal scores of this many quantile bins keep 99.9% of a column's variance.
BINS = 250
_ROWS_FOR_EDGES = 100_000
# A level with fewer rows than this has no effect of its own that could be estimated.
MIN_LEVEL_ROWS = 5


@dataclass(frozen=True)
class Bins:
    """One feature. The last bin holds the missing values, and may be empty."""

    codes: np.ndarray
    shares: np.ndarray
    is_category: bool
    edges: np.ndarray  # a number's: the upper ends of all bins of values but the last

    def of(self, values: np.ndarray) -> np.ndarray:
        """The codes of other rows of this feature."""
        return _codes(values, self.is_category, self.edges, len(self.shares) - 1)

    @cached_property
    def middles(self) -> np.ndarray:
        """Each bin's place among the values that are present, from 0 to 1; a half for the missing."""
        present = self.shares[:-1] / (self.shares[:-1].sum() or 1)
        return np.append(np.clip(np.cumsum(present) - present / 2, 1e-7, 1 - 1e-7), 0.5)

    @cached_property
    def scores(self) -> np.ndarray:
        """Each bin's normal score, with a mean of 0, which is also the score of the missing."""
        scores = special.ndtri(self.middles[:-1])
        return np.append(scores - scores @ self.shares[:-1] / (self.shares[:-1].sum() or 1), 0)

    @property
    def distinct(self) -> int:
        return int(np.count_nonzero(self.shares[:-1]))

    def standard(self, values: np.ndarray) -> np.ndarray:
        """Functions of the bin (bins × functions), made orthonormal over the rows and with a mean of 0."""
        values = values.reshape(len(self.shares), -1)
        values = values - self.shares @ values
        sizes, axes = np.linalg.eigh(values.T @ (values * self.shares[:, None]))
        real = sizes > 1e-10
        return values @ (axes[:, real] / np.sqrt(sizes[real]))

    def level_dummies(self, most: int) -> np.ndarray:
        """An indicator for each of the commonest levels, missing included (bins × levels)."""
        order = np.argsort(-self.shares, kind="stable")[:most]
        common = order[self.shares[order] * len(self.codes) >= MIN_LEVEL_ROWS - 0.5]
        return (np.arange(len(self.shares))[:, None] == (common if len(common) else order[:1])).astype(float)


def binned(values: np.ndarray, is_category: bool, weight: np.ndarray | None = None) -> Bins:
    if is_category:
        edges, count = np.empty(0), int(np.fmax.reduce(values, initial=0)) + 1
    else:
        missing = np.isnan(values)
        edges = _edges(values[~missing] if missing.any() else values)
        count = len(edges) + 1
    codes = _codes(values, is_category, edges, count)
    mass = np.bincount(codes, weight, count + 1)
    return Bins(codes.astype(np.uint16), mass / mass.sum(), is_category, edges)


def _codes(values: np.ndarray, is_category: bool, edges: np.ndarray, missing: int) -> np.ndarray:
    if is_category:
        return np.fmin(values, missing).astype(np.int64)
    codes = places(edges, values)
    codes[np.isnan(values)] = missing
    return codes


def places(edges: np.ndarray, values: np.ndarray) -> np.ndarray:
    """How many of the sorted `edges` lie below each value, as `np.searchsorted` says. A missing value gets 0."""
    levels = len(edges).bit_length()
    padded = np.append(edges, np.full((1 << levels) - len(edges), np.inf))
    # A search tree in Eytzinger's order: the root is at 1, and the children of k are at 2k and 2k + 1.
    tree = np.concatenate([[0.0], *(padded[(1 << level) - 1 :: 2 << level] for level in reversed(range(levels)))])
    return _descend(tree, levels, values.astype(float))


@kernel
def _descend(tree: np.ndarray, levels: int, values: np.ndarray) -> np.ndarray:
    """No step has a branch to guess wrong, which is where `np.searchsorted` spends its time."""
    below, u = np.empty(len(values), np.int64), np.uint64
    for row, value in enumerate(values):
        node = u(1)
        for _ in range(levels):
            node += node + u(tree[node] < value)
        below[row] = np.int64(node) - len(tree)
    return below


def _edges(values: np.ndarray) -> np.ndarray:
    if len(values) > _ROWS_FOR_EDGES:
        drawn = values[np.random.default_rng(0).integers(0, len(values), _ROWS_FOR_EDGES)]
        values = np.append(drawn, [values.min(), values.max()])
    return _edges_of_sorted(np.sort(values))


def _edges_of_sorted(values: np.ndarray) -> np.ndarray:
    """The upper ends of all bins but the last. A value with many rows gets a bin of its own."""
    lasts = np.flatnonzero(values[1:] != values[:-1])  # the last place of each value but the highest
    if len(lasts) < BINS:
        return values[lasts]
    at_quantiles = values[(np.arange(1, BINS) * len(values) - 1) // BINS]
    before_heavy = values[lasts[np.diff(lasts, append=len(values) - 1) > 2 * len(values) // BINS]]
    return np.union1d(at_quantiles[at_quantiles < values[-1]], before_heavy)


def landmarks(X: np.ndarray) -> np.ndarray:
    """A short table with the spread of a long one, padded with NaN.

    A column's quantiles give a common value its weight, and its bin edges keep the rare values.
    """
    table = np.full((3 * BINS, X.shape[1]), np.nan, np.float32)
    for column, values in enumerate(X.T):
        if len(present := np.sort(values[~np.isnan(values)])):
            marks = np.append(present[np.linspace(0, len(present) - 1, BINS).astype(int)], _edges_of_sorted(present))
            table[: len(marks), column] = marks
    return table


def bin_features(X: np.ndarray, is_category: list[bool], weight: np.ndarray | None) -> list[Bins]:
    return in_parallel(lambda column: binned(X[:, column], is_category[column], weight), range(X.shape[1]))
