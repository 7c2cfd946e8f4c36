"""Exact tests of each unit beside the others, along one path of backward elimination.

Both the target and the unit are regressed on the others, and the test asks whether what is left of the two covaries, as
in Shah and Peters's (2020) generalised covariance measure. It holds if either regression is good, or both are fair.
"""

from collections.abc import Collection, Sequence

import numpy as np

from featrank.additive.gram import Swept
from featrank.additive.inference import Scores, budgeted, shape_tests
from featrank.design.pvalues import Test, simes
from featrank.signals.stepwise import System
from featrank.threads import in_parallel

# Below this rate the path ends, since no user asks for a stricter one.
SURE = 1e-4
# What the others' curves miss can pass only for a unit that they explain this much of.
RELATED = 0.02


class Exact:
    def __init__(self, system: System, budgets: Sequence[float], factors: np.ndarray) -> None:
        self._system, self._budgets, self._factors = system, budgets, factors
        self._guards: dict[int, dict[int, np.ndarray]] = {}

    def p_values(self, places: Sequence[int], given: Collection[int], leaving: Collection[int] = ()) -> np.ndarray:
        """Of the units at `places`, each with its products among `leaving`, beside the `given` items."""
        return np.array([simes(tests) for tests in zip(*self._tests(places, given, leaving), strict=True)]).clip(0, 1)

    def _tests(self, places: Sequence[int], given: Collection[int], leaving: Collection[int]) -> list[list[Test]]:
        system, found = self._system, []
        if not places:
            return []
        own = [system.terms_of(system.needing(place, leaving)) for place in places]
        tries = max(
            [1.0, *(system.items[k].blocks[0].tries * system.partners(given) for k in leaving if k not in places)]
        )
        for k, fit in enumerate(system.fits):
            swept, tests = Swept(system.grams[k], system.given(given)), []
            left = swept.residuals(system.columns[k], np.concatenate([*own, [-1]]))
            residuals = left[-1] / np.sqrt(fit.dispersion(left[-1], len(swept.given)))
            for place, terms, values in zip(places, own, np.split(left, np.cumsum([*map(len, own)])), strict=False):
                shapes, least = system.shapes[terms], system.least[k][terms]
                if (guard := self._guards.get(place, {}).get(k)) is not None:
                    guard = swept.less_fitted(guard, system.columns[k])
                    values, shapes, least = np.vstack([guard, values]), np.append("held", shapes), np.append(0, least)
                shaped = shape_tests(Scores.of(values, residuals, fit.ties), shapes, least, fit.ties)
                if product := shaped.get("product"):
                    shaped["product"] = product._replace(p_value=product.p_value * tries)
                tests.append((simes(budgeted(shaped)) * self._factors[place], self._budgets[k]))
            found.append(tests)
        return found

    def _beside_rest(self, place: int, chosen: set[int]) -> float:
        leaving = self._system.needing(place, chosen)
        return float(self.p_values([place], chosen - leaving, leaving)[0])

    def eliminated(self, count: int) -> dict[int, float]:
        """Place → its p-value when it was the weakest, for `count` judged units. The strongest come last."""
        system, chosen = self._system, set(range(len(self._system.items)))
        units = [place for place, item in enumerate(system.items) if not item.is_product]
        self._guards = dict(zip(units, in_parallel(lambda place: self._guard(place, chosen), units), strict=True))
        waiting, found = dict(zip(units, in_parallel(lambda k: self._beside_rest(k, chosen), units), strict=True)), {}
        fresh = set(units)
        while waiting:
            weakest = max(waiting, key=waiting.__getitem__)
            if weakest not in fresh:  # another's leaving mostly strengthens a unit, so only the weakest is tested anew
                # Its trees may have leant on a unit that has left.
                self._guards[weakest] = self._guards[weakest] and self._guard(weakest, chosen)
                waiting[weakest] = self._beside_rest(weakest, chosen)
                fresh.add(weakest)
                continue
            found[weakest] = waiting.pop(weakest)
            if found[weakest] * count / (len(waiting) + 1) > SURE:
                chosen, fresh = chosen - system.needing(weakest, chosen), set()
        return found

    def _guard(self, place: int, chosen: set[int]) -> dict[int, np.ndarray]:
        """For each output in which the others explain the unit, what trees on them foretell of what it adds."""
        from featrank.signals.guard import foretold  # XGBoost is slow to import, and a first look needs no exact test

        system, guards, lead = self._system, {}, self._system.starts[place]
        others = chosen - system.needing(place, chosen)
        blocks = [*system.controls, *(block for k in others for block in system.items[k].blocks)]
        columns = sorted({j for block in blocks for j in block.columns})
        for k, fit in enumerate(system.fits if columns else ()):
            swept = Swept(system.grams[k], system.given(others))
            explained = ((swept.root @ swept.gram[swept.given, lead]) ** 2).sum() / swept.gram[lead, lead]
            if explained > RELATED + 2 * len(swept.given) / len(fit.margins):
                own = system.terms_of(chosen - others)
                guards[k] = foretold(fit, columns, *swept.fitted_before_and_by(own, system.terms))
        return {k: system.fits[k].whitened(guard[None]) for k, guard in guards.items() if guard is not None}
