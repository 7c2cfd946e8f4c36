"""Effects on tables whose truth is known, beside scikit-learn's partial dependence; SHAP interactions beside shap."""

import numpy as np
import pandas as pd
import shap
from joblib import Parallel, delayed
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.inspection import partial_dependence

import featrank
from tests.benchmarks.markdown import show
from tests.benchmarks.measure import seconds
from tests.known_effects import KINDS, LEVELS, SHAPES, STRONG

ROWS, SEEDS = 5000, 16
# shap is timed on this many rows, and its time is scaled.
SHAP_TIMED_ROWS = 100
FIGURES = {
    "interval covers": ("covers", "mean"),
    "median error, strong features": ("error", "median"),
    "the same for `partial_dependence`": ("peer_error", "median"),
    "shape wrong": ("wrong", "mean"),
    "shape unclear": ("unclear", "mean"),
    "tables with a false interaction": ("false_pair", "mean"),
    "true interaction found": ("true_pair", "mean"),
}


def graded(known, view):
    """A row for each real feature that was measured, and one for the table."""
    rows = []
    for name, row in view.table.dropna(subset="effect").iterrows():
        if name in SHAPES:
            true = known.true_effect(name, row["effect_from"], row["effect_to"])
            grades = {"covers": row["effect_low"] <= true <= row["effect_high"], "unclear": row["shape"] == "unclear"}
            if known.is_additive:
                grades["wrong"] = row["shape"] not in ("unclear", SHAPES[name])
            if name in STRONG:
                grades["error"] = abs(row["effect"] / true - 1)
            rows.append({"feature": name, "true": true, **grades})
    pairs = [{*pair} == {"line", "step"} for pair in view.interactions[["feature", "partner"]].to_numpy()]
    if known.is_additive:
        return [*rows, {"false_pair": bool(pairs)}]
    return [*rows, {"false_pair": not all(pairs), "true_pair": any(pairs)}]


def peer(known, view, seed):
    """The error of boosted trees' partial dependence between the same two values."""
    X, y = known.table.drop(columns=["label", *known.keys]), known.table["label"]
    X["region"], weight = pd.Index(LEVELS).get_indexer(X["region"]).astype(float), known.table.get("weight")
    kind = HistGradientBoostingRegressor if y.dtype.kind == "f" else HistGradientBoostingClassifier
    model = kind(early_stopping=True, random_state=seed).fit(X, y, sample_weight=weight)
    for name in (name for name in STRONG if name in view.features):
        ends = view.table.loc[name, ["effect_from", "effect_to"]].to_numpy(float)
        found = partial_dependence(model, X, [name], method="brute", sample_weight=weight, custom_values={name: ends})
        change = np.diff(found["average"][0])[0]
        yield {"peer_error": abs(change / known.true_effect(name, *ends) - 1)}


def one_table(kind, seed):
    known = KINDS[kind](np.random.default_rng(seed), ROWS)
    view = known.study(seed=seed).effects()
    return [{"table": kind, **row} for row in [*graded(known, view), *peer(known, view, seed)]]


def report(seeds=SEEDS):
    parts = Parallel(n_jobs=-1)(delayed(one_table)(kind, seed) for kind in KINDS for seed in range(seeds))
    grades = pd.DataFrame([row for part in parts for row in part]).drop(columns="feature").set_index("table")
    show(grades.astype(float).groupby("table", sort=False).agg(**FIGURES), digits=3)


def interaction_speed(model, X):
    """Seconds for `tree_shap_interactions` and for shap on `X`, and the largest error over the largest value.

    The result has rows × features² values, so 20,000 rows of 50 features take 200 MB.
    """
    few, values = X[:SHAP_TIMED_ROWS], []
    exact = featrank.tree_shap_interactions(model, few)
    ours = seconds(lambda: featrank.tree_shap_interactions(model, X), 2)
    explainer = shap.TreeExplainer(model)
    theirs = seconds(lambda: values.append(explainer.shap_interaction_values(few))) * len(X) / len(few)
    return ours, theirs, np.abs(exact - values[0]).max() / np.abs(values[0]).max()
