"""Findings and ranks on tables whose truth is known: each method, the merged verdict and two peers."""

import numpy as np
import pandas as pd
from boruta import BorutaPy
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.inspection import permutation_importance
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from featrank import Study
from tests.benchmarks.markdown import show
from tests.truths import TRUTHS

MERGED = "featrank's rank and verdict"
METHODS = ["impurity", "xgboost", "roc_auc", "shap", "permutation", "evidence"]
COLUMNS = ["mdi", "mdi_oob", "xgb", "roc_auc", "shap", "permutation", "heldout"]


def graded(truth, score, found=None):
    """`auc`: the chance that a real column outranks noise. Proxies are neither hits nor false findings."""
    real, noise = truth.named("real"), truth.named("noise")
    grades = {"auc": roc_auc_score([1] * len(real) + [0] * len(noise), score[real + noise])} if real else {}
    if found is not None:
        grades |= {"power": found[real].mean(), "fdr": found[noise].sum() / max(found.sum(), 1)}
    return grades


def peers(truth, seed):
    """Both take words as codes and gaps as a low value, and know nothing of time or groups."""
    X = truth.table.drop(columns=["label", *truth.keys])
    X = X.apply(lambda column: column if pd.api.types.is_numeric_dtype(column) else pd.factorize(column)[0]).fillna(-99)
    y = truth.table["label"].to_numpy()
    forest = RandomForestRegressor if y.dtype.kind == "f" else RandomForestClassifier
    boruta = BorutaPy(forest(max_depth=5, max_features="sqrt"), n_estimators=100, max_iter=30, random_state=seed).fit(
        X.to_numpy(float), y
    )
    yield "Boruta", graded(truth, pd.Series(-boruta.ranking_, X.columns), pd.Series(boruta.support_, X.columns))
    train, test, y_train, y_test = train_test_split(X.to_numpy(float), y, random_state=seed)
    model = forest(100, min_samples_leaf=5, max_features="sqrt", random_state=seed).fit(train, y_train)
    rises = permutation_importance(model, test, y_test, n_repeats=5, random_state=seed)
    mean = pd.Series(rises.importances_mean, X.columns)
    yield "`permutation_importance`, mean > 2 sd", graded(truth, mean, mean > 2 * rises.importances_std)


def one_table(name, seed):
    truth = TRUTHS[name](np.random.default_rng(seed))
    table = Study(truth.table, seed=seed, methods=METHODS, **truth.keys).importances().set_index("feature")
    found, signal = table["verdict"] != "no_evidence", table["verdict"] == "signal"
    merged = graded(truth, -table["rank"], found)
    merged |= {"signal": signal[truth.named("real")][found].mean(), "proxy_signal": signal[truth.named("proxy")].mean()}
    grades = (
        {f"`{column}`": graded(truth, table[column]) for column in COLUMNS}
        | dict(peers(truth, seed))
        | {MERGED: merged}
    )
    return [{"method": method, "table": name, **values} for method, values in grades.items()]


def report(seeds=10):
    parts = Parallel(n_jobs=-1)(delayed(one_table)(name, seed) for name in TRUTHS for seed in range(seeds))
    means = pd.DataFrame([row for part in parts for row in part]).groupby(["method", "table"], sort=False).mean()
    show(means.groupby("method", sort=False).mean())
    show(means.loc[MERGED])
