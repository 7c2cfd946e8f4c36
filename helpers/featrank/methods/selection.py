"""How few features are enough: held-out loss against the number kept, with the ranking redone in each fold."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from featrank.data.dataset import Dataset
from featrank.data.roles import units
from featrank.design import Design
from featrank.design.partitions import Split
from featrank.errors import InputError
from featrank.methods.context import Context
from featrank.methods.result import Result
from featrank.models.boosting import cross_fit, quick
from featrank.models.shuffling import loss_rises, unit_numbers
from featrank.progress import tracked
from featrank.threads import in_parallel

# Every size up to this is tried, and then each is about 1.4 times the last.
_EVERY_SIZE_UP_TO = 8
_GROWTH = 1.4
# The quick model has too few splits to use more features than this, so the next size tried is “all”.
_LARGEST_STEP = 200
# A ranking from one inner fold is steady enough once that fold has this many rows.
_STEADY_ROWS = 2000


@dataclass(frozen=True)
class SelectionResult(Result):
    curve: pd.DataFrame  # size → loss and its standard error
    size: int
    best_size: int
    loss_name: str
    leaks: list[str]

    @property
    def selected(self) -> list[str]:
        return list(self.table[self.table["selected"]].sort_values("order").index)


def compute(context: Context) -> SelectionResult:
    return context.selection


def select(context: Context) -> SelectionResult:
    seed = context.params.seed
    usable = context.leaks.others(context.data)
    data = context.sample.keep(usable)
    position = {column: place for place, column in enumerate(usable)}
    members = [
        [position[j] for j in unit if j in position] for unit in units(context.params, context.data.names).values()
    ]
    members = [columns for columns in members if columns]
    splits = Design(data, seed).folds
    merits = [_merits(data.take(split.train), members, seed) for split in tracked(splits, "Ranking within folds")]
    orders = [np.argsort(-merit, kind="stable") for merit in merits]

    sizes = _sizes(len(members))
    tally = Design(data, seed).tally(len(sizes))
    for split, order in tracked(list(zip(splits, orders, strict=True)), "Refitting with fewer features"):
        kept = [sorted(j for unit in order[:size] for j in members[unit]) for size in sizes]
        tally.add(split.test, np.column_stack(in_parallel(partial(_held_out_losses, data, split, seed), kept)))
    loss = tally.estimate()
    best = int(loss.mean.argmin())
    size = sizes[int(np.argmax(loss.mean <= loss.mean[best] + loss.error[best]))]

    table = pd.DataFrame({"order": np.nan, "folds_kept": 0.0, "selected": False}, context.data.index)
    for place, unit in enumerate(np.argsort(-np.mean(merits, axis=0), kind="stable")):
        folds_kept = np.mean([unit in order[:size] for order in orders])
        table.iloc[[usable[j] for j in members[unit]]] = place + 1, folds_kept, place < size
    curve = pd.DataFrame({"loss": loss.mean, "error": loss.error}, pd.Index(sizes, name="size"))
    return SelectionResult(
        table, None, len(data), None, curve, size, sizes[best], data.objective.loss_name, list(context.leaks.reasons)
    )


def _sizes(count: int) -> list[int]:
    sizes = list(range(min(count, _EVERY_SIZE_UP_TO) + 1))
    while sizes[-1] < count:
        step = round(sizes[-1] * _GROWTH)
        sizes.append(step if step < min(count, _LARGEST_STEP) else count)
    return sizes


def _merits(data: Dataset, members: list[list[int]], seed: int) -> np.ndarray:
    """Each unit's rise in loss under shuffling, from folds within these training rows alone."""
    merits = np.zeros(len(members))
    try:
        splits = Design(data, seed).without("fold").folds
    except InputError:  # one period or one group is left, so its rows are all there is to split
        splits = Design(data, seed).without("fold", "time", "group").folds
    splits = splits[-max(2, -(-_STEADY_ROWS // len(splits[0].test))) :]
    if members:
        unit = unit_numbers(members, len(data.features))
        for rises in in_parallel(
            lambda fit: loss_rises(Design(data, seed), fit, unit), cross_fit(data, splits, quick(data), seed)
        ):
            merits[rises.units] += data.weights[rises.rows] @ rises.values
    return merits


def _held_out_losses(data: Dataset, split: Split, seed: int, columns: list[int]) -> np.ndarray:
    (fit,) = cross_fit(data.keep(columns), [split], quick(data), seed)
    return data.objective.losses(fit.margins, data.y[split.test])
