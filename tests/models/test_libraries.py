"""Libraries × objectives × kinds of column, against each library's own output on the user's own table."""

import pickle

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from scipy.special import expit, softmax
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import featrank
from featrank import Study
from featrank.models.content import model_hash

ROWS = 120
RANDOM = np.random.default_rng(0)
CODES, X1, NOISE = RANDOM.integers(0, 4, ROWS), RANDOM.normal(size=ROWS), RANDOM.normal(size=ROWS)
SCORE = np.array([-1, 1, -0.5, 0.5])[CODES] + 0.5 * X1 + 0.2 * NOISE
TARGETS = {
    "number": np.exp(SCORE),
    "two": (SCORE > 0).astype(int),
    "three": np.digitize(SCORE, [-0.5, 0.5]),
}


def category(*levels):
    return pd.Categorical.from_codes(CODES, levels)


COLUMNS = {
    "numbers with gaps": np.where(CODES == 1, np.nan, CODES),
    "untidy levels": category("NA", " Private", "01", "Private"),
    "Chinese levels": category("深圳", "Zürich", "北京", "Bern"),
    "integer levels": category(40, 10, 30, 20),
}


def squared_error(y, predicted):
    return predicted - y, np.ones(len(y))


def of_xgboost(objective, X, y):
    kind = xgboost.XGBClassifier if y.dtype == int else xgboost.XGBRegressor
    model = kind(objective=objective, n_estimators=4, max_depth=3, enable_categorical=True, n_jobs=1).fit(X, y)
    booster, rows = model.get_booster(), xgboost.DMatrix(X, enable_categorical=True)
    return model, booster.predict(rows, output_margin=True), booster.predict(rows, pred_contribs=True)


def of_lightgbm(objective, X, y):
    kind = lightgbm.LGBMClassifier if y.dtype == int else lightgbm.LGBMRegressor
    small = {"min_child_samples": 5, "min_data_per_group": 5, "cat_smooth": 0, "verbose": -1, "n_jobs": 1}
    model = kind(objective=objective, n_estimators=4, **small).fit(X, y)
    return model, model.booster_.predict(X, raw_score=True), model.booster_.predict(X, pred_contrib=True)


def of_catboost(objective, X, y):
    kind = catboost.CatBoostClassifier if y.dtype == int else catboost.CatBoostRegressor
    rows = catboost.Pool(X, y, cat_features=list(X.select_dtypes("category")))
    quiet = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
    model = kind(loss_function=objective, iterations=4, depth=3, learning_rate=0.2, **quiet).fit(rows)
    return model, model.predict(rows, "RawFormulaVal"), model.get_feature_importance(rows, type="ShapValues")


def encoder():
    dummies = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer((dummies, make_column_selector(dtype_include="category")), remainder="passthrough")


def of_sklearn(objective, X, y):
    if y.dtype == int:
        model = make_pipeline(encoder(), HistGradientBoostingClassifier(max_iter=4)).fit(X, y)
        return model, model.decision_function(X), None
    model = make_pipeline(encoder(), HistGradientBoostingRegressor(loss=objective, max_iter=4)).fit(X, y)
    return model, model.predict(X) if objective == "squared_error" else np.log(model.predict(X)), None


def of_imblearn(objective, X, y):
    forest = RandomForestClassifier(3, criterion=objective, max_depth=3, random_state=0)
    model = make_sampling_pipeline(encoder(), RandomUnderSampler(random_state=0), forest).fit(X, y)
    return model, model.predict_proba(X)[:, 1] if y.max() == 1 else model.predict_proba(X), None


MODELS = [
    (of_xgboost, "reg:squarederror", "number", "target"),
    (of_xgboost, "count:poisson", "number", "log"),
    (of_xgboost, "reg:gamma", "number", "log"),
    (of_xgboost, "reg:tweedie", "number", "log"),
    (of_xgboost, squared_error, "number", "unknown"),
    (of_xgboost, "binary:logistic", "two", "log-odds"),
    (of_xgboost, "binary:logitraw", "two", "log-odds"),
    (of_xgboost, "multi:softmax", "three", "log-odds"),
    (of_lightgbm, "regression", "number", "target"),
    (of_lightgbm, "tweedie", "number", "log"),
    (of_lightgbm, squared_error, "number", "unknown"),
    (of_lightgbm, "binary", "two", "log-odds"),
    (of_lightgbm, "multiclass", "three", "log-odds"),
    (of_catboost, "RMSE", "number", "target"),
    (of_catboost, "Poisson", "number", "log"),
    (of_catboost, "Logloss", "two", "log-odds"),
    (of_catboost, "MultiClass", "three", "log-odds"),
    (of_sklearn, "squared_error", "number", "target"),
    (of_sklearn, "gamma", "number", "log"),
    (of_sklearn, "log_loss", "two", "log-odds"),
    (of_sklearn, "log_loss", "three", "log-odds"),
    (of_imblearn, "gini", "two", "probability"),
    (of_imblearn, "gini", "three", "probability"),
]


def loss_of(margins, y, scale):
    if y.dtype != int:
        return mean_squared_error(y, np.exp(margins) if scale == "log" else margins)
    if scale == "probability":
        return None  # a forest's sure mistakes cost what the clipping says
    return log_loss(y, expit(margins) if margins.ndim == 1 else softmax(margins.astype(float), axis=1))


def study_of(model, X, y):
    return Study(X.assign(y=y), target="y", model=model, task="multiclass" if y.max() == 2 else None)


@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize(("fit", "objective", "target", "scale"), MODELS)
def test_values_scale_and_loss_are_the_librarys_own(fit, objective, target, scale, column):
    X, y = pd.DataFrame({"x": X1, "城市": COLUMNS[column]}), TARGETS[target]
    model, margins, contributions = fit(objective, X, y)
    view = study_of(model, X, y).shap()
    assert view.result.unit == scale and view.result.engine.kind != "shap.estimated"
    ours = np.stack([view.values(label) for label in (["0", "1", "2"] if target == "three" else [None])], axis=1)
    assert np.ptp(ours[:, :, 1]) > 0, "the model makes no use of the column"
    assert np.ptp(ours.sum(axis=2) - margins.reshape(ROWS, -1), axis=0).max() < 1e-5
    if contributions is not None:
        np.testing.assert_allclose(ours, contributions.reshape(ROWS, -1, 3)[:, :, :2], atol=1e-5)
        np.testing.assert_allclose(np.atleast_3d(featrank.tree_shap(model, X)), ours.transpose(0, 2, 1), atol=1e-5)
    if loss := loss_of(margins, y, scale):
        assert view.result.score.loss == pytest.approx(loss, rel=1e-4)


@pytest.mark.parametrize("column", ["Chinese levels", "integer levels"])
@pytest.mark.parametrize(
    ("fit", "objective"), [(of_xgboost, "count:poisson"), (of_lightgbm, "poisson"), (of_catboost, "Poisson")]
)
def test_a_models_file_reads_a_csv_as_the_model_read_the_frame(fit, objective, column):
    X = pd.DataFrame({"x": X1, "城市": pd.Categorical(np.asarray(COLUMNS[column]))})
    model, _, contributions = fit(objective, X, TARGETS["number"])
    getattr(model, "booster_", model).save_model("model.json" if fit is of_xgboost else "model")
    X.assign(y=TARGETS["number"]).to_csv("table.csv", index=False)
    view = Study("table.csv", target="y", model="model.json" if fit is of_xgboost else "model").shap()
    assert view.result.unit == "log"
    np.testing.assert_allclose(view.values(), contributions[:, :2], atol=1e-5)


class Clipped(xgboost.XGBRegressor):
    """Its trees alone do not give its predictions."""

    def predict(self, X):
        return super().predict(X).clip(0)


@pytest.mark.parametrize(
    "model",
    [
        HistGradientBoostingRegressor(categorical_features=["shop"], max_iter=30, learning_rate=0.3, max_depth=2),
        lightgbm.LGBMRegressor(linear_tree=True, n_estimators=10, learning_rate=0.5, min_child_samples=5, verbose=-1),
        Clipped(n_estimators=10, n_jobs=1),
    ],
    ids=lambda model: type(model).__name__,
)
def test_where_exact_values_would_not_add_up_they_are_estimated_and_the_page_says_so(model):
    X = pd.DataFrame({"x": X1, "shop": CODES})
    view = Study(X.assign(y=SCORE), target="y", model=model.fit(X, SCORE), shap_rows=40).shap()
    values = view.values()
    assert np.ptp(values.sum(axis=1) - model.predict(X)[values.index]) < 1e-5
    assert values["shop"].abs().mean() > values["x"].abs().mean() > 0.1
    assert "They are estimates" in view.answer().text


def test_the_guard_drops_an_explainer_that_is_wrong_only_on_a_rare_level(monkeypatch):
    X = pd.DataFrame({"x": np.tile(X1, 40), "town": pd.Categorical(np.where(np.arange(40 * ROWS) == 777, "a", "b"))})
    model = xgboost.XGBRegressor(n_estimators=3, enable_categorical=True, n_jobs=1).fit(X, 50.0 * (X.town == "a") + X.x)
    right = featrank.tree_shap(model, X)
    monkeypatch.setattr(
        "featrank.models.libraries.xgboost.XGBoost.encoded", lambda _, X: np.c_[X.x, np.ones(len(X))].astype("f4")
    )
    assert right[777, 1] > 10
    np.testing.assert_allclose(featrank.tree_shap(model, X), right, atol=1e-4)


def test_numbers_that_pandas_leaves_as_text_reach_the_model_as_numbers():
    X = pd.DataFrame({"x": X1, "charges": np.where(CODES == 1, np.nan, (100 * SCORE).round())})
    model, margins, _ = of_xgboost("reg:squarederror", X, SCORE)
    table = X.assign(charges=[" " if np.isnan(value) else f"{value:g}" for value in X.charges], y=SCORE)
    loss = Study(table, target="y", model=model).shap().result.score.loss
    assert loss == pytest.approx(mean_squared_error(SCORE, margins), rel=1e-5)


@pytest.mark.parametrize(
    ("fit", "objective"),
    [(of_xgboost, "binary:logistic"), (of_lightgbm, "binary"), (of_catboost, "Logloss"), (of_imblearn, "gini")],
)
def test_a_models_hash_follows_what_it_learned(fit, objective):
    X, y = pd.DataFrame({"x": X1, "城市": COLUMNS["Chinese levels"]}), TARGETS["two"]
    model = fit(objective, X, y)[0]
    before = model_hash(model)
    study_of(model, X, y).shap()
    assert before == model_hash(model) == model_hash(pickle.loads(pickle.dumps(model)))
    assert before == model_hash(fit(objective, X, y)[0]) != model_hash(fit(objective, X, 1 - y)[0])
