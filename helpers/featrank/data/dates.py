"""Reading dates from text, as days since 1970."""

import datetime
import re
import warnings

import numpy as np
import pandas as pd

_CLOCK = r"(?P<clock>(?:[ T,]+\d{1,2}[:.]\d\d.*)?)"
_YEAR_FIRST = rf"^(?P<year>\d{{4}}) ?[-/.年년] ?(?P<a>\d\d?)(?: ?[-/.月월] ?(?P<b>\d\d?)[日일]?|[月월])?{_CLOCK}$"
_YEAR_LAST = rf"^(?P<a>\d\d?)[-/.] ?(?P<b>\d\d?)[-/.] ?(?P<year>\d{{4}}|\d\d){_CLOCK}$"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_MONTH_NAMED = (
    rf"(?i)^(?:[a-z]{{3,9}},? )?(?:\d\d?(?:st|nd|rd|th)?[ \-/]?{_MONTH},?[ \-/]?(?:\d{{4}}|\d\d)"
    rf"|{_MONTH}[ \-/](?:\d\d?(?:st|nd|rd|th)?,?[ \-/](?:\d{{4}}|\d\d)|\d{{4}})){_CLOCK}$"
)
_AROUND_YEAR = rf"^(?P<start>.*?)(?P<year>\d{{4}}|\d\d){_CLOCK}$"
_COMPACT = rf"^(?P<year>19\d\d|20\d\d|9999)(?P<a>\d\d)(?P<b>\d\d)(?:\.0)?{_CLOCK}$"
_OFFSET = r":\d\d(?:\.\d+)? ?(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?$"
# The words around an offset, as in GMT+0800 (CST) and +08:00[Asia/Shanghai]. pandas reads GMT+8 as −08:00.
_WORDED_OFFSET = r"(:\d\d(?:\.\d+)? ?)(?:GMT|UTC)?([-+]\d[\d:]*)(?: \(.*\)|\[.*\])?$"
# SAS joins the clock to the day with a colon, as in 01JAN2024:10:00:00.
_JOINED_CLOCK = r"^(\d\d[A-Za-z]{3}\d{2,4}):"
_QUARTER = r"^(?P<year>\d{4})[- ]?[Qq](?P<quarter>[1-4])$"
_TRIAL = 200
# Tables hold more of the past than of the future, so a year ahead counts as far off as four years back.
_FUTURE_WEIGHT = 4
_REAL_DATES = ("1001-01-01", "2998-12-31")
_COMPACT_NEVER = (10101, 29991231, 30000101, 30001231, 47121231, 99990101, 99991231)


class DayOrMonthFirst(Exception):
    """Every date in the column can be read both ways. The argument is one of them."""


def as_days(moments: np.ndarray) -> np.ndarray:
    """Days since 1970 of NumPy's dates, in any unit."""
    return (moments.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def parse_dates(texts: pd.Series, day_first: bool | None) -> np.ndarray | None:
    """Days since 1970, NaN for what is no date; None if hardly any text is one."""
    for spelling, usual in {_WORDED_OFFSET: r"\1\2", _JOINED_CLOCK: r"\1 "}.items():
        if any(re.search(spelling, text) for text in texts.iloc[:_TRIAL]):
            texts = texts.str.replace(spelling, usual, regex=True)
    trial = texts.iloc[:_TRIAL].tolist()
    readers = {
        _YEAR_FIRST: lambda rest: _assembled(rest.str.extract(_YEAR_FIRST), "a", "b"),
        _YEAR_LAST: lambda rest: _year_last(rest, day_first),
        _MONTH_NAMED: _month_named,
        _COMPACT: lambda rest: _assembled(rest.str.extract(_COMPACT), "a", "b"),
        _QUARTER: _quarters,
    }
    if sum(any(re.match(pattern, text) for pattern in readers) for text in trial) < len(trial) / 2:
        return None
    days = np.full(len(texts), np.nan)
    for pattern, read in readers.items():
        rest = np.flatnonzero(np.isnan(days))
        if len(rest := rest[texts.iloc[rest].str.match(pattern).to_numpy(bool)]):
            days[rest] = read(texts.iloc[rest])
    return _local(days, texts) if any(re.search(_OFFSET, text) for text in trial) else days


def _local(days: np.ndarray, texts: pd.Series) -> np.ndarray:
    """The clocks of one place stay as they were written, summer time included. Those of several stay in UTC."""
    parts = texts.str.extract(_OFFSET).fillna("")
    minutes = 60 * _whole(parts["hours"].replace("", "0")) + _whole(parts["minutes"].replace("", "0"))
    minutes = np.where((parts["sign"] == "-").to_numpy(bool), -minutes, minutes)
    read = minutes[~np.isnan(days) & ~stand_for_none(days)]
    return np.round(days * 86_400 + 60 * minutes, 6) / 86_400 if len(read) and np.ptp(read) <= 60 else days


def _with_century(years: pd.Series) -> pd.Series:
    """Years of two digits get the centuries that keep them closest to each other and to today."""
    is_short = (years.str.len() == 2).to_numpy(bool)
    if not is_short.any():
        return years
    now, short = datetime.date.today().year, np.unique(_whole(years[is_short]))

    def remoteness(full: np.ndarray) -> float:
        return float(np.ptp(full) + max(now - full.min(), 0) + _FUTURE_WEIGHT * max(full.max() - now, 0))

    full = min((last - (last - short) % 100 for last in range(now, now + 100)), key=remoteness)
    spelled = {f"{year % 100:02}": str(year) for year in full}
    return years.map(lambda year: spelled.get(year, year)).astype(years.dtype)


def _month_named(texts: pd.Series) -> np.ndarray:
    parts = texts.str.extract(_AROUND_YEAR).fillna("")
    return _parsed(parts["start"] + _with_century(parts["year"]) + parts["clock"], "mixed")


def _year_last(texts: pd.Series, day_first: bool | None) -> np.ndarray:
    parts = texts.str.extract(_YEAR_LAST)
    parts["year"] = _with_century(parts["year"])
    by_day, by_month = _assembled(parts, "b", "a"), _assembled(parts, "a", "b")
    if day_first is not None:
        return by_day if day_first else by_month
    only_by_day, only_by_month = (np.isnan(by_month) & ~np.isnan(by_day), np.isnan(by_day) & ~np.isnan(by_month))
    if only_by_day.any() != only_by_month.any():
        return by_day if only_by_day.any() else by_month
    differ = only_by_day | (np.abs(by_day - by_month) > 0)
    if differ.any():
        raise DayOrMonthFirst(texts[differ].iloc[0])
    return by_day


def _assembled(parts: pd.DataFrame, month: str, day: str) -> np.ndarray:
    days = _calendar(_whole(parts["year"]), _whole(parts[month]), _whole(parts[day].replace("", "1")))
    codes, distinct = pd.factorize(parts["clock"].fillna("").str.lstrip(" T,"))
    clocks = pd.Series(distinct, dtype=object).str.replace(r"^(\d\d?)\.(\d\d)\.", r"\1:\2:", regex=True)
    texts = ("1970-01-01 " + clocks).str.strip()
    within = _parsed(texts, "ISO8601")
    # Only clocks such as 9:05 PM need the slow parser.
    within[np.isnan(within)] = _parsed(texts[np.isnan(within)], "mixed")
    return days + within[codes]


def _whole(digits: pd.Series) -> np.ndarray:
    return digits.fillna("0").astype("int64[pyarrow]").to_numpy(np.int64)


def _calendar(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """Days since 1970, NaN where there is no such day. pandas 2 knows only the years from 1678 to 2261."""
    first = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    date = first.astype("datetime64[D]") + (day - 1)
    exists = (year > 0) & (month >= 1) & (month <= 12) & (date.astype("datetime64[M]") == first)
    return np.where(exists, date.astype(float), np.nan)


def _quarters(texts: pd.Series) -> np.ndarray:
    parts = texts.str.extract(_QUARTER)
    return _calendar(_whole(parts["year"]), 3 * _whole(parts["quarter"]) - 2, np.ones(len(parts), int))


def _parsed(texts: pd.Series, spelling: str) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # of unknown time zones, which come back as missing
        moments = pd.to_datetime(texts.astype(object), format=spelling, errors="coerce", utc=True)
    return as_days(moments.dt.tz_localize(None).to_numpy())


def compact_dates(values: np.ndarray) -> np.ndarray | None:
    """Days since 1970 if every number reads as a date such as 20240131."""
    if not 19000101 <= np.fmax.reduce(values) <= max(_COMPACT_NEVER):
        return None
    present = ~np.isnan(values)
    ordinary = values[present & ~np.isin(values, _COMPACT_NEVER)]
    if not len(ordinary) or ordinary.min() < 19000101 or ordinary.max() > 21001231 or (ordinary % 1).any():
        return None
    whole = np.nan_to_num(values).astype(np.int64)
    days = _calendar(whole // 10000, whole // 100 % 100, whole % 100)
    return None if np.isnan(days[present]).any() else days


def stand_for_none(days: np.ndarray) -> np.ndarray:
    """Which are dates such as 9999-12-31 and 0001-01-01, which warehouses write where there is none."""
    first, last = as_days(np.array(_REAL_DATES, "datetime64[D]"))
    return (days < first) | (days > last)


def as_moments(days: np.ndarray) -> np.ndarray:
    return np.round(days * 86400).astype("timedelta64[s]") + np.datetime64(0, "s")


def date_label(days: float) -> str:
    moment = np.datetime64(round(days * 86400), "s")
    return str(moment).replace("T", " ").removesuffix(" 00:00:00")
