"""What the XGBoost page says, and the reference model that the SHAP page's checks share."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor

from tests.claims import Case, checks, scene, shared
from tests.claims.method import TASKS, is_numeric_target, is_plain
from tests.support import small_table, with_task

FEW_ROUNDS = {"n_estimators": 12, "learning_rate": 0.3, "max_depth": 3}


@shared
def reference_booster(case):
    """A booster, its rows, and what its output is multiplied by.

    A table of plain numbers is fitted anew by XGBoost alone. Any other keeps the study's booster.
    """
    data, booster, settings = case.study._context.data, case.study.booster(), case.params.xgboost_params
    scale, X = float(booster.attr("scale")), case.table[data.names]
    is_numbers = all(dtype.kind in "if" for dtype in X.dtypes) and not any(each.levels for each in data.features)
    if is_plain(case) and is_numbers and scale == 1 and "early_stopping_rounds" not in settings:
        kind = xgboost.XGBRegressor if is_numeric_target(case) else xgboost.XGBClassifier
        y = case.y if is_numeric_target(case) else case.y.astype(str).map(data.target.classes.index)
        return kind(**settings, n_jobs=1).fit(X.to_numpy(), y).get_booster(), xgboost.DMatrix(X.to_numpy()), 1
    rows = xgboost.DMatrix(case.study.matrix().to_numpy(), feature_types=booster.feature_types, enable_categorical=True)
    return booster, rows, scale


def measure(case, kind):
    scores, names = reference_booster(case)[0].get_score(importance_type=kind), case.study._context.data.names
    return pd.Series([scores.get(f"f{place}", 0) for place in range(len(names))], names)


def are_leaders(leaders, values, within=1e-4):
    expected = values[values > 0].nlargest(3)
    assert [leader["value"] for leader in leaders] == pytest.approx(list(expected), rel=within)
    assert [values[leader["name"]] for leader in leaders] == pytest.approx(list(expected), rel=within)


@checks("xgboost.leaders")
def _(case, leaders):
    gain = measure(case, "gain")
    are_leaders(leaders, gain / (gain.sum() or 1))


@checks("xgboost.fitted")
def _(case, rows, rounds, set_aside):
    assert rows + set_aside == len(case.table) and rounds == reference_booster(case)[0].num_boosted_rounds()
    assert bool(set_aside) == ("early_stopping_rounds" in case.params.xgboost_params)


@checks("xgboost.rescaled")
def _(case, target, mean, deviation):
    if not case.params.relative:
        assert [mean, deviation] == pytest.approx([case.table[target].mean(), case.table[target].std(ddof=0)])
    assert not 0.01 <= deviation <= 1e12 or abs(mean) >= 1e4 * deviation


@checks("xgboost.own_leaders")
def _(case, measure, leaders):
    model = case.params.model
    X = case.table[model.feature_names_in_]
    is_linear = measure.kind == "xgboost.coefficients"
    sizes = np.abs(np.atleast_2d(model.coef_)).mean(axis=0) * X.std() if is_linear else model.feature_importances_
    are_leaders(leaders, pd.Series(sizes / sizes.sum(), X.columns))


@checks("xgboost.shuffled_leaders")
def _(case, leaders):
    X = case.table[case.params.model.feature_names_in_]
    rises = permutation_importance(case.params.model, X, case.y, scoring="neg_mean_squared_error", random_state=0)
    are_leaders(leaders, pd.Series(rises.importances_mean, X.columns), within=0.3)


@checks("xgboost.codes")
def _(case, classes):
    model = case.params.model
    commonest = pd.crosstab(model.predict(case.table[model.feature_names_in_]), case.y.to_numpy()).idxmax(axis=1)
    assert classes == commonest.tolist()


@checks("xgboost.wrong_size")
def _(case, predicted, observed):
    model = case.params.model
    means = [model.predict(case.table[model.feature_names_in_]).mean(), case.y.mean()]
    assert [predicted, observed] == pytest.approx(means, rel=1e-4) and abs(predicted / observed - 1) > 0.1


@checks("xgboost.few_splits")
def _(case, names, share, leading):
    splits, gain = measure(case, "weight"), measure(case, "gain")
    sound = (splits >= share * splits.sum()) | (measure(case, "total_gain").rank(ascending=False) <= leading)
    assert names == [name for name in gain[gain > 0].nlargest(leading).index if not sound[name]]


def _told(table, **keys):
    case = Case.of(table, target="label", **keys)
    case.study.xgboost().answer() + case.study.xgboost().cautions()
    return case


@scene
def a_rare_flag(seed):
    table = small_table(seed=seed).join(small_table(seed=seed + 100).add_suffix(" too")).select_dtypes("number")
    flag = np.arange(len(table)) < 4
    table = table.assign(**{"No. of refunds": 1.0 * flag}, label=table.drop(columns="label").sum(axis=1) + 9 * flag)
    return _told(with_task(table, TASKS[seed % 3]), xgboost_params=FEW_ROUNDS | {"max_depth": 5})


@scene
def tiny_returns_and_early_stopping(seed):
    table = small_table(seed=seed)
    return _told(table.assign(label=table["label"] * 1e-5), xgboost_params=FEW_ROUNDS | {"early_stopping_rounds": 2})


@scene
def classes_coded_by_a_mapping(seed):
    table = with_task(small_table(seed=seed), "multiclass")
    codes = table["label"].map({"low": 0, "middle": 1, "high": 2})
    return _told(table, model=LogisticRegression().fit(table[["a", "b"]], codes))


@scene
def counts_that_were_fitted_with_an_exposure(seed):
    random, table = np.random.default_rng(seed), small_table(1000, seed)
    years = random.uniform(0.05, 1, 1000)
    table["label"] = random.poisson(2 * years * np.exp(table.a / 2))
    model = xgboost.XGBRegressor(objective="count:poisson", max_delta_step=2, **FEW_ROUNDS)
    return _told(table, model=model.fit(table[["a", "b"]], table["label"], base_margin=np.log(years)))


def _own(model, seed):
    table = small_table(seed=seed)
    return _told(table, model=model.fit(table[["a", "b"]], table["label"]))


scene(lambda seed: _own(LinearRegression(), seed))
scene(lambda seed: _own(KNeighborsRegressor(), seed))
