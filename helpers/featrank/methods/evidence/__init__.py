"""Is a feature's link to the target more than chance, and does it add anything to the others?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrank.additive.targets import has_heavy_tails
from featrank.design import Design
from featrank.design.pvalues import simes
from featrank.facts import Fact, fact
from featrank.methods.context import Context
from featrank.methods.evidence.findings import BUDGET, Findings, examine
from featrank.methods.evidence.heldout import HeldOut, held_out
from featrank.methods.evidence.models import Models, orders_of
from featrank.methods.evidence.shares import with_shares
from featrank.methods.evidence.units import Units
from featrank.methods.evidence.untestable import obstacle, too_few_rows
from featrank.methods.evidence.verdicts import carriers, cluster_names, ranked, with_verdicts
from featrank.methods.result import Result
from featrank.models.score import RANK_IC, Score, fold_score
from featrank.progress import reporting
from featrank.stages import EVIDENCE_KEYS

_OF_CONSTANTS = {"heldout": 0, "heldout_low": 0, "heldout_high": 0, "p_value": 1, "q_value": 1, "q_own": 1}
_OF_CONSTANTS_IN_WORDS = {"verdict": "no_evidence", "cluster": "", "carried_by": "", "unit": "", "partner": ""}


@dataclass(frozen=True)
class EvidenceResult(Result):
    """Its `score` is that of all features but the leaks. Names in `interchangeable` and `fold_orders` are units'."""

    fdr: float
    model_rows: int
    of_ranks: bool  # the target's tails are heavy, so the shares and the selection go by its normal scores
    leaks: dict[str, Fact]  # feature → why it is suspected
    controls: list[str]
    keys: dict[str, list[str]]  # `time` or `group` → the features in which it was found
    beside_leaks: list[str]  # signals that show only with the leaks held equal
    interchangeable: dict[str, list[str]]  # signal → those that would do as well in its place
    untestable: dict[str, Fact]  # feature → why its tests had no chance
    score_with_leaks: Score | None
    score_of_signals: Score | None  # with the controls
    score_of_controls: Score | None
    signals_fall_short: bool  # all features do clearly better than the signals and the controls
    over_time: pd.DataFrame | None
    over_time_errors: pd.DataFrame | None
    order: list[str]  # the judged units, signals first, as they entered the search and then by how near they came
    fold_orders: list[list[str]]  # for each fold of the sample, the order that its training rows give, if needed
    fold_scores: list[float]  # and the trees' score, in the metric of `score`
    scored_orders: list[list[str]]  # the same orders for the folds of `score`

    @property
    def signals(self) -> list[str]:
        """The features with the verdict `signal`, best first. Leaks are none."""
        table = self.table.drop(index=list(self.leaks)).sort_values("place")
        return list(table.index[table["verdict"] == "signal"])

    def flags(self) -> dict[str, list[str]]:
        return {
            "leak": list(self.leaks),
            "control": self.controls,
            "design": [name for names in self.keys.values() for name in names if name not in self.leaks],
            "interchangeable": list(self.table.index[self.table["unit"].isin(self.interchangeable)]),
            "untestable": list(self.untestable),
        }


def compute(context: Context) -> EvidenceResult:
    """Made once, since the effects and the selection build on it."""
    return context.remember("verdicts", EVIDENCE_KEYS, lambda: _weigh(context))  # type: ignore[no-any-return]


def fold_orders(context: Context) -> list[list[str]]:
    """The result's, or where its models could do without them, those that are made now."""
    result, units = compute(context), Units.of(context)

    def ordered() -> list[list[str]]:
        leading, splits = [*map(units.names.index, result.order)], Design(context.sample, context.params.seed).folds
        is_untestable = result.table.groupby("unit")["untestable"].all()
        orders = ([units.names[unit] for unit in each] for each in orders_of(context, units, leading, splits))
        return [sorted(order, key=is_untestable.__getitem__) for order in orders]

    return result.fold_orders or context.remember("fold_orders", EVIDENCE_KEYS, ordered)  # type: ignore[no-any-return]


def _weigh(context: Context) -> EvidenceResult:
    data, params, units = context.data, context.params, Units.of(context)
    with reporting("Weighing the evidence") as report:
        found = examine(context, units)
        report(0.6)
        order = found.signals.by_merit(params.fdr)
        models = Models(context, units, order)
        fits, scored = models.of_all([])
        by_ic = scored.score.metric == RANK_IC
        fold_scores = [fold_score(context.sample, fit.split, fit.margins, by_ic=by_ic) for fit in fits.fits]
        held = held_out(fits, units.members, data)
        table, score_with_leaks = _sizes(held), None
        if units.leaks:
            # The leaks are weighed in a model that has them, and nothing else is taken from that model.
            fits, with_leaks = models.of_all(units.leaks)
            table.iloc[units.leaks] = _sizes(held_out(fits, units.members, data)).iloc[units.leaks]
            score_with_leaks = models.score(with_leaks)

    tests = ([*own, (p, BUDGET["heldout"])] for own, p in zip(found.tests, table["p_heldout"], strict=True))
    table = table.join(found.units).assign(p_value=1.0 if too_few_rows(data) else [*map(simes, tests)])
    of_ranks = has_heavy_tails(context.sample)
    table = with_shares(with_verdicts(table, units, params.fdr), units, found.signals, of_ranks=of_ranks)
    signals = [unit for unit in table.index[table["share"].notna()] if unit not in units.keys]
    table = ranked(table.assign(log_odds=pd.Series(found.signals.search.odds(signals), dtype=float)), units)
    rivals = found.signals.search.rivals(signals, params.fdr * len(signals) / max(len(units.judged), 1))
    carried_by = carriers(table, units, found.candidates, rivals)
    clusters = cluster_names(table.index.tolist(), units, set(params.feature_groups), found.candidates)
    table["carried_by"] = [units.names[carried_by[unit]] if unit in carried_by else "" for unit in table.index]
    table["cluster"] = [clusters.get(unit, "") for unit in table.index]

    by_feature = _by_feature(context, units, table, found.features)
    untestable = _untestable(context.design, units, by_feature, found)
    models.put_last({k for k in units.judged if all(data.names[j] in untestable for j in units.members[k])})
    of_signals = scored if len(signals) == len(units.judged) else models.of_best(len(signals))
    of_controls = of_signals if not (signals and units.controls) else models.of_best(0)
    over_time = {name: each.set_axis(units.names).iloc[: len(units.usable)] for name, each in held.over_time.items()}
    return EvidenceResult(
        *(by_feature.assign(untestable=data.index.isin(untestable)), "heldout", len(data), models.score(scored)),
        fdr=params.fdr,
        model_rows=len(context.sample),
        of_ranks=of_ranks,
        leaks=context.leaks.reasons,
        controls=context.controls,
        keys={key: [name for name in names if name in data.key_features] for key, names in data.found.items()},
        beside_leaks=[
            data.names[j] for j in units.columns([k for k in signals if found.q_without_leaks[k] > params.fdr])
        ],
        interchangeable={units.names[unit]: [units.names[k] for k in alike] for unit, alike in rivals.items()},
        untestable=untestable,
        score_with_leaks=score_with_leaks,
        score_of_signals=of_signals.score if signals else None,
        score_of_controls=of_controls.score if units.controls else None,
        signals_fall_short=of_signals.is_beaten_by(scored),
        over_time=over_time.get("rise"),
        over_time_errors=over_time.get("error"),
        order=[units.names[unit] for unit in order],
        fold_orders=[[units.names[unit] for unit in each] for each in models.orders],
        fold_scores=fold_scores,
        scored_orders=[[units.names[unit] for unit in each] for each in models.scored_orders],
    )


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


def _untestable(design: Design, units: Units, table: pd.DataFrame, found: Findings) -> dict[str, Fact]:
    of_all = too_few_rows(design.data) or (None if found.signals.search.has_room else fact("untestable.many_controls"))
    verdicts, visible = table["verdict"].to_numpy(), table["visible"].to_numpy()
    reasons = {
        table.index[j]: of_all or obstacle(design, j, visible[j])
        for j in units.columns(units.judged)
        if verdicts[j] != "signal"
    }
    return {name: reason for name, reason in reasons.items() if reason}
