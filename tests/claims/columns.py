import numpy as np
import pandas as pd
import pyreadstat
import pytest
from sklearn.linear_model import LinearRegression

from featrank import Study
from tests.claims import Case, checks, scene
from tests.claims.data import scratch, told, whole_table
from tests.support import small_table


def as_read(case, column):
    return case.study.data().frame()[column].reset_index(drop=True)


def unreadable(column, of):
    """The cells that hold something other than `of`."""
    if of == "numbers":
        values = pd.to_numeric(column, errors="coerce")
    else:
        values = pd.to_datetime(column, errors="coerce", format="mixed")
    return column[values.isna() & column.notna()]


def each_column(*kinds):
    """Register `holds(case, column)` for facts that say one thing of each of their `columns`."""

    def register(holds):
        @checks(*kinds)
        def _(case, columns):
            assert all(holds(case, case.written[name]) for name in columns)

    return register


@checks("columns.levels")
def _(case, column, count):
    table = case.study._session.frame if case.study._session.choices else case.table
    assert count == table[column].nunique()


@checks("columns.pooled")
def _(case, column, levels, pooled):
    counts = case.table[column].value_counts()
    assert levels == len(counts)
    assert (as_read(case, column) == "(rare levels)").sum() == counts.iloc[-pooled:].sum()


@checks("columns.unit")
def _(case, column, unit):
    assert case.written[column].str.contains(unit, regex=False).mean() > 0.5


@checks("columns.mark")
def _(case, column, example, is_decimal):
    row = case.written[column].str.contains(example, regex=False).argmax()
    digits = int(example.replace(",", "").replace(".", ""))
    assert abs(as_read(case, column)[row]) == pytest.approx(digits / 1000 if is_decimal else digits)


@checks("columns.bounds")
def _(case, column, example):
    limit, read = float(example[1:]), as_read(case, column)[case.written[column].eq(example).argmax()]
    assert (read < limit if example[0] == "<" else read > limit) and read == pytest.approx(limit, rel=0.01)


@checks("columns.unread_numbers")
def _(case, columns, examples):
    for name in columns:
        assert set(examples) <= set(unreadable(case.written[name], "numbers"))
        assert case.written[name].str.contains(r"\d").mean() > 0.9 and as_read(case, name).dtype == "category"


@checks("columns.clock")
def _(case, column):
    hours = pd.to_timedelta(case.table[column] + ":00") / pd.Timedelta(hours=1)
    assert as_read(case, column).tolist() == pytest.approx(hours.tolist())


@checks("columns.compact_date")
def _(case, column):
    assert as_read(case, column).tolist() == pd.to_datetime(case.table[column].astype(str), format="%Y%m%d").tolist()


@checks("columns.partly_labelled")
def _(case, column, codes):
    labels = pyreadstat.read_sav(case.params.data)[1].variable_value_labels[column]
    assert codes == [f"{value:g} = {label}" for value, label in labels.items()]
    assert as_read(case, column).tolist() == case.table[column].tolist()


@checks("columns.renamed")
def _(case, columns):
    written = list(case.study._session.frame)
    assert all(written.count(name.rpartition(" (")[0]) > 1 for name in columns)


@checks("columns.strays")
def _(case, columns, count, of, examples):
    strays = pd.concat(unreadable(case.written[name], of) for name in columns)
    assert count == len(strays) and set(examples) <= set(strays)
    assert count == sum(as_read(case, name).isna().sum() - case.written[name].isna().sum() for name in columns)


@checks("columns.mixed")
def _(case, columns, of, examples):
    for name in columns:
        strays = unreadable(case.written[name], of)
        assert set(examples) <= set(strays) and len(strays) < case.table[name].count()
        assert as_read(case, name).dtype == "category"


@checks("columns.several_units")
def _(case, columns, units):
    assert all(case.table[name].str.contains(unit, regex=False).any() for name in columns for unit in units)


@checks("columns.sentinel", "columns.codes", "columns.target_codes")
def _(case, columns, count, codes):
    table = whole_table(case) if case.study._session.choices or case.params.target in columns else case.table
    values = table[columns].apply(lambda column: pd.to_numeric(column.astype(str).str.replace(",", ".")))
    is_code = values.isin([*map(float, codes)])
    assert count == is_code.to_numpy().sum() and is_code.any().all()
    for code in map(float, codes):
        assert (((values.mask(is_code) - code).abs() / values.mask(is_code).std()).median() > 1).all()


@checks("columns.special")
def _(case, column, codes):
    given = case.params.special_values
    assert set(codes) <= set(given[column] if isinstance(given, dict) else given)
    assert set(map(float, codes)) <= set(case.table[column])


@checks("columns.far_dates")
def _(case, columns, count, examples):
    assert count == case.table[columns].isin(examples).to_numpy().sum()
    assert count == sum(as_read(case, name).isna().sum() - case.written[name].isna().sum() for name in columns)


def is_named(column, patterns):
    return any(pd.Series([column.name]).str.fullmatch(pattern.replace("*", ".*")).item() for pattern in patterns)


each_column("columns.constant", "columns.in_where")(lambda case, column: column.nunique(dropna=False) == 1)
each_column("columns.date_feature")(lambda case, column: column.dropna().astype(str).str.match(r"\d{4}-?\d\d").all())
each_column("columns.in_drop")(
    lambda case, column: column.name in case.params.drop or is_named(column, case.params.drop)
)
each_column("columns.not_in_features")(lambda case, column: column.name not in case.params.features)
each_column("columns.not_in_model")(lambda case, column: column.name not in case.params.model.feature_names_in_)
each_column("columns.empty")(lambda case, column: column.isna().all())
each_column("columns.saved_index")(lambda case, column: column.name.startswith("Unnamed") and not (column % 1).any())
each_column("columns.row_number")(
    lambda case, column: column.is_unique and pd.to_numeric(column).sort_values().diff().median() == 1
)
each_column("columns.free_text")(lambda case, column: column.drop_duplicates().str.len().mean() > 30)
each_column("columns.nested")(lambda case, column: column.dropna().astype(str).str.match(r"[\[{]").all())
each_column("columns.identifier")(lambda case, column: column.nunique() > 0.9 * column.count())
each_column("columns.named_identifier")(lambda case, column: column.nunique() > 0.3 * column.count())


@scene
def columns_of_every_kind(seed):
    random, rows = np.random.default_rng(seed), np.arange(300)
    days = pd.Series(pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 700, 300), "D"))
    amounts = pd.Series(random.integers(1000, 90000, 300))
    table = small_table(seed=seed).assign(
        shop=[f"shop {k}" for k in random.geometric(0.03, 300)],
        price=amounts.map("${:,}".format),
        opens=[f"{minute // 60}:{minute % 60:02}" for minute in random.integers(0, 1440, 300)],
        born=days.dt.strftime("%Y%m%d").astype(int),
        ends=days.dt.strftime("%Y-%m-%d").mask(rows % 7 == 0, "9999-12-31"),
        height=amounts.astype(str).mask(rows % 50 == 0, "unknown"),
        depth=amounts.astype(str).mask(rows % 50 == 1, "unknown"),
        mixed=(amounts % 40).astype(str).mask(rows % 4 == 0, pd.Series(random.choice(["low", "high", "odd"], 300))),
        load=(amounts % 30).astype(str) + np.where(rows % 2, " kg", " lb"),
        score=amounts.mask(rows % 9 == 0, -999),
        marker=(amounts / 1000).astype(str).mask(amounts < 9000, "<9").mask(amounts > 80000, ">80"),
        term=[f"{12 + k % 9}w+{k % 4}" for k in amounts],
        basket=[f"[{k}, {k % 7}]" for k in amounts],
        same=1,
        nothing=np.nan,
        n=rows,
        user_id=amounts // 200,
        code=[f"k{k}" for k in rows],
        remark=[f"the customer wrote a long note about topic {k % 200}" for k in rows],
        **{"Unnamed: 0": 2 * rows},
    )
    return told(Case.of(table, drop=["d"]))


@scene
def codes_among_amounts(seed):
    table, rows = small_table(seed=seed), np.arange(300)
    table = table.assign(a=table.a.mask(rows % 9 == 0, -999).mask(rows % 11 == 0, -998), b=table.b.round())
    table = table.assign(label=table.label.mask(rows % 8 == 0, -200), w=np.where(rows % 10, 1 + rows % 3, 999))
    return told(Case(table[table.label > -200], Study(table, weight="w", special_values={"b": [0]})))


@scene
def chosen_columns(seed):

    table = small_table(seed=seed)
    if seed % 2:
        return told(Case(table[table.kind == "red"], Study(table, features=["a", "kind"], where={"kind": "red"})))
    return told(Case.of(table, model=LinearRegression().fit(table[["a", "b"]], table.label)))


@scene
def names_and_labels(seed):
    table = small_table(60, seed)
    if seed % 2:
        return told(Case(table.rename(columns={"b": "a (2)"}), Study(table.rename(columns={"b": "a"}))))
    table["c"] = np.arange(60.0) % 11
    labels = {"c": {0: "never", 10: "always"}}
    pyreadstat.write_sav(table, path := scratch("survey.sav"), variable_value_labels=labels)
    return told(Case(table, Study(path)))
