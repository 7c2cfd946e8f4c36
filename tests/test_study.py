import matplotlib.figure
import numpy as np
import pandas as pd
import pytest

import featrank
from featrank import InputError, Study
from featrank.stages import METHODS
from featrank.threads import at_most
from tests.support import ranking_of, small_table, with_task

QUICK = {"xgboost_params": {"n_estimators": 30}, "forest_params": {"n_estimators": 20}}


def test_every_public_name_exists_and_has_a_docstring():
    assert all(getattr(featrank, name).__doc__ for name in featrank.__all__)


def test_the_api_gives_the_commands_numbers_and_writes_nothing(demo_run, tmp_path):
    pd.testing.assert_frame_equal(Study("demo").importances(), ranking_of(demo_run), check_dtype=False, rtol=1e-8)
    assert not list(tmp_path.iterdir())


def test_the_demo_finds_its_truth(demo_run):
    verdicts = ranking_of(demo_run).set_index("feature")["verdict"]
    assert (verdicts.filter(like="noise") == "no_evidence").all()
    assert verdicts["strong_copy"] == "redundant"
    assert (verdicts.drop(["strong_copy", *verdicts.filter(like="noise").index]) == "signal").all()


def test_the_number_of_threads_changes_nothing():
    tables = []
    for threads in (1, 3):
        with at_most(threads):
            tables.append(Study(with_task(small_table(), "multiclass"), **QUICK).importances())
    pd.testing.assert_frame_equal(*tables, rtol=1e-9)


def test_a_changed_parameter_recomputes_only_what_depends_on_it():
    study = Study(small_table(), **QUICK)
    other = study.with_params(auc_threshold=1)
    assert other.shap().result is study.shap().result
    assert other.roc_auc().result.cut == 1 != study.roc_auc().result.cut
    assert study.with_params(shap_rows=50)._context.boosted is study._context.boosted
    assert "a" not in study.with_params(drop=["a"]).roc_auc().table.index


def test_importances_within_a_subset():
    table = small_table(900)
    study = Study(table.assign(label=np.where(table.kind == "red", table.c, table.a)), methods=["roc_auc"])
    assert study.subset("kind == 'red'").importances()["feature"][0] == "c"
    assert study.subset(table.kind != "red").importances()["feature"][0] == "a"
    with pytest.raises(InputError, match="query"):
        study.subset("colour == 'red'")


def test_a_rows_values_are_those_of_the_table():
    study = Study(small_table(), **QUICK)
    np.testing.assert_allclose(study.shap().row(7)["shap"].sort_index(), study.shap().values().loc[7].sort_index())
    assert "row 7" in study.explain(7).description
    with pytest.raises(InputError, match="Did you mean “kind”"):
        study.feature("kinds")


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_every_view_displays_itself_and_draws_into_a_given_axes(task):
    table = with_task(small_table(), task)
    study = Study(
        table.assign(b=table.b.mask(table.c > 1), w=np.exp(table.d), day=np.arange(300) // 10),
        weight="w",
        time="day",
        **QUICK,
    )
    suited = [name for name in METHODS if name not in study._session.unsuited]
    views = [study.data(), study.merge(), study.feature("kind"), *map(study.method, suited)]
    for view in [study, *views]:
        assert "featrank" in view._repr_html_()
    for view in views:
        assert isinstance(view.table, pd.DataFrame)
        skipped = ["plot_permutation", *["plot_rank_ic"] * (task == "multiclass")]
        for name in (name for name in dir(view) if name.startswith("plot") and name not in skipped):
            figure = matplotlib.figure.Figure()
            ax = figure.subplots()
            assert getattr(view, name)(*["b"] * (name == "plot_dependence"), ax=ax) is figure
            assert ax.has_data() or ax.child_axes
