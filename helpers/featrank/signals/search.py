"""The search on one set of rows: rounds of sweeps, each at the weights and ties that the last one's model gives."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from featrank.additive.blocks import Block, starts_of
from featrank.additive.fit import Fit
from featrank.additive.inference import BUDGET
from featrank.additive.targets import Target, has_heavy_tails, tested
from featrank.signals.candidates import Candidates
from featrank.signals.elimination import SURE, Exact
from featrank.signals.products import promising
from featrank.signals.stepwise import LENIENT, Item, Stepwise, System

ROUNDS = 4
# A unit that shares this much with another, a correlation of 0.45, could pass for it.
RIVAL = 0.2
# Two columns that single out the same few rows can serve equally, yet are no copies. Copies share this much.
_ALIKE = 0.3
# A rival whose likelihood is within a factor of 20 cannot be ruled out, as in a 95% credible set (Wang et al. 2020).
_INDISTINCT = 2 * np.log(20)
# A rival with this share of a unit's merit may differ from it only in how well the curves suit it, so a test decides.
_NEARLY_AS_GOOD = 0.8
# A logit's doubt is the sum of its rows' variances. It needs this much for a term, unless a class is merely rare, and
# the model has left this share of the doubt.
_DOUBT_PER_TERM, _MOST_DOUBT = 2.5, 0.85


class Search:
    """`judged` units may be chosen, out of `count`. `controls` are always given, and `absorbed` ones by every level."""

    def __init__(
        self,
        candidates: Candidates,
        judged: list[int],
        controls: Sequence[int],
        *,
        count: int | None = None,
        first: Sequence[int] = (),
        rounds: int = ROUNDS,
    ) -> None:
        """`first` are units that a screen would miss, since they tell only together."""
        self.candidates, self._judged, self._count = candidates, judged, count or max(len(judged), 1)
        absorbed = [unit for unit in controls if candidates.is_lumped(unit)]
        self._controls = [unit for unit in controls if unit not in absorbed]
        self._given, ties = candidates.blocks(self._controls), candidates.ties(absorbed)
        self.targets = tested(candidates.data)
        self._budgets = [target.budget for target in self.targets]
        self._rivalry: dict[int, int] = {}
        self.fits = [Fit.null(target.of(candidates.data), ties) for target in self.targets]
        self.entered: dict[Item, float] = {}
        self._refit()
        self.pool = candidates.screened(judged, self.fits, first)
        # A product must be there from the start, or its stand-ins would take its place.
        offered = self._offers() if rounds > 1 else []
        for number in range(rounds):
            before = self._signature
            self.pool = candidates.screened(judged, self.fits, [*self.units, *first]) if number else self.pool
            is_exact = self._is_linear and not ties.chains and len(self.pool) == len(judged)
            # The first of two rounds is there only for the weights and the ties that the second will work at.
            is_rough = number == 0 and rounds == 2 and not is_exact
            self._sweep([item for item in (*self.entered, *offered) if item.is_product], is_rough=is_rough)
            self._refit()
            is_rescaled = (number == 0 and self._rescale()) or (number + 1 < rounds and self._unlink())
            # A variant that was passed over may do better beside the next round's model.
            pairs = {item.owners for item in self.entered}
            offered = [item for item in offered if item.owners in pairs and item not in self.entered]
            offered += (fresh := self._offers() if number + 1 < rounds else [])
            if not is_rescaled and ((number and self._signature == before) or (is_exact and not fresh)):
                break

    @property
    def units(self) -> list[int]:
        """The chosen ones, in the order of their entry."""
        return [item.owners[0] for item in self.entered if not item.is_product]

    @property
    def has_room(self) -> bool:
        """Whether the controls leave enough rows to test by."""
        return bool(self.fits[0].ties.freedom - starts_of(self._given)[-1] >= 0.3 * len(self.candidates.data))

    @property
    def _is_linear(self) -> bool:
        return all(fit.response.family.is_linear for fit in self.fits)

    @property
    def _signature(self) -> list[tuple[int, ...]]:
        return sorted(item.owners for item in self.entered)

    def products(self, units: Sequence[int]) -> list[Block]:
        """Those that were chosen among these units."""
        return [b for item in self.entered if item.is_product and {*units} >= {*item.owners} for b in item.blocks]

    def blocks(self, units: Sequence[int]) -> list[Block]:
        """Those of the controls and of some units, with their products."""
        return [*self._given, *self.candidates.blocks(units), *self.products([*units, *self._controls])]

    def _refit(self) -> None:
        self.fits = [fit.refitted(self.blocks(self.units)).learnt() for fit in self.fits]

    def _offers(self) -> list[Item]:
        level = LENIENT * BUDGET["product"] * (len(self.units) + 1) / self._count
        return promising(self.candidates, self.pool, [*self._controls, *self.units], self.fits, level)

    def _rescale(self) -> bool:
        """Test a number itself, and not its normal scores, if more of it is explained: effects add up on that scale."""
        data, scored = self.candidates.data, self.fits[0]
        if self.targets[0].scale is None or not self.entered:
            return False
        plain = replace(scored, response=Target().of(data)).refitted(scored.blocks).learnt()
        # To fit one extreme value would explain most of a heavy-tailed target, so its tails are not counted.
        whole = data.y.clip(*np.quantile(data.y, [0.05, 0.95])) if has_heavy_tails(data) else data.y
        if plain.residuals.var() * scored.response.y.var() >= scored.residuals.var() * whole.var():
            return False
        self.targets[0], self.fits[0] = Target(), plain
        return True

    def _unlink(self) -> bool:
        """Test a class as a number where the table is small, or the model all but tells the class apart.

        A logit learns only from the rows that it doubts. With too few of those, every test of it fails.
        """
        data, before = self.candidates.data, list(self.targets)
        for k, fit in enumerate(self.fits if data.target.classes else ()):
            doubt = min(_DOUBT_PER_TERM * len(fit.slopes), _MOST_DOUBT * Fit.null(fit.response, fit.ties).weights.sum())
            if not self.targets[k].as_number and fit.weights.sum() < doubt:
                self.targets[k] = replace(self.targets[k], as_number=True)
                self.fits[k] = Fit.null(self.targets[k].of(data), fit.ties).refitted(fit.blocks).learnt()
        return self.targets != before

    def _factors(self, items: list[Item]) -> np.ndarray:
        """Benjamini and Yekutieli's (2001) factor 1 + 1/2 + … + 1/r for a unit among r related ones.

        Besides being chance, such a unit can be the wrong one of its kin, and this sets error aside for that.
        """
        if new := [unit for unit in self.pool if unit not in self._rivalry]:
            shared = self.candidates.likeness(new, self.pool)
            shared = np.maximum(shared, shared.T if new == self.pool else self.candidates.likeness(self.pool, new).T)
            self._rivalry |= zip(new, np.maximum((shared >= RIVAL).sum(axis=1), 1), strict=True)
        kin = [max(self._rivalry.get(unit, 1) for unit in item.owners) for item in items]
        return special.digamma(np.array(kin) + 1.0) + np.euler_gamma

    def _sweep(self, products: list[Item], *, is_rough: bool) -> None:
        products = [item for item in products if {*self.pool, *self._controls} >= set(item.owners)]
        items = [*(Item((unit,), self.candidates.blocks([unit])) for unit in self.pool), *products]
        vars(self).pop("_stepwise", None)  # its rows are freed before the next are made
        self._stepwise = Stepwise(
            System(self.fits, self._given, items), self._budgets, self._count, self._factors(items)
        )
        # At the weights of a model that nearly tells classes apart, none of its features tells much alone.
        sure = [item.owners for item, level in self.entered.items() if level <= SURE and not item.is_product]
        start = [] if self._is_linear else [self.pool.index(k) for (k,) in sure if k in self.pool]
        entered = self._stepwise.run(dict.fromkeys(start, SURE), is_rough=is_rough)
        self.entered = {items[place]: level for place, level in entered.items()}

    def _places(self, units: Sequence[int]) -> frozenset[int]:
        inside, items = {*units, *self._controls}, self._stepwise.system.items
        return frozenset(k for k, item in enumerate(items) if item in self.entered and inside >= set(item.owners))

    def by_merit(self) -> list[int]:
        """The chosen units, then the rest of the pool by their quick tests beside them, then the others."""
        p_values, merits = self._stepwise.outcomes(self._places(self.units))
        order = np.lexsort((-merits[: len(self.pool)], p_values[: len(self.pool)]))
        rest = self.candidates.by_promise(sorted({*self._judged} - {*self.pool}), self.fits)
        return list(dict.fromkeys([*self.units, *(self.pool[k] for k in order), *rest]))

    def tests(self) -> dict[int, tuple[float, float]]:
        """Unit of the pool → its exact p-value, and the strictest rate at which the search would have let it in."""
        system, chosen = self._stepwise.system, self._places(self.units)
        outside = [k for k in range(len(self.pool)) if k not in chosen]
        passed_over = Exact(system, self._budgets, self._factors(system.items)).p_values(outside, chosen)
        found = {
            self.pool[k]: (p, max(p * self._count / (len(self.units) + 1), LENIENT))
            for k, p in zip(outside, passed_over, strict=True)
        }
        items = sorted(self.entered, key=lambda item: (item.is_product, item.owners))
        system, factors = System(self.fits, self._given, items), self._factors(items)
        path = Exact(system, self._budgets, factors).eliminated(self._count)
        # A strong unit may have come late, behind a stand-in that has since left. So they enter once more, alone.
        again = Stepwise(system, self._budgets, self._count, factors).run({}, is_rough=True)
        return found | {items[k].owners[0]: (p, min(self.entered[items[k]], again.get(k, 1))) for k, p in path.items()}

    def odds(self, signals: list[int]) -> dict[int, float]:
        """Each other unit of the pool → the log-odds that it holds something which these signals do not.

        It may add to them, or be the true one of which a signal is the stand-in.
        """
        chosen, others = self._places(signals), [k for k, unit in enumerate(self.pool) if unit not in signals]
        inside = [unit for unit in signals if unit in self.units]
        odds = self._stepwise.outcomes(chosen)[1][others] / 2 + np.log((len(signals) + 1) / self._count)
        for unit, shared in zip(
            inside, self.candidates.likeness([self.pool[k] for k in others], inside).T, strict=True
        ):
            if (shared >= RIVAL).any():
                leaving = self._stepwise.system.needing(self.pool.index(unit), chosen)
                merits = self._stepwise.outcomes(chosen, leaving)[1]
                in_its_place = np.minimum(merits[others] - merits[list(leaving)].max(), 0) / 2
                odds = np.logaddexp(odds, in_its_place + np.log((1 - shared).clip(1e-3) * (shared >= RIVAL) + 1e-12))
        return {self.pool[k]: min(float(each), 0) for k, each in zip(others, odds, strict=True)}

    def rivals(self, signals: list[int], level: float) -> dict[int, list[int]]:
        """Signal → the units that the data cannot tell from it, best first. A signal's p-value is under `level`."""
        chosen, found = self._places(signals), {}
        inside, others = [unit for unit in signals if unit in self.units], [u for u in self.pool if u not in signals]
        shared = np.maximum(self.candidates.likeness(inside, others), self.candidates.likeness(others, inside).T)
        for unit, row in zip(inside, shared, strict=True):
            alike = [self.pool.index(other) for other in np.array(others, int)[row >= _ALIKE]]
            found[unit] = [self.pool[k] for k in self._as_good(self.pool.index(unit), alike, chosen, level)]
        return {unit: alike for unit, alike in found.items() if alike}

    def _as_good(self, place: int, alike: list[int], chosen: frozenset[int], level: float) -> Iterator[int]:
        if not alike:
            return
        leaving = self._stepwise.system.needing(place, chosen)
        p_values, merits = self._stepwise.outcomes(chosen, leaving)
        merit = merits[list(leaving)].max()
        for k in sorted(alike, key=lambda k: -merits[k]):
            is_indistinct = merits[k] > max(merit - _INDISTINCT, 0) and p_values[k] <= level
            is_near = merits[k] > _NEARLY_AS_GOOD * merit
            if is_indistinct or (is_near and self._stepwise.outcomes(chosen, leaving, [k])[0][place] > level):
                yield k
