"""Cross-fitted permutation importance: the rise in loss on held-out rows when a feature is shuffled."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrank.data.dataset import Dataset
from featrank.design import Design
from featrank.design.partitions import dense, even_blocks
from featrank.design.uncertainty import CROSS_FIT_ALLOWANCE, Estimate, cluster_sums
from featrank.models.boosting import FoldFit, cautious, cross_fit
from featrank.models.score import Score, score
from featrank.models.shuffling import Rises, loss_rises, unit_numbers
from featrank.threads import in_parallel


@dataclass(frozen=True)
class HeldOut:
    rise: Estimate
    p_value: np.ndarray
    over_time: pd.DataFrame | None  # units × stretches of time
    score: Score


def held_out(data: Dataset, members: list[list[int]], seed: int) -> HeldOut:
    """`members` lists the columns of each unit."""
    design, unit = Design(data, seed), unit_numbers(members, len(data.features))
    fits = cross_fit(data, design.folds, cautious(data), seed)

    def shuffled(nearby: bool) -> list[Rises]:
        return in_parallel(lambda fit: loss_rises(design, fit, unit, nearby=nearby), fits) if members else []

    def estimate(parts: list[Rises]) -> Estimate:
        tally = design.tally(len(members))
        for part in parts:
            tally.add(part.rows, part.values, part.units)
        return tally.estimate(CROSS_FIT_ALLOWANCE)

    rises = shuffled(nearby=False)
    if data.time is None:
        rise = estimate(rises)
        return HeldOut(rise, rise.p_positive, None, _headline(data, fits, seed))
    # Shuffled only within short blocks of time, a column that merely tells the date loses nothing.
    local = estimate(shuffled(nearby=True))
    return HeldOut(
        estimate(rises), local.p_positive, _over_time(data, rises, len(members)), _headline(data, fits, seed)
    )


def _headline(data: Dataset, fits: list[FoldFit], seed: int) -> Score:
    splits, scored_on = Design(data, seed).headline_folds, Design(data, seed).scored_on
    if data.time is not None and data.fold is None:
        fits = cross_fit(data, splits, cautious(data), seed)
    return score(data, [fit.split for fit in fits], [fit.margins for fit in fits], scored_on)


def _over_time(data: Dataset, rises: list[Rises], units: int) -> pd.DataFrame:
    assert data.time is not None
    stretch = even_blocks(dense(data.time), 5)
    sums, mass = np.zeros((stretch.max() + 1, units)), np.zeros(stretch.max() + 1)
    for part in rises:
        sums[:, part.units] += cluster_sums(part.values, stretch[part.rows], len(mass), data.weights[part.rows])
        mass += np.bincount(stretch[part.rows], data.weights[part.rows], len(mass))
    held = np.flatnonzero(mass)
    starts = [data.time_label(data.time[stretch == each].min()) for each in held]
    return pd.DataFrame((sums[held] / mass[held, None]).T, columns=starts)
