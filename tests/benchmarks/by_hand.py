"""The script that featrank replaces: five classic scores and their figures, from the stock libraries.

python by_hand.py TABLE.csv FOLDER

The target is the column `label`. It imports nothing of featrank's, since it is timed as a whole process.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import shap
from matplotlib import pyplot
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.inspection import permutation_importance
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from xgboost import XGBClassifier, XGBRegressor


def read(path):
    """The features as numbers without gaps, and the target."""
    X = pd.read_csv(path)
    for name in X.select_dtypes(exclude="number"):
        X[name] = pd.factorize(X[name], sort=True)[0]
    return X.drop(columns="label").fillna(X.median()), X["label"]


def main(path, folder):
    X, y = read(path)
    if y.nunique() == 2:
        boosting, bagging, above = XGBClassifier, RandomForestClassifier, y
    else:
        boosting, bagging, above = XGBRegressor, RandomForestRegressor, y > y.median()
    scores = X.apply(lambda column: abs(roc_auc_score(above, column) - 0.5)).to_frame("roc_auc")

    boosted = boosting(n_estimators=300, learning_rate=0.03, max_depth=5).fit(X, y)
    explained = shap.TreeExplainer(boosted).shap_values(X)
    scores["xgb"], scores["shap"] = boosted.feature_importances_, np.mean(np.abs(explained), axis=0)

    seen, unseen = train_test_split(X.index, test_size=0.25, random_state=0)
    forest = bagging(n_estimators=100, max_features="sqrt", min_samples_leaf=5, random_state=0, n_jobs=-1)
    scores["mdi"] = forest.fit(X.loc[seen], y[seen]).feature_importances_
    shuffled = permutation_importance(forest, X.loc[unseen], y[unseen], n_repeats=5, random_state=0)
    scores["permutation"] = shuffled.importances_mean

    folder.mkdir(exist_ok=True)
    scores.to_csv(folder / "scores.csv")
    shap.summary_plot(explained, X, show=False, max_display=10)
    pyplot.savefig(folder / "beeswarm.png")
    for method in scores:
        figure, axes = pyplot.subplots()
        scores[method].nlargest(20).plot(kind="barh", ax=axes)
        figure.savefig(folder / f"{method}.png")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
