"""Reading a sheet of an Excel workbook."""

import datetime
import io
import re
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from featrank.data.reading.header import HEAD_ROWS, find_header
from featrank.data.reading.options import ReadOptions
from featrank.data.reading.raw import Source, text_batches
from featrank.data.reading.sparse_sheets import compact_workbook
from featrank.errors import InputError, unknown
from featrank.facts import fact


def open_spreadsheet(path: Path, options: ReadOptions) -> Source:
    content = compact_workbook(path)
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        name = _sheet_name(workbook, options)
        sheet = workbook.get_sheet_by_name(name)
        rows = _rows(sheet, options)
    except CalamineError as error:
        raise InputError(fact("reading.not_a_workbook", file=path.name, cause=str(error))) from None
    others = [other for other in _worksheets(workbook) if other != name]
    elsewhere = fact("reading.other_sheets", sheet=name, others=others) if others else None
    try:
        header, start, notes = find_header(rows[: HEAD_ROWS + (options.header or 0)], options)
    except InputError as error:
        raise InputError(fact("reading.and", first=error.fact, then=elsewhere)) if elsewhere else error from None
    if len(workbook.sheet_names) > 1 and options.sheet is None:
        hidden = [each.name for each in workbook.sheets_metadata if each.visible != SheetVisibleEnum.Visible]
        notes.insert(0, fact("data.sheet", sheet=name, hidden=hidden))
    if merged := _fill_merged(rows, sheet.merged_cell_ranges or [], start):
        notes.append(fact("data.merged_cells", count=merged))

    def frame(names: list[str]) -> pd.DataFrame:
        missing = {header.names.index(column): options.missing_in(column) for column in names}
        table = pd.read_excel(
            io.BytesIO(content), name, header=None, skiprows=start, na_values=missing, engine="calamine"
        )
        return table.reindex(index=range(len(rows) - start), columns=list(missing)).set_axis(names, axis=1)

    return Source(header, lambda: text_batches(rows[start:], header.names), frame, notes, False, elsewhere=elsewhere)


def _rows(sheet: CalamineSheet, options: ReadOptions, most: int | None = None) -> list[list[str]]:
    cells = sheet.to_python(skip_empty_area=False, nrows=most)
    return [["" if cell == "" else _as_text(cell, options.decimal) for cell in row] for row in cells]


def _worksheets(workbook: CalamineWorkbook) -> list[str]:
    """The sheets that have cells, the hidden ones last."""
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    return [sheet.name for sheet in sorted(sheets, key=lambda sheet: sheet.visible != SheetVisibleEnum.Visible)]


def _sheet_name(workbook: CalamineWorkbook, options: ReadOptions) -> str:
    names, wanted = workbook.sheet_names, options.sheet
    if wanted is None:
        sheets = _worksheets(workbook) or names
        with_target = (name for name in sheets if _holds_target(workbook.get_sheet_by_name(name), options))
        return next(with_target, sheets[0]) if len(sheets) > 1 else sheets[0]
    if str(wanted) in names:
        return str(wanted)
    if isinstance(wanted, int) and 1 <= wanted <= len(names):
        return names[wanted - 1]
    raise unknown("sheet", wanted, names, fix=fact("reading.sheet_takes"))


def _holds_target(sheet: CalamineSheet, options: ReadOptions) -> bool:
    rows = _rows(sheet, options, HEAD_ROWS + (options.header or 0))
    try:
        header, start, _ = find_header(rows, options)
    except InputError:
        return False
    for name in options.targets & set(header.names):
        cells = [cell for row in rows[start:] if (cell := row[header.names.index(name)])]
        # A list of the columns names the target too, above words that never repeat.
        return len(set(cells)) < len(cells) or any(re.match(r"\W*\d", cell) for cell in cells)
    return False


def _fill_merged(rows: list[list[str]], ranges: list[Any], start: int) -> int:
    """Give each cell of a merged range below the header the value that Excel shows across it."""
    filled = 0
    for (top, left), (bottom, right) in ranges:
        # A range across most of the table is a heading or a note.
        if start <= top < len(rows) and left < len(rows[top]) and right - left < len(rows[top]) / 2 and rows[top][left]:
            for row in rows[top : bottom + 1]:
                row[left : right + 1] = [rows[top][left]] * len(row[left : right + 1])
            filled += 1
    return filled


def _as_text(cell: object, decimal: str | None) -> str:
    """Write a typed cell so that it reads back as itself beside the cells that were typed as text."""
    if isinstance(cell, float):
        text = str(int(cell)) if cell.is_integer() else repr(cell)
        # A fourth decimal keeps 1.234 from looking like a thousand.
        text += "0" * bool(re.fullmatch(r"-?\d+\.\d{3}", text))
        return text.replace(".", decimal or ".")
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(round(abs(cell.total_seconds()), 3), 60)
        return f"{'-' * (cell.days < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell)
