"""Is a feature's importance more than chance, and is it the feature's own?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrank.data.bins import Bins, bin_features
from featrank.data.roles import units
from featrank.design.pvalues import q_values, simes
from featrank.methods.context import Context
from featrank.methods.evidence.clusters import MOST_CLUSTERED, cluster_labels
from featrank.methods.evidence.findings import BUDGET, examine
from featrank.methods.evidence.heldout import HeldOut, held_out
from featrank.methods.evidence.redundancy import carriers
from featrank.methods.evidence.refit import refit
from featrank.methods.result import Result
from featrank.models.score import Score
from featrank.progress import reporting

# Findings this sure are ranked by their size. Less sure ones are ranked by their evidence.
STRONG_Q = 0.01


@dataclass(frozen=True)
class EvidenceResult(Result):
    fdr: float
    model_rows: int
    leaks: dict[str, str]  # feature → why it is suspected
    score_with_leaks: Score | None
    refits: pd.DataFrame
    over_time: pd.DataFrame | None

    @property
    def signals(self) -> list[str]:
        """The features with the verdict `signal`, best first. Leaks are none."""
        table = self.table.drop(index=list(self.leaks)).sort_values("place")
        return list(table.index[table["verdict"] == "signal"])

    def flags(self) -> dict[str, list[str]]:
        return {"leak": list(self.leaks)}


@dataclass(frozen=True)
class _Weighed:
    """The evidence on some of the features."""

    features: pd.DataFrame
    units: pd.DataFrame  # `columns` holds their positions in the whole data
    held: HeldOut


def compute(context: Context) -> EvidenceResult:
    return context.evidence


def weigh_evidence(context: Context) -> EvidenceResult:
    data, params, leaks = context.data, context.params, context.leaks
    everything = units(params, data.names)
    bins = bin_features(data.X, [bool(feature.levels) for feature in data.features], data.weight)
    clean = _weigh(context, bins, everything, leaks.others(data))
    table, features, score_with_leaks = clean.units, clean.features, None
    if leaks.reasons:
        # The leaks are weighed in a model that has them, and nothing else is taken from that model.
        each_alone = {name: [j] for j, name in enumerate(data.names)}
        leaky = _weigh(
            context, bins, each_alone, [j for j, feature in enumerate(data.features) if not feature.constant]
        )
        table = pd.concat([table, leaky.units.loc[list(leaks.reasons)].assign(leak=True)])
        features, score_with_leaks = (pd.concat([features, leaky.features.loc[list(leaks.reasons)]]), leaky.held.score)
    table["q_value"] = np.append(
        q_values(table["p_value"][~table["leak"]].to_numpy()),
        np.minimum(table["p_value"][table["leak"]].to_numpy() * len(table), 1),
    )
    table = _ranked(table, params.fdr)
    table["cluster"] = _clusters(table, bins, set(params.feature_groups), params.seed)
    table, refits = _with_verdicts(context, bins, table)

    by_feature = table.reset_index(names="unit").explode("columns").astype({"columns": int})
    by_feature = by_feature.set_index(data.index[by_feature["columns"]]).drop(columns=["columns", "strength", "leak"])
    by_feature["place"] = np.arange(len(by_feature)) + 1
    constant: dict[str, object] = {
        "heldout": 0,
        "heldout_low": 0,
        "heldout_high": 0,
        "p_value": 1,
        "q_value": 1,
        "place": len(data.features),
    }
    constant |= {"verdict": "no_evidence", "cluster": "", "carried_by": "", "unit": "", "partner": ""}
    by_feature = by_feature.join(features).reindex(data.index).fillna(constant)
    over_time = None if clean.held.over_time is None else clean.held.over_time.set_axis(clean.units.index)
    return EvidenceResult(
        *(by_feature, "heldout", len(data), clean.held.score),
        fdr=params.fdr,
        model_rows=len(context.sample),
        leaks=leaks.reasons,
        score_with_leaks=score_with_leaks,
        refits=refits,
        over_time=over_time,
    )


def _weigh(context: Context, bins: list[Bins], everything: dict[str, list[int]], columns: list[int]) -> _Weighed:
    seed = context.params.seed
    place = {column: position for position, column in enumerate(columns)}
    kept = {name: inside for name, unit in everything.items() if (inside := [j for j in unit if j in place])}
    members = [[place[j] for j in unit] for unit in kept.values()]
    with reporting("Weighing the evidence") as report:
        held = held_out(context.sample.keep(columns), members, seed)
        report(0.5)
        found = examine(context.data.keep(columns), [bins[j] for j in columns], seed)
    p_values = [
        simes([(p_held, BUDGET["heldout"]), *((p, weight / len(unit)) for j in unit for p, weight in found.tests[j])])
        for unit, p_held in zip(members, held.p_value, strict=True)
    ]
    strength = found.table[["alone", "in_pair"]].max(axis=1).to_numpy()
    table = pd.DataFrame(
        {
            "columns": list(kept.values()),
            "heldout": held.rise.mean,
            "heldout_low": held.rise.mean - held.rise.margin,
            "heldout_high": held.rise.mean + held.rise.margin,
            "heldout_se": held.rise.error,
            "p_value": np.array(p_values, float),
            "strength": [strength[unit].max() for unit in members],
            "leak": np.zeros(len(kept), bool),
        },
        pd.Index(list(kept), dtype=object),
    )
    return _Weighed(found.table, table, held)


def _ranked(table: pd.DataFrame, fdr: float) -> pd.DataFrame:
    """Leaks; then strong findings whose size is measured, by that size; then the rest, by their evidence."""
    sized = (table["q_value"] <= min(STRONG_Q, fdr)) & (table["heldout"] > table["heldout_se"] / 2)
    size = table["heldout"].where(sized | table["leak"], 0)
    return table.iloc[np.lexsort((-table["strength"], table["p_value"], -size, ~table["leak"]))]


def _clusters(table: pd.DataFrame, bins: list[Bins], groups: set[str], seed: int) -> list[str]:
    """A cluster has the name of its best member, or of its feature group. A feature on its own has none."""
    names = [name if name in groups else "" for name in table.index]
    single = [k for k, name in enumerate(names) if not name and not table["leak"].iloc[k]][:MOST_CLUSTERED]
    labels = cluster_labels([bins[table["columns"].iloc[k][0]] for k in single], seed)
    for label in np.flatnonzero(np.bincount(labels) > 1):
        together = np.array(single)[labels == label]
        for k in together:
            names[k] = table.index[together[0]]
    return names


def _with_verdicts(context: Context, bins: list[Bins], table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    seed = context.params.seed
    is_finding = (table["q_value"] <= context.params.fdr) | table["leak"]
    findings = table[is_finding & ~table["leak"]]
    judged = findings.sort_values("strength", ascending=False, kind="stable")
    redundant = carriers(context.data, bins, judged["columns"].tolist(), seed)
    carried_by = {judged.index[finding]: judged.index[carrier] for finding, carrier in redundant.items()}
    refits = refit(context.sample, findings["columns"].tolist(), findings["cluster"].tolist(), seed)
    refits.index = findings.index[: len(refits)]
    # Trees can find something of its own in a feature that the smooth tests took for a repeat.
    for name in refits.index[refits["lost_without_it"] > refits["lost_without_it_margin"]]:
        carried_by.pop(name, None)
    carrier_names = [carried_by.get(name, "") for name in table.index]
    verdicts = np.where(
        is_finding, np.where(np.array(carrier_names, object) == "", "signal", "redundant"), "no_evidence"
    )
    return table.assign(verdict=verdicts, carried_by=carrier_names), refits
