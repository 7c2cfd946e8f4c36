"""The verdicts, by statsmodels on the raw table."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from tests.claims import Case, checks, scene
from tests.claims.method import _agrees_with_a_forest, is_numeric_target, is_plain, numbers_of
from tests.claims.plainly import gain, held_out_score, score_of
from tests.claims.regression import cells, design_columns, p_of_adding, r_squared
from tests.support import small_table

FEW_TREES = {"forest_params": {"n_estimators": 30}}


def verdicts(case):
    """The rows of the CSV file that are neither leaks nor controls."""
    result = case.study.evidence().result
    return result.table.drop(index=[*result.leaks, *result.controls])


def bands(column, count=8):
    """An indicator for each level, or for each of some bands, with missing values as one more."""
    if pd.api.types.is_numeric_dtype(column) and column.nunique() > 25:
        column = pd.qcut(column, count, duplicates="drop")
    column = column.astype(str)
    return pd.get_dummies(column.where(column.isin(column.value_counts().index[:30])), dtype=float).to_numpy()


def ranks(case, name):
    values = numbers_of(case)[name].rank(pct=True).fillna(0.5).to_numpy()
    return (values - values.mean())[:, None]


def terms(case, names):
    parts = [part for name in names for part in (bands(case.table[name]), ranks(case, name))]
    return np.hstack([np.ones((len(case.table), 1)), *parts])


def left_over(values, given):
    return values - sm.OLS(values, given).fit().fittedvalues.reshape(values.shape)


def outcomes(case):
    return case.y.rank(pct=True).to_frame().to_numpy() if is_numeric_target(case) else bands(case.y.astype(str))[:, 1:]


def p_beside(case, name, others, *held):
    """The least p-value of a slope, of bands, and of a product with one of `others`, beside those."""
    given, own = np.hstack([terms(case, others), *held]), ranks(case, name)
    ways = (own, bands(case.table[name]), *(own * ranks(case, other) for other in others))
    return min(p_of_adding(y, given, added) for added in ways for y in outcomes(case).T)


def explained(case, name, by):
    """The share of one column's variance that another explains."""
    column = case.table[name]
    values = ranks(case, name) if pd.api.types.is_numeric_dtype(column) else bands(column)
    values = np.hstack([values, column.isna().to_frame()]).astype(float)
    return r_squared(values, terms(case, [by]))


def most_pass(p_values, rate):
    """A rate promises no more than this: the cruder test here is allowed twice as many misses."""
    assert (np.array(p_values) > 0.1).sum() <= np.ceil(2 * rate * len(p_values)) - (0 < len(p_values) < 3)


@checks("evidence.signals")
def _(case, count, total, other, target, rate, controls):
    table = verdicts(case)
    signals = table.index[table["q_own"] <= rate].tolist()
    assert (count, total, rate, controls) == (len(signals), len(table), case.params.fdr, bool(case.params.controls))
    if not (case.params.feature_groups or case.params.relative):
        result = case.study.evidence().result
        given = [*signals, *case.params.controls]
        # These have checks of their own.
        apart = [*result.beside_leaks, *(name for names in design_columns(case).values() for name in names)]
        signals = [name for name in signals if name not in apart]
        drift = [bands(cells(case, "time").astype(float), 30)] if "time" in design_columns(case) else []
        most_pass([p_beside(case, name, [each for each in given if each != name], *drift) for name in signals], rate)


@checks("evidence.redundant", "evidence.only_redundant")
def _(case, count, rate=None, **_):
    table, fdr = verdicts(case), case.params.fdr
    names = table.index[(table["q_value"] <= fdr) & (table["q_own"] > fdr)]
    assert count == len(names) and (rate is None or (table["q_own"] > rate).all())
    partners = table.loc[names, "partner"].items()
    most_pass(
        [min(p_beside(case, name, []), p_beside(case, name, [partner])) for name, partner in list(partners)[:20]], fdr
    )


@checks("evidence.only_together")
def _(case):
    score, table = case.study.evidence().result.score, case.table
    without = held_out_score(table, case.params, score.metric, verdicts(case).index) if case.params.controls else 0
    assert held_out_score(table, case.params, score.metric) > max(without, score.baseline)


@checks("evidence.none_to_judge")
def _(case):
    assert verdicts(case).empty


@checks("evidence.of_ranks")
def _(case, target):
    assert case.table[target].kurt() > 3


@checks("evidence.beside_leaks")
def _(case, names, leaks):
    for name in names:
        assert gain(case.table, case.y, name, []).p_value > 1e-4
        assert p_of_adding(case.y, sm.add_constant(case.table[leaks]), ranks(case, name)) < case.params.fdr


@checks("evidence.nothing")
def _(case, rows, rate, **_):
    table = verdicts(case)
    assert rows == len(case.table) and (table["q_value"] > rate).all()
    if not (design_columns(case) or case.study.evidence().result.untestable):
        assert all(p_beside(case, name, []) > 1e-4 / len(table) for name in table.index)


@checks("evidence.one_of")
def _(case, signal, rivals, **_):
    for rival in rivals:
        assert max(explained(case, signal, rival), explained(case, rival, signal)) > 0.25


@checks("evidence.least_sure")
def _(case, names, rate):
    table = verdicts(case)
    assert set(names) == set(table.index[table["q_own"].between(rate, case.params.fdr, inclusive="right")])


def scores_as_a_forest(case, metric, value, names):
    without = set(case.study._context.data.names) - set(names)
    if is_plain(case) and design_columns(case):
        assert value == pytest.approx(
            score_of(case, metric, {*without, *case.study._context.data.key_features}), abs=0.12
        )
    elif is_plain(case):
        _agrees_with_a_forest(case, {"metric": metric, "value": value}, without, within=0.12)


@checks("evidence.signals_alone")
def _(case, metric, value, of_all, controls, falls_short):
    scores_as_a_forest(case, metric, value, [*case.study.evidence().result.signals, *case.params.controls])
    scores_as_a_forest(case, metric, of_all, [*verdicts(case).index, *case.params.controls])
    assert falls_short or of_all - value < 0.01 + 2 / np.sqrt(len(case.table))


@checks("evidence.controls_alone")
def _(case, metric, value, of_all):
    scores_as_a_forest(case, metric, value, case.params.controls)
    scores_as_a_forest(case, metric, of_all, [*verdicts(case).index, *case.params.controls])


@checks("evidence.leak_scores")
def _(case, names, honest, leaky):
    scores_as_a_forest(case, honest["metric"], honest["value"], verdicts(case).index)
    assert leaky["value"] > honest["value"] - 0.01


@checks("evidence.carried")
def _(case, signal, names):
    assert (verdicts(case).loc[names, "verdict"] == "redundant").all()
    for name in names[:6] if signal in case.table else []:
        assert max(explained(case, name, signal), explained(case, signal, name)) > 0.01


@checks("evidence.cluster")
def _(case, group, names):
    for name in names[:6]:
        assert max(max(explained(case, name, k), explained(case, k, name)) for k in names[:20] if k != name) > 0.45


@checks("evidence.group")
def _(case, group, names):
    assert group in case.params.feature_groups and verdicts(case).loc[names, "q_own"].nunique() == 1


@checks("evidence.no_repetition")
def _(case):
    names = [name for name in verdicts(case).index if case.table[name].nunique() > 1][:10]
    assert all(explained(case, a, b) < 0.7 for a in names for b in names if a != b)


def lowest_over_mean(case, name):
    """Of the variance that a feature explains in each fifth of the time, beside the other signals."""
    others = [each for each in case.study.evidence().result.signals if each != name]
    fifths = case.table.groupby(pd.qcut(cells(case, "time").rank().to_numpy(), 5, labels=False))
    gains = [gain(part, case.y[part.index], name, others).share for _, part in fifths]
    return min(gains) / np.mean(gains)


@checks("evidence.steady")
def _(case, names):
    assert all(lowest_over_mean(case, name) > 0.15 for name in names)


@checks("evidence.unsteady")
def _(case, names):
    assert all(lowest_over_mean(case, name) < 0.6 for name in names)


@checks("evidence.few")
def _(case, key, count):
    assert cells(case, key).nunique() == count


@checks("evidence.assumed")
def _(case, keys):
    assert set(keys) == set(design_columns(case))


def told(table, seed, **keys):
    case = Case.of(table, target="label", seed=seed, **FEW_TREES, **keys)
    view = case.study.evidence()
    view.answer(), view.redundancy(), view.over_time(), view.cautions()
    return case


@scene
def copies_and_a_leak(seed):
    table = small_table(500, seed)
    return told(table.assign(twin=table.a * 3, c2=table.c + table.d / 9, leak=table.label * 2), seed)


@scene
def a_cause_that_hides_another(seed):
    table = small_table(300, seed)
    return told(table[["a", "b"]].assign(label=table.a + 0.02 * table.b + 0.01 * table.c), seed)


@scene
def a_stand_in_for_a_control(seed):
    table = small_table(300, seed)[["a", "c", "d"]]
    return told(
        table.assign(c=table.a + table.c / 2, label=table.a + table.d).drop(columns="d"), seed, controls=["a"], fdr=0.01
    )


@scene
def noise_in_few_groups(seed):
    table = small_table(150, seed).assign(label=small_table(150, seed + 50).c, shop=np.arange(150) % 4)
    return told(table, seed, group="shop", fdr=0.01)


@scene
def an_effect_that_ends(seed):
    table = small_table(2000, seed)[["a", "b", "c"]].assign(day=np.arange(2000))
    table["label"] = table.a + 2 * table.b * (table.day < 1200) + table.pop("c") / 2
    return told(table, seed, time="day")


@scene
def a_faint_group(seed):
    """The slope is made exactly as steep as gives a p-value near 0.003."""
    table = small_table(300, seed)[["a", "b", "c"]]
    noise = left_over(table.pop("c").to_numpy(), np.column_stack([np.ones(300), table]))
    table["label"] = noise / noise.std() + 3.1 * table.a / table.a.std() / np.sqrt(300)
    case = told(table, seed, feature_groups={"pair": ["a", "b"]}, fdr=0.2)
    assert verdicts(case).at["a", "q_own"] == pytest.approx(0.05, abs=0.15)
    return case


@scene
def heavy_tails_and_rare_towns(seed):
    table = small_table(300, seed)
    town = pd.Series(np.where(table.index < 280, table.index % 35, table.index)).map("town {}".format)
    return told(table[["a"]].assign(town=town, label=np.exp(2 * table.a + table.c)), seed, controls=["town"])


@scene
def nearly_as_many_controls_as_rows(seed):
    table = small_table(60, seed)
    controls = pd.DataFrame(np.random.default_rng(seed + 50).normal(size=(60, 38))).add_prefix("x")
    table = controls.assign(a=table.a, label=table.a + table.c / 3)
    case = Case.of(table, target="label", seed=seed, controls=list(controls))
    case.study.evidence().conclusion()
    return case


@scene
def only_controls(seed):
    case = Case.of(small_table(40, seed)[["a", "label"]], target="label", seed=seed, controls=["a"])
    case.study.evidence().conclusion()
    return case
