import numpy as np
import pytest

from featrank import Study
from tests.report.english import english_on
from tests.support import small_table, with_task

FEW = {"xgboost_params": {"n_estimators": 5, "max_depth": 2, "learning_rate": 0.5}}


def test_every_class_has_its_figure_and_its_column():
    view = Study(with_task(small_table(150), "multiclass"), **FEW).shap()
    figures, listing = view.class_plots(top=2).markup, view.listing().markup
    for label in ("low", "middle", "high"):
        assert f"SHAP value for class {label} (log-odds)" in figures and f"class {label}" in listing
        np.testing.assert_allclose(view.result.by_class[label], view.values(label).abs().mean(), rtol=1e-4)


def test_the_other_of_two_classes_has_the_opposite_values():
    view = Study(with_task(small_table(150), "binary"), positive="no", **FEW).shap()
    assert "class “no” of “label”" in view.answer().text
    assert np.corrcoef(view.values()["a"], small_table(150)["a"])[0, 1] < -0.5
    assert view.values("yes").equals(-view.values())


@pytest.mark.parametrize("method", ["xgboost", "shap"])
def test_a_chinese_page_opens_with_the_leak(method):
    table = with_task(small_table(150), "binary").drop(columns="a")
    view = Study(table.assign(paid=table.label == "yes"), target="label", language="zh", **FEW).method(method)
    assert view.answer().text.startswith("“paid”疑似泄漏")
    assert not english_on((view.answer() + view.cautions() + view.listing()).markup, [*table, "paid", "yes"])


def test_values_of_a_ranked_target_are_not_said_to_be_in_its_units():
    view = Study(
        small_table().assign(day=np.arange(300) // 15), target="label", time="day", relative="rank", **FEW
    ).shap()
    assert "units of “label”" not in view.answer().text and "percentile within the period" in view.plot().description
