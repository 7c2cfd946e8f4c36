"""Running the tests that are cheap enough for every row, and pooling them for each feature."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrank.data.bins import Bins
from featrank.data.dataset import Dataset
from featrank.design.pvalues import Test, simes
from featrank.methods.evidence.association import Associations
from featrank.methods.evidence.lenses import each_column, has_many_rows_per_period, lenses, target_scores, whitened
from featrank.methods.evidence.pairs import best_pairs
from featrank.methods.evidence.rank_ic import rank_ic

# How a feature's error budget is split among the kinds of test. Tests that agree lose little by the split.
BUDGET = {"alone": 0.35, "adjusted": 0.5, "pair": 0.08, "heldout": 0.07, "rank_ic": 0.25}
# A feature is strong, and is taken out of the target for the others' tests, at this Bonferroni level.
_STRONG = 0.01


@dataclass(frozen=True)
class Findings:
    tests: list[list[Test]]
    # What each feature explains, by shape; its best partner; and each kind of test's p-value.
    table: pd.DataFrame


def examine(data: Dataset, bins: list[Bins], seed: int) -> Findings:
    if not bins:
        return Findings([], pd.DataFrame(columns=["alone", "in_pair"], dtype=float))
    ways, scores = lenses(data, seed), target_scores(data)
    associations = Associations(data, bins, ways, seed)
    alone = associations.against(scores)
    table = pd.DataFrame(
        [each.explained for each in alone], data.index, ["trend", "curve", "steps", "levels", "missing"], float
    )
    table["alone"] = table.max(axis=1).fillna(0)
    table["p_alone"] = [simes(each.tests) for each in alone]
    order = np.lexsort((-table["alone"], table["p_alone"] > _STRONG / len(bins)))
    rest = associations.without(scores, [j for j in order if table["p_alone"].iloc[j] <= _STRONG / len(bins)])
    adjusted = alone if np.array_equal(rest, scores) else associations.against(rest)

    target = whitened(each_column(ways[0].project, rest), data.weights)
    pairs = best_pairs(bins, order, target, ways[0])
    table["in_pair"], table["p_pair"] = pairs.explained, pairs.p_value
    table["partner"] = data.index[pairs.partner]

    tests = [
        [
            *((p_value, weight * BUDGET["alone"]) for p_value, weight in alone[j].tests),
            *((p_value, weight * BUDGET["adjusted"]) for p_value, weight in adjusted[j].tests),
            (pairs.p_value[j], BUDGET["pair"]),
        ]
        for j in range(len(bins))
    ]
    if has_many_rows_per_period(data) and data.target.task != "multiclass":
        within = rank_ic(data, seed)
        table[["rank_ic", "rank_ic_se", "p_rank_ic"]] = within.to_numpy()
        for j in np.flatnonzero(within["p_value"].notna()):
            tests[j].append((within["p_value"].iloc[j], BUDGET["rank_ic"]))
    return Findings(tests, table)
