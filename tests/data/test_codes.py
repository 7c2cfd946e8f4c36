"""Codes such as −999: which values are taken for them, and what the stages make of them."""

import numpy as np
import pandas as pd
import pytest

from featrank import Study
from featrank.data.columns import Column
from featrank.data.sentinels import sentinels
from tests import panels
from tests.support import small_table, with_task

RANDOM = np.random.default_rng(0)
AGES, HEAT, COUNTS = RANDOM.integers(18, 60, 500), RANDOM.normal(10, 9, 500).round(1), RANDOM.poisson(9, 500)


@pytest.mark.parametrize(
    ("amounts", "codes"),
    [
        (HEAT, {-200: 60}),
        (HEAT, {-999.9: 1, 9999: 1}),
        (AGES, {-999: 40, -998: 30}),
        (AGES, {98: 5, 99: 9}),
        (np.arange(500) % 5 + 1, {77: 4, 99: 6}),
        (np.arange(500) % 2, {-9: 8}),
        (np.arange(500) % 100, {-9: 30, -8: 12, -7: 50}),
        (np.arange(500) % 100, {-1: 300}),
        (-AGES * 300, {365243: 90}),
        (HEAT * 300 + 0.5, {-999: 40}),
    ],
)
def test_plain_codes_are_found(amounts, codes):
    values = np.r_[amounts, np.repeat(list(codes), list(codes.values())), np.nan]
    assert sentinels(Column("x", "number", values)) == sorted(codes)


@pytest.mark.parametrize(
    "values",
    [
        np.r_[AGES * 1000, [0] * 200],  # no income
        np.r_[AGES, [100] * 50],  # full marks
        np.r_[AGES, 99],
        np.r_[COUNTS, [-1] * 3, [0] * 3],
        np.r_[np.arange(500) % 96, [99] * 20],
        np.r_[AGES * 40, [999] * 80],  # a price point
        np.tile([9, 19, 29, 99], 50),
        np.tile([12, 24, 36, 360], 50),
        np.tile([-1, 0, 1], 50),
        np.tile([-100, -50, 0, 50], 50),
        np.tile([0, 99], 50),
        np.arange(500) % 11 - 2,
        np.arange(3000) - 1500,
        HEAT.clip(-9, 30),
        np.full(9, np.nan),
    ],
)
def test_amounts_are_left_alone(values):
    assert sentinels(Column("x", "number", values.astype(float))) == []


def test_the_user_adds_codes_or_says_that_there_are_none():
    table = small_table().assign(a=lambda table: table.a.round().mask(table.c > 1, -999))
    table["born"] = pd.date_range("1980", periods=300).where(table.d < 1, pd.Timestamp("1900-01-01"))

    def codes(given):
        features = Study(table, special_values=given)._context.data.features
        return {each.name: [*map(each.label, each.codes)] for each in features if each.codes}

    assert codes([]) == codes([-5000]) == {"a": ["−999"], "born": ["1900-01-01"]}
    assert codes({"a": [0], "bo*": []}) == {"a": ["−999", "0"]}


def test_a_code_has_a_bin_of_its_own_and_the_classic_scores_take_it_as_it_is():
    table = with_task(small_table(), "binary").assign(a=lambda table: table.a.mask(table.c > 1.8, -998))
    found, told = (Study(table[["a", "label"]], special_values=given) for given in ([], {"a": []}))
    bins = found.information().bins("a").query("kind == 'special'")
    assert bins[["bin", "rows"]].to_numpy().tolist() == [["-998", (table.c > 1.8).sum()]]
    pd.testing.assert_frame_equal(found.roc_auc().table, told.roc_auc().table)


@pytest.mark.parametrize("relative", [None, "demean"])
def test_a_code_has_no_rank_in_a_factor(relative):
    table = panels.panel(np.random.default_rng(0), 30, 20, a=0.4)
    unknown = table.index % 7 == 0
    study = Study(table.assign(a=table.a.mask(unknown, -999)), time="time", group="asset", relative=relative)
    expected = panels.ic_by_period(table.a.mask(unknown), table.label, table.time).mean()
    assert study.factors().table.at["a", "ic"] == pytest.approx(expected)


def test_a_code_hides_no_leak():
    table = small_table()
    unknown, whole = table.c > 0.8, table.assign(rest=table.label - table.d)
    for leaky, names in ((table.assign(copy=table.label), {"copy"}), (whole, {"d", "rest"})):
        leaky.loc[unknown, max(names)] = -999
        assert set(Study(leaky)._context.leaks.reasons) == names


def test_rows_whose_target_is_a_code_are_left_out_unless_it_may_be_an_amount_or_a_class():
    table = small_table()
    unknown = table.c > 1

    def rows(label, **keys):
        return len(Study(table.assign(label=label), **keys).data().frame())

    assert rows(table.label.mask(unknown, -200)) == (~unknown).sum()
    assert rows(table.label.mask(unknown, -200), special_values={"label": []}) == len(table)
    assert rows(table.label.abs().mask(unknown, -1)) == len(table)  # a lost stake
    assert rows((table.label > 0).astype(int).mask(unknown, 99), task="multiclass") == len(table)
