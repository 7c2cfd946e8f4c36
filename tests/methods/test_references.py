"""Each column against the library call or the plain loop that defines it."""

import itertools

import numpy as np
import pandas as pd
import pytest
import shap
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

from featrank import InputError, Study, feature_auc, oob_permutation
from featrank.data.feature import Feature
from featrank.methods.impurity import shares, tree_nodes, worked_example
from featrank.methods.roc_auc import Sides
from featrank.params.model import DEFAULT_FOREST
from tests.support import small_table, with_task

TASKS = ["regression", "binary", "multiclass"]
NUMBERS = ["a", "b", "c", "d"]
DEFAULT = {"max_depth": 5, "learning_rate": 0.03, "n_estimators": 300}


def scores(source, **keys):
    return Study(source, **keys).importances().set_index("feature").loc[NUMBERS]


def assert_close(ours, reference):
    np.testing.assert_allclose(ours, reference, atol=1e-3 * np.abs(reference).max())


@pytest.mark.parametrize("size", [0.01, 1e-5])
def test_a_plain_csv_gives_the_libraries_numbers(size):
    table = small_table(1000).drop(columns="kind").assign(label=lambda table: table.label * size)
    table.to_csv("returns.csv", index=False)
    ours = scores("returns.csv", auc_threshold=size, methods=["roc_auc", "xgboost", "shap"])
    X, y = table[NUMBERS], table.label
    centre, scale = (y.mean(), y.std(ddof=0)) if y.std() < 0.01 else (0, 1)
    model = XGBRegressor(**DEFAULT).fit(X, (y - centre) / scale)
    assert_close(ours["roc_auc"], [abs(roc_auc_score(y > size, X[name]) - 0.5) for name in X])
    assert_close(ours["xgb"], model.feature_importances_)
    assert_close(ours["shap"], np.abs(shap.TreeExplainer(model).shap_values(X)).mean(axis=0) * scale)
    assert ("standardised" in repr(Study("returns.csv").xgboost())) == (scale != 1)


@pytest.mark.parametrize("task", TASKS[1:])
def test_classes_with_weights_that_sum_to_one(task):
    table = with_task(small_table(), task).drop(columns="kind")
    weight = np.random.default_rng(0).uniform(0.2, 3, len(table))
    ours = scores(table.assign(w=weight / weight.sum()), weight="w", methods=["roc_auc", "xgboost", "shap"])
    X, y = table[NUMBERS], np.unique(table.label, return_inverse=True)[1]
    model = XGBClassifier(**DEFAULT).fit(X, y, sample_weight=weight / weight.mean())
    sizes = np.abs(np.atleast_3d(shap.TreeExplainer(model).shap_values(X))).mean(axis=2)
    aucs = [[abs(roc_auc_score(y == k, X[name], sample_weight=weight) - 0.5) for k in set(y)] for name in X]
    assert_close(ours["xgb"], model.feature_importances_)
    assert_close(ours["shap"], np.average(sizes, axis=0, weights=weight))
    assert_close(ours["roc_auc"], np.mean(aucs, axis=1))


@pytest.mark.parametrize("seed", range(25))
def test_auc_with_ties_gaps_and_weights(seed):
    random = np.random.default_rng(seed)
    rows = int(random.integers(4, 200))
    x, y = random.normal(size=rows).round(seed % 3), np.arange(rows) < random.integers(1, rows)
    x[random.random(rows) < random.choice([0, 0.3, 1])] = np.nan
    x[0] = random.choice([x[0], np.inf, -0.0])
    weight = random.uniform(0.1, 2, rows)

    def references(weight):
        aucs = [roc_auc_score(y, np.nan_to_num(x, nan=gap, posinf=50), sample_weight=weight) for gap in (-99, 99)]
        return max(aucs, key=lambda auc: round(abs(auc - 0.5), 10))

    assert feature_auc(x[:, None], y)[0] == pytest.approx(references(None))
    assert Sides(y, weight).auc(x)[0] == pytest.approx(references(weight))
    if not np.isnan(x).any():
        assert feature_auc(x[:, None], y)[0] == pytest.approx(
            np.mean([(p > n) + (p == n) / 2 for p in x[y] for n in x[~y]])
        )


def test_feature_auc_keeps_names_and_double_precision():
    frame = pd.DataFrame({"fine": 1e9 + np.arange(4) / 100, "gappy": pd.array([3, None, 1, 0]), "same": 1})
    assert feature_auc(frame, ["no", "no", "yes", "yes"]).to_dict() == {"fine": 1, "gappy": 0, "same": 0.5}
    with pytest.raises(InputError, match="two values"):
        feature_auc(frame, [0, 1, 2, 2])


@pytest.mark.parametrize("task", TASKS)
def test_a_drawn_curve_has_the_reported_area(task):
    table = with_task(small_table(), task)
    view = Study(table.assign(b=table.b.mask(table.a > 1))).roc_auc()
    for name in ("a", "b", "kind"):
        curve = view.curve(name)
        assert np.trapezoid(curve["true_positive_rate"], curve["false_positive_rate"]) == pytest.approx(
            view.table.at[name, "auc"]
        )


def test_the_worked_example():
    summed = shares(worked_example())
    assert summed["decrease"].round(1).to_dict() == {"petal length (cm)": 137.7, "petal width (cm)": 69.0}
    assert summed["share"].round(3).tolist() == [0.666, 0.334]


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
def test_the_arithmetic_shown_is_scikit_learns(criterion):
    table = small_table()
    kind, y = (
        (DecisionTreeRegressor, table.label)
        if criterion == "squared_error"
        else (DecisionTreeClassifier, table.label > 0)
    )
    tree = kind(criterion=criterion, max_leaf_nodes=12, random_state=0).fit(table[NUMBERS], y, np.exp(table.c))
    nodes = tree_nodes(tree, [Feature(name, "number") for name in NUMBERS], [])
    np.testing.assert_allclose(shares(nodes)["share"].reindex(NUMBERS, fill_value=0), tree.feature_importances_)


def fitted_forest(task, trees):
    table = with_task(small_table(400), task).drop(columns="kind")
    kind = RandomForestRegressor if task == "regression" else RandomForestClassifier
    X = table[NUMBERS].to_numpy(np.float32)
    y = table.label.to_numpy() if task == "regression" else np.unique(table.label, return_inverse=True)[1]
    return table, kind(**DEFAULT_FOREST | {"n_estimators": trees}, random_state=0).fit(X, y), X, y


def plain_rises(forest, X, y, shuffle):
    """Each tree's rise in error and in Brier score, by predicting again for each feature."""

    def errors(tree, rows, actual):
        if not hasattr(forest, "classes_"):
            return np.array([np.mean((tree.predict(rows) - actual) ** 2), 0])
        brier = ((tree.predict_proba(rows) - np.eye(forest.n_classes_)[actual]) ** 2).sum(axis=1).mean()
        return np.array([np.mean(tree.predict(rows) != actual), brier / 2 if forest.n_classes_ == 2 else brier])

    rises = []
    for number, (tree, drawn) in enumerate(zip(forest.estimators_, forest.estimators_samples_, strict=True)):
        rows = np.setdiff1d(np.arange(len(X)), drawn)
        shuffled = [np.where(np.arange(X.shape[1]) == j, X[shuffle(number, rows)], X[rows]) for j in range(X.shape[1])]
        rises.append([errors(tree, version, y[rows]) - errors(tree, X[rows], y[rows]) for version in shuffled])
    return np.array(rises)


@pytest.mark.parametrize("task", TASKS)
def test_permutation_agrees_with_a_plain_loop(task):
    table, forest, X, y = fitted_forest(task, 60)
    same_shuffles = plain_rises(forest, X, y, lambda tree, rows: np.random.default_rng([0, tree]).permutation(rows))
    np.testing.assert_allclose(oob_permutation(forest, X, y), same_shuffles.mean(axis=0)[:, 0], atol=1e-9)

    random = np.random.default_rng(1)
    loop = plain_rises(forest, X, y, lambda _, rows: random.permutation(rows))
    ours = Study(table, forest_params={"n_estimators": 60}).permutation().table.loc[NUMBERS]
    for measure, name in enumerate(["permutation", "permutation_brier"][: 1 + (task != "regression")]):
        error = loop[:, :, measure].std(axis=0) / np.sqrt(60)
        assert (np.abs(ours[name] - loop[:, :, measure].mean(axis=0)) < 4 * error).all()
        np.testing.assert_allclose(ours[f"{name}_se"], error, rtol=0.4)


def test_oob_permutation_refuses_other_rows():
    _, forest, X, y = fitted_forest("binary", 3)
    with pytest.raises(InputError, match="400 rows"):
        oob_permutation(forest, X[:100], y[:100])


@pytest.mark.parametrize("task", TASKS[1:])
def test_mdi_and_mdi_oob_follow_their_definitions(task):
    table, forest, X, y = fitted_forest(task, 8)
    credit = np.zeros(4)
    for tree, drawn in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        rows, value = np.setdiff1d(np.arange(len(X)), drawn), tree.tree_.value[:, 0]
        for row, path in zip(rows, tree.decision_path(X[rows]).tolil().rows, strict=True):
            for parent, child in itertools.pairwise(path):
                credit[tree.tree_.feature[parent]] += (
                    (value[child] - value[parent]) @ (np.eye(forest.n_classes_)[y[row]] - value[0]) / len(rows)
                )
    ours = scores(table, methods=["impurity"], forest_params={"n_estimators": 8})
    np.testing.assert_allclose(ours["mdi"], forest.feature_importances_)
    np.testing.assert_allclose(ours["mdi_oob"], credit / credit[credit > 0].sum())


def test_a_hundred_levels_of_noise_outrank_no_real_feature():
    table = with_task(small_table(1000), "binary").assign(
        noise=[f"n{k}" for k in np.random.default_rng(5).integers(0, 100, 1000)]
    )
    ours = Study(table).importances().set_index("feature")
    for column in ("roc_auc", "shap", "mdi_oob", "permutation", "heldout"):
        assert ours.at["noise", column] < ours.loc[["a", "b", "kind"], column].min(), column


def test_brier_leads_when_a_class_is_rare():
    table = small_table().assign(label=lambda table: table.label > table.label.quantile(0.95))
    assert "Brier score leads" in repr(Study(table).permutation())
    assert "Brier" not in repr(Study(with_task(small_table(), "binary")).permutation())
