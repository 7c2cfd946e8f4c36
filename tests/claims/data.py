import csv
import re
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import openpyxl
import pandas as pd
import pytest

from featrank import Study
from tests.claims import Case, checks, scene
from tests.support import small_table, with_task


def whole_table(case):
    """The user's table before any row was left out."""
    frame = case.study._session.frame if case.whole is None else case.whole
    return pd.read_csv(case.params.data) if frame is None else frame


def features_of(case):
    return case.table[case.study._context.data.names]


def lines_of(case):
    if case.lines:
        return case.lines
    with Path(case.params.data).open(encoding="utf-8") as file:
        return list(csv.reader(file))


def as_number(text):
    return float(text.replace(",", "").replace("−", "-"))


@checks("data.used")
def _(case, rows, features):
    assert (rows, features) == features_of(case).shape


@checks("data.subset")
def _(case, total):
    assert len(case.table) < total == whole_table(case)[case.params.target].count()


@checks("data.target_number")
def _(case, target, low, median, high):
    y = case.table[target]
    if y.dtype.kind == "M":
        y = (y - pd.Timestamp(0)).dt.days
    assert [as_number(each) for each in (low, median, high)] == pytest.approx([y.min(), y.median(), y.max()], rel=6e-3)


@checks("data.target_binary")
def _(case, target, positive, share):
    assert share == pytest.approx((case.table[target].astype(str).str.lower() == positive.lower()).mean())


@checks("data.target_classes")
def _(case, target, count, rarest, rows):
    counts = case.table[target].astype(str).value_counts()
    assert count == len(counts) and rows == counts[rarest] == counts.min()


@checks("data.role")
def _(case, column, role):
    assert getattr(case.params, role) == column and column in case.table


@checks("data.duplicates")
def _(case, count):
    table = whole_table(case) if case.study._session.choices else case.table
    target = filter(None, [case.params.target, case.params.event, case.params.exposure])
    assert count == table.duplicated([*features_of(case), *target]).sum()


@checks("data.gaps")
def _(case, count):
    assert count == features_of(case).isna().any().sum()


@checks("data.chinese_names")
def _(case, count):
    assert 0 < count == case.written.columns.str.contains("[一-鿿]").sum()


@checks("data.where")
def _(case, column, value):
    assert (case.table[column].fillna("").astype(str) == value).all()
    assert len(case.table) == len(case.study.data().frame())


@checks("data.sampled")
def _(case, count, total, whole, plain=False):
    table = whole_table(case)
    assert count == len(case.study.data().frame()) <= case.params.max_rows < total == len(table)
    assert count == (table[whole].isin(case.table[whole]).sum() if whole else case.params.max_rows)


@checks("data.rows_without")
def _(case, count, role, column):
    table = whole_table(case)
    earlier = ["target", "time", "weight", "fold"]
    for other in filter(None, (getattr(case.params, key) for key in earlier[: earlier.index(role)])):
        table = table[table[other].notna()]
    assert count == (~(table[column] > 0) if role == "weight" else table[column].isna()).sum()


@checks("data.repeated_header")
def _(case, count):
    assert count == lines_of(case).count(list(case.table)) - 1


@checks("data.footer")
def _(case, count):
    lines = lines_of(case)
    assert float(lines[-count - 1][-1]) == case.y.iloc[-1]
    assert all(re.match("[A-Za-z]", line[0]) for line in lines[-count:])


@checks("data.above_header")
def _(case, count):
    lines = lines_of(case)
    assert count == sum(map(any, lines[: lines.index(list(case.written))]))


@checks("data.below_header")
def _(case, count, row):
    assert float(lines_of(case)[row - 1 + count][-1]) == case.y.iloc[0]
    assert lines_of(case)[row - 2] == list(case.table)


@checks("data.two_row_header")
def _(case, row):
    read = pd.read_excel(case.params.data, "now", header=[row - 1, row], engine="openpyxl")
    names = [upper if lower.startswith("Unnamed") else f"{upper} {lower}" for upper, lower in read]
    assert names == list(case.study.data().table.index)


@checks("data.sheet")
def _(case, sheet, hidden):
    book = openpyxl.load_workbook(case.params.data)
    assert hidden == [each.title for each in book if each.sheet_state != "visible"]
    assert list(book[sheet].values)[-1][-1] == case.study.data().frame()["label"].iloc[-1]


@checks("data.merged_cells")
def _(case, count):
    ranges = openpyxl.load_workbook(case.params.data)["now"].merged_cells.ranges
    assert count == sum(each.min_row > 2 for each in ranges)
    assert case.study.data().frame()["kind"].tolist() == case.table["kind"].tolist()


@checks("data.parts")
def _(case, count, partitions):
    files = list(Path(case.params.data).rglob("*.parquet"))
    assert count == len(files)
    assert set(partitions) == set(case.table) - set(pd.read_parquet(files[0]))


@checks("data.passed_over")
def _(case, files):
    assert files == [path.name for path in Path(case.params.data).glob("*.*")]


@checks("data.target_codes")
def _(case, target, count):
    assert count == case.table[target].nunique() and not (case.table[target] % 1).any()


@checks("data.target_date")
def _(case, target):
    days = (pd.to_datetime(case.table[target]) - pd.Timestamp(0)) / pd.Timedelta(days=1)
    assert case.study.data().frame()[target].tolist() == pytest.approx(days.tolist())


def told(case):
    view = case.study.data()
    view.answer() + view.listing()
    return case


def scratch(name):
    return Path(mkdtemp(dir="."), name).resolve()


@scene
def each_kind_of_target(seed):
    table = with_task(small_table(seed=seed), ["binary", "multiclass"][seed % 2]).add_prefix("列")
    return told(Case.of(pd.concat([table, table[:40]]), target="列label"))


@scene
def rows_that_differ_only_in_rare_levels(seed):
    table = small_table(seed=seed)[["kind", "label"]].round().assign(ticket=[f"t{row // 2}" for row in range(300)])
    return told(Case.of(table))


@scene
def a_subset_with_gaps(seed):
    table = small_table(seed=seed).assign(b=lambda table: table.b.mask(table.a < 0.5))
    case = told(Case(table.query("a > 0"), Study(table).subset("a > 0")))
    case.study.data().missing()
    return case


@scene
def rows_without_a_role(seed):
    table = small_table(seed=seed).assign(
        w=np.arange(300) % 9, label=lambda table: (table.label // 2).mask(table.c > 1)
    )
    return told(Case(table[table.label.notna() & (table.w > 0)], Study(table, weight="w")))


@scene
def some_of_the_rows(seed):
    table = small_table(seed=seed).assign(
        label=lambda table: pd.Timestamp(0) + pd.to_timedelta(table.label // 0.1, "D")
    )
    if seed % 2:
        return told(Case(table[table.kind == "red"], Study(table, where={"kind": "red"})))
    study = Study(table, max_rows=100)
    drawn = pd.MultiIndex.from_frame(study.data().frame()[["a", "b"]])
    return told(Case(table[pd.MultiIndex.from_frame(table[["a", "b"]].astype("float32")).isin(drawn)], study))


@scene
def an_export_with_clutter(seed):
    table, path = small_table(60, seed), scratch("export.csv")
    header, *rows = table.to_csv(index=False).splitlines()
    units = "in kg,in cm,in years,in euros,which colour?,in points"
    path.write_text("\n".join(["Survey 2024", header, units, *rows[:9], header, *rows[9:], "Total,,,,,9"]))
    return told(Case(table, Study(path)))


@scene
def a_workbook_with_merged_cells(seed):
    table, book = small_table(60, seed).sort_values("kind"), openpyxl.Workbook()
    book.active.sheet_state, sheet = "hidden", book.create_sheet("now")
    for row in [["left", "", "right", "", "kind", "label"], ["a", "b", "a", "b"], *table.to_numpy().tolist()]:
        sheet.append(row)
    for cells in ("A1:B1", "C1:D1", "E1:E2", "F1:F2", f"E3:E{2 + (table.kind == 'blue').sum()}"):
        sheet.merge_cells(cells)
    book.save(path := scratch("book.xlsx"))
    return told(Case(table.set_axis(["left a", "left b", "right a", "right b", "kind", "label"], axis=1), Study(path)))


@scene
def a_partitioned_folder(seed):
    table = small_table(60, seed).sort_values("kind", kind="stable")
    table.to_parquet(path := scratch("parts"), partition_cols=["kind"], index=False)
    Path(path, "README.md").write_text("Sales by colour")
    return told(Case(table, Study(path)))
