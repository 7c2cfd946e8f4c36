"""Least squares from one Gram matrix, whose last row is the response's."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy import linalg

from featrank.compiled import kernel
from featrank.threads import in_parallel

# A share of each term's own sum of squares, which lets exact copies be regressed on.
_RIDGE = 1e-7
# Of a term that the others explain to within this, nothing is left but the error of their curves.
LEAST_LEFT = 1e-3
# Fewer multiplications than this take less time than to start threads. The runs of rows do not follow the
# cores, so that the sums are the same on any machine.
_WORK_FOR_THREADS, _RUNS = 5e8, 4


def gram_of(columns: np.ndarray, penalties: np.ndarray | float = 0.0) -> np.ndarray:
    """`columns` are the terms and then the response."""
    runs = np.array_split(columns, _RUNS if len(columns) * columns.size > _WORK_FOR_THREADS else 1, axis=1)
    gram = reduce(np.add, in_parallel(lambda run: run @ run.T, runs))
    own = np.diag(gram)[:-1]
    gram[np.diag_indices(len(own))] += _RIDGE * (own + 1e-3 * own.max(initial=0) + 1e-100) + penalties
    return gram


def inverse_root(gram: np.ndarray) -> np.ndarray:
    """The inverse of the lower Cholesky factor."""
    return linalg.lapack.dtrtri(linalg.cholesky(gram, lower=True, check_finite=False), lower=True)[0]


@dataclass(frozen=True)
class Swept:
    """The Gram matrix with the `given` terms swept out, by way of their Cholesky factor."""

    gram: np.ndarray
    given: np.ndarray

    @cached_property
    def root(self) -> np.ndarray:
        return inverse_root(self.gram[np.ix_(self.given, self.given)])

    @property
    def slopes(self) -> np.ndarray:
        return self.root.T @ (self.root @ self.gram[self.given, -1])

    def _leaving(self, wanted: np.ndarray) -> np.ndarray:
        """For each `wanted` column, the sum of columns that is what the given terms leave of it."""
        sums = np.zeros((len(wanted), len(self.gram)))
        sums[:, self.given] = -(self.root @ self.gram[np.ix_(self.given, wanted)]).T @ self.root
        sums[np.arange(len(wanted)), wanted] += 1
        return sums

    def residuals(self, columns: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """What the given terms leave of the `wanted` of the `columns` that the matrix was made of."""
        return self._leaving(wanted) @ columns

    def fitted_before_and_by(self, more: np.ndarray, terms: np.ndarray) -> np.ndarray:
        """Two rows: the fit by the given `terms`, and what `more` of them add to it."""
        left, before = self._leaving(more), np.zeros(len(terms))
        before[self.given] = self.slopes
        added = np.linalg.solve(left @ self.gram[:, more], left @ self.gram[-1]) @ left
        return np.array([before, added]) @ terms

    def less_fitted(self, others: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """What the given terms leave of `others`, which are not among the `columns`."""
        slopes = np.zeros((len(others), len(columns)))
        slopes[:, self.given] = (others @ columns.T)[:, self.given] @ self.root.T @ self.root
        return np.asarray(others - slopes @ columns)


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
