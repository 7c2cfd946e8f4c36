"""Counts with an exposure, and times to an event, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import xgboost
from sklearn.metrics import d2_tweedie_score, roc_auc_score

from featrank import InputError, Selector, Study
from featrank.hazards import RiskSets
from tests.clusters import FEW_TREES, as_folder, on_cluster
from tests.survival import chance_by, concordance, cox, kaplan_meier

QUICK = {"xgboost_params": {"n_estimators": 20}, "forest_params": {"n_estimators": 10}}
DURATION, COUNT = {"target": "weeks", "event": "left"}, {"target": "claims", "exposure": "years"}


def people(random, rows):
    """`brief` and `late` tell only how long a row is watched."""
    flags = {name: random.integers(0, 2, rows) for name in ("flag", "other", "brief")}
    return pd.DataFrame(flags | {"late": random.normal(size=rows), "noise": random.normal(size=rows)})


def durations(seed=0, rows=1200):
    """With many ties, and censoring that depends on a signal too."""
    table = people(random := np.random.default_rng(seed), rows)
    ends = 12 * (random.exponential(size=rows) / np.exp(1.1 * table.flag - 0.6 * table.other)) ** 0.7
    watched = 40 * random.exponential(size=rows) / np.exp(1.2 * table.brief + 0.8 * table.late + 0.5 * table.flag)
    return table.assign(weeks=np.ceil(np.minimum(ends, watched)), left=(ends <= watched).astype(int))


def counts(seed=0, rows=1500):
    """Overdispersed."""
    table = people(random := np.random.default_rng(seed), rows)
    years = np.exp(-table.brief - 0.6 * table.late + 0.3 * random.normal(size=rows))
    rates = np.exp(0.7 * table.flag - 0.5 * table.other) * random.gamma(1.5, 1 / 1.5, rows)
    return table.assign(years=years, claims=random.poisson(rates * years))


@pytest.fixture(scope="module")
def survival():
    return Study(durations(), **DURATION, horizon=10, **QUICK)


@pytest.fixture(scope="module")
def rates():
    return Study(counts(), **COUNT, **QUICK)


def test_what_only_tells_how_long_a_row_was_watched_is_no_signal(survival, rates):
    for study in (survival, rates):
        assert study.evidence().result.signals == ["flag", "other"]
        assert set(study.evidence().table.loc[["brief", "late"], "verdict"]) == {"no_evidence"}
        assert sorted(study.evidence().table.index) == ["brief", "flag", "late", "noise", "other"]
    assert "late" in Study(counts().drop(columns="years"), target="claims").evidence().result.signals


def test_hazard_ratios_their_intervals_and_the_chance_by_the_horizon_are_those_of_coxs_model(survival):
    table, found = durations()[["flag", "other", "weeks", "left"]], survival.effects().table
    X = table[["flag", "other"]]
    fit = cox(X, table.weeks, table.left)
    for name, reference in zip(X, np.exp(np.c_[fit.params, fit.conf_int()]), strict=True):
        assert list(found.loc[name, ["ratio", "ratio_low", "ratio_high"]]) == pytest.approx(list(reference), rel=0.02)
        chances = [chance_by(fit, X.assign(**{name: k}), 10) for k in (0, 1)]
        assert found.at[name, "effect"] == pytest.approx(chances[1] - chances[0], abs=0.01)


def test_what_is_seen_of_a_duration_is_kaplan_and_meiers_estimate_with_greenwoods_error(survival):
    seen = survival.feature("flag").table
    for (_, rows), (_, band) in zip(durations().groupby("flag"), seen.iterrows(), strict=True):
        reference = sm.SurvfuncRight(rows["weeks"], rows["left"]).summary().loc[10]
        assert band["mean"] == pytest.approx(kaplan_meier(rows["weeks"], rows["left"], 10))
        assert band["error"] == pytest.approx(reference["Surv prob SE"], rel=0.15)


def test_rate_ratios_and_their_intervals_are_those_of_a_poisson_fit_with_robust_errors(rates):
    table, found = counts(), rates.effects().table
    terms = sm.add_constant(table[["flag", "other"]])
    fit = sm.GLM(table["claims"], terms, sm.families.Poisson(), exposure=table["years"]).fit(cov_type="HC1")
    for name in ("flag", "other"):
        assert found.at[name, "ratio"] == pytest.approx(np.exp(fit.params[name]), rel=0.01)
        ends = np.exp(fit.conf_int().loc[name])
        assert list(found.loc[name, ["ratio_low", "ratio_high"]]) == pytest.approx(list(ends), rel=0.04)
        totals = [fit.predict(terms.assign(**{name: k}), exposure=table["years"]).sum() for k in (0, 1)]
        assert found.at[name, "effect"] == pytest.approx(np.diff(totals)[0] / table["years"].sum(), rel=0.02)
    sums = table.groupby("flag").sum()
    assert list(rates.feature("flag").table["mean"]) == pytest.approx(list(sums["claims"] / sums["years"]))
    curves = rates.effects().result.files()["effects.csv"]
    assert list(curves.loc[curves["feature"] == "flag", "exposure"]) == pytest.approx(list(sums["years"]))


def test_a_grade_with_a_step_keeps_the_ratios_of_a_fit_by_levels():
    random = np.random.default_rng(0)
    grade = random.integers(1, 7, 6000)
    claims = random.poisson(0.3 * np.array([1, 0.85, 0.8, 0.8, 0.6, 0.62])[grade - 1])
    table = pd.DataFrame({"grade": grade, "claims": claims})
    found = Study(table, target="claims", task="count", contrasts={"grade": [1, 5]}).effects().table
    means = table.groupby("grade")["claims"].mean()
    assert found.at["grade", "ratio"] == pytest.approx(means[5] / means[1], rel=0.01)


def test_the_partial_likelihood_and_the_concordance_with_ties_and_weights():
    table = durations(rows=300)
    fit = cox(table.iloc[:, :5], table.weeks, table.left)
    margins, times, events = fit.model.exog @ fit.params, table.weeks.values, table.left.values
    sets = RiskSets(times, events, np.ones(300))
    assert -sets.losses(margins).sum() == pytest.approx(fit.llf)
    columns = table.iloc[:, :5].to_numpy(float)
    left = sets.departures(columns, np.exp(margins)) * np.sqrt(np.exp(margins) * sets.accrued(np.exp(margins)))[:, None]
    assert np.sqrt(np.diag(np.linalg.inv(left.T @ left))) == pytest.approx(fit.bse, rel=0.03)
    copies = np.random.default_rng(0).integers(1, 4, 300)
    for scores in (margins, margins.round()):
        repeated = [np.repeat(each, copies) for each in (times, scores, events)]
        assert RiskSets(times, events, 1.0 * copies).concordance(scores) == pytest.approx(concordance(*repeated))


def test_roc_auc_is_the_c_index_or_the_area_under_lorenzs_curve(survival, rates):
    table = durations()
    reference = concordance(table["weeks"], table["late"], table["left"])
    assert survival.roc_auc().table.at["late", "auc"] == pytest.approx(reference)
    table = counts()
    sides, weights = np.repeat([1, 0], len(table)), [*table["claims"], *table["years"]]
    reference = roc_auc_score(sides, [*table["late"]] * 2, sample_weight=weights)
    assert rates.roc_auc().table.at["late", "auc"] == pytest.approx(reference)
    for view in (survival.roc_auc(), rates.roc_auc()):
        false, true = view.curve("flag").to_numpy().T
        assert np.diff(false) @ (true[1:] + true[:-1]) / 2 == pytest.approx(view.table.at["flag", "auc"])


def test_the_boosted_model_of_counts_is_xgboosts_own_with_the_offset(rates):
    table, X = counts(), rates.matrix().to_numpy()
    start = np.log(table["claims"].sum() / table["years"].sum())
    rows = xgboost.DMatrix(X, table["claims"], base_margin=start + np.log(table["years"]))
    reference = xgboost.train({"objective": "count:poisson", "max_depth": 5, "eta": 0.03}, rows, 20)
    # Weights move the edges of XGBoost's bins a little.
    assert np.abs(np.log(rates.booster().inplace_predict(X) * table["years"] / reference.predict(rows))).mean() < 0.03


def test_counts_on_a_cluster_give_what_one_machine_gives():
    folder = as_folder(counts(rows=4000).round({"late": 1, "noise": 1}))
    spread, whole = on_cluster(folder, max_rows=2000, **COUNT), Study(folder, **COUNT, **FEW_TREES)
    ours, theirs = spread.shap().result, whole.shap().result
    assert ours.rows == 4000 and list(ours.table["shap"]) == pytest.approx(list(theirs.table["shap"]), abs=0.005)
    assert spread.evidence().result.signals == ["flag", "other"]


def test_your_own_models_are_scored_with_the_offset_and_by_the_c_index():
    table = counts()
    X, offset = table.iloc[:, :5], np.log(table["years"])
    model = xgboost.XGBRegressor(objective="count:poisson", n_estimators=60, max_depth=2, base_score=0.1)
    model.fit(X, table["claims"], base_margin=offset)
    study, expected = Study(table, **COUNT, model=model), model.predict(X, base_margin=offset)
    reference = d2_tweedie_score(table.claims / table.years, expected / table.years, sample_weight=table.years, power=1)
    assert study.xgboost().result.score.value == pytest.approx(reference, abs=0.002)
    assert study.shap().result.unit == "log"

    table = durations()
    X = table.iloc[:, :5]
    model = xgboost.XGBRegressor(objective="survival:cox", n_estimators=10).fit(X, table.weeks * (2 * table.left - 1))
    study = Study(table, **DURATION, model=model)
    reference = concordance(table["weeks"], model.predict(X), table["left"])
    assert study.xgboost().result.score.value == pytest.approx(reference, abs=1e-4)
    assert study.shap().result.unit == "log hazard"
    with pytest.raises(InputError, match="model of the hazard"):
        Study(table, **DURATION, model=xgboost.XGBRegressor(n_estimators=5).fit(X, table["weeks"])).data()


@pytest.mark.parametrize(("make", "keys"), [(durations, DURATION), (counts, COUNT)])
def test_the_selector_keeps_the_signals_and_neither_keys_column(make, keys):
    table, keys = make(), dict(keys)
    y = table.pop(keys.pop("target"))
    assert list(Selector(**keys).fit(table, y).get_feature_names_out()) == ["flag", "other"]


@pytest.mark.parametrize(("make", "keys"), [(durations, DURATION), (counts, COUNT)])
def test_a_weight_counts_as_so_many_copies(make, keys):
    table = make(rows=600)
    copies = 1 + 2 * (table["noise"] > 0)
    keys = keys | {"features": ["flag", "other"], "structure": "none"} | ({"horizon": 9} if "event" in keys else {})
    weighted = Study(table.assign(w=copies), weight="w", **keys).effects().table
    repeated = Study(table.loc[table.index.repeat(copies)].reset_index(drop=True), **keys).effects().table
    assert weighted.loc["flag", "ratio"] == pytest.approx(repeated.loc["flag", "ratio"], rel=0.02)
    assert weighted.loc["flag", "effect"] == pytest.approx(repeated.loc["flag", "effect"], rel=0.02)


def test_durations_that_all_end_and_are_sorted_have_signals_and_no_order():
    table = durations().query("left == 1").sort_values("weeks", ignore_index=True)
    study = Study(table, **DURATION)
    assert "flag" in study.evidence().result.signals and not study._context.data.found


@pytest.mark.parametrize(
    ("changes", "keys", "message"),
    [
        ({"weeks": lambda t: t.weeks - 3}, DURATION, "duration cannot be negative"),
        ({"weeks": "soon"}, DURATION, "duration must be a number"),
        ({"left": 0}, DURATION, "no event"),
        ({"left": lambda t: t.left + 1}, DURATION, "Set `positive`"),
        ({}, DURATION | {"positive": 7}, "positive"),
        ({}, DURATION | {"horizon": 9000}, "Choose a time"),
        ({}, {"target": "weeks", "task": "survival"}, "needs `event`"),
        ({}, DURATION | {"task": "regression"}, "does not go with"),
        ({}, DURATION | {"exposure": "years"}, "does not go with"),
        ({"claims": lambda t: t.claims - 1}, COUNT, "count cannot be negative"),
        ({"years": lambda t: t.years - 1}, COUNT, "exposure cannot be negative"),
        ({"years": lambda t: t.years.round()}, COUNT, "although the exposure"),
        ({"claims": 0}, COUNT, "no event"),
    ],
)
def test_bad_input_is_refused_before_any_stage(changes, keys, message):
    table = durations(rows=100).join(counts(rows=100)[["years", "claims"]]).assign(**changes)
    with pytest.raises(InputError, match=message):
        Study(table, **keys).data()


def test_rows_with_no_exposure_and_no_count_are_left_out():
    table = counts(rows=100)
    table.loc[:9, ["years", "claims"]] = 0
    assert len(Study(table, **COUNT).data().frame()) == 90


def test_a_price_or_a_grade_is_not_taken_for_a_count_or_a_duration():
    table = people(random := np.random.default_rng(0), 500).assign(area=random.lognormal(4, 0.5, 500))
    for target in (table.area * random.uniform(0, 9, 500)).round(-2), (table.area / 30).round().clip(1, 5) - 1:
        study = Study(table.assign(status=table.flag, time=target), target="time", structure="none")
        assert study._context.data.reading.other_question is None
