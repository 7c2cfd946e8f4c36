"""What changed between two runs, beyond what their uncertainty explains."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

# The chance that two samples of one population show any change at all, at most.
LEVEL = 0.05
_Z_95 = special.ndtri(0.975)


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
    verdicts = table[["verdict_before", "verdict_after"]]
    table["verdict_changed"] = verdicts.notna().all(axis=1) & (verdicts.iloc[:, 0] != verdicts.iloc[:, 1])
    return table.rename_axis("feature")


def score_change(before: dict[str, Any], after: dict[str, Any]) -> float:
    """The change in the share of loss that the model removes, or 0 if it is within the uncertainty."""
    difference = after["skill"] - before["skill"]
    errors = [np.inf if score["skill_error"] is None else score["skill_error"] for score in (before, after)]
    return difference if abs(difference) > _Z_95 * np.hypot(errors[0], errors[1]) else 0.0


def differences(before: dict[str, Any], after: dict[str, Any]) -> pd.DataFrame:
    """The keys whose values differ."""
    rows = {key: (before.get(key), after.get(key)) for key in before | after if before.get(key) != after.get(key)}
    return pd.DataFrame(rows.values(), list(rows), ["before", "after"], object)
