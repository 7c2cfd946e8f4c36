import numpy as np
import pandas as pd
import pytest
from scipy import stats

from featrank.report.evidence_facts import untestable
from tests.claims import Case, checks, scene, verify
from tests.claims.evidence import most_pass, p_beside
from tests.claims.plainly import bands, features, forest_gain, gain, numbers, p_of_link, score_of
from tests.claims.regression import design_columns
from tests.claims.summary import CLEAR, FEW_TREES, RIVALS, adds, leaks, with_a_leak
from tests.support import small_table, with_task


@checks("brief.size")
def the_table_is_that_large(case, **size):
    assert (size["rows"], size["features"]) == features(case.table, case.params).shape


@checks("brief.few_rows")
def the_rows_are_that_few(case, rows):
    assert rows == len(case.table) < 300


@checks("brief.span")
def those_are_the_first_and_last_day(case, first, last):
    days = pd.to_datetime(case.table[design_columns(case)["time"][0]])
    assert (pd.Timestamp(first), pd.Timestamp(last)) == (days.min(), days.max())


@checks("brief.rate")
def the_class_has_that_share(case, target, label, share, classes):
    shares = case.table[target].astype(str).value_counts(normalize=True)
    assert classes == len(shares) and share == pytest.approx(shares[label] if classes == 2 else shares.max())
    assert share == pytest.approx(shares[label])


@checks("brief.mean")
def that_is_the_mean(case, target, mean):
    assert mean == pytest.approx(case.table[target].mean(), abs=1e-6)


def scored(kind, metric):
    @checks(kind)
    def a_forest_scores_much_the_same(case, target, label, value, baseline):
        assert value == pytest.approx(score_of(case, metric, leaks(case)), abs=0.1)
        assert target == case.params.target and value > baseline


scored("brief.pairs", "ROC AUC")
scored("brief.variation", "R²")
scored("brief.classes", "mean ROC AUC")
scored("brief.order", "rank IC")


def signals(case):
    return case.study.evidence().result.signals


@checks("brief.also")
def they_count_and_add_less_than_the_first(case, names, most):
    first, *_ = found = signals(case)
    gains = [gain(case.table, case.y, name, [each for each in found if each != name]) for name in names[:RIVALS]]
    shares, p_values, _ = zip(*gains, strict=True)
    most_pass(p_values, case.params.fdr)
    assert first not in names and max(shares) < gain(case.table, case.y, first, []).share + 0.02


@checks("brief.no_link")
def they_are_unrelated_to_the_target(case, names, most):
    def p_value(name):
        if not case.params.time:
            return p_of_link(case.table[name], case.y)
        x, y = (numbers(column).rank() - (len(column) + 1) / 2 for column in (case.table[name], case.y))
        return stats.ttest_1samp((x * y).groupby(bands(case.table[case.params.time], 10)).mean(), 0).pvalue

    # They are in the order of the ranking, so those nearest to a link come first.
    assert not any(p_value(name) < min(1e-4, 0.01 / len(names)) for name in names[: 5 * RIVALS])


def are_related(case, names):
    partners = case.study.evidence().result.table["partner"]
    most_pass([min(p_beside(case, name, given) for given in ([], [partners[name]])) for name in names], case.params.fdr)


@checks("brief.nothing_new")
def they_are_related_but_not_beside_the_others(case, names, most):
    are_related(case, names[:RIVALS])
    for name in names[:RIVALS]:
        found = adds(case, name, signals(case))
        if found.p_robust < CLEAR and found.share > 0.02:  # which may be only a shape of the signals that lines miss
            assert forest_gain(case.table, case.y, name, signals(case)) < 0.02, (name, found)


@checks("brief.faded")
def the_later_half_has_lost_most_of_the_link(case, names, most):
    late = case.table[case.params.time].rank(pct=True) > 0.5
    early, later = (half[names].corrwith(half[case.params.target]).abs() for _, half in case.table.groupby(late))
    assert (later < early / 2).all()


def fifths(case):
    return pd.qcut(case.table[case.params.time], 5, labels=False, duplicates="drop")


@checks("brief.shifted")
def some_fifth_has_other_values(case, names, most):
    for name in names:
        assert stats.kruskal(*(part.dropna() for _, part in case.table[name].groupby(fifths(case)))).pvalue < 1e-3


@checks("brief.flipped")
def two_fifths_have_opposite_links(case, names, most):
    y = pd.Series(pd.factorize(case.y)[0], case.table.index)
    links = pd.DataFrame([part[names].corrwith(y[part.index]) for _, part in case.table.groupby(fifths(case))])
    assert (links.min() < -0.1).all() and (links.max() > 0.1).all()


@checks("brief.untestable")
def each_has_a_reason_that_holds(case, names, most):
    reasons = untestable(case.study.evidence().result)
    assert set(names) == {name for reason in reasons for name in reason["names"]}
    verify(case, reasons)


def briefed(table, methods=("evidence",), **keys):
    case = Case.of(table, target="label", fdr=0.01, methods=list(methods), **FEW_TREES, **keys)
    case.study.merge().brief_page()
    return case


@scene
def many_signals_and_a_proxy(seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(600, 7)), columns=[*"abcdefg"])
    label = table.iloc[:, :6] @ [4, 2.5, 1.6, 1, 0.8, 0.7] + 1.6 * random.normal(size=600)
    case = briefed(table.assign(g=table.g + table.a, label=label))
    assert set(signals(case)) == set("abcdef") and signals(case)[:3] == [*"abc"]
    return case


@scene
def two_classes_and_a_leak(seed):
    return briefed(with_a_leak(with_task(small_table(280, seed), "binary").drop(columns="kind")))


@scene
def a_shift_and_a_flip(seed):
    random, day = np.random.default_rng(seed), np.arange(1000)
    late, turns = day >= 800, random.integers(0, 2, 1000)
    steady = random.normal(size=1000) + late
    label = 2 * steady + (turns - 0.5) * np.where(day // 200 == 1, -3, 3) + random.logistic(size=1000) > 0
    table = pd.DataFrame({"day": day, "steady": steady, "turns": turns, "label": np.where(label, "yes", "no")})
    return briefed(table, ["evidence", "information"], time="day", controls=["turns"], positive="yes")


@scene
def three_classes(seed):
    return briefed(with_task(small_table(400, seed), "multiclass"), ["xgboost"])


@scene
def a_panel_with_a_factor_that_stops(seed):
    random = np.random.default_rng(seed)
    day = np.repeat(np.arange(60), 30)
    table = pd.DataFrame(random.normal(size=(len(day), 2)), columns=["steady", "stops"])
    table = table.assign(
        date=pd.date_range("2024-01-01", periods=60).strftime("%Y-%m-%d")[day], rare=np.arange(1800) == 7
    )
    table["label"] = table.steady + table.stops * (day < 30) + random.normal(size=len(day))
    case = briefed(table, ["factors", "evidence"], time="date")
    assert list(case.study.evidence().result.untestable) == ["rare"]
    return case
