"""What a column's text means, and how its values are written back."""

import datetime
import re

import numpy as np
import pandas as pd
import pytest

from featrank import InputError
from featrank.data.reading import delimited
from featrank.wording import wording
from tests.data.test_files import TABLE, read


def read_cells(cells, separator=",", **keys):
    pd.DataFrame({"x": np.resize(cells, 24), "label": np.arange(24) % 2}).to_csv("t.csv", sep=separator, index=False)
    return read("t.csv", **keys)


@pytest.mark.parametrize(
    "meanings",
    [
        {"1.2万": 12_000, "3亿": 3e8, "8000": 8000, "-4.5万": -45_000},
        {"1.2万元": 12_000, "2万亿元": 2e12, "500元": 500, "3千元": 3000},
        {"5千克": 5, "7千克": 7},
        {"$1.2M": 1.2e6, "$300K": 3e5, "$950": 950},
        {"1.5k": 1500, "2M": 2e6, "40": 40},
        {"$41,250": 41_250, "$0": 0, "$7,125": 7125},
        {"41,251元": 41_251, "7,125元": 7125},
        {"41,250": 41_250, "950": 950},
        {"0930": 930, "1345": 1345},
        {f"{amount:06}": amount for amount in range(0, 2400, 100)},
        {"€1.200": 1200, "€350": 350},
        {"€1.459": 1.459, "€1.500": 1.5},
        {"9:30": 9.5, "13:45": 13.75},
        {"12:30 AM": 0.5, "1:15 PM": 13.25},
        {"1:30:00": 1.5, "45:00": 0.75},
        {"1 days 02:30:00": 26.5, "-1 days +23:00:00": -1},
    ],
    ids=lambda meanings: next(iter(meanings)),
)
def test_numbers_as_people_write_them(meanings):
    assert read_cells(list(meanings)).frame()["x"][: len(meanings)].tolist() == pytest.approx(list(meanings.values()))


@pytest.mark.parametrize(
    "codes",
    [
        ["600519.SH", "600036.SH"],
        ["000001.SZ", "600036.SH"],
        ["600519SH", "600036SH"],
        ["0700 HK", "9988 HK"],
        ["7203.T", "6758.T"],
        ["12B", "3K"],
        ["000001", "600519"],
        ["02134", "94110"],
        ["622202100112345678", "622202100112345679"],
    ],
    ids=lambda codes: codes[0],
)
def test_codes_are_categories(codes):
    assert sorted(read_cells(codes).features[0].levels) == sorted(codes)


def test_bare_codes_keep_their_zeros_far_down_a_large_file(monkeypatch):
    monkeypatch.setattr(delimited, "SMALL_FILE_BYTES", 0)
    codes = np.repeat(["600519", "000001"], [300, 20])
    pd.DataFrame({"x": codes, "label": [f"{row % 3:05}" for row in range(320)]}).to_csv("t.csv", index=False)
    data = read("t.csv")
    assert data.frame()["x"].tolist() == codes.tolist() and data.target.task == "regression"


def test_long_integers_that_are_called_categorical_stay_apart():
    accounts = 2**62 + np.arange(40) % 3
    assert read(TABLE.assign(x=accounts), categorical="x").frame()["x"].tolist() == list(map(str, accounts))


def test_the_zero_date_of_mysql_is_missing():
    assert read_cells(["0000-00-00", "2024-01-05", "2024-02-05"]).frame()["x"].isna().sum() == 8


def test_spaces_that_look_alike_make_one_level():
    cells = ["New York", "New\u00a0York", "New York\u00a0", "New\u3000York", "Bern", "no\u00a0reply"]
    data = read_cells(cells, na_values=["no\u00a0reply"])
    assert data.frame()["x"].value_counts().to_dict() == {"New York": 16, "Bern": 4}


@pytest.mark.parametrize(("cells", "separator"), [(["41,250", "7,125"], ","), (["1,459 €", "1,519 €"], ";")])
def test_a_comma_that_the_file_leaves_open_is_asked_about(cells, separator):
    with pytest.raises(InputError, match="`decimal"):
        read_cells(cells, separator)


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-31", "1500-03-01", "9999-12-31 23:59:59.999", "0001-01-01"],
        ["31/01/2024", "01/03/1500", "31/12/9999", "01/01/0001"],
        [datetime.date(2024, 1, 31), datetime.date(1500, 3, 1), datetime.date.max, datetime.date.min],
        np.array(["2024-01-31", "1500-03-01", "9999-12-31", "0001-01-01"], "datetime64[s]"),
    ],
)
def test_dates_that_mean_none_are_missing_and_old_ones_stay(cells):
    data = read(TABLE.assign(x=np.resize(cells, 40)))
    found = data.frame()["x"][:4].to_numpy().astype("datetime64[D]")
    assert list(map(str, found)) == ["2024-01-31", "1500-03-01", "NaT", "NaT"]
    assert [(warning.kind, warning["count"]) for warning in data.reading.warnings] == [("columns.far_dates", 20)]


@pytest.mark.parametrize("spelling", ["%m/%d/%y", "%d-%b-%y", "%d.%m.%y", "%b %d, %y"])
@pytest.mark.parametrize(("oldest", "youngest"), [(-85, -20), (-98, 0), (-3, 30)], ids=["members", "census", "bonds"])
def test_years_of_two_digits_stay_together(spelling, oldest, youngest):
    years = datetime.date.today().year + np.linspace(oldest, youngest, 24).astype(int)
    days = pd.to_datetime([f"{year}-01-25" for year in years])
    assert read_cells(days.strftime(spelling)).frame()["x"].tolist() == days.tolist()


@pytest.mark.parametrize("zone", ["Asia/Shanghai", "America/New_York", "Asia/Kolkata"])
def test_a_date_is_that_of_its_own_zone(zone):
    days = pd.date_range("2024-01-01", periods=40, freq="7D")
    (table := TABLE.assign(x=days.tz_localize(zone))).to_csv("t.csv", index=False)
    table.to_parquet("t.parquet")
    for source in (table, "t.csv", "t.parquet"):
        assert read(source).frame()["x"].tolist() == days.tolist()


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S GMT+8",
        "%Y-%m-%d %H:%M GMT-5",
        "%Y/%m/%d %H:%M:%S UTC+05:30",
        "%a %b %d %Y %H:%M:%S GMT+0800 (China Standard Time)",
        "%Y-%m-%dT%H:%M:%S+08:00[Asia/Shanghai]",
    ],
)
def test_words_around_an_offset_do_not_move_the_clock(spelling):
    days = pd.date_range("2024-01-01", periods=24, freq="7D")
    assert read_cells(days.strftime(spelling)).frame()["x"].tolist() == days.tolist()


@pytest.mark.parametrize("spelling", ["%d%b%Y:%H:%M:%S", "%d%b%y:%H:%M:%S"])
def test_a_clock_that_sas_joins_to_the_day(spelling):
    moments = pd.date_range("2024-01-01", periods=24, freq="175h")
    assert read_cells(moments.strftime(spelling).str.upper()).frame()["x"].tolist() == moments.tolist()


@pytest.mark.parametrize("as_digits", [2, 20, 38])
def test_dates_that_are_partly_typed_as_digits(as_digits):
    days = pd.date_range("2023-01-01", periods=40, freq="9D")
    cells = [int(f"{day:%Y%m%d}") if row < as_digits else day for row, day in enumerate(days)]
    TABLE.assign(x=pd.Series(cells, dtype=object)).to_excel("t.xlsx", index=False)
    assert read("t.xlsx").frame()["x"].tolist() == days.tolist()


@pytest.mark.parametrize(
    ("low", "high", "unit"),
    [("<0.8", ">10", ""), ("< 0.8", "> 10", " mg/L"), ("＜0.8", "＞10", ""), ("<0.8", "≥11", "")],
)
def test_values_beyond_a_limit_keep_their_order(low, high, unit):
    cells = [cell + unit for cell in (low, "0.8", *map(str, range(1, 11)), high)]
    found = read_cells(cells).frame()["x"][: len(cells)]
    assert (np.diff(found) > 0).all() and found[1] == pytest.approx(0.8)


def test_a_few_results_between_two_limits_are_numbers_and_bands_are_levels():
    assert (np.diff(read_cells(["<5", "5", "6", "7.5", ">8"]).frame()["x"][:5]) > 0).all()
    for bands in (["<=50K", ">50K"], ["<18", "18-30", "31-60", ">60"]):
        assert sorted(read_cells(bands).features[0].levels) == sorted(bands)


@pytest.mark.parametrize("spelling", ["{}w+{}", "{}'{}\"", "1{}/8{}", "{} {}/8", "{}周{}天", "{} years {} months"])
def test_a_number_in_parts_is_named_unless_it_is_called_categorical(spelling):
    table = TABLE.assign(x=[spelling.format(11 + row % 20, row % 5) for row in range(40)])
    assert [(each.kind, each["columns"]) for each in read(table).reading.warnings] == [
        ("columns.unread_numbers", ["x"])
    ]
    assert not read(table, categorical="x").reading.warnings


@pytest.mark.parametrize(("name", "is_feature"), [("BID", True), ("PAID", True), ("PID", False), ("userID", False)])
def test_a_word_that_ends_in_id_is_no_identifier(name, is_feature):
    assert (name in read(TABLE.assign(**{name: 7 * np.arange(40) % 37 * 3})).names) == is_feature


@pytest.mark.parametrize("keys", [{"drop": ["x"]}, {"features": ["a"]}])
@pytest.mark.parametrize("first", ["$987,654", "<987654", "987654 kg", "987654 or so"])
def test_no_note_quotes_a_column_that_is_left_out(first, keys):
    table = TABLE.assign(x=[first, *(f"{40 + row},000" for row in range(39))])
    assert not re.search("987|kg|,000", repr(read(table, **keys).reading))


def test_a_compact_date_that_means_none():
    found = read_cells([20240131, 99991231, 20230301]).frame()["x"]
    assert found[0] == pd.Timestamp("2024-01-31") and found.isna().sum() == 8


@pytest.mark.parametrize(
    ("name", "values", "first"),
    [("built", [1960, 2010], "1960"), ("Garage Yr", [1960, 2207, 0], "1960"), ("area", [1960, 640], "1,960")],
)
def test_a_year_has_no_comma(name, values, first):
    data = read(TABLE.assign(**{name: np.resize(values, 40)}))
    assert wording("zh")(data.features[-1].shown(data.X[0, -1])) == first
    assert wording("zh")(data.features[-1].shown(np.nan)) == "缺失"


@pytest.mark.parametrize("key", ["controls", "keep"])
def test_controls_and_kept_columns_stay_features(key):
    table = TABLE.assign(user_id=range(40), nothing=np.nan)
    assert "user_id" not in read(table).names
    for keys in ({}, {"features": ["a"]}, {"drop": ["user*"]}):
        assert "user_id" in read(table, **{key: ["user_id"]}, **keys).names
    assert "user_id" in read(table, **{key: ["*_id"]}).names
    for name, keys, why in [("a", {"drop": ["a"]}, "`drop`"), ("a", {"time": "a"}, "`time`"), ("nothing", {}, "empty")]:
        with pytest.raises(InputError, match=why) as refusal:
            read(table, **{key: [name]}, **keys)
        assert f"`{key}`" in str(refusal.value)


def test_no_target_is_asked_for_without_a_guess():
    with pytest.raises(InputError, match="Set `target` to the column to explain") as refusal:
        read(TABLE.rename(columns={"label": "Age"}))
    assert "Did you mean" not in str(refusal.value)
