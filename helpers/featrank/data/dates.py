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
_REAL_DATES = ("1001-01-01", "2998-12-31")
_COMPACT_NEVER = (10101, 29991231, 30000101, 30001231, 47121231, 99990101, 99991231)


class DayOrMonthFirst(Exception):
    """Every date in the column can be read both ways. The argument is one of them."""


def as_days(moments: np.ndarray) -> np.ndarray:
    """Days since 1970 of NumPy's dates, in any unit."""
    return (moments.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")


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
    # Two-digit years turn at 69, as POSIX has them.
    years = parts["year"].str.replace(r"^([0-5]\d|6[0-8])$", r"20\1", regex=True)
    parts["year"] = years.str.replace(r"^(\d\d)$", r"19\1", regex=True)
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
    clocks = parts["clock"].fillna("").str.lstrip(" T,").str.replace(r"^(\d\d?)\.(\d\d)\.", r"\1:\2:", regex=True)
    codes, distinct = pd.factorize(clocks)
    texts = ("1970-01-01 " + pd.Series(distinct)).str.strip()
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
