"""The order of the signals, by backward elimination, and what each adds to those above it."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import optimize

from featrank.signals.candidates import Candidates, standardised
from featrank.signals.regression import UNITS_PER_TERM, additive, interactions
from featrank.signals.strata import Stratum, target_scores

# A share of each term's sum of squares, which lets exact copies be told from each other.
_RIDGE = 1e-4

Part = tuple[set[int], np.ndarray]  # some terms, and the units that they need


@dataclass
class _LeastSquares:
    """A response regressed on terms in one stratum. Terms leave by Goodnight's (1979) sweep, with no new pass."""

    inverse: np.ndarray
    slopes: np.ndarray
    owners: list[set[int]]
    by_chance: float  # the variance that a useless term explains

    @classmethod
    def of(cls, parts: list[Part], stratum: Stratum, response: np.ndarray, weights: np.ndarray) -> "_LeastSquares":
        mass = stratum.means(weights) / len(stratum.clusters.codes)
        terms, target = np.vstack([terms for _, terms in parts]), stratum.of(response).astype(np.float32)
        for values in (terms, target):
            values -= (values @ (mass / mass.sum()).astype(np.float32))[:, None]
            values *= np.sqrt(mass).astype(np.float32)
        terms /= np.maximum(np.linalg.norm(terms, axis=1, keepdims=True), 0.01 * np.sqrt(weights.mean()))
        inverse = np.linalg.inv((terms @ terms.T).astype(float) + _RIDGE * np.eye(len(terms)))
        slopes = inverse @ (with_target := terms @ target.T)
        left = (target**2).sum() - (slopes * with_target).sum()
        freedom = len(mass) - len(terms) + _RIDGE * np.trace(inverse) - 1
        return cls(inverse, slopes, [units for units, terms in parts for _ in terms], max(left, 0) / max(freedom, 1))

    def _terms_of(self, unit: int) -> np.ndarray:
        return np.array([unit in units for units in self.owners], bool)

    def loss_without(self, unit: int) -> float:
        own = self._terms_of(unit)
        block, slopes = self.inverse[np.ix_(own, own)], self.slopes[own]
        freedom = own.sum() - _RIDGE * np.trace(block)
        return float((slopes * np.linalg.solve(block, slopes)).sum() - freedom * self.by_chance)

    def remove(self, unit: int) -> None:
        own = self._terms_of(unit)
        shift = np.linalg.solve(self.inverse[np.ix_(own, own)], self.inverse[np.ix_(own, ~own)]).T
        self.slopes = self.slopes[~own] - shift @ self.slopes[own]
        self.inverse = self.inverse[np.ix_(~own, ~own)] - shift @ self.inverse[np.ix_(own, ~own)]
        self.owners = [units for units in self.owners if unit not in units]


def in_order(candidates: Candidates, signals: list[int], controls: list[int]) -> list[int]:
    """Best first. The one with the least Wald statistic leaves first, so a stand-in gets no credit for repeating."""
    if len(signals) < 2:
        return signals
    given = (*controls, *signals)
    fit = additive(candidates, given)
    products = interactions(candidates, given, fit.residuals(0))
    response, weights = fit.index + fit.errors / fit.variances, candidates.data.weights * fit.variances
    fits = []
    for number, stratum in enumerate(candidates.strata):
        parts = [({unit}, candidates[unit].in_strata[number]) for unit in given]
        if sum(len(terms) for _, terms in parts) * UNITS_PER_TERM > len(stratum.clusters.codes):
            parts = [({unit}, candidates[unit].in_strata[number][candidates[unit].coarse]) for unit in given]
        parts += [(pair, stratum.of(terms)) for pair, terms in products if number == 0]
        if 0 < sum(len(terms) for _, terms in parts) < len(stratum.clusters.codes) - 1:
            fits.append(_LeastSquares.of(parts, stratum, response, weights))
    order: list[int] = []
    while staying := [unit for unit in signals if unit not in order]:
        order.insert(0, min(staying, key=lambda unit: sum(each.loss_without(unit) for each in fits)))
        for each in fits:
            each.remove(order[0])
    return order


def contributions(candidates: Candidates, order: list[int], controls: list[int], *, of_ranks: bool) -> dict[int, float]:
    """Unit → the rise in adjusted R² as it joins the controls and those before it; best first.

    The two of a product share its gain evenly, and so do neighbours of which the later adds more. With `of_ranks`,
    the R² is that of the target's normal scores.
    """
    if not order:
        return {}
    given = (*controls, *order)
    products = interactions(candidates, given, additive(candidates, given).residuals(0))
    data = candidates.data
    target = target_scores(data) if data.target.classes or of_ranks else standardised(data.y)[None].astype(float)
    rises_in = cache(lambda *units: _rises(candidates, target, list(units), controls, products))
    rises = rises_in(*order)
    if products:
        # A product's gain can lift a unit. But of two that sharpen each other, whichever comes second adds more.
        rises = rises_in(*_overtaken(order, [rises, rises_in(*sorted(order, key=lambda unit: -rises[unit]))]))
    pooled = optimize.isotonic_regression(list(rises.values()), increasing=False).x
    return dict(zip(rises, np.maximum(pooled, 0).tolist(), strict=True))


def _overtaken(order: list[int], trials: list[dict[int, float]]) -> list[int]:
    """`order`, in which a unit passes those that add less than it in every one of the `trials`."""
    places: list[int] = []
    for unit in order:
        place = len(places)
        while place and all(rises[unit] > rises[places[place - 1]] for rises in trials):
            place -= 1
        places.insert(place, unit)
    return places


def _rises(
    candidates: Candidates, target: np.ndarray, order: list[int], controls: list[int], products: list[Part]
) -> dict[int, float]:
    data = candidates.data
    variance = ((target - (target @ data.weights / len(data))[:, None]) ** 2 @ data.weights).sum() / len(data) or 1

    def unexplained(units: list[int], pairs: list[Part]) -> float:
        fit = additive(candidates, tuple(units), [terms for _, terms in pairs])
        fit, total = fit if data.target.classes else replace(fit, errors=target), 0.0
        for left in map(fit.residuals, range(len(candidates.strata))):
            if (free := left.values.shape[1] - len(left.projection.terms)) > 0:
                total += (left.values**2 @ left.projection.weights).sum() / free
        return total / variance

    units, pairs = list(controls), [part for part in products if part[0] <= set(controls)]
    rises, before = dict.fromkeys(order, 0.0), unexplained(units, pairs)
    whole = max(before, 1)  # useless controls can leave more than all, by the adjustment
    for unit in order:
        units.append(unit)
        rises[unit] = before - (before := unexplained(units, pairs))
        for pair in {frozenset(pair) for pair, _ in products if unit in pair and pair <= set(units)}:
            pairs += [part for part in products if part[0] == pair]
            gain, sharing = before - (before := unexplained(units, pairs)), pair.difference(controls)
            for each in sharing:
                rises[each] += gain / len(sharing)
    return {unit: rise / whole for unit, rise in rises.items()}
