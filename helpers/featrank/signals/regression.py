"""The target regressed on some features, with their curves and interactions: what a further one must add to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xgboost
from scipy import linalg, special

from featrank.data.dataset import even_sample
from featrank.models.boosting import matrix
from featrank.signals.candidates import Candidates, Terms, standardised
from featrank.signals.strata import whitened
from featrank.signals.tails import has_heavy_tails, winsorised
from featrank.threads import in_parallel

# A share of each column's own sum of squares, which lets exact copies be regressed on.
_RIDGE = 1e-5
# Terms are multiplied this many rows at a time, so that their float64 copy stays small.
_BLOCK_ROWS = 2048
# The prior precision of a standardised term's log-odds. It keeps classes that separate from running off.
_LOGISTIC_PENALTY = 0.5
# The fit need not converge, since the least squares that follow are one more step.
_NEWTON_STEPS = 5
# No row is taken as surer than this, or a few wrong ones would weigh everything.
_MIN_VARIANCE = 0.01
# Each term costs a degree of freedom. With fewer units than this to a term, only the coarse terms are used.
UNITS_PER_TERM = 3
# A product joins the regression from this chi-square above what the best of all pairs gets by chance.
_PRODUCT_EXCESS = 4
# Each costs terms in every test. Fainter ones are left to the trees.
_MOST_PRODUCTS = 8
# A product with a whole curve costs many terms, so it must tell this many times as much.
_WIDER = 1.5
# Trees only mop up what the terms leave, so they are few and shallow, and need not see every row.
_TREES = {"max_depth": 3, "eta": 0.25, "max_bin": 64, "base_score": 0, "lambda": 5, "nthread": 1}
_ROUNDS = 24
_TREE_FOLDS = 3
_MOST_TREE_ROWS = 20_000


@dataclass(frozen=True)
class Projection:
    """Weighted least squares on some terms, in one stratum."""

    terms: np.ndarray  # (terms × units)
    weights: np.ndarray  # the user's
    variances: np.ndarray  # of the target, up to a factor

    @cached_property
    def _roots(self) -> np.ndarray:
        return np.sqrt(self.weights * self.variances).astype(np.float32)

    def _weighted(self, values: np.ndarray) -> np.ndarray:
        return values if (self._roots == 1).all() else values * self._roots

    @cached_property
    def _weighted_terms(self) -> np.ndarray:
        return self._weighted(self.terms)

    @cached_property
    def _factor(self) -> tuple[np.ndarray, bool]:
        # In float32, the rounding of a column of few values adds up to more than the ridge.
        terms = self._weighted_terms
        gram = np.zeros((len(terms), len(terms)))
        for start in range(0, terms.shape[1], _BLOCK_ROWS):
            block = terms[:, start : start + _BLOCK_ROWS].astype(float)
            gram += block @ block.T
        return linalg.cho_factor(gram + _RIDGE * np.diag(np.diag(gram) + 0.01 * len(self.weights)), check_finite=False)

    def fitted(self, values: np.ndarray) -> np.ndarray:
        with_terms = self._weighted_terms @ self._weighted(values.astype(np.float32, copy=False)).T
        slopes = linalg.cho_solve(self._factor, with_terms, check_finite=False)
        return slopes.T.astype(np.float32) @ self.terms


@dataclass(frozen=True)
class Residuals:
    """What the regression leaves of the target in one stratum."""

    projection: Projection
    values: np.ndarray  # (scores × units)
    explained: np.ndarray  # by the least squares, on the scale of the link


@dataclass(frozen=True)
class Regression:
    """A generalised additive model on the `given` units and on `extra` terms that are functions of them."""

    candidates: Candidates
    given: tuple[int, ...]
    extra: np.ndarray  # (terms × rows)
    index: np.ndarray  # the log-odds of classes; zeros for a number, which least squares alone fit
    errors: np.ndarray
    variances: np.ndarray

    def residuals(self, number: int) -> Residuals:
        candidates, stratum = self.candidates, self.candidates.strata[number]
        units = len(stratum.clusters.codes)
        parts = [candidates[unit].in_strata[number] for unit in self.given]
        if (sum(map(len, parts)) + len(self.extra)) * UNITS_PER_TERM > units:
            parts = [part[candidates[unit].coarse] for part, unit in zip(parts, self.given, strict=True)]
        others = (self.extra, candidates.untested_dummies(self.given))
        terms = np.vstack([np.ones(units, np.float32), *parts, *map(stratum.of, others)])
        projection = Projection(terms, stratum.means(candidates.data.weights), stratum.means(self.variances))
        errors = stratum.of(self.errors)
        explained = projection.fitted(errors / projection.variances)
        return Residuals(projection, errors - projection.variances * explained, explained)


def regress(candidates: Candidates, given: tuple[int, ...], *, trees: bool) -> Regression:
    """Splines, then the products that matter, then a curve in the fitted values, and with `trees` whatever is left."""
    fit = additive(candidates, given)
    if not given:
        return fit
    left = fit.residuals(0)
    if products := [terms for _, terms in interactions(candidates, given, left)]:
        fit = additive(candidates, given, products)
        left = fit.residuals(0)
    index = fit.index + left.explained
    extra = [fit.extra, _curves(index[:2])]
    if trees:
        extra.append(_boosted(candidates, given, index, left))
    return Regression(candidates, given, np.vstack(extra), fit.index, fit.errors, fit.variances)


def choose_scale(candidates: Candidates, given: tuple[int, ...]) -> None:
    """Test a number itself, and not its normal scores, if `given` explain more of it: effects add up on that scale."""
    if given and not candidates.data.target.classes:
        stratum, unexplained = candidates.strata[0], {}
        for values in (False, True):
            candidates.use_values(values)
            left = regress(candidates, given, trees=False).residuals(0).values
            # To fit one extreme value would explain most of a heavy-tailed target, so its tails are not counted.
            whole = winsorised(candidates.target) if values and has_heavy_tails(candidates.data) else candidates.target
            unexplained[values] = left.var() / (stratum.of(whole).var() or 1e-12)
        candidates.use_values(unexplained[True] < unexplained[False])


def additive(candidates: Candidates, given: tuple[int, ...], products: Sequence[np.ndarray] = ()) -> Regression:
    target, weights = candidates.target, candidates.data.weights
    extra = np.vstack([np.empty((0, len(weights)), np.float32), *products])
    if not candidates.data.target.classes:
        return Regression(candidates, given, extra, np.zeros_like(target), target, np.ones(len(weights)))
    bounded = (candidates[unit].values[candidates[unit].shapes != "raw"] for unit in given)
    terms = np.vstack([np.ones(len(weights), np.float32), *bounded, extra])
    penalty = np.append(0, np.full(len(terms) - 1, _LOGISTIC_PENALTY))
    slopes = np.zeros((len(target), len(terms)))
    slopes[:, 0] = special.logit((target @ weights + 0.5) / (len(weights) + 1))
    for step in range(_NEWTON_STEPS + 1):
        # Each class against the rest, with one set of weights for all so that they share one matrix.
        index = slopes.astype(np.float32) @ terms
        chances = special.expit(index)
        variances = (chances * (1 - chances)).max(axis=0)
        variances = np.maximum(variances, _MIN_VARIANCE * variances.mean())
        if step < _NEWTON_STEPS and given:
            weighted = terms * np.sqrt(weights * variances).astype(np.float32)
            hessian = weighted @ weighted.T + np.diag(penalty + 1e-6)
            gradient = ((target - chances) * weights).astype(np.float32) @ terms.T - slopes * penalty
            change = np.linalg.solve(hessian, gradient.T).T
            # A rare class's first steps overshoot, so none may move the log-odds by much more than 1.
            slopes += change / max(1, float((change.astype(np.float32) @ terms).std(axis=1).max()) / 1.5)
    return Regression(candidates, given, extra, index, target - chances, variances.astype(float))


def interactions(candidates: Candidates, given: tuple[int, ...], left: Residuals) -> list[tuple[set[int], np.ndarray]]:
    """The pairs of `given` whose products tell of what is `left`, with those products."""
    if len(given) < 2:
        return []
    factors = np.vstack([candidates[unit].as_partner for unit in given])
    owner = np.repeat(given, [len(candidates[unit].as_partner) for unit in given])
    scores = whitened(left.values, left.projection.weights).astype(np.float32)
    chi_squares = np.where(owner[:, None] < owner, _chi_squares(factors, factors, scores), 0)
    by_chance = 2 * np.log(max((owner[:, None] < owner).sum() * len(scores), 1))
    room = min(_MOST_PRODUCTS, len(candidates.data) // 100)
    found = []
    widened: set[tuple[int, int]] = set()
    for a, b in zip(*np.unravel_index(np.argsort(-chi_squares, axis=None)[:room], chi_squares.shape), strict=True):
        if chi_squares[a, b] <= by_chance + _PRODUCT_EXCESS:
            break
        ours, theirs = (_with_raw(candidates[owner[k]], factors[k]) for k in (a, b))
        terms = [(ours[:, None] * theirs).reshape(-1, factors.shape[1])]
        for factor, unit in {(a, owner[b]), (b, owner[a])} - widened:
            # One of the two may change the other's whole curve.
            curve = candidates[unit].values[candidates[unit].shapes != "raw"]
            if _chi_squares(factors[[factor]], curve, scores).sum() > _WIDER * (chi_squares[a, b] + 2 * len(curve)):
                terms.append(factors[factor] * curve)
                widened.add((factor, unit))
        found.append(({int(owner[a]), int(owner[b])}, np.vstack(terms)))
    return found


def _chi_squares(first: np.ndarray, second: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Of each product of a row of `first` and one of `second`, against the score that it suits best."""
    found = np.zeros((len(first), len(second)))
    for weighted in (first * score for score in scores):
        found = np.maximum(found, (weighted @ second.T) ** 2 / (weighted**2 @ (second**2).T + 1e-6))
    return found


def _with_raw(terms: Terms, factor: np.ndarray) -> np.ndarray:
    """Ranks find a product, and the values themselves fit it exactly where it is one."""
    return np.vstack([factor, terms.values[terms.shapes == "raw"][:1]])


def _curves(index: np.ndarray) -> np.ndarray:
    """Pregibon's (1980) terms for a wrong link, without which every feature would seem to interact."""
    return np.array([np.abs(standardised(each) - knot) for each in index for knot in (-1, 0, 1)], np.float32)


def _boosted(candidates: Candidates, given: tuple[int, ...], index: np.ndarray, left: Residuals) -> np.ndarray:
    """What trees on `given` predict of the residuals of rows that they did not see, if anything."""
    data = candidates.data.keep([column for unit in given for column in candidates.units[unit]])
    X, weights = np.ascontiguousarray(data.X), data.weights * left.projection.variances
    working = (left.values / left.projection.variances).T
    working /= np.sqrt(np.average(working**2, axis=0, weights=weights)) + 1e-12
    fold, predicted = candidates.strata[0].clusters.codes % _TREE_FOLDS, np.zeros(working.shape, np.float32)

    def predict(held: np.ndarray) -> None:
        rows = np.flatnonzero(~held)[even_sample((~held).sum(), _MOST_TREE_ROWS, 0)]
        known = matrix(data, X[rows], label=working[rows], weight=weights[rows] / weights.mean(), nthread=1)
        booster = xgboost.train(_TREES | {"max_cat_to_onehot": 1001, "min_child_weight": 10}, known, _ROUNDS)
        predicted[held] = booster.inplace_predict(X[held]).reshape(held.sum(), -1)

    in_parallel(predict, [fold == number for number in np.unique(fold) if np.ptp(fold)])
    # Residuals sum to 0, so trees that learnt nothing predict them with the wrong sign, which must not be used.
    return predicted.T[weights @ (predicted * working) > 0]
