import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

from featrank.trees.flat import from_booster, from_sklearn
from featrank.trees.shuffled import leaves, margin_changes, shuffled_leaves
from tests.trees.plain import leaf_of, random_model

UNIT = np.array([0, 1, 1, 2, 3])


def swapped(X, donors, unit):
    return np.where(unit == UNIT, X[donors], X)


@pytest.mark.parametrize("seed", range(9))
def test_margins_move_as_xgboost_says(seed):
    model, X = random_model(seed)
    donors = np.random.default_rng(seed).permutation(len(X))
    changes = margin_changes(from_booster(model), X, donors, UNIT)

    def margins(rows):
        return model.inplace_predict(rows, predict_type="margin", strict_shape=True)

    for unit in range(4):
        np.testing.assert_allclose(changes[:, unit], margins(swapped(X, donors, unit)) - margins(X), atol=1e-5)


@pytest.mark.parametrize("seed", range(9))
def test_one_walk_equals_a_walk_for_each_unit(seed):
    model, X = random_model(seed)
    trees, rows = from_booster(model), np.arange(len(X))
    donors = np.random.default_rng(seed).permutation(rows)
    own, turns = shuffled_leaves(trees.steps, trees.roots[1], X, rows, donors, UNIT)
    reached = np.repeat(own[:, None], 4, axis=1)
    reached[turns[:, 0], turns[:, 1]] = turns[:, 2]
    for unit in range(4):
        assert reached[:, unit].tolist() == [leaf_of(trees, trees.roots[1], row) for row in swapped(X, donors, unit)]


def test_scikit_learns_thresholds_hold_for_values_on_and_beside_them():
    random = np.random.default_rng(0)
    X = random.normal(size=(500, 1)).astype(np.float32)
    X[::9] = np.nan
    tree = DecisionTreeRegressor(random_state=0).fit(X, random.normal(size=500))
    on = tree.tree_.threshold[np.isfinite(tree.tree_.threshold)].astype(np.float32)
    probes = np.concatenate([X[:, 0], on, np.nextafter(on, np.float32(9)), np.nextafter(on, np.float32(-9))])[:, None]
    assert (leaves(from_sklearn([tree]).steps, 0, probes, np.arange(len(probes))) == tree.apply(probes)).all()
