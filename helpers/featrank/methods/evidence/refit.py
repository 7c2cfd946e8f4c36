"""Leave one covariate out (Lei et al. 2018): what a feature tells alone, and what is lost without it."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from featrank.data.dataset import Dataset
from featrank.design import Design
from featrank.design.partitions import donors
from featrank.design.uncertainty import CROSS_FIT_ALLOWANCE
from featrank.models.boosting import cross_fit, quick
from featrank.models.score import held_losses
from featrank.progress import tracked

# Refits cost a model each, so only this many features get them, in a model of this many.
MOST_REFITTED = 8
MOST_IN_MODEL = 25
MEASURES = ("tells_alone", "lost_without_it", "lost_without_cluster")
_COLUMNS = [*MEASURES, *(f"{measure}_margin" for measure in MEASURES)]


def refit(data: Dataset, members: list[list[int]], clusters: list[str], seed: int) -> pd.DataFrame:
    """One row for each of the first units. `members` holds each unit's columns, best first; `clusters` its cluster."""
    if not members:
        return pd.DataFrame(columns=_COLUMNS, dtype=float)
    count = min(len(members), MOST_REFITTED)
    mates = [
        [k for k, name in enumerate(clusters) if k == unit or (name and name == clusters[unit])]
        for unit in range(count)
    ]
    in_model = sorted(
        {*range(min(len(members), MOST_IN_MODEL)), *(k for units in mates for k in units[:MOST_IN_MODEL])}
    )
    columns = [j for unit in in_model for j in members[unit]]
    data = data.keep(columns)
    splits = Design(data, seed).folds
    rows = np.concatenate([split.test for split in splits])
    # No value crosses between training and held-out rows.
    blocks = np.zeros(len(data), int)
    for number, split in enumerate(splits, 1):
        blocks[split.test] = number
    donor = donors(blocks, np.random.default_rng(seed))

    def places(units: list[int]) -> list[int]:
        return [columns.index(j) for unit in units if unit in in_model for j in members[unit]]

    def loss(version: Dataset) -> np.ndarray:
        margins = np.concatenate([fit.margins for fit in cross_fit(version, splits, quick(data), seed)])
        return held_losses(data, splits, margins)

    @cache
    def loss_without(*units: int) -> np.ndarray:
        X = data.X.copy(order="F")
        X[:, places(list(units))] = X[:, places(list(units))][donor]
        return loss(replace(data, X=X))

    baseline, whole = loss(data.keep([])), loss_without()
    table = []
    for unit in tracked(range(count), "Shuffling and refitting"):
        changes = [
            baseline - loss(data.keep(places([unit]))),
            loss_without(unit) - whole,
            loss_without(*mates[unit]) - whole,
        ]
        found = Design(data, seed).tally(3).add(rows, np.column_stack(changes)).estimate(CROSS_FIT_ALLOWANCE)
        table.append([*found.mean, *found.margin])
    return pd.DataFrame(table, columns=_COLUMNS)
