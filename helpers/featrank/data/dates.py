"""Reading dates from text, as days since 1970."""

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
_QUARTER = r"^(?P<year>\d{4})[- ]?[Qq](?P<quarter>[1-4])$"
_TRIAL = 200


class DayOrMonthFirst(Exception):
    """Every date in the column can be read both ways. The argument is one of them."""


def as_days(moments: pd.Series) -> np.ndarray:
    return ((pd.to_datetime(moments, utc=True) - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy(
        float, na_value=np.nan
    )


def parse_dates(texts: pd.Series, day_first: bool | None) -> np.ndarray | None:
    """Days since 1970, NaN for what is no date; None if hardly any text is one."""
    trial = texts.iloc[:_TRIAL].tolist()
    readers = {
        _YEAR_FIRST: lambda rest: _assembled(rest.str.extract(_YEAR_FIRST), "a", "b"),
        _YEAR_LAST: lambda rest: _year_last(rest, day_first),
        _MONTH_NAMED: lambda rest: _parsed(rest.where(rest.str.match(_MONTH_NAMED)), "mixed"),
        _QUARTER: _quarters,
    }
    matches = {pattern: sum(bool(re.match(pattern, text)) for text in trial) for pattern in readers}
    if sum(matches.values()) < len(trial) / 2:
        return None
    days = np.full(len(texts), np.nan)
    for pattern in (pattern for pattern in readers if matches[pattern]):
        days = np.where(np.isnan(days), readers[pattern](texts), days)
    return days


def _year_last(texts: pd.Series, day_first: bool | None) -> np.ndarray:
    parts = texts.str.extract(_YEAR_LAST)
    short = parts["year"].str.len() == 2
    # Two-digit years turn at 69, as POSIX has them.
    century = (parts["year"] < "69").map({True: "20", False: "19"}).astype(parts["year"].dtype)
    parts["year"] = parts["year"].mask(short.fillna(False), century + parts["year"])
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
    days = parts[day].fillna("").replace("", "1")
    date = parts["year"] + "-" + parts[month].str.pad(2, fillchar="0") + "-" + days.str.pad(2, fillchar="0")
    clock = parts["clock"].str.lstrip(" T,").str.replace(r"^(\d\d?)\.(\d\d)\.", r"\1:\2:", regex=True)
    texts = (date + " " + clock).str.strip()
    parsed = _parsed(texts, "ISO8601")
    # Only clocks such as 9:05 PM need the slow parser, and it must not swap a month and a day.
    slow = np.isnan(parsed) & ~np.isnan(_parsed(date, "ISO8601"))
    parsed[slow] = _parsed(texts[slow], "mixed")
    return parsed


def _quarters(texts: pd.Series) -> np.ndarray:
    parts = texts.str.extract(_QUARTER)
    months = parts["quarter"].map({"1": "-01", "2": "-04", "3": "-07", "4": "-10"}).astype(parts["year"].dtype)
    return _parsed(parts["year"] + months, "ISO8601")


def _parsed(texts: pd.Series, spelling: str) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # of unknown time zones, which come back as missing
        return as_days(pd.to_datetime(texts.astype(object), format=spelling, errors="coerce", utc=True)).copy()


def compact_dates(values: np.ndarray) -> np.ndarray | None:
    """Days since 1970 if every number reads as a date such as 20240131."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if not 19000101 <= low <= high <= 21001231:
        return None
    distinct, positions = np.unique(values, return_inverse=True)
    days = _parsed(pd.Series([f"{value:.10g}" for value in distinct]), "%Y%m%d")
    return days[positions] if (np.isnan(days) == np.isnan(distinct)).all() else None


def date_label(days: float) -> str:
    moment = np.datetime64(round(days * 86400), "s")
    return str(moment).replace("T", " ").removesuffix(" 00:00:00")
