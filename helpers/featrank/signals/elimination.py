"""Exact tests of each unit beside the others, along one path of backward elimination.

Both the target and the unit are regressed on the others, and the test asks whether what is left of the two covaries, as
in Shah and Peters's (2020) generalised covariance measure. It holds if either regression is good, or both are fair.
"""

from collections.abc import Collection, Sequence

import numpy as np
import xgboost

from featrank.additive.gram import Swept
from featrank.additive.inference import Scores, budgeted, shape_tests
from featrank.data.dataset import even_sample
from featrank.design.pvalues import simes
from featrank.models.boosting import matrix
from featrank.signals.stepwise import System
from featrank.threads import in_parallel

# Below this rate the path ends, since no user asks for a stricter one.
SURE = 1e-4
# Trees only mop up what the terms leave, so they are few and shallow, and need not see every row.
_TREES = {"max_depth": 3, "eta": 0.35, "max_bin": 32, "base_score": 0, "lambda": 5, "min_child_weight": 10}
_ROUNDS, _TREE_FOLDS, _MOST_TREE_ROWS = 16, 2, 10_000
# What the others' curves miss can pass only for a unit that they explain this much of.
RELATED = 0.02


class Exact:
    def __init__(self, system: System, budgets: Sequence[float], factors: np.ndarray) -> None:
        self._system, self._budgets, self._factors = system, budgets, factors
        self._guards: dict[int, dict[int, np.ndarray]] = {}

    def p_values(self, places: Sequence[int], given: Collection[int], leaving: Collection[int] = ()) -> np.ndarray:
        """Of the units at `places`, each with its products among `leaving`, beside the `given` items."""
        return np.array([simes(tests) for tests in zip(*self._tests(places, given, leaving), strict=True)]).clip(0, 1)

    def _tests(self, places: Sequence[int], given: Collection[int], leaving: Collection[int]) -> list[list[tuple]]:
        system, found = self._system, []
        if not places:
            return []
        own = [system.terms_of(system.needing(place, leaving)) for place in places]
        tries = max([1.0, *(system.items[k].blocks[0].tries * len(given) for k in leaving if k not in places)])
        for k, fit in enumerate(system.fits):
            swept, tests = Swept(system.grams[k], system.given(given)), []
            left = swept.residuals(system.columns[k], np.concatenate([*own, [-1]]))
            residuals = left[-1] / np.sqrt(fit.dispersion(left[-1], len(swept.given)))
            for place, terms, values in zip(places, own, np.split(left, np.cumsum([*map(len, own)])), strict=False):
                shapes, least = system.shapes[terms], system.least[k][terms]
                if (guard := self._guards.get(place, {}).get(k)) is not None:
                    guard = (
                        guard
                        - (swept.root @ (system.columns[k] @ guard)[swept.given])
                        @ swept.root
                        @ system.columns[k][swept.given]
                    )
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

    def eliminated(self, chosen: set[int], count: int) -> dict[int, float]:
        """Place → its p-value when it was the weakest, for `count` judged units. The strongest come last."""
        system, chosen = self._system, set(chosen)
        units = [place for place in sorted(chosen) if not system.items[place].is_product]
        self._guards = dict(zip(units, in_parallel(lambda place: self._guard(place, chosen), units), strict=True))
        waiting, found = dict(zip(units, in_parallel(lambda k: self._beside_rest(k, chosen), units), strict=True)), {}
        fresh = set(units)
        while waiting:
            weakest = max(waiting, key=waiting.__getitem__)
            if weakest not in fresh:  # another's leaving mostly strengthens a unit, so only the weakest is tested anew
                waiting[weakest] = self._beside_rest(weakest, chosen)
                fresh.add(weakest)
                continue
            found[weakest] = waiting.pop(weakest)
            if found[weakest] * count / (len(waiting) + 1) > SURE:
                chosen, fresh = chosen - system.needing(weakest, chosen), set()
        return found

    def _guard(self, place: int, chosen: set[int]) -> dict[int, np.ndarray]:
        """For each output, what boosted trees on the other units foretell of its residuals, in rows they never saw."""
        system, guards = self._system, {}
        others, lead = chosen - system.needing(place, chosen), system.starts[place : place + 1]
        blocks = [*system.blocks[: len(system.blocks) - sum(len(item.blocks) for item in system.items)]]
        blocks += [block for k in others for block in system.items[k].blocks]
        data = system.fits[0].ties.data.keep(sorted({j for block in blocks for j in block.columns}))
        for k, fit in enumerate(system.fits):
            swept = Swept(system.grams[k], system.given(others))
            explained = (swept.parts[:, lead] ** 2).sum() / system.grams[k][lead, lead]
            if not blocks or explained < RELATED + 2 * len(swept.given) / len(data):
                continue
            index = swept.slopes @ system.terms[swept.given]
            left = fit.ties.within((fit.margins + fit.residuals - index)[None], fit.weights)[0]
            left, weights = (
                left / (np.sqrt(np.average(left**2, weights=fit.weights)) or 1),
                fit.weights / fit.weights.mean(),
            )
            X, foretold = np.column_stack([data.X, index]).astype(np.float32), np.zeros(len(data))
            with_index = type(data)(
                [*data.features, data.features[0].__class__("", "number")], X, data.target, data.y, data.reading
            )
            fold = fit.ties.ways[0].codes % _TREE_FOLDS
            for held in (fold == number for number in range(_TREE_FOLDS) if np.ptp(fold)):
                rows = np.flatnonzero(~held)[even_sample((~held).sum(), _MOST_TREE_ROWS, 0)]
                known = matrix(with_index, X[rows], label=left[rows], weight=weights[rows], nthread=1)
                booster = xgboost.train(_TREES | {"nthread": 1, "max_cat_to_onehot": 1001}, known, _ROUNDS)
                foretold[held] = booster.inplace_predict(X[held])
            # Residuals sum to 0, so trees that learnt nothing foretell them with the wrong sign.
            if weights @ (foretold * left) > 0:
                guards[k] = fit.whitened(foretold[None])[0]
        return guards
