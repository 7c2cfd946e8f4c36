"""Does a feature tell something that given ones do not? Shah and Peters's (2020) generalised covariance measure.

The target and the feature are each regressed on the given features, and the test asks whether what is left of the two
covaries. It holds if either regression is good, or both are fair.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from featrank.design.partitions import Clusters
from featrank.design.pvalues import Test, score_test, simes
from featrank.design.uncertainty import cluster_sums
from featrank.signals.candidates import Candidates
from featrank.signals.products import best_products
from featrank.signals.regression import Projection, Residuals, regress
from featrank.signals.strata import budgets, variance_shares, whitened

# How the error budget is split. Most real effects have a trend; `any` tests all of a unit's terms at once.
SHAPE_BUDGET = {"trend": 0.5, "curve": 0.08, "missing": 0.15, "levels": 0.6, "any": 0.22}
_PRODUCT_BUDGET = 0.2
# Directions that the given features explain to within this hold nothing but the rounding to bins.
_MIN_VARIANCE_LEFT = 2e-3
# A stratum must keep this share of its degrees of freedom. With less, residuals are too unlike errors to test by.
_MIN_FREE_SHARE = 0.4
# Units are tested in batches of about this many cells: 80 MB.
_BATCH_CELLS = 20_000_000


@dataclass(frozen=True)
class Outcome:
    p_value: float
    # Twice the log of how much likelier the target is with the unit, less a penalty for its terms, as in AIC.
    merit: float


class ConditionalTest:
    """Tests any unit beside the `given` ones."""

    def __init__(self, candidates: Candidates, given: tuple[int, ...], *, trees: bool) -> None:
        self.candidates, self.given = candidates, given
        regression = regress(candidates, given, trees=trees)
        self._residuals = [regression.residuals(number) for number in range(len(candidates.strata))]
        self._shares = np.mean([variance_shares(candidates.strata, score) for score in candidates.target], axis=0)
        self._errors = regression.errors

    @cached_property
    def whitened_residuals(self) -> np.ndarray:
        """Between rows, the stratum that holds the most."""
        return whitened(self._residuals[0].values, self.candidates.data.weights)

    @property
    def has_room(self) -> bool:
        """Whether the given features leave enough rows for any test."""
        return any(map(_freedom, self._residuals))

    def __call__(self, units: list[int]) -> dict[int, Outcome]:
        size = max(1, _BATCH_CELLS // (10 * len(self.candidates.data)))
        return {
            unit: outcome
            for k in range(0, len(units), size)
            for unit, outcome in self._batch(units[k : k + size]).items()
        }

    def _batch(self, units: list[int]) -> dict[int, Outcome]:
        tests: list[list[Test]] = [[] for _ in units]
        shares = np.array([self.candidates[unit].shares for unit in units])
        budget = np.array([budgets(each, self._shares) for each in shares])
        information, in_products = np.zeros(shares.shape), np.zeros(len(units))
        gains = {shape: np.zeros(shares.shape) for shape in SHAPE_BUDGET}
        for number, residuals in enumerate(self._residuals):
            scores, free = len(residuals.values), _freedom(residuals)
            if not free:
                continue
            if number == 0 and self.given:
                for k, (p_value, excess) in enumerate(self._product_tests(units)):
                    tests[k].append((p_value, _PRODUCT_BUDGET))
                    in_products[k] = _likelihood_ratio(excess, free * scores)
            visible = np.flatnonzero(budget[:, number]).tolist()
            for k, shapes in zip(visible, self._shape_tests([units[k] for k in visible], number, free), strict=True):
                weight = (1 - _PRODUCT_BUDGET) * budget[k, number] / (sum(map(SHAPE_BUDGET.__getitem__, shapes)) or 1)
                for shape, (p_value, excess) in shapes.items():
                    tests[k].append((p_value, weight * SHAPE_BUDGET[shape]))
                    gains[shape][k, number] = _likelihood_ratio(excess, free * scores)
                information[k, number] = free * shares[k, number] / (residuals.values.var() + 1e-12)
        # One effect must serve in all strata, as in generalised least squares. So a noisy proxy for a group's trait,
        # which tells much between groups and nothing within them, has less merit than the trait.
        pooled = np.max([np.sqrt(gain * information).sum(axis=1) ** 2 for gain in gains.values()], axis=0)
        merits = np.maximum(pooled / np.maximum(information.sum(axis=1), 1e-12), in_products)
        return {unit: Outcome(simes(own), merit) for unit, own, merit in zip(units, tests, merits, strict=True)}

    def _shape_tests(self, units: list[int], number: int, free: int) -> list[dict[str, tuple[float, float]]]:
        """For each unit and shape, the p-value and the chi-square above twice its degrees of freedom."""
        if not units:
            return []
        residuals, clusters = self._residuals[number], self.candidates.strata[number].clusters
        projection = residuals.projection
        terms = [self.candidates[unit] for unit in units]
        left = np.vstack([each.in_strata[number] for each in terms])
        left -= projection.fitted(left)
        variances = projection.weights**2 * projection.variances
        scores = whitened(residuals.values, projection.weights) * np.sqrt(free / len(variances) * self._calm(number))
        if not len(scores):
            return [{} for _ in units]
        sums = np.array([cluster_sums(left.T, clusters.codes, clusters.count, score) for score in scores])
        left *= np.sqrt(variances / variances.sum()).astype(np.float32)
        found, start = [], 0
        for each in terms:
            own = slice(start, start := start + len(each.shapes))
            blocks = {shape: each.shapes == shape for shape in SHAPE_BUDGET if shape in each.shapes}
            if "spline" in each.shapes or len(blocks) > 1:
                blocks["any"] = each.shapes != "raw"
            covariance = (left[own] @ left[own].T).astype(float)
            least = _MIN_VARIANCE_LEFT * each.shares[number]
            found.append(
                {
                    shape: _block_test(sums[:, :, own][:, :, block], covariance[np.ix_(block, block)], least, clusters)
                    for shape, block in blocks.items()
                }
            )
        return found

    def _calm(self, number: int) -> float:
        """Classes that are nearly told apart leave less error than their chances say, and the chances count."""
        residuals = self._residuals[number]
        if number or not self.candidates.data.target.classes or len(self._errors) > 1:
            return 1.0
        weights = residuals.projection.weights
        return min(1.0, float(weights @ self._errors[0] ** 2 / (weights @ residuals.projection.variances)))

    @cached_property
    def _across_strata(self) -> Projection:
        """On the given terms, as far as they can meet in a product."""
        candidates, projection = self.candidates, self._residuals[0].projection
        if len(candidates.strata) == 1:
            return projection
        terms = np.vstack([candidates[unit].for_products for unit in self.given])
        return replace(projection, terms=np.vstack([projection.terms[:1], terms]))

    def _product_tests(self, units: list[int]) -> list[tuple[float, float]]:
        candidates, stratum = self.candidates, self.candidates.strata[0]
        tested = stratum.for_products(np.vstack([candidates[unit].factors for unit in units])).copy()
        tested -= self._across_strata.fitted(tested)
        spread = tested.std(axis=1, keepdims=True)
        tested *= (spread**2 > _MIN_VARIANCE_LEFT) / np.maximum(spread, 1e-9)
        partners = np.vstack([candidates[unit].as_partner for unit in self.given])
        products = best_products(
            tested, partners, np.zeros((len(tested), len(partners)), bool), self.whitened_residuals, stratum.clusters
        )
        counts = np.array([len(candidates[unit].factors) for unit in units])
        starts = np.cumsum(counts) - counts
        p_values = np.minimum(np.minimum.reduceat(products.p_value, starts) * counts, 1)
        return list(zip(p_values, np.maximum.reduceat(products.statistic, starts) - 2 * np.log(counts), strict=True))


def _freedom(residuals: Residuals) -> int:
    """The degrees of freedom that are left in a stratum, or 0 if they are too few."""
    terms, size = residuals.projection.terms.shape
    return size - terms if size - terms >= _MIN_FREE_SHARE * size else 0


def _block_test(sums: np.ndarray, covariance: np.ndarray, least: float, clusters: Clusters) -> tuple[float, float]:
    """`sums` is (scores × clusters × terms), and `covariance` is that of the terms."""
    sizes, axes = np.linalg.eigh(covariance)
    standard = np.hstack(list(sums @ (axes[:, sizes > least] / np.sqrt(sizes[sizes > least]))))
    p_value, statistic = score_test(standard, standard.shape[1], clusters.ordered)
    return p_value, statistic - 2 * standard.shape[1]


def _likelihood_ratio(chi_square: float, freedom: int) -> float:
    """From a score statistic, which levels off, to a measure that tells two strong features apart."""
    return float(-freedom * np.log1p(-np.clip(chi_square / freedom, 0, 0.999)))
