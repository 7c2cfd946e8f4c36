"""The recommended features, and the small model that they stand for. Every held-out figure has its own fold's choice."""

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

        units = list(dict.fromkeys([*(unit for unit in evidence.order if unit in self.rules.members), *self.rules.members]))
        self.ivs = self.rules.ivs(context.data, units)
        self.barred = self.rules.barred(context.data, units, self.ivs)
        found = set(evidence.table.loc[evidence.signals, "unit"])
        signals = [unit for unit in units if unit in found and unit not in self.barred]
        others = [unit for unit in units if unit not in found and unit not in self.barred]
        least, most = (size - len(self.rules.kept) for size in params.size or (0, len(units) + len(self.rules.kept)))
        self.least = min(max(least, 0), len(signals) + len(others))
        self.depth = max(len(signals), self.least)
        self.most, spare = min(most, self.depth), 2 * self.least + _SPARE if params.size else 0
        self.ordering = Ordering(self.rules, self.data, signals, others[:spare])
        self.order = [*self.ordering.order(self.depth), *others[spare:]]
        self.signals = self.order[: len(signals)]
        self.orders = in_parallel(
            lambda k: self._order_in(self.design.data.take(self.design.folds[k].train), evidence.fold_orders[k]),
            range(len(self.design.folds)),
        )

    def _order_in(self, rows: Dataset, quick: list[str] | None = None) -> list[str]:
        """The order that these rows alone give. `quick` is a first one of theirs."""
        if not self.depth:
            return []
        pool = [unit for unit in quick or self.rules.members if unit in self.rules.members]
        barred = self.rules.barred(rows, pool)
        pool = [unit for unit in pool if unit not in barred][: 2 * self.depth + _SPARE if quick else None]
        return Ordering(self.rules, rows, pool).order(self.depth)

    def _votes(self, size: int) -> pd.Series:
        """The share of folds that kept each unit. To keep a stand-in that a signal carries is to keep that signal."""
        table = self.evidence.table
        carriers = dict(zip(table["unit"], table["carried_by"], strict=True))
        kept = [{*order[:size], *(carriers.get(unit) for unit in order[:size])} for order in self.orders]
        return pd.Series({unit: np.mean([unit in each for each in kept]) for unit in self.order}, dtype=float)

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
            return self.rules.columns(self._order_in(rows)[: result.size])

        def fitted(fold: tuple[Split, list[int]]) -> tuple[Split, list[int], np.ndarray]:
            terms = Terms(data.take(fold[0].train), fold[1], context.controls, seed)
            return fold[0], list(terms.blocks), terms.fitted(fold[1]).margins(data.take(fold[0].test))

        sets = [self.rules.columns(order[: result.size]) for order in self.orders]
        folds = held = in_parallel(fitted, zip(design.folds, sets, strict=True))
        if design.stretches is not None and data.fold is None:
            held = [fitted((split, choose(data.take(split.train)))) for split in design.headline_folds]
        small = score(data, [split for split, _, _ in held], [margins for _, _, margins in held], design.scored_on)
        ahead = [fold_score(data, split, margins, by_ic=self.by_ic) for split, _, margins in folds]
        leads = _leads(np.subtract(ahead, self.evidence.fold_scores), design.folds, [split for split, _, _ in held])
        result = replace(
            result,
            score=replace(small, is_small=True),
            leads=leads and small.metric == getattr(self.evidence.score, "metric", None),
        )
        if data.target.task == "binary" and (cards := [(split, own) for split, own, _ in held if own]):
            whole = Binner(context.design, context.params)
            sample = whole if data is context.data else Binner(design, context.params)
            return replace(result, scorecard=scorecard(whole, columns, sample, cards))
        return replace(result, composite=walk_forward(context, self.data, choose)) if self.by_ic else result


def _leads(ahead: np.ndarray, folds: list[Split], scored: list[Split]) -> bool:
    """Whether, for each set of scored rows, the folds that share none of them put the small model ahead of the trees.

    The better of two scores on the same rows would be partly luck.
    """
    apart = ([not np.isin(fold.test, split.test).any() for fold in folds] for split in scored)
    return all(ahead[others].sum() > 0 for others in apart)
