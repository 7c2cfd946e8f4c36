"""Deciding what a column holds (numbers, dates, categories or text) and reading its values."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from featrank.data import dates
from featrank.data.missing import MISSING_WORDS, PLACEHOLDERS
from featrank.data.numbers import Numerals, split_numerals
from featrank.data.reading.raw import as_labels
from featrank.params.model import Params
from featrank.words import counted, listed

Kind = Literal["number", "category", "date", "text"]

# Up to this share of a column may be words, and it is still a column of numbers or dates.
MAX_STRAY_SHARE = 0.1
TRUE_WORDS = frozenset({"true", "yes", "y", "t", "是"})
_YES_OR_NO = TRUE_WORDS | {"false", "no", "n", "f", "否"}


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    values: np.ndarray  # floats with NaN for missing: numbers, days since 1970, or positions in `levels`
    levels: list[str] = field(default_factory=list)
    unit: str = ""
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()  # notes that the reader of a report should see too
    doubt: str | None = None  # why it cannot be read without a guess; a refusal if the column is used

    @property
    def missing(self) -> int:
        return int(np.isnan(self.values).sum())

    def take(self, rows: np.ndarray) -> "Column":
        column = replace(self, values=self.values[rows])
        return column.as_category() if self.levels else column

    def as_category(self) -> "Column":
        """The same values as levels, the commonest first, so that no spelling or row order shows in the codes."""
        codes, distinct = pd.factorize(self.values)
        labels = [self.label(value) for value in distinct]
        counts = np.bincount(codes[codes >= 0], minlength=len(labels))
        order = sorted(range(len(labels)), key=lambda code: (-counts[code], labels[code].casefold(), labels[code]))
        positions = np.append(np.argsort(order), np.nan)
        return replace(self, kind="category", values=positions[codes], levels=[labels[code] for code in order])

    def label(self, value: float) -> str:
        if self.levels:
            return self.levels[int(value)]
        return dates.date_label(value) if self.kind == "date" else f"{value:.15g}"


@dataclass(frozen=True)
class Words:
    """A column of text as its distinct values, so that each is interpreted once."""

    name: str
    texts: pd.Series
    codes: np.ndarray  # each row's position in `texts`; −1 for missing
    counts: np.ndarray
    numerals: Numerals | None

    def spread(self, per_text: np.ndarray) -> np.ndarray:
        return np.append(per_text.astype(float), np.nan)[self.codes]


def prepare(name: str, cells: pa.ChunkedArray, params: Params) -> Column | Words:
    """Read a typed column outright, and take a column of text as far as needs no other column."""
    extra = params.na_values.get(name, []) if isinstance(params.na_values, dict) else params.na_values
    if pa.types.is_dictionary(cells.type):
        # A pandas categorical says that its values are levels, even if they look like numbers.
        return _as_words(_words(name, cells.cast(cells.type.value_type), extra, numbers=False))
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return Column(name, "date", dates.as_days(cells.to_pandas(date_as_object=False)))
    if pa.types.is_duration(cells.type):
        return Column(name, "number", cells.to_pandas().dt.total_seconds().to_numpy(float), unit="seconds")
    numeric = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type)
    if numeric and not (name == params.group and pa.types.is_integer(cells.type)):
        return _as_numbers(name, pc.cast(cells, pa.float64(), safe=False).to_numpy(), extra)
    return _words(name, cells, extra, numbers=name != params.group)


def _words(name: str, cells: pa.ChunkedArray, extra: list[str], numbers: bool) -> Words:
    encoded = pc.dictionary_encode(pc.cast(as_labels(cells), pa.large_string()).combine_chunks())
    texts = pd.Series(encoded.dictionary, dtype=pd.ArrowDtype(pa.large_string()))
    present = ~(texts.str.lower().isin(MISSING_WORDS) | texts.isin(extra)).to_numpy(bool)
    codes = np.where(present, np.cumsum(present) - 1, -1)[encoded.indices.to_numpy()]
    texts = texts[present].reset_index(drop=True)
    counts = np.bincount(codes[codes >= 0], minlength=len(texts))
    return Words(name, texts, codes, counts, split_numerals(texts, counts) if numbers and len(texts) else None)


def proven_decimal(columns: list[Column | Words]) -> str | None:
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


def interpret(words: Words, params: Params, table_decimal: str | None, separator: str | None) -> Column:
    """Settle a column of text as numbers, dates or categories."""
    if words.texts.empty:
        return Column(words.name, "number", words.spread(np.empty(0)))
    extra = params.na_values.get(words.name, []) if isinstance(params.na_values, dict) else params.na_values
    remark = None
    if words.numerals:
        decimal, notes, doubt = _decimal_mark(words, words.numerals, params.decimal, table_decimal, separator)
        values = words.numerals.values(decimal)
        fits, remark = _judge_strays(words, values, "numbers")
        if words.numerals.unit and np.isfinite(values).sum() <= 2 and remark:
            return _as_words(words)  # “1Story” and “2Story” beside “Split” are names of levels
        if fits:
            column = _as_numbers(words.name, words.spread(values), extra)
            unit = words.numerals.unit
            notes += (f"read without its unit, {unit}",) if unit else ()
            warnings = (remark,) if remark else ()
            return replace(column, unit=unit, notes=(*column.notes, *notes), warnings=warnings, doubt=doubt)
        if params.decimal and words.numerals.fits[".,".replace(decimal, "")].all():
            doubt = f'“{words.name}” holds numbers that do not fit `decimal: "{decimal}"`. Leave `decimal` out.'
            return replace(_as_words(words), doubt=doubt)
        if words.numerals.other_units and _mixes_units(words, np.isnan(values)):
            units = listed([words.numerals.unit or "none", *words.numerals.other_units], 3)
            remark = remark or f"its numbers come in several units ({units}), so it is not read as numbers"
    try:
        days = dates.parse_dates(words.texts, params.day_first)
    except dates.DayOrMonthFirst as unsettled:
        doubt = (
            f"The dates in “{words.name}”, such as {unsettled}, do not show whether the day or the month "
            "comes first. Set `day_first` to true or false."
        )
        return replace(_as_words(words), kind="date", doubt=doubt)
    if days is not None:
        fits, remark = _judge_strays(words, days, "dates")
        if fits:
            return Column(words.name, "date", words.spread(days), warnings=(remark,) if remark else ())
    return replace(_as_words(words), warnings=(remark,) if remark else ())


def _mixes_units(words: Words, unread: np.ndarray) -> bool:
    """Whether a column of many numbers is unreadable for its units, and not for being codes."""
    has_digits = words.texts[unread].str.contains(r"\d").to_numpy(bool)
    return len(unread) > 20 and 0 < unread.mean() < 0.8 and np.average(has_digits, weights=words.counts[unread]) > 0.5


def _decimal_mark(
    words: Words, numerals: Numerals, given: str | None, of_table: str | None, separator: str | None
) -> tuple[str, tuple[str, ...], str | None]:
    """The mark to read with, a note if it came from elsewhere, and a refusal if nothing settles it."""
    example = numerals.doubtful
    if given or not example:
        return given or numerals.decimal or ".", (), None
    if "," not in example and of_table != ",":
        unsure = separator == ";" and not of_table
        return ".", (f'{example} is read as a decimal; `decimal: ","` makes it thousands',) * unsure, None
    if of_table:
        meaning = "a decimal" if of_table in example else "thousands"
        return (of_table, (f"{example} is read as {meaning}, as the other columns suggest; `decimal` overrides",), None)
    doubt = (
        f"“{words.name}” holds numbers such as {example}, in which the comma may mark thousands or decimals. "
        'Set `decimal: "."` for thousands, or `decimal: ","`.'
    )
    return ".", (), doubt


def _judge_strays(words: Words, values: np.ndarray, plural: str) -> tuple[bool, str | None]:
    """Whether the column is one of `plural` despite the texts that are not, and what to tell the user."""
    read = ~np.isnan(values)
    stray = ~read & ~words.texts.str.lower().isin(PLACEHOLDERS).to_numpy(bool)
    good, bad = int(words.counts[read].sum()), int(words.counts[stray].sum())
    if not bad or good < bad:
        return good > bad, None
    examples = listed(words.texts[stray].iloc[:4], 3)
    # Beside 0, 1 and 2, the text “3+” is one more level, not a slip.
    is_scale = read.sum() <= 10 and bool(words.texts[stray].str.contains(r"\d").all()) and bad > 2
    few = bad <= MAX_STRAY_SHARE * (good + bad) or (bad <= 2 and good >= 3 * bad)
    # One or two words among many different numbers stand for “no value”, however often they occur.
    if (few or (stray.sum() <= 2 and read.sum() > 20)) and not is_scale:
        return (
            True,
            f"{counted(bad, 'cell')} with {examples} among its {plural} count as missing; `na_values` confirms that",
        )
    if stray.sum() > 10 or (good < 3 * bad and read.sum() <= 10) or is_scale:
        return False, None  # codes, of which some happen to be digits
    return (
        False,
        f"it mixes {plural} with {examples}, so it is not read as {plural}; list those in `na_values` to change that",
    )


def _as_numbers(name: str, values: np.ndarray, extra: list[str]) -> Column:
    gone = np.isinf(values)
    for text in extra:
        with suppress(ValueError):
            gone |= values == float(text.replace("−", "-").replace(",", "."))
    values = np.where(gone, np.nan, values) if gone.any() else values
    if len(values) and (days := dates.compact_dates(values)) is not None:
        return Column(name, "date", days, notes=("read as year, month and day",))
    return Column(name, "number", values)


def _as_words(words: Words) -> Column:
    labels = words.texts.tolist()
    codes = np.arange(len(labels))
    folded = [label.lower() for label in labels] if len(labels) <= 40 else labels
    if set(folded) <= _YES_OR_NO:
        # Each spelling becomes the commonest one of its word.
        commonest = {folded[code]: code for code in np.argsort(words.counts, kind="stable")}
        codes = np.array([commonest[word] for word in folded], int)
    return Column(words.name, "category", words.spread(codes), labels).as_category()
