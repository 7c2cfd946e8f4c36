"""The user's values stay the user's: the reference is what pandas itself reads."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from featrank import Study
from featrank.data.load import load
from featrank.data.reading import delimited
from featrank.data.user_table import by_values, user_table, with_inputs
from featrank.params.model import checked
from tests.report.english import english_on
from tests.support import small_table

TABLE = small_table(60).assign(
    **{" sector": [" Private", "Private", " State"] * 20},
    region=["NA", "EU"] * 30,
    code=["01", "1", "02"] * 20,
    store=pd.Categorical([10, 20, 30, 40] * 15),
    flag=[True, False] * 30,
    share=[1.0, 2.5, np.nan] * 20,
    price=["$1,200", "$30"] * 30,
    day=["2024-01-31", "2024-03-01"] * 30,
    label=lambda table: table.label.mask(table.index % 7 == 0),
)
FORMATS = {
    "t.csv": (lambda path: TABLE.to_csv(path, index=False), pd.read_csv),
    "t.parquet": (TABLE.set_axis(TABLE.index * 3).to_parquet, pd.read_parquet),
    "t.feather": (TABLE.to_feather, pd.read_feather),
    "t.xlsx": (lambda path: TABLE.to_excel(path, index=False), lambda path: pd.read_excel(path, engine="openpyxl")),
}


@pytest.fixture(params=["frame", *FORMATS, "large.csv"])
def given(request, monkeypatch):
    """The keys, the frame that featrank gets, and the table that the user has."""
    if request.param == "frame":
        return {}, (table := TABLE.set_axis(TABLE.index[::-1] % 50)), table
    if request.param == "large.csv":
        monkeypatch.setattr(delimited, "SMALL_FILE_BYTES", 0)
    write, read = FORMATS["t" + Path(request.param).suffix]
    write(request.param)
    return {"data": request.param}, None, read(request.param)


def test_the_rows_in_use_are_those_of_pandas(given):
    keys, frame, theirs = given
    params = checked(keys | {"categorical": ["share"]})
    data, theirs = load(params, frame), theirs[theirs.label.notna()]
    pd.testing.assert_frame_equal(user_table(params, frame, data), theirs)
    pd.testing.assert_frame_equal(user_table(params, frame, data.take(np.arange(5, 20))), theirs.iloc[5:20])
    data = with_inputs(params, frame, data)
    pd.testing.assert_frame_equal(data.inputs, theirs.drop(columns="label").rename(columns=str.strip))
    for parsed in (data.inputs_as_read(), user_table(params, frame, data, as_read=True)):
        assert set(parsed.price) == {1200, 30} and set(parsed.day.dt.month) == {1, 3}
        assert parsed.iloc[:, list(parsed).index("region") - 1].tolist() == theirs[" sector"].tolist()


@pytest.mark.parametrize("column", [" sector", "code", "store", "flag", "share"])
def test_by_and_where_split_the_rows_as_groupby_does(given, column):
    keys, frame, theirs = given
    if frame is not None:
        frame.to_feather(keys.setdefault("data", "t.feather"))
    groups = theirs[theirs.label.notna()].groupby(column, dropna=False, observed=True).label
    values = by_values(checked(keys | {"by": column}), column)
    found = [load(checked(keys | {"where": {column: value}})).y.tolist() for value in values]
    assert sorted(found) == sorted(labels.tolist() for _, labels in groups)


def test_by_finds_a_value_that_a_sample_would_lack():
    small_table().assign(shop=["big"] * 299 + ["tiny"], open=[0] * 100 + [1] * 200).to_csv("t.csv", index=False)
    keys = {"data": "t.csv", "by": "shop", "max_rows": 20}
    assert by_values(checked(keys), "shop") == ["big", "tiny"]
    assert by_values(checked(keys | {"where": {"open": 0}}), "shop") == ["big"]


def test_rows_are_matched_through_clutter_a_filter_and_a_sample():
    header, *rows = small_table(200).to_csv(index=False).splitlines()
    Path("t.csv").write_text("\n".join(["A title", "", header, *rows[:9], "", ",,,,,", "  ", *rows[9:]]))
    params = checked({"data": "t.csv", "where": {"kind": "red"}, "max_rows": 30})
    data = load(params)
    assert user_table(params, None, data).label.tolist() == data.y.tolist()


def test_a_subset_counts_its_own_gaps():
    view = Study(TABLE).subset("store == 10").data()
    theirs = TABLE[TABLE.label.notna()].query("store == 10")
    assert view.table.at["share", "missing"] == theirs.share.isna().sum()
    assert [bar.get_width() for bar in view.plot_missing().axes[0].patches] == pytest.approx([100, 100 / 3])
    assert "1 of 2" in view.plot_missing(top=1).axes[0].get_xlabel()


def test_the_page_speaks_chinese_and_english_says_that_it_can():
    table = TABLE.set_axis([f"第{place}列" for place in range(TABLE.shape[1])], axis=1).assign(编号=range(60))
    study = Study(table, target="第5列", name="表")
    assert "`language: zh`" in study.data().answer().text
    assert "`language" not in Study(TABLE).data().answer().text
    view = study.with_params(language="zh").data()
    assert not english_on((view.answer() + view.missing() + view.listing()).markup, list(table))
    pd.testing.assert_frame_equal(view.table.drop(columns="note"), study.data().table.drop(columns="note"))
