"""What the evidence lets a page say."""

import pandas as pd

from featrank.data.dataset import Dataset
from featrank.design import MIN_UNITS, Design
from featrank.facts import Fact, fact
from featrank.methods.evidence import EvidenceResult
from featrank.report.sentences import score_fact

# A signal whose `q_own` is above this is named as one of the least sure.
_SURE_Q = 0.01
# A list of sentences stops here. The table has the rest.
_MOST_LEAKS, _MOST_NEAR_COPIES, _MOST_BULLETS = 3, 3, 6


def judged(result: EvidenceResult) -> pd.DataFrame:
    """The rows of the features that are neither leaks nor controls, in the order of the ranking."""
    return result.table.drop(index=[*result.leaks, *result.controls]).sort_values("place", kind="stable")


def conclusion(result: EvidenceResult, data: Dataset) -> list[Fact]:
    verdicts = judged(result)["verdict"]
    signals, redundant = (int((verdicts == verdict).sum()) for verdict in ("signal", "redundant"))
    shared = {"target": data.target.name, "rate": result.fdr, "controls": bool(result.controls)}
    if signals:
        found = fact("evidence.signals", count=signals, total=len(verdicts), other=bool(result.leaks), **shared)
        return [found, *[fact("evidence.redundant", count=redundant)] * bool(redundant)]
    if redundant:
        found = fact("evidence.only_redundant", count=redundant, **shared)
        return [found, *[fact("evidence.only_together")] * result.signals_fall_short]
    if verdicts.empty:
        return [fact("evidence.none_to_judge")]
    return [fact("evidence.nothing", rows=len(data), other=bool(result.leaks or result.controls), **shared)]


def one_of(result: EvidenceResult) -> list[Fact]:
    pairs = list(result.interchangeable.items())[:_MOST_NEAR_COPIES]
    return [fact("evidence.one_of", signal=signal, rivals=rivals) for signal, rivals in pairs]


def least_sure(result: EvidenceResult) -> Fact | None:
    q_own = result.table.loc[result.signals, "q_own"].sort_values(ascending=False)
    names = q_own.index[q_own > _SURE_Q].tolist()
    return fact("evidence.least_sure", names=names, rate=_SURE_Q) if names else None


def sufficiency(result: EvidenceResult) -> list[Fact]:
    told, whole = [], result.score
    assert whole
    for kind, part in (("controls", result.score_of_controls), ("signals", result.score_of_signals)):
        # Two models that do not predict say nothing of which features are needed.
        is_worth_telling = part and whole.telling and (whole.predicts or part.predicts)
        if part and is_worth_telling and len(judged(result)) > (len(result.signals) if kind == "signals" else 0):
            # On a panel, each model may be scored by what it does best. Its skill can be compared with any other's.
            same = part.metric == whole.metric
            metric, values = (whole.metric, (part.value, whole.value)) if same else ("R²", (part.skill, whole.skill))
            figures = {"metric": metric, "value": values[0], "of_all": values[1]}
            extra = {"controls": bool(result.controls), "falls_short": result.signals_fall_short}
            told.append(fact(f"evidence.{kind}_alone", **figures, **(extra if kind == "signals" else {})))
    return told


def provisos(result: EvidenceResult, data: Dataset) -> list[Fact]:
    """Where what a feature adds was not measured on the table as it stands."""
    told = [fact("evidence.of_ranks", target=data.target.name)] * (result.of_ranks and bool(result.signals))
    beside = fact("evidence.beside_leaks", names=result.beside_leaks, leaks=list(result.leaks))
    return told + [beside] * bool(result.beside_leaks)


def leaks(result: EvidenceResult) -> list[Fact]:
    if not (result.leaks and result.score and result.score_with_leaks):
        return []
    names = list(result.leaks)
    scores = {"honest": score_fact(result.score), "leaky": score_fact(result.score_with_leaks)}
    return [
        fact("method.leaks", names=names),
        *list({str(reason.values | {"feature": ""}): reason for reason in result.leaks.values()}.values())[
            :_MOST_LEAKS
        ],
        fact("evidence.leak_scores", names=names, **scores),
        fact("evidence.leak_advice", names=names),
    ]


def untestable(result: EvidenceResult) -> list[Fact]:
    """One sentence for each kind of reason."""
    kinds: dict[str, list[str]] = {}
    for name, reason in result.untestable.items():
        kinds.setdefault(reason.kind, []).append(name)
    return [fact(kind, **result.untestable[names[0]].values | {"names": names}) for kind, names in kinds.items()]


def too_faint(result: EvidenceResult) -> list[Fact]:
    """On a cluster, more rows show that a feature is related than ask what it adds."""
    names = judged(result).query("verdict == 'redundant' and carried_by == ''").index.tolist()
    return [fact("cluster.too_faint", names=names)] if names else []


def repetition(result: EvidenceResult, groups: set[str]) -> list[Fact]:
    table = result.table.drop(index=list(result.leaks)).sort_values("place", kind="stable")
    carried = table[table["carried_by"] != ""].groupby("carried_by", sort=False)
    clusters = table[table["cluster"] != ""].groupby("cluster", sort=False)
    told = [fact("evidence.carried", signal=name, names=rows.index.tolist()) for name, rows in carried][:_MOST_BULLETS]
    named = [{each["signal"], *each["names"]} for each in told]
    alike = [
        fact("evidence.group" if name in groups else "evidence.cluster", group=name, names=rows.index.tolist())
        for name, rows in clusters
        if name in groups or not any(set(rows.index) <= names for names in named)
    ]
    return [*told, *alike[:_MOST_BULLETS]]


def assumptions(design: Design) -> list[Fact]:
    units = {key: unit for key, unit in (("time", design.period), ("group", design.group)) if unit is not None}
    few = [
        fact("evidence.few", key=key, count=unit.max() + 1) for key, unit in units.items() if unit.max() + 1 < MIN_UNITS
    ]
    return [fact("evidence.assumed", keys=list(units)), *few]
