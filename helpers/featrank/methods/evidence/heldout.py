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
    over_time: dict[str, pd.DataFrame]  # the `rise` and its `error`, as units × stretches; empty without time


def held_out(models: Fits, members: list[list[int]], whole: Dataset | None = None) -> HeldOut:
    """`members` lists the columns of each unit. `whole` is the table of which the models' rows are a sample."""
    design = models.design
    lending = donor_weights(design.data, whole or design.data)
    unit = unit_numbers(members, len(design.data.features))

    # Shuffled only within short blocks of time, a column that merely tells the date loses nothing.
    ways = [False] if design.stretches is None else [False, True]

    def of_fold(k: int) -> list[Rises]:
        seen = Design(design.data.keep(models.columns[k]), design.seed)
        return loss_rises(seen, models.fits[k], unit[models.columns[k]], lending, ways)

    def estimate(parts: list[Rises]) -> Estimate:
        tally = design.tally(len(members))
        for part in parts:
            tally.add(part.rows, part.values, part.units)
        return tally.estimate(CROSS_FIT_ALLOWANCE)

    folds = in_parallel(of_fold, [k for k, fit in enumerate(models.fits) if fit.booster])
    anywhere, nearby = ([rises[way] for rises in folds] for way in (0, -1))
    rise = estimate(anywhere)
    if design.stretches is None:
        return HeldOut(rise, rise.p_positive, {})
    return HeldOut(rise, estimate(nearby).p_positive, _over_time(design, anywhere, len(members)))


def _over_time(design: Design, rises: list[Rises], units: int) -> dict[str, pd.DataFrame]:
    data, stretch = design.data, design.stretches
    assert data.time is not None and stretch is not None
    count = stretch.max() + 1
    sums, variances, mass = np.zeros((count, units)), np.zeros((count, units)), np.zeros(count)
    for part in rises:
        codes, weights = stretch[part.rows], data.weights[part.rows]
        sums[:, part.units] += cluster_sums(part.values, codes, count, weights)
        # A stretch has too few blocks of time for their spread to tell, so its rows count as independent.
        variances[:, part.units] += cluster_sums(
            (part.values - part.values.mean(axis=0)) ** 2, codes, count, weights**2
        )
        mass += np.bincount(codes, weights, count)
    held = np.flatnonzero(mass)
    starts = [data.time_label(data.time[stretch == each].min()) for each in held]
    totals = {"rise": sums, "error": np.sqrt(variances)}
    return {name: pd.DataFrame((each[held] / mass[held, None]).T, columns=starts) for name, each in totals.items()}
