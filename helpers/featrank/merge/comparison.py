"""What changed between two runs, beyond what their uncertainty explains."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

# The chance that two samples of one population show any change at all, at most.
LEVEL = 0.05
_Z_95 = special.ndtri(0.975)
# Many runs' importances are set side by side by the first of these that the most runs have.
_MEASURES = ("heldout", "shap", "permutation", "roc_auc", "xgb", "mdi")


def feature_changes(before: pd.DataFrame, after: pd.DataFrame, comparable: bool) -> pd.DataFrame:
    """One row per feature of either run. `change` is rose, fell, appeared, vanished, unchanged or not judged.

    `comparable` says that both runs measure loss in one unit.
    """
    names = after.index.union(before.index, sort=False)
    table = pd.DataFrame(index=names)
    for column in ("rank", "heldout", "verdict"):
        for side, ranking in (("before", before), ("after", after)):
            table[f"{column}_{side}"] = ranking[column].reindex(names) if column in ranking else np.nan
    table["change"] = "not judged"
    if comparable and "heldout" in before and "heldout" in after:
        errors = [((run["heldout_high"] - run["heldout_low"]) / (2 * _Z_95)).reindex(names) for run in (before, after)]
        difference = table["heldout_after"] - table["heldout_before"]
        # Bonferroni's bound, since every shared feature is looked at.
        table["margin"] = -special.ndtri(LEVEL / 2 / max(difference.count(), 1)) * np.hypot(*errors)
        matters = (table[["verdict_before", "verdict_after"]] != "no_evidence").any(axis=1)
        moved = matters & (difference.abs() > table["margin"])
        table["change"] = np.where(moved, np.where(difference > 0, "rose", "fell"), "unchanged")
    table.loc[~names.isin(before.index), "change"] = "appeared"
    table.loc[~names.isin(after.index), "change"] = "vanished"
    verdicts = table[["verdict_before", "verdict_after"]].astype(object)  # a control's is blank
    table["verdict_changed"] = (verdicts.fillna("") != "").all(axis=1) & (verdicts.iloc[:, 0] != verdicts.iloc[:, 1])
    return table.rename_axis("feature")


def score_change(before: dict[str, Any], after: dict[str, Any]) -> float:
    """The change in the score, or 0 if it is within the uncertainty.

    A score without a standard error of its own is judged by the share of loss that the model removes.
    """
    value, error = ("value", "error") if before.get("error") and after.get("error") else ("skill", "skill_error")
    tested, shown = (after[key] - before[key] for key in (value, "value"))
    errors = [np.inf if score[error] is None else score[error] for score in (before, after)]
    return shown if abs(tested) > _Z_95 * np.hypot(errors[0], errors[1]) and tested * shown > 0 else 0.0


def leaks_of(manifest: Mapping[str, Any], ranking: pd.DataFrame) -> list[str]:
    """A saved run's suspected leaks."""
    flagged = [name for name, flags in ranking["flags"].items() if "leak" in flags.split()]
    return list(manifest.get("leaks", flagged))


def is_flattered(manifest: Mapping[str, Any], ranking: pd.DataFrame) -> bool:
    """Whether a run's saved score includes its suspected leaks, as it did before run.json named them."""
    return "leaks" not in manifest and bool(leaks_of(manifest, ranking))


def differences(before: dict[str, Any], after: dict[str, Any]) -> pd.DataFrame:
    """The keys whose values differ."""
    rows = {key: (before.get(key), after.get(key)) for key in before | after if before.get(key) != after.get(key)}
    return pd.DataFrame(rows.values(), pd.Index(list(rows), object), ["before", "after"], object)


def shared_importances(runs: Mapping[str, tuple[Mapping[str, Any], pd.DataFrame]]) -> tuple[str, pd.DataFrame]:
    """From the runs' manifests and rankings: a measure, and by it each common feature's share of each run's sum."""
    measure = max(_MEASURES, key=lambda measure: sum(measure in ranking for _, ranking in runs.values()))
    shares = {}
    for name, (manifest, ranking) in runs.items():
        if measure in ranking:
            judged = ranking.drop(index=leaks_of(manifest, ranking))
            values = judged[measure].clip(lower=0)
            values = values.where(judged["verdict"] != "no_evidence", 0) if "verdict" in judged else values
            shares[name] = values / (values.sum() or 1)
    table = pd.DataFrame(shares)
    return measure, table[table.count(axis=1) > 1].dropna(axis=1, how="all")
