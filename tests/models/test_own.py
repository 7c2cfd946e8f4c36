"""The user's own model."""

import pickle

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pyreadstat
import pytest
import shap
import skops.io
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import featrank
from featrank import InputError, Selector, Study
from featrank.data.target import Target
from featrank.models.matching import class_columns
from featrank.models.model_files import load_model, saved_model
from tests.support import ranking_of, short_workspace, small_table, with_task

TABLE = small_table().rename(columns={"b": "b b"})
INPUTS = ["d", "b b", "a"]
METHODS = ["xgboost", "shap"]


def importances(model, table=TABLE):
    return Study(table, model=model, methods=METHODS).importances().set_index("feature")


@pytest.mark.parametrize("as_file", [False, True])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_a_boosted_model_is_the_one_that_is_described(library, as_file):
    model = (
        xgboost.XGBRegressor(n_estimators=20)
        if library == "xgboost"
        else lightgbm.LGBMRegressor(n_estimators=20, verbose=-1)
    )
    model.fit(TABLE[INPUTS], TABLE.label)
    file = "model.json" if library == "xgboost" else "model.txt"
    getattr(model, "booster_", model).save_model(file)
    ours = importances(file if as_file else model).loc[INPUTS]
    np.testing.assert_allclose(
        ours["shap"], np.abs(shap.TreeExplainer(model).shap_values(TABLE[INPUTS])).mean(axis=0), rtol=1e-4
    )
    np.testing.assert_allclose(ours["xgb"], model.feature_importances_ / model.feature_importances_.sum(), rtol=1e-4)
    reference = permutation_importance(
        model, TABLE[INPUTS], TABLE.label, scoring="neg_mean_squared_error", random_state=0
    )
    np.testing.assert_allclose(ours["model_permutation"], reference.importances_mean, rtol=0.25)


@pytest.mark.parametrize("kind", [xgboost.XGBClassifier, lightgbm.LGBMClassifier])
def test_categories_reach_a_boosted_model_by_name(kind):
    table = TABLE.assign(label=((TABLE.kind == "red") ^ (TABLE.a > 1.5)).astype(int))
    X = table[["kind", "c"]].astype({"kind": pd.CategoricalDtype(["red", "blue", "green"])})
    options = {"enable_categorical": True} if kind is xgboost.XGBClassifier else {"verbose": -1}
    table.to_csv("t.csv", index=False)
    study = Study("t.csv", model=kind(n_estimators=10, **options).fit(X, table.label))
    assert study.xgboost().result.score.value > 0.9
    row = study.shap().row(int(np.argmax(table.kind == "red")))
    assert row.index[0] == "kind" and row["shap"].iloc[0] > 0


def one_hot(unknown):
    encode = make_column_transformer((OneHotEncoder(handle_unknown=unknown), ["code"]), remainder="passthrough")
    return make_pipeline(encode, LinearRegression())


WITH_LEVELS = {
    "xgboost": lambda: xgboost.XGBRegressor(n_estimators=5, enable_categorical=True),
    "lightgbm": lambda: lightgbm.LGBMRegressor(n_estimators=5, verbose=-1),
    "catboost": lambda: catboost.CatBoostRegressor(20, cat_features=["code"], verbose=0, allow_writing_files=False),
    "histogram": lambda: HistGradientBoostingRegressor(max_iter=5),
    "strict": lambda: one_hot("error"),
    "lenient": lambda: one_hot("ignore"),
}


@pytest.mark.parametrize("library", WITH_LEVELS)
@pytest.mark.parametrize(
    "levels", [["01", "02", "03"], ["NA", "EU", "None"], ["1.10", "1.1", "2"], ["1", "2", "3"], [1, 2, 3]], ids=str
)
def test_a_model_gets_a_files_levels_as_it_knows_them(library, levels):
    X = TABLE[["a"]].assign(code=pd.Categorical(levels * 100), count=TABLE["b b"].round().astype(int))
    table = X.assign(label=TABLE.label + [0, 9, 4] * 100)
    model = WITH_LEVELS[library]().fit(X, table.label)
    table.to_csv("t.csv", index=False)
    assert Study("t.csv", model=model).xgboost().result.score.value == pytest.approx(model.score(X, table.label), 1e-4)


@pytest.mark.parametrize("as_labels", [False, True])
def test_a_model_gets_codes_or_their_labels_as_it_was_fitted(as_labels):
    table = TABLE[["a", "label"]].assign(code=[1.0, 2, 3] * 100, label=TABLE.label + [0, 9, 4] * 100)
    pyreadstat.write_sav(table, "t.sav", variable_value_labels={"code": {1: "z", 2: "x", 3: "y"}})
    X = pyreadstat.read_sav("t.sav", apply_value_formats=as_labels)[0][["a", "code"]]
    for library in ("xgboost", "lightgbm", "lenient"):
        model = WITH_LEVELS[library]().fit(X, table.label)
        found = Study("t.sav", model=model).xgboost().result.score.value
        assert found == pytest.approx(model.score(X, table.label), 1e-4), library


@pytest.mark.parametrize("has_offset", [False, True])
def test_predictions_of_the_wrong_size_are_caught(has_offset):
    random, table = np.random.default_rng(0), small_table(2000)
    years = random.uniform(0.05, 1, 2000)
    table["label"] = random.poisson(years * np.exp(table.a / 2))
    model = lightgbm.LGBMRegressor(objective="poisson", n_estimators=30, verbose=-1)
    model.fit(table[["a", "b"]], table.label, init_score=np.log(years) if has_offset else None)
    assert ("offset" in repr(Study(table, model=model).xgboost())) == has_offset


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(Selector(), FunctionTransformer(lambda X: X[:, :1].astype(float)), LinearRegression()),
        HistGradientBoostingRegressor(max_iter=2),
    ],
    ids=["own code", "categories"],
)
def test_any_model_object_can_be_handed_to_the_notebooks(model, tmp_path):
    X = TABLE[["a", "kind"]].astype({"kind": "category"})
    content, suffix = saved_model(model.fit(X, TABLE.label))
    (path := tmp_path / f"model{suffix}").write_bytes(content)
    np.testing.assert_array_equal(load_model(path).predict(X), model.predict(X))


def test_an_object_file_of_another_program_is_not_opened(tmp_path):
    (tmp_path / "model.object").write_bytes(pickle.dumps(LinearRegression().fit(TABLE[INPUTS], TABLE.label)))
    with pytest.raises(InputError, match="only the program that gave it"):
        Study(TABLE, model="model.object")


def test_a_pipelines_dummies_are_one_feature_and_its_classes_are_matched():
    table = with_task(TABLE, "binary")
    encode = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    X = table.drop(columns="label")
    model = make_pipeline(encode, RandomForestClassifier(10, random_state=0)).fit(X, table.label)
    skops.io.dump(model, "model.skops")
    study = Study(table, model="model.skops", positive="no")
    np.testing.assert_allclose(study.xgboost().table.at["kind", "xgb"], model[-1].feature_importances_[:3].sum())
    moves = study.shap().values().sum(axis=1) - model.predict_proba(X)[:, 0]
    assert np.ptp(moves) < 1e-5
    assert "has not seen these rows" in repr(study.xgboost()) and "models of their own" in repr(study.xgboost())


def test_a_model_that_mixes_features_gets_estimated_values():
    model = make_pipeline(PCA(), LinearRegression()).fit(TABLE[INPUTS], TABLE.label)
    ours, slopes = importances(model).loc[INPUTS], LinearRegression().fit(TABLE[INPUTS], TABLE.label).coef_
    assert "xgb" not in ours
    np.testing.assert_allclose(
        ours["shap"], np.abs(slopes) * (TABLE[INPUTS] - TABLE[INPUTS].mean()).abs().mean(), rtol=0.1
    )


@pytest.mark.parametrize(
    ("task", "codes", "keys"),
    [
        ("binary", {"no": 0, "yes": 1}, {}),
        ("binary", {"no": 1, "yes": 0}, {"positive": "no"}),
        ("multiclass", {"low": 0, "middle": 1, "high": 2}, {}),
        ("multiclass", {"high": 0, "low": 1, "middle": 2}, {}),
        ("multiclass", {"low": 0, "middle": 0, "high": 1}, {"positive": "high"}),
    ],
)
def test_classes_that_a_model_knows_as_codes_are_matched_in_any_order(task, codes, keys):
    table = with_task(TABLE, task)
    y = table.label.map(codes)
    model = xgboost.XGBClassifier(n_estimators=5, max_depth=2).fit(table[INPUTS], y)
    renamed = {"no": "bad", "yes": "good"}
    study = Study(table.replace(renamed), model=model, **{key: renamed.get(name, name) for key, name in keys.items()})
    assert study.xgboost().result.score.loss == pytest.approx(log_loss(y, model.predict_proba(table[INPUTS])), 1e-4)


@pytest.mark.parametrize("count", [2, 3, 10])
def test_a_useless_models_codes_stay_in_sorted_order(count):
    random, classes = np.random.default_rng(0), list("abcdefghij"[:count])
    target = Target("label", "multiclass", classes, codes=classes)
    found = [
        class_columns(None, target, random.dirichlet(np.ones(count), 300), random.integers(0, count, 300))
        for _ in range(50)
    ]
    assert found == [(list(range(count)), False)] * 50


@pytest.mark.parametrize(
    ("size", "fitted_on", "scale"),
    [
        (1000, np.log, "unknown"),
        (0.001, lambda y: (y - y.mean()) / y.std(), "unknown"),
        (1000, lambda y: y + 3 * y.std(), "target"),  # the target has drifted since
        (1000, lambda y: y.mean() + (y - y.mean()) / 10, "target"),  # a model that is shrunk
        (1000, lambda y: y[::-1], "target"),  # and one that is useless
    ],
)
def test_a_model_of_a_transformed_target_is_not_in_the_targets_units(size, fitted_on, scale):
    y = size * np.exp(TABLE.label.to_numpy() / 4)
    model = xgboost.XGBRegressor(n_estimators=10, max_depth=2).fit(TABLE[INPUTS], fitted_on(y))
    study = Study(TABLE.assign(label=y), model=model)
    assert study.shap().result.unit == scale
    assert ("transformed" in study.xgboost().answer().text) == (scale == "unknown")


def test_a_model_without_names_takes_the_order_of_features():
    model = LinearRegression().fit(X := TABLE[INPUTS].to_numpy(), TABLE.label)
    result = Study(TABLE, model=model, features=INPUTS).xgboost().result
    assert result.score.value == pytest.approx(model.score(X, TABLE.label)) and result.table["xgb"].idxmax() == "a"


def test_keys_that_would_change_the_models_inputs_are_refused():
    table = TABLE.assign(day=TABLE.index // 20)
    model = LinearRegression().fit(table[["a", "day"]], table.label)
    with pytest.raises(InputError, match="fitted with “day”, which is the `time`"):
        Study(table, model=model, time="day")
    study = Study(table.assign(period=table.day), model=model, time="period")
    with pytest.raises(InputError, match="`relative` changes"):
        study.with_params(relative="rank")


def test_a_model_object_reaches_the_notebooks(tmp_path):
    short_workspace(tmp_path)
    model = make_pipeline(FunctionTransformer(lambda X: X * 2), LinearRegression()).fit(TABLE[INPUTS], TABLE.label)
    folder = featrank.run(TABLE, model=model, methods=METHODS)
    np.testing.assert_allclose(ranking_of(folder)["shap"], importances(model)["shap"])


def test_mismatches_are_clear_errors(tmp_path):
    model = LinearRegression().fit(TABLE[INPUTS], TABLE.label)
    (tmp_path / "model.bin").write_bytes(pickle.dumps(model))
    skops.io.dump(make_pipeline(FunctionTransformer(small_table)), "code.skops")
    (tmp_path / "junk.json").write_text("{}")
    for table, given, message in [
        (TABLE.rename(columns={"b b": "bb"}), model, "“b b”. Did you mean “bb”"),
        (with_task(TABLE, "binary"), model, "is a regressor"),
        (TABLE, LinearRegression(), "not fitted"),
        (TABLE, LinearRegression().fit(TABLE[INPUTS].to_numpy(), TABLE.label), "3 inputs and no names"),
        (TABLE, "model.bin", "is a pickle.*skops.io.dump"),
        (TABLE, "code.skops", "does not load"),
        (TABLE, "junk.json", "not a model"),
    ]:
        with pytest.raises(InputError, match=message):
            Study(table, model=given)
