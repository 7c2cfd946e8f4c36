import numpy as np
import pandas as pd
import pytest

from tests.claims import Case, checks, scene
from tests.claims.method import FEW_TREES, is_numeric_target, is_plain, numbers_of, reference_forest
from tests.support import small_table, with_task


def rises_of(case, measure, names):
    """Each tree's rise in error on its out-of-bag rows, with each of `names` shuffled in turn."""
    forest, X, random = reference_forest(case), numbers_of(case), np.random.default_rng(0)
    y = case.y.to_numpy() if is_numeric_target(case) else np.searchsorted(forest.classes_, case.y)

    def error(tree, values, actual):
        if measure != "permutation.brier":
            wrong = tree.predict(values) - actual
            return np.mean(wrong**2 if is_numeric_target(case) else wrong != 0)
        classes = len(forest.classes_)
        return ((tree.predict_proba(values) - np.eye(classes)[actual]) ** 2).sum(axis=1).mean() / (1 + (classes == 2))

    rises = []
    for tree, drawn in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        unseen = np.setdiff1d(np.arange(len(X)), drawn)
        values, actual = X.to_numpy()[unseen], y[unseen]
        shuffled = (np.where(X.columns == name, random.permutation(values), values) for name in names)
        rises.append(np.array([error(tree, each, actual) for each in shuffled]) - error(tree, values, actual))
    return pd.DataFrame(rises, columns=names)


def values_of(case):
    view = case.study.permutation()
    return view.table[view.result.lead]


@checks("permutation.leaders")
def _(case, measure, leaders):
    assert [leader["name"] for leader in leaders] == list(values_of(case)[lambda values: values > 0].index[:3])
    if is_plain(case):
        rises = rises_of(case, measure.kind, [leader["name"] for leader in leaders])
        for leader in leaders:
            rise = rises[leader["name"]]
            assert leader["value"] == pytest.approx(rise.mean(), abs=5 * rise.sem() + 1e-9)


@checks("permutation.rare")
def _(case, share):
    assert share < 0.1
    if is_plain(case):
        assert share == pytest.approx(case.y.value_counts(normalize=True).min())


@checks("permutation.none_negative")
def _(case):
    assert (values_of(case) >= 0).all()


@checks("permutation.chance")
def _(case, lowest, passed):
    values = values_of(case)
    assert lowest == values.min() < 0 and passed == sum(value > -lowest for value in values)


@scene
def a_rare_class_among_noise(seed):
    table = small_table(seed=seed).join(small_table(seed=seed + 100).add_suffix(" noise"))
    case = Case.of(table.assign(label=table.label > table.label.quantile(0.92)), target="label", **FEW_TREES)
    case.study.permutation().answer() + case.study.permutation().cautions()
    return case


@scene
def only_signal(seed):
    table = with_task(small_table(seed=seed), ["regression", "multiclass"][seed % 2])[["a", "b", "label"]]
    case = Case.of(table, target="label", seed=seed, **FEW_TREES)
    case.study.permutation().answer() + case.study.permutation().cautions()
    return case
