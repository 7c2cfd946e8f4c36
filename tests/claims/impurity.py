import numpy as np
import pandas as pd
import pytest

from tests.claims import Case, checks, scene
from tests.claims.method import FEW_TREES, TASKS, is_numeric_target, is_plain, numbers_of, reference_forest
from tests.support import small_table, with_task

# A forest on the raw table breaks ties otherwise than ours does.
CLOSE = 0.04


def shares_of(case):
    """Each feature's share on training rows, and on out-of-bag rows (Li et al. 2019), by falling training share."""
    forest, X = reference_forest(case), numbers_of(case)
    outcomes = case.y.to_frame() - case.y.mean() if is_numeric_target(case) else pd.get_dummies(case.y)
    credit = np.zeros(X.shape[1])
    for fitted, drawn in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        tree, unseen = fitted.tree_, np.setdiff1d(np.arange(len(X)), drawn)
        y = outcomes.to_numpy(float)[unseen]
        y = y if is_numeric_target(case) else y - tree.value[0, 0]
        reaching = fitted.decision_path(X.to_numpy(np.float32)[unseen]).T @ y / len(unseen)
        splits = np.flatnonzero(tree.children_left >= 0)
        for children in (tree.children_left[splits], tree.children_right[splits]):
            steps = tree.value[children, 0] - tree.value[splits, 0]
            np.add.at(credit, tree.feature[splits], (steps * reaching[children]).sum(axis=1))
    shares = {"seen": forest.feature_importances_, "unseen": credit.clip(0) / (credit.clip(0).sum() or 1)}
    return pd.DataFrame(shares, X.columns).sort_values("seen", ascending=False)


@checks("impurity.leaders")
def _(case, criterion, leaders):
    assert criterion == case.params.forest_params.get(
        "criterion", "squared_error" if is_numeric_target(case) else "gini"
    )
    if is_plain(case):
        shares = pd.Series(reference_forest(case).feature_importances_, numbers_of(case).columns)
        for leader, expected in zip(leaders, shares[shares > 0].nlargest(3), strict=True):
            assert [shares[leader["name"]], expected] == pytest.approx([leader["value"]] * 2, abs=CLOSE)


@checks("impurity.holds_up", "impurity.flattered")
def _(case, leading, falls=()):
    assert all(fall["after"] < fall["before"] / 2 for fall in falls)
    if is_plain(case):
        shares = shares_of(case)
        for fall in falls:
            assert list(shares.loc[fall["name"]]) == pytest.approx([fall["before"], fall["after"]], abs=CLOSE)
        others = shares.iloc[:leading].drop([fall["name"] for fall in falls], errors="ignore")
        assert (others["unseen"] > others["seen"] / 2 - CLOSE).all()


@scene
def noise_with_many_values(seed):
    table = with_task(small_table(seed=seed), TASKS[(seed + 1) % 3]).rename(columns={"c": "identifier quality"})
    case = Case.of(table, target="label", seed=seed, **FEW_TREES)
    view = case.study.impurity()
    assert "“identifier quality”" in (view.answer() + view.cautions()).text
    return case


@scene
def only_signal(seed):
    case = Case.of(small_table(seed=seed)[["a", "b", "label"]], target="label", seed=seed, **FEW_TREES)
    case.study.impurity().cautions()
    return case
