"""Deciding what each column holds (numbers, dates or categories) and reading its values."""

import re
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
from featrank.data.reading.raw import Source, ValueLabels
from featrank.data.words import MAX_STRAY_SHARE, Words
from featrank.facts import Fact, fact
from featrank.threads import in_parallel

# A small number with marks between its parts, as in 12w+3, 5'11" and 120/80. Longer ones, or led by 0, are codes.
_NUMBER_IN_PARTS = r"[<>~≈+-]?(?:0|[1-9]\d{0,2})(?:[.,]\d+)?(?:(?: ?[^\d ]{1,6} ?| )\d{0,3}){0,3}"
# With no more values than this, such a column is a list of bands, and a category serves.
_MOST_BANDS = 12


def typed_columns(cells: pa.Table, options: ReadOptions, source: Source) -> dict[str, Column]:
    """The columns of a table, or of one of its files."""

    def prepare(name: str) -> Column | Words:
        missing = options.missing_in(name)
        missing = missing + [code for code, word in source.words_for(name).items() if word in missing]
        return _prepare(name, cells[name], options, missing)

    prepared = in_parallel(prepare, cells.column_names)
    decimal = _proven_decimal(prepared)
    columns = {
        column.name: _interpret(column, options, decimal, source.separator) if isinstance(column, Words) else column
        for column in prepared
    }
    for name in source.value_labels.keys() & columns.keys():
        columns[name] = _labelled(columns[name], source.value_labels[name], name in options.quantities)
    return columns


def _prepare(name: str, cells: pa.ChunkedArray, options: ReadOptions, missing: list[str]) -> Column | Words:
    """Read a typed column outright, and take a column of text as far as needs no other column."""
    if pa.types.is_dictionary(cells.type) and name in options.quantities - options.targets:
        cells = cells.cast(cells.type.value_type)
    if pa.types.is_timestamp(cells.type) and cells.type.tz:
        cells = pc.local_timestamp(cells)
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return _as_dates(name, dates.as_days(cells.to_numpy()))
    if pa.types.is_duration(cells.type):
        return Column(name, "number", cells.to_numpy() / np.timedelta64(1, "s"), unit="s")
    # A pandas categorical says that its values are levels, even if they look like numbers.
    if pa.types.is_dictionary(cells.type) or options.holds_labels(name):
        column = Words.of(name, cells, missing, may_be_numbers=False).as_category()
        return column if column.levels else replace(column, kind="number")
    is_exact = pa.types.is_integer(cells.type) or pa.types.is_decimal(cells.type)
    if pa.types.is_floating(cells.type) or (is_exact and name not in options.classes):
        values = pc.cast(cells, pa.float64(), safe=False).to_numpy()
        if not (is_exact and np.fmax.reduce(np.abs(values)) > 2**53):  # else a float has rounded them, as it does codes
            return _as_numbers(name, values, missing)
    return Words.of(name, cells, missing, may_be_numbers=True)


def _labelled(column: Column, labels: ValueLabels, is_quantity: bool) -> Column:
    column = replace(column, names=labels.words, has_kinds=labels.are_levels)
    if column.kind != "number" or column.missing == len(column.values):
        return column
    if labels.are_levels:
        return column if is_quantity else column.as_category()
    codes = [f"{code} = {word}" for code, word in labels.words.items()]
    return replace(column, notes=(*column.notes, fact("columns.partly_labelled", column=column.name, codes=codes)))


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
        # A float makes one value of the classes 1.1 and 1.10, and of the months 2024.1 and 2024.10.
        merges = name in options.spelled and _merges(words, values)
        if fits and name in options.classes and (merges or warnings):
            return words.as_category()
        if fits and not ((merges or warnings) and _are_all_dates(words)):
            column = _as_numbers(name, words.spread(values), options.missing_in(name))
            notes += (fact("columns.unit", column=name, unit=numerals.unit),) * bool(numerals.unit)
            if len(bounds := words.texts[(numerals.beyond != 0) & ~np.isnan(values)]):
                notes += (fact("columns.bounds", column=name, example=bounds.iloc[0]),)
            if name in options.classes and column.kind == "number":
                column = replace(column, names=dict(zip(map(column.code, values), words.labels, strict=True)))
            notes, warnings = (*column.notes, *notes), (*column.warnings, *warnings)
            return replace(column, unit=numerals.unit, notes=notes, warnings=warnings, doubt=doubt)
        if options.decimal and numerals.fits[".,".replace(decimal, "")].all():
            return replace(words.as_category(), doubt=fact("columns.other_decimal", column=name, mark=decimal))
        are_units = numerals.other_units and not re.search(r"\W\d", numerals.other_units[0])  # as w+3 is not
        if are_units and _mixes_units(words, np.isnan(values)) and not warnings:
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
    elif (hours := parse_clocks(words.texts)) is not None:
        fits, warnings = words.judge_strays(hours, "times")
        if fits:
            notes = (fact("columns.clock", column=name),)
            return Column(name, "number", words.spread(hours), notes=notes, warnings=warnings)
    if not warnings and len(words.texts) > _MOST_BANDS:
        are_numbers = words.texts.str.fullmatch(_NUMBER_IN_PARTS).to_numpy(bool)
        if np.average(are_numbers, weights=words.counts) > 1 - MAX_STRAY_SHARE:
            examples = words.texts[are_numbers & ~words.texts.str.isdigit().to_numpy(bool)].iloc[:3].tolist()
            warnings = (fact("columns.unread_numbers", columns=[name], examples=examples),)
    return replace(words.as_category(), warnings=warnings)


def _merges(words: Words, values: np.ndarray) -> bool:
    read = ~np.isnan(values)
    return bool(len(np.unique(values[read])) < words.labels[read].nunique())


def _are_all_dates(words: Words) -> bool:
    with suppress(dates.DayOrMonthFirst):
        days = dates.parse_dates(words.texts, None)
        return days is not None and words.judge_strays(days, "dates") == (True, ())
    return False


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
