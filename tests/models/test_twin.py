import numpy as np
import pandas as pd
import pytest

from featrank import Study
from featrank.data.load import load
from featrank.design import Design
from featrank.methods.scores import model_score
from featrank.models import twin
from featrank.params.model import Params

FEW_TREES = {"n_estimators": 20, "learning_rate": 0.3, "max_depth": 3, "max_bin": 32}


@pytest.fixture
def table(monkeypatch):
    """Wide by lowered limits. `helper` has no link to the target of its own: it cancels the noise in `blurred`."""
    monkeypatch.setattr(twin, "MOST_UNSCREENED", 30)
    monkeypatch.setattr(twin, "_MOST_SCREENED", 10)
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(4000, 40))).add_prefix("x")
    truth, helper = random.normal(size=(2, 4000))
    return table.assign(blurred=truth + helper, helper=helper, label=truth + random.normal(size=4000) / 2)


def test_a_screened_twin_scores_as_one_of_every_feature_does_and_the_page_says_so(table, monkeypatch):
    view = Study(table, xgboost_params=FEW_TREES).xgboost()
    assert "only the 10 features" in view.answer().text
    monkeypatch.setattr(twin, "MOST_UNSCREENED", 100)
    whole = Study(table, xgboost_params=FEW_TREES).xgboost()
    assert "a screen" not in whole.answer().text
    assert view.result.score.value == pytest.approx(whole.result.score.value, abs=0.02)


def test_the_screen_never_sees_the_rows_that_are_scored(table):
    data = load(Params(), table)
    split = Design(data, 0).headline_folds[0]
    tells_there = table["x39"].mask(table.index.isin(split.test), table["label"])
    kept = [twin.screened(load(Params(), each), split, 0) for each in (table, table.assign(x39=tells_there))]
    np.testing.assert_array_equal(*kept)


def test_constraints_keep_every_feature_in_the_twin(table):
    settings = FEW_TREES | {"monotone_constraints": {"x39": 1}}
    assert Study(table, xgboost_params=settings).xgboost().result.score.screened_to is None


def test_the_default_model_of_a_wide_table_gets_no_twin_and_scores_as_one_would(table, monkeypatch):
    table = table.head(3100)
    with monkeypatch.context() as patch:
        patch.setattr(twin, "twin_score", None)
        view = Study(table).xgboost()
    assert "a stand-in" in view.answer().text
    monkeypatch.setattr(twin, "MOST_UNSCREENED", 100)
    assert view.result.score.value == pytest.approx(model_score(Study(table)._context).value, abs=0.03)
