"""The user's own model."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
import shap
import skops.io
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import featrank
from featrank import InputError, Study
from tests.support import ranking_of, small_table, with_task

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


def test_a_model_object_reaches_the_notebooks():
    model = xgboost.XGBRegressor(n_estimators=5).fit(TABLE[INPUTS], TABLE.label)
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
