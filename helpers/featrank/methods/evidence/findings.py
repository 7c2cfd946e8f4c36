"""The tests that are cheap enough for every row, gathered for each feature."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from featrank.data.bins import Bins
from featrank.design import Design
from featrank.design.panel import rank_ic
from featrank.design.pvalues import Test, simes
from featrank.methods.evidence.marginal import SHAPE_WEIGHTS, MarginalTests
from featrank.partitioned.panel import panel_of
from featrank.signals.pairs import best_pairs
from featrank.signals.strata import whitened

if TYPE_CHECKING:
    from featrank.partitioned.spread import Spread

# How a feature's error budget is split among the kinds of test: most to those with the least noise to see through.
# Tests that agree lose little by the split.
BUDGET = {"alone": 0.3, "adjusted": 0.35, "own": 0.25, "pair": 0.08, "heldout": 0.07, "rank_ic": 0.25}
# A feature is strong, and is taken out of the target for the others' tests, at this Bonferroni level.
_STRONG = 0.01


@dataclass(frozen=True)
class Findings:
    tests: list[list[Test]]
    # What each feature explains, by shape; its best partner; each kind of test's p-value; and `visible`, the share of
    # its variance that the tests can see.
    table: pd.DataFrame


def examine(design: Design, bins: list[Bins], spread: "Spread | None" = None) -> Findings:
    """`spread` is the table on a cluster of which the design's rows are the sample."""
    data = design.data
    if not bins:
        return Findings([], pd.DataFrame(columns=["alone", "in_pair", "p_pair", "visible"], dtype=float))
    marginal = MarginalTests(design, bins, spread)
    alone = marginal.against({})
    table = pd.DataFrame([each.explained for each in alone], data.index, list(SHAPE_WEIGHTS), float)
    table["alone"] = table.max(axis=1).fillna(0)
    table["p_alone"] = p_alone = np.array([simes(each.tests) for each in alone])
    table["visible"] = marginal.shares.sum(axis=1)
    order = np.lexsort((-table["alone"], p_alone > _STRONG / len(bins)))
    adjustment = marginal.adjustment(order[p_alone[order] <= _STRONG / len(bins)].tolist())
    adjusted = marginal.against(adjustment) if adjustment else alone

    between_rows = marginal.strata[0]
    target = whitened(between_rows.of(marginal.coded.adjusted(adjustment)), data.weights)
    pairs = best_pairs(bins, order, target, between_rows)
    # The best of many products flatters itself, so twice what chance gives is taken off.
    table["in_pair"] = (pairs.statistic - 2 - 2 * np.log(len(bins))) / max(target.size, 1)
    table["p_pair"], table["partner"] = pairs.p_value, data.index[pairs.partner]

    tests = [
        [
            *((p_value, weight * BUDGET["alone"]) for p_value, weight in alone[j].tests),
            *((p_value, weight * BUDGET["adjusted"]) for p_value, weight in adjusted[j].tests),
            (pairs.p_value[j], BUDGET["pair"]),
        ]
        for j in range(len(bins))
    ]
    if design.is_panel and data.objective.outputs == 1:
        within = rank_ic(panel_of(data, spread))
        table[["rank_ic", "rank_ic_se", "p_rank_ic"]] = within.to_numpy()
        for j in np.flatnonzero(within["p_value"].notna()):
            tests[j].append((within["p_value"].iloc[j], BUDGET["rank_ic"]))
    return Findings(tests, table)
