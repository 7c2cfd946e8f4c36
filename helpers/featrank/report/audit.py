"""The audit trail: each input column, whether it is kept, at which step that was settled, and on which figure."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from featrank.design.relative import Ranked
from featrank.facts import Fact, fact
from featrank.merge.ranking import Merged
from featrank.methods.context import Context
from featrank.methods.factors import FactorsResult
from featrank.methods.information import InformationResult
from featrank.methods.result import Result
from featrank.wording import wording


@dataclass(frozen=True)
class Decision:
    kept: str  # `yes`, `no`, `role` for a column such as the target, or `open` if nothing judged it
    step: str
    reason: Fact
    figure: str = ""  # a column of the results
    value: float | None = None
    limit: float | None = None


def audit_trail(merged: Merged, context: Context) -> pd.DataFrame:
    """A row for each column of the input, in its order, in the run's language."""
    say, rows, cautions = wording(context.params.language), [], _cautions(merged)
    for name, decision in decisions(merged, context).items():
        words = say(f"audit.kept_{decision.kept}"), say(f"audit.step_{decision.step}")
        caution = say.paragraph(*(fact(f"audit.{kind}") for kind, names in cautions.items() if name in names))
        rows.append((name, *words, decision.figure, decision.value, decision.limit, say(decision.reason), caution))
    titles = ("column", "kept", "step", "figure", "value", "limit", "reason", "caution")
    return pd.DataFrame(rows, columns=[str(say(f"audit.{title}")) for title in titles])


def _cautions(merged: Merged) -> dict[str, list[str]]:
    """What removes no feature, yet a validator must see beside the decision."""
    factors, information = (merged.results.get(stage) for stage in ("factors", "information"))
    found = {"faded": factors.having("faded")} if isinstance(factors, FactorsResult) else {}
    if isinstance(information, InformationResult):
        found |= {"shifted": information.shifted, "flipped": information.flipped}
    return found


def decisions(merged: Merged, context: Context) -> dict[str, Decision]:
    evidence, selection = (merged.results.get(stage) for stage in ("evidence", "selection"))
    weighed, chosen = _rows(evidence), _rows(selection)
    leaks = context.leaks.reasons if evidence or selection else {}
    last_kept = max((row["order"] for row in chosen.values() if row["selected"]), default=0)
    # `relative` makes a constant of a column that changes only between periods.
    constant = {
        feature.name: "audit.constant_within_periods" if isinstance(feature, Ranked) else "audit.constant"
        for feature in context.data.features
        if feature.constant
    }

    def decide(name: str, role: str) -> Decision:
        if role == "dropped":
            return Decision("no", "reading", context.data.reading.dropped[name])
        if role != "feature":
            return Decision("role", "reading", fact("audit.has_role", role=role))
        if name in context.controls:
            return Decision("yes", "reading", fact("audit.named_in", key="controls"))
        if chosen and chosen[name]["rule"] == "keep":
            return Decision("yes", "selection", fact("audit.named_in", key="keep"))
        if name in constant:
            return Decision("no", "reading", fact(constant[name]))
        if name in leaks:
            return Decision("no", "leaks", fact("audit.leak", why=leaks[name]))
        if key := context.data.key_features.get(name):
            return Decision("no", "reading", fact("audit.design", key=key))
        if chosen and chosen[name]["rule"]:
            return _by_selection(chosen[name], last_kept, context.params.min_iv)
        if weighed:
            return _by_evidence(weighed[name], context.params.fdr)
        if chosen:
            return Decision("no", "selection", fact("audit.no_signal"))
        return Decision("open", "reading", fact("audit.not_judged"))

    columns = context.data.reading.columns[["column", "role"]]
    return {name: decide(name, role) for name, role in columns.itertuples(index=False)}


def _rows(result: Result | None) -> dict[Any, Any]:
    return {} if result is None else result.table.to_dict("index")


def _by_evidence(row: dict[str, Any], fdr: float) -> Decision:
    if row["verdict"] == "no_evidence" and row["untestable"]:
        return Decision("open", "evidence", fact("audit.untestable"))
    if row["verdict"] == "no_evidence":
        return Decision("no", "evidence", fact("audit.no_evidence"), "q_value", row["q_value"], fdr)
    if row["verdict"] == "redundant":
        return Decision("no", "own", fact("audit.redundant", by=row["carried_by"]), "q_own", row["q_own"], fdr)
    return Decision("yes", "own", fact("audit.signal"), "q_own", row["q_own"], fdr)


def _by_selection(row: dict[str, Any], last_kept: float, min_iv: float | None) -> Decision:
    if (rule := row["rule"]) == "faded":
        return Decision("no", "selection", fact("audit.has_faded"))
    if rule == "low_iv":
        return Decision("no", "selection", fact("audit.low_iv"), "iv_heldout", row["iv_heldout"], min_iv)
    if rule == "no_fold":
        return Decision("no", "selection", fact("audit.no_fold"), "folds_kept", row["folds_kept"])
    reason = fact("audit.selected" if rule == "signal" else f"audit.{rule}")
    return Decision("yes" if row["selected"] else "no", "selection", reason, "order", row["order"], last_kept)
