import numpy as np
import pytest

from featrank import Study
from tests.support import small_table


def test_constraints_take_the_users_names():
    table = small_table().rename(columns={"a": "收入[元]"})
    settings = {"monotone_constraints": {"收入[元]": -1}, "interaction_constraints": [["收入[元]"], ["b", "kind"]]}
    values = Study(table, xgboost_params=settings).shap().values()
    assert np.diff(values["收入[元]"].to_numpy()[np.argsort(table["收入[元]"].to_numpy())]).max() < 1e-5


def test_early_stopping_has_rows_of_its_own():
    result = Study(small_table(500), xgboost_params={"early_stopping_rounds": 3, "learning_rate": 0.5}).xgboost().result
    assert result.rounds < 50 and result.rows == 400


def test_the_score_is_of_unseen_rows_and_the_page_says_how_many_were_used():
    table = small_table(1000)
    view = Study(table, sample_rows=400).xgboost()
    assert view.result.score.value == pytest.approx(0.78, abs=0.08)  # the truth explains 0.84
    assert "a sample of 400 of the 1,000 rows" in repr(view)
    noise = Study(table.assign(label=np.random.default_rng(3).normal(size=1000))).xgboost()
    assert noise.result.score.value < 0 and "does not clearly beat a guess" in repr(noise)


def test_shap_rows_limits_the_means():
    assert "a sample of 50 of the 300 rows" in repr(Study(small_table(), shap_rows=50).shap())


def test_out_of_bag_pages_say_that_they_cannot_honour_groups():
    study = Study(small_table().assign(g=np.arange(300) // 10), group="g")
    for view in (study.impurity(), study.permutation()):
        assert "cannot honour `group`" in repr(view) and "unseen groups" in repr(view)
