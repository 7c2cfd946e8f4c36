"""Least squares from one Gram matrix, whose last row is the response's. Blocks join and leave with no new pass."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from featrank.compiled import kernel

# A share of each term's own sum of squares, which lets exact copies be regressed on.
_RIDGE = 1e-7
# Of a term that the others explain to within this, nothing is left but the error of their curves.
LEAST_LEFT = 1e-3


def gram_of(columns: np.ndarray, penalties: np.ndarray | float = 0.0) -> np.ndarray:
    """`columns` are the terms and then the response."""
    gram = columns @ columns.T
    own = np.diag(gram)[:-1]
    gram[np.diag_indices(len(own))] += _RIDGE * (own + 1e-3 * own.max(initial=0) + 1e-100) + penalties
    return gram


@dataclass(frozen=True)
class Swept:
    """The Gram matrix with the `given` terms swept out, by way of their Cholesky factor."""

    gram: np.ndarray
    given: np.ndarray

    @cached_property
    def root(self) -> np.ndarray:
        """The inverse of that factor."""
        factor = linalg.cholesky(self.gram[np.ix_(self.given, self.given)], lower=True, check_finite=False)
        return linalg.lapack.dtrtri(factor, lower=True)[0]

    @cached_property
    def parts(self) -> np.ndarray:
        """Every column's coordinates along the given terms, once those are orthonormal."""
        return self.root @ self.gram[self.given]

    @property
    def slopes(self) -> np.ndarray:
        return self.root.T @ (self.root @ self.gram[self.given, -1])

    def released(self, terms: np.ndarray) -> np.ndarray:
        """The coordinates that return to every column when these of the given terms leave."""
        return np.linalg.qr(self.root[:, np.isin(self.given, terms)])[0].T @ self.parts

    def residuals(self, columns: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """What the given terms leave of the `wanted` of the `columns` that the matrix was made of."""
        slopes = np.zeros((len(wanted), len(columns)))
        slopes[:, self.given] = -(self.root @ self.gram[np.ix_(self.given, wanted)]).T @ self.root
        slopes[np.arange(len(wanted)), wanted] += 1
        return slopes @ columns

    def less_fitted(self, others: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """What the given terms leave of `others`, which are not among the `columns`."""
        slopes = np.zeros((len(others), len(columns)))
        slopes[:, self.given] = (others @ columns.T)[:, self.given] @ self.root.T @ self.root
        return np.asarray(others - slopes @ columns)

    def blocks(self, starts: np.ndarray) -> np.ndarray:
        """For each block from one of `starts` to the next, what is left of its terms' products, side by side."""
        width = int(np.diff(starts).max(initial=0))
        return _left(self.gram, np.ascontiguousarray(self.parts.T), starts, np.zeros((len(self.gram), width + 1)))


@kernel
def _left(gram: np.ndarray, parts: np.ndarray, starts: np.ndarray, left: np.ndarray) -> np.ndarray:
    for block, start in enumerate(starts[:-1]):
        stop = starts[block + 1]
        for a in range(start, stop):
            left[a, -1] = gram[a, -1] - parts[a] @ parts[-1]
            for b in range(start, a + 1):
                left[a, b - start] = gram[a, b] - parts[a] @ parts[b]
    left[-1, -1] = gram[-1, -1] - parts[-1] @ parts[-1]
    return left


@kernel
def gains(left: np.ndarray, released: np.ndarray, starts: np.ndarray, least: np.ndarray) -> np.ndarray:
    """What each term explains after those before it in its block; NaN if it has under `least` left. Last, the total.

    `left` is from `Swept.blocks`, and `released` (columns × coordinates) is added back to it.
    """
    found = np.full(len(left), np.nan)
    found[-1] = left[-1, -1] + (released[-1] ** 2).sum()
    for block, start in enumerate(starts[:-1]):
        stop = starts[block + 1]
        count = stop - start
        factor = np.zeros((count + 1, count))
        for b in range(count):
            for a in range(b, count + 1):
                row = start + a if a < count else -1
                value = left[row, b] if a < count else left[start + b, -1]
                for k in range(released.shape[1]):
                    value += released[row, k] * released[start + b, k]
                for k in range(b):
                    value -= factor[a, k] * factor[b, k]
                if a == b and value <= least[row]:
                    break
                factor[a, b] = np.sqrt(value) if a == b else value / factor[b, b]
            if factor[b, b]:
                found[start + b] = factor[count, b] ** 2
    return found


@kernel
def orthonormal_axes(gram: np.ndarray, least: np.ndarray) -> np.ndarray:
    """Gram and Schmidt's process, as the matrix that it applies. A term with under `least` left gets zeros."""
    axes, images = np.zeros_like(gram), np.zeros_like(gram)
    for term in range(len(gram)):
        axis = np.zeros(len(gram))
        axis[term] = 1.0
        for earlier in range(term):
            axis -= images[earlier, term] * axes[earlier]
        image = np.dot(gram, axis)
        size = np.dot(axis, image)
        if size > least[term]:
            axes[term], images[term] = axis / np.sqrt(size), image / np.sqrt(size)
    return axes.T
