"""Finding the rows of a table that are not data, and those that repeat."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from featrank.data.reading.raw import as_labels, is_text
from featrank.data.sums import summary_rows
from featrank.data.words import Words
from featrank.facts import Fact, fact

# Notes under a table take a few rows.
_FOOTER_ROWS = 12
# So many columns are enough to tell a row of notes or of sums.
_COLUMNS_LOOKED_AT = 100
_NUMBERS_LOOKED_AT = 12


def without_clutter(cells: pa.Table, *, is_whole: bool, is_end: bool = True) -> tuple[pa.Table, np.ndarray, list[Fact]]:
    """Leave out empty rows, repeats of the header, totals, and notes at the table's end. Say which rows stay.

    A sample or a batch is not `is_whole`.
    """
    keep = ~_all_cells(cells, lambda name: "")
    repeated = _all_cells(cells, lambda name: name, first=2)
    keep &= ~repeated
    footer = _notes(cells, np.flatnonzero(keep)) if is_end else []
    keep[footer] = False
    footer += _sums(cells, np.flatnonzero(keep), is_whole) if is_end else []
    keep[footer] = False
    notes = [fact("data.repeated_header", count=repeated.sum())] * bool(repeated.any())
    notes += [fact("data.footer", count=len(footer))] * bool(footer)
    return cells if keep.all() else cells.filter(keep), keep, notes


def _all_cells(cells: pa.Table, text_of: Callable[[str], str], first: int | None = None) -> np.ndarray:
    """The rows in which each of the first columns holds the given text."""
    found = np.ones(len(cells), bool)
    for name in cells.column_names[:first]:
        column, text = cells[name], text_of(name)
        if is_text(column.type):
            found &= pc.equal(as_labels(column), text).to_numpy()
        else:
            found &= column.is_null().to_numpy() & (text == "")
        if not found.any():
            break
    return found


def _notes(cells: pa.Table, rows: np.ndarray) -> list[int]:
    """The last rows that begin with words of their own, and leave half of the columns blank as no record does."""
    if cells.num_columns < 3 or len(rows) < 3:
        return []
    first, tail = cells.column(0), rows[-20 * _FOOTER_ROWS :]
    texts = np.array(
        [as_labels(column.take(tail)).to_pylist() for column in cells.columns[:_COLUMNS_LOOKED_AT]], object
    )
    filled = (texts != "").sum(axis=0)
    records = filled[: -min(_FOOTER_ROWS, len(rows) // 2)]
    notes: list[int] = []
    for place in range(-1, -1 - min(_FOOTER_ROWS, len(rows) - 2), -1):
        is_bare = filled[place] == 1 or filled[place] <= min(records.min() - 1, np.median(records) / 2)
        if not (is_bare and re.search(r"[^\W\d_]", texts[0, place]) and _occurs_once(first, texts[0, place])):
            break
        notes.append(int(tail[place]))
    return notes


def _occurs_once(column: pa.ChunkedArray, text: str) -> bool:
    return bool(pc.sum(pc.equal(as_labels(column), text)).as_py() == 1)


def _sums(cells: pa.Table, rows: np.ndarray, is_whole: bool) -> list[int]:
    numbers: list[np.ndarray] = []
    stands_out = np.zeros(min(len(rows), _FOOTER_ROWS), bool)
    for column in cells.columns[:_COLUMNS_LOOKED_AT] if len(rows) > 4 else ():
        if len(numbers) == _NUMBERS_LOOKED_AT:
            break
        last = as_labels(column.take(rows[-_FOOTER_ROWS:])).to_pylist()
        if (values := _as_numbers(column, last)) is not None:
            numbers.append(values[rows])
        else:
            earlier = set(as_labels(column.take(rows[-20 * _FOOTER_ROWS : -3])).to_pylist())
            stands_out |= [text not in earlier for text in last]
    if not numbers:
        return []
    values = np.array(numbers).T
    stands_out |= (np.isnan(values[-_FOOTER_ROWS:]) & ~np.isnan(values[:-3]).any(axis=0)).any(axis=1)
    return rows[summary_rows(values, stands_out, is_whole=is_whole)].tolist()


def _as_numbers(column: pa.ChunkedArray, last: list[str]) -> np.ndarray | None:
    """The column's values if it holds numbers, which its `last` cells show at little cost."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        return pc.cast(column, pa.float64(), safe=False).to_numpy()
    if not is_text(column.type) or sum(bool(re.fullmatch(r"\D{0,4}\d[\d.,' ]*\D{0,4}", text)) for text in last) < 3:
        return None
    with suppress(pa.ArrowInvalid):  # plain numbers need no closer look
        return pc.cast(column, pa.float64()).to_numpy()
    words = Words.of("", column, [], may_be_numbers=True)
    return words.spread(words.numerals.values(words.numerals.decimal or ".")) if words.numerals else None


def count_duplicates(columns: Iterable[np.ndarray], y: np.ndarray) -> int:
    """How many rows repeat an earlier one in all of `columns` (floats) and the target, going by a 64-bit hash."""
    hashes = pd.util.hash_array(y)
    for column in columns:
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
        hashes += (column + 0.0).view(np.uint64)  # adding turns −0 into 0
    hashes.sort()
    return int((hashes[1:] == hashes[:-1]).sum())
