"""`tree_shap` beside the libraries' own TreeSHAP, from shallow trees to deep: python -m tests.benchmarks.tree_shap

It needs none of the other benchmarks' peers, so it runs wherever the newest XGBoost and shap do.
"""

import sys
from functools import partial

import lightgbm
import numpy as np
import shap
import sklearn
import xgboost
from sklearn.ensemble import RandomForestRegressor

import featrank
from featrank.threads import cores
from tests.benchmarks.measure import seconds, show, show_heading
from tests.benchmarks.tables import generated

TRAINING_ROWS, FEATURES = 30_000, 50
# A peer does the same work for each row, so it is timed on one row in this many, and its time is scaled.
PEER_SHARE = 50


def models():
    """Each model's name, the model, and the rows to explain. Time grows with the trees on both sides alike."""
    boosted = partial(xgboost.XGBRegressor, learning_rate=0.1, n_jobs=cores())
    yield "XGBoost, 100 trees of depth 5", boosted(n_estimators=100, max_depth=5), 200_000
    yield "XGBoost, 20 trees of depth 10", boosted(n_estimators=20, max_depth=10), 30_000
    yield "XGBoost, 10 trees of depth 14", boosted(n_estimators=10, max_depth=14), 20_000
    leafy = lightgbm.LGBMRegressor(n_estimators=20, num_leaves=255, n_jobs=cores(), verbose=-1)
    yield "LightGBM, 20 trees of 255 leaves", leafy, 30_000
    forest = RandomForestRegressor(4, min_samples_leaf=5, max_features="sqrt", n_jobs=cores(), random_state=0)
    yield "a random forest, 4 trees of any depth", forest, 10_000


def peers(model):
    if isinstance(model, xgboost.XGBModel):
        booster = model.get_booster()
        yield "`pred_contribs`", lambda X: booster.predict(xgboost.DMatrix(X), pred_contribs=True)[:, :-1]
    if isinstance(model, lightgbm.LGBMModel):
        yield "`pred_contrib`", lambda X: model.predict(X, pred_contrib=True)[:, :-1]
    yield "shap", partial(shap.TreeExplainer(model).shap_values, check_additivity=False)


def compare(shrink=1):
    training = generated(TRAINING_ROWS // shrink, FEATURES)
    for name, model, rows in models():
        X = generated(rows // shrink, FEATURES, seed=1)[0]
        few = X.iloc[: len(X) // PEER_SHARE]
        values = featrank.tree_shap(model.fit(*training), few)
        ours = seconds(partial(featrank.tree_shap, model, X), 2)
        for peer, explain in peers(model):
            error = np.abs(values - explain(few)).max() / np.abs(values).max()
            theirs = seconds(partial(explain, few)) * len(X) / len(few)
            what, beside = f"`tree_shap`, {name}, {len(X):,} rows", f"{peer}, scaled from {len(few):,} rows"
            show(what, beside, ours, theirs, f"they differ by {error:.0e} of the largest value")


if __name__ == "__main__":
    versions = [f"{library.__name__} {library.__version__}" for library in (xgboost, shap, lightgbm, sklearn)]
    show_heading(f"Python {sys.version.split()[0]}", *versions)
    compare()
