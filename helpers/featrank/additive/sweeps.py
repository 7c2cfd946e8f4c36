"""Blocks join and leave a model by updates of their own width, with no pass over the rows and no new factoring."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy import linalg

from featrank.additive.gram import inverse_root
from featrank.compiled import kernel
from featrank.memory import cached_weakly


class Sweeps:
    """A Gram matrix whose blocks run from one of `starts` to the next, with some of its terms swept out."""

    def __init__(self, gram: np.ndarray, starts: np.ndarray) -> None:
        self._gram, self._starts = gram, starts
        self.given = np.zeros(len(gram), bool)
        # Orthonormal axes that span the given terms: as sums of those terms, and each column's coordinates along them.
        self._axes, self._parts = np.zeros((0, len(gram))), np.zeros((0, len(gram)))
        # For each term, what is left of its products with its block's terms, and last with the response.
        self._left = np.zeros((len(gram), int(np.diff(starts).max(initial=0)) + 1))
        for start, stop in pairwise(starts):
            self._left[start:stop, : stop - start] = gram[start:stop, start:stop]
        self._left[:, -1] = gram[-1]
        self._without: Any = cached_weakly(self._released, 1)

    def give(self, terms: np.ndarray) -> None:
        """Make these the given terms."""
        wanted = np.zeros_like(self.given)
        wanted[terms] = True
        if len(leaving := np.flatnonzero(self.given & ~wanted)):
            # Turned so that only the first axes hold the terms that leave, the others span the rest.
            turned, count = linalg.qr(self._axes[:, leaving], mode="raw", check_finite=False)[0], len(leaving)
            axes, parts = (
                linalg.lapack.dormqr("R", "N", *turned, each.T, 64 * len(wanted), overwrite_c=True)[0].T
                for each in (self._axes, self._parts)
            )
            self._axes, self._parts = axes[count:], parts[count:]
            self._left = _with_products(self._left, parts[:count], self._starts, 1.0)
        if len(joining := np.flatnonzero(wanted & ~self.given)):
            links = self._parts[:, joining].T
            rest, axes = self._gram[joining] - links @ self._parts, -links @ self._axes
            axes[np.arange(len(joining)), joining] += 1
            root = inverse_root(rest[:, joining])
            self._axes, self._parts = np.vstack([self._axes, root @ axes]), np.vstack([self._parts, root @ rest])
            self._left = _with_products(self._left, self._parts[-len(joining) :], self._starts, -1.0)
        self.given = wanted
        self._without.cache_clear()

    def gains(self, least: np.ndarray, leaving: np.ndarray, joining: np.ndarray) -> np.ndarray:
        """What each term explains after those before it in its block; NaN if it has under `least` left.

        The total comes last. It is as if some terms had left and others had joined, which costs less than `give`.
        """
        released, left = self._without(*leaving.tolist())
        if len(joining):
            rest = self._gram[joining] - self._parts[:, joining].T @ self._parts + released[:, joining].T @ released
            left = _with_products(left, inverse_root(rest[:, joining]) @ rest, self._starts, -1.0)
        return _gains(left, self._starts, least)

    def _released(self, *leaving: int) -> tuple[np.ndarray, np.ndarray]:
        """Each column's coordinates along the directions that only these terms span, and what is left without them."""
        released = np.linalg.qr(self._axes[:, leaving])[0].T @ self._parts if leaving else self._parts[:0]
        return released, _with_products(self._left, released, self._starts, 1.0)


@kernel
def _with_products(left: np.ndarray, parts: np.ndarray, starts: np.ndarray, sign: float) -> np.ndarray:
    left = left.copy()
    for part in parts:
        for block, start in enumerate(starts[:-1]):
            for a in range(start, starts[block + 1]):
                left[a, -1] += sign * part[a] * part[-1]
                for b in range(start, a + 1):
                    left[a, b - start] += sign * part[a] * part[b]
        left[-1, -1] += sign * part[-1] ** 2
    return left


@kernel
def _gains(left: np.ndarray, starts: np.ndarray, least: np.ndarray) -> np.ndarray:
    found, factor = np.full(len(left), np.nan), np.empty((left.shape[1], left.shape[1]))
    found[-1] = left[-1, -1]
    for block, start in enumerate(starts[:-1]):
        count = starts[block + 1] - start
        factor[: count + 1, :count] = 0
        for b in range(count):
            for a in range(b, count + 1):
                value = left[start + a, b] if a < count else left[start + b, -1]
                for k in range(b):
                    value -= factor[a, k] * factor[b, k]
                if a == b and value <= least[start + b]:
                    break
                factor[a, b] = np.sqrt(value) if a == b else value / factor[b, b]
            if factor[b, b]:
                found[start + b] = factor[count, b] ** 2
    return found
