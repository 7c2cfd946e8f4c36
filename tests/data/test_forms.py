"""A table as people save it gives the values of the clean one."""

import csv
import gzip
import io
import itertools
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import xlwt

from featrank import Study
from featrank.data.reading import delimited
from tests.data.test_files import read

HEADER = ["收入", "weight", "city", "member", "joined", "label"]


def clean(rows=40, seed=0):
    random = np.random.default_rng(seed)
    income = (random.normal(size=rows) * 10.0 ** random.integers(1, 7, rows)).round(2)
    income[[3, 17]] = np.nan
    columns = [
        income,
        random.integers(1, 900, rows) / 10,
        random.choice(["Köln", 'the "big", one', "None", "a;b"], rows),
        random.choice(["yes", "no"], rows),
        pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 700, rows), "D"),
        random.integers(0, 5000, rows) / 4,
    ]
    return pd.DataFrame(dict(zip(HEADER, columns, strict=True)))


def cells(table, number="{:.2f}".format, missing="", date="%Y-%m-%d", unit="{}", case=str):
    def one(income, weight, city, member, joined, label):
        first = missing if np.isnan(income) else number(income)
        return [
            first,
            unit.format(number(weight)),
            city,
            case(member),
            joined.strftime(date),
            unit.format(number(label)),
        ]

    return [HEADER, *(one(*row) for row in table.itertuples(index=False))]


def text(rows, **dialect):
    csv.writer(stream := io.StringIO(), **{"lineterminator": "\n"} | dialect).writerows(rows)
    return stream.getvalue()


def european(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


def assert_reads_as(table, source, **keys):
    found = read(source, **keys).frame()
    assert list(found) == HEADER
    for name in ("收入", "weight", "label"):
        np.testing.assert_allclose(found[name], table[name], rtol=1e-6)
    assert found["city"].tolist() == table["city"].tolist()
    assert found["member"].str.lower().tolist() == table["member"].tolist()
    assert found["member"].nunique() == 2
    assert found["joined"].tolist() == table["joined"].tolist()


def each_case_in_turn():
    spellings = itertools.cycle([str, str.upper, str.title])
    return lambda word: next(spellings)(word)


FORMS = {
    "clean": lambda t: text(cells(t)),
    "semicolons": lambda t: text(cells(t), delimiter=";"),
    "tabs": lambda t: text(cells(t), delimiter="\t"),
    "all quoted": lambda t: text(cells(t), quoting=csv.QUOTE_ALL),
    "CRLF": lambda t: text(cells(t), lineterminator="\r\n"),
    "CR": lambda t: text(cells(t), lineterminator="\r"),
    "BOM": lambda t: "\ufeff" + text(cells(t), quoting=csv.QUOTE_ALL),
    "sep line": lambda t: "sep=;\n" + text(cells(t), delimiter=";"),
    "title": lambda t: "Members, 2024\n\n" + text(cells(t)),
    "padded title": lambda t: "label,,,,,\n,,,,,\n" + text(cells(t)),
    "row of codes": lambda t: "X1,X2,X3,X4,X5,Y\n" + text(cells(t)),
    "empty rows": lambda t: "\n" + text(cells(t)).replace("\n", "\n\n,,,,,\n", 5) + ",,,,,\n\n",
    "empty columns": lambda t: text(["", *row, "", ""] for row in cells(t)),
    "trailing separator": lambda t: text([HEADER, *([*row, ""] for row in cells(t)[1:])]),
    "spaces": lambda t: text([f" {cell} " for cell in row] for row in cells(t)),
    "space before quotes": lambda t: text(cells(t), quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "decimal commas": lambda t: text(cells(t, european), delimiter=";"),
    "quoted decimal commas": lambda t: text(cells(t, european)),
    "thousands": lambda t: text(cells(t, "{:,.2f}".format)),
    "spaced thousands": lambda t: text(cells(t, lambda v: european(v).replace(".", "\u202f")), delimiter=";"),
    "currency": lambda t: text(cells(t, lambda v: f"{'-' * (v < 0)}${abs(v):,.2f}")),
    "accounting": lambda t: text(cells(t, lambda v: f"({-v:,.2f})" if v < 0 else f"{v:,.2f}")),
    "true minus": lambda t: text(cells(t, lambda v: f"{v:.2f}".replace("-", "−"))),
    "exponents": lambda t: text(cells(t, "{:.9E}".format)),
    **{
        f"unit {unit}": lambda t, unit=unit: text(cells(t, unit=unit))
        for unit in ("{}%", "{} kg", "{}元/天", "¥{}", "{} m2")
    },
    **{
        f"missing {word}": lambda t, word=word: text(cells(t, missing=word))
        for word in ("NA", "N/A", "NaN", "null", "?", "#DIV/0!", "#N/A", "inf", "-Infinity", " ", "None", "-")
    },
    **{
        f"date {date}": lambda t, date=date: text(cells(t, date=date))
        for date in (
            "%d/%m/%Y",
            "%m/%d/%y",
            "%d.%m.%Y",
            "%Y/%m/%d",
            "%Y年%m月%d日",
            "%d %b %Y",
            "%B %d, %Y",
            "%d-%b-%y",
            "%Y%m%d",
            "%Y-%m-%dT%H:%M:%SZ",
            "%m/%d/%Y %I:%M %p",
        )
    },
    "padded with NUL": lambda t: text(cells(t, case="{}\0\0".format)),
    "letter case": lambda t: text(cells(t, case=each_case_in_turn())),
    "pandas index": lambda t: t.to_csv(),
    "index saved twice": lambda t: t.rename_axis("Unnamed: 0").reset_index().to_csv(),
    "R row names": lambda t: text([HEADER, *([k, *row] for k, row in enumerate(cells(t)[1:], 1))]),
    "repeated header": lambda t: text([*cells(t)[:9], HEADER, *cells(t)[9:]]),
    "totals and a note": lambda t: text(cells(t)) + "Total,5,,,,99999\n\nSource: our own count\n",
}


@pytest.fixture(params=["python", "arrow"])
def parser(request, monkeypatch):
    if request.param == "arrow":
        monkeypatch.setattr(delimited, "SMALL_FILE_BYTES", 0)


@pytest.mark.parametrize("form", FORMS)
def test_a_text_form_gives_the_clean_values(tmp_path, parser, form):
    (tmp_path / "t.csv").write_bytes(FORMS[form](clean()).encode())
    assert_reads_as(clean(), "t.csv")


@pytest.mark.parametrize("seed", range(30))
def test_random_tables_in_random_forms_read_back(tmp_path, parser, seed):
    random = np.random.default_rng(seed)

    def pick(*options):
        return options[random.integers(len(options))]

    table = clean(int(random.integers(30, 400)), seed)
    rows = cells(
        table,
        number=pick("{:.2f}".format, "{:,.2f}".format, european, repr),
        missing=pick("", "NA", "?", "#VALUE!"),
        date=pick("%Y-%m-%d", "%d/%m/%Y", "%m-%d-%Y", "%b %d, %Y"),
        unit=pick("{}", "{} €", "{}%", "{}元"),
        case=pick(str, str.upper),
    )
    rows = [*pick([], [["A title"]], [["Report", "2024"], []]), *rows]
    content = text(
        rows,
        delimiter=pick(",", ";", "\t"),
        lineterminator=pick("\n", "\r\n", "\r"),
        quoting=pick(csv.QUOTE_ALL, csv.QUOTE_MINIMAL),
    )
    encoding = pick("utf-8", "utf-8-sig", "gb18030", "utf-16")
    (tmp_path / "t.csv").write_bytes(content.encode(encoding))
    assert_reads_as(table, "t.csv", encoding=encoding.removesuffix("-sig"))


def test_archives(tmp_path, parser):
    content = text(cells(clean()), delimiter="\t").encode()
    (tmp_path / "t.tsv.gz").write_bytes(gzip.compress(content))
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.writestr("folder/t.tsv", content)
        archive.writestr("__MACOSX/._t.tsv", b"\0")
    assert_reads_as(clean(), "t.tsv.gz")
    assert_reads_as(clean(), "t.zip")


def test_parquet_with_a_saved_index():
    clean().set_axis(np.arange(40) * 3).to_parquet("t.parquet", index=True)
    assert_reads_as(clean(), "t.parquet")


def test_xlsx_with_a_title_an_error_value_and_a_second_sheet():
    book = openpyxl.Workbook()
    book.active.append(["nothing here"])
    sheet = book.create_sheet("数据")
    for row in [["Members"], [], HEADER, *clean().astype(object).fillna("#N/A").itertuples(index=False)]:
        sheet.append(list(row))
    book.save("t.xlsx")
    assert_reads_as(clean(), "t.xlsx", sheet="数据")
    assert_reads_as(clean(), "t.xlsx", sheet=2)


def test_xls():
    book = xlwt.Workbook()
    sheet, as_date = book.add_sheet("s"), xlwt.easyxf(num_format_str="YYYY-MM-DD")
    for row, values in enumerate([HEADER, *clean().astype(object).fillna("").itertuples(index=False)]):
        for column, value in enumerate(values):
            sheet.write(row, column, value, *[as_date] * isinstance(value, pd.Timestamp))
    book.save("t.xls")
    assert_reads_as(clean(), "t.xls")


@pytest.mark.parametrize(
    "convert",
    [
        lambda t: t.convert_dtypes(),
        lambda t: t.convert_dtypes(dtype_backend="pyarrow"),
        lambda t: t.astype({"city": "category", "member": pd.ArrowDtype(pa.large_string())}),
        lambda t: t.astype(object),
        lambda t: t.assign(joined=t.joined.dt.tz_localize("Asia/Shanghai")),
        lambda t: t.assign(joined=t.joined.dt.to_period("D"), weight=t.weight.astype("Sparse[float]")),
        lambda t: t.assign(weight=[value if k % 2 else str(value) for k, value in enumerate(t.weight)]),
        lambda t: t.set_index("收入"),
    ],
)
def test_a_dataframe_of_any_types(convert):
    frame = convert(clean())
    before = frame.copy()
    assert_reads_as(clean(), frame)
    pd.testing.assert_frame_equal(frame, before)


def test_names_that_are_not_text_and_nullable_booleans():
    frame = pd.DataFrame({0: [1.5, 2.5, 0.1] * 4, ("a", "b"): pd.array([True, None, False] * 4), 2.5: [0, 1] * 6})
    assert Study(frame, target=2.5).data().table["missing"].to_dict() == {"0": 0, "a b": 4, "2.5": 0}


def test_a_word_late_in_a_large_file_is_missing_and_reported(parser):
    table = clean(600).astype({"weight": object})
    table.loc[550, "weight"] = "unknown"
    table.to_csv("t.csv", index=False)
    column = Study("t.csv").data().table.loc["weight"]
    assert (column["kind"], column["missing"]) == ("number", 1)
    assert "“unknown”" in column["note"]


def test_a_late_line_that_is_longer_than_a_block_is_read():
    table = pd.DataFrame({"x": np.arange(5000) + 0.5, "note": "short", "label": np.arange(5000) % 7})
    table.loc[4000, "note"] = "long " * 2_000_000
    table.to_csv("t.csv", index=False)
    assert Study("t.csv").data().frame()["x"].tolist() == table["x"].tolist()


def test_a_sample_is_even_and_the_same_from_either_parser(monkeypatch):
    pd.DataFrame({"x": np.arange(5000) + 0.5, "label": np.arange(5000) % 7}).to_csv("t.csv", index=False)
    by_python = Study("t.csv", max_rows=500).data()
    monkeypatch.setattr(delimited, "SMALL_FILE_BYTES", 0)
    monkeypatch.setattr(delimited, "_MOST_BLOCK_BYTES", 2000)
    pd.testing.assert_frame_equal(Study("t.csv", max_rows=500).data().frame(), by_python.frame())
    assert by_python.frame()["x"].mean() == pytest.approx(2500, abs=200)
    assert "Sampled 500 of 5,000 rows" in repr(by_python)
