"""What the factors page claims, from the raw table."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests import panels
from tests.claims import Case, amounts, checks, scene


def close(expected):
    return pytest.approx(expected, abs=2e-3)


def when(case):
    """`time` as numbers or dates."""
    time = case.table[case.params.time]
    return time if pd.api.types.is_numeric_dtype(time) else pd.to_datetime(time, dayfirst=bool(case.params.day_first))


def target(case):
    y, by_time = case.y, when(case)
    if classes := case.study._context.data.target.classes:
        return (y.astype(str) == classes[1]).astype(float)
    return (y.groupby(by_time).rank() - 0.5) / y.groupby(by_time).transform("count") if is_ranked(case) else y


def is_ranked(case):
    return case.params.relative == "rank"


def values(case, name):
    column, data = case.table[name], case.study._context.data
    if levels := data.features[data.position(name)].levels:
        return column.astype(str).map({level: float(place) for place, level in enumerate(levels)})
    return amounts(case, name)


def ics(case, name):
    return panels.ic_by_period(values(case, name), target(case), when(case))


def neutral_ics(case, name):
    controls = case.study._context.controls
    numbers = sum(pd.api.types.is_numeric_dtype(case.table[control]) for control in controls)
    degree = 3 if when(case).value_counts().median() >= 50 * numbers else 1
    table = case.table.assign(**{name: values(case, name), case.params.target: target(case)})
    return panels.neutral_ic_by_period(table, name, controls, case.params.time, case.params.target, degree)


def is_nonzero(series, level=0.2):
    """Student's test takes the periods as independent, so what fails it fails any."""
    return stats.ttest_1samp(series, 0).pvalue < level


def has_order(case, name):
    column = case.table[name]
    return (pd.api.types.is_numeric_dtype(column) or column.nunique() <= 2) and len(ics(case, name)) >= 3


def tested_names(case):
    context = case.study._context
    set_aside = {*context.controls, *context.leaks.reasons}
    return [name for name in context.data.names if name not in set_aside and has_order(case, name)]


def has_faded(case, name):
    ic = ics(case, name).to_numpy()
    return any(
        ic[cut:].mean() / ic[:cut].mean() < 1 / 3 and stats.ttest_ind(ic[:cut], ic[cut:]).pvalue < 0.05
        for cut in range(len(ic) // 5, len(ic) - 2)
    )


def stands_in(case, name):
    return is_nonzero(ics(case, name)) and abs(neutral_ics(case, name).mean()) < abs(ics(case, name).mean()) / 2


def judged_ics(case, name):
    return neutral_ics(case, name) if case.params.controls else ics(case, name)


@checks("factors.work")
def work(case, count, tested, target, leaders):
    names = tested_names(case)
    assert tested == len(names) and len(leaders) == min(count, 5)
    assert count <= sum(is_nonzero(judged_ics(case, name)) for name in names)
    sizes = [abs(judged_ics(case, leader["name"]).mean()) for leader in leaders]
    assert sizes == sorted(sizes, reverse=True)


@checks("factors.leader")
def leader(case, name, ic, neutral):
    assert ic == close(ics(case, name).mean()) and is_nonzero(judged_ics(case, name))
    assert neutral is None or neutral == close(neutral_ics(case, name).mean())


@checks("factors.none_works")
def none_works(case, tested, others):
    assert tested == len(tested_names(case))
    for name in tested_names(case):
        if name in others:
            assert has_faded(case, name) or stands_in(case, name)
        else:
            assert not is_nonzero(judged_ics(case, name), 1e-6)


@checks("factors.none_tested")
def none_tested(case):
    assert not tested_names(case)


@checks("factors.changed")
def changed(case, name, before, after, **date):
    ic = ics(case, name)
    early = ic.index < (pd.Timestamp if isinstance(ic.index, pd.DatetimeIndex) else float)(date["when"])
    assert (before, after) == close((ic[early].mean(), ic[~early].mean()))
    assert stats.ttest_ind(ic[early], ic[~early]).pvalue < 0.05


@checks("factors.faded")
def faded(case, name, before, after, **date):
    changed(case, name, before, after, **date)
    assert after / before < 1 / 3


@checks("factors.more_faded")
def more_faded(case, names):
    assert all(has_faded(case, name) for name in names)


@checks("factors.stand_in")
def stand_in(case, names, controls):
    assert all(stands_in(case, name) and not is_nonzero(neutral_ics(case, name), 1e-4) for name in names)


def are_alike_nearby(case, span):
    y, time = target(case), when(case)
    if case.params.group:
        ranks = y.groupby(time).rank(pct=True)
        near, far = (ranks.corr(panels.earlier(ranks, time, case.table[case.params.group], k)[0]) for k in (1, span))
    else:
        near, far = (y.groupby(time).mean().autocorr(lag) for lag in (1, span))
    return near > 0.15 and near > far


@checks("factors.overlap")
def overlap(case, span, **_):
    assert are_alike_nearby(case, span) and case.params.gap < span - 1


@checks("factors.try_relative")
def try_relative(case, share, **_):
    assert case.params.relative is None and len(case.table) >= 5 * when(case).nunique()
    assert share == close(case.y.groupby(when(case)).transform("mean").var() / case.y.var())


@checks("factors.constant")
def constant(case, names):
    assert (case.table.groupby(case.params.time)[names].nunique() <= 1).all(axis=None)


@checks("factors.unranked")
def unranked(case, names):
    assert not any(has_order(case, name) for name in names)


@checks("factors.ambiguous")
def ambiguous(case, rows):
    assert rows == case.table.duplicated([case.params.time, case.params.group], keep=False).sum()


@checks("factors.high_level")
def high_level(case, name, level):
    is_level = (case.table[name].astype(str) == level).astype(float).where(case.table[name].notna())
    assert panels.ic_by_period(is_level, target(case), when(case)).mean() == close(view(case).table.at[name, "ic"])


@checks("factors.ic")
def ic(case, name, ic, icir, positive, periods):
    each = ics(case, name)
    assert (ic, icir, positive, periods) == close((each.mean(), each.mean() / each.std(), (each > 0).mean(), len(each)))


@checks("factors.neutral")
def neutral(case, name, ic):
    assert ic == close(neutral_ics(case, name).mean())


@checks("factors.spread")
def spread(case, name, spread, low, high):
    means = panels.quantile_means(values(case, name), target(case), when(case))
    each = means[4] - means[0]
    assert spread == pytest.approx(each.mean(), rel=1e-4) and low < spread < high and high - low > 2 * each.sem()


@checks("factors.turnover")
def turnover(case, name, turnover, autocorrelation):
    expected = panels.persistence(values(case, name), when(case), case.table[case.params.group])
    assert (autocorrelation, turnover) == close(expected)


def view(case):
    return case.study.method("factors")


def told(table, **keys):
    case = Case.of(table, **{"time": "time", "group": "asset"} | keys)
    page = view(case)
    page.answer(), page.cautions()
    for name in page.result.having("works", "faded")[:2]:
        page._say.paragraph(*page._facts_of(name))
    return case


@scene
def every_kind_of_factor(seed):
    random = np.random.default_rng(seed)
    table = panels.untidy(panels.panel(random, 30, 40, stops=1.0 * (np.arange(40) < 20), flag=0.6, size=0.6), random)
    table = table.assign(
        flag=np.where(table["flag"] > 0, "up", "down"),
        proxy=np.exp(table["size"]),
        weather=np.sin(table["time"]),
        kind=random.choice(["x", "y", "z"], len(table)),
    )
    return told(table, controls=["size"])


@scene
def all_have_faded(seed):
    ics = dict.fromkeys("abcd", 0.5 * (np.arange(60) < 30))
    return told(panels.panel(np.random.default_rng(seed), 40, 60, memory=0, **ics))


@scene
def overlapping_labels_and_nothing_to_test(seed):
    return told(panels.panel(np.random.default_rng(seed), 20, 60, span=4, size=0.1), controls=["size"], gap=1)
