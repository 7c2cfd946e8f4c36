"""Finding the rows of a table that are not data, and those that repeat."""

import re
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from featrank.data.reading.raw import as_labels, is_text
from featrank.facts import Fact, fact

_TOTAL = re.compile(r"(?i)(grand |sub)?(totals?|sum|summe|gesamt|average|mean|合计|总计|合計|總計|平均):?")
# Notes and totals under a table take a few rows.
_FOOTER_ROWS = 12


def without_clutter(cells: pa.Table, *, is_end: bool = True) -> tuple[pa.Table, np.ndarray, list[Fact]]:
    """Leave out empty rows, repeats of the header, and totals and notes at the table's end. Say which rows stay."""
    keep = ~_all_cells(cells, lambda name: "")
    repeated = _all_cells(cells, lambda name: name, first=2)
    keep &= ~repeated
    footer = _footer(cells, np.flatnonzero(keep)) if is_end else []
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


def _footer(cells: pa.Table, rows: np.ndarray) -> list[int]:
    if cells.num_columns < 2 or len(rows) < 3:
        return []
    last = rows[-min(_FOOTER_ROWS, len(rows) - 2) :]
    columns = [as_labels(column.slice(last[0])).to_pylist() for column in cells.columns[:100]]
    footer: list[int] = []
    for row in last[::-1]:
        filled = [(place, text) for place, column in enumerate(columns) if (text := column[row - last[0]])]
        place, text = filled[0] if filled else (0, "")
        is_note = len(filled) == 1 and place == 0 and len(columns) > 2 and bool(re.search(r"[^\W\d_]", text))
        if (
            not (is_note or _TOTAL.fullmatch(text))
            or pc.sum(pc.equal(as_labels(cells.column(place)), text)).as_py() > 1
        ):
            break
        footer.append(int(row))
    return footer


def count_duplicates(columns: Iterable[np.ndarray], y: np.ndarray) -> int:
    """How many rows repeat an earlier one in all of `columns` (floats) and the target, going by a 64-bit hash."""
    hashes = pd.util.hash_array(y)
    for column in columns:
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
        hashes += (column + 0.0).view(np.uint64)  # adding turns −0 into 0
    hashes.sort()
    return int((hashes[1:] == hashes[:-1]).sum())
