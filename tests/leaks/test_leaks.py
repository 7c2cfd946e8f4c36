import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from featrank import Study
from featrank.facts import fact
from tests.support import small_table, with_task

ROWS = 600
NOISE = np.random.default_rng(9).normal(size=ROWS)
LOTS = np.random.default_rng(8).random(ROWS)


def leaks(table, **keys):
    return set(Study(table, **keys)._context.leaks.reasons)


@pytest.mark.parametrize(
    "plant",
    [
        lambda yes: {"leak": np.where(yes ^ (LOTS < 0.02), "closed", "open")},
        lambda yes: {"leak": yes + NOISE / 20},
        lambda yes: {"leak": np.where(yes, NOISE, np.nan)},
        lambda yes: {"leak": np.where(yes & (LOTS < 0.6), NOISE, np.nan)},
        lambda yes: {"leak": np.where(yes & (LOTS < 0.15), NOISE, np.nan)},
        lambda yes: {"leak": np.where(yes ^ (LOTS < 0.02), np.exp(NOISE), 0)},
        lambda yes: {"leak": yes + NOISE / 20, "leak_too": np.where(yes ^ (LOTS < 0.02), "closed", "open")},
    ],
)
def test_a_column_that_gives_a_class_away(plant):
    table = with_task(small_table(ROWS), "binary").drop(columns="a")
    planted = plant((table.label == "yes").to_numpy())
    assert leaks(table.assign(**planted)) == set(planted)


@pytest.mark.parametrize(
    "plant",
    [
        lambda y: {"leak": np.exp(y / 3), "leak_too": y + NOISE / 10},
        lambda y: {"part": 3 * NOISE, "rest": y - 3 * NOISE},
        lambda y: {"price": np.exp(NOISE), "count": y / np.exp(NOISE)},
    ],
)
def test_columns_that_give_a_number_away(plant):
    table = small_table(ROWS).assign(label=lambda table: table.label + 10)
    planted = plant(table.label)
    assert leaks(table.assign(**planted)) == set(planted)


def test_easy_classes_and_close_fits_are_no_leak():
    iris = load_iris(as_frame=True).frame
    table = small_table(ROWS)
    assert leaks("sklearn:iris") == leaks("sklearn:wine") == leaks("sklearn:breast_cancer") == set()
    assert leaks(iris.assign(target=iris.target == 0), target="target") == set()
    assert leaks(table.assign(label=2 * table.a + table.b + NOISE / 10)) == set()
    assert leaks(iris.assign(code=iris.target * 2), target="target", task="multiclass") == {"code"}


@pytest.mark.parametrize(
    ("name", "step", "shift"),
    [("patient_id", 7, 3), ("patient", 1, 3), ("patient", 7, 1)],
    ids=["name", "count", "rows"],
)
def test_a_number_that_sorts_the_patients_by_outcome(name, step, shift):
    """Neither markers that tell the outcome excuse it, nor a time of admission that tells each patient apart."""
    patient = np.arange(ROWS) // 12
    died = patient >= 27
    table = pd.DataFrame({name: 100 + step * patient, "admitted": LOTS[patient], "marker": NOISE + shift * died})
    assert leaks(table.assign(second=NOISE[::-1] + shift * died, label=died)) == {name}


def test_a_column_that_a_rare_class_lacks_by_chance_is_no_leak():
    rare = np.arange(ROWS) < 12
    table = small_table(ROWS).assign(label=rare, sparse=np.where(~rare & (LOTS < 0.2), NOISE, np.nan))
    assert leaks(table) == set()


def test_a_trait_of_groups_that_have_one_outcome_each_is_no_leak():
    group = np.arange(ROWS) // 30
    table = small_table(ROWS).assign(group=group, trait=NOISE[group], label=LOTS[group] < 0.5)
    assert leaks(table, group="group") == set()


def test_a_leak_keeps_its_rank_and_spoils_nothing():
    table, keys = small_table(ROWS), {"methods": ["evidence"]}
    leaky = Study(table.assign(leak=table.label * 2), **keys)
    first, rest = leaky.importances().iloc[0], leaky.importances().iloc[1:]
    assert (first["feature"], first["flags"], first["verdict"]) == ("leak", "leak", "signal")
    same = ["feature", "heldout", "q_value", "verdict"]
    assert rest[same].to_numpy().tolist() == Study(table, **keys).importances()[same].to_numpy().tolist()
    assert "Without the suspected leak, a model has" in repr(leaky.merge())
    assert (leaky.with_params(trusted=["leak"]).importances()["flags"] == "").all()


@pytest.mark.parametrize(("shift", "rescaled"), [(0, False), (-1, True)])
def test_a_ratio_that_is_mostly_not_positive(shift, rescaled):
    table = small_table(ROWS).assign(profit=30 * NOISE - 20, assets=50 + 350 * LOTS)
    reasons = Study(table.assign(label=table.profit / table.assets + shift), target="label")._context.leaks.reasons
    exact = fact("leaks.exact_formula", form="ratio", first="profit", second="assets", rescaled=rescaled)
    assert reasons == {"profit": exact, "assets": exact}


def test_a_days_prices_are_no_exact_formula():
    steps = np.random.default_rng(0).normal(8e-5, 4.5e-4, (300, 20))
    ticks = 100 * np.exp(steps.cumsum()).reshape(steps.shape)
    prices = {"open": ticks[:, 0], "high": ticks.max(axis=1), "low": ticks.min(axis=1), "close": ticks[:, -1]}
    study = Study(pd.DataFrame(prices).round(2).assign(day=range(300)), target="close", time="day")
    assert "leaks.exact_formula" not in {reason.kind for reason in study._context.leaks.reasons.values()}
