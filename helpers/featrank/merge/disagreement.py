"""Why the methods disagree about a feature, as far as the data show."""

import numpy as np
import pandas as pd

from featrank.merge.ranking import Merged
from featrank.stages import STAGES
from featrank.words import listed

# Only features that some method puts this high are worth a sentence.
TOP = 10
# Methods disagree when one gives a feature at least this standing beside its own best feature…
MIN_STANDING = 0.2
# …and another gives it less than this part of that.
MAX_RATIO = 0.4
# These grow with an effect's size. The other methods grow with its square, so their root is compared.
_PROPORTIONAL = ("roc_auc", "shap")
_IN_SAMPLE = ("impurity", "xgboost")
# A column offers a tree many splits from this many values.
_MANY_VALUES = 20
_CLEAR = 0.01

CAUSES = ("u_shape", "interaction", "copy", "many_values", "in_sample", "unknown")


def disagreements(merged: Merged) -> pd.DataFrame:
    """For each feature that the methods disagree about: `cause`, one of CAUSES, and a `sentence`."""
    scores, ranks = merged.scores.clip(lower=0), merged.ranks
    sizes = scores.apply(lambda column: column if column.name in _PROPORTIONAL else np.sqrt(column))
    honest = merged.table["flags"] != "leak"
    standing = (sizes / sizes[honest].max().replace(0, np.nan)).fillna(0)
    rows = {}
    # Beside a leak every model ignores the other features, and that says nothing about them.
    for name in ranks.index[ranks.min(axis=1) <= TOP] if honest.all() else []:
        high, low = str(standing.loc[name].idxmax()), str(standing.loc[name].idxmin())
        if standing.at[name, high] >= MIN_STANDING and standing.at[name, low] < MAX_RATIO * standing.at[name, high]:
            high, low, cause, why = _cause(merged, name, standing.loc[name], high, low)
            if cause != "unknown" or ranks.at[name, low] - ranks.at[name, high] >= 3:
                rows[name] = cause, f"{_contrast(name, ranks.loc[name], high, low)}: {why}."
    return pd.DataFrame(rows.values(), pd.Index(list(rows), name="feature"), ["cause", "sentence"])


def _contrast(name: str, ranks: pd.Series, high: str, low: str) -> str:
    first, second = STAGES[high].title, STAGES[low].title
    if ranks[low] - ranks[high] > 1:
        return f"“{name}” is number {ranks[high]} by {first} and number {ranks[low]} by {second}"
    return f"“{name}” weighs far more by {first} than by {second}"


def _cause(merged: Merged, name: str, standing: pd.Series, high: str, low: str) -> tuple[str, str, str, str]:
    """The two methods to contrast, the cause, and its explanation."""
    if "evidence" not in merged.results:
        return high, low, "unknown", "no cause was found, since that needs the evidence stage"
    evidence = merged.results["evidence"].table
    facts = evidence.loc[name]
    if facts["verdict"] == "no_evidence":
        flatterers = [method for method in _IN_SAMPLE if standing.get(method, 0) >= MIN_STANDING]
        impurity = merged.results.get("impurity")
        if "impurity" in flatterers and impurity:
            values, mdi, oob = impurity.table.loc[name, ["distinct_values", "mdi", "mdi_oob"]]
            if values >= _MANY_VALUES and oob < mdi / 2:
                why = f"its {values:,.0f} different values flatter impurity, and the credit goes on out-of-bag rows"
                return "impurity", low, "many_values", why
        if high in _IN_SAMPLE and facts["heldout_low"] <= 0:
            return (
                high,
                low,
                "in_sample",
                "it helps to fit the training rows, and does nothing measurable on held-out ones",
            )
        return high, low, "unknown", "no cause was found, and there is no evidence that it matters"
    if standing.get("roc_auc", np.inf) < MAX_RATIO * standing[high]:
        if facts["p_alone"] < _CLEAR and facts["curve"] > 2 * max(facts["trend"], 0):
            return (high, "roc_auc", "u_shape", "its effect is a U shape, alike at both ends, which AUC cannot see")
        if facts["p_pair"] < _CLEAR and facts["in_pair"] > 2 * facts["alone"]:
            return (
                high,
                "roc_auc",
                "interaction",
                f"it acts in interaction with “{facts['partner']}”, and AUC sees each feature alone",
            )
        if facts["p_alone"] > 5 * _CLEAR and facts["heldout_low"] > 0:
            return (
                high,
                "roc_auc",
                "interaction",
                "it tells nothing alone and acts only in interaction, which AUC cannot see",
            )
    mates = (
        evidence.index[(evidence["cluster"] == facts["cluster"]) & (evidence.index != name)] if facts["cluster"] else []
    )
    if low != "roc_auc" and (takers := [facts["carried_by"]] if facts["carried_by"] else list(mates)):
        return (high, low, "copy", f"much the same information is in {listed(takers, 2)}, a copy that takes the credit")
    return high, low, "unknown", "no cause was found"
