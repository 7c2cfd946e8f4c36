"""Penalties that let each curve bend only as far as the rows bear out, by Wood and Fasiolo's (2017) updates."""

from collections.abc import Sequence

import numpy as np

from featrank.additive.blocks import Block, starts_of
from featrank.additive.fit import Fit
from featrank.additive.gram import Swept

# A trend, a level, a gap and the heights of a grade are never shrunk.
_FREE = ("trend", "missing", "levels")
_UPDATES = 6


class Smoothing:
    """Each block's further terms have a prior variance of its own, which falls with the cube of their number."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        shrunk = [~np.isin(b.shapes, _FREE) & (len(b.bases) > 1 or not b.bases[0].is_grade) for b in blocks]
        # The terms of a product have no order.
        ranks = [each * np.cumsum(each) ** (3 * (len(b.bases) == 1)) for each, b in zip(shrunk, blocks, strict=True)]
        self._ranks = np.concatenate([[0], *ranks])
        self._block = np.repeat(np.arange(len(blocks) + 1), np.diff(starts_of(blocks), prepend=0))
        self._strengths = np.zeros(len(blocks) + 1)

    @property
    def penalties(self) -> np.ndarray:
        return np.asarray(self._strengths[self._block] * self._ranks)

    def __call__(self, fit: Fit, gram: np.ndarray) -> np.ndarray:
        """Each term's penalty, from this Gram matrix and the last one's penalties."""
        terms, ranks = np.arange(len(gram) - 1), self._ranks

        def by_block(values: np.ndarray) -> np.ndarray:
            return np.bincount(self._block, values * (ranks > 0))

        information = by_block(np.diag(gram)[:-1]) / np.maximum(by_block(np.ones(len(terms))), 1) + 1e-12
        self._strengths += (self._strengths == 0) * information / 1000
        for _ in range(_UPDATES):
            swept = Swept(gram + np.diag(np.append(self.penalties, 0)), terms)
            left = max(gram[-1, -1] - swept.slopes @ gram[:-1, -1], 1e-12 * gram[-1, -1])
            left = max(left * (1 if fit.response.family.is_linear else fit.inflation), 1e-300)
            used = by_block(1 - self.penalties * (swept.root**2).sum(axis=0))
            # As if one more term were as large as its error, so that no curve is ever taken to be surely straight.
            sizes = by_block(ranks * swept.slopes**2) * max(fit.ties.freedom - len(terms), 1) / left + 1 / information
            self._strengths = (used + 1) / sizes
        return self.penalties
