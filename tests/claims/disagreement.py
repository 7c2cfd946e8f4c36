import numpy as np
import pandas as pd
import pytest

from featrank import Study
from tests.claims import Case, checks, scene
from tests.claims.method import is_numeric_target
from tests.claims.plainly import bands, features, gain, numbers, p_of_link, t_values
from tests.claims.xgboost import measure

SMALL_MODELS = {"xgboost_params": {"n_estimators": 40, "learning_rate": 0.2}, "forest_params": {"n_estimators": 25}}


def scores(study, method):
    result = study.method(method).result
    return result.table[result.lead]


@checks("disagreement.places")
def the_ranks_are_those_and_differ(case, name, high, low, places):
    assert places == [1 + (scores(case.study, m) > scores(case.study, m)[name]).sum() for m in (high, low)]
    assert places[0] < places[1]


@checks("disagreement.shares")
def the_shares_are_those_and_the_ranks_do_not_say_otherwise(case, name, high, low, shares):
    both = [scores(case.study, method) for method in (high, low)]
    assert shares == pytest.approx([max(each[name], 0) / each.max() for each in both]) and shares[0] > 2 * shares[1]
    assert (both[0] > both[0][name]).sum() <= (both[1] > both[1][name]).sum()


@checks("disagreement.copy")
def the_copies_score_higher_and_the_feature_gains_without_them(case, name, copies, method):
    before = scores(case.study, method)
    assert (before[copies] > before[name]).all()
    assert all(p_of_link(case.table[name], case.table[copy]) < 1e-3 for copy in copies)
    after = scores(case.study.with_params(drop=[*case.params.drop, *copies]), method)
    assert after[name] > 1.3 * before[name]


@checks("disagreement.borrowed")
def the_link_is_weaker_among_rows_alike_in_the_lender(case, name, lender, method):
    assert scores(case.study, method)[lender] > scores(case.study, method)[name]
    y = case.y.rank().to_frame() if is_numeric_target(case) else pd.get_dummies(case.y, dtype=float)
    told = y.groupby(bands(case.table[name])).transform("mean")
    alike = y.groupby(bands(case.table[lender])).transform("mean")
    alone, beside = ((told * (y - usual)).to_numpy().sum() for usual in (y.mean(), alike))
    assert beside < 0.75 * alone


@checks("disagreement.u_shape")
def the_target_both_rises_and_falls(case, name):
    means = numbers(case.y).groupby(bands(case.table[name], 10)).mean()
    steps, error = means.diff(), numbers(case.y).std() * np.sqrt(20 / len(case.y))
    assert min(steps[steps > 0].sum(), -steps[steps < 0].sum()) > 3 * error


@checks("disagreement.interaction")
def the_link_is_stronger_among_rows_alike_in_the_partner(case, name, partner):
    x, y = numbers(case.table[name]), numbers(case.y)
    within = [abs(part.corr(y, "spearman")) for _, part in x.groupby(bands(case.table[partner], 3))]
    assert np.nanmean(within) > 1.5 * abs(x.corr(y, "spearman"))


@checks("disagreement.only_with_others")
def it_tells_little_alone_and_much_more_beside_others(case, name):
    others = case.study.merge().table.index.drop(name)[:10].tolist()
    alone, beside = gain(case.table, case.y, name, []), gain(case.table, case.y, name, others)
    assert beside.p_value < 1e-3 and beside.share > 2 * alone.share, (alone, beside)


@checks("disagreement.many_values")
def it_has_many_values_and_no_link(case, name):
    assert case.table[name].nunique() >= 20 and p_of_link(case.table[name], case.y) > 1e-3


@checks("disagreement.in_sample")
def it_adds_nothing_to_the_others(case, name):
    assert abs(t_values(features(case.table, case.params), case.y)[name]) < 3.5


def total_over_mean_gain(case, name):
    total, mean = (measure(case, kind) for kind in ("total_gain", "gain"))
    return (total[name] / total.max()) / (mean[name] / mean.max())


@checks("disagreement.mean_gain")
def its_total_gain_stands_higher_than_its_mean_gain(case, name):
    assert total_over_mean_gain(case, name) > 2


@checks("disagreement.few_splits")
def its_total_gain_stands_lower_than_its_mean_gain(case, name):
    assert total_over_mean_gain(case, name) < 0.5


def planted(seed, rows=1500):
    """A cause of each kind, and a feature of noise for each of the two ways in which a fit flatters one."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 6)), columns=["plain", "bowl", "left", "right", "fine", "bias"])
    hidden = random.normal(size=rows)
    table = table.assign(
        copy=table.plain + 0.3 * random.normal(size=rows),
        biased=hidden + table.bias,
        coarse=random.integers(0, 15, rows),
    )
    effects = table.plain + 0.6 * table.bowl**2 + table.left * table.right + hidden
    return table.assign(label=effects + 1.5 * random.normal(size=rows))


def told(table, **keys):
    case = Case(table, Study(table, fdr=0.01, **SMALL_MODELS, **keys))
    assert len(case.study.merge().disagreements)
    return case


@scene
def every_cause(seed):
    case = told(planted(seed), methods=["impurity", "roc_auc", "shap", "evidence"])
    # Without ROC AUC, it takes a refit to tell a copy.
    assert "copy" in case.study.with_params(methods=["impurity", "evidence"]).merge().disagreements.index
    return case


@scene
def one_large_split_and_many_small_ones(seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"switch": random.integers(0, 2, 600), "wave": random.uniform(0, 12, 600)})
    table["label"] = 2 * table.switch + 1.5 * np.sin(table.wave) + 0.3 * random.normal(size=600)
    return told(table, methods=["xgboost", "shap", "evidence"])


@scene
def a_proxy_and_a_rare_flag(seed):
    cause, blur, error = np.random.default_rng(seed).normal(size=(3, 600))
    table = pd.DataFrame({"cause": cause, "proxy": cause + blur, "flag": 1.0 * (np.arange(600) < 6)})
    case = told(table.assign(label=cause + 2 * table.flag + error), methods=["xgboost", "roc_auc", "evidence"])
    assert "what it shares with “cause”" in case.study.merge().disagreements.at["proxy", "sentence"]
    return case


@scene
def noise_that_the_trees_learn_by_heart(seed):
    table = pd.DataFrame(np.random.default_rng(seed).normal(size=(1500, 7))).add_prefix("x")
    return told(table.assign(label=table.x0 + 1.5 * table.pop("x6")), methods=["xgboost", "evidence"])
