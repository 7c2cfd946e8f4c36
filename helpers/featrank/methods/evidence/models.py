"""The cross-fitted models behind the evidence: of all features, of the signals alone, and of the controls alone."""

from dataclasses import replace

from featrank.design import Design
from featrank.design.partitions import Split
from featrank.methods.context import Context
from featrank.methods.evidence.folds import Fits
from featrank.methods.evidence.units import Units
from featrank.models.score import Score
from featrank.signals import QUICK_ROWS, QUICK_WAVES, best_first
from featrank.signals.candidates import Candidates
from featrank.threads import in_parallel

# A fit's cost grows with its units, so a model of more than this gets only those that pass its fold's screen.
MOST_IN_MODEL = 500
# In a table this many times the sample, a fold's rows are too few of all to have swayed which features lead.
_TIMES_THE_SAMPLE = 5


def orders_of(context: Context, units: Units, leading: list[int], splits: list[Split]) -> list[list[int]]:
    """The judged units, as each split's training rows order them. A sliver takes `leading`, which all rows give."""

    def order(split: Split) -> list[int]:
        known = Design(context.sample.take(split.train).sample(QUICK_ROWS, seed), seed)
        return best_first(Candidates(known, units.usable, QUICK_WAVES), units.judged, units.controls)[:MOST_IN_MODEL]

    seed, is_sliver = context.params.seed, len(context.data) >= _TIMES_THE_SAMPLE * len(context.sample)
    return [leading[:MOST_IN_MODEL] for _ in splits] if is_sliver else in_parallel(order, splits)


class Models:
    """`orders` are those of every fold, if the models needed them; `scored_orders` those of the folds of the score."""

    def __init__(self, context: Context, units: Units, leading: list[int]) -> None:
        self._units = units
        self._design = design = Design(context.sample, context.params.seed)
        # With `time`, the score is that of the last stretch alone.
        self._scored_apart = design.stretches is not None and "fold" not in design.keys
        self._scored = design.headline_folds if self._scored_apart else design.folds
        self._is_screened = len(units.judged) > MOST_IN_MODEL
        splits = [*design.folds * (self._scored_apart and self._is_screened), *self._scored]
        orders = orders_of(context, units, leading, splits)
        self.scored_orders = orders[-len(self._scored) :]
        self.orders = orders[: -len(self._scored)] if self._scored_apart else orders

    def _fit(self, splits: list[Split], orders: list[list[int]], most: int | None, also: list[int]) -> Fits:
        columns = [self._units.columns(order[:most], self._units.controls, also) for order in orders]
        return Fits.of(self._design, splits, columns)

    def of_all(self, also: list[int]) -> tuple[Fits, Fits]:
        """With the units `also`: the models of every fold, and those to score."""
        fits = self._fit(self._design.folds, self.orders or [self._units.judged] * len(self._design.folds), None, also)
        return fits, self._fit(self._scored, self.scored_orders, None, also) if self._scored_apart else fits

    def score(self, of_all: Fits) -> Score:
        return replace(of_all.score, screened_to=max(map(len, of_all.columns)) if self._is_screened else None)

    def put_last(self, units: set[int]) -> None:
        """Keep units that cannot be signals from taking a signal's place in a fold, and lending it their score."""
        for order in (*self.orders, *self.scored_orders):
            order.sort(key=units.__contains__)

    def of_best(self, count: int) -> Fits:
        """To score: the controls, and each fold's `count` best units."""
        return self._fit(self._scored, self.scored_orders, count, [])
