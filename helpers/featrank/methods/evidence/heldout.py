"""Cross-fitted permutation importance (Breiman 2001): the rise in loss on held-out rows when a feature is shuffled."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrank.data.dataset import Dataset
from featrank.design import Design
from featrank.design.uncertainty import CROSS_FIT_ALLOWANCE, Estimate, cluster_sums
from featrank.methods.evidence.folds import Fits
from featrank.models.donors import donor_weights
from featrank.models.shuffling import Rises, loss_rises, unit_numbers
from featrank.threads import in_parallel


@dataclass(frozen=True)
class HeldOut:
    rise: Estimate
    p_value: np.ndarray
    over_time: pd.DataFrame | None  # units × stretches of time


def held_out(models: Fits, members: list[list[int]], whole: Dataset | None = None) -> HeldOut:
    """`members` lists the columns of each unit. `whole` is the table of which the models' rows are a sample."""
    design = models.design
    lending = donor_weights(design.data, whole or design.data)
    unit = unit_numbers(members, len(design.data.features))

    def shuffled(nearby: bool) -> list[Rises]:
        def of_fold(k: int) -> Rises:
            columns = models.columns[k]
            seen = Design(design.data.keep(columns), design.seed)
            return loss_rises(seen, models.fits[k], unit[columns], lending, nearby=nearby)

        return in_parallel(of_fold, [k for k, fit in enumerate(models.fits) if fit.booster])

    def estimate(parts: list[Rises]) -> Estimate:
        tally = design.tally(len(members))
        for part in parts:
            tally.add(part.rows, part.values, part.units)
        return tally.estimate(CROSS_FIT_ALLOWANCE)

    rises = shuffled(nearby=False)
    rise = estimate(rises)
    if design.stretches is None:
        return HeldOut(rise, rise.p_positive, None)
    # Shuffled only within short blocks of time, a column that merely tells the date loses nothing.
    return HeldOut(rise, estimate(shuffled(nearby=True)).p_positive, _over_time(design, rises, len(members)))


def _over_time(design: Design, rises: list[Rises], units: int) -> pd.DataFrame:
    data, stretch = design.data, design.stretches
    assert data.time is not None and stretch is not None
    sums, mass = np.zeros((stretch.max() + 1, units)), np.zeros(stretch.max() + 1)
    for part in rises:
        sums[:, part.units] += cluster_sums(part.values, stretch[part.rows], len(mass), data.weights[part.rows])
        mass += np.bincount(stretch[part.rows], data.weights[part.rows], len(mass))
    held = np.flatnonzero(mass)
    starts = [data.time_label(data.time[stretch == each].min()) for each in held]
    return pd.DataFrame((sums[held] / mass[held, None]).T, columns=starts)
