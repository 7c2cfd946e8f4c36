"""What several methods' pages say of a model and of leaks, and the references that their checks share."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy, mannwhitneyu, t
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from tests.claims import Case, checks, scene, shared, verify
from tests.support import small_table, with_task

FEW_TREES = {"forest_params": {"n_estimators": 30}}
TASKS = ["regression", "binary", "multiclass"]


def is_numeric_target(case):
    return case.study._context.data.target.task == "regression"


def is_plain(case):
    """Whether every row counts once, and as the table holds it."""
    params = case.params
    return not (params.weight or params.relative) and len(case.table) <= params.sample_rows


def numbers_of(case, without=()):
    return _numbers(case).drop(columns=list(without), errors="ignore") if len(without) else _numbers(case)


@shared
def _numbers(case):
    """The features of the raw table, with each category as its rank by frequency. Pooled levels share the last."""
    columns = {}
    for feature in case.study._context.data.features:
        column = case.table[feature.name]
        if column.dtype.kind == "M":
            column = (column - column.min()).dt.days
        elif not pd.api.types.is_numeric_dtype(column):
            ranks = {level: rank for rank, level in enumerate(column.value_counts().index)}
            column = column.astype(object).map(ranks).clip(upper=len(feature.levels) - 1 if feature.levels else None)
        columns[feature.name] = column
    return pd.DataFrame(columns).astype(float)


def reference_forest(case, without=()):
    return _forest(case, frozenset(without))


@shared
def _forest(case, without, **options):
    kind = RandomForestRegressor if is_numeric_target(case) else RandomForestClassifier
    settings = {"random_state": case.params.seed} | case.params.forest_params | {"oob_score": True} | options
    return kind(**settings).fit(numbers_of(case, without).to_numpy(), case.y)


def _agrees_with_a_forest(case, score, without, within):
    def value_of(forest):
        if score["metric"] == "ROC AUC":
            return roc_auc_score(case.y == forest.classes_[1], forest.oob_decision_function_[:, 1])
        if score["metric"] == "mean ROC AUC":
            return roc_auc_score(case.y, forest.oob_decision_function_, multi_class="ovr", average="weighted")
        return forest.oob_score_

    value, slack = value_of(reference_forest(case, without)), within + 1 / np.sqrt(len(case.table))
    if within and score["value"] > value + slack:
        # Where one feature dominates, a forest that often may not split on it falls far behind boosted trees.
        value = value_of(_forest(case, frozenset(without), max_features=1.0))
    # A score on few rows is itself uncertain.
    assert score["value"] == pytest.approx(value, abs=slack)


@checks("method.sample")
def _(case, rows, total):
    assert rows < total == len(case.table)


@checks("method.predicts")
def _(case, **values):
    assert values["loss"] < values["baseline_loss"]
    _scored(case, **values)


@checks("method.only_orders")
def _(case, **values):
    assert values["score"]["metric"] == "ROC AUC" and values["score"]["value"] > 0.5
    if (model := case.params.model) is not None:
        chances = model.predict_proba(case.table[model.feature_names_in_])[:, 1]
        is_second = case.y == model.classes_[1]
        assert mannwhitneyu(chances[is_second], chances[~is_second], alternative="greater").pvalue < 0.01
    _scored(case, **values)


@checks("method.guesses")
def _scored(case, model, score, rows, scored_on, loss_name, loss, baseline_loss):
    assert rows <= len(case.table)
    if score["metric"] == "R²":
        assert score["value"] == pytest.approx(1 - loss / baseline_loss, abs=1e-6)
    if is_plain(case) and rows == len(case.table) and scored_on in ("unseen rows", "out-of-bag rows"):
        spread = case.y.var(ddof=0) if loss_name == "squared error" else entropy(case.y.value_counts())
        assert baseline_loss == pytest.approx(spread, rel=0.1)
        if model.kind == "method.forest":
            _agrees_with_a_forest(case, score, (), within=0)


@checks("method.ranks")
def _(case, model, score, rows, scored_on):
    ranks = numbers_of(case).assign(_target=case.y).groupby(case.table[case.params.time]).rank()
    ics = ranks.groupby(case.table[case.params.time]).corr()["_target"].unstack().drop(columns="_target")
    assert (ics.mean().abs() > 2 * ics.sem()).any(), "no feature ranks the rows"
    assert score["value"] > 1.96 * score["error"] and rows < len(case.table)


@checks("method.does_not_rank")
def _(case, model, score, rows, scored_on):
    periods = case.table[case.params.time].nunique() * rows / len(case.table)
    assert not score["value"] > t.ppf(0.975, max(1, periods / 10)) * score["error"]


@checks("method.untested")
def _(case, model, score, rows, scored_on):
    rare = np.inf if is_numeric_target(case) else len(case.y) - case.y.value_counts().max()
    assert rare * rows / len(case.y) < 10 or score["value"] <= score["baseline"] + 0.01


@checks("method.leaks")
def _(case, names):
    reasons = case.study._context.leaks.reasons
    assert names == list(reasons)
    verify(case, reasons.values())


@checks("method.without_leaks")
def _(case, names, score, rows, scored_on):
    if is_plain(case) and scored_on == "unseen rows" and len(numbers_of(case, names).columns):
        # Boosted trees and a forest differ a little. A leak that stayed in would differ far more.
        _agrees_with_a_forest(case, score, names, within=0.1)


@scene
def a_leak(seed):
    table = with_task(small_table(seed=seed), "binary").drop(columns="a")
    table["No. of refunds"] = (table["label"] == "yes") * 1.0
    case = Case.of(table, target="label", seed=seed, **FEW_TREES)
    assert "“No. of refunds” is suspected" in case.study.impurity().answer().text
    return case


@scene
def a_sample_of_noise(seed):
    table = small_table(seed=seed).assign(label=small_table(seed=seed + 100)["label"])
    case = Case.of(table, target="label", seed=seed, sample_rows=200, **FEW_TREES)
    assert "does not clearly beat a guess" in case.study.impurity().answer().text
    return case


@scene
def a_class_too_rare_to_judge(seed):
    case = Case.of(small_table(100, seed).assign(label=np.arange(100) < 4), target="label", seed=seed, **FEW_TREES)
    case.study.impurity().answer()
    return case


@scene
def a_model_with_balanced_classes(seed):
    table = small_table(seed=seed).assign(label=lambda table: table.label > table.label.quantile(0.9))
    model = LogisticRegression(class_weight="balanced").fit(table[["a"]], table.label)
    case = Case.of(table, target="label", model=model)
    assert "orders the rows better than chance" in case.study.xgboost().answer().text
    return case


def _panel(seed, strength):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(600, 3)), columns=["a", "b", "label"])
    table = table.assign(day=np.arange(600) // 15, stock=np.arange(600) % 15, label=table.label + strength * table.a)
    case = Case.of(table, target="label", time="day", group="stock", seed=seed, forest_params={"n_estimators": 10})
    case.study.impurity().answer()
    return case


scene(lambda seed: _panel(seed, 1))
scene(lambda seed: _panel(seed, 0))
