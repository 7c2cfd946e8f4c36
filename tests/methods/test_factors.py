from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from featrank import InputError, Study
from featrank.methods.factors import compute
from featrank.methods.factors.change import find_change
from featrank.methods.factors.figures import LAGS, QUANTILE_COLUMNS
from featrank.report.views.factors import FactorsView
from tests import panels


def factors(table, **keys):
    context = Study(table, **{"time": "time", "group": "asset"} | keys)._context
    return FactorsView(compute(context), context)


@pytest.mark.filterwarnings("ignore")
def test_what_alphalens_computes_too_is_the_same():
    random = np.random.default_rng(0)
    table = panels.panel(random, 63, 30, plain=0.1, tied=-0.2).sample(frac=0.9, random_state=0).sort_index()
    table["tied"] = table["tied"].round(1).mask(random.random(len(table)) < 0.1)
    found = factors(table).table
    for name in ("plain", "tied"):
        expected = panels.by_alphalens(table, name)
        assert found.loc[name, list(expected)].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize(("assets", "degree"), [(25, 1), (70, 3)])
def test_an_untidy_panel_matches_the_plain_twins(assets, degree):
    random = np.random.default_rng(1)
    table = panels.untidy(panels.panel(random, assets, 30, a=0.2, rating=0.2, rare=0.1, size=0.3), random)
    table = table.assign(
        a=(table["a"] + table["size"]).mask((random.random(len(table)) < 0.15) | (table["time"] == 8)),
        rating=table["rating"].round(),
        rare=(table["rare"] > 1.6).astype(float),
        size=table["size"].mask(random.random(len(table)) < 0.05),
        sector=np.array(["u", "v", "w", None])[table["asset"] % 4],
        board=np.array(["x", "y", "z"])[table["asset"] % 3],
    )
    controls = ["size", "sector", "board"]
    found, (time, asset, y) = factors(table, controls=controls), (table[name] for name in ("time", "asset", "label"))
    assert found.result.ambiguous_rows == 12
    for name in ("a", "rating", "rare"):
        x = table[name]
        ic, means = panels.ic_by_period(x, y, time), panels.quantile_means(x, y, time).reindex(columns=range(5))
        expected = {
            "ic": ic.mean(),
            "periods": len(ic),
            **dict(zip(QUANTILE_COLUMNS, means.mean(), strict=True)),
            "spread": (means[4] - means[0]).mean(),
            **dict(zip(["rank_autocorrelation", "turnover"], panels.persistence(x, time, asset), strict=True)),
            "ic_neutral": panels.neutral_ic_by_period(table, name, controls, "time", "label", degree).mean(),
        }
        for lag in LAGS:
            expected[f"ic_lag_{lag}"] = panels.ic_by_period(panels.earlier(x, time, asset, lag)[0], y, time).mean()
        assert found.table.loc[name, list(expected)].to_dict() == pytest.approx(expected, abs=1e-6, nan_ok=True)
        np.testing.assert_allclose(found.ic[name].dropna(), ic, atol=1e-6)


def test_a_weekly_factor_steps_from_one_friday_to_the_next():
    table = panels.panel(np.random.default_rng(0), 30, 40, a=0.2)
    fridays, columns = table["time"] % 5 == 4, ["ic", "rank_autocorrelation", "turnover"]
    found = factors(table.assign(a=table["a"].where(fridays))).table.loc["a", columns]
    assert found.tolist() == pytest.approx(factors(table[fridays]).table.loc["a", columns].tolist())


def test_a_control_of_numbered_levels_is_held_equal_as_a_category_is():
    random = np.random.default_rng(0)
    table = panels.panel(random, 60, 20, a=0.0)
    industry = table["asset"] % 15
    level = random.normal(size=15)[industry]
    table = table.assign(industry=801010 + 10 * industry, a=table["a"] + level, label=table["label"] + level)
    context = Study(table, time="time", group="asset", controls=["industry"])._context
    features = [replace(each, as_levels=each.name == "industry") for each in context.data.features]
    found = compute(replace(context, data=replace(context.data, features=features))).table.loc["a"]
    expected = panels.neutral_ic_by_period(table.astype({"industry": str}), "a", ["industry"], "time", "label", 1)
    assert (found["status"], found["ic_neutral"]) == ("stands_in", pytest.approx(expected.mean()))


def test_a_weight_counts_in_a_quantiles_mean():
    random = np.random.default_rng(0)
    table = panels.panel(random, 20, 10, a=0.3).assign(w=random.uniform(0.1, 5, 200))
    keys = [table["time"], table.groupby("time")["a"].transform(panels.quantiles)]
    means = ((table["label"] * table["w"]).groupby(keys).sum() / table["w"].groupby(keys).sum()).unstack()
    assert factors(table, weight="w").table.at["a", "spread"] == pytest.approx((means[4] - means[0]).mean())


def test_overlapping_labels_are_found_and_allowed_for():
    noise = dict.fromkeys([f"noise {number}" for number in range(100)], 0.0)
    table = panels.panel(np.random.default_rng(0), 40, 300, span=10, memory=0.99, **noise)
    view = factors(table)
    found = view.table
    plain_t = found["icir"] * np.sqrt(found["periods"])
    assert (plain_t.abs() > 2).mean() > 0.4 and (found["t_value"].abs() > 2).mean() <= 0.1
    assert ((found["spread_low"] > 0) | (found["spread_high"] < 0)).mean() <= 0.12
    assert set(found["status"]) == {"no_evidence"}
    newey_west = [
        sm.OLS(ic.to_numpy(float), np.ones(300)).fit(cov_type="HAC", cov_kwds={"maxlags": 30}).bse[0]
        for _, ic in view.ic[found.index].items()
    ]
    assert (found["ic_se"] / newey_west).median() == pytest.approx(1.15, abs=0.15)
    for gap, spans in ((0, []), (2, [10]), (9, [])):
        warnings = factors(table.iloc[:, [0, 1, 2, -1]], gap=gap).warnings()
        assert [each["span"] for each in warnings if each.kind == "factors.overlap"] == spans


@pytest.mark.parametrize(("periods", "span", "growth"), [(30, 1, 1), (300, 1, 1), (300, 1, 4), (300, 10, 1)])
def test_a_steady_ic_is_called_changed_no_more_often_than_stated(periods, span, growth):
    shocks = np.random.default_rng(0).normal(size=(500, periods + span - 1))
    noise = np.lib.stride_tricks.sliding_window_view(shocks, span, axis=1).sum(axis=2)
    p_values = [find_change(0.3 + each * np.geomspace(growth, 1, periods), span).p_value for each in noise]
    # The far tail is what counts among many factors.
    assert np.mean(np.array(p_values) <= 0.1) <= 0.1 and np.mean(np.array(p_values) <= 0.002) <= 0.004


def test_only_a_factor_that_stopped_or_turned_is_faded():
    early = np.arange(200) < 130
    ics = {"stops": 0.2 * early, "turns": 0.2 - 0.5 * ~early, "starts": 0.2 * ~early, "weakens": 0.25 + 0.2 * early}
    view = factors(panels.panel(np.random.default_rng(0), 100, 200, memory=0.5, steady=0.1, **ics))
    assert sorted(view.result.flags()["faded"]) == ["stops", "turns"]
    assert view.table.loc[list(ics), "changed_at"].astype(float).tolist() == pytest.approx([130] * 4, abs=6)
    assert pd.isna(view.table.at["steady", "changed_at"])


def test_the_example_has_its_planted_truths_found():
    view = factors("demo:panel", time="date", group="stock", controls=["size", "industry"], sample_rows=2000)
    assert view.table["status"].to_dict() == {
        **dict.fromkeys(["slow_value", "fast_reversal"], "works"),
        "stops_halfway": "faded",
        **dict.fromkeys(["size_proxy", "industry_proxy"], "stands_in"),
        **dict.fromkeys(["noise_slow", "noise_rating"], "no_evidence"),
        **dict.fromkeys(["size", "industry"], "control"),
        "noise_by_date": "constant_within_periods",
    }
    assert view.result.flags() == {"faded": ["stops_halfway"], "constant_within_periods": ["noise_by_date"]}
    assert [each.kind for each in view.warnings()] == ["factors.faded", "factors.try_relative"]


def test_a_copy_of_a_control_keeps_no_ic_and_a_hidden_factor_gains_one():
    table = panels.panel(np.random.default_rng(0), 60, 60, size=0.3, own=0.15)
    table = table.assign(copy=np.exp(table["size"]), hidden=table["own"] - table["size"] / 2).drop(columns="own")
    found = factors(table, controls=["size"]).table
    assert found.loc["copy", ["ic_neutral", "status"]].tolist() == [0, "stands_in"]
    assert found.at["hidden", "q_value"] > 0.1 and found.at["hidden", "status"] == "works"


def test_a_leak_is_not_a_factor_that_works():
    table = panels.panel(np.random.default_rng(0), 30, 30, a=0.3)
    view = factors(table.assign(tomorrow=2 * table["label"]))
    assert view.table["status"].to_dict() == {"a": "works", "tomorrow": "leak"} and view.leaders() == ["a"]
    assert "1 of the 1 factor tested" in view.answer().text


@pytest.mark.parametrize("periods", [2, 3, 6])
def test_few_periods_and_a_group_that_is_no_asset_still_give_a_page(periods):
    table = panels.panel(np.random.default_rng(0), 30, periods, a=0.5)
    view = factors(table.assign(asset=table["asset"] % 3))
    assert "turnover" not in view.table and view.table["ic"].notna().all() == (periods > 2)
    assert all(repr(piece) for piece in (view.answer(), view.cards(), view.cautions(), view.listing()))
    assert view.plot().svg()
    with pytest.raises(InputError):
        view.plot_decay()


def test_a_table_that_does_not_suit_is_refused():
    table = panels.panel(np.random.default_rng(0), 10, 20, a=0.3)
    with pytest.raises(InputError, match="needs `time`"):
        factors(table, time=None)
    with pytest.raises(InputError, match="several classes"):
        factors(table.assign(label=pd.qcut(table["label"], 3, labels=["a", "b", "c"])))
