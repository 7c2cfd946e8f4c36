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
from featrank.additive.gram import LEAST_LEFT, Swept, gains, gram_of
from featrank.additive.inference import BUDGET, UNTESTED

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
        return np.concatenate([np.zeros(0, int), *(np.arange(*self.starts[k : k + 2]) for k in sorted(places))])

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
        kinds = np.array([_SHAPES.index(shape) for shape in system.shapes[system.starts[0] :]], int)
        self._cell = np.repeat(np.arange(len(items)), np.diff(system.starts)) * len(_SHAPES) + kinds
        self._costs = np.where(system.shapes[system.starts[0] :] == "levels", _LEVEL_COST, _COST)
        self._inflations = [
            fit.dispersion(fit.white, 0) * fit.ties.freedom / (fit.white @ fit.white + 1e-300) for fit in system.fits
        ]
        self._swept: tuple[frozenset[int] | None, list[tuple[Swept, np.ndarray]]] = None, []

    def outcomes(self, chosen: frozenset[int], leaving: Collection[int] = ()) -> tuple[np.ndarray, np.ndarray]:
        """Each item's p-value beside the others, and its merit: about twice the log of its Bayes factor."""
        system, count = self.system, len(self.system.items)
        if self._swept[0] != chosen:
            sweeps = (Swept(gram, system.given(chosen)) for gram in system.grams)
            self._swept = chosen, [(each, each.blocks(system.starts)) for each in sweeps]
        p_values, merits, gone = np.ones(count), np.zeros(count), system.terms_of(leaving)
        for k, (swept, left) in enumerate(self._swept[1]):
            released = np.ascontiguousarray(swept.released(gone).T) if len(gone) else np.zeros((len(left), 0))
            found = gains(left, released, system.starts, system.least[k])
            found, total = found[system.starts[0] : -1], found[-1]
            sums, terms = (
                np.bincount(self._cell, each, count * len(_SHAPES)).reshape(count, len(_SHAPES))
                for each in (np.nan_to_num(found), ~np.isnan(found))
            )
            for each in (sums, terms):
                each[:, _ANY] = each @ _IN_ANY
            free = np.maximum(system.fits[k].ties.freedom - len(swept.given) + len(gone) - terms, 1)
            part = np.clip(sums / max(total, 1e-300), 0, 1 - 1e-9)
            ratio = part / (1 - part) * free / np.maximum(terms, 1) / (self._inflations[k] or 1)
            budgets = _BUDGETS * (terms > 0)
            tests = special.fdtrc(np.maximum(terms, 1), free, ratio) * budgets.sum(axis=1, keepdims=True)
            tests = np.divide(tests, budgets * self._budgets[k], out=np.ones_like(tests), where=budgets > 0)
            p_values = np.minimum(p_values, tests.min(axis=1))
            merits += self._merits(found / max(total, 1e-300), free.max(initial=1) / (self._inflations[k] or 1))
        staying = chosen.difference(leaving)
        for k, owners in self._products.items():
            tries = system.items[k].blocks[0].tries * (
                self._count if len(owners - staying) > 1 else system.partners(staying)
            )
            p_values[k] *= tries / BUDGET["product"]
            merits[k] -= 2 * np.log(tries)
        return np.minimum(p_values * self._factors, 1), merits

    def _merits(self, explained: np.ndarray, rows: float) -> np.ndarray:
        """Of each item's first few terms, as many as do best."""
        starts = self.system.starts - self.system.starts[0]
        sums = np.cumsum(np.c_[[0, 0], [np.nan_to_num(explained), self._costs * ~np.isnan(explained)]], axis=1)
        part, cost = sums[:, 1:] - np.repeat(sums[:, starts[:-1]], np.diff(starts), axis=1)
        merits = np.append(-rows * np.log1p(-part.clip(0, 1 - 1e-9)) - cost - 1e6 * (cost == 0), -1e6)
        return np.where(np.diff(starts) > 0, np.maximum.reduceat(merits, starts[:-1]), -1e6).clip(-10 * _COST)

    def _units(self, chosen: Collection[int]) -> int:
        return sum(k not in self._products for k in chosen)

    def _with(self, chosen: frozenset[int], place: int) -> frozenset[int]:
        return chosen.union({place}, self._products.get(place, ()))

    def _has_room(self, chosen: frozenset[int]) -> bool:
        system = self.system
        return len(system.terms_of(chosen)) * _ROWS_PER_TERM <= system.fits[0].ties.freedom - system.starts[0] + 1

    def run(self) -> dict[int, float]:
        """The chosen items in the order of their entry, each with the strictest level that would have let it in."""
        entered: dict[int, float] = {}
        exits = np.zeros(len(self.system.items), int)  # one that has left twice stays out, which ends any circle
        while self._grow(entered, exits < 2) and (gone := self._prune(entered, exits < 2)):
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
        """One pass from the last up. An item that fails leaves, and a unit whose rival does better gives way."""
        gone = []
        for place in reversed(list(entered)):
            if place not in entered:
                continue
            chosen, leaving = frozenset(entered), self.system.needing(place, entered)
            p_values, merits = self.outcomes(chosen, leaving)
            bar = LENIENT * max(self._units(chosen), 1) / self._count
            rivals = [k for k in self._place.values() if k not in chosen and allowed[k] and p_values[k] <= bar]
            best = max(rivals, key=merits.__getitem__, default=None)
            if p_values[list(leaving)].min() > bar:
                kept = {k: level for k, level in entered.items() if k not in leaving}
            elif (
                leaving == {place}
                and place not in self._products
                and best is not None
                and merits[best] > merits[place] + 1e-3
            ):
                kept = {best if k == place else k: level for k, level in entered.items()}
            else:
                continue
            gone.append(place)
            entered.clear()
            entered |= kept
        return gone
