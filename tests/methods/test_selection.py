import numpy as np
import pandas as pd

from featrank import Study
from tests import truths
from tests.support import small_table


def test_the_causes_are_enough_and_a_copy_is_not_needed():
    table = small_table(3000)
    view = Study(table.assign(copy=table.a + table.c / 2)).selection()
    assert view.selected == ["a", "b", "kind"]
    assert view.difference() == "The selection has all 3 signals."
    # The variance that is left: 4 of a, 1 of b, 2/9 of kind, and 1 of noise.
    np.testing.assert_allclose(view.curve["loss"].iloc[:4], [6.22, 2.22, 1.22, 1], rtol=0.12)


def test_the_curve_is_honest_on_many_columns_of_noise():
    """Ranked once on all rows, the best of 300 noise columns would seem to predict."""
    random = np.random.default_rng(0)
    view = Study(pd.DataFrame(random.normal(size=(80, 300))).assign(label=random.integers(0, 2, 80))).selection()
    assert view.selected == []
    assert view.curve["loss"].min() > 0.65
    assert "none is recommended" in repr(view)


def test_a_leak_is_not_selected():
    table = small_table(1000)
    view = Study(table.assign(leak=table.label * 2)).selection()
    assert "leak" not in view.selected and "a" in view.selected


def test_keep_and_controls_are_forced_in_and_the_csv_file_agrees():
    study = Study(small_table(1000), keep=["c"], controls=["b"], fdr=0.01, methods=["evidence", "selection"])
    table = study.importances().set_index("feature")
    assert set(table.index[table["selected"]]) == set(study.selection().selected) == {"a", "b", "c", "kind"}
    assert table.at["c", "verdict"] == "no_evidence"
    assert "“b” and “c” are in it because of" in study.selection().difference()


def test_on_a_panel_it_goes_by_the_rank_ic():
    """The market's swings dwarf the factors, so no model has a lower squared error than a guess."""
    truth = truths.factors(np.random.default_rng(0), days=150, stocks=40)
    view = Study(truth.table[["real_0", "noise_0", "time", "label"]], time="time").selection()
    assert view.result.loss_name == "rank IC" and view.selected == ["real_0"]


def test_a_few_extreme_values_do_not_hide_what_the_signals_add():
    table = small_table(600)[["a", "b", "c"]]
    study = Study(table.assign(label=np.exp(2 * table.sum(axis=1))).drop(columns="c"))
    assert set(study.selection().selected) == {"a", "b"}
    # On the scale of the logarithm, each is a third of the variance.
    np.testing.assert_allclose(study.evidence().table["adds"], 1 / 3, atol=0.07)
