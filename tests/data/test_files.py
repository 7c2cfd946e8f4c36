"""Formats other than plain text, and tables of several files."""

import datetime
import gzip
import json
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from openpyxl.chart import BarChart

from featrank import InputError, Study
from featrank.data.kinds import typed_columns
from featrank.data.load import load
from featrank.data.reading.frames import as_file
from featrank.data.reading.options import ReadOptions
from featrank.data.reading.parts import with_partition
from featrank.data.reading.source import open_file
from featrank.params.fingerprint import table_hash
from featrank.params.model import checked
from tests.support import ROOT, small_table

TABLE = small_table(40)


def read(data, **keys):
    if isinstance(data, str):
        return load(checked({"data": data, **keys}))
    return load(checked(keys), data)


def assert_holds(data, table=TABLE):
    found = data.frame()
    assert sorted(found) == sorted(table)
    for name, column in table.items():
        if column.dtype.kind in "if":
            np.testing.assert_allclose(found[name], column, rtol=1e-6)
        else:
            assert found[name].tolist() == column.tolist()


WRITERS = {
    "t.feather": TABLE.to_feather,
    "t.parquet.gzip": TABLE.to_parquet,
    "000000_0": TABLE.to_parquet,
    "t.arrows": pl.from_pandas(TABLE).write_ipc_stream,
    "t.dta": lambda path: TABLE.to_stata(path, write_index=False),
    "t.sav": lambda path: pyreadstat.write_sav(TABLE, path),
    "t.zsav": lambda path: pyreadstat.write_sav(TABLE, path, compress=True),
    "t.xpt": lambda path: pyreadstat.write_xport(TABLE, path),
    "t.jsonl": lambda path: TABLE.to_json(path, orient="records", lines=True),
    "t.ndjson.gz": lambda path: TABLE.to_json(path, orient="records", lines=True),
    "t.json": lambda path: TABLE.to_json(path, orient="records"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_format_gives_the_table_and_a_broken_file_is_named(name):
    WRITERS[name](name)
    assert_holds(read(name))
    Path(name).write_bytes(Path(name).read_bytes()[:150])
    with pytest.raises(InputError, match=name):
        read(name)


@pytest.mark.parametrize("convert", [pl.from_pandas, lambda t: pl.from_pandas(t).lazy(), pa.table, pa.record_batch])
def test_polars_and_arrow_tables(convert):
    assert_holds(Study(convert(TABLE)).data())


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta])
def test_value_labels_make_categories_unless_they_only_mark_ends(write):
    table = TABLE.assign(region=np.arange(40) % 3 + 1, trust=np.arange(40) % 11)
    labels = {"region": {1: "north", 2: "south", 3: "东部"}, "trust": {0: "none", 10: "full"}}
    write(table, path := f"t.{write.__name__[-3:]}", variable_value_labels=labels)
    assert_holds(read(path), table.assign(region=table.region.map(labels["region"])))


@pytest.mark.parametrize(("kind", "step"), [("td", "D"), ("tm", "MS"), ("tq", "QS"), ("th", "6MS")])
def test_statas_periods_are_dates(kind, step):
    table = TABLE.assign(when=pd.Series(pd.date_range("1958-01-01", periods=40, freq=step)).mask(TABLE.index == 3))
    table.to_stata("t.dta", write_index=False, convert_dates={"when": kind})
    assert_holds(read("t.dta"), table)


def test_a_sas_table_gets_its_labels_from_the_catalog_beside_it():
    """ReadStat's C library wrote both files from these values. No Python package writes the format."""
    rows, path = np.arange(12), str(ROOT / "tests" / "fixtures" / "sas" / "survey.sas7bdat")
    written = {
        "income": np.where(rows == 4, np.nan, 1.5 * rows),
        "town": np.repeat(["Bern", "Zürich"], 6),
        "region": ["north", "south", "east"] * 4,
        "opened": pd.date_range("2024-01-01", periods=12),
        "label": (rows % 2).astype(str),
    }
    assert_holds(read(path), pd.DataFrame(written))


def test_a_sas_catalog_is_part_of_the_fingerprint():
    shutil.copytree(ROOT / "tests" / "fixtures" / "sas", "sas")
    with_labels = table_hash("sas/survey.sas7bdat")
    Path("sas/formats.sas7bcat").unlink()
    assert table_hash("sas/survey.sas7bdat") != with_labels


DAYS = pd.date_range("1955-03-01", periods=40, freq="400D")
SINCE_1960 = (DAYS - pd.Timestamp("1960-01-01")).days.to_numpy(float)
HOURS = np.resize([2, 26, 50, -1.5], 40)


@pytest.mark.parametrize(
    ("suffix", "shown_as", "stored", "seen"),
    [
        ("dta", "%tdDD/NN/CCYY", SINCE_1960, DAYS),
        ("dta", "%dD_m_Y", SINCE_1960, DAYS),
        ("dta", "%tcCCYY-NN-DD_HH:MM:SS", SINCE_1960 * 86_400_000, DAYS),
        ("dta", "%tw", 52.0 * np.arange(40) + 1, pd.to_datetime([f"{year}-01-08" for year in range(1960, 2000)])),
        ("sav", "MOYR8", (SINCE_1960 + 137_775) * 86_400, DAYS),
        ("sav", "EDATE10", (SINCE_1960 + 137_775) * 86_400, DAYS),
        ("sav", "DTIME11", HOURS * 3600, HOURS),
        ("xpt", "MONYY7.", SINCE_1960, DAYS),
        ("xpt", "E8601DT19.", SINCE_1960 * 86_400, DAYS),
        ("xpt", "TIME10.", HOURS * 3600, HOURS),
        ("xpt", "DOLLAR8.", SINCE_1960, SINCE_1960),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_display_format_makes_a_date_or_a_duration(suffix, shown_as, stored, seen):
    write = {"dta": pyreadstat.write_dta, "sav": pyreadstat.write_sav, "xpt": pyreadstat.write_xport}[suffix]
    write(TABLE.assign(x=stored), f"t.{suffix}", variable_format={"x": shown_as})
    assert_holds(read(f"t.{suffix}"), TABLE.assign(x=seen))


@pytest.mark.parametrize(
    ("stored", "named"), [("utf-8", "utf-8"), ("latin-1", "latin-1"), ("gbk", "gbk"), ("cp1251",) * 2]
)
def test_an_old_stata_file_takes_pythons_names_for_encodings(stored, named):
    town = {"gbk": "北京", "cp1251": "Омск"}.get(stored, "Zürich")
    TABLE.assign(x=[town.encode(stored).decode("latin-1"), "Bern"] * 20).to_stata(
        "t.dta", write_index=False, version=114
    )
    assert_holds(read("t.dta", encoding=named), TABLE.assign(x=[town, "Bern"] * 20))


def test_sparks_timestamps_and_arrows_string_views():
    ends = np.array(["9999-12-31", "2024-01-05", "1500-02-01", "2300-01-01"] * 10, "datetime64[us]")
    cells = pa.table(TABLE).append_column("x", pa.array(ends))
    pq.write_table(cells, "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    found = read("t.parquet").frame()["x"][:4].to_numpy().astype("datetime64[D]")
    assert list(map(str, found)) == ["NaT", "2024-01-05", "1500-02-01", "2300-01-01"]
    pl.from_pandas(TABLE).write_ipc("t.arrow")  # with string views
    assert set(read("t.arrow", max_rows=30).frame()["kind"]) == set(TABLE.kind)


def test_nested_json_is_flattened_and_other_nested_cells_are_named():
    records = [{"label": t.label, "d": t.d, "f": {"g": {"a": t.a}}, "l": [t.b, t.c]} for t in TABLE.itertuples()]
    Path("t.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert_holds(read("t.jsonl"), pd.json_normalize(records).drop(columns="l"))
    pq.write_table(pa.Table.from_pylist(records), "t.parquet")
    for source, nested in (("t.jsonl", "l"), ("t.parquet", "fl"), (pd.DataFrame(records), "fl")):
        dropped = read(source).reading.dropped
        assert {name: why.kind for name, why in dropped.items()} == dict.fromkeys(nested, "columns.nested")


@pytest.mark.parametrize(
    ("name", "keys", "write"),
    [
        ("t.xls", {"encoding": "gbk"}, lambda t, path: t.to_csv(path, sep="\t", index=False, encoding="gbk")),
        ("t.csv", {}, lambda t, path: (t.to_excel("t.xlsx", index=False), Path("t.xlsx").rename(path))),
        ("t.txt", {}, lambda t, path: t.to_csv(path, sep=" ", index_label=False, quoting=2)),  # R's write.table
        ("t.txt", {}, lambda t, path: Path(path).write_text(t.replace(" ", "_", regex=True).to_string(index=False))),
    ],
)
def test_a_file_is_read_by_what_it_holds(name, keys, write):
    write(table := TABLE.assign(kind=TABLE.kind + " 色"), name)
    found = read(name, **keys).frame()
    assert found["kind"].str.replace("_", " ").tolist() == table.kind.tolist() and list(found) == list(table)
    np.testing.assert_allclose(found["label"], table.label)


@pytest.mark.parametrize("written", ["净利\n[期间] 上年", "净利 [期间] 上年"])
def test_a_name_with_line_breaks_is_named_with_them_or_with_spaces(written):
    TABLE.rename(columns={"label": "净利\n[期间] 上年", "a": "a\r\n(%)"}).to_excel("t.xlsx", index=False)
    assert_holds(read("t.xlsx", target=written), TABLE.rename(columns={"label": "净利 [期间] 上年", "a": "a (%)"}))


def test_an_index_level_may_occur_twice():
    table = TABLE.set_index("kind").groupby(level="kind").apply(lambda part: part)
    assert_holds(read(table), table.droplevel(0).reset_index())


def test_a_format_that_is_not_read_gets_no_advice_on_encoding():
    TABLE.to_pickle("t.pkl")
    with pytest.raises(InputError, match="Save it as Parquet or CSV"):
        read("t.pkl")


def test_json_keeps_text_as_text_and_numbers_as_numbers():
    table = TABLE.assign(updated_at=1.7e9 + 1000 * np.arange(40.0)[::-1] ** 2, code=["01", "A", "02", "B"] * 10)
    table.to_json("t.jsonl", orient="records", lines=True)
    assert_holds(read("t.jsonl"), table)


@pytest.mark.parametrize("suffix", ["parquet", "csv", "csv.gz"])
def test_a_folder_with_partitions_and_a_pattern(suffix):
    table = TABLE.assign(year=[2023] * 20 + [2024] * 20, city=(["São Paulo"] * 10 + ["北京"] * 10) * 2)
    for (year, city), part in table.groupby(["year", "city"]):
        (folder := Path(f"t/year={year}/city={city.replace(' ', '%20')}")).mkdir(parents=True)
        write = pd.DataFrame.to_parquet if suffix == "parquet" else pd.DataFrame.to_csv
        write(part[list(TABLE)], folder / f"part-0.{suffix}", index=False)
    Path("t/_SUCCESS").touch()
    assert_holds(read("t"), table)
    assert_holds(read(f"t/*/city=北京/*.{suffix}"), table[table.city == "北京"])
    assert_holds(read("t", where={"year": 2024}), table[20:].drop(columns="year"))

    path = next(Path("t/year=2024/city=北京").iterdir())
    alone = with_partition(open_file(path, ReadOptions()), path.relative_to("t"), ["year", "city"])
    columns = typed_columns(pa.concat_tables(alone.batches()), ReadOptions(), alone)
    assert columns["a"].values.tolist() == table.a[30:].tolist()
    assert (set(columns["year"].values), columns["city"].levels) == ({2024}, ["北京"])


def test_parts_whose_types_or_order_differ_are_one_table_and_strangers_are_not():
    Path("t").mkdir()
    table = TABLE.assign(n=[*range(1, 80, 4), *np.linspace(0.5, 9, 20)])
    table[:20].astype({"n": int, "kind": "category"}).to_parquet("t/part-2.parquet", index=False)
    table.iloc[20:, ::-1].to_parquet("t/part-10.parquet", index=False)
    assert_holds(read("t"), table)
    TABLE.to_parquet("t/other.parquet")
    with pytest.raises(InputError, match="only one of them has “n”"):
        read("t")


@pytest.mark.parametrize("suffix", ["parquet", "feather"])
@pytest.mark.parametrize(
    "index", [pd.RangeIndex(40, name="step"), pd.period_range("2020-01", periods=40, name="step", freq="M")]
)
def test_a_file_from_pandas_reads_as_its_frame(suffix, index):
    table = TABLE.assign(
        month=pd.period_range("2020-01", periods=4, freq="M").repeat(10),
        store=pd.Categorical([10, 20] * 20),
        band=pd.cut(TABLE.a, [-9.0, 0, 1]).astype("interval" if suffix == "parquet" else "category"),
    ).set_axis(index)
    table.to_parquet("t.parquet") if suffix == "parquet" else Path("t.feather").write_bytes(as_file(table)[0])
    from_file, from_frame = read(f"t.{suffix}", time="step"), read(table, time="step")
    pd.testing.assert_frame_equal(from_file.frame(), from_frame.frame())
    assert [feature.kind for feature in from_file.features[-3:]] == ["date", "category", "category"]
    assert from_file.time.tolist() == from_frame.time.tolist()


def test_a_frame_past_the_column_limit_is_refused_before_any_column_is_touched(monkeypatch):
    monkeypatch.setattr(pd.DataFrame, "items", None)
    with pytest.raises(InputError, match="the limit is 50,000"):
        Study(pd.DataFrame(np.zeros((2, 50_001))))


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in [list(rows), *rows.to_numpy().tolist()] if isinstance(rows, pd.DataFrame) else rows:
            sheet.append(row)
    return book


def test_the_table_is_found_behind_a_chart_a_hidden_sheet_and_notes():
    notes = [["column", "meaning"], ["a", "the first"], ["label", "the outcome"], ["kind", "a colour"]]
    book = workbook(old=small_table(40, seed=1), notes=notes, now=TABLE)
    book["old"].sheet_state = "hidden"
    book.create_chartsheet("chart", 0).add_chart(BarChart())
    book.save("t.xlsx")
    assert_holds(read("t.xlsx"))
    assert_holds(read("t.xlsx", sheet="old"), small_table(40, seed=1))
    with pytest.raises(InputError, match=r"`sheet`.*“now”"):
        read("t.xlsx", target="price")


@pytest.mark.parametrize("place", ["AZ1048576", "XFD3", "XFD1048576"])
def test_a_stray_cell_costs_no_memory(place):
    book = workbook(sheet=TABLE)
    book["sheet"][place] = "x"
    book.save("t.xlsx")
    tracemalloc.start()
    data, peak = read("t.xlsx", features=["a", "b", "c", "d", "kind"]), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_holds(data)
    assert peak < 20_000_000


def test_time_and_duration_cells_are_hours():
    minutes = np.arange(40) * 35
    cells = {
        "at": [datetime.time(*divmod(int(minute), 60)) for minute in minutes],
        "took": pd.Series([datetime.timedelta(minutes=3 * int(minute)) for minute in minutes], dtype=object),
    }
    workbook(sheet=TABLE.assign(**cells)).save("t.xlsx")
    assert_holds(read("t.xlsx"), TABLE.assign(at=minutes / 60, took=minutes / 20))


@pytest.mark.parametrize(
    ("head", "names"),
    [
        (["a,b,c,d,kind,label", "Age?,Hours?,Rooms?,Pay?,Colour?,Score?"], list(TABLE)),
        (
            ["a,b,c,d,kind,label", "Age?,Hours?,Rooms?,Pay?,Colour?,Score?", ",".join(['{"ImportId":1}'] * 6)],
            list(TABLE),
        ),
        (["a,b,c,d,kind,label", "kg,cm,,%,,points"], list(TABLE)),
        (
            ["Sales,,Costs,,kind,label", "2023,2024,2023,2024,,"],
            ["Sales 2023", "Sales 2024", "Costs 2023", "Costs 2024"],
        ),
        (
            ["收入,收入,成本,成本,其他,其他", "本期,上期,本期,上期,kind,label"],
            ["收入 本期", "收入 上期", "成本 本期", "成本 上期", "其他 kind"],
        ),
    ],
)
def test_two_header_rows(head, names):
    content = "\n".join([*head, TABLE.to_csv(index=False, header=False)])
    Path("t.csv.gz").write_bytes(gzip.compress(content.encode()))
    assert_holds(read("t.csv.gz"), TABLE.rename(columns=dict(zip(TABLE, names, strict=False))))
