"""From the tests to two q-values, a verdict and a place for each unit."""

import numpy as np
import pandas as pd

from featrank.additive.likeness import MOST_CLUSTERED, cluster_labels
from featrank.design.pvalues import q_values
from featrank.methods.evidence.units import Units
from featrank.signals.candidates import Candidates
from featrank.signals.elimination import SURE

# Past this, a held-out rise shows how much the trees lean on a copy, and not that it has something of its own.
_MOST_STANDARD_ERRORS = 3
# A signal that explains less of a redundant feature than this is not named as what carries it.
MIN_CARRIED = 0.02
# Nor is one whose chi-square is less than this above what the best of so many gets by chance.
_CARRIED_EXCESS = 8


def with_verdicts(table: pd.DataFrame, units: Units, fdr: float) -> pd.DataFrame:
    """Add `q_value` and `verdict` to a table of the units' `p_value` and `q_own`."""
    p_values, q_value, apart = table["p_value"].to_numpy(), np.full(len(table), np.nan), [*units.leaks, *units.keys]
    q_value[units.judged] = q_values(p_values[units.judged])
    q_value[apart] = np.minimum(p_values[apart] * len(table), 1)
    # To tell something of its own, a feature must tell something.
    q_own = np.maximum(table["q_own"].fillna(0), q_value)
    verdict = np.select([q_own <= fdr, q_value <= fdr, q_value > fdr], ["signal", "redundant", "no_evidence"], "")
    return table.assign(q_value=q_value, q_own=q_own, verdict=verdict)


def ranked(table: pd.DataFrame, units: Units) -> pd.DataFrame:
    """The leaks; the signals by their shares; the other findings by how near they came; the rest."""
    tier = table["verdict"].map({"signal": 1, "redundant": 2, "no_evidence": 3, "": 4})
    tier = tier.mask(table.index.isin(units.leaks), 0)
    size = np.select([tier == 1, tier == 2, tier == 3], [table["share"], _nearness(table), 0], table["heldout"])
    return table.iloc[np.lexsort((-table["strength"], table["p_value"], -size, tier))]


def _nearness(table: pd.DataFrame) -> pd.Series:
    """How near a feature came to being a signal, as log-odds: the search's, its exact test's, and what trees add."""
    held_out = (table["heldout"] / table["heldout_se"]).fillna(0).clip(-_MOST_STANDARD_ERRORS, _MOST_STANDARD_ERRORS)
    of_test = -np.log(table["p_own"].fillna(1).clip(SURE))
    return table["log_odds"].fillna(table["log_odds"].min()).fillna(0) + of_test + held_out / 4


def carriers(table: pd.DataFrame, units: Units, candidates: Candidates, rivals: dict[int, list[int]]) -> dict[int, int]:
    """Redundant unit → the signal that it could stand in for, or else the signal or control most like it."""
    redundant = table.index[table["verdict"] == "redundant"].difference(units.leaks).tolist()
    given = [*table.index[table["share"].notna()], *units.controls]
    if not (redundant and given):
        return {}
    explained = candidates.likeness(redundant, given)
    least = max(MIN_CARRIED, (2 * np.log(len(given)) + _CARRIED_EXCESS) / len(candidates.data))
    found = {unit: given[row.argmax()] for unit, row in zip(redundant, explained, strict=True) if row.max() >= least}
    return found | {rival: unit for unit in reversed(given) for rival in rivals.get(unit, []) if rival in redundant}


def cluster_names(order: list[int], units: Units, groups: set[str], candidates: Candidates) -> dict[int, str]:
    """A cluster has the name of its best member, or of its feature group. A feature on its own has none."""
    names = {unit: units.names[unit] for unit in units.judged if units.names[unit] in groups}
    single = [unit for unit in order if unit not in names and unit not in units.leaks][:MOST_CLUSTERED]
    labels = cluster_labels(candidates.data, [candidates.of(unit)[0] for unit in single])
    for label in np.flatnonzero(np.bincount(labels) > 1):
        together = np.array(single)[labels == label].tolist()
        names |= dict.fromkeys(together, units.names[together[0]])
    return names
