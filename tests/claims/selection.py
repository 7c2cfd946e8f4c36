"""The recommended features, by least squares on the raw table."""

import numpy as np
import pytest
from scipy.stats import entropy, norm

from tests.claims import Case, checks, scene
from tests.claims.evidence import FEW_TREES, left_over, outcomes, terms
from tests.claims.method import is_numeric_target, is_plain
from tests.support import small_table


def sets(case):
    return set(case.study.selection().selected), set(case.study.evidence().result.signals)


def r_squared(case, names):
    y, given = outcomes(case), terms(case, sorted(names))
    return 1 - left_over(y, given).var() / y.var() * len(y) / (len(y) - np.linalg.matrix_rank(given))


def noise(case):
    return 2 / np.sqrt(len(case.table))


@checks("selection.enough")
def _(case, names):
    table = case.study.selection().table
    assert (
        set(names) == set(table.index[table["selected"]]) <= {*sets(case)[1], *case.params.keep, *case.params.controls}
    )


@checks("selection.nothing")
def _(case):
    selected, signals = sets(case)
    assert not selected and r_squared(case, signals) < 0.02 + noise(case)


@checks("selection.scores")
def _(case, loss, forced, value, of_all, of_none):
    assert forced == bool(case.params.keep or case.params.controls)
    assert value >= of_none if loss == "rank IC" else value <= of_none
    if is_plain(case) and not (forced or case.params.time or case.params.group):
        spread = case.y.var() if is_numeric_target(case) else entropy(case.y.value_counts())
        if loss == "squared error of normal scores":
            spread = norm.ppf((case.y.rank() - 0.5) / len(case.y)).var()
        assert of_none == pytest.approx(spread, rel=0.1)
        assert value < spread * (1.15 + noise(case) - r_squared(case, sets(case)[0]))


@checks("selection.all_signals")
def _(case, count):
    selected, signals = sets(case)
    assert len(signals) == count and signals <= selected


@checks("selection.leaves_out", "selection.too_faint")
def _(case, names):
    selected, signals = sets(case)
    assert set(names) == signals - selected
    assert r_squared(case, selected | signals) - r_squared(case, selected) < 0.02 + noise(case)


@checks("selection.forced")
def _(case, names):
    selected, signals = sets(case)
    assert set(names) == selected - signals <= {*case.params.keep, *case.params.controls}


@checks("selection.without_leaks")
def _(case, names):
    assert set(names) <= case.study.evidence().result.leaks.keys() - sets(case)[0]


@checks("selection.folds_agree", "selection.folds_disagree")
def _(case, names=()):
    result, forced = case.study.evidence().result, {*case.params.keep, *case.params.controls}
    firsts = [
        [k for k in order if k not in forced][: case.study.selection().result.size] for order in result.fold_orders
    ]
    kept = {
        name: np.mean([result.table.at[name, "unit"] in first for first in firsts]) for name in sets(case)[0] - forced
    }
    assert set(names) == {name for name, share in kept.items() if share < 0.7}


def told(table, seed, **keys):
    case = Case.of(table, target="label", seed=seed, **FEW_TREES, **keys)
    case.study.selection().answer(), case.study.selection().cautions()
    return case


@scene
def all_signals_and_one_forced_in(seed):
    table = small_table(500, seed)
    return told(table.assign(leak=table.label * 2), seed, keep=["c"], fdr=0.001)


@scene
def a_faint_signal_beside_near_copies(seed):
    table = small_table(500, seed).drop(columns="kind")
    copies = {f"a{k}": table.a + 0.003 * np.random.default_rng(k).normal(size=500) for k in range(6)}
    return told(
        table.assign(label=table.a + 0.04 * table.b + 0.14 * table.pop("c"), **copies).drop(columns="a"),
        seed,
        trusted=list(copies),
    )


@scene
def a_signal_too_faint_for_trees(seed):
    table = small_table(400, seed)[["a", "c"]]
    rest = left_over(table.pop("c").to_numpy(), np.column_stack([np.ones(400), table]))
    return told(table.assign(label=rest / rest.std() + 0.15 * table.a), seed)
