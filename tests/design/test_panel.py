from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from featrank import InputError, Study
from featrank.design.panel import Panel, constant_within_periods, rank_ic
from featrank.design.periods import Periods
from featrank.design.relative import relative
from featrank.design.series import series_mean
from tests import panels


def dataset(table, **keys):
    return Study(table, **{"time": "time", "group": "asset"} | keys)._context.data


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_ranks_are_those_of_pandas(dtype):
    random = np.random.default_rng(0)
    odd = [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 1e-42, -1e-42, 1 + 1e-12, 1, 3e38]
    values = np.r_[random.choice(odd, 300), random.normal(size=900), random.integers(-2, 3, 300)].astype(dtype)
    time = random.geometric(0.3, len(values))
    periods = Periods.of(time)
    expected = pd.Series(values).groupby(time).rank() - 1
    np.testing.assert_array_equal(periods.ranks(values[periods.order]), expected.to_numpy()[periods.order])


def test_correlations_are_spearmans_among_the_rows_that_have_both_values():
    random = np.random.default_rng(0)
    time = np.repeat(np.arange(5), [40, 2, 30, 10, 25])
    x, y = np.where(random.random((2, len(time))) < 0.2, np.nan, random.integers(0, 9, (2, len(time))))
    x[time == 3] = 1
    periods, weights = Periods.of(time), random.uniform(0.2, 3, len(time))
    plain, weighted = (periods.correlations(periods.ranks(x), periods.ranks(y), w) for w in (weights**0, weights))
    assert np.isnan(plain.by_period[[1, 3]]).all()
    for period in (0, 2, 4):
        rows = (time == period) & ~np.isnan(x + y)
        assert plain.by_period[period] == pytest.approx(stats.spearmanr(x[rows], y[rows]).statistic)
        moments = np.cov(stats.rankdata(x[rows]), stats.rankdata(y[rows]), aweights=weights[rows])
        expected = moments[0, 1] / np.sqrt(moments[0, 0] * moments[1, 1])
        assert [weighted.by_period[period], weighted.terms[rows].sum()] == pytest.approx([expected] * 2, abs=1e-6)


def test_a_short_series_without_overlap_gets_students_test():
    values = np.array([0.3, -0.1, 0.4, 0.0, 0.2, np.nan, 0.5, -0.2])
    assert series_mean(values, 1).p_value == pytest.approx(stats.ttest_1samp(values, 0, nan_policy="omit").pvalue)


@pytest.mark.parametrize(("span", "told"), [(1, 1), (2, 2), (5, 5), (20, 20), (10, 1)])
def test_the_mean_of_overlapping_sums_is_tested_at_its_stated_rate(span, told):
    shocks = np.random.default_rng(span).normal(size=(2000, 299 + span))
    sums = np.lib.stride_tricks.sliding_window_view(shocks, span, axis=1).sum(axis=2)
    assert np.mean([series_mean(series, told).p_value < 0.05 for series in sums]) == pytest.approx(0.05, abs=0.02)


@pytest.mark.parametrize("span", [1, 2, 5, 20])
def test_the_labels_span_is_found_whatever_the_assets_own_means(span):
    random = np.random.default_rng(span)
    table = panels.panel(random, 100, 200, span, a=0.05)
    table["label"] += 0.5 * random.normal(size=100)[table["asset"]]
    assert Panel(dataset(table.sample(frac=0.8, random_state=0))).label_span == pytest.approx(span, rel=0.1)
    assert Panel(dataset(table, group=None)).label_span == span
    for how in ("demean", "rank"):
        assert Panel(dataset(table, group=None, relative=how)).label_span == span


def test_a_binary_label_overlaps_too():
    table = panels.panel(np.random.default_rng(0), 100, 200, 5, a=0.05)
    assert Panel(dataset(table.assign(label=table["label"] > 0))).label_span == 5


@pytest.mark.parametrize("group", ["asset", None])
def test_slow_features_a_trend_and_a_season_are_no_overlap(group):
    table = panels.panel(np.random.default_rng(0), 30, 200, a=1.0, b=0.6)
    for level in (0, table["time"] / 5, 9 * (table["time"] % 7 > 4), 9 * np.sin(table["time"] / 2)):
        assert Panel(dataset(table.assign(label=table["label"] + level), group=group)).label_span == 1


def test_traits_of_assets_do_not_pass_on_the_assets_own_luck():
    random = np.random.default_rng(0)
    table = panels.panel(random, 50, 100)
    traits = pd.DataFrame(random.normal(size=(50, 100))[table["asset"]]).add_prefix("trait ")
    table["label"] += 0.5 * random.normal(size=50)[table["asset"]]
    assert (rank_ic(Panel(dataset(table.join(traits))))["p_value"] < 0.05).mean() <= 0.1


@pytest.mark.parametrize("how", ["demean", "rank"])
def test_relative_takes_the_target_and_the_numbers_within_periods(how):
    random = np.random.default_rng(0)
    table = panels.untidy(panels.panel(random, 12, 20, a=0.3), random)
    table = table.assign(
        a=table["a"].round(1).mask(random.random(len(table)) < 0.1),
        kind=random.choice(["x", "y", "z"], len(table)),
        weather=np.sin(table["time"]),
        w=random.uniform(1, 3, len(table)),
    )
    raw = dataset(table, weight="w")
    data, by_time = relative(replace(raw, inputs=table), how), table.groupby("time")
    frame = data.frame()

    def percentiles(name):
        return (by_time[name].rank() - 0.5) / by_time[name].transform("count")

    means = (table["label"] * table["w"]).groupby(table["time"]).transform("sum") / by_time["w"].transform("sum")
    np.testing.assert_allclose(data.y, table["label"] - means if how == "demean" else percentiles("label"), atol=1e-7)
    np.testing.assert_allclose(frame["a"], percentiles("a"), atol=1e-7)
    assert frame["kind"].tolist() == table["kind"].tolist() and data.inputs is table
    assert [feature.name for feature in data.features if feature.constant] == ["weather"]
    assert constant_within_periods(data) == constant_within_periods(raw) == ["weather"]


@pytest.mark.parametrize(
    ("kind", "change", "keys"),
    [
        ("needs_time", {}, {"time": None}),
        ("needs_number", {"label": lambda table: table["label"] > 0}, {}),
        ("needs_panel", {"time": lambda table: table.index // 2}, {}),
        ("target_is_flat", {"label": lambda table: np.sin(table["time"])}, {}),
        ("no_feature_varies", {"a": lambda table: np.sin(table["time"])}, {}),
    ],
)
def test_relative_refuses_a_table_that_it_cannot_serve(kind, change, keys):
    table = panels.panel(np.random.default_rng(0), 10, 20, a=0.3).assign(**change).drop(columns="asset")
    with pytest.raises(InputError) as raised:
        relative(dataset(table, group=None, **keys), "demean")
    assert raised.value.kind == f"relative.{kind}" and "`relative`" in str(raised.value)


@pytest.mark.parametrize(("assets", "keys"), [(30, {"group": "asset"}), (1, {"drop": ["asset"]})])
def test_no_model_trains_on_a_label_that_overlaps_a_held_out_one(assets, keys):
    def periods_apart(span, **more):
        table = panels.panel(np.random.default_rng(0), assets, 400, span=span, a=0.0)
        time, design = table["time"].to_numpy(), Study(table, time="time", **keys, **more)._context.design
        return min(
            np.abs(np.unique(time[each.train])[:, None] - np.unique(time[each.test])).min() for each in design.folds
        )

    assert (periods_apart(5), periods_apart(1), periods_apart(5, gap=1)) == (6, 1, 2)
