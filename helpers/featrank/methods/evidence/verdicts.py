"""From the tests to two q-values, a verdict and a place for each unit."""

import numpy as np
import pandas as pd
from scipy import special

from featrank.data.bins import Bins
from featrank.design.pvalues import q_values
from featrank.methods.evidence.clusters import MOST_CLUSTERED, cluster_labels, explained_variance
from featrank.methods.evidence.units import Units
from featrank.signals import Signals

# Past this, a held-out rise shows how much the trees lean on a copy, and not that it has something of its own.
_MOST_STANDARD_ERRORS = 3
# An own test's p-value is capped at 1 by its corrections, so those above this say no more than it does.
_LARGEST_P_VALUE = 0.9
# A signal that explains less of a redundant feature than this is not named as what carries it.
MIN_CARRIED = 0.02
# Nor is one whose chi-square is less than this above what the best of so many gets by chance.
_CARRIED_EXCESS = 8
# Two columns that single out the same few rows can serve equally, yet are no copies. Copies share this much variance.
_MIN_RESEMBLANCE = 0.3


def judged_table(table: pd.DataFrame, units: Units, signals: Signals, fdr: float, *, of_ranks: bool) -> pd.DataFrame:
    """Add `q_value`, `q_own`, `verdict` and `adds` to a table of the units' p-values, and sort it."""
    p_values, q_value, q_own = table["p_value"].to_numpy(), *np.full((2, len(table)), np.nan)
    q_value[units.judged] = q_values(p_values[units.judged])
    # To tell something of its own, a feature must tell something.
    q_own[units.judged] = np.maximum(signals.q_values(units.judged), q_value[units.judged])
    q_own[units.leaks] = q_value[units.leaks] = np.minimum(p_values[units.leaks] * len(table), 1)
    verdict = np.select([q_own <= fdr, q_value <= fdr, q_value > fdr], ["signal", "redundant", "no_evidence"], "")
    adds = signals.contributions([unit for unit in units.judged if verdict[unit] == "signal"], of_ranks=of_ranks)
    table = table.assign(q_value=q_value, q_own=q_own, verdict=verdict, adds=pd.Series(adds, dtype=float))

    tier = (
        table["verdict"]
        .map({"signal": 1, "redundant": 2, "no_evidence": 3, "": 4})
        .mask(table.index.isin(units.leaks), 0)
    )
    size = _nearness(table).where(tier == 2, table["heldout"].where(tier != 3, 0))
    size.loc[list(adds)] = -np.arange(len(adds))
    return table.iloc[np.lexsort((-table["strength"], p_values, -size, tier))]


def _nearness(table: pd.DataFrame) -> pd.Series:
    """How near a feature came to being a signal: Stouffer's sum of z-scores, of its own test and its held-out rise."""
    held_out = (table["heldout"] / table["heldout_se"]).fillna(0).clip(-_MOST_STANDARD_ERRORS, _MOST_STANDARD_ERRORS)
    return held_out - special.ndtri(table["p_own"].clip(upper=_LARGEST_P_VALUE))


def carriers(table: pd.DataFrame, units: Units, signals: Signals, bins: list[Bins], seed: int) -> dict[int, int]:
    """Redundant unit → the signal that it could stand in for, or else the signal or control most like it."""
    redundant = table.index[table["verdict"] == "redundant"].difference(units.leaks).tolist()
    given = [*table.index[table["adds"].notna()], *units.controls]
    if not (redundant and given):
        return {}
    owner = [unit for unit in given for _ in units.members[unit]]
    responses = [bins[units.members[unit][0]] for unit in redundant]
    explained = explained_variance(responses, [bins[j] for unit in given for j in units.members[unit]], seed)
    least = max(MIN_CARRIED, (2 * np.log(len(owner)) + _CARRIED_EXCESS) / len(bins[0].codes))
    found = {unit: owner[row.argmax()] for unit, row in zip(redundant, explained, strict=True) if row.max() >= least}
    return found | {
        rival: unit for unit in reversed(given) for rival in signals.rivals.get(unit, []) if rival in redundant
    }


def near_copies(found: list[int], units: Units, signals: Signals, bins: list[Bins], seed: int) -> dict[int, list[int]]:
    """Signal → the features that would do as well in its place, and resemble it in more than a few rows."""

    def resemble(unit: int, rival: int) -> bool:
        ours, theirs = ([bins[j] for j in units.members[each]] for each in (unit, rival))
        shares = explained_variance(ours, theirs, seed), explained_variance(theirs, ours, seed)
        return max(share.max() for share in shares) >= _MIN_RESEMBLANCE

    rivals = {
        unit: [rival for rival in signals.rivals.get(unit, []) if rival not in found and resemble(unit, rival)]
        for unit in found
    }
    return {unit: alike for unit, alike in rivals.items() if alike}


def cluster_names(order: list[int], units: Units, groups: set[str], bins: list[Bins], seed: int) -> dict[int, str]:
    """A cluster has the name of its best member, or of its feature group. A feature on its own has none."""
    names = {unit: units.names[unit] for unit in units.judged if units.names[unit] in groups}
    single = [unit for unit in order if unit not in names and unit not in units.leaks][:MOST_CLUSTERED]
    labels = cluster_labels([bins[units.members[unit][0]] for unit in single], seed)
    for label in np.flatnonzero(np.bincount(labels) > 1):
        together = np.array(single)[labels == label].tolist()
        names |= dict.fromkeys(together, units.names[together[0]])
    return names
