import numpy as np
import pandas as pd
import pytest

from featrank.report.agreement import overall
from featrank.wording import wording
from tests.claims import Case, checks, scene, verify
from tests.claims.plainly import Gain, features, gain, p_of_link, score_of
from tests.claims.regression import design_columns
from tests.support import small_table, with_task

FEW_TREES = {"xgboost_params": {"n_estimators": 30, "learning_rate": 0.2}, "forest_params": {"n_estimators": 25}}
# Chance does not reach a p-value this small.
CLEAR = 5e-4
# Of a wide table, only this many of the best-ranked features are tried as rivals.
RIVALS = 20


def leaks(case):
    return list(case.study._context.leaks.reasons)


def rivals(case, names):
    left_out = {*names, *leaks(case), *case.params.controls}
    return [name for name in case.study.merge().table.index if name not in left_out][:RIVALS]


def judged_target(case):
    if not case.params.relative:
        return case.y
    by_period = case.y.groupby(case.table[case.params.time])
    return by_period.rank(pct=True) if case.params.relative == "rank" else case.y - by_period.transform("mean")


def adds(case, name, given):
    """With time, a link must hold in each half too: one spell is one observation, however many rows it has."""
    parts, given = [case.table], [*given, *case.params.controls]
    if case.params.time:
        parts += [half for _, half in case.table.groupby(case.table[case.params.time].rank(pct=True) > 0.5)]
    gains = [gain(part, judged_target(case)[part.index], name, given) for part in parts]
    shares, *p_values = zip(*gains, strict=True)
    return Gain(min(shares), *map(max, p_values))


def sets_aside(case, target, aside):
    assert target == case.params.target
    assert aside == {"leaks": bool(leaks(case)), "controls": bool(case.params.controls)}


@checks("summary.shown")
def each_adds_to_those_before_it(case, target, names, **aside):
    sets_aside(case, target, aside)
    for place, name in enumerate(names):
        others = [each for each in names if each != name]
        assert min(adds(case, name, given).p_value for given in (names[:place], others)) < case.params.fdr


@checks("summary.most")
def each_adds_and_no_other_adds_much_more(case, target, names, **aside):
    each_adds_to_those_before_it(case, target, names, **aside)
    alone = [gain(case.table, judged_target(case), name, []).share for name in names]
    least = max(adds(case, names[-1], names[:-1]).share, min(alone))
    for rival in rivals(case, names):
        found = adds(case, rival, names)
        assert found.p_robust > CLEAR or found.share < 1.7 * least, (rival, found)


@checks("summary.among")
def each_adds_and_another_adds_about_as_much(case, target, names, count, **aside):
    each_adds_to_those_before_it(case, target, names, **aside)
    table = case.study.merge().table.drop(index=leaks(case))
    assert count == ((table["verdict"] == "signal") & ~table["flags"].str.contains("faded")).sum() > len(names)
    roots = [adds(case, name, names[:-1]).share ** 0.5 for name in (names[-1], *rivals(case, names))]
    assert roots[0] - max(roots[1:]) < 3 / np.sqrt(len(case.table))


@checks("summary.nothing")
def no_column_stands_out(case, target, **aside):
    sets_aside(case, target, aside)
    assert min(adds(case, name, []).p_robust for name in rivals(case, [])) > CLEAR


@checks("summary.unchecked")
def they_have_the_best_mean_rank(case, target, names):
    results = [case.study.method(method).result for method in case.params.methods]
    mean = pd.concat([each.table[each.lead].rank(ascending=False) for each in results], axis=1).mean(axis=1)
    assert "evidence" not in case.params.methods and target == case.params.target
    assert mean[names].max() <= mean.drop([*names, *leaks(case)]).min()


@checks("summary.leaks", "brief.leaks")
def each_has_a_reason_that_holds(case, names, most=None):
    assert set(names) == set(leaks(case))
    verify(case, case.study._context.leaks.reasons.values())


@checks("summary.no_better")
def no_column_is_linked(case):
    X = features(case.table, case.params, leaks(case))
    assert min(p_of_link(X[name], case.y) for name in X) > 1e-3


@checks("summary.score")
def a_forest_scores_much_the_same(case, metric, value, baseline, scored_on, without, own):
    assert (
        set(without) == set(leaks(case))
        and not own
        and ("later" in scored_on or "last" in scored_on) == ("time" in design_columns(case))
    )
    assert baseline == (0.5 if "ROC AUC" in metric else 0)
    if value - baseline > 0.05:  # on noise, a score says only how much the model overfits
        assert value == pytest.approx(score_of(case, metric, without), abs=0.08)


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
    assert summary.leaks == ["leak"] * ("leak" in table)
    return case


def with_a_leak(table):
    return table.assign(leak=table.label == "yes")


@scene
def signals_a_copy_and_a_leak(seed):
    table = with_a_leak(with_task(small_table(500, seed), "binary").drop(columns="kind"))
    case = summarised(table.assign(copy=table.a + 0.01 * table.d), methods=["evidence"])
    assert case.study.merge().leaders() in (["a", "b"], ["copy", "b"])
    return case


def with_slopes(slopes, seed):
    """The columns are made exactly uncorrelated, so that each adds just what its slope says."""
    columns = np.linalg.qr(np.random.default_rng(seed).normal(size=(400, 6)))[0] * 20
    return pd.DataFrame(columns[:, :5], columns=[*"abcde"]).assign(label=columns @ [*slopes, 1])


@scene
def a_tie_for_third_place(seed):
    case = summarised(with_slopes([3, 2, 1, 1, 0], seed), methods=["evidence"])
    assert "“a” and “b” matter most" in str(case.study.merge().answer())
    return case


@scene
def five_equal_signals(seed):
    table = pd.DataFrame(np.random.default_rng(seed).normal(size=(400, 6)), columns=[*"abcde", "label"])
    case = summarised(table.assign(label=table @ [*[0.4] * 5, 1]), methods=["evidence"])
    assert "by no clear margin" in str(case.study.merge().answer())
    return case


@scene
def two_that_act_together(seed):
    table = small_table(400, seed).drop(columns="kind").eval("label = a + b + a * b + c").drop(columns="c")
    return summarised(table, methods=["evidence", "effects"])


@scene
def noise(seed):
    return summarised(small_table(200, seed).drop(columns=["a", "b", "kind"]), methods=["evidence"])


@scene
def without_the_evidence(seed):
    table = with_a_leak(with_task(small_table(300, seed), "binary"))
    case = summarised(table, methods=["roc_auc", "xgboost", "impurity"])
    overall(wording(), case.study.merge().result)
    return case
