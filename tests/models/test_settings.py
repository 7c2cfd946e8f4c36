"""Settings either work in every stage, or are refused before any."""

import numpy as np
import pytest
import xgboost

from featrank import InputError, Study
from tests.support import small_table, with_task

TABLE = small_table(150)
COUNTS = TABLE.assign(label=np.exp(TABLE.label / 3).round(2))
FEW = {"n_estimators": 5}


@pytest.mark.parametrize(
    ("table", "keys", "kind"),
    [
        (TABLE, {"xgboost_params": {"tree_method": "exact"}}, "exact_with_categories"),
        (with_task(TABLE, "multiclass"), {"xgboost_params": {"multi_strategy": "multi_output_tree"}}, "vector_leaves"),
        (TABLE, {"xgboost_params": {"objective": "count:poisson"}}, "xgboost_refuses"),
        (TABLE, {"xgboost_params": {"n_estimators": 0}}, "whole_number"),
        (
            TABLE,
            {"xgboost_params": {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.9]}},
            "several_quantiles",
        ),
        (TABLE, {"forest_params": {"criterion": "poisson"}}, "sklearn_refuses"),
        (TABLE, {"forest_params": {"n_estimators": None}}, "sklearn_refuses"),
        (with_task(TABLE, "binary"), {"forest_params": {"class_weight": {"yes": 0}}}, "class_weight"),
    ],
)
def test_refused_at_once(table, keys, kind):
    with pytest.raises(InputError) as refusal:
        Study(table, **keys)
    assert refusal.value.kind == f"settings.{kind}"


@pytest.mark.parametrize(
    ("table", "method", "settings"),
    [
        (with_task(TABLE, "binary"), "permutation", FEW | {"class_weight": {"yes": 3, "no": 1}}),
        (COUNTS, "permutation", FEW | {"criterion": "poisson"}),
        (TABLE.drop(columns="kind"), "shap", FEW | {"tree_method": "exact"}),
        (TABLE, "shap", {"n_estimators": None, "max_depth": 1}),
        (TABLE, "shap", FEW | {"booster": "dart", "rate_drop": 0.5}),
    ],
)
def test_accepted_and_right(table, method, settings):
    study = Study(table, **{"xgboost_params" if method == "shap" else "forest_params": settings})
    assert study.method(method).table.index[0] == "a"


@pytest.mark.parametrize("objective", ["count:poisson", "reg:gamma", "reg:tweedie"])
def test_a_log_link_is_named_and_its_values_add_up_to_the_logarithm(objective):
    table, settings = COUNTS.drop(columns="kind"), FEW | {"objective": objective, "max_depth": 3, "learning_rate": 0.3}
    X, view = table.drop(columns="label"), Study(table, xgboost_params=settings).shap()
    predicted = xgboost.XGBRegressor(**settings).fit(X, table.label).predict(X)
    assert view.result.unit == "log" and np.ptp(view.values().sum(axis=1) - np.log(predicted)) < 1e-5


def test_base_score_is_in_the_targets_own_units():
    table = TABLE.assign(label=5e-4 + 1e-5 * TABLE.label)
    study = Study(table, xgboost_params={"n_estimators": 1, "learning_rate": 0, "base_score": 4e-4})
    np.testing.assert_allclose(study.predictions()["predicted"], 4e-4, rtol=1e-5)
