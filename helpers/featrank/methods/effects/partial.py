"""Partialling out: each feature's curve with the others held equal, and how sure each comparison along it is.

One least-squares fit of all the terms gives each feature the coefficients that it would get from regressing what the
others leave of the target on what they leave of it (Frisch, Waugh and Lovell). Nothing is shrunk. The residuals
behind the errors are cross-fitted, since a fit's own residuals are too small.

Where rows move together, a second fit that compares each row with its neighbours is several times as exact, but biased
if the target feeds back into a feature, or acts otherwise between groups than within them. So it only moves the
estimate inside the first fit's interval. Every interval and test is the first fit's.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg

from featrank.design import Design
from featrank.design.uncertainty import Estimate, cluster_sums, spread
from featrank.methods.effects.bands import Bands
from featrank.methods.effects.neighbours import Neighbours, neighbours_of
from featrank.methods.effects.terms import Terms

_FOLDS = 10
# Too small to shrink anything. It gives a comparison that the other features fix a vast variance, and no error.
_RIDGE = 1e-8
# Holding the others equal may multiply a comparison's variance by this much before it counts as fixed by them.
FIXED = 1000
# From here it is nearly fixed. Two normal features get here at a correlation of about 0.99.
NEARLY_FIXED = 20
_MOST_FREED = 5
_CHUNK_ROWS = 10_000
# In standard errors: how far the second fit may move any comparison, and the gap past which chance does not explain
# why the fits differ (as in Hausman's test), so that it moves none.
_MOST_MOVE, _DISAGREEMENT = 1.5, 3.5


@dataclass(frozen=True)
class Curve:
    """One feature's coefficients. A comparison is a row of weights for them that sums to 0."""

    heights: np.ndarray  # terms × outputs
    influences: list[tuple[np.ndarray, bool]]  # for each clustering: outputs × clusters × terms, and if it is ordered
    inverse: np.ndarray  # the heights' covariance for independent rows of variance 1
    overlap: np.ndarray
    noise: np.ndarray  # the residual variance of each output
    freedom: int
    share: float  # of the target's variance that only this feature explains
    alone: float  # of the target's variance that its curve explains with nothing held equal
    nearby: np.ndarray | None  # the heights from comparing rows with their neighbours

    def compare(self, comparisons: np.ndarray, output: int) -> Estimate:
        """The error is the largest that any clustering gives, or that independent rows would."""
        variances = [spread(moves[output] @ comparisons.T, ordered) for moves, ordered in self.influences]
        variances.append(self.noise[output] * self._unit_variance(comparisons))
        return Estimate(comparisons @ self.heights[:, output], np.sqrt(np.max(variances, axis=0)), self.freedom)

    def best_heights(self, comparisons: np.ndarray) -> np.ndarray:
        """`heights`, moved towards `nearby` as far as the errors of all these comparisons allow."""
        if self.nearby is None or not len(comparisons):
            return self.heights
        moves = self.nearby - self.heights
        errors = np.array([self.compare(comparisons, output).error for output in range(moves.shape[1])]).T
        apart = (np.abs(comparisons @ moves) / np.maximum(errors, 1e-300)).max()
        return self.heights + moves * (_MOST_MOVE / max(apart, _MOST_MOVE) if apart < _DISAGREEMENT else 0)

    def inflation(self, comparisons: np.ndarray) -> np.ndarray:
        """How many times the variance grows because the others are held equal."""
        alone = comparisons**2 @ (1 / np.maximum(np.diag(self.overlap), 1e-3))
        return self._unit_variance(comparisons) / np.maximum(alone, 1e-300)

    def _unit_variance(self, comparisons: np.ndarray) -> np.ndarray:
        return np.maximum(((comparisons @ self.inverse) * comparisons).sum(axis=1), 0)

    @property
    def local_means(self) -> np.ndarray:
        """Weights for the curve's mean around each knot. Beside a step the heights overshoot, and these do not."""
        return self.overlap / np.maximum(self.overlap.sum(axis=1, keepdims=True), 1e-300)


class Regression:
    """The target on all terms, with the sums from which any subset of the terms or of the folds can be refitted."""

    def __init__(self, design: Design, terms: Terms) -> None:
        self._terms, self._weights = terms, design.data.weights
        self._ways = [*design.clusterings, *design.suspected_clusters]
        self.rows, outcomes = len(design.data), design.data.outcomes.astype(float)
        centred = outcomes - np.average(outcomes, axis=0, weights=self._weights)
        self._scale = float(np.abs(centred).max()) or 1.0
        self._y, self._size = centred / self._scale, terms.matrix.shape[1]
        self._folds = [pd.factorize(way.codes % _FOLDS)[0] for way in self._ways]
        self._parts = [[self._sums(np.flatnonzero(fold == k)) for k in range(fold.max() + 1)] for fold in self._folds]
        self._whole = np.sum(self._parts[0], axis=0)
        self._ridge = _RIDGE * np.maximum(np.diag(self._whole)[: self._size], 1)
        heights = self._solve(self._whole, np.arange(self._size)).astype(np.float32)
        neighbours = neighbours_of(design, self._y - terms.matrix @ heights)
        self._nearby = None if neighbours is None else self._sums(np.arange(self.rows), neighbours)

    def _sums(self, rows: np.ndarray, less: Neighbours | None = None) -> np.ndarray:
        """The weighted products of the terms and the outputs with each other."""
        sums = np.zeros((self._size + self._y.shape[1],) * 2)
        others = [less.values(table) for table in (self._terms.matrix, self._y)] if less else []
        for chunk in np.array_split(rows, 1 + len(rows) // _CHUNK_ROWS):
            block = np.hstack([self._terms.matrix[chunk], self._y[chunk]])
            if less:
                block -= less.share[chunk, None] * np.hstack([table[less.of_row[chunk]] for table in others])
            block *= np.sqrt(self._weights[chunk, None])
            sums += block.T @ block
        return sums

    def _solve(self, sums: np.ndarray, used: np.ndarray, right: np.ndarray | None = None) -> np.ndarray:
        factor = linalg.cho_factor(sums[np.ix_(used, used)] + np.diag(self._ridge[used]))
        return linalg.cho_solve(factor, sums[used, self._size :] if right is None else right)

    def _unexplained(self, used: np.ndarray) -> tuple[np.ndarray, float]:
        """Each output's residual variance, and the degrees of freedom that are left for it."""
        whole, size = self._whole, self._size
        squares = np.diag(whole)[size:] - (self._solve(whole, used) * whole[used, size:]).sum(axis=0)
        left = len(self._y) - float(np.trace(self._solve(whole, used, whole[np.ix_(used, used)])))
        return np.maximum(squares, 0) / max(left, 1e-9), left

    def _share(self, variances: np.ndarray) -> float:
        return float(variances.sum() / (np.diag(self._whole)[self._size :].sum() / (len(self._y) - 1) or 1))

    @property
    def explained(self) -> float:
        """The share of the target's variance that all the terms explain, less what chance would give."""
        return max(1 - self._share(self._unexplained(np.arange(self._size))[0]), 0)

    def curves(self, freed: dict[int, list[int]]) -> dict[int, Curve]:
        """The curve of each feature in `freed`, with all others held equal but those that it lists.

        A feature's own interactions stay out of its fit, so that its curve is their average.
        """
        alike: dict[tuple[int, ...], list[int]] = {}
        for column, others in freed.items():
            alike.setdefault(tuple(self._without(column, others)), []).append(column)
        return {
            column: curve
            for used, columns in alike.items()
            for column, curve in self._fit(np.array(used), columns).items()
        }

    def nearly_fixing(self, bands: Bands, others: list[int]) -> list[int]:
        """Those of `others` that must be let go before a number can move between its usual ends.

        Where one column is nearly the product of two others, no rows differ in it alone. A fit would still give a gap,
        made of the curves' own errors, and as likely as not with the wrong sign.
        """
        span, overlap = self._terms.spans[bands.column], self._terms.overlaps[bands.column]
        if not bands.is_ordered or bands.usual[0] == bands.usual[1]:
            return []
        comparison = np.zeros(self._size)
        comparison[span[list(bands.usual)]] = -1, 1
        alone = (1 / np.maximum(np.diag(overlap)[list(bands.usual)], 1e-3)).sum()

        def inflation(freed: list[int]) -> float:
            used = self._without(bands.column, freed)
            return float(comparison[used] @ self._solve(self._whole, used, comparison[used]) / alone)

        freed: list[int] = []
        while inflation(freed) > NEARLY_FIXED:
            left = [other for other in others if other not in (bands.column, *freed)]
            if not left or len(freed) == _MOST_FREED:
                return []
            freed.append(min(left, key=lambda other: inflation([*freed, other])))
        # Where two others each fix it, the first steps gain little, and may have taken a bystander.
        for other in freed[:-1]:
            if inflation(rest := [each for each in freed if each != other]) <= NEARLY_FIXED:
                freed = rest
        return freed

    def _without(self, column: int, freed: list[int]) -> np.ndarray:
        """All terms but those of `freed`, and the interactions of these and of the feature."""
        pairs = [span for pair, span in self._terms.pairs.items() if {column, *freed} & {*pair}]
        spans = [*pairs, *(self._terms.spans[other] for other in freed)]
        return np.delete(np.arange(self._size), [term for span in spans for term in span])

    def _fit(self, used: np.ndarray, columns: list[int]) -> dict[int, Curve]:
        heights, inverse = self._solve(self._whole, used), self._solve(self._whole, used, np.eye(len(used)))
        nearby = None if self._nearby is None else self._solve(self._nearby, used)
        noise, left = self._unexplained(used)
        scores = [self._scores(place, used) for place in range(len(self._ways))]
        freedom = max(min(round(left), *(way.count - 1 for way in self._ways)), 1)
        curves = {}
        for column in columns:
            span, scale = np.searchsorted(used, self._terms.spans[column]), self._scale
            influences = [
                (scale * each @ inverse[:, span], way.ordered) for each, way in zip(scores, self._ways, strict=True)
            ]
            whole = self._without(column, [])
            lacking = np.setdiff1d(whole, self._terms.spans[column])
            least = noise if len(whole) == len(used) else self._unexplained(whole)[0]
            share = max(self._share(self._unexplained(lacking)[0] - least), 0)
            alone = 1 - self._share(self._unexplained(np.append(0, self._terms.spans[column]))[0])
            curves[column] = Curve(
                heights=scale * heights[span],
                influences=influences,
                inverse=inverse[np.ix_(span, span)],
                overlap=self._terms.overlaps[column],
                noise=scale**2 * noise,
                freedom=freedom,
                share=min(share, 1),
                alone=alone,
                nearby=None if nearby is None else scale * nearby[span],
            )
        return curves

    def _scores(self, place: int, used: np.ndarray) -> np.ndarray:
        """Outputs × clusters × terms: the terms times the residuals of a fit that did not see the cluster."""
        way, fold, matrix = self._ways[place], self._folds[place], self._terms.matrix
        residuals, heights = self._y.copy(), np.zeros((self._size, self._y.shape[1]))
        for k, part in enumerate(self._parts[place]):
            heights[used] = self._solve(self._whole - part, used)
            rows = np.flatnonzero(fold == k)
            residuals[rows] -= matrix.take(rows, axis=0) @ heights.astype(np.float32)
        weighted = (residuals * self._weights[:, None]).astype(np.float32)
        scores = np.array([cluster_sums(matrix, way.codes, way.count, each)[:, used] for each in weighted.T], float)
        return scores - scores.mean(axis=1, keepdims=True)
