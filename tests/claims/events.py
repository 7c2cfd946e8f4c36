"""The references are statsmodels' Poisson fit and Cox model, on the straight terms of the raw columns."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from featrank.data.examples import churn
from featrank.report.brief import _predicted
from featrank.wording import wording
from tests.claims import Case, checks, scene
from tests.methods.test_events import COUNT, DURATION, QUICK, counts, durations
from tests.survival import chance_by, concordance, cox, kaplan_meier


def ended(case):
    return case.table[case.params.event].astype(str) == (case.params.positive or "1")


def exposure_of(case):
    return case.table[case.params.exposure] if case.params.exposure else 0 * case.y + 1


def seen_of(case, rows, subject):
    """The rate in these rows, or their chance of the event by the horizon."""
    if not case.params.event:
        return case.y[rows].sum() / exposure_of(case)[rows].sum()
    return kaplan_meier(case.y[rows], ended(case)[rows], subject["horizon"])


def fitted_at(case, feature, basis, places, rows=slice(None), events=None):
    """The fit with the `held` features beside this one, and its terms with the feature at each of these places."""
    table = case.table[[feature, *basis["held"]]]
    versions = [table.assign(**{feature: pd.Series(place["exact"][0], table.index)}) for place in places]
    terms = pd.get_dummies(pd.concat([table, *versions]).astype(table.dtypes), drop_first=True).astype(float)
    own, *versions = (terms.iloc[start : start + len(table)] for start in range(0, len(terms), len(table)))
    if case.params.event:
        return cox(own[rows], case.y[rows], (ended(case) if events is None else events)[rows]), versions
    fit = sm.GLM(case.y, own.assign(_one=1), sm.families.Poisson(), exposure=exposure_of(case)).fit()
    return fit, [each.assign(_one=1) for each in versions]


def ratio_of(case, gap, **options):
    fit, (start, end) = fitted_at(case, gap["feature"], gap["basis"], [gap["start"], gap["end"]], **options)
    return np.exp((end - start).iloc[0] @ fit.params)


def change_of(case, feature, subject, basis, *places):
    fit, versions = fitted_at(case, feature, basis, places)
    if case.params.event:
        return np.diff([chance_by(fit, each, subject["horizon"]) for each in versions])[0]
    return np.diff([np.average(np.exp(each @ fit.params), weights=exposure_of(case)) for each in versions])[0]


@checks("events.counts")
def _(case, target, total, exposure, exposed):
    assert total == case.table[target].sum() and exposure == (case.params.exposure or "")
    assert exposed == pytest.approx(exposure_of(case).sum())


@checks("events.durations")
def _(case, target, event, ending, others, events, censored):
    codes = case.table[event].astype(str)
    assert (events, censored) == ((codes == ending).sum(), (codes != ending).sum())
    assert {*others, ending} == set(codes) and target == case.y.name


@checks("events.drift")
def _(case, target, gap, time, before, after, turns, fades):
    early = ratio_of(case, gap, events=ended(case) & (case.y <= time))
    late = ratio_of(case, gap, rows=case.y > time)
    assert np.log([before, after]) == pytest.approx(np.log([early, late]), abs=0.15)
    assert fades == (abs(np.log(late)) < abs(np.log(early))) and (not turns or (early > 1) != (late > 1))


@checks("events.leak")
def _(case, feature, told, partner):
    values, had = case.table[feature], ended(case) if case.params.event else case.y > 0
    if told in ("event", "any"):
        assert max(np.mean((marks == had) == side) for marks in (values > 0, values.notna()) for side in (0, 1)) > 0.95
    else:
        rows, told = had if told == "time" else slice(None), case.y / exposure_of(case) if told == "rate" else case.y
        assert abs(stats.spearmanr(values[rows], told[rows])[0]) > 0.98


@checks("events.looks_exposed")
def _(case, keys, command):
    logs = sm.add_constant(np.log(case.table[keys["exposure"]].to_numpy()))
    assert sm.GLM(case.y.to_numpy(), logs, sm.families.Poisson()).fit().params[1] == pytest.approx(1, abs=0.3)
    assert keys["exposure"] in command


@checks("events.looks_censored")
def _(case, keys, command):
    time, had = case.table[keys["target"]], case.table[keys["event"]].astype(str) == keys.get("positive", "1")
    assert time[had].mean() < time[~had].mean() and keys["event"] in command


@checks("events.ordered", "events.explained")
def _(case, target, label, value, baseline):
    held = case.study.predictions()
    if case.params.event:
        found = concordance(held["duration"], held["predicted"], held["observed"])
    else:
        family, means = sm.families.Poisson(), (held["predicted"] * held["exposure"], held["exposure"])
        left, whole = (family.deviance(case.y, each * case.y.sum() / each.sum()) for each in means)
        found = 1 - left / whole
    assert value == pytest.approx(found, abs=0.05) and baseline == (0.5 if case.params.event else 0)


def tell(table, **keys):
    case = Case.of(table, **keys, **QUICK, methods=["evidence", "effects"])
    case.study.data().answer()
    case.study.effects().answer()
    return case


def leaks_of(table, keys, *names):
    case = Case.of(table, **keys)
    reasons = case.study._context.leaks.reasons
    assert set(reasons) == set(names)
    wording().paragraph(*reasons.values())
    return case


def plain_score(case):
    wording().paragraph(_predicted(case.study.merge()._findings)[0])
    return case


@scene
def claims_with_their_cost(seed):
    table = counts(seed, 800)
    return leaks_of(table.assign(cost=(table.claims > 0) * (5 + table.noise)), COUNT, "cost")


@scene
def a_last_bill_and_a_reason_for_leaving(seed):
    table = durations(seed, 600)
    leaks = {"billed": 20 * table.weeks + table.noise, "reason": table.flag.where(table.left == 1)}
    return leaks_of(table.assign(**leaks), DURATION, *leaks)


@scene
def claims(seed):
    return plain_score(tell(counts(seed, 800), **COUNT))


@scene
def two_ways_to_end(seed):
    table = durations(seed, 800)
    return plain_score(tell(table.assign(left=np.where(table.left, 2, table.brief)), **DURATION, positive=2))


@scene
def an_offer_that_wears_off(seed):
    table = churn.generate(3000 + seed)[["welcome_offer", "contract", "months", "churned"]]
    return tell(table, target="months", event="churned")


@scene
def a_count_without_its_key(seed):
    case = Case.of(counts(seed, 800), target="claims", structure="none")
    case.study.data().answer()
    return case


@scene
def a_study_that_ended(seed):
    table = durations(seed, 400).query("left == 1").reset_index(drop=True)
    case = Case.of(table.assign(weeks=table.weeks.clip(upper=15), left=1 * (table.weeks <= 15)), target="weeks")
    case.study.data().answer()
    return case
