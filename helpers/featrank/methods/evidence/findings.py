"""The additive model's tests of each unit: alone, in a pair, and beside the others."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from featrank.additive.blocks import own_blocks
from featrank.additive.fit import Fit
from featrank.additive.targets import tested
from featrank.design.panel import rank_ic
from featrank.design.pvalues import Test, simes
from featrank.methods.context import Context
from featrank.methods.evidence.units import Units
from featrank.partitioned.panel import panel_of
from featrank.signals import Signals, find_signals
from featrank.signals.all_rows import associations
from featrank.signals.candidates import Candidates
from featrank.signals.products import best_pairs
from featrank.signals.stepwise import LENIENT

# How a feature's error budget is split among the kinds of test: most to that with the least noise to see through.
# Tests that agree lose little by the split.
BUDGET = {"own": 0.6, "alone": 0.27, "pair": 0.07, "heldout": 0.06, "rank_ic": 0.2}
# Leaks that leave less than this of the target's variance are the target under other names, and no cause of it.
_EXACT = 1e-5


@dataclass(frozen=True)
class Findings:
    candidates: Candidates  # on all rows
    signals: Signals
    tests: list[list[Test]]  # of each unit, that it is related to the target at all
    units: pd.DataFrame  # `p_own`, `q_own`, and `strength` to break ties
    features: pd.DataFrame  # what each explains alone, by shape, and in a pair; and those tests' p-values
    q_without_leaks: dict[int, float]


def examine(context: Context, units: Units) -> Findings:
    data, whole = context.data, Candidates(context.design, units.members)
    sample, targets = whole.sample(units.judged), tested(data)
    nulls = [Fit.null(target.of(sample.data), sample.ties([])).learnt() for target in targets]
    columns = [j for members in units.members for j in members]
    blocks = [own_blocks(whole.bases[j], data, whole.cells) for j in columns]
    alone = dict(zip(columns, associations(context.tested, blocks, targets, nulls), strict=True))
    features = pd.DataFrame([each.explained for each in alone.values()], columns).reindex(range(len(data.features)))
    features = features.reindex(columns=["trend", "curve"]).assign(alone=features.max(axis=1).fillna(0))
    features.loc[columns, ["p_alone", "visible"]] = [(simes(each.tests), each.visible) for each in alone.values()]
    tests = [
        [(p_value, weight * BUDGET["alone"] / len(members)) for j in members for p_value, weight in alone[j].tests]
        for members in units.members
    ]
    if context.design.is_panel and data.objective.outputs == 1 and not data.target.counts_events:
        features[["rank_ic", "rank_ic_se", "p_rank_ic"]] = rank_ic(panel_of(data, context.spread)).to_numpy()
        for own, members in zip(tests, units.members, strict=True):
            own += [(p_value, BUDGET["rank_ic"] / len(members)) for p_value in features["p_rank_ic"][members].dropna()]

    table = pd.DataFrame({"strength": [features["alone"][members].max() for members in units.members]})
    usable = table["strength"][: len(units.usable)].sort_values(ascending=False, kind="stable").index.tolist()
    pairs = best_pairs(sample, usable, nulls).dropna()
    # The best of many products flatters itself, so twice what chance gives is taken off.
    pairs["in_pair"] = (pairs["statistic"] - 2 - 2 * np.log(max(len(pairs), 1))) / len(sample.data)
    in_pairs = [(1.0, 0.0, "")] * len(features)
    for unit, p_value, in_pair, partner in pairs[["p_value", "in_pair", "partner"]].itertuples():
        tests[unit].append((p_value, BUDGET["pair"]))
        for j in units.members[unit]:
            in_pairs[j] = min(p_value, 1.0), in_pair, data.names[units.members[int(partner)][0]]
    features = features.join(pd.DataFrame(in_pairs, columns=["p_pair", "in_pair", "partner"]))
    table["strength"] = np.fmax(table["strength"], pairs["in_pair"].reindex(table.index))

    paired = pairs.index[pairs["p_value"] <= LENIENT / len(usable or [0])].intersection(units.judged).tolist()
    signals = find_signals(whole, context.tested, units.judged, units.controls, paired)
    plain = dict(zip(units.judged, signals.q_values(), strict=True))
    if _may_be_causes(sample, nulls[0], units.leaks):
        signals = signals.or_beside(
            find_signals(whole, context.tested, units.judged, [*units.controls, *units.leaks], paired)
        )
        plain = {unit: 2 * q_value for unit, q_value in plain.items()}
    table = table.join(
        pd.DataFrame({"p_own": signals.p_values(), "q_own": signals.q_values()}, units.judged, dtype=float)
    )
    for unit, key in units.keys.items():
        # A key is judged by the tie that it makes, in the target itself and in what the signals leave of it.
        raw, left = (
            special.chdtrc(2, fit.ties.dependence.memories[key].gain) for fit in (nulls[0], signals.search.fits[0])
        )
        tests[unit].append((raw, BUDGET["alone"]))
        table.loc[unit, ["p_own", "q_own"]] = left, min(left * len(table), 1)
    for unit, p_value in table["p_own"].dropna().items():
        tests[unit].append((p_value, BUDGET["own"]))
    return Findings(whole, signals, tests, table, features, plain)


def _may_be_causes(sample: Candidates, null: Fit, leaks: list[int]) -> bool:
    """The table cannot tell a leak of a number from a strong cause, which would hide the others."""
    if not (leaks and null.response.family.is_linear):
        return False
    fit = Fit.null(replace(null.response, y=sample.data.y.astype(float)), null.ties).refitted(sample.blocks(leaks))
    return bool(fit.residuals.var() > _EXACT * sample.data.y.var())
