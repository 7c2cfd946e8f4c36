"""A label, an id, a group or a period keeps its spelling and its digits, in whichever form the table comes."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

from featrank import Study
from featrank.data.reading import delimited
from tests.data.test_files import TABLE, read

WRITERS = {
    "t.csv": "write_csv",
    "large.csv": "write_csv",
    "t.parquet": "write_parquet",
    "t.arrow": "write_ipc",
    "t.jsonl": "write_ndjson",
    "t.json": "write_json",
}


@pytest.fixture(params=["polars", "arrow", "pandas", *WRITERS])
def as_source(request, monkeypatch):
    """TABLE with a column x of these cells, again and again."""
    if request.param == "large.csv":
        monkeypatch.setattr(delimited, "SMALL_FILE_BYTES", 0)

    def convert(cells):
        table = pl.from_pandas(TABLE).with_columns(x=pl.Series((cells * 40)[:40]))
        if request.param in WRITERS:
            getattr(table, WRITERS[request.param])(request.param)
            return request.param
        in_memory = {"polars": table, "arrow": table.to_arrow()}
        return in_memory.get(request.param, table.to_pandas(use_pyarrow_extension_array=True))

    return convert


LABELS = {
    "versions": ["1.1", "1.10", "1.2", "1.20"],
    "padded": ["1", "01", "001", "2"],
    "exponents": ["1e3", "1000", "1E3", "10e2"],
    "long": [2**62, 2**62 + 1, 2**62 + 2, 2**62 + 3, None],
}


@pytest.mark.parametrize("kind", LABELS)
def test_labels_stay_apart_in_every_role(as_source, kind):
    cells, source = LABELS[kind], as_source(LABELS[kind])
    written = sorted(str(cell) for cell in cells if cell)
    assert sorted(read(source, categorical="x").features[-1].levels) == written
    assert sorted(read(source, target="x", task="multiclass").target.classes) == written
    assert sorted(read(source, fold="x").fold_names) == written
    groups = read(source, group="x").group
    assert len(set(groups[:4])) == 4 and (groups[:4] == groups[len(cells) :][:4]).all()


def test_long_ids_stay_apart_without_being_named(as_source):
    assert len(read(as_source(LABELS["long"])).features[-1].levels) == 4


def test_october_is_not_january(as_source):
    times = read(as_source(["2024.1", "2024.9", "2024.10", "2024.11"]), time="x").time
    assert (np.diff(times[:4]) > 0).all()


@pytest.mark.parametrize("suffixes", [("csv", "csv"), ("parquet", "parquet"), ("csv", "parquet")])
def test_one_point_zero_is_one(suffixes):
    table = TABLE.assign(x=np.resize([7, 12_345_678_901, 30], 40))
    Path("t").mkdir()
    for place, part in enumerate([table[:20], table[20:].assign(x=table.x.mask(table.index == 39))]):
        getattr(part, f"to_{suffixes[place]}")(f"t/{place}.{suffixes[place]}", index=False)
    assert read("t/*", group="x").group[:39].tolist() == pd.factorize(table.x)[0][:39].tolist()
    assert sorted(read("t/*", categorical="x").features[-1].levels) == ["12345678901", "30", "7"]
    assert len(read("t/*", where={"x": 7}).y) == 13


@pytest.mark.parametrize("suffix", [None, "parquet", "feather"])
def test_a_declared_category_keeps_every_level(suffix):
    levels = ["NA", "null", "1", "1.0", "?"]
    source = table = TABLE.assign(x=pd.Categorical(levels * 8))
    if suffix:
        getattr(table, f"to_{suffix}")(source := f"t.{suffix}")
    assert read(source).frame()["x"].tolist() == levels * 8
    assert sorted(read(source, target="x").target.classes) == sorted(levels)


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta])
@pytest.mark.parametrize(
    ("codes", "keys"),
    [
        ([0, 1, 1], {}),
        ([1, 2, 2], {}),
        ([0, 1, 1], {"positive": 0}),
        ([1, 2, 3, 4, 5], {"task": "regression"}),
        ([1, 2, 3], {"task": "multiclass"}),
        ([1, 2, 9], {"na_values": [9]}),
        ([1, 2, 3], {"target": "a", "where": {"label": 2}}),
        ([1, 2, 3], {"target": "a", "time": "label"}),
        ([1, 2, 3], {"target": "a", "weight": "label"}),
    ],
)
def test_a_value_label_changes_no_result(write, codes, keys):
    table, path = TABLE.assign(label=np.resize(codes, 40)), f"t.{write.__name__[-3:]}"
    write(table, path, variable_value_labels={"label": dict(zip([0, 1, 2, 3, 4, 5, 9], "yncxbaz", strict=True))})
    ours, bare = read(path, **keys), read(table, **keys)
    for name in ("X", "y", "time", "weight"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(bare, name))


def test_a_key_may_name_a_code_by_its_label():
    table, labels = TABLE.assign(label=[1, 2, 2, 9] * 10), {1: "stayed", 2: "left", 9: "refused"}
    pyreadstat.write_sav(table, "t.sav", variable_value_labels={"label": labels})
    data = read("t.sav", na_values=["refused"], positive="left")
    assert data.target.classes == ["stayed", "left"] and data.y.tolist() == [0, 1, 1] * 10
    assert len(read("t.sav", target="a", where={"label": "left"})) == 20
    assert len(Study("t.sav", target="a").subset("label == 'left'").data().frame()) == 20
    for query in ("label == 2", "label not in [1, 9]", "1 < label < 9"):
        assert len(Study("t.sav", target="a").subset(query).data().frame()) == 20
