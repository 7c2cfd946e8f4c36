import numpy as np
import pandas as pd

from featrank import Study
from tests.support import small_table


def test_the_causes_are_enough_and_a_copy_is_not_needed():
    table = small_table(3000)
    view = Study(table.assign(copy=table.a + table.c / 2)).selection()
    assert view.selected == ["a", "b", "kind"]
    best = view.curve["loss"].idxmin()
    assert view.result.size == view.curve.index[view.curve["loss"] <= view.curve.loc[best].sum()].min()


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
