from functools import reduce
from math import comb

import lightgbm
import numpy as np
import pandas as pd
import pytest
import shap
import xgboost
from scipy import sparse
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor

from featrank import InputError, tree_shap
from featrank.facts import fact
from featrank.models.guard import exact_explainer
from featrank.models.libraries import adapt
from featrank.trees.flat import from_booster
from tests.trees.plain import plain_shap, random_model

TABLES, WALK = fact("shap.tables"), fact("shap.library", library="featrank")


def engine_of(model, X):
    return exact_explainer(adapt(model), X).engine


@pytest.fixture(params=[TABLES, WALK], ids=["tables", "walk"])
def engine(request, monkeypatch):
    """Each kernel in turn, whichever is the cheaper."""
    monkeypatch.setattr("featrank.trees.shap_walk.ShapWalk.cost", 1e12 if request.param == TABLES else 0.0)
    return request.param


@pytest.mark.parametrize("seed", range(15))
def test_each_kernel_matches_the_formula_and_the_library(seed, engine):
    model, X = random_model(seed)
    assert engine_of(model, X) == engine
    ours = np.atleast_3d(tree_shap(model, X))
    rows = xgboost.DMatrix(X, feature_types=model.feature_types, enable_categorical=True)
    library = model.predict(rows, pred_contribs=True, strict_shape=True).transpose(0, 2, 1)
    tolerance = 1e-5 * max(np.abs(library[:, :-1]).max(), 1)
    np.testing.assert_allclose(ours, library[:, :-1], atol=tolerance)
    margins = model.predict(rows, output_margin=True, strict_shape=True)
    np.testing.assert_allclose(ours.sum(axis=1) + library[:, -1], margins, atol=10 * tolerance)
    for row in (0, 1, -1):
        np.testing.assert_allclose(ours[row], plain_shap(from_booster(model), X[row]), atol=tolerance)


def numbers(rows=3000, features=6):
    X = np.random.default_rng(0).normal(size=(rows, features))
    return X, X[:, 0] + X[:, 1] * X[:, 2] + np.random.default_rng(1).normal(size=rows)


def test_a_model_that_stopped_early_is_explained_to_its_best_round():
    X, y = numbers()
    model = xgboost.XGBRegressor(early_stopping_rounds=10).fit(
        X[:500], y[:500], eval_set=[(X[500:], y[500:])], verbose=False
    )
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    np.testing.assert_allclose(tree_shap(model, X), shap.TreeExplainer(model).shap_values(X), atol=1e-5)


@pytest.mark.parametrize(("depth", "cheaper"), [(5, TABLES), (11, WALK), (20, WALK)])
def test_shallow_trees_are_looked_up_and_deep_ones_walked(depth, cheaper):
    X, y = numbers(features=30)
    model = xgboost.XGBRegressor(max_depth=depth, n_estimators=2, reg_lambda=0, max_bin=32).fit(X, y)
    assert engine_of(model, X[:50]) == cheaper
    np.testing.assert_allclose(tree_shap(model, X[:50]), shap.TreeExplainer(model).shap_values(X[:50]), atol=1e-5)


def test_a_path_of_sixty_features_is_exact():
    """The tree peels off one row at each split. Only a row of zeros reaches the last leaf, whose value is 1."""
    X = np.vstack([np.eye(60), np.zeros(60)])
    model = DecisionTreeRegressor().fit(X, np.r_[np.zeros(60), 1])
    shares = np.arange(60, 0, -1) / np.arange(61, 1, -1)
    expected = np.zeros(60)
    for place, feature in enumerate(model.tree_.feature[model.tree_.feature >= 0]):
        # The coefficient of each power is the total over the sets of known features of that size.
        totals = reduce(np.convolve, [[share, 1] for share in np.delete(shares, place)])
        expected[feature] = (1 - shares[place]) * sum(total / comb(59, size) / 60 for size, total in enumerate(totals))
    assert model.get_depth() == 60 and engine_of(model, X) == WALK
    np.testing.assert_allclose(tree_shap(model, X)[-1], expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (RandomForestRegressor(3, max_depth=9), lambda y: y + 1e7),
        (DecisionTreeRegressor(max_depth=9), lambda y: y * 1e-6),
        (RandomForestClassifier(3, max_depth=9, class_weight="balanced"), lambda y: y > 1),
        (ExtraTreesClassifier(3, max_depth=9), lambda y: np.digitize(y, [-1, 1])),
    ],
    ids=["a large mean", "tiny values", "two classes", "three classes"],
)
def test_scikit_learns_trees_match_shap(model, target, engine):
    X, y = numbers(600)
    X[::7, 1] = np.nan
    model.set_params(random_state=0).fit(X, target(y))
    expected = shap.TreeExplainer(model).shap_values(X)
    assert engine_of(model, X) == engine
    np.testing.assert_allclose(tree_shap(model, X), expected, atol=2e-6 * np.abs(expected).max())


def test_the_holes_of_a_sparse_matrix_are_zeros_to_a_forest():
    X, y = numbers(200)
    X, model = X.clip(0), RandomForestRegressor(2, random_state=0).fit(X.clip(0), y)
    found = next(adapt(model).explainers(X)).explain(sparse.csr_matrix(X))
    np.testing.assert_allclose(found[0].T, shap.TreeExplainer(model).shap_values(X), atol=1e-5)


def awkward_frame():
    """Seconds that float32 cannot tell apart, gaps that matter, many levels, ordered levels, and zeros."""
    X, y = numbers(600)
    shop, size = np.arange(600) % 40, np.arange(600) // 200 - 1
    frame = pd.DataFrame({"a": X[:, 0], "when": 1.7e9 + (10 * X[:, 1]).round(), "zeros": X[:, 3].clip(0)})
    frame["gaps"] = np.where(y > 1.5, np.nan, X[:, 2])
    frame["shop"], frame["size"] = pd.Categorical(shop), pd.Categorical.from_codes(size, ["S", "L"], ordered=True)
    return frame, y + X[:, 1] + X[:, 3] + 2 * (shop % 3 == 0) + size**2


def lightgbm_of(frame, y, **settings):
    small = {"max_depth": 8, "min_data_in_leaf": 5, "min_data_per_group": 5, "cat_smooth": 1, "verbose": -1}
    return lightgbm.train(small | settings, lightgbm.Dataset(frame, y), 4)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"objective": "multiclass", "num_class": 3},
        {"boosting": "rf", "bagging_fraction": 0.7, "bagging_freq": 1},
        {"use_missing": False},
        {"min_gain_to_split": 1e9},
    ],
    ids=["plain", "classes", "forest", "no gaps", "no splits"],
)
def test_lightgbms_trees_match_its_own_values(settings, engine):
    frame, y = awkward_frame()
    model = lightgbm_of(frame, np.digitize(y, [0, 2]) if "num_class" in settings else y + 1e4, **settings)
    # What training never saw: gaps in every column, and infinity.
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.05)
    frame.loc[:20, "gaps"], frame.loc[10:30, "a"] = np.inf, -np.inf
    expected = model.predict(frame, pred_contrib=True).reshape(len(frame), -1, 7)[:, :, :-1].transpose(0, 2, 1)
    assert engine_of(model, frame) == engine or "min_gain_to_split" in settings
    np.testing.assert_allclose(
        np.atleast_3d(tree_shap(model, frame)), expected / (4 if "boosting" in settings else 1), atol=1e-5
    )


def test_lightgbm_itself_explains_a_model_that_takes_zero_for_missing():
    frame, y = awkward_frame()
    assert engine_of(lightgbm_of(frame, y, zero_as_missing=True), frame) == fact("shap.library", library="LightGBM")


def test_another_kind_of_model_goes_to_shap():
    X, y = numbers(200)
    model = GradientBoostingRegressor(n_estimators=5, random_state=0).fit(X, y)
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
