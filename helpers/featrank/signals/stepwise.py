"""Adding, swapping and dropping blocks by sweeps of their Gram matrix, with no pass over the rows.

The threshold is Benjamini and Gavrilov's (2009): with k of m features chosen, a p-value must be under k·level/m. So
the features that were tried and passed over count too.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from featrank.additive.blocks import Block, starts_of, terms_of
from featrank.additive.fit import Fit
from featrank.additive.gram import LEAST_LEFT, gram_of
from featrank.additive.inference import BUDGET, UNTESTED
from featrank.additive.sweeps import Sweeps
from featrank.compiled import kernel

# The search never reads `fdr`. It admits whatever a lenient rate would, and exact tests then give the q-values.
LENIENT = 0.3
# Each term costs a degree of freedom, and the tests need this many rows for each.
_ROWS_PER_TERM = 3
# In twice the log of a Bayes factor, a term costs about this much. A wiggly stand-in must not beat a smooth cause.
_COST, _LEVEL_COST = 5.0, 4.0
_SHAPES = [*BUDGET, "wave", "held"]
_BUDGETS, _ANY = np.array([BUDGET.get(shape, 0) for shape in _SHAPES]), _SHAPES.index("any")
_IN_ANY = ~np.isin(_SHAPES, UNTESTED)


@dataclass(frozen=True, eq=False)
class Item:
    """What joins or leaves as one: a unit's own blocks, or a product of two units, which needs them both."""

    owners: tuple[int, ...]
    blocks: list[Block]

    @property
    def is_product(self) -> bool:
        return len(self.owners) > 1


class System:
    """Some items beside the controls, whitened at each output's current weights."""

    def __init__(self, fits: list[Fit], controls: list[Block], items: list[Item]) -> None:
        self.fits, self.controls, self.items = fits, controls, items
        self.blocks = [*controls, *(block for item in items for block in item.blocks)]
        self.starts = starts_of(self.blocks)[np.cumsum([len(controls), *(len(item.blocks) for item in items)])]
        self._widths = np.diff(self.starts)
        self.shapes = np.concatenate([["held"], *(block.shapes for block in self.blocks)])
        self.terms = terms_of(self.blocks, fits[0].ties.data)
        self.columns = [fit.system(self.terms) for fit in fits]
        self.grams = [gram_of(each, fit.precisions(self.blocks)) for each, fit in zip(self.columns, fits, strict=True)]
        # Absorbing or whitening can leave a term nothing but rounding errors.
        self.least = [
            LEAST_LEFT * np.maximum(np.diag(gram), 1e-4 * fit.weights.sum())
            for gram, fit in zip(self.grams, fits, strict=True)
        ]

    def terms_of(self, places: Collection[int]) -> np.ndarray:
        is_among = np.zeros(len(self.items), bool)
        is_among[list(places)] = True
        return self.starts[0] + np.flatnonzero(is_among.repeat(self._widths))

    def given(self, places: Collection[int]) -> np.ndarray:
        return np.append(np.arange(self.starts[0]), self.terms_of(places))

    def partners(self, places: Collection[int]) -> int:
        """How many features a product's other half is chosen from."""
        units = sum(not self.items[k].is_product for k in places)
        return max(units + len({block.columns for block in self.controls}), 1)

    def needing(self, place: int, chosen: Collection[int]) -> set[int]:
        """The item, and for a unit the chosen products that would leave with it."""
        item = self.items[place]
        return {place, *(k for k in chosen if not item.is_product and item.owners[0] in self.items[k].owners)}


class Stepwise:
    """Its p-values trust the model's variances, which is quick. Items are known by their places in the system."""

    def __init__(self, system: System, budgets: Sequence[float], count: int, factors: np.ndarray) -> None:
        """`budgets` are the outputs'. `count` units are judged in all, and `factors` multiply the items' p-values."""
        self.system, self._count, self._factors = system, count, factors
        self._budgets, items = np.array(budgets) / sum(budgets), system.items
        self._place = {item.owners[0]: k for k, item in enumerate(items) if not item.is_product}
        self._products = {
            k: {self._place[unit] for unit in item.owners if unit in self._place}  # a control has no place
            for k, item in enumerate(items)
            if item.is_product
        }
        self._kinds = np.array([_SHAPES.index(shape) for shape in system.shapes], int)
        self._costs = np.where(system.shapes == "levels", _LEVEL_COST, _COST)
        self._inflations = [fit.inflation for fit in system.fits]
        self._most_noise = [
            np.inf if fit.response.family.is_linear else fit.dispersion(fit.white, 0) * fit.ties.freedom
            for fit in system.fits
        ]
        self._sweeps = [Sweeps(gram, system.starts) for gram in system.grams]
        self._chosen: frozenset[int] | None = None

    def outcomes(
        self, chosen: frozenset[int], leaving: Collection[int] = (), joining: Collection[int] = ()
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each item's p-value beside the others, and its merit: about twice the log of its Bayes factor."""
        system, count = self.system, len(self.system.items)
        if self._chosen != chosen:
            self._chosen = chosen
            for sweeps in self._sweeps:
                sweeps.give(system.given(chosen))
        p_values, merits = np.ones(count), np.zeros(count)
        gone, come = system.terms_of(leaving), system.terms_of(joining)
        for k, sweeps in enumerate(self._sweeps):
            found = sweeps.gains(system.least[k], gone, come)
            total = max(float(found[-1]), 1e-300)
            free = max(system.fits[k].ties.freedom - int(sweeps.given.sum()) + len(gone) - len(come), 1)
            # A class's noise is known from its chances. What a smaller model leaves at their weights is not noise.
            inflation = min(self._inflations[k], self._most_noise[k] / total) or 1
            places, budgets, terms, part = _shapes(found / total, self._kinds, system.starts)
            left = np.maximum(free - terms, 1)
            tests = special.fdtrc(terms, left, part / (1 - part) * left / terms / inflation)
            np.minimum.at(p_values, places, tests / (budgets * self._budgets[k]))
            merits += _merits(found / total, self._costs, system.starts, free / inflation)
        staying = chosen.difference(leaving).union(joining)
        for k, owners in self._products.items():
            tries = system.items[k].blocks[0].tries * (
                self._count if len(owners - staying) > 1 else system.partners(staying)
            )
            p_values[k] *= tries / BUDGET["product"]
            merits[k] -= 2 * np.log(tries)
        return np.minimum(p_values * self._factors, 1), merits

    def _units(self, chosen: Collection[int]) -> int:
        return sum(k not in self._products for k in chosen)

    def _with(self, chosen: frozenset[int], place: int) -> frozenset[int]:
        return chosen.union({place}, self._products.get(place, ()))

    def _has_room(self, chosen: frozenset[int]) -> bool:
        system = self.system
        return len(system.terms_of(chosen)) * _ROWS_PER_TERM <= system.fits[0].ties.freedom - system.starts[0] + 1

    def run(self, entered: dict[int, float], *, is_rough: bool = False) -> dict[int, float]:
        """The chosen items in the order of their entry, each with the strictest level that would have let it in."""
        exits = np.zeros(len(self.system.items), int)  # one that has left twice stays out, which ends any circle
        while self._grow(entered, exits < 2) and not is_rough and (gone := self._prune(entered, exits < 2)):
            exits[gone] += 1
        return entered

    def _grow(self, entered: dict[int, float], allowed: np.ndarray) -> bool:
        while True:
            chosen = frozenset(entered)
            p_values, merits = self.outcomes(chosen)
            levels = p_values * self._count / (self._units(chosen) + 1)
            so_far = max([1e-4, *entered.values()])
            order = np.lexsort((-merits, np.maximum(levels, so_far))).tolist()
            able = (k for k in order if levels[k] <= LENIENT and allowed[k] and k not in chosen)
            if (best := next((k for k in able if self._has_room(self._with(chosen, k))), None)) is None:
                return bool(entered)
            level = max([levels[best], *entered.values()])
            entered |= {k: level for k in sorted(self._with(chosen, best)) if k not in chosen}

    def _prune(self, entered: dict[int, float], allowed: np.ndarray) -> list[int]:
        """One pass from the last up. An item that fails leaves, and a unit whose rivals do better gives way."""
        gone: list[int] = []
        for place in reversed(list(entered)):
            if place not in entered:
                continue
            chosen, leaving = frozenset(entered), self.system.needing(place, entered)
            p_values, merits = self.outcomes(chosen, leaving)
            bar = LENIENT * max(self._units(chosen), 1) / self._count
            free = [k for k in np.flatnonzero(allowed).tolist() if k not in chosen and k not in self._products]
            best = max((k for k in free if p_values[k] <= bar), key=merits.__getitem__, default=None)
            if p_values[list(leaving)].min() > bar:
                kept = {k: level for k, level in entered.items() if k not in leaving}
            elif (
                leaving == {place}
                and place not in self._products
                and best is not None
                and (heirs := self._heirs(chosen, place, best, free, merits[place] - merits[best]))
            ):
                kept = {heir: level for k, level in entered.items() for heir in (heirs if k == place else [k])}
            else:
                continue
            gone += leaving  # a unit's products count too, or they would bring it back for ever
            entered.clear()
            entered |= kept
        return gone

    def _heirs(self, chosen: frozenset[int], place: int, best: int, free: list[int], lead: float) -> list[int]:
        """The one or two that do better than a unit with this `lead` on its `best` rival, as the parts of a sum do."""
        if lead < -1e-3:
            return [best]
        merits = self.outcomes(chosen, [place], [best])[1]
        second = max(free, key=lambda k: (k != best, merits[k]))
        is_better = second != best and merits[second] - 2 * np.log(self._count) > lead
        return [best, second] if is_better and self._has_room(chosen - {place} | {best, second}) else []


@kernel
def _shapes(explained: np.ndarray, kinds: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each shape that an item has: the item, the shape's part of its budget, its terms, and what they explain."""
    places, tests, count = (
        np.empty(len(starts) * len(_BUDGETS), np.int64),
        np.empty((3, len(starts) * len(_BUDGETS))),
        0,
    )
    for place, start in enumerate(starts[:-1]):
        terms, sums, first = np.zeros(len(_BUDGETS)), np.zeros(len(_BUDGETS)), count
        for term in range(start, starts[place + 1]):
            for kind in (kinds[term], _ANY):
                if not np.isnan(explained[term]) and (kind != _ANY or _IN_ANY[kinds[term]]):
                    terms[kind] += 1
                    sums[kind] += explained[term]
        for kind, budget in enumerate(_BUDGETS):
            if budget and terms[kind]:
                places[count], tests[:, count] = place, (budget, terms[kind], min(sums[kind], 1 - 1e-9))
                count += 1
        tests[0, first:count] /= tests[0, first:count].sum()
    return places[:count], tests[0, :count], tests[1, :count], tests[2, :count]


@kernel
def _merits(explained: np.ndarray, costs: np.ndarray, starts: np.ndarray, rows: float) -> np.ndarray:
    """Of each item's first few terms, as many as do best."""
    merits = np.full(len(starts) - 1, -10 * _COST)
    for place, start in enumerate(starts[:-1]):
        part = cost = 0.0
        for term in range(start, starts[place + 1]):
            if not np.isnan(explained[term]):
                part, cost = part + explained[term], cost + costs[term]
                merits[place] = max(merits[place], -rows * np.log1p(-min(part, 1 - 1e-9)) - cost)
    return merits
