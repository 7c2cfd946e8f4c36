"""A subset, `where` and `by` hold the rows that pandas selects, and nothing outlives the content that it came from."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from featrank import InputError, Study
from featrank.runner.jobs import Job, plan
from tests.support import small_table


def passengers(rows=240):
    """`x` tells the rows apart. Some have no target, and so are never used."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(size=rows).round(5), "Pclass": random.integers(1, 4, rows)})
    return table.assign(
        Survived=np.where(np.arange(rows) % 17 == 3, np.nan, random.integers(0, 2, rows)),
        Age=np.where(random.random(rows) < 0.1, np.nan, random.integers(1, 70, rows)),
        alone=random.random(rows) < 0.4,
        fare=random.choice([0.1, 0.7, 1e-3], rows),
        work=random.choice([" Private", "State", "北京"], rows),
        ticket=[f"T{number}" for number in range(rows)],
        **{"port of call": random.choice(["S", "C"], rows)},
    )


KEYS = {"target": "Survived", "categorical": ["Pclass"]}


def assert_holds(study, table):
    np.testing.assert_allclose(study.data().frame()["x"], table.dropna(subset="Survived")["x"], atol=1e-6)


@pytest.fixture(params=["frame", "csv", "parquet"])
def source(request):
    table = passengers().set_axis(np.arange(240)[::-1] * 2)
    if request.param == "frame":
        return table, table
    getattr(table, f"to_{request.param}")(path := f"table.{request.param}", index=False)
    return path, getattr(pd, f"read_{request.param}")(path)


def test_a_query_selects_what_pandas_does(source):
    data, table = source
    study, limit = Study(data, **KEYS), 30
    for query in (
        *("alone != True", "~alone", "Survived == 1 or Age > 30", "Pclass != 3", "Pclass < 3", "Pclass in [1, 2]"),
        *("fare == 0.1", "work == ' Private'", "work != '北京'", "`port of call` == 'S'", "Age != Age or Age > 50"),
        *("ticket.str.endswith('1')", "index >= 100", "Age > @limit"),
    ):
        assert_holds(study.subset(query), table.query(query))
    assert_holds(study.subset("Age > @limit").subset("not alone"), table[(table.Age > limit) & ~table.alone])


def test_a_mask_goes_by_its_index_or_else_by_position(source):
    data, table = source
    study, mask = Study(data, **KEYS), table.Age > 30
    used = table.Survived.notna()
    for rows in (
        *(mask, mask.sample(frac=1, random_state=0), mask[used], table.Age.astype("Float64") > 30),
        *(mask.to_numpy(), list(mask[used]), iter(mask), study.data().frame()["Age"] > 30),
    ):
        assert_holds(study.subset(rows), table[mask])
    assert_holds(study.subset("alone").subset(mask), table[mask & table.alone])


def test_a_mask_on_an_index_that_repeats():
    table = passengers().set_axis(np.arange(240) // 3)
    assert_holds(Study(table, **KEYS).subset(table.Age > 30), table[table.Age > 30])


def test_what_selects_no_usable_rows_is_refused():
    table = passengers()
    study = Study(table, **KEYS)
    for rows, kind in (
        *(("colour == 'red'", "bad_query"), ("Age >", "bad_query"), ("Age > @nothing", "bad_query")),
        *(("Age + 1", "no_mask"), ("older = Age > 3", "no_mask"), (table.Pclass, "no_mask"), ([True] * 9, "no_mask")),
        *((3, "no_mask"), (table.alone[:100], "unaligned_mask")),
        *(("Age > 100", "small_subset"), ("Survived == 1", "small_subset")),
    ):
        with pytest.raises(InputError) as refusal:
            study.subset(rows)
        assert refusal.value.kind == f"study.{kind}"


def test_a_feature_that_the_subset_fixes_is_a_constant():
    table, methods = small_table(), ["roc_auc", "evidence"]
    for keys in ({}, {"controls": ["kind"]}):
        subset = Study(table, methods=methods, **keys).subset("kind == 'red'").importances()
        alone = Study(table.query("kind == 'red'"), methods=methods, **keys).importances()
        pd.testing.assert_frame_equal(subset, alone)


def test_a_files_amounts_and_dates_compare_by_what_they_mean():
    table = passengers().assign(day=pd.date_range("2024-01-01", periods=240))
    written = table.assign(day=table.day.dt.strftime("%d/%m/%Y"), fare=[f"${fare * 1e4:,.2f}" for fare in table.fare])
    written.rename(columns={"Age": " Age"}).to_csv("table.csv", index=False)
    study = Study("table.csv", **KEYS)
    assert_holds(study.subset("day >= '2024-03-15'"), table[table.day >= "2024-03-15"])
    assert_holds(study.subset("fare > 5000"), table[table.fare > 0.5])
    assert_holds(study.subset("Age > 30"), table[table.Age > 30])


def test_where_selects_what_pandas_does(source):
    data, table = source
    for column, value in (("alone", True), ("Pclass", 3), ("Pclass", 3.0), ("fare", 0.001), ("work", " Private")):
        assert_holds(Study(data, where={column: value}, **KEYS), table[table[column] == value])


@pytest.mark.parametrize("column", ["alone", "Pclass", "fare", "work"])
def test_by_makes_the_groups_that_pandas_does(tmp_path, column):
    table = passengers()
    table.assign(**{column: table[column].where(table.index % 9 > 0)}).to_csv("table.csv", index=False)
    params = Study("table.csv", **KEYS).params
    jobs, refused = plan([Job(params.model_copy(update={"by": column}), tmp_path)])
    found = [Study("table.csv", where=job.params.where, **KEYS).data().frame()["x"] for job in jobs]
    groups = [rows.x for _, rows in pd.read_csv("table.csv").dropna(subset="Survived").groupby(column, dropna=False)]
    assert not refused and len(found) == len(groups)
    for ours, theirs in zip(sorted(found, key=min), sorted(groups, key=min), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_a_subset_after_the_file_changed_is_of_the_new_file():
    table = passengers()
    table.to_csv("table.csv", index=False)
    study = Study("table.csv", **KEYS)
    by_query, by_mask = study.subset("Age > 30"), study.subset((table.Age > 30).to_numpy())
    assert_holds(by_mask.with_params(seed=1), table[table.Age > 30])
    table[::-1].to_csv("table.csv", index=False)
    for subset in (study.subset("Age > 30"), by_query.with_params(fdr=0.2)):
        assert_holds(subset, table[::-1].query("Age > 30"))
    for outdated in (lambda: by_mask.with_params(fdr=0.2), lambda: study.subset((table.Age > 30).to_numpy())):
        with pytest.raises(InputError) as refusal:
            outdated()
        assert refusal.value.kind == "study.mask_outdated"


def test_a_frame_that_changed_in_place_is_read_again():
    table = small_table()
    study = Study(table)
    assert study.roc_auc().table.index[0] == "a"
    assert study.with_params(data=table.copy()).roc_auc().result is study.roc_auc().result
    table["label"] = table["d"] + table["c"] / 2
    assert study.with_params(fdr=0.2).roc_auc().table.index[0] == "d"
    assert study.roc_auc().table.index[0] == "a"


def test_a_model_that_was_fitted_again_is_explained_again():
    table = small_table(60)[["a", "b", "label"]]
    model = LinearRegression().fit(table[["a", "b"]], table["label"])
    study = Study(table, model=model)
    before = study.xgboost().result
    assert study.with_params(fdr=0.2).xgboost().result is before
    model.fit(table[["a", "b"]], table["b"])
    after = study.with_params(fdr=0.2).xgboost().result
    assert before.score.value > 0.6 and after.score.value < 0
