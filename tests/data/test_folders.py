"""A folder gives the rows that pandas gives, or is refused by its cause."""

from pathlib import Path

import dask.dataframe as dd
import pandas as pd
import pytest

from featrank import InputError, Study
from tests.data.test_files import TABLE, assert_holds, read


@pytest.fixture(autouse=True)
def folder(in_scratch_folder):
    Path("t").mkdir()


@pytest.mark.parametrize("other", ["to_parquet", "to_excel", "to_feather", "to_stata"])
def test_tables_of_two_formats_are_refused_with_a_pattern_that_works(other):
    TABLE.to_csv("t/a.csv", index=False)
    getattr(TABLE, other)("t/b." + {"to_excel": "xlsx", "to_stata": "dta"}.get(other, other[3:]))
    with pytest.raises(InputError, match=r"“a\.csv”.*“b\.") as refusal:
        read("t")
    assert_holds(read(refusal.value.fact["pattern"]))


def test_what_is_no_table_is_passed_over_and_named():
    TABLE.to_parquet("t/000000_0")
    for name in ("README.md", "schema.json", "_SUCCESS", ".000000_0.crc"):
        Path("t", name).write_text("{}")
    assert_holds(data := read("t"))
    assert data.reading.notes[-1]["files"] == ["README.md", "schema.json"]


@pytest.mark.parametrize("first", [False, True])
def test_only_some_text_files_may_have_an_index(first):
    TABLE[:20].to_csv("t/0.csv", index=first)
    TABLE[20:].to_csv("t/1.csv", index=not first)
    assert_holds(read("t"))


@pytest.mark.parametrize("log", ["_delta_log/0.json", ".hoodie/hoodie.properties", "metadata/v1.metadata.json"])
@pytest.mark.parametrize("data", ["t", "t/year=2024", "t/**/*.parquet"])
def test_a_table_with_a_log_of_removed_files_is_refused(log, data):
    for path in (Path("t", log), Path("t/year=2024/old.parquet")):
        path.parent.mkdir()
        TABLE.to_parquet(path)
    with pytest.raises(InputError, match=r"Delta Lake|Hudi|Iceberg"):
        read(data)


def test_links_are_followed_and_a_broken_one_is_named():
    for name, part in (("t/year=2023", TABLE[:20]), ("archive", TABLE[20:])):
        Path(name).mkdir()
        part.to_parquet(f"{name}/part.parquet", index=False)
    Path("t/year=2024").symlink_to(Path("archive").resolve())
    theirs = pd.read_parquet("t").astype({"year": int})
    Path("t/year=2023/up").symlink_to(Path("t").resolve())
    assert_holds(read("t"), theirs)
    Path("archive").rename("moved")
    with pytest.raises(InputError, match="year=2024"):
        read("t")


def by_dask():
    parts = dd.from_pandas(TABLE, npartitions=2).reset_index(drop=True)
    parts.to_parquet("t", compute_kwargs={"scheduler": "sync"})


def with_one_index():
    TABLE[:20].to_parquet("t/0.parquet")
    TABLE[20:].query("b > -1").to_parquet("t/1.parquet")


@pytest.mark.parametrize("write", [by_dask, with_one_index, lambda: TABLE.query("b > -1").to_parquet("t/0.parquet")])
def test_a_saved_index_is_no_column(write):
    write()
    theirs = pd.read_parquet("t")
    assert_holds(read("t"), theirs)
    assert_holds(Study("t").subset("a > 0").data(), theirs.query("a > 0"))
    last = max(Path("t").iterdir())
    assert_holds(Study(last).subset("a > 0").data(), pd.read_parquet(last).query("a > 0"))


def test_sparks_json_parts_leave_out_their_nulls():
    table = TABLE.assign(d=TABLE.d.mask(TABLE.index < 20))
    for place, part in enumerate([table[:20].drop(columns="d"), table[20:]]):
        part.to_json(f"t/part-0000{place}-c000.json", orient="records", lines=True)
    assert_holds(read("t"), table)
