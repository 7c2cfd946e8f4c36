"""How few of the signals are enough: the held-out loss against the number kept, with the order redone in each fold."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

from featrank.additive.targets import normal_scores
from featrank.data.roles import matching
from featrank.design import Design
from featrank.design.relative import relative
from featrank.methods import evidence as weighed
from featrank.methods.context import Context
from featrank.methods.result import Result
from featrank.models.boosting import cross_fit, quick
from featrank.models.score import RANK_IC, row_losses
from featrank.stages import STAGES
from featrank.threads import in_parallel

# Each size costs a model in each fold. So every size up to this is tried, and then each is about 1.4 times the last.
_EVERY_SIZE_UP_TO = 8
_GROWTH = 1.4
# Signals that together bring less than this share of the gain are not worth their upkeep, however sure it is.
NEGLIGIBLE = 0.01
OF_RANKS = "squared error of normal scores"


@dataclass(frozen=True)
class SelectionResult(Result):
    """Sizes count the units beside those that are forced in."""

    curve: pd.DataFrame  # size → loss, its standard error, and that of its distance from the best
    size: int
    best_size: int  # among the signals
    loss_name: str  # where it is the rank IC, the loss is minus that
    leaks: list[str]
    forced: list[str]  # `controls` and `keep`
    left_out: list[str]  # signals that are not selected

    @property
    def selected(self) -> list[str]:
        return list(self.table[self.table["selected"]].sort_values("order").index)


def compute(context: Context) -> SelectionResult:
    return context.remember("recommended", STAGES["selection"].keys, lambda: _select(context))  # type: ignore[no-any-return]


def _select(context: Context) -> SelectionResult:
    evidence, data = weighed.compute(context), context.sample
    kept = matching(context.params.keep, data.names, "keep")
    forced = list(dict.fromkeys([*context.controls, *kept]))
    ranked = evidence.table.assign(column=range(len(data.features))).sort_values("place")
    free = ranked[ranked["unit"] != ""].drop(index=[*forced, *evidence.leaks, *data.key_features], errors="ignore")
    # A share credits two signals that repeat each other alike. The search's order takes the second of them late.
    entry = free["unit"].map({unit: place for place, unit in enumerate(evidence.order)})
    free = free.iloc[np.argsort(entry.where(free["verdict"] == "signal").to_numpy(float), kind="stable")]
    members = {unit: rows["column"].tolist() for unit, rows in free.groupby("unit", sort=False)}
    signals = free["unit"][free["verdict"] == "signal"].nunique()
    orders = [[unit for unit in order if unit in members] for order in evidence.fold_orders]

    sizes, by_ic = _sizes(signals, len(members)), bool(evidence.score and evidence.score.metric == RANK_IC)
    loss_name = RANK_IC if by_ic else OF_RANKS if evidence.of_ranks else data.objective.loss_name
    if by_ic and not context.params.relative:
        data = relative(data, "demean")  # or the trees would spend themselves on each period's shock
    elif loss_name == OF_RANKS:
        data = replace(data, y=normal_scores(data).of(data).y)
    design, always = Design(data, context.params.seed), [data.position(name) for name in forced]

    def losses(size: int, fold: int) -> np.ndarray:
        columns = sorted([*always, *(j for unit in orders[fold][:size] for j in members[unit])])
        (fit,) = cross_fit(data.keep(columns), [design.folds[fold]], quick(data), design.seed)
        return row_losses(data, fit.split.test, fit.margins, by_ic=by_ic)

    rows = np.concatenate([split.test for split in design.folds])
    refits = product(sizes, range(len(design.folds)))
    found = in_parallel(lambda refit: losses(*refit), refits, "Refitting with fewer features")
    by_size = np.concatenate(found).reshape(len(sizes), len(rows)).T
    loss = design.tally(len(sizes)).add(rows, by_size).estimate()
    best = int(loss.mean[: sizes.index(signals) + 1].argmin())
    distance = design.tally(len(sizes)).add(rows, by_size - by_size[:, [best]]).estimate()
    # Breiman, Friedman, Olshen and Stone's (1984) one-standard-error rule, on the paired differences.
    tolerance = np.maximum(distance.error, NEGLIGIBLE * distance.mean[0])
    size = sizes[int(np.argmax(distance.mean <= tolerance))]

    table = pd.DataFrame({"order": np.nan, "folds_kept": 0.0, "selected": False}, data.index)
    for place, name in enumerate(forced, 1):
        table.loc[name] = place, 1.0, True
    places = free["unit"].map({unit: place for place, unit in enumerate(members)}).astype(int)
    table.loc[free.index, "order"], table.loc[free.index, "selected"] = len(forced) + places + 1, places < size
    table.loc[free.index, "folds_kept"] = np.mean([free["unit"].isin(order[:size]) for order in orders], axis=0)
    curve = pd.DataFrame({"loss": loss.mean, "error": loss.error, "tolerance": tolerance}, pd.Index(sizes, name="size"))
    return SelectionResult(
        *(table, None, len(data), None, curve, size, sizes[best]),
        loss_name=loss_name,
        leaks=[name for name in evidence.leaks if name not in forced],
        forced=forced,
        left_out=[name for name in evidence.signals if not table.at[name, "selected"]],
    )


def _sizes(signals: int, everything: int) -> list[int]:
    sizes = list(range(min(signals, _EVERY_SIZE_UP_TO) + 1))
    while sizes[-1] < signals:
        sizes.append(min(round(sizes[-1] * _GROWTH), signals))
    return sorted({*sizes, everything})
