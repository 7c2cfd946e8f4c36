"""Out-of-bag importances where rows or classes have weights."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from featrank import Study, oob_permutation

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(600, 3)), columns=["a", "b", "noise"])
HEAVY = np.arange(len(X)) % 10 == 0
WEIGHTS = np.where(HEAVY, 100.0, 1)
Y = 2 * np.where(HEAVY, X.a, X.b) + 0.2 * RANDOM.normal(size=len(X))
RISK = X.a + 0.4 * RANDOM.normal(size=len(X))
FEW = {"n_estimators": 30}


def plain_rise(weights, trees=30):
    """What shuffling `a` costs trees that are fitted with weights on even draws, as a mean and its error."""
    random, values, rises = np.random.default_rng(1), X.to_numpy(), []
    for seed in range(trees):
        drawn = np.bincount(random.integers(0, len(X), len(X)), minlength=len(X))
        tree = DecisionTreeRegressor(min_samples_leaf=5, random_state=seed).fit(values, Y, drawn * WEIGHTS)
        unseen, y = values[drawn == 0], Y[drawn == 0]
        mixed = np.column_stack([random.permutation(unseen[:, 0]), unseen[:, 1:]])
        rise = (tree.predict(mixed) - y) ** 2 - (tree.predict(unseen) - y) ** 2
        rises.append(np.average(rise, weights=weights[drawn == 0]))
    return pytest.approx(np.mean(rises), abs=3 * np.std(rises) * np.sqrt(2 / trees))


def test_the_rows_with_most_of_the_weight_decide():
    study = Study(X.assign(y=Y, w=WEIGHTS), target="y", weight="w", forest_params=FEW | {"max_features": None})
    found = study.permutation().table["permutation"]
    assert found["a"] == plain_rise(WEIGHTS) and found["a"] > max(0, found["b"])
    assert study.impurity().table["mdi_oob"].idxmax() == "a"


@pytest.mark.parametrize("given", [WEIGHTS, None])
def test_a_users_weighted_forest_is_judged_on_its_heavy_rows_too(given):
    forest = RandomForestRegressor(**FEW, min_samples_leaf=5, random_state=0).fit(X, Y, WEIGHTS)
    draws_by_weight = HEAVY[forest.estimators_samples_[0]].mean() > 0.5
    with warnings.catch_warnings(record=True, action="always") as caught:
        found = oob_permutation(forest, X, Y, sample_weight=given)
    assert any("grown again" in str(each.message) for each in caught) == draws_by_weight
    # A forest that drew evenly keeps no trace of its weights, so without them each row counts once.
    assert found["a"] == plain_rise(WEIGHTS if draws_by_weight or given is not None else np.ones(len(X)))


@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample", {1: 24}])
def test_class_weights_keep_rare_rows_out_of_bag(class_weight):
    table = X.assign(y=(RISK.quantile(0.96) < RISK).astype(int))
    found = Study(table, target="y", forest_params=FEW | {"class_weight": class_weight}).permutation().table
    # Shuffling `a` makes a perfect model wrong on twice the rare class's 4% of the rows.
    assert found["permutation"].idxmax() == "a" and 0.02 < found.at["a", "permutation"] < 0.08


def test_a_sample_that_keeps_rare_classes_keeps_them_in_the_trees():
    many = pd.DataFrame(np.random.default_rng(1).normal(size=(20_000, 3)), columns=X.columns)
    view = Study(many.assign(y=many.a > 2.8), target="y", sample_rows=500, forest_params=FEW).permutation()
    found = view.table["permutation_brier"]
    # Shuffling `a` makes a perfect model wrong on twice the rare class's share of the rows.
    assert found["a"] == pytest.approx(2 * (many.a > 2.8).mean(), rel=0.5) and found["a"] > 5 * found["noise"]


def test_the_small_tree_of_a_wide_table_is_the_one_that_every_feature_gives():
    wide = pd.DataFrame(np.random.default_rng(1).normal(size=(300, 150))).add_prefix("x").astype(np.float32)
    y = 3 * (wide.x140 > 0) + wide.x7
    result = Study(wide.assign(label=y), forest_params=FEW).impurity().result
    nodes = result.small_trees["squared_error"]
    used = DecisionTreeRegressor(max_leaf_nodes=4).fit(wide, y).tree_.feature
    assert sorted(nodes["feature"][nodes["left"] >= 0]) == sorted(wide.columns[used[used >= 0]])
