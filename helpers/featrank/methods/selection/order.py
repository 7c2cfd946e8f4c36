"""The order in which some rows take the units, and where the rest stop paying for their upkeep."""

from collections.abc import Sequence

import numpy as np

from featrank.additive.blocks import starts_of
from featrank.additive.fit import Fit
from featrank.data.dataset import Dataset
from featrank.design import Design
from featrank.design.dependence import Dependence, Ties
from featrank.methods.selection.rules import Rules
from featrank.signals import QUICK_WAVES
from featrank.signals.candidates import Candidates
from featrank.signals.search import Search
from featrank.signals.stepwise import Item, Stepwise, System

# Signals that together bring less than this share of the gain are not worth their upkeep, however sure it is.
NEGLIGIBLE = 0.01


class Ordering:
    """The evidence's search among the units `first`, beside the forced features. `then` are to come after them all."""

    def __init__(self, rules: Rules, rows: Dataset, first: list[str], then: Sequence[str] = (), *, rounds: int) -> None:
        seed, self._names = rules.context.params.seed, [*first, *then]
        self._first, self._then = list(range(len(first))), list(range(len(first), len(self._names)))
        forced = [j for j in rules.columns([]) if not rows.features[j].constant]
        # A forced identifier would absorb every row.
        forced = [j for j in forced if rows.names[j] in rules.context.controls or rows.names[j] not in rows.labels]
        units = [*(rules.members[name] for name in self._names), *([j] for j in forced)]
        whole = Candidates(Design(rows, seed), units, QUICK_WAVES)
        self._candidates = candidates = whole if not units else whole.sample(range(len(units)))
        self._search = Search(
            candidates, self._first, range(len(self._names), len(units)), rounds=rounds if first else 0
        )

    def order(self, depth: int) -> list[str]:
        """As they entered the search. Up to `depth`, each next one is that which adds most to those before it."""
        order = self._search.units
        for more in (self._first, self._then):
            waiting = [unit for unit in more if unit not in order]
            order += self._greedy(order, waiting, depth - len(order))
            order += [unit for unit in waiting if unit not in order]
        return [self._names[unit] for unit in order]

    def _greedy(self, taken: list[int], waiting: list[int], count: int) -> list[int]:
        if count < 1 or len(waiting) < 2:
            return []
        search = self._search
        waiting = self._candidates.screened(waiting, search.fits, [])
        system = System(search.fits, search.blocks(taken), [Item((k,), self._candidates.blocks([k])) for k in waiting])
        stepwise = Stepwise(system, [target.budget for target in search.targets], len(waiting), np.ones(len(waiting)))
        places: list[int] = []
        while len(places) < min(count, len(waiting)):
            merits = stepwise.outcomes(frozenset(places))[1]
            merits[places] = -np.inf
            places.append(int(merits.argmax()))
        return [waiting[place] for place in places]

    def enough(self, order: list[str]) -> int:
        """The fewest of the first units that keep all but a negligible share of what all of them gain."""
        if len(order) < 2:
            return len(order)
        search, units = self._search, [self._names.index(name) for name in order]
        # A prediction gains from all that a feature tells, also from the slow part that whitening would discount.
        ties = Ties(self._candidates.data, Dependence(search.fits[0].ties.dependence.absorbed))
        fits = [Fit.null(fit.response, ties) for fit in search.fits]
        bare = [fit.refitted(search.blocks([])) for fit in fits]
        full = fits = [fit.refitted(search.blocks(units)) for fit in bare]
        scales = [fit.dispersion(fit.white, len(fit.slopes)) if fit.response.family.is_linear else 1 for fit in full]

        def deviance(models: list[Fit]) -> float:
            """Each term takes a unit of it by chance."""
            return sum(m.deviances.sum() / s + starts_of(m.blocks)[-1] for m, s in zip(models, scales, strict=True))

        limit = deviance(full) + NEGLIGIBLE * (deviance(bare) - deviance(full))
        for size in range(len(units), 1, -1):
            fits = [fit.refitted(search.blocks(units[: size - 1])) for fit in fits]
            if deviance(fits) > limit:
                return size
        return 1
