"""Tables as an Excel workbook, formatted to read, in which users' text stays text."""

import datetime
import io
import math
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xlsxwriter

# Excel's limits: the rows below a header, and the UTF-16 units in a cell.
MOST_ROWS = 1_048_575
MOST_UNITS = 32_767
# In widths of a digit. Longer text wraps.
_WIDTHS = (9, 60)
_ROWS_FOR_WIDTH = 1000
_FILTER_BUTTON = 3
# Numbers outside this range would show as 0.0000 or as ####, so they get an exponent.
_PLAIN_SIZES = (1e-4, 1e12)
_EXPONENT = "0.00E+00"
# A fixed date, so that the same tables give the same bytes.
_CREATED = datetime.datetime(2000, 1, 1)
_HEADER = {"bold": True, "bg_color": "#e8ebee", "bottom": 1, "text_wrap": True, "valign": "top"}
# The prefix keeps “=1+1” and “007” as they are even after the cell is edited.
_TEXT = {"quote_prefix": True, "text_wrap": True, "valign": "top"}


def as_xlsx(sheets: Mapping[str, pd.DataFrame]) -> bytes:
    """A sheet for each table, without its index. A table that is too long for one goes on in “name 2”."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"created": _CREATED})
        for name, table in sheets.items():
            for part, first in enumerate(range(0, len(table) or 1, MOST_ROWS), 1):
                sheet = book.add_worksheet(name if part == 1 else f"{name} {part}")
                _fill(book, sheet, table.iloc[first : first + MOST_ROWS])
    return content.getvalue()


def _fill(book: Any, sheet: Any, table: pd.DataFrame) -> None:
    header, text = book.add_format(_HEADER), book.add_format(_TEXT)
    tiny = book.add_format({"num_format": _EXPONENT, "valign": "top"})
    for place, (title, column) in enumerate(table.items()):
        cells = column.astype(object).where(column.notna(), None).tolist()
        numbers = book.add_format({"num_format": _number_format(cells), "valign": "top"})
        _write_text(sheet, 0, place, str(title), header)
        for row, cell in enumerate(cells, 1):
            if isinstance(cell, bool | np.bool_):
                sheet.write_boolean(row, place, cell, text)
            elif _is_number(cell):
                sheet.write_number(row, place, cell, tiny if 0 < abs(cell) < _PLAIN_SIZES[0] else numbers)
            elif cell is not None and cell != "":
                _write_text(sheet, row, place, str(cell), text)
        widest = max(_width(str(title)) + _FILTER_BUTTON, *map(_width, cells[:_ROWS_FOR_WIDTH]), 0)
        sheet.set_column(place, place, float(np.clip(widest + 1, *_WIDTHS)))
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(table), max(table.shape[1] - 1, 0))
    sheet.repeat_rows(0)
    sheet.set_landscape()


def _write_text(sheet: Any, row: int, place: int, text: str, style: Any) -> None:
    units = text.encode("utf-16-le", "replace")
    if len(units) > 2 * MOST_UNITS:
        text = units[: 2 * (MOST_UNITS - 1)].decode("utf-16-le", "ignore") + "…"
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own markup, and write it unescaped.
        sheet.write_rich_string(row, place, text[0], text[1], text[2:], style)
    else:
        sheet.write_string(row, place, text, style)


def _is_number(cell: object) -> bool:
    return isinstance(cell, int | float | np.number) and not isinstance(cell, bool) and math.isfinite(cell)


def _number_format(cells: list[Any]) -> str:
    """One format to a column, with as many decimals as its values need."""
    sizes = np.abs([cell for cell in cells if _is_number(cell) and cell])
    if len(sizes) and not _PLAIN_SIZES[0] <= sizes.max() < _PLAIN_SIZES[1]:
        return _EXPONENT
    if (sizes == sizes.round()).all():
        return "0"
    return "0.00" if sizes.min() >= 10 else "0.0000"


def _width(cell: object) -> int:
    if _is_number(cell):
        return min(len(f"{cell:.4f}"), 16)
    text = "" if cell is None else str(cell)[: _WIDTHS[1]]
    return len(text) + sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
