import numpy as np
import pandas as pd
import pytest

from featrank import Study
from featrank.data.load import load
from featrank.design import Design
from featrank.models import boosting
from featrank.params.model import Params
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


@pytest.mark.parametrize("name", ["skewed", "rare", "mostly_zero", "counts", "gappy", "town"])
def test_bins_from_landmarks_predict_as_well_as_bins_from_every_row(name, monkeypatch):
    random, rows = np.random.default_rng(0), 8000
    normal, town = random.normal(size=rows), random.integers(0, 600, rows)
    values, truth = {
        "skewed": (np.exp(3 * normal), np.sin(2 * normal)),
        "rare": (1.0 * (normal > 2.8), 20.0 * (normal > 2.8)),
        "mostly_zero": (np.maximum(normal - 1.5, 0), 5 * np.maximum(normal - 1.5, 0)),
        "counts": (counts := np.exp(2 * normal).astype(int), counts % 2 * (counts < 6) * 1.0),
        "gappy": (np.where(normal > 1, np.nan, normal), np.where(normal > 1, -3, normal)),
        "town": ([f"town {code}" for code in town], 3.0 * (town % 60 == 0)),
    }[name]
    table = pd.DataFrame({name: values, "noise": random.normal(size=rows), "label": truth})
    data = load(Params(task="regression"), table)
    split = Design(data, 0).folds[0]

    def unexplained():
        (fit,) = boosting.cross_fit(data, [split], boosting.cautious(data), 0)
        return np.mean((fit.margins[:, 0] - truth[split.test]) ** 2) / truth.var()

    from_every_row = unexplained()
    monkeypatch.setattr(boosting, "MAX_CELLS_SEARCHED", 0)
    assert unexplained() < min(from_every_row + 0.02, 0.2)


@pytest.mark.parametrize(("rows", "width", "scored"), [(2000, 30, 800), (2000, 10, 2000), (500, 30, 500)])
def test_a_wide_table_of_several_classes_gets_only_the_twins_that_a_steady_score_needs(rows, width, scored):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, width))).add_prefix("x")
    table["label"] = pd.qcut(table.x0 + table.x1, 3, labels=["a", "b", "c"])
    assert Study(table, xgboost_params={"n_estimators": 1}).xgboost().result.score.rows == scored
