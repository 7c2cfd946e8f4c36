"""Deciding what each column holds (numbers, dates or categories) and reading its values."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featrank.data import dates
from featrank.data.clocks import parse_clocks
from featrank.data.columns import Column
from featrank.data.numbers import Numerals
from featrank.data.reading.options import ReadOptions
from featrank.data.words import MAX_STRAY_SHARE, Words
from featrank.facts import Fact, fact
from featrank.threads import in_parallel


def typed_columns(cells: pa.Table, options: ReadOptions, separator: str | None) -> dict[str, Column]:
    """The columns of a table, or of one of its files."""
    prepared = in_parallel(lambda name: _prepare(name, cells[name], options), cells.column_names)
    decimal = _proven_decimal(prepared)
    return {
        column.name: _interpret(column, options, decimal, separator) if isinstance(column, Words) else column
        for column in prepared
    }


def _prepare(name: str, cells: pa.ChunkedArray, options: ReadOptions) -> Column | Words:
    """Read a typed column outright, and take a column of text as far as needs no other column."""
    missing, is_group = options.missing_in(name), name == options.group
    if pa.types.is_dictionary(cells.type):
        # A pandas categorical says that its values are levels, even if they look like numbers.
        return Words.of(name, cells.cast(cells.type.value_type), missing, may_be_numbers=False).as_category()
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return _as_dates(name, dates.as_days(cells.to_numpy()))
    if pa.types.is_duration(cells.type):
        return Column(name, "number", cells.to_numpy() / np.timedelta64(1, "s"), unit="s")
    numeric = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type)
    if numeric and not ((is_group or name in options.categorical) and pa.types.is_integer(cells.type)):
        return _as_numbers(name, pc.cast(cells, pa.float64(), safe=False).to_numpy(), missing)
    return Words.of(name, cells, missing, may_be_numbers=not is_group)


def _proven_decimal(columns: list[Column | Words]) -> str | None:
    """The decimal mark of a table, if all the number columns that prove one agree."""
    marks = {
        column.numerals.decimal
        for column in columns
        if isinstance(column, Words) and column.numerals and column.numerals.decimal
        if column.numerals.fits[column.numerals.decimal].mean() > 1 - MAX_STRAY_SHARE
    }
    if any(
        isinstance(column, Column) and column.kind == "number" and (column.values[:1000] % 1 > 0).any()
        for column in columns
    ):
        marks.add(".")
    return marks.pop() if len(marks) == 1 else None


def _interpret(words: Words, options: ReadOptions, table_decimal: str | None, separator: str | None) -> Column:
    """Settle a column of text as numbers, dates, clocks or categories."""
    name = words.name
    if words.texts.empty:
        return Column(name, "number", words.spread(np.empty(0)))
    if name not in options.quantities and words.are_codes:
        return words.as_category()
    warnings: tuple[Fact, ...] = ()
    if numerals := words.numerals:
        decimal, notes, doubt = _decimal_mark(name, numerals, options.decimal, table_decimal, separator)
        values = numerals.values(decimal)
        fits, warnings = words.judge_strays(values, "numbers")
        if numerals.unit and np.isfinite(values).sum() <= 2 and warnings:
            return words.as_category()  # “1Story” and “2Story” beside “Split” are names of levels
        if fits:
            column = _as_numbers(name, words.spread(values), options.missing_in(name))
            notes += (fact("columns.unit", column=name, unit=numerals.unit),) * bool(numerals.unit)
            notes, warnings = (*column.notes, *notes), (*column.warnings, *warnings)
            return replace(column, unit=numerals.unit, notes=notes, warnings=warnings, doubt=doubt)
        if options.decimal and numerals.fits[".,".replace(decimal, "")].all():
            return replace(words.as_category(), doubt=fact("columns.other_decimal", column=name, mark=decimal))
        if numerals.other_units and _mixes_units(words, np.isnan(values)) and not warnings:
            units = [unit for unit in (numerals.unit, *numerals.other_units) if unit][:3]
            warnings = (fact("columns.several_units", columns=[name], units=units),)
    try:
        days = dates.parse_dates(words.texts, options.day_first)
    except dates.DayOrMonthFirst as unsettled:
        doubt = fact("columns.day_or_month", column=name, example=str(unsettled))
        return replace(words.as_category(), kind="date", doubt=doubt)
    if days is not None:
        fits, warnings = words.judge_strays(days, "dates")
        if fits:
            column = _as_dates(name, words.spread(days))
            return replace(column, warnings=(*column.warnings, *warnings))
    elif name != options.group and (hours := parse_clocks(words.texts)) is not None:
        fits, warnings = words.judge_strays(hours, "times")
        if fits:
            notes = (fact("columns.clock", column=name),)
            return Column(name, "number", words.spread(hours), notes=notes, warnings=warnings)
    return replace(words.as_category(), warnings=warnings)


def _mixes_units(words: Words, unread: np.ndarray) -> bool:
    """Whether a column of many numbers is unreadable for its units, and not for being codes."""
    has_digits = words.texts[unread].str.contains(r"\d").to_numpy(bool)
    return len(unread) > 20 and 0 < unread.mean() < 0.8 and np.average(has_digits, weights=words.counts[unread]) > 0.5


def _decimal_mark(
    name: str, numerals: Numerals, given: str | None, of_table: str | None, separator: str | None
) -> tuple[str, tuple[Fact, ...], Fact | None]:
    """The mark to read with, a note if the column does not prove it, and a refusal if nothing settles it."""
    example = numerals.doubtful
    if given or not example:
        return given or numerals.decimal or ".", (), None

    def read_with(mark: str) -> tuple[str, tuple[Fact, ...], None]:
        return mark, (fact("columns.mark", column=name, example=example, is_decimal=mark in example),), None

    if of_table == ",":
        return read_with(",")
    if "," not in example:
        if not (numerals.is_money or (separator == ";" and not of_table)):
            return ".", (), None
        return read_with("," if numerals.groups_thousands(".") and not of_table else ".")
    # Semicolons come from places with decimal commas, where fuel costs 1,459 €.
    if of_table or numerals.groups_thousands(",") or (numerals.is_money and separator != ";"):
        return read_with(".")
    return ".", (), fact("columns.comma", column=name, example=example)


def _as_numbers(name: str, values: np.ndarray, missing: list[str]) -> Column:
    gone = np.isinf(values)
    for text in missing:
        with suppress(ValueError):
            gone |= values == float(text.replace("−", "-").replace(",", "."))
    values = np.where(gone, np.nan, values) if gone.any() else values
    if len(values) and (days := dates.compact_dates(values)) is not None:
        return replace(_as_dates(name, days), notes=(fact("columns.compact_date", column=name),))
    return Column(name, "number", values)


def _as_dates(name: str, days: np.ndarray) -> Column:
    none = dates.stand_for_none(days)
    if not none.any():
        return Column(name, "date", days)
    examples = [dates.date_label(day) for day in np.unique(np.floor(days[none]))[:3]]
    warning = fact("columns.far_dates", columns=[name], count=none.sum(), examples=examples)
    return Column(name, "date", np.where(none, np.nan, days), warnings=(warning,))
