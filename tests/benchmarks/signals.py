"""The verdict `signal` on planted targets, beside two tools that also promise a false discovery rate."""

import numpy as np
import pandas as pd
from hidimstat import CFICV
from joblib import Parallel, delayed
from knockpy import KnockoffFilter
from knockpy.knockoff_stats import data_dependent_threshhold
from scipy import stats
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import KFold
from sklearn.preprocessing import TargetEncoder

from featrank import Study
from tests.benchmarks.markdown import show
from tests.planted import PLANTED, STRENGTHS

FDR = 0.1
OURS = "featrank's `signal`"


def graded(real, score, chosen):
    """Only a planted column counts. No copy of it may stand in."""
    return {
        "false share": 1 - chosen[real].sum() / chosen.sum() if chosen.any() else 0,
        "recall": chosen[real].mean(),
        "precision of the top six": score.nlargest(len(STRENGTHS)).index.isin(real).mean(),
    }


def as_normal_scores(column, y):
    """What suits the peers' linear models. A level is its mean target in other folds, and a gap is the median."""
    if not pd.api.types.is_numeric_dtype(column):
        encoder = TargetEncoder(target_type="continuous")
        column = pd.Series(encoder.fit_transform(column.to_frame(), y)[:, 0])
    return stats.zscore(stats.norm.ppf((column.rank() / (column.count() + 1)).fillna(0.5)))


def peers(truth, seed):
    y = truth.table["label"]
    np.random.seed(seed)  # knockpy and the encoder draw from NumPy's global generator
    X = truth.table.drop(columns="label").apply(as_normal_scores, y=y)
    knockoffs = KnockoffFilter(ksampler="gaussian", fstat="lasso")
    chosen = knockoffs.forward(X.to_numpy(), y.to_numpy(float), fdr=FDR)
    yield "knockpy, Gaussian knockoffs and lasso", knockoffs.W, chosen
    # At this rate the exact rule chooses ten columns or none. The looser one holds only a modified rate.
    threshold = data_dependent_threshhold(knockoffs.W, FDR, offset=0)
    yield "knockpy, with `offset=0`", knockoffs.W, threshold <= knockoffs.W
    trees = HistGradientBoostingRegressor(max_iter=60, max_depth=4, random_state=seed)
    permuted = CFICV(trees, KFold(5), feature_types="continuous", n_permutations=5, random_state=seed)
    importances = permuted.fit_importance(X.to_numpy(), y.to_numpy(float))
    yield (
        "hidimstat, `CFICV` with boosted trees",
        np.reshape(importances, (X.shape[1], -1)).mean(1),
        permuted.fdr_selection(FDR),
    )


def one_table(name, seed):
    truth = PLANTED[name](np.random.default_rng(seed))
    real, columns = truth.named("real"), truth.table.columns.drop("label")
    table = Study(truth.table, seed=seed, fdr=FDR, methods=["shap", "evidence"]).importances().set_index("feature")
    grades = {"The top six by `shap`": graded(real, table["shap"], table["shap"].rank(ascending=False) <= len(real))}
    for peer, score, chosen in peers(truth, seed):
        grades[peer] = graded(real, pd.Series(score, columns), pd.Series(chosen, columns) > 0)
    grades[OURS] = graded(real, -table["rank"], table["verdict"] == "signal")
    return [{"method": method, "table": name, **values} for method, values in grades.items()]


def report(seeds=6):
    parts = Parallel(n_jobs=-1)(delayed(one_table)(name, seed) for name in PLANTED for seed in range(seeds))
    means = pd.DataFrame([row for part in parts for row in part]).groupby(["method", "table"], sort=False).mean()
    show(means.groupby("method", sort=False).mean())
    show(means.loc[OURS])
