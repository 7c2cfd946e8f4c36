from itertools import combinations
from math import factorial

import numpy as np
import pandas as pd
import pytest
import shap
import xgboost
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LinearRegression

from featrank import InputError, tree_shap, tree_shap_interactions
from featrank.trees.flat import from_booster
from featrank.trees.shap_pairs import MAX_DEPTH, depth_of
from tests.trees.plain import goes_right, random_model


def plain_pair(trees, row, first, second):
    """Half of the Shapley interaction index of the first output, over every subset of the other features."""

    def expected(node, known):
        left, right = trees.children[node]
        if left < 0:
            return trees.value[node, 0]
        if trees.feature[node] in known:
            return expected(right if goes_right(trees, node, row) else left, known)
        return sum(trees.cover[child] / trees.cover[node] * expected(child, known) for child in (left, right))

    def worth(*known):
        return sum(expected(root, known) for root in trees.roots[trees.output == 0])

    others = set(range(len(row))) - {first, second}
    return sum(
        (worth(*known, first, second) - worth(*known, first) - worth(*known, second) + worth(*known))
        * (factorial(size) * factorial(len(others) - size) / factorial(len(others) + 1) / 2)
        for size in range(len(others) + 1)
        for known in combinations(others, size)
    )


@pytest.mark.parametrize("seed", range(9))
def test_the_values_match_the_formula_and_xgboost(seed):
    model, X = random_model(seed)
    X = X[::4]
    ours = tree_shap_interactions(model, X).reshape(len(X), 5, 5, -1)
    rows = xgboost.DMatrix(X, feature_types=model.feature_types, enable_categorical=True)
    library = model.predict(rows, pred_interactions=True, strict_shape=True).transpose(0, 2, 3, 1)[:, :-1, :-1]
    tolerance = 1e-5 * max(float(np.abs(library).max()), 1)
    np.testing.assert_allclose(ours, library, atol=tolerance)
    assert ours[0, 0, 1, 0] == pytest.approx(plain_pair(from_booster(model), X[0], 0, 1), abs=tolerance)


def numbers(rows):
    X = np.random.default_rng(0).normal(size=(rows, 4))
    return X, X[:, 0] + X[:, 1] * X[:, 2] + np.random.default_rng(1).normal(size=rows)


def test_a_model_that_stopped_early_matches_shap_and_many_rows_add_up():
    X, y = numbers(9000)
    model = xgboost.XGBRegressor(early_stopping_rounds=5, max_depth=3)
    model.fit(X[:300], y[:300], eval_set=[(X[300:600], y[300:600])], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    ours = tree_shap_interactions(model, X)
    np.testing.assert_allclose(ours[-50:], shap.TreeExplainer(model).shap_interaction_values(X[-50:]), atol=1e-5)
    np.testing.assert_allclose(ours.sum(axis=2), tree_shap(model, X), atol=1e-4)


@pytest.mark.parametrize("depth", [MAX_DEPTH, MAX_DEPTH + 1])
def test_the_deepest_trees(depth):
    X, y = numbers(600)
    model = xgboost.XGBRegressor(max_depth=depth, n_estimators=1, reg_lambda=0).fit(X, y)
    assert depth_of(from_booster(model.get_booster())) == depth
    expected = shap.TreeExplainer(model).shap_interaction_values(X[:10])
    np.testing.assert_allclose(tree_shap_interactions(model, X[:10]), expected, atol=1e-5)


def test_trees_without_a_split_give_zeros():
    X, _ = numbers(50)
    assert not tree_shap_interactions(xgboost.XGBRegressor(n_estimators=2).fit(X, np.ones(50)), X).any()


def test_columns_and_levels_are_matched_by_name():
    X, y = numbers(300)
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "k": pd.Categorical(np.where(X[:, 2] > 0, "x", "y"))})
    model = xgboost.XGBRegressor(n_estimators=5, enable_categorical=True).fit(frame, y)
    library = model.get_booster().predict(xgboost.DMatrix(frame, enable_categorical=True), pred_interactions=True)
    moved = frame.assign(k=frame.k.cat.reorder_categories(["y", "x"]))[["k", "a", "b"]]
    np.testing.assert_allclose(tree_shap_interactions(model, moved), library[:, [2, 0, 1]][:, :, [2, 0, 1]], atol=1e-5)


@pytest.mark.parametrize("edges", [[0], [-1, 1]])
def test_another_kind_of_model_goes_to_shap(edges):
    X, y = numbers(60)
    model = RandomForestClassifier(3, random_state=0).fit(X, np.digitize(y, edges))
    np.testing.assert_allclose(tree_shap_interactions(model, X), shap.TreeExplainer(model).shap_interaction_values(X))


def test_what_has_no_exact_values_is_refused():
    X, y = numbers(300)
    with pytest.raises(InputError, match="exact interaction values of this LinearRegression"):
        tree_shap_interactions(LinearRegression().fit(X, y), X)
    with pytest.raises(InputError, match="must have rows and columns"):
        tree_shap_interactions(LinearRegression().fit(X, y), X[0])
    X[:, 0] = np.arange(len(X)) % 7
    model = HistGradientBoostingRegressor(max_iter=5, categorical_features=[0]).fit(X, y + 3 * (X[:, 0] % 2))
    with pytest.raises(InputError, match="do not add up"):
        tree_shap_interactions(model, X[:20])
