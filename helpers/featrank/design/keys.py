"""What could be a table's `time` or `group`: its columns, a time spread over several, the file's order, and copies."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, product

import numpy as np
import pandas as pd

from featrank.data.dataset import Dataset
from featrank.data.identifiers import has_id_name
from featrank.data.roles import BY_CHOICE
from featrank.design import MIN_UNITS

Values = Callable[[Dataset], np.ndarray]

# Fewer levels than this are an ordinary category, whose every level has a term.
_LEAST_GROUPS = 20
# A part of a date is known by the bounds of its lowest value and of its highest, and not by its name.
_PARTS = {
    "year": ((1800, 2100), (1800, 2100)),
    "month": ((1, 12), (2, 12)),
    "day": ((1, 1), (28, 31)),
    "hour": ((0, 9), (15, 24)),
    "minute": ((0, 0), (30, 59)),
}
# Ratings and counts have such ranges too. The residuals tell which reading is a time, so this many are tried.
_MOST_READINGS = 12


@dataclass(frozen=True)
class Candidate:
    key: str  # `time` or `group`
    columns: list[str]  # none for the file's order, or for copies
    values: Values  # of any rows
    is_date: bool = False
    is_number: bool = False
    is_plain: bool = False  # it could be a feature like any other

    def applied(self, data: Dataset, *, in_order: bool = False) -> Dataset:
        """Groups are numbered as they appear, or `in_order` of their values."""
        values, found = self.values(data), data.found | {self.key: self.columns}
        if self.key == "group":
            codes = pd.factorize(values, sort=in_order)[0]
            codes[codes < 0] = codes.max() + 1 + np.arange((codes < 0).sum())  # a row without one is tied to no other
            return replace(data, group=codes, found=found)
        time = np.nan_to_num(values.astype(float), nan=np.nanmin(values))
        return replace(data, time=time, time_is_date=self.is_date, found=found)


def candidates(data: Dataset) -> Iterator[Candidate]:
    """Those with the better names first."""
    numbers, groups, times = whole_numbers(data), [], []
    for name, kind in _kinds(data).items():
        if kind == "number" and name not in numbers:
            continue
        column = partial(_column, name)
        count, why = len(pd.unique(values := column(data))), data.reading.dropped.get(name)
        by_choice = why and why.kind in BY_CHOICE and not has_id_name(name)
        marks = {"is_number": kind == "number", "is_plain": kind != "date" and bool(by_choice or not why)}
        least, gaps = _LEAST_GROUPS if marks["is_plain"] else MIN_UNITS, np.isnan(values).mean()
        # Labels repeat throughout, and amounts only here and there.
        repeats = kind != "number" or not marks["is_plain"] or pd.Series(values).duplicated(keep=False).mean() > 0.8
        if kind != "date" and least <= count <= len(data) / 1.2 and gaps < 0.5 and repeats:
            # An income tells customers apart as well as their number does, but leaves most of its range unused.
            sparseness = round((np.nanmax(values) - np.nanmin(values)) / count) if marks["is_number"] else 0
            groups.append(((not has_id_name(name), sparseness), Candidate("group", [name], column, **marks)))
        if kind in ("date", "number") and count >= MIN_UNITS and gaps < 0.01:
            times.append(Candidate("time", [name], column, kind == "date", **marks))
            times += _spread_times(numbers, times[-1]) if kind == "date" else ()
    yield from (candidate for _, candidate in sorted(groups, key=lambda each: each[0]))
    yield from sorted(times, key=lambda each: (not each.is_date, each.columns[0] not in data.names))
    yield from _spread_times(numbers)
    yield Candidate("time", [], lambda rows: np.asarray(rows.rows))
    if _has_copies(data):
        yield Candidate("group", [], _row_hashes)


def finer_times(data: Dataset) -> list[Candidate]:
    """Ways to order the rows within the periods of the `time` that was given."""
    names = data.reading.columns.query("role == 'time'")["column"].tolist()
    given = Candidate("time", names, lambda rows: np.asarray(rows.time), data.time_is_date)
    return [*_spread_times(whole_numbers(data), given), replace(given, values=_in_file_order)]


def whole_numbers(data: Dataset) -> dict[str, np.ndarray]:
    fractional = {name for name, values in zip(data.names, data.X[:50].T, strict=True) if (values % 1).any()}
    names = (name for name, kind in _kinds(data).items() if kind == "number" and name not in fractional)
    return {name: values for name in names if not ((values := _column(name, data)) % 1).any()}


def _kinds(data: Dataset) -> dict[str, str]:
    kinds = dict(zip(data.reading.names, data.reading.columns["kind"], strict=True))
    return {name: kinds[name] for name in data.labels if name in kinds} | {
        each.name: each.kind for each in data.features
    }


def _column(name: str, data: Dataset) -> np.ndarray:
    if name in data.labels:
        return data.labels[name]
    return data.features[(j := data.position(name))].original(data.X[:, j])


def _spread_times(numbers: dict[str, np.ndarray], day: Candidate | None = None) -> Iterator[Candidate]:
    """Readings of several columns as one time; with a `day`, as the time of it."""
    parts = ("hour", "minute") if day else tuple(_PARTS)
    options = ([*(name for name, values in numbers.items() if _suits(values, part)), None] for part in parts)
    for names in islice(product(*options), _MOST_READINGS):
        used = {part: name for part, name in zip(parts, names, strict=True) if name}
        is_unbroken = "".join("x" if name else " " for name in names).strip().count(" ") == 0
        if is_unbroken and len(used) == len(set(used.values())) >= (1 if day else 2) and list(used) != ["minute"]:
            columns, values = [*(day.columns if day else ()), *used.values()], partial(_days, used, day)
            yield Candidate("time", columns, values, day.is_date if day else "year" in used, is_plain=not day)


def _suits(values: np.ndarray, part: str) -> bool:
    (least, most), (low, high) = _PARTS[part]
    if not (least <= values.min() <= most and low <= values.max() <= high):
        return False
    rows = np.unique(values, return_counts=True)[1]
    return bool(part == "year" or rows.max() < 2.5 * rows.mean())  # a calendar gives each value its turn


def _days(used: dict[str, str], day: Candidate | None, data: Dataset) -> np.ndarray:
    """Since 1970."""
    parts = {"year": 2000, "month": 1, "day": 1, "hour": 0, "minute": 0}
    year, month, date, hour, minute = (_column(used[k], data) if k in used else usual for k, usual in parts.items())
    months = np.nan_to_num(12 * (year - 1970) + month - 1).astype(int).astype("datetime64[M]")
    start = day.values(data) if day else months.astype("datetime64[D]").astype(float)
    return np.asarray(start + date - 1 + (hour + minute / 60) / 24)


def _in_file_order(data: Dataset) -> np.ndarray:
    time = pd.Series(data.time)
    return (
        time + time.groupby(time).cumcount() / time.map(time.value_counts()) * np.diff(np.unique(time)).min()
    ).to_numpy()


def _row_hashes(data: Dataset) -> np.ndarray:
    return pd.util.hash_pandas_object(pd.DataFrame(data.X), index=False).to_numpy()


def _has_copies(data: Dataset) -> bool:
    """Columns with few values make equal rows without any copying."""
    if data.reading.duplicate_rows < MIN_UNITS:
        return False
    shuffled = replace(data, X=np.random.default_rng(0).permuted(data.X, axis=0))
    copies, by_chance = (len(data) - len(pd.unique(_row_hashes(each))) for each in (data, shuffled))
    return copies > 4 * by_chance
