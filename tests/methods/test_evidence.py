import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from featrank import Study
from featrank.design.pvalues import q_values, score_test
from tests import truths
from tests.support import small_table


def evidence(table, **keys):
    return Study(table, **keys).evidence().table


def quick_evidence(table, **keys):
    """The tests on all rows are as ever. The models, which cost most, get a fifth of the rows."""
    return evidence(table, sample_rows=len(table) // 5, **keys)


@pytest.mark.parametrize(
    "name", ["plain", "shapes", "interactions", "rare_class", "six_classes", "patients", "trends", "factors"]
)
def test_the_clear_effects_are_found_and_noise_is_not(name):
    # Large enough that the effects are plain in any sample; the scorecard measures the faint ones.
    size = {"shapes": {"rows": 4000}, "rare_class": {"rows": 16_000}, "factors": {"days": 400}}.get(name, {})
    truth = truths.TRUTHS[name](np.random.default_rng(0), **size)
    table = quick_evidence(truth.table, fdr=0.02, **truth.keys)
    clear = truth.named("real") if name in ("shapes", "interactions") else ["real_0", "real_1"]
    assert (table.loc[clear, "verdict"] == "signal").all()
    assert (table.loc[truth.named("noise"), "verdict"] == "no_evidence").all()


@pytest.mark.parametrize("name", ["nothing", "patients", "trends"])
def test_noise_gets_no_more_small_p_values_than_chance(name):
    p_values = []
    for seed in range(1, 7):
        truth = truths.TRUTHS[name](np.random.default_rng(seed))
        weigh = evidence if seed == 1 else quick_evidence
        p_values += list(weigh(truth.table, fdr=1e-30, **truth.keys).loc[truth.named("noise"), "p_value"])
    assert (np.array(p_values) < 0.05).sum() <= stats.binom.ppf(0.99, len(p_values), 0.05)
    assert min(p_values) > 1e-4


def test_groups_that_are_ignored_do_fool_it():
    """So the test above is not passed by tests that can find nothing."""
    truth = truths.patients(np.random.default_rng(1))
    verdicts = quick_evidence(truth.table.drop(columns="group"), structure="none")["verdict"]
    assert (verdicts[truth.named("noise")] != "no_evidence").sum() >= 3


def test_where_nothing_matters_the_report_says_so_first():
    study = Study(truths.nothing(np.random.default_rng(0)).table, methods=["evidence"])
    assert repr(study.evidence()).startswith("No feature shows evidence of mattering")
    assert repr(study.merge()).startswith("Nothing was shown to matter")


def test_a_faint_effect_is_found_from_rows_outside_the_sample():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(200_000, 3)), columns=["faint", "noise", "label"])
    verdicts = evidence(table.assign(label=table.label + 0.015 * table.faint), sample_rows=1000)["verdict"]
    assert verdicts.to_dict() == {"faint": "signal", "noise": "no_evidence"}


def test_a_slope_that_a_category_turns_round_is_found_without_the_trees():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(40_000, 3)), columns=["slope", "noise", "label"])
    # The outer levels against the inner ones, so the order of the levels tells nothing. Too faint for a sample of 500.
    kind = np.arange(len(table)) % 4
    table["label"] += 0.05 * table.slope * np.array([1, -1, -1, 1])[kind]
    verdicts = evidence(table.assign(kind=np.array(list("abcd"))[kind]), sample_rows=500)["verdict"]
    assert verdicts.to_dict() == {"slope": "signal", "kind": "signal", "noise": "no_evidence"}


def test_held_out_importance_is_twice_the_variance_that_a_feature_explains():
    row = evidence(small_table(3000)).loc["b"]
    assert row["heldout"] == pytest.approx(2, rel=0.2)
    assert row["heldout_low"] < row["heldout"] < row["heldout_high"] < row["heldout_low"] + 1


def test_weights_decide_which_rows_count():
    table = small_table(1000)
    heavy = table.index < 500
    table = table.assign(label=np.where(heavy, table.a, table.b) + table.d / 2, w=np.where(heavy, 1, 1e-4)).drop(
        columns="d"
    )
    assert evidence(table, weight="w", fdr=0.01).loc[["a", "b"], "verdict"].tolist() == ["signal", "no_evidence"]


def test_copies_and_blends_are_redundant():
    truth = truths.copies(np.random.default_rng(0), rows=6000)
    view = Study(truth.table, fdr=0.01, sample_rows=500).evidence()
    assert (view.table.loc[truth.named("real"), "verdict"] == "signal").all()
    assert (view.table.loc[truth.named("proxy"), "verdict"] == "redundant").all()
    assert view.table.loc[["real_2", "proxy_2", "proxy_5"], "cluster"].tolist() == ["real_2"] * 3
    assert view.table.at["real_3", "cluster"] == ""


def test_of_exact_copies_one_is_signal_and_the_refits_show_why():
    table = small_table(1000)
    view = Study(table.assign(twin=table.a * 3, band=pd.qcut(table.a, 6).astype(str))).evidence()
    trio = view.table.loc[["a", "twin", "band"]]
    assert sorted(trio["verdict"]) == ["redundant", "redundant", "signal"] and trio.at["band", "verdict"] == "redundant"
    assert trio["cluster"].nunique() == 1 and trio.at["a", "cluster"]
    assert view.result.interchangeable in ({"a": ["twin"]}, {"twin": ["a"]}) and "One of these matters" in repr(view)
    refits = view.refits.loc["a"]
    assert refits["tells_alone"] > 3 and refits["lost_without_cluster"] > 3 and abs(refits["lost_without_it"]) < 0.1


def test_a_noisy_copy_is_carried_by_its_original():
    table = small_table(1000).drop(columns=["c", "d"])
    noise = np.random.default_rng(1).normal(size=(3, 1000))
    table = table.assign(a2=table.a + 2 * noise[0], a3=table.a + 3 * noise[1], b2=table.b + 2 * noise[2])
    carried_by = evidence(table)["carried_by"].to_dict()
    assert carried_by == {"a": "", "b": "", "kind": "", "a2": "a", "a3": "a", "b2": "b"}


def test_a_feature_group_is_judged_as_one():
    table = pd.get_dummies(small_table(1000), columns=["kind"], dtype=int)
    dummies = evidence(table, feature_groups={"colour": ["kind_*"]}).filter(like="kind_", axis=0)
    assert dummies[["heldout", "q_value"]].nunique().tolist() == [1, 1]
    assert dummies["verdict"].tolist() == ["signal"] * 3 and dummies["cluster"].tolist() == ["colour"] * 3


def test_the_headline_names_a_feature_group_and_none_of_its_members():
    table = small_table(300).eval("label = 3 * a + b")[["a", "c", "d", "label"]]
    study = Study(table, feature_groups={"all": ["a", "c", "d"]}, methods=["evidence"])
    assert study.merge().answer().text.startswith("“all” was shown to matter")


def test_a_weak_steady_feature_is_not_called_unsteady_and_the_headline_passes_over_a_faded_one():
    random, day = np.random.default_rng(0), np.arange(3000) // 50
    table = pd.DataFrame(random.normal(size=(3000, 5)), columns=["stops", "a", "b", "c", "d"]).assign(day=day)
    table["label"] = table.eval("stops * (day < 36) + 0.2 * (a + b + c + d)") + random.normal(size=3000)
    study = Study(table, time="day", methods=["evidence", "factors"])
    assert re.findall("In some stretch, (.*?) falls? below", study.evidence().over_time().text) == ["“stops”"]
    headline, warning, *_ = study.merge().answer().text.splitlines()
    assert "stops" not in headline and warning.startswith("“stops” worked early on")


def test_rank_ic_is_the_mean_spearman_within_periods_and_time_is_shown():
    truth = truths.factors(np.random.default_rng(0), days=60)
    view = Study(truth.table, time="time").evidence()
    daily = truth.table.groupby("time")[["real_0", "label"]].corr("spearman").xs("label", level=1)["real_0"]
    assert view.table.at["real_0", "rank_ic"] == pytest.approx(daily.mean())
    assert view.table.at["real_0", "rank_ic_se"] == pytest.approx(daily.sem(), rel=0.6)
    assert "rows of later periods" in repr(view)


def test_an_effect_that_fades_is_called_unsteady():
    table = small_table(2000).assign(day=np.arange(2000))
    view = Study(
        table.assign(label=table.a + 2 * table.b * (table.day < 1200) + table.c / 2).drop(columns="c"), time="day"
    ).evidence()
    steady, unsteady = view.over_time().text.splitlines()[1:3]
    assert "“a”" in steady and "“b”" in unsteady


def test_q_values_are_benjamini_and_hochbergs():
    p_values = np.random.default_rng(0).random(50) ** 3
    np.testing.assert_allclose(q_values(p_values), stats.false_discovery_control(p_values))


def test_one_score_gives_students_t_test():
    sums = np.random.default_rng(0).normal(1, 3, (20, 1))
    assert score_test(sums, np.full((20, 1), 1 / 20), ordered=False)[0] == pytest.approx(
        stats.ttest_1samp(sums[:, 0], 0).pvalue
    )
