"""The stepwise search for features that each tell something that the others do not.

Its threshold is Benjamini and Gavrilov's (2009): with k of m features chosen, a p-value must be under k·fdr/m. So the
features that were tried and passed over count too.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from featrank.memory import cached_weakly
from featrank.signals.candidates import Candidates
from featrank.signals.conditional import ConditionalTest, Outcome
from featrank.signals.contribution import in_order
from featrank.signals.products import best_products
from featrank.signals.regression import UNITS_PER_TERM
from featrank.signals.screening import most_promising

# Units that share less than this barely change each other's tests, so they can join in one step.
UNRELATED = 0.02
# A unit that shares this much with a chosen one, a correlation of 0.45, could pass for it, so is tried in its place.
RIVAL_OVERLAP = 0.2
# A rival whose likelihood is within a factor of 20 cannot be ruled out, as in a 95% credible set (Wang et al. 2020).
_INDISTINCT = 2 * np.log(20)
# A rival with this share of a unit's merit may differ from it only in how well the splines suit it, so a test decides.
_NEARLY_AS_GOOD = 0.8
# Beside a faint signal, any faint rival seems as good. Only one that shares this much, or is this sure, counts.
_NEAR_COPY, _SURE = 0.5, 1e-6
# A unit that has failed this often stays out, and one that has given way this often stays in. That ends the rare
# search that would go round in a circle.
_MOST_EXITS = 2
# The regression's cost grows with the square of its terms.
_MOST_TERMS = 1500


class Search:
    """`judged` are the units that may be chosen, and `controls` those that are always given."""

    def __init__(
        self, candidates: Candidates, judged: list[int], controls: list[int], level: float, *, trees: bool
    ) -> None:
        """`level` is the false discovery rate over the number of units."""
        self.candidates, self.judged, self.controls, self.level = candidates, judged, controls, level
        self._trees, self._failures, self._swaps = trees, dict.fromkeys(judged, 0), dict.fromkeys(judged, 0)
        self._outcomes: dict[frozenset[int], dict[int, Outcome]] = {}
        self._dependence: dict[int, float] = {}
        self.beside = cached_weakly(self._beside, 2)
        self._pool = cached_weakly(self._screened, None)

    def _beside(self, chosen: frozenset[int]) -> ConditionalTest:
        return ConditionalTest(self.candidates, (*self.controls, *sorted(chosen)), trees=self._trees)

    def outcomes(self, units: list[int], chosen: frozenset[int]) -> dict[int, Outcome]:
        known = self._outcomes.setdefault(chosen, {})
        if new := [unit for unit in units if unit not in known]:
            self._count_rivals([unit for unit in new if unit not in self._dependence])
            for unit, outcome in self.beside(chosen)(new).items():
                known[unit] = replace(outcome, p_value=min(1, outcome.p_value * self._dependence[unit]))
        return {unit: known[unit] for unit in units}

    def _count_rivals(self, units: list[int]) -> None:
        """Benjamini and Yekutieli's (2001) factor 1 + 1/2 + … + 1/r for a unit among r related ones.

        Besides being chance, such a unit can be the wrong one of its kin, and this sets error aside for that.
        """
        if units:
            others = self._pool(frozenset())
            rivals = (self.candidates.overlaps(units, others) >= RIVAL_OVERLAP) & (np.array(units)[:, None] != others)
            self._dependence |= zip(units, special.digamma(rivals.sum(axis=1) + 2) + np.euler_gamma, strict=True)

    def _screened(self, chosen: frozenset[int]) -> list[int]:
        return most_promising([unit for unit in self.judged if unit not in chosen], lambda: self.beside(chosen))

    def contenders(self, chosen: frozenset[int]) -> dict[int, Outcome]:
        """The tests of the units that are not chosen; on a wide table, of the most promising."""
        return self.outcomes(self._pool(chosen), chosen)

    def passed_over(self, chosen: frozenset[int], others: Sequence[int]) -> dict[int, float]:
        """The p-values of the contenders, and of `others`, beside the chosen units.

        A unit can pass and yet be left out, for lack of room. Of such units that are alike, only the best keeps its
        p-value, since the rest were never tested beside it.
        """
        outcomes = self.contenders(chosen) | self.outcomes([unit for unit in others if unit not in chosen], chosen)
        passing = [unit for unit in outcomes if outcomes[unit].p_value <= self.level * (len(chosen) + 1)]
        passing.sort(key=lambda unit: -outcomes[unit].merit)
        repeating = set(passing).difference(self._leaders(passing, RIVAL_OVERLAP) if passing else ())
        return {unit: 1.0 if unit in repeating else outcome.p_value for unit, outcome in outcomes.items()}

    def rivals(self, unit: int, chosen: frozenset[int]) -> dict[int, Outcome]:
        """The tests of a chosen unit, and of those that could take its place, beside the other chosen ones."""
        others = [other for other in self._pool(chosen - {unit}) if other not in chosen]
        overlaps = self.candidates.overlaps([unit], others)[0] if others else []
        alike = [other for other, overlap in zip(others, overlaps, strict=True) if overlap >= RIVAL_OVERLAP]
        return self.outcomes([unit, *alike], chosen - {unit})

    def interchangeable(self, unit: int, chosen: frozenset[int]) -> list[int]:
        """The rivals that the data cannot tell from a chosen unit, best first."""
        outcomes = self.rivals(unit, chosen)
        merit = outcomes.pop(unit).merit

        def is_as_good(rival: int) -> bool:
            if outcomes[rival].p_value > _SURE and self.candidates.overlaps([unit], [rival])[0, 0] < _NEAR_COPY:
                return False
            if outcomes[rival].merit > max(merit - _INDISTINCT, 0):
                return True
            if outcomes[rival].merit <= _NEARLY_AS_GOOD * merit:
                return False
            return self.outcomes([unit], chosen - {unit} | {rival})[unit].p_value > self.level * len(chosen)

        return sorted(filter(is_as_good, outcomes), key=lambda rival: -outcomes[rival].merit)

    def grown(self, chosen: frozenset[int], paired: Sequence[int]) -> frozenset[int]:
        """Forward steps alone. `paired` units are known to interact."""
        while joining := self._joining(chosen) or self._joining_pair(chosen, paired):
            chosen |= joining
        return chosen

    def run(
        self, chosen: frozenset[int], settled: frozenset[int] = frozenset(), *, paired: Sequence[int]
    ) -> frozenset[int]:
        """Add, drop and swap until nothing changes. `settled` units stay."""
        while True:
            if joining := list(self.grown(chosen, paired) - chosen):
                # A newcomer may carry what a settled unit seemed to know.
                settled = frozenset(k for k in settled if self.candidates.overlaps([k], joining).max() <= UNRELATED)
            grown = chosen.union(joining)
            if (chosen := self._pruned(grown, settled)) == grown:
                return chosen

    def _may_join(self, unit: int, chosen: frozenset[int]) -> bool:
        held, joined = ([self.candidates[each] for each in units] for units in (self.controls, (*chosen, unit)))
        rows = len(self.candidates.data) - sum(terms.least_freedom for terms in held)
        return (
            sum(terms.least_freedom for terms in joined) * UNITS_PER_TERM <= rows
            and sum(len(terms.shapes) for terms in (*held, *joined)) <= _MOST_TERMS
            and self._failures[unit] < _MOST_EXITS
        )

    def _leaders(self, units: list[int], overlap: float) -> list[int]:
        """Those of `units` that share at most `overlap` with each before them."""
        follows = np.tril(self.candidates.overlaps(units, units) > overlap, -1).any(axis=1)
        return np.array(units)[~follows].tolist()

    def _joining(self, chosen: frozenset[int]) -> frozenset[int]:
        """The best contender, with each other that is unrelated to all better ones, as far as the level allows."""
        outcomes = self.contenders(chosen)
        hopeful = [unit for unit in outcomes if outcomes[unit].p_value <= self.level * (len(chosen) + len(outcomes))]
        bar = self.level * (len(chosen) + 1)
        hopeful.sort(key=lambda unit: (max(outcomes[unit].p_value, bar), -outcomes[unit].merit))
        hopeful = [unit for unit in hopeful if self._may_join(unit, chosen)]
        if not hopeful:
            return frozenset()
        leaders = self._leaders(hopeful, UNRELATED)
        passing = [k for k, unit in enumerate(leaders, 1) if outcomes[unit].p_value <= self.level * (len(chosen) + k)]
        joining: frozenset[int] = frozenset()
        for unit in leaders[: max(passing, default=0)]:
            joining |= {unit} if self._may_join(unit, chosen | joining) else set()
        return joining

    def _pruned(self, chosen: frozenset[int], settled: frozenset[int]) -> frozenset[int]:
        """One pass from the weakest unit up. One that fails leaves, and one whose rival does better gives way."""
        if chosen <= settled:
            return chosen
        for unit in reversed(in_order(self.candidates, sorted(chosen), self.controls)):
            if unit in settled:
                continue
            outcomes, bar = self.rivals(unit, chosen), self.level * len(chosen)
            able = [
                k for k in outcomes if outcomes[k].p_value <= bar and (k == unit or self._failures[k] < _MOST_EXITS)
            ]
            best = sorted(able, key=lambda k: -outcomes[k].merit)[:1]
            exits = self._swaps if unit in able else self._failures
            if best != [unit] and (unit not in able or exits[unit] < _MOST_EXITS):
                exits[unit] += 1
                chosen = (chosen - {unit}).union(best)
        return chosen

    def _joining_pair(self, chosen: frozenset[int], paired: Sequence[int]) -> frozenset[int]:
        """Two units that tell only together, which no single step would find."""
        units = sorted({*self._pool(chosen), *paired} - chosen)
        units = [unit for unit in units if self._may_join(unit, chosen)]
        if len(units) < 2:
            return frozenset()
        candidates, stratum = self.candidates, self.candidates.strata[0]
        factors = np.vstack([candidates[unit].factors for unit in units])
        owner = np.repeat(units, [len(candidates[unit].factors) for unit in units])
        target = self.beside(chosen).whitened_residuals
        products = best_products(
            stratum.for_products(factors), factors, owner[:, None] == owner, target, stratum.clusters
        )
        best = int(products.p_value.argmin())
        # As if every unit had been tried as a partner.
        p_value = products.p_value[best] * len(candidates[owner[best]].factors) * max(1, len(self.judged) / len(units))
        passes = p_value <= self.level * (len(chosen) + 2)
        return frozenset({int(owner[best]), int(owner[products.partner[best]])} if passes else ())
