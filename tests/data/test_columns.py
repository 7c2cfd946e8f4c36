"""Kinds, roles and hints."""

import numpy as np
import pandas as pd
import pytest

from featrank import InputError, Study
from tests import truths
from tests.support import small_table, with_task

ROWS = 300


def read_column(values, name="x", **keys):
    reading = Study(small_table().assign(**{name: np.resize(np.array(values, object), ROWS)}), **keys).data()
    return reading.table.loc[name], reading


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("n", range(1, ROWS + 1), "number"),
        ("customerID", np.random.default_rng(0).permutation(10**6)[:ROWS], "number"),
        ("who", [f"Person {chr(65 + k % 26)}{k}" for k in range(ROWS)], "text"),
        ("remark", [f"the customer wrote a long note about topic {k % 200}" for k in range(ROWS)], "text"),
    ],
)
def test_identifiers_and_prose_are_dropped_unless_named(name, values, kind):
    column, _ = read_column(list(values), name)
    assert (column["role"], column["kind"]) == ("dropped", kind)
    assert read_column(list(values), name, features=["a", name])[0]["role"] == "feature"
    assert read_column(list(values), name, categorical=[name])[0]["role"] == "feature"


def test_whole_numbers_that_all_differ_are_no_identifier():
    assert read_column(np.random.default_rng(0).permutation(10**6)[:ROWS], "income")[0]["role"] == "feature"


def test_a_constant_stays_last_with_scores_of_zero():
    table = Study(small_table().assign(same=7, word="x")).importances().set_index("feature").iloc[-2:]
    assert set(table.index) == {"same", "word"}
    assert (table[["roc_auc", "shap", "xgb", "mdi", "mdi_oob", "permutation", "heldout"]] == 0).all(axis=None)
    assert (table["flags"] == "constant").all() and (table["verdict"] == "no_evidence").all()


@pytest.mark.parametrize(
    ("values", "kind", "note"),
    [
        (["2024-01-31", "2024-02-05"], "date", "Dates used as features"),
        ([*np.linspace(0, 50, 40), -999], "number", "`na_values`"),
        ([*map(str, range(30)), "n.a."], "number", "“n.a.”"),
        (["5 kg", "7.5 kg"], "number", "kg"),
        (["1Story"] * 12 + ["2Story"] * 8 + ["Split"], "category", "3 levels"),
        ([*map(str, range(1, 25)), "13 B", *"ABCDEFGHIJK"], "category", "36 levels"),
        (["0", "1", "2", "3+"], "category", "4 levels"),
        ([f"{k} {'kg' if k % 2 else 'lb'}" for k in range(40)], "category", "several units"),
    ],
)
def test_a_column_gets_its_kind_and_a_note(values, kind, note):
    column, _ = read_column(values)
    assert (column["kind"], column["role"]) == (kind, "feature")
    assert note in column["note"]


def test_na_values_for_one_column():
    column, reading = read_column([1.5, 2.5, -999], na_values={"x": [-999]})
    assert (column["missing"], reading.table.at["a", "missing"]) == (100, 0)


def test_day_or_month_first_is_asked_for_and_then_obeyed():
    dates = ["01/02/2024", "03/04/2024"]
    with pytest.raises(InputError, match=r"01/02/2024.*`day_first`"):
        read_column(dates)
    assert read_column(dates, day_first=True)[1].frame()["x"][0] == pd.Timestamp("2024-02-01")
    assert read_column(dates, day_first=False)[1].frame()["x"][0] == pd.Timestamp("2024-01-02")
    assert read_column(dates, drop=["x"])[0]["role"] == "dropped"


def test_a_comma_that_may_be_either_mark(tmp_path):
    rows = [f'"{k},{k * 37 + 100}",{k % 3}' for k in range(1, 20)]
    (tmp_path / "t.csv").write_text("x,label\n" + "\n".join(rows))
    with pytest.raises(InputError, match=r"1,137.*`decimal"):
        Study("t.csv")
    assert Study("t.csv", decimal=".").data().frame()["x"][0] == 1137
    assert Study("t.csv", decimal=",").data().frame()["x"][0] == pytest.approx(1.137)


def test_other_columns_settle_a_mark_with_a_note(tmp_path):
    (tmp_path / "t.csv").write_text("x;label\n" + "\n".join(f"{k}.{k * 37 + 100};{k},5" for k in range(1, 20)))
    reading = Study("t.csv").data()
    assert reading.frame()["x"][0] == 1137
    assert "`decimal`" in reading.table.at["x", "note"]


def test_a_first_row_that_may_be_data(tmp_path):
    small_table().to_csv("t.csv", index=False, header=False)
    with pytest.raises(InputError, match="`header: false`"):
        Study("t.csv")
    assert len(Study("t.csv", header=False, target="column_6").data().frame()) == ROWS


def test_repeated_names_are_told_apart():
    reading = Study(small_table().set_axis(["a", "a", "a (2)", "d", "kind", "label"], axis=1)).data()
    assert list(reading.table.index[:3]) == ["a", "a (3)", "a (2)"]
    assert "told apart" in repr(reading)


def test_rows_without_a_target_and_duplicates_are_counted():
    table = pd.concat([small_table(), small_table().iloc[:60]], ignore_index=True)
    table.loc[100:104, "label"] = np.nan
    told = repr(Study(table).data())
    assert "Left out 5 rows without a target" in told
    assert "equal in every feature and the target: 60." in told and "Some rows are copies" in told


@pytest.mark.parametrize("rare_rows", [1, 2])
@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_a_class_with_hardly_any_rows_does_not_crash(task, rare_rows):
    table = with_task(small_table(60), "multiclass") if task == "multiclass" else small_table(60).assign(label="common")
    table.loc[: rare_rows - 1, "label"] = "rare"
    study = Study(table, xgboost_params={"n_estimators": 10}, forest_params={"n_estimators": 10})
    ranking = study.importances()
    figures = ranking.select_dtypes("number")
    of_findings = figures.filter(regex="^(adds|share|effect|ratio)").columns
    assert np.isfinite(figures.drop(columns=of_findings).to_numpy()).all()
    assert np.isfinite(figures.loc[ranking["verdict"] == "signal", of_findings].to_numpy()).all()
    assert figures.loc[ranking["verdict"] == "no_evidence", of_findings].isna().all(axis=None)


@pytest.mark.parametrize(
    ("labels", "keys", "positive"),
    [
        (["No", "No", "Yes", "Yes", "Yes"], {}, "Yes"),
        ([0, 1, 1], {}, "1"),
        (["cat", "cat", "dog"], {}, "dog"),
        (["a", "b", "c"], {"positive": "b"}, "b"),
        (["no", "yes"], {"positive": False}, "no"),
    ],
)
def test_the_positive_class(labels, keys, positive):
    assert f"“{positive}”, the positive class" in repr(
        Study(small_table().assign(label=np.resize(labels, ROWS)), **keys).data()
    )


def test_class_codes_get_a_hint():
    assert "`task: multiclass`" in repr(Study(small_table().assign(label=np.arange(ROWS) % 4)).data())


@pytest.mark.parametrize(("offset", "scale"), [(1.7e12, 1), (0, 1e-12), (0, 1e60)])
def test_numbers_outside_float32_keep_their_information(offset, scale):
    table, keys = small_table(), {"methods": ["roc_auc", "impurity"]}
    plain, moved = (Study(each, **keys).importances() for each in (table, table.assign(a=table.a * scale + offset)))
    np.testing.assert_allclose(moved[["roc_auc", "mdi"]], plain[["roc_auc", "mdi"]], atol=0.01)


@pytest.mark.parametrize(("truth", "key"), [("trends", "time"), ("patients", "group")])
def test_rows_that_move_together_get_a_line_until_declared(truth, key):
    case = truths.TRUTHS[truth](np.random.default_rng(0))
    assert f"`{key}` or `structure: none` overrides it" in repr(Study(case.table).data())
    assert "`structure" not in repr(Study(case.table, **case.keys).data())
    assert "`structure" not in repr(Study(small_table().sort_values("label")).data())
