import inspect
import pydoc
import re

import matplotlib.figure
import matplotlib.text
import numpy as np
import pandas as pd
import pytest
from IPython.core.completer import IPCompleter, provisionalcompleter

import featrank
from featrank import InputError, Study
from featrank.params.model import KEYS
from featrank.stages import METHODS
from featrank.store.tables import read_csv
from featrank.threads import at_most
from tests.support import ranking_of, short_workspace, small_table, statuses, with_task

QUICK = {"xgboost_params": {"n_estimators": 30}, "forest_params": {"n_estimators": 20}}
POSITIVE = {"binary": "yes"}
# They need the user's own model, or an interaction, or a duration, or a target with an order.
_ALWAYS = {("XGBoostView", "plot_permutation"), ("EffectsView", "plot_interaction"), ("EffectsView", "plot_survival")}
NOTHING_TO_DRAW = {"regression": _ALWAYS, "binary": _ALWAYS, "multiclass": {*_ALWAYS, ("EvidenceView", "plot_rank_ic")}}


def test_every_public_name_exists_and_has_a_docstring():
    assert all(getattr(featrank, name).__doc__ for name in featrank.__all__)


def test_the_api_gives_the_commands_numbers_and_writes_nothing(demo_run, tmp_path):
    written = read_csv(demo_run / "feature_importances.csv")
    pd.testing.assert_frame_equal(Study("demo").importances(), written, check_dtype=False, rtol=1e-8)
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
            tables.append(Study(with_task(small_table(), "multiclass"), drop=["c", "d"], **QUICK).importances())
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
        table.assign(
            b=table.b.mask(table.c > 1), w=np.exp(table.d), day=np.arange(300) // 10, shop=np.arange(300) % 10
        ),
        weight="w",
        time="day",
        group="shop",
        drop=["d"],
        **QUICK,
    )
    suited = [name for name in METHODS if name not in study._session.unsuited]
    assert "300 rows" in study._repr_html_() and "<code>.shap()</code>" in study._repr_html_()
    card = study.feature("kind")
    for view in [study.data(), study.merge(), card, *map(study.method, suited)]:
        shown, answer = view._repr_html_(), view.answer()
        assert len(answer.text) > 20 and ("kind" if view is card else answer.markup) in shown and "<svg" in shown
        assert isinstance(view.table, pd.DataFrame)
        for plot in (getattr(view, name) for name in dir(view) if name.startswith("plot")):
            if (type(view).__name__, plot.__name__) in NOTHING_TO_DRAW[task]:
                continue
            figure = matplotlib.figure.Figure()
            ax = figure.subplots()
            feature = inspect.signature(plot).parameters.get("feature")
            assert plot(*["b"] * bool(feature), ax=ax) is figure, plot
            assert ax.has_data() or ax.child_axes


def test_a_figure_names_its_table_and_target():
    study = Study(small_table().rename(columns={"label": "revenue"}), target="revenue", name="shops", **QUICK)
    for view in (study.data(), study.roc_auc(), study.impurity(), study.xgboost(), study.shap(), study.permutation()):
        texts = [text.get_text() for text in view.plot().findobj(matplotlib.text.Text)]
        assert any("shops" in text and "revenue" in text for text in texts), type(view)


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_the_fitted_models_and_the_held_out_predictions_are_public(task):
    table = with_task(small_table(), task).assign(shop=np.arange(300) // 6)
    study = Study(table.drop(columns="kind"), group="shop", **QUICK)
    X, folds, predictions = study.matrix(), study.folds(), study.predictions()
    np.testing.assert_allclose(X, table[["a", "b", "c", "d"]], atol=1e-6)
    gains = pd.Series(study.booster().get_score(importance_type="gain")).rename(lambda name: X.columns[int(name[1:])])
    np.testing.assert_allclose(gains / gains.sum(), study.xgboost().table["xgb"][gains.index], rtol=1e-5)
    np.testing.assert_allclose(study.forest().feature_importances_, study.impurity().table["mdi"][X.columns], atol=1e-6)
    assert all(set(table.shop[train]).isdisjoint(table.shop[test]) for train, test in folds)
    assert list(predictions["observed"]) == pytest.approx(list(table["label"]))
    train, test = folds[1]
    assert list(predictions.index[predictions["fold"] == 1]) == sorted(test)
    booster = Study(table.drop(columns=["kind", "shop"]).iloc[train], positive=POSITIVE.get(task), **QUICK).booster()
    expected = booster.inplace_predict(X.to_numpy()[test]).reshape(len(test), -1)
    np.testing.assert_allclose(predictions.loc[test].filter(like="predicted"), expected, atol=1e-5)


@pytest.mark.parametrize("function", [Study, Study.with_params, featrank.run])
def test_help_and_completion_show_the_keys(function):
    parameters = inspect.signature(function).parameters
    assert set(KEYS) <= parameters.keys() and "keys" not in parameters
    assert parameters["fdr"].default == 0.1
    assert "The false discovery rate" in pydoc.render_doc(function)


def test_ipython_completes_a_key():
    completer = IPCompleter(namespace={"featrank": featrank})
    with provisionalcompleter():
        line = "featrank.Study('demo', auc_th"
        assert "auc_threshold=" in [found.text for found in completer.completions(line, len(line))]


def test_public_functions_document_their_parameters():
    methods = [method for name, method in inspect.getmembers(Study, inspect.isroutine) if not name.startswith("_")]
    functions = [getattr(featrank, name) for name in featrank.__all__ if "Error" not in name and name != "__version__"]
    undocumented = [
        f"{function.__name__}: {name}"
        for function in [*methods, *functions, featrank.Selector.fit]
        for name in inspect.signature(function).parameters.keys() - {"self"}
        if not re.search(
            rf"^(\w+, )*\*?{name}\b|`{name}`", inspect.getdoc(Study.__init__ if function is Study else function), re.M
        )
    ]
    assert not undocumented


def test_errors_do_not_mislead():
    table = small_table().rename(columns={"label": "churn", "a": "Age"})
    with pytest.raises(InputError, match="`target`") as refusal:
        Study(table)
    assert "Did you mean" not in str(refusal.value)
    study = Study(table, target="churn", methods="roc_auc")
    for row in ("Age", 1.5, None, 300, -1):
        with pytest.raises(InputError, match="from 0 to 299"):
            study.explain(row)
    assert "Age" in study.feature("Age").answer().text


def test_a_column_that_is_no_feature_says_why():
    study = Study(small_table().assign(Name=[f"guest {row}" for row in range(300)], Age=1), drop=["d"])
    for name, reason in (("Name", "as an identifier"), ("d", "named in `drop`"), ("label", "named as `target`")):
        for ask in (study.feature, study.effects):
            with pytest.raises(InputError, match=reason):
                ask(name)


def test_with_params_lays_a_file_over_the_study_and_keys_over_the_file(tmp_path):
    (tmp_path / "more.yaml").write_text("drop: [c]\nseed: 5")
    params = Study(small_table(), fdr=0.2, drop=["d"]).with_params(params="more.yaml", seed=6).params
    assert (params.drop, params.seed, params.fdr) == (["c"], 6, 0.2)


def test_shap_values_are_those_of_every_explained_row():
    view = Study(small_table(800), shap_rows=700, **QUICK).shap()
    assert len(view.values()) == 700
    np.testing.assert_allclose(view.values().abs().mean()[view.table.index], view.table["shap"], rtol=1e-4)


def test_save_writes_the_commands_folder_and_computes_nothing_again(tmp_path, warm):
    short_workspace(tmp_path)
    study = Study(small_table(), name="mine", methods=["roc_auc", "xgboost"], **QUICK)
    study.roc_auc().result.table.loc["d", "roc_auc"] = 0.123  # which no second computation would give
    folder = study.save("out")
    assert folder == tmp_path / "out" / "mine" and statuses(folder)["merge"] == "ok"
    assert all((folder / name).is_file() for name in ("index.html", "report.html", "roc_auc.html", "xgboost.html"))
    pd.testing.assert_frame_equal(ranking_of(folder), study.importances(), check_dtype=False, rtol=1e-8)
    assert ranking_of(folder).set_index("feature")["roc_auc"]["d"] == 0.123
    with pytest.raises(InputError, match="subset cannot be saved"):
        study.subset("a > 0").save("out")
