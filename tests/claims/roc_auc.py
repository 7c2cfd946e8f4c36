import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold

from tests.claims import Case, checks, scene
from tests.claims.method import is_numeric_target, is_plain
from tests.support import small_table, with_task


def outcomes_of(case):
    if is_numeric_target(case):
        return [(case.y > case.study.roc_auc().result.cut).to_numpy()]
    return [(case.y == label).to_numpy() for label in case.y.unique()[: 1 if case.y.nunique() == 2 else None]]


def is_category(case, name):
    data = case.study._context.data
    return bool(data.features[data.position(name)].levels)


def distance(case, name):
    """A feature's distance from an AUC of 0.5, as a mean over the outcomes."""
    column, found = case.table[name].reset_index(drop=True), []
    for positive in outcomes_of(case):
        if is_category(case, name):
            levels, scores = pd.Series(pd.factorize(column)[0]), np.zeros(len(column))
            for train, test in KFold(5, shuffle=True, random_state=0).split(levels):
                means = pd.Series(positive[train] - positive[train].mean(), train).groupby(levels).mean()
                scores[test] = levels[test].map(means).fillna(0)
            found.append(max(roc_auc_score(positive, scores) - 0.5, 0))
        else:
            # By the positives' mean rank, which on thousands of columns is much quicker than scikit-learn.
            means = np.array([column.rank(na_option=at).to_numpy()[positive].mean() for at in ("top", "bottom")])
            found.append(np.abs(means - (len(column) + 1) / 2).max() / (~positive).sum())
    return np.mean(found)


def slack(case, name):
    """A category's score depends on the folds."""
    rarest = min(min(positive.sum(), (~positive).sum()) for positive in outcomes_of(case))
    return 1 / np.sqrt(rarest) if is_category(case, name) else 1e-4


@checks("roc_auc.leaders")
def _(case, leaders):
    if not is_plain(case):
        return
    named = {leader["name"]: leader["value"] for leader in leaders}
    least = min(named.values()) if len(named) == 3 else 0
    for name in case.study._context.data.names:
        if name in named:
            assert named[name] == pytest.approx(distance(case, name), abs=slack(case, name))
        elif not is_category(case, name):
            assert distance(case, name) <= least + slack(case, name)


@checks("roc_auc.cut")
def _(case, target, cut, positives, negatives):
    assert target == case.y.name and positives + negatives == len(case.y)
    assert case.params.relative or positives == (case.y > cut).sum()


@checks("roc_auc.sides")
def _(case, positive, positives, negatives):
    assert (positives, negatives) == ((case.y.astype(str) == positive).sum(), (case.y.astype(str) != positive).sum())


@checks("roc_auc.classes")
def _(case, count):
    assert count == case.y.nunique()


@checks("roc_auc.chance")
def _(case, features, reach, passed):
    assert passed == (case.study.roc_auc().table["roc_auc"] > reach).sum()
    is_what_noise_reaches(case, features, reach)


@checks("roc_auc.within_chance")
def _(case, reach):
    names = case.study.roc_auc().table.index
    assert all(distance(case, name) <= reach + slack(case, name) for name in names)
    is_what_noise_reaches(case, len(names), reach)


def is_what_noise_reaches(case, features, reach):
    if is_plain(case):
        rows = len(case.y)
        ranks = np.random.default_rng(0).permuted(np.tile(np.arange(rows), (100 * features, 1)), axis=1)
        sides = [np.asarray(positive) for positive in outcomes_of(case)]
        noise = np.mean([abs(ranks[:, side].mean(axis=1) - (rows - 1) / 2) / (~side).sum() for side in sides], axis=0)
        best = noise.reshape(100, features).max(axis=1)
        assert np.median(best) < reach < 1.5 * np.quantile(best, 0.95)


@checks("roc_auc.below_half")
def _(case, names):
    for name in names:
        assert is_category(case, name) and distance(case, name) < slack(case, name)
        assert case.study.roc_auc().table.at[name, "auc"] < 0.5


def _told(seed, task):
    table, random = with_task(small_table(seed=seed), task), np.random.default_rng(seed)
    table["No. of refunds"] = table.pop("b").mask(table["a"] > 1)
    for name in ("town", "shop", "team", "plan"):
        table[name] = random.choice(list("pqrs"), len(table))
    case = Case.of(table, target="label", seed=seed)
    view = case.study.roc_auc()
    assert "“No. of refunds”" in (view.answer() + view.cautions()).text
    return case


scene(lambda seed: _told(seed, "regression"))
scene(lambda seed: _told(seed, "binary"))
scene(lambda seed: _told(seed, "multiclass"))


@scene
def _nothing_matters(seed):
    table = with_task(small_table(80, seed), "binary")[["c", "kind", "label"]]
    # Both classes get the same values, and then a nudge that is far below chance.
    table["c"] = table.groupby("label").cumcount() + (table["label"] == "yes")
    table["kind"] = (table.groupby("label").cumcount() % 4).map(dict(enumerate("pqrs")))
    case = Case.of(table, target="label", seed=seed)
    view = case.study.roc_auc()
    assert "may be noise" in view.answer().text and view.table.at["kind", "roc_auc"] == 0
    assert [bar.get_width() for bar in view.plot().axes[0].patches] == view.table["roc_auc"].tolist()
    return case
