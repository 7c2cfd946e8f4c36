from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

from tests.claims import Case, checks, scene, shared
from tests.claims.method import is_plain, numbers_of
from tests.claims.xgboost import FEW_ROUNDS, are_leaders, reference_booster
from tests.support import small_table, with_task


@shared
def contributions(case):
    """XGBoost's own values as (rows, outputs, features), their sums with the base, and its predictions."""
    booster, rows, scale = reference_booster(case)
    values = booster.predict(rows, pred_contribs=True, strict_shape=True)
    return values[:, :, :-1] * scale, values.sum(axis=2), booster.predict(rows, strict_shape=True)


def are_all_of_the_library(case):
    return case.params.model is None and not case.params.weight and len(case.table) <= case.params.shap_rows


@checks("shap.leaders")
def _(case, leaders):
    if are_all_of_the_library(case):
        means = np.abs(contributions(case)[0]).mean(axis=(0, 1))
        are_leaders(leaders, pd.Series(means, case.study._context.data.names), within=1e-3)


@checks("shap.rows")
def _(case, rows, total, plotted):
    assert len(case.study.shap().values()) == rows
    assert len(case.study.shap()._plotted.rows) == plotted <= rows <= min(total, case.params.shap_rows)
    assert total == len(case.table)


def _add_up(case, label, output):
    values, ours = contributions(case)[0][:, output], case.study.shap().values(label)
    np.testing.assert_allclose(ours, values[ours.index], atol=1e-4 * np.abs(values).max())


@checks("shap.of_number")
def _(case, scale, target):
    _add_up(case, None, 0)
    _, sums, predicted = contributions(case)
    linked = {"target": sums, "log": np.exp(sums.clip(max=50)), "logit": expit(sums)}[scale]
    np.testing.assert_allclose(linked, predicted, rtol=1e-3, atol=1e-4 * np.abs(predicted).max())


@checks("shap.of_class")
def _(case, scale, target, label):
    _add_up(case, None, 0)
    _, sums, predicted = contributions(case)
    assert scale == "log-odds" and expit(sums) == pytest.approx(predicted, abs=1e-4)
    within = (case.table[target].astype(str) == label).to_numpy()
    assert sums[within].mean() >= sums[~within].mean()


@checks("shap.of_classes")
def _(case, scale, target, classes, label):
    values, sums, predicted = contributions(case)
    assert scale == "log-odds" and softmax(sums, axis=1) == pytest.approx(predicted, abs=1e-4)
    assert classes == case.table[target].nunique()
    output = sums[(case.table[target].astype(str) == label).to_numpy()].mean(axis=0).argmax()
    _add_up(case, None, output)
    assert output == np.abs(values).sum(axis=(0, 2)).argmax() or not are_all_of_the_library(case)


@checks("shap.alike")
def _(case, pairs, limit):
    for pair in pairs if is_plain(case) else ():
        assert abs(numbers_of(case)[[pair["first"], pair["second"]]].corr("spearman").iloc[0, 1]) > limit


@checks("shap.unalike")
def _(case, names, limit):
    measured = [each.name for each in case.study._context.data.features if each.name in names and not each.levels]
    alike = case.table[measured].select_dtypes("number").corr("spearman").abs()
    assert not any(alike.at[a, b] > limit for a, b in combinations(alike, 2)) or not is_plain(case)


def _told(table, **settings):
    case = Case.of(table, target="label", xgboost_params=FEW_ROUNDS | settings)
    case.study.shap().answer() + case.study.shap().cautions()
    return case


@scene
def a_number_and_a_near_copy(seed):
    table = small_table(seed=seed).drop(columns="kind")
    table = table.assign(**{"No. of refunds": table["d"] / 4 - table["a"]}, label=np.exp(table["label"] / 3))
    return _told(table, objective=["reg:squarederror", "reg:gamma"][seed % 2])


scene(lambda seed: _told(with_task(small_table(seed=seed), "binary")))
scene(lambda seed: _told(with_task(small_table(seed=seed).drop(columns="kind"), "multiclass")))
