import numpy as np
import pandas as pd
import pytest

from featrank.report.agreement import overall
from featrank.wording import wording
from tests.claims import Case, checks, scene
from tests.claims.plainly import features, held_out_score, numbers, p_of_link, t_values
from tests.support import small_table, with_task

FEW_TREES = {"xgboost_params": {"n_estimators": 30, "learning_rate": 0.2}, "forest_params": {"n_estimators": 25}}
# The scenes' effects are linear, and a planted one has a larger t than this, which chance does not reach.
CLEAR = 3.5


def leaks(case):
    """The columns whose few values each go with one value of the target."""
    X = features(case.table, case.params)
    return [name for name in X if X[name].nunique() < 5 and case.y.groupby(X[name]).nunique().max() == 1]


def strengths(case):
    """Each judged column's |t| beside the others, the largest first. Of two near-copies, the first stands for both."""
    X = features(case.table, case.params, leaks(case)).apply(numbers)
    is_copy = np.triu(X.corr().abs() > 0.99, 1).any(axis=0)
    y = case.y if case.y.dtype.kind == "f" else case.y.map({"no": 0, "yes": 1, "low": 0, "middle": 1, "high": 2})
    # With time, a link must hold in both halves: one spell is one observation, however many rows it has.
    halves = case.table[case.params.time].rank(pct=True) > 0.5 if case.params.time else np.zeros(len(X))
    t = pd.concat([t_values(half, y[half.index]).abs() for _, half in X.loc[:, ~is_copy].groupby(halves)], axis=1)
    t = t.min(axis=1)
    t = pd.Series({name: t[X[t.index].corrwith(X[name]).abs().idxmax()] for name in X if X[name].std()})
    return t.drop(case.params.controls).sort_values(ascending=False)


@checks("summary.most")
def they_are_the_strongest_in_a_linear_model(case, target, names, is_all, **aside):
    t = strengths(case)
    assert target == case.params.target and aside == {
        "leaks": bool(leaks(case)),
        "controls": bool(case.params.controls),
    }
    others = t[~t.isin(t[names])]
    assert t[names].min() > CLEAR and not (others > (CLEAR if is_all else 1.3 * t[names].min())).any()


@checks("summary.nothing")
def no_column_stands_out(case, target, **aside):
    assert target == case.params.target and aside == {
        "leaks": bool(leaks(case)),
        "controls": bool(case.params.controls),
    }
    assert strengths(case).max() < CLEAR


@checks("summary.unchecked")
def they_have_the_best_mean_rank(case, target, names):
    results = [case.study.method(method).result for method in case.params.methods]
    mean = pd.concat([each.table[each.lead].rank(ascending=False) for each in results], axis=1).mean(axis=1)
    assert "evidence" not in case.params.methods and target == case.params.target
    assert mean[names].max() <= mean.drop([*names, *leaks(case)]).min()


@checks("summary.leaks", "brief.leaks")
def they_tell_the_class(case, names, most=None):
    assert set(names) == set(leaks(case))


@checks("summary.no_better")
def no_column_is_linked(case):
    X = features(case.table, case.params, leaks(case))
    assert min(p_of_link(X[name], case.y) for name in X) > 1e-3


@checks("summary.score")
def a_forest_scores_much_the_same(case, metric, value, baseline, scored_on, without, own):
    assert set(without) == set(leaks(case)) and not own and ("later" in scored_on) == bool(case.params.time)
    guess = {"ROC AUC": 0.5, "accuracy": case.y.value_counts(normalize=True).max()}.get(metric, 0)
    assert baseline == pytest.approx(guess, abs=0.08)
    if value - baseline > 0.05:  # on noise, a score says only how much the model overfits
        assert value == pytest.approx(held_out_score(case.table, case.params, metric, without), abs=0.08)


@checks("summary.agreement")
def the_correlations_are_the_extremes(case, most, least, values):
    scores = case.study.merge().result.scores.rank()
    between = np.corrcoef(scores.T)[np.triu_indices(scores.shape[1], 1)]
    assert values == pytest.approx([between.max(), between.min()])
    assert values == pytest.approx([scores[one].corr(scores[other]) for one, other in (most, least)])


def summarised(table, **keys):
    case = Case.of(table, target="label", fdr=0.01, **FEW_TREES, **keys)
    summary = case.study.merge()
    summary.answer(), wording().paragraph(*summary.warnings())
    return case


def with_a_leak(table):
    return table.assign(leak=table.label == "yes")


@scene
def signals_a_copy_and_a_leak(seed):
    table = with_a_leak(with_task(small_table(500, seed), "binary").drop(columns="kind"))
    return summarised(table.assign(copy=table.a + 0.01 * table.d), methods=["evidence"])


@scene
def noise(seed):
    return summarised(small_table(200, seed).drop(columns=["a", "b", "kind"]), methods=["evidence"])


@scene
def without_the_evidence(seed):
    table = with_a_leak(with_task(small_table(300, seed), "binary"))
    case = summarised(table, methods=["roc_auc", "xgboost", "impurity"])
    overall(wording(), case.study.merge().result)
    return case
