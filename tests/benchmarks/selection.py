"""How large, how steady and how good the selection is, beside stability selection and recursive elimination.

With a file and its binary target as arguments: the small model beside boosted trees and optbinning's scorecard.
"""

import sys
from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_selection import RFECV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from xgboost import XGBClassifier, XGBRegressor

from featrank import Study
from tests import truths
from tests.benchmarks.markdown import show

RESAMPLES, SHARE = 4, 0.8
# Generated with this many rows, of which the first are chosen from and the rest kept aside.
TABLES = {"plain": 700, "copies": 1500}
ASIDE = 10_000


def ours(X, y, seed):
    return Study(X.assign(label=y), seed=seed).selection().selected


def stability(X, y, seed):
    from ipss import ipss

    np.random.seed(seed)
    return list(X.columns[ipss(X.to_numpy(), y.to_numpy(), B=25, target_fdr=0.1)["selected_features"]])


def elimination(X, y, seed):
    trees = XGBRegressor(n_estimators=50, max_depth=3, learning_rate=0.1, n_jobs=1, random_state=seed)
    return list(RFECV(trees, step=2, cv=3, scoring="neg_mean_squared_error").fit(X, y).get_feature_names_out())


def figures(choose, known, aside):
    """Steadiness is the mean Jaccard index of two resamples' sets. One model scores every method's sets."""
    sets, losses = [], []
    for seed in range(RESAMPLES):
        rows = known.sample(frac=SHARE, random_state=seed)
        sets.append(chosen := choose(rows.drop(columns="label"), rows["label"], seed))
        trees = HistGradientBoostingRegressor(max_depth=2, random_state=0)
        predicted = trees.fit(rows[chosen], rows["label"]).predict(aside[chosen]) if chosen else rows["label"].mean()
        losses.append(np.mean((aside["label"] - predicted) ** 2) / aside["label"].var())
    alike = [len({*one} & {*other}) / (len({*one, *other}) or 1) for one, other in combinations(sets, 2)]
    return {"size": np.mean([*map(len, sets)]), "steadiness": np.mean(alike), "loss": np.mean(losses)}


def report(seeds=3):
    found = []
    for name, rows in TABLES.items():
        for seed in range(seeds):
            table = truths.TRUTHS[name](np.random.default_rng(seed), rows + ASIDE).table
            for method, choose in {"featrank": ours, "ipss": stability, "RFECV": elimination}.items():
                found.append({"table": f"{name}, {method}", **figures(choose, table[:rows], table[rows:])})
    show(pd.DataFrame(found).groupby("table", sort=False).mean(), 3)


def credit(path, target, size=12):
    from optbinning import BinningProcess, Scorecard
    from sklearn.linear_model import LogisticRegression

    table = Study(path, target=target)._context.data.frame()
    known, aside = train_test_split(table.assign(**{target: table[target].cat.codes}), test_size=0.3, random_state=0)
    X, y = known.drop(columns=target), known[target]
    best = {"iv": {"strategy": "highest", "top": size}}
    models = {
        "small model": Study(known, target=target, size=size).small_model(),
        "trees on all columns": XGBClassifier(n_estimators=300, learning_rate=0.03, max_depth=5, n_jobs=1).fit(X, y),
        "optbinning": Scorecard(BinningProcess(list(X), selection_criteria=best), LogisticRegression()).fit(X, y),
    }
    aucs = {
        name: roc_auc_score(aside[target], each.predict_proba(aside[list(X)])[:, 1]) for name, each in models.items()
    }
    show(pd.DataFrame({"AUC": aucs}).rename_axis("model"), 4)


if __name__ == "__main__":
    credit(*sys.argv[1:]) if sys.argv[1:] else report()
