import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from featrank import InputError, Selector
from tests.support import small_table


@pytest.mark.filterwarnings("ignore:No features were selected", "ignore::sklearn.exceptions.SkipTestWarning")
def test_it_is_a_scikit_learn_estimator():
    check_estimator(Selector())


def test_a_pipeline_gets_the_true_features_and_those_that_must_stay():
    table = small_table().drop(columns="kind").rename(columns={"b": "target", "c": " c "})
    table.index = table.index[::-1]
    X, y = table.drop(columns="label").assign(e=np.cos(table.index)), table["label"].reset_index(drop=True)
    pipeline = make_pipeline(Selector(keep="d", controls="e"), LinearRegression()).set_output(transform="pandas")
    pipeline.fit(X, y)
    pd.testing.assert_frame_equal(pipeline[0].transform(X), X[["a", "target", "d", "e"]])
    np.testing.assert_allclose(pipeline[1].coef_[:2], [2, -1], atol=0.2)


def test_a_named_index_takes_no_columns_place_and_can_have_a_role():
    table = small_table()
    X = table[["b", "c"]].assign(a=table.a + table.d / 20).set_axis(pd.Index(table.a, name="key"))
    assert list(Selector().fit(X, table["label"]).get_feature_names_out()) == ["b", "a"]
    in_time = X.set_axis(table.index.rename("day"))
    assert list(Selector(time="day").fit(in_time, table["label"]).get_feature_names_out()) == ["b", "a"]


def test_categories_and_dates_pass_and_leaks_and_roles_do_not():
    table = small_table(600)
    X = table.drop(columns="label").assign(day=pd.date_range("2024-01-01", periods=600), after=table["label"] * 2)
    selector = Selector(time="day").fit(X, table["label"])
    assert list(selector.get_feature_names_out()) == ["a", "b", "kind"]
    np.testing.assert_array_equal(selector.transform(X), X[["a", "b", "kind"]])
    numbers = X[["day", "a", "b"]]
    np.testing.assert_array_equal(Selector(time="day").fit_transform(numbers, table["label"]), X[["a", "b"]])
    with pytest.raises(InputError, match="no column “days”"):
        Selector(time="days").fit(X, table["label"])


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas], ids=["pandas", "polars"])
def test_transform_takes_every_table_that_fit_takes(convert):
    table = small_table()
    X = table[["a", "c"]].assign(
        kind=table.kind.astype("category"),
        flag=table.b > 0,
        count=table.d.round().astype("Int64").mask(table.index == 3),
        day=pd.Timestamp("2024-01-01"),
        **{"": np.nan},
    )
    selector, kept = Selector(keep="count").fit(convert(X), table.label), ["a", "kind", "flag", "count"]
    assert list(selector.get_feature_names_out()) == kept
    assert selector.transform(convert(X))[:3].tolist() == X[kept][:3].to_numpy().tolist()
    for output in ("pandas", "polars"):
        found = selector.set_output(transform=output).transform(convert(X))
        assert type(found).__module__.startswith(output) and list(found.columns) == kept
        assert list(found["kind"]) == table.kind.tolist()


def test_a_column_that_is_found_to_group_the_rows_goes_unless_they_are_independent():
    table, shop = small_table(800), np.arange(800) % 40
    level, habit = np.random.default_rng(1).normal(size=(2, 40))[:, shop]
    X = table[["a", "b"]].assign(c=table.c / 2 + habit, shop=np.char.add("s", shop.astype(str)))
    y = table.label + 2 * level
    assert list(Selector().fit(X, y).get_feature_names_out()) == ["a", "b"]
    assert list(Selector(structure="none").fit(X, y).get_feature_names_out()) == ["a", "b", "shop"]


def test_class_codes_are_not_taken_for_amounts():
    X, y = small_table(900)[["a", "b", "c"]], np.random.default_rng(1).integers(0, 3, 900)
    assert "a" in Selector().fit(X.assign(a=X.a + 2 * (y == 1)), y).get_feature_names_out()
