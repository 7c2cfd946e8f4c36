"""Which rows each page rests on, when a cluster has more than the sample."""

from dataclasses import dataclass
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy import stats
from sklearn.metrics import roc_auc_score

from featrank import Study
from featrank.wording import Wording, wording
from tests.claims import Case, checks, listening, scene
from tests.clusters import as_folder, on_cluster
from tests.panels import ic_by_period, panel
from tests.support import small_table

_UNHEARD = Wording.sentence


@dataclass(frozen=True)
class SpreadCase(Case):
    """`table` is the sample, of which the other topics' facts speak."""

    whole: pd.DataFrame


def spread_case(whole, **keys):
    study = on_cluster(as_folder(whole), **keys)
    return SpreadCase(whole.iloc[study._context.data.rows].reset_index(drop=True), study, whole)


@checks("cluster.spread")
def _(case, total):
    assert total == case.whole[case.params.target].count() > len(case.table)


@checks("cluster.sample_only")
def _counts(case, sample, total):
    assert (sample, total) == (len(case.table), len(case.whole)) and sample < total


@checks("cluster.unseen_levels")
def _(case, names, count):
    words = case.whole.select_dtypes(exclude="number")
    unseen = pd.Series({name: (~values.isin(case.table[name])).sum() for name, values in words.items()})
    assert names == list(unseen.index[unseen > 0]) and count == unseen.sum()


@checks("cluster.not_constant")
def _(case, names, count):
    assert (case.table[names].nunique() == 1).all()
    assert count == (case.whole[names] != case.table[names].iloc[0]).to_numpy().sum() > 0


@checks("cluster.fitted")
def _(case, sample, total):
    _counts(case, sample, total)
    assert case.study._context.boosted.booster.trees_to_dataframe().at[0, "Cover"] == total


@checks("cluster.explained")
def _(case, sample, total, rows, plotted):
    _counts(case, sample, total)
    assert plotted <= sample and 0 <= rows - min(total, case.params.shap_rows) < 10
    X = case.whole[case.study._context.data.names].to_numpy(float)
    means = np.abs(case.study._context.boosted.booster.predict(xgboost.DMatrix(X), pred_contribs=True)).mean(axis=0)
    assert case.study.shap().result.table["shap"].to_numpy() == pytest.approx(
        means[:-1], 1e-4 if rows == total else 0.3
    )


@checks("cluster.counted")
def _(case, sample, total, edges, several):
    _counts(case, sample, total)
    result = case.study.roc_auc().result
    exact = roc_auc_score(case.whole[case.params.target] > result.cut, case.whole["a"])
    assert result.table.at["a", "auc"] == pytest.approx(exact, abs=1 / min(edges, sample)) and not several


@checks("cluster.ranked")
def _(case, sample, total):
    _counts(case, sample, total)
    exact = ic_by_period(case.whole["strong"], case.whole["label"], case.whole["time"]).mean()
    assert case.study.factors().table.at["strong", "ic"] == pytest.approx(exact)


@checks("cluster.tested")
def _(case, sample, total):
    _counts(case, sample, total)
    # No test of the sample's rows could be as sure.
    assert case.study.evidence().table.at["faint", "p_value"] < _p_value(case.table, "faint") / 1000


@checks("cluster.too_faint")
def _(case, names):
    for name in names:
        assert _p_value(case.whole, name) < 0.05 and _p_value(case.table, name) > 1e-3
        assert abs(case.whole[name].corr(case.whole["strong"])) < 0.1


def _p_value(table, name):
    return stats.pearsonr(table[name], table["label"] - table.groupby("time")["label"].transform("mean")).pvalue


def say_of_the_rows(*views):
    """The kinds of this topic that the answers hold. Their other facts are checked on one machine."""
    with mock.patch.object(Wording, "sentence", _UNHEARD), listening() as facts:
        for view in views:
            view.answer()
    own = [each for each in facts if each.kind.startswith("cluster.")]
    wording().paragraph(*own)
    return [each.kind.removeprefix("cluster.") for each in own]


@scene
def the_pages_of_a_table_on_a_cluster(seed):
    keys = {"max_rows": 400, "shap_rows": 10_000 if seed else 800, "forest_params": {"n_estimators": 10}}
    case = spread_case(small_table(1600, seed).drop(columns="kind"), seed=seed, **keys)
    views = map(case.study.method, ["impurity", "xgboost", "shap", "roc_auc"])
    assert say_of_the_rows(*views) == ["sample_only", "fitted", "explained", "counted"]
    return case


@scene
def a_factor_too_faint_for_the_sample(seed):
    whole = panel(np.random.default_rng(seed), assets=1000, periods=40, memory=0, strong=0.5, faint=0.04)
    # All rows can make a signal of a feature that is unrelated to the others, so this one has a twin.
    whole["twin"] = whole["faint"] + 0.3 * np.random.default_rng(seed + 100).normal(size=len(whole))
    case = spread_case(whole.drop(columns="asset"), max_rows=400, time="time", seed=seed)
    assert say_of_the_rows(case.study.evidence(), case.study.factors()) == ["too_faint", "tested", "ranked"]
    return case


@scene
def levels_too_rare_for_the_sample(seed):
    whole = small_table(1000, seed)
    whole.loc[::100, "kind"] = list("ABCDEFGHIJ")
    sampled = Study(as_folder(whole), max_rows=100, seed=seed)._context.data.rows
    whole["rare"] = 2.5 * whole.index.isin(whole.index.difference(sampled)[:7])
    case = spread_case(whole, max_rows=100, seed=seed)
    assert sorted(say_of_the_rows(case.study.data())) == ["not_constant", "spread", "unseen_levels"]
    return case
