"""The recommended features and their model, by least squares on the raw table."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy, ks_2samp
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from featrank.methods.evidence import fold_orders
from tests.claims import Case, checks, scene
from tests.panels import factor_panel
from tests.support import points_by_hand, small_table, with_task


def sets(case):
    return set(case.study.selection().selected), set(case.study.evidence().result.signals)


def is_number(column):
    return column.dtype.kind in "if" and column.nunique() > 2


def fitted(case, names):
    """The target and its fit on deciles and levels, with the share that this explains beyond chance."""
    y = case.y.to_frame() if is_number(case.y) else pd.get_dummies(case.y)
    given = [pd.Series(1, y.index)]
    for column in (case.table[name] for name in names):
        given += [column.fillna(0), pd.get_dummies(pd.qcut(column, 10, duplicates="drop"))] if is_number(column) else []
        given += [] if is_number(column) else [pd.get_dummies(column)]
    y, given = y.to_numpy(float), pd.concat(given, axis=1).to_numpy(float)
    slopes, _, rank, _ = np.linalg.lstsq(given, y)
    return (
        y,
        given @ slopes,
        1 - (y - given @ slopes).var(axis=0).sum() / y.var(axis=0).sum() * len(y) / (len(y) - rank),
    )


def r_squared(case, names):
    return fitted(case, names)[2]


def noise(case):
    return 2 / np.sqrt(len(case.table))


def ics(case, scores):
    """By period."""
    ranks = pd.DataFrame({"x": scores, "y": case.y}).groupby(case.table[case.params.time]).rank()
    return ranks.groupby(case.table[case.params.time]).apply(lambda rows: rows.x.corr(rows.y))


def is_independent(case):
    data = case.study._context.data
    return data.time is None and data.group is None and data.fold is None and data.weight is None


@checks("selection.enough")
def _(case, names):
    params, table = case.params, case.study.selection().table
    assert set(names) == set(table.index[table["selected"]])
    assert params.size or set(names) <= {*sets(case)[1], *params.keep, *params.controls}
    assert (table.loc[names, "folds_kept"] > 0).all()


@checks("selection.nothing")
def _(case):
    selected, signals = sets(case)
    assert not selected and (not is_independent(case) or r_squared(case, signals) < 0.02 + noise(case))


@checks("selection.small_scores")
def _(case, metric, value, scored_on, trees):
    assert trees in (None, case.study.evidence().result.score.value)
    assert ("later" in scored_on) == (case.study._context.data.time is not None and not case.params.fold)
    y, predicted, explained = fitted(case, sets(case)[0])
    if is_independent(case) and metric in ("R²", "ROC AUC"):
        expected = explained if metric == "R²" else roc_auc_score(y[:, 0], predicted[:, 0])
        assert value == pytest.approx(expected, abs=noise(case))


@checks("selection.estimator_scores")
def _(case, estimator, loss, value, of_none):
    assert estimator in (case.params.estimator, type(case.params.estimator).__name__)
    if (
        is_independent(case)
        and loss in ("squared error", "log loss")
        and not (case.params.keep or case.params.controls)
    ):
        spread = case.y.var() if loss == "squared error" else entropy(case.y.value_counts())
        assert of_none == pytest.approx(spread, rel=0.1)
        assert value < spread * (1.15 + noise(case) - r_squared(case, sets(case)[0]))


@checks("selection.all_signals")
def _(case, count):
    selected, signals = sets(case)
    assert len(signals) == count and signals <= selected


@checks("selection.not_needed", "selection.no_fold")
def _(case, names):
    selected, signals = sets(case)
    assert set(names) <= signals - selected
    if not case.params.size and case.params.estimator is None:
        assert r_squared(case, selected | set(names)) - r_squared(case, selected) < 0.02 + noise(case)


@checks("selection.over_size")
def _(case, names):
    selected, signals = sets(case)
    assert set(names) <= signals - selected and len(selected - set(case.params.controls)) >= case.params.size[0]


@checks("selection.faded")
def _(case, names):
    for name in set(names) - sets(case)[0] or [None]:
        fifths = [part.mean() for part in np.array_split(ics(case, case.table[name]).to_numpy(), 5)]
        assert fifths[-1] / fifths[0] < 0.5


@checks("selection.low_iv")
def _(case, names):
    for name in set(names) - sets(case)[0] or [None]:
        column = case.table[name]
        shares = pd.crosstab(
            pd.qcut(column, 4) if is_number(column) else column, case.y, normalize="columns"
        ).to_numpy()
        assert np.diff(shares)[:, 0] @ np.diff(np.log(shares))[:, 0] < case.params.min_iv + noise(case)


@checks("selection.design")
def _(case, names):
    flags = case.study.evidence().result.flags()
    assert set(names) <= set(flags["design"]) - sets(case)[0]


@checks("selection.forced")
def _(case, names):
    selected, signals = sets(case)
    assert set(names) == (selected - signals) & {*case.params.keep, *case.params.controls}


@checks("selection.filled")
def _(case, names):
    selected, signals = sets(case)
    assert set(names) == selected - signals - {*case.params.keep, *case.params.controls}
    assert len(selected - set(case.params.controls)) <= case.params.size[0]


@checks("selection.too_few")
def _(case, count, least):
    assert len(sets(case)[0] - set(case.params.controls)) == count < least == case.params.size[0]


@checks("selection.without_leaks")
def _(case, names):
    assert set(names) <= case.study.evidence().result.leaks.keys() - sets(case)[0]


@checks("selection.folds_agree", "selection.folds_disagree")
def _(case, names=()):
    view, evidence = case.study.selection(), case.study.evidence().result
    chosen = view.table[view.table["rule"].isin(["signal", "filler"])]
    assert set(names) == set(chosen.index[chosen["folds_kept"] < 0.7])
    if not (case.params.keep or case.params.size or case.params.min_iv or case.params.time):
        for name in chosen.index:
            alike = {evidence.table.at[name, "unit"], *evidence.table.query("carried_by == @name")["unit"]}
            kept = np.mean([bool(alike & {*order[: view.result.size]}) for order in fold_orders(case.study._context)])
            assert chosen.at[name, "folds_kept"] == pytest.approx(kept)


def scores_and_positives(case):
    data = case.study._context.data
    return points_by_hand(case.study.selection().scorecard.points, case.table), data.y == 1


@checks("selection.scale")
def _(case, points, odds, double, base):
    scores, positive = scores_and_positives(case)
    weights = case.study._context.data.weights
    line = LogisticRegression(C=1e6).fit((scores.to_frame() - points) / double, ~positive, weights)
    assert np.exp([line.intercept_[0], line.coef_[0, 0]]) == pytest.approx([odds, 2], rel=0.05)
    assert base == case.study.selection().scorecard.points["points"].iloc[0]


@checks("selection.card_scores")
def _(case, ks, gini):
    scores, positive = scores_and_positives(case)
    assert ks == pytest.approx(ks_2samp(scores[positive], scores[~positive]).statistic, abs=0.04 + noise(case))
    assert gini == pytest.approx(2 * roc_auc_score(positive, -scores) - 1, abs=0.04 + noise(case))


@checks("selection.signs_agree", "selection.against_sign")
def _(case, names=()):
    by_feature = case.study.selection().scorecard.points.iloc[1:].groupby("feature")
    assert set(names) == {name for name, bins in by_feature if bins["points"].corr(bins["rate"]) > 0}


@checks("selection.walks_forward")
def _(case, ic, equal, controls):
    """Fitted on all periods, each mix does about as well."""
    ranks = case.table.select_dtypes("number").groupby(case.table[case.params.time]).rank(pct=True).fillna(0.5)
    weights = case.study.selection().weights.drop(case.params.controls, errors="ignore")
    assert (controls is None) == (not case.params.controls)
    for value, scores in (
        (ic, case.study.small_model().predict(case.table)),
        (equal, ranks[weights.index] @ np.sign(weights)),
    ):
        later = ics(case, pd.Series(scores, case.table.index))
        assert value == pytest.approx(later.iloc[len(later) // 5 :].mean(), abs=0.04)


def told(table, seed, **keys):
    case = Case.of(table, target="label", seed=seed, **keys)
    view = case.study.selection()
    view.answer(), view.model(), view.cautions(), view.listing()
    return case


@scene
def all_signals_and_one_forced_in(seed):
    table = small_table(500, seed)
    return told(table.assign(leak=table.label * 2), seed, keep=["c"], fdr=0.001)


@scene
def a_faint_signal_and_an_estimator(seed):
    table = small_table(500, seed).drop(columns="kind")
    label = table.a + table.d + 0.06 * table.b + 0.2 * table.pop("c")
    return told(table.assign(label=label), seed, estimator="linear")


@scene
def noise_alone(seed):
    table = small_table(200, seed)
    return told(table.drop(columns=["a", "b", "kind"]), seed, fdr=0.001)


@scene
def a_signal_that_other_rows_carry(seed):
    """All that `c` tells lies in the rows that `fold` holds out."""
    table = small_table(900, seed)[["a", "b", "c", "d"]].assign(part=np.arange(900) % 3 == 0)
    others = pd.DataFrame(np.random.default_rng(seed + 9).normal(size=(900, 20))).add_prefix("x")
    label = 2 * table.a + 0.9 * table.c * table.part + table.pop("d")
    return told(table.join(others).assign(label=label), seed, fold="part", fdr=0.01)


@scene
def more_than_there_are(seed):
    return told(with_task(small_table(600, seed), "binary"), seed, size=6, fdr=0.01)


@scene
def one_filled_in(seed):
    """Each fold has its own favourite among so many columns of noise."""
    noise = pd.DataFrame(np.random.default_rng(seed + 9).normal(size=(400, 25))).add_prefix("x")
    return told(small_table(400, seed).join(noise), seed, size=4, fdr=0.001)


@scene
def a_limit_on_size_and_on_iv(seed):
    return told(with_task(small_table(1500, seed), "binary"), seed, size=1, min_iv=0.25)


@scene
def a_feature_that_turns_its_sign_beside_another(seed):
    table = small_table(1500, seed)[["a", "b", "c"]]
    return told(table.assign(b=table.a + table.b / 2, label=table.a - table.b / 2 > table.pop("c")), seed)


@scene
def shops_with_levels_of_their_own(seed):
    table, shop = small_table(800, seed), np.arange(800) % 40
    level, habit = np.random.default_rng(seed + 5).normal(size=(2, 40))[:, shop]
    table = table.assign(c=table.c / 2 + habit, label=table.label + 2 * level)
    return told(table.assign(shop=np.char.add("s", shop.astype(str))), seed)


@scene
def a_factor_fades(seed):
    table = factor_panel(seed, {"steady": 0.2, "gone": 0.4}, days=60, fades=["gone"])
    case = Case.of(table, target="label", seed=seed, time="day", group="stock")
    case.study.selection().answer()
    return case


@scene
def a_composite_beside_a_control(seed):
    table = factor_panel(seed, {"value": 0.25, "reversal": -0.15, "size": 0.1, "noise": 0}, days=60)
    return told(table, seed, time="day", group="stock", controls=["size"])
