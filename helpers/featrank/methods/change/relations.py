"""Whether a feature's relation to the target changed: its block's product with the period, given the other blocks."""

from dataclasses import replace
from functools import partial

import numpy as np

from featrank.additive.basis import Basis
from featrank.additive.blocks import Block, terms_of
from featrank.additive.fit import Fit
from featrank.additive.gram import LEAST_LEFT, Swept, gram_of
from featrank.additive.inference import Scores, budgeted, shape_tests
from featrank.additive.targets import has_heavy_tails, outputs, tested
from featrank.data.pair import Pair
from featrank.design import Design
from featrank.design.dependence import Dependence, Ties
from featrank.design.pvalues import simes
from featrank.methods.change.additive import beside_model
from featrank.methods.change.shifts import with_units

# A product has the plainest of a number's terms, or those of a category's commonest levels.
_PRODUCT_TERMS = {False: 6, True: 24}
# Each changed relation that is held equal for the others costs a pass over the rows.
_MOST_HELD = 6


class Relations:
    """`bases` are those of the rows of both periods, and the `signals` are held equal. `margins` are the model's."""

    def __init__(self, pair: Pair, bases: dict[int, Basis], signals: list[int], margins: np.ndarray) -> None:
        data, share = with_units(pair.data), pair.is_new.mean()
        marks, table = np.array([0.0, 1.0]), np.array([[-share], [1 - share], [0]]) / np.sqrt(share * (1 - share))
        self._period = Basis(
            len(data.features), marks[:0], marks, np.array([1 - share, share, 0]), table, np.array(["trend"])
        )
        self._data = data = replace(data, X=np.vstack([data.X.T, pair.is_new], dtype=np.float32).T)
        self._bases, self._signals = {j: basis for j, basis in bases.items() if len(basis.shapes)}, signals
        # A period of few days is one block of time or none, so its blocks can give no variance. Whitening remains.
        starts = [Dependence.of(Design(with_units(data.keep([]).take(rows)), 0)).block_starts for rows in pair.sides]
        blocks = None if any(each is None for each in starts) else np.union1d(*starts)  # type: ignore[arg-type]
        ties = Ties(data, Dependence(block_starts=blocks))
        targets = tested(data) if has_heavy_tails(data) else outputs(data)
        self._fits = [Fit.null(target.of(data), ties) for target in targets]
        self._of_errors = [beside_model(ties, margins, target.output) for target in outputs(data)]
        self._budgets = [target.budget for target in targets]

    def p_values(self, moved: list[int], level: float) -> dict[int, float]:
        """A feature that has not `moved` is also tested with the others held equal as the model holds them.

        The model may lean on it where, beside its near-copies, the additive one cannot tell. And it must show its
        change without those that have moved, too: when a column breaks, those that resemble it take over its part.
        """
        found = self._stepwise(self._fits, self._budgets, list(self._bases), self._signals, [], level)
        still, broken = ([j for j in self._bases if (j in moved) == is_moved] for is_moved in (False, True))
        budgets = [1.0] * len(self._of_errors)
        for j, p_value in self._stepwise(self._of_errors, budgets, still, [], broken[:_MOST_HELD], level).items():
            found[j] = simes([(found[j], 1), (p_value, 1)])
        others, doubted = [j for j in self._signals if j not in moved], [j for j in still if found[j] < 0.5]
        if doubted and others != self._signals:
            without = self._stepwise(self._fits, self._budgets, doubted, others, [], level)
            found |= {j: max(p_value, found[j]) for j, p_value in without.items()}
        return found

    def _stepwise(
        self, fits: list[Fit], budgets: list[float], judged: list[int], held: list[int], given: list[int], level: float
    ) -> dict[int, float]:
        """The clearest changes join the `given` ones in turn, or each would show in every feature that it resembles."""
        changed: list[int] = []
        tests = partial(self._tests, fits, budgets, held)
        while found := tests([j for j in judged if j not in changed], [*given, *changed]):
            if found[clearest := min(found, key=found.__getitem__)][0] > level or len(changed) == _MOST_HELD:
                break
            changed.append(clearest)
        for j in changed:
            found |= tests([j], [k for k in (*given, *changed) if k != j])
        return {j: p_value for j, (p_value, _) in found.items()}

    def _product(self, j: int) -> Block:
        basis = self._bases[j].first(_PRODUCT_TERMS[not len(self._bases[j].points)])
        return Block((basis, self._period), basis.shapes)

    def _tests(
        self, fits: list[Fit], budgets: list[float], held: list[int], judged: list[int], changed: list[int]
    ) -> dict[int, tuple[float, float]]:
        """Feature → its p-value, and minus its chi-square, which tells apart those that are beyond all doubt."""
        held = [j for j in dict.fromkeys([*held, *changed]) if j in self._bases]
        blocks = [Block.of(self._period), *(Block.of(self._bases[j]) for j in held), *map(self._product, changed)]
        tests: dict[int, list[tuple[float, float]]] = {j: [] for j in judged}
        sizes = dict.fromkeys(judged, 0.0)
        for k, budget in enumerate(budgets if judged else []):
            fit = fits[k].refitted(blocks)
            fits[k] = fit = fit.learnt().refitted(blocks) if fit.ties.chains else fit
            given = fit.system(terms_of(blocks, self._data))
            axes = Swept(gram_of(given), np.arange(len(given) - 1)).root @ given[:-1]
            left = _beside(fit.white[None], axes)[0]
            left /= np.sqrt(fit.dispersion(left, len(axes)))
            for j in judged:
                product = self._product(j)
                own = [] if j in held else [Block.of(product.bases[0]).at(self._data)]
                terms = fit.whitened(np.vstack([*own, product.at(self._data)]))
                shapes = np.concatenate([*(["held"] * len(each) for each in own), product.shapes])
                scores = Scores.of(_beside(terms, axes), left, fit.ties)
                shaped = shape_tests(scores, shapes, LEAST_LEFT * (terms**2).sum(axis=1) + 1e-300, fit.ties)
                tests[j] += budgeted(shaped, budget)
                sizes[j] += max((each.chi_square - each.freedom for each in shaped.values()), default=0)
        return {j: (max(simes(tests[j]), 1e-12), -sizes[j]) for j in judged}


def _beside(terms: np.ndarray, axes: np.ndarray) -> np.ndarray:
    return np.asarray(terms - (terms @ axes.T) @ axes)
