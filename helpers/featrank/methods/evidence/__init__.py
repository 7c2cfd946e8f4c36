"""Is a feature's link to the target more than chance, and does it add anything to the others?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrank.data.binned import Binned
from featrank.data.bins import Bins
from featrank.data.feature import POOLED
from featrank.design import Design
from featrank.design.pvalues import Test, q_values, simes
from featrank.facts import Fact, fact
from featrank.methods.context import Context
from featrank.methods.evidence.findings import BUDGET, examine
from featrank.methods.evidence.heldout import HeldOut, held_out
from featrank.methods.evidence.models import Models
from featrank.methods.evidence.units import Units
from featrank.methods.evidence.untestable import obstacle, too_few_rows
from featrank.methods.evidence.verdicts import carriers, cluster_names, judged_table, near_copies
from featrank.methods.result import Result
from featrank.models.score import Score
from featrank.progress import reporting
from featrank.signals import Signals, find_signals
from featrank.signals.tails import has_heavy_tails

# The search for signals follows up on all rows whatever comes this near to being a finding.
_WORTH_FOLLOWING = 3
_OF_CONSTANTS = {"heldout": 0, "heldout_low": 0, "heldout_high": 0, "p_value": 1, "q_value": 1, "q_own": 1}
_OF_CONSTANTS_IN_WORDS = {"verdict": "no_evidence", "cluster": "", "carried_by": "", "unit": "", "partner": ""}


@dataclass(frozen=True)
class EvidenceResult(Result):
    """Its `score` is that of all features but the leaks. Names in `interchangeable` and `fold_orders` are units'."""

    fdr: float
    model_rows: int
    adds_rows: float  # how many evenly weighted rows those behind `adds` are worth
    of_ranks: bool  # the target's tails are heavy, so `adds` and the selection go by its normal scores
    leaks: dict[str, Fact]  # feature → why it is suspected
    controls: list[str]
    rows_not_held_equal: int  # in a control's pooled levels; `q_own` is found without them
    interchangeable: dict[str, list[str]]  # signal → those that would do as well in its place
    untestable: dict[str, Fact]  # feature → why its tests had no chance
    score_with_leaks: Score | None
    score_of_signals: Score | None  # with the controls
    score_of_controls: Score | None
    signals_fall_short: bool  # all features do clearly better than the signals and the controls
    over_time: pd.DataFrame | None
    over_time_errors: pd.DataFrame | None
    fold_orders: list[list[str]]  # for each fold of the sample, the order that its training rows give

    @property
    def signals(self) -> list[str]:
        """The features with the verdict `signal`, best first. Leaks are none."""
        table = self.table.drop(index=list(self.leaks)).sort_values("place")
        return list(table.index[table["verdict"] == "signal"])

    def flags(self) -> dict[str, list[str]]:
        return {
            "leak": list(self.leaks),
            "control": self.controls,
            "interchangeable": list(self.table.index[self.table["unit"].isin(self.interchangeable)]),
            "untestable": list(self.untestable),
        }


def compute(context: Context) -> EvidenceResult:
    return context.evidence


def weigh_evidence(context: Context) -> EvidenceResult:
    data, params, units = context.data, context.params, Units.of(context)
    with reporting("Weighing the evidence") as report:
        binned = context.binned_sample if context.sample is data else Binned.of(data)
        bins = binned.whole
        features, tests = _marginal(context, units, bins)
        report(0.2)
        signals, leading = _search(context, binned, units, features, tests)
        report(0.6)
        models = Models(context, units, leading)
        fits, scored = models.of_all([])
        held = held_out(fits, units.members, data)
        table, score_with_leaks = _sizes(held), None
        if units.leaks:
            # The leaks are weighed in a model that has them, and nothing else is taken from that model.
            fits, with_leaks = models.of_all(units.leaks)
            table.iloc[units.leaks] = _sizes(held_out(fits, units.members, data)).iloc[units.leaks]
            score_with_leaks = models.score(with_leaks)

    for unit, own in enumerate(tests):
        own.append((table.at[unit, "p_heldout"], BUDGET["heldout"]))
    for unit in units.judged:
        tests[unit].append((signals.p_values[unit], BUDGET["own"]))
    table["p_value"] = 1.0 if too_few_rows(data) else np.array([simes(own) for own in tests])
    table["strength"] = _strengths(units, features)
    table["p_own"] = pd.Series(signals.p_values)
    of_ranks = has_heavy_tails(context.sample)
    table = judged_table(table, units, signals, params.fdr, of_ranks=of_ranks)
    carried_by = carriers(table, units, signals, bins, params.seed)
    clusters = cluster_names(table.index.tolist(), units, set(params.feature_groups), bins, params.seed)
    table["carried_by"] = [units.names[carried_by[unit]] if unit in carried_by else "" for unit in table.index]
    table["cluster"] = [clusters.get(unit, "") for unit in table.index]

    by_feature = _by_feature(context, units, table, features)
    untestable = _untestable(context.design, units, by_feature, bins, signals)
    models.put_last({unit for unit in units.judged if data.index[units.members[unit]].isin(untestable).all()})
    found = table.index[table["adds"].notna()]
    of_signals = scored if len(found) == len(units.judged) else models.of_best(len(found))
    of_controls = of_signals if found.empty or not units.controls else models.of_best(0)
    over_time = {name: each.set_axis(units.names).iloc[: len(units.usable)] for name, each in held.over_time.items()}
    return EvidenceResult(
        *(by_feature.assign(untestable=data.index.isin(untestable)), "heldout", len(data), models.score(scored)),
        fdr=params.fdr,
        model_rows=len(context.sample),
        adds_rows=float(len(weights := signals.candidates.data.weights) / np.mean(weights**2)),
        of_ranks=of_ranks,
        leaks=context.leaks.reasons,
        controls=context.controls,
        rows_not_held_equal=int(_in_pooled_levels(context).sum()),
        interchangeable={
            units.names[unit]: [units.names[rival] for rival in rivals]
            for unit, rivals in near_copies(found.tolist(), units, signals, bins, params.seed).items()
        },
        untestable=untestable,
        score_with_leaks=score_with_leaks,
        score_of_signals=None if found.empty else of_signals.score,
        score_of_controls=of_controls.score if units.controls else None,
        signals_fall_short=of_signals.is_beaten_by(scored),
        over_time=over_time.get("rise"),
        over_time_errors=over_time.get("error"),
        fold_orders=[[units.names[unit] for unit in order] for order in models.orders],
    )


def _marginal(context: Context, units: Units, bins: list[Bins]) -> tuple[pd.DataFrame, list[list[Test]]]:
    """A row for each feature, and each unit's tests. Leaks are tested apart, or they would hide all else."""
    tables: list[pd.DataFrame] = []
    tests: dict[int, list[Test]] = {}
    for columns in (units.columns(units.judged, units.controls), units.columns(units.leaks)):
        if columns or not tables:
            design = Design(context.data.keep(columns), context.params.seed)
            found = examine(design, [bins[j] for j in columns], context.spread and context.spread.keep(columns))
            tables.append(found.table.set_axis(columns))
            tests |= dict(zip(columns, found.tests, strict=True))
    pooled = [[(p, weight / len(unit)) for j in unit for p, weight in tests[j]] for unit in units.members]
    return pd.concat([table for table in tables if len(table)] or tables).reindex(range(len(bins))), pooled


def _strengths(units: Units, features: pd.DataFrame) -> np.ndarray:
    strength = features[["alone", "in_pair"]].max(axis=1).to_numpy()
    return np.array([strength[columns].max() for columns in units.members])


def _search(
    context: Context, binned: Binned, units: Units, features: pd.DataFrame, tests: list[list[Test]]
) -> tuple[Signals, list[int]]:
    """The signals, and all judged units with the best first."""
    fdr, p_pair = context.params.fdr, features["p_pair"].to_numpy()
    p_values = np.array([simes(tests[unit]) for unit in units.judged])
    order = np.lexsort((-_strengths(units, features)[units.judged], p_values))
    findings = order[q_values(p_values)[order] <= _WORTH_FOLLOWING * fdr].tolist()
    pairs = [unit for unit in findings if p_pair[units.members[unit]].min() <= fdr / len(units.judged)]
    pooled = _in_pooled_levels(context)
    binned = binned.take(np.flatnonzero(~pooled)) if pooled.any() else binned
    signals = find_signals(binned, units.usable, units.controls, fdr, context.params.seed, findings, pairs)
    return signals, list(dict.fromkeys([*signals.in_order(sorted(signals.chosen)), *order.tolist()]))


def _in_pooled_levels(context: Context) -> np.ndarray:
    """The rows in which a control cannot be held equal, since its level was pooled with other rare ones."""
    data, pooled = context.data, np.zeros(len(context.data), bool)
    for column in map(data.position, context.controls):
        if POOLED in (levels := data.features[column].levels):
            pooled |= data.X[:, column] == levels.index(POOLED)
    return pooled


def _sizes(held: HeldOut) -> pd.DataFrame:
    rise = held.rise
    ends = {"heldout_low": rise.mean - rise.margin, "heldout_high": rise.mean + rise.margin}
    return pd.DataFrame({"heldout": rise.mean, **ends, "heldout_se": rise.error, "p_heldout": held.p_value})


def _by_feature(context: Context, units: Units, table: pd.DataFrame, features: pd.DataFrame) -> pd.DataFrame:
    """The sorted table of units, with a row for each feature, in the data's order."""
    owner = {j: unit for unit in table.index for j in units.members[unit]}
    rows = table.loc[list(owner.values())].drop(columns="strength").set_axis(list(owner))
    rows = rows.assign(unit=[units.names[unit] for unit in owner.values()], place=np.arange(len(rows)) + 1)
    rows = features.join(rows).astype(dict.fromkeys(rows.columns.intersection(_OF_CONSTANTS_IN_WORDS), object))
    rows.loc[~rows.index.isin(owner), list(_OF_CONSTANTS)] = list(_OF_CONSTANTS.values())
    rows = rows.fillna(_OF_CONSTANTS_IN_WORDS | {"place": len(rows)}).set_axis(context.data.index)
    rows.loc[context.controls, ["verdict", "q_value", "q_own"]] = "", np.nan, np.nan
    return rows


def _untestable(
    design: Design, units: Units, table: pd.DataFrame, bins: list[Bins], signals: Signals
) -> dict[str, Fact]:
    of_all = too_few_rows(design.data) or (None if signals.has_room else fact("untestable.many_controls"))
    verdicts, visible = table["verdict"].to_numpy(), table["visible"].to_numpy()
    reasons = {
        table.index[j]: of_all or obstacle(design, bins[j], visible[j])
        for j in units.columns(units.judged)
        if verdicts[j] != "signal"
    }
    return {name: reason for name, reason in reasons.items() if reason}
