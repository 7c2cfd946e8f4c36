"""The recommended features, and the small model that they stand for. Each fold makes its own choice."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from featrank.additive.targets import normal_scores
from featrank.data.dataset import Dataset
from featrank.design import Design
from featrank.design.partitions import Split
from featrank.design.relative import relative
from featrank.methods import evidence as weighed
from featrank.methods.bins.binner import Binner
from featrank.methods.context import Context
from featrank.methods.result import Result
from featrank.methods.selection.composite import walk_forward
from featrank.methods.selection.curve import Curve, sizes_up_to
from featrank.methods.selection.order import Ordering
from featrank.methods.selection.rules import Rules
from featrank.methods.selection.scorecard import Scorecard, scorecard
from featrank.methods.selection.small import Terms
from featrank.models.estimators import estimator_for
from featrank.models.score import RANK_IC, fold_score, score
from featrank.params.model import ESTIMATORS
from featrank.stages import SELECTION_KEYS
from featrank.threads import in_parallel

OF_RANKS = "squared error of normal scores"
SELECTED = ("control", "keep", "signal", "filler")
# Some rows choose among the first of their quick order: twice as many as are needed, and this many more.
_SPARE = 10


@dataclass(frozen=True)
class SelectionResult(Result):
    """Sizes count the units beside those that are forced in. `score` is the small model's, if it has a feature.

    The table's `rule` is one of `SELECTED`, or why a feature is not: `leak`, `design`, `faded`, `low_iv`, or for a
    signal `not_needed`, `over_size` or `no_fold`. It is blank for any other.
    """

    curve: pd.DataFrame  # size → loss and its standard error
    size: int
    loss_name: str  # where it is the rank IC, the loss is minus that
    estimator: str | None  # the name of what the curve is of, if not the small model
    model: pd.DataFrame  # model.csv
    model_rows: int
    leads: bool  # the small model's score is the headline
    scorecard: Scorecard | None
    composite: pd.DataFrame | None

    @property
    def selected(self) -> list[str]:
        return self.having(*SELECTED)

    def having(self, *rules: str) -> list[str]:
        return list(self.table[self.table["rule"].isin(rules)].sort_values("order", kind="stable").index)

    def files(self) -> dict[str, pd.DataFrame]:
        card = {"scorecard.csv": self.scorecard.points} if self.scorecard else {}
        return {"model.csv": self.model, **card} if self.score else {}


def compute(context: Context) -> SelectionResult:
    return context.remember("recommended", SELECTION_KEYS, lambda: _Choice(context).result())  # type: ignore[no-any-return]


class _Choice:
    def __init__(self, context: Context) -> None:
        params, self.context, self.rules = context.params, context, Rules(context)
        self.evidence = evidence = weighed.compute(context)
        self.by_ic = bool(evidence.score and evidence.score.metric == RANK_IC)
        # As it is, the target would spend the model on each period's shock.
        self.data = relative(context.data, "demean") if self.by_ic and not params.relative else context.data
        self.design = Design(self.data.sample(params.sample_rows, params.seed), params.seed)

        units = list(
            dict.fromkeys([*(unit for unit in evidence.order if unit in self.rules.members), *self.rules.members])
        )
        self.ivs = self.rules.ivs(context.data, units)
        self.barred = self.rules.barred(context.data, units, self.ivs)
        found = set(evidence.table.loc[evidence.signals, "unit"])
        signals = [unit for unit in units if unit in found and unit not in self.barred]
        others = [unit for unit in units if unit not in found and unit not in self.barred]
        least, most = (size - len(self.rules.kept) for size in params.size or (0, len(units) + len(self.rules.kept)))
        self.least = min(max(least, 0), len(signals) + len(others))
        self.depth = max(len(signals), self.least)
        self.most, spare = min(most, self.depth), 2 * self.least + _SPARE if params.size else 0
        self.is_filled = self.least > len(signals)
        self.orders = self._orders_of(self.design.folds, weighed.fold_orders(context))
        self.ordering = Ordering(self.rules, self.design.data, signals, others[:spare], rounds=3)
        order = [*self.ordering.order(self.depth), *others[spare:]]
        # Which of two near equals enters first is chance, so a signal goes by its median place among the folds.
        own = {unit: place for place, unit in enumerate(order[: len(signals)])}
        places = self._places(list(own))
        self.signals = sorted(own, key=lambda unit: np.median([own[unit], *places[unit]]))
        self.order = [*self.signals, *order[len(signals) :]]

    def _orders_of(self, splits: list[Split], quick: list[list[str]]) -> list[list[str]]:
        """From the evidence's orders of the same training rows, which know nothing of `keep` or of filling up."""

        def of_split(k: int) -> list[str]:
            rows = self.design.data.take(splits[k].train)
            pool = self._allowed(rows, quick[k])[: 2 * self.depth + _SPARE]
            is_steered = self.rules.kept or self.is_filled
            return Ordering(self.rules, rows, pool, rounds=2).order(self.depth) if is_steered else pool

        return in_parallel(of_split, range(len(splits))) if self.depth else [[] for _ in splits]

    def _allowed(self, rows: Dataset, units: list[str]) -> list[str]:
        barred = self.rules.barred(rows, units := [unit for unit in units if unit in self.rules.members])
        return [unit for unit in units if unit not in barred]

    def _places(self, units: list[str]) -> pd.DataFrame:
        """Folds × units. To take a stand-in that a signal carries is to take that signal."""
        table, places = self.evidence.table, []
        carriers = dict(zip(table["unit"], table["carried_by"], strict=True))
        for order in self.orders:
            taken = [(name, place) for place, unit in enumerate(order) for name in (unit, carriers.get(unit))]
            places.append(dict(reversed(taken)))
        return pd.DataFrame(places, columns=units, dtype=float).fillna(np.inf)

    def _votes(self, size: int) -> pd.Series:
        """The share of folds that kept each unit."""
        return (self._places(self.order) < size).mean()

    def _agreed(self, wanted: int) -> list[str]:
        """The first units, without any that no fold kept. Only `size` has others take their places."""
        size = wanted
        while True:
            votes = self._votes(size)
            chosen = [unit for unit in self.order[: None if size == self.least else wanted] if votes[unit]][:size]
            if size in (len(chosen), self.least):
                return chosen
            size = max(len(chosen), self.least)

    def result(self) -> SelectionResult:
        context, rules, design = self.context, self.rules, self.design
        params, data, given = context.params, self.data, context.params.estimator
        estimator = None if given is None else estimator_for(given, data, params.seed)
        of_ranks = self.evidence.of_ranks and not self.by_ic
        scored = replace(design.data, y=normal_scores(design.data).of(design.data).y) if of_ranks else design.data
        curve = Curve(rules, Design(scored, params.seed), self.orders, estimator, by_ic=self.by_ic)
        enough = self.ordering.enough(self.signals) if given is None else curve.enough(sizes_up_to(len(self.signals)))
        wanted = int(np.clip(enough, self.least, self.most))
        size = len(chosen := self._agreed(wanted))

        terms = Terms(data, columns := rules.columns(chosen), context.controls, params.seed)
        result = SelectionResult(
            *(self._table(chosen, wanted, enough), None, len(design.data), None),
            curve=curve.table(sizes_up_to(self.depth, len(self.signals), size)),
            size=size,
            loss_name=RANK_IC if self.by_ic else OF_RANKS if of_ranks else data.objective.loss_name,
            estimator=None if given is None else given if given in ESTIMATORS else type(estimator).__name__,
            model=terms.fitted(columns).table(),
            model_rows=len(terms.data),
            leads=False,
            scorecard=None,
            composite=None,
        )
        return self._scored(result, list(terms.blocks)) if terms.blocks else result

    def _table(self, chosen: list[str], wanted: int, enough: int) -> pd.DataFrame:
        context, rules, votes = self.context, self.rules, self._votes(len(chosen))
        rule = dict.fromkeys(self.signals, "not_needed") | dict.fromkeys(self.signals[:enough], "over_size")
        rule |= dict.fromkeys(self.signals[:wanted], "no_fold") | self.barred
        rule |= {unit: "signal" if unit in self.signals else "filler" for unit in chosen}
        rows = dict.fromkeys(context.data.key_features, (np.nan, 0.0, "design", np.nan))
        rows |= dict.fromkeys(self.evidence.leaks, (np.nan, 0.0, "leak", np.nan))
        for place, name in enumerate(rules.forced, 1):
            rows[name] = place, 1.0, "control" if name in context.controls else "keep", np.nan
        names = context.data.names
        for place, unit in enumerate(dict.fromkeys([*chosen, *self.order, *self.barred]), len(rules.forced) + 1):
            row = np.nan if unit in self.barred else place, votes.get(unit, 0.0), rule.get(unit, ""), self.ivs.get(unit)
            rows |= {names[j]: row for j in rules.members[unit]}  # type: ignore[misc]
        table = pd.DataFrame.from_dict(rows, "index", columns=["order", "folds_kept", "rule", "iv_heldout"])
        table = table.reindex(context.data.index).fillna({"folds_kept": 0.0, "rule": ""})
        table.insert(2, "selected", table["rule"].isin(SELECTED))
        return table if self.ivs else table.drop(columns="iv_heldout")

    def _scored(self, result: SelectionResult, columns: list[int]) -> SelectionResult:
        """With the held-out figures of the small model, on the rows that the evidence's trees were scored on."""
        context, design, data, seed = self.context, self.design, self.design.data, self.design.seed

        def choose(rows: Dataset) -> list[int]:
            pool = self._allowed(rows, list(self.rules.members)) if result.size else []
            return self.rules.columns(Ordering(self.rules, rows, pool, rounds=1).order(result.size)[: result.size])

        def fitted(fold: tuple[Split, list[str]]) -> tuple[Split, list[int], np.ndarray]:
            split, own = fold[0], self.rules.columns(fold[1][: result.size])
            terms = Terms(data.take(split.train), own, context.controls, seed)
            return split, list(terms.blocks), terms.fitted(own).margins(data.take(split.test))

        folds = held = in_parallel(fitted, zip(design.folds, self.orders, strict=True))
        if design.stretches is not None and data.fold is None:
            orders = self._orders_of(design.headline_folds, self.evidence.scored_orders)
            held = [*map(fitted, zip(design.headline_folds, orders, strict=True))]
        small = score(data, [split for split, _, _ in held], [margins for _, _, margins in held], design.scored_on)
        ahead = [fold_score(data, split, margins, by_ic=self.by_ic) for split, _, margins in folds]
        leads = _leads(np.subtract(ahead, self.evidence.fold_scores), design.folds, [split for split, _, _ in held])
        trees = self.evidence.score
        leads = leads and trees is not None and trees.metric == small.metric and trees.value < small.value
        result = replace(result, score=replace(small, is_small=True), leads=leads)
        if data.target.task == "binary" and (cards := [(split, own) for split, own, _ in held if own]):
            whole = Binner(context.design, context.params)
            sample = whole if data is context.data else Binner(design, context.params)
            return replace(result, scorecard=scorecard(whole, columns, sample, cards))
        return replace(result, composite=walk_forward(context, self.data, choose)) if self.by_ic else result


def _leads(ahead: np.ndarray, folds: list[Split], scored: list[Split]) -> bool:
    """Whether, for each set of scored rows, the folds that share none of them put the small model ahead of the trees.

    The better of two scores on the same rows would be partly luck, so a lead must show elsewhere too.
    """
    apart = ([not np.isin(fold.test, split.test).any() for fold in folds] for split in scored)
    return all(ahead[others].sum() > 0 for others in apart)
