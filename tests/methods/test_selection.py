import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from featrank import InputError, Study
from featrank.report.audit import decisions
from tests import truths
from tests.panels import factor_panel
from tests.support import small_table, with_task


def test_the_causes_are_enough_and_a_copy_is_not_needed():
    table = small_table(3000)
    table["copy"] = table.a + table.pop("c") / 2  # beside `c`, the copy would be as good as `a`
    view = Study(table).selection()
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
    assert "“b” and “c” are recommended because of" in study.selection().difference()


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


def reasons(study):
    return {name: each.reason.kind for name, each in decisions(study.merge().result, study._context).items()}


def test_size_counts_keep_and_fills_up_with_what_adds_most():
    """`faint` and its twin tell the same, so one of them is enough."""
    table, random = small_table(1000), np.random.default_rng(7)
    faint, fainter, jitter, *noise = random.normal(size=(9, 1000))
    table = table.assign(
        faint=faint, twin=faint + jitter / 20, fainter=fainter, **dict(zip("uvwxyz", noise, strict=True))
    )
    table["label"] += 0.16 * faint + 0.13 * fainter
    study = Study(table, size=6, keep=["c"], controls=["d"], fdr=1e-9, methods=["evidence", "selection"])
    fillers = study.selection().result.having("filler")
    assert len(study.selection().selected) == 7 and len(fillers) == 2 and "fainter" in fillers
    assert {*fillers} & {"faint", "twin"} and reasons(study)["fainter"] == "audit.filler"
    fewer = study.with_params(size=[1, 3])
    assert fewer.selection().selected == ["d", "c", "a", "b"] and reasons(fewer)["kind"] == "audit.over_size"
    assert len(study.with_params(size=[2, 9]).selection().selected) == 5
    assert fewer.evidence().result is study.evidence().result


def test_min_iv_goes_by_the_held_out_iv_of_the_information_page_and_spares_keep():
    study = Study(with_task(small_table(1500), "binary"), min_iv=0.25, keep=["c"], methods=["information", "selection"])
    assert study.selection().selected == ["c", "a", "b"]
    decided = decisions(study.merge().result, study._context)["kind"]
    assert (decided.value, decided.limit) == (study.information().table.at["kind", "iv_heldout"], 0.25)
    assert "b" not in study.with_params(bins={"b": [2]}).selection().selected


def test_an_estimator_gets_only_what_it_can_use():
    table = small_table(1000).drop(columns="kind")
    study = Study(table.assign(label=2 * table.a + table.b**2 + table.pop("c")), fdr=0.01)
    chosen = [
        study.with_params(estimator=each).selection().selected
        for each in (
            "linear",
            make_pipeline(LinearRegression()),
            HistGradientBoostingRegressor(max_iter=30),
            "lightgbm",
        )
    ]
    assert chosen == [["a"], ["a"], ["a", "b"], ["a", "b"]]


@pytest.mark.parametrize("estimator", [None, "linear"])
def test_one_shifted_stretch_does_not_shrink_the_selection(estimator):
    table = small_table(2000).assign(day=range(2000))
    table.loc[1600:, "b"] += 4
    assert set(Study(table, time="day", estimator=estimator, fdr=0.01).selection().selected) == {"a", "b", "kind"}


def test_a_factor_that_has_faded_is_not_recommended_unless_it_is_kept():
    table = factor_panel(0, {"steady": 0.2, "gone": 0.3}, fades=["gone"])
    study = Study(table, time="day", group="stock", methods=["evidence", "selection"])
    assert study.selection().selected == ["steady"] and reasons(study)["gone"] == "audit.has_faded"
    assert study.with_params(keep="gone").selection().selected == ["gone", "steady"]


@pytest.mark.parametrize(
    ("task", "keys", "said"),
    [
        ("binary", {"size": [5, 2]}, "the least and the most"),
        ("binary", {"size": 0}, "size"),
        ("binary", {"size": 1, "keep": ["a", "b"]}, "keep fewer"),
        ("regression", {"min_iv": 0.02}, "two classes"),
        ("regression", {"estimator": "logistic"}, "needs classes"),
        ("binary", {"estimator": "lightgmb"}, "Did you mean “lightgbm”"),
        ("binary", {"estimator": LinearRegression()}, "predict_proba"),
        ("binary", {"bins": {"aa": [0]}}, "Did you mean “a”"),
        ("binary", {"bins": {"a": ["low"]}}, "cannot hold"),
        ("binary", {"bins": {"kind": [["rad"]]}}, "Did you mean “red”"),
        ("binary", {"bins": {"kind": ["red", ["red", "blue"]]}}, "two groups"),
    ],
)
def test_a_rule_that_cannot_hold_is_refused_at_once(task, keys, said):
    with pytest.raises(InputError, match=said):
        Study(with_task(small_table(25), task), **keys)
