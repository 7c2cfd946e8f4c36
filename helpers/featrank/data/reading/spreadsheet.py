"""Reading a sheet of an Excel workbook."""

import datetime
import re
import zipfile
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from featrank.data.reading.archives import check_unpacked
from featrank.data.reading.header import HEAD_ROWS, find_header
from featrank.data.reading.raw import RawTable, gather, text_batches
from featrank.errors import InputError, unknown
from featrank.params.model import Params

# A sheet is unpacked whole into memory, so it has a lower limit than a stream of text.
MAX_WORKBOOK_BYTES = 4_000_000_000
# The reader lays out the whole rectangle that the cells span, at 32 bytes each, however few are filled.
MAX_SHEET_CELLS = 200_000_000


def read_spreadsheet(path: Path, params: Params) -> RawTable:
    if zipfile.is_zipfile(path):
        _check_size(path)
    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        sheet = workbook.get_sheet_by_name(_sheet_name(workbook.sheet_names, params.sheet))
        cells = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(f"{path.name} cannot be opened as a workbook: {error}. Save it again from Excel.") from None
    rows = [[_as_text(cell, params.decimal) for cell in row] for row in cells]
    header, start = find_header(rows[: HEAD_ROWS + (params.header or 0)], params)
    return gather(header, text_batches(rows[start:], header.names), params)


def _check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        check_unpacked(sum(member.file_size for member in members), path.stat().st_size, path.name, MAX_WORKBOOK_BYTES)
        for member in (member for member in members if "worksheets/" in member.filename):
            with archive.open(member) as sheet:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
            if corner:
                columns = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(corner[1])))
                if columns * int(corner[2]) > MAX_SHEET_CELLS:
                    raise InputError(
                        f"A sheet of {path.name} spans more than the limit of {MAX_SHEET_CELLS:,} cells. "
                        "Delete stray cells far from the table, or save it as CSV."
                    )


def _sheet_name(names: list[str], wanted: int | str | None) -> str:
    if str(wanted) in names:
        return str(wanted)
    if wanted is None or (isinstance(wanted, int) and 1 <= wanted <= len(names)):
        return names[(wanted or 1) - 1]
    raise unknown("sheet", wanted, names, fix="`sheet` takes a name, or a position from 1.")


def _as_text(cell: object, decimal: str | None) -> str:
    """Write a typed cell so that it reads back as itself beside the cells that were typed as text."""
    if isinstance(cell, float):
        text = str(int(cell)) if cell.is_integer() else repr(cell)
        # A fourth decimal keeps 1.234 from looking like a thousand.
        text += "0" * bool(re.fullmatch(r"-?\d+\.\d{3}", text))
        return text.replace(".", decimal or ".")
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell)
