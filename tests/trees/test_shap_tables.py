from itertools import combinations
from math import factorial

import numpy as np
import pandas as pd
import pytest
import shap
import xgboost
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression

from featrank import InputError, tree_shap
from featrank.models.guard import exact_explainer
from featrank.models.libraries import adapt
from featrank.trees.flat import from_booster
from tests.trees.plain import goes_right, random_model


def plain_shap(trees, row):
    """Shapley's own formula, over every subset of the features."""

    def expected(node, known):
        left, right = trees.children[node]
        if left < 0:
            return trees.value[node, 0]
        if trees.feature[node] in known:
            return expected(right if goes_right(trees, node, row) else left, known)
        return sum(trees.cover[child] / trees.cover[node] * expected(child, known) for child in (left, right))

    count = len(row)
    values = np.zeros((count, trees.output.max() + 1))
    for root, output in zip(trees.roots, trees.output, strict=True):
        worth = {
            known: expected(root, known) for size in range(count + 1) for known in combinations(range(count), size)
        }
        for known in worth:
            for feature in set(range(count)) - set(known):
                weight = factorial(len(known)) * factorial(count - len(known) - 1) / factorial(count)
                values[feature, output] += weight * (worth[tuple(sorted((*known, feature)))] - worth[known])
    return values


@pytest.mark.parametrize("seed", range(15))
def test_the_tables_match_the_formula_and_the_library(seed):
    model, X = random_model(seed)
    assert exact_explainer(adapt(model), X).engine.kind == "shap.tables"
    ours = np.atleast_3d(tree_shap(model, X))
    rows = xgboost.DMatrix(X, feature_types=model.feature_types, enable_categorical=True)
    library = model.predict(rows, pred_contribs=True, strict_shape=True).transpose(0, 2, 1)
    tolerance = 1e-5 * max(np.abs(library[:, :-1]).max(), 1)
    np.testing.assert_allclose(ours, library[:, :-1], atol=tolerance)
    margins = model.predict(rows, output_margin=True, strict_shape=True)
    np.testing.assert_allclose(ours.sum(axis=1) + library[:, -1], margins, atol=10 * tolerance)
    for row in (0, 1, -1):
        np.testing.assert_allclose(ours[row], plain_shap(from_booster(model), X[row]), atol=tolerance)


def numbers(rows=3000):
    X = np.random.default_rng(0).normal(size=(rows, 6))
    return X, X[:, 0] + X[:, 1] * X[:, 2] + np.random.default_rng(1).normal(size=rows)


def test_a_model_that_stopped_early_is_explained_to_its_best_round():
    X, y = numbers()
    model = xgboost.XGBRegressor(early_stopping_rounds=10).fit(
        X[:500], y[:500], eval_set=[(X[500:], y[500:])], verbose=False
    )
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    np.testing.assert_allclose(tree_shap(model, X), shap.TreeExplainer(model).shap_values(X), atol=1e-5)


def test_deep_trees_go_to_the_library_and_say_so():
    X, y = numbers()
    model = xgboost.XGBRegressor(max_depth=20, n_estimators=3, reg_lambda=0).fit(X, y)
    assert exact_explainer(adapt(model), X[:50]).engine.kind == "shap.library"
    np.testing.assert_allclose(tree_shap(model, X[:50]), shap.TreeExplainer(model).shap_values(X[:50]), atol=1e-5)


def test_another_kind_of_model_goes_to_shap():
    X, y = numbers(200)
    model = RandomForestClassifier(5, random_state=0).fit(X, np.digitize(y, [-1, 1]))
    np.testing.assert_allclose(tree_shap(model, X), shap.TreeExplainer(model).shap_values(X))
    with pytest.raises(InputError, match="not a fitted tree model"):
        tree_shap(LinearRegression().fit(X, y), X)


def test_columns_and_levels_are_matched_by_name():
    X, y = numbers(500)
    frame = pd.DataFrame(
        {"a": X[:, 0], "b": X[:, 1], "k": pd.Categorical(np.array(["x", "y", "z"])[np.digitize(y, [-1, 1])])}
    )
    model = xgboost.XGBRegressor(n_estimators=10, enable_categorical=True).fit(frame, y)
    library = model.get_booster().predict(xgboost.DMatrix(frame, enable_categorical=True), pred_contribs=True)
    moved = frame.assign(k=frame.k.cat.reorder_categories(["z", "x", "y"]))[["k", "a", "b"]]
    np.testing.assert_allclose(tree_shap(model, moved), library[:, [2, 0, 1]], atol=1e-5)
    with pytest.raises(InputError, match="no column “b”"):
        tree_shap(model, frame.rename(columns={"b": "bb"}))
