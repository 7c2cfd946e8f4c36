"""Keeping the cost of a workbook to its filled cells: calamine lays out the whole rectangle that a sheet spans."""

import io
import re
import zipfile
from collections.abc import Iterable
from pathlib import Path

from xlsxwriter.utility import xl_cell_to_rowcol, xl_col_to_name

from featrank.data.reading.archives import check_unpacked
from featrank.errors import InputError
from featrank.facts import fact

# A sheet is unpacked whole into memory, so it has a lower limit than a stream of text.
MAX_WORKBOOK_BYTES = 4_000_000_000
# At 32 bytes each, however few are filled.
MAX_SHEET_CELLS = 200_000_000
# No table has so many empty rows or columns above or within it, so closing wider gaps moves only stray cells.
_WIDEST_GAP = 100
_CORNER = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]+\d+)"')
_PLACE = re.compile(rb'(<(?:\w+:)?(?:c|row)\b[^<>]*? r=")([A-Z]*)(\d+)')


def compact_workbook(path: Path) -> bytes:
    """The file's content, with wide gaps closed in each sheet that spans more cells than it has bytes."""
    if not zipfile.is_zipfile(path):
        return path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        check_unpacked(sum(member.file_size for member in members), path.stat().st_size, path.name, MAX_WORKBOOK_BYTES)
        sparse = [each for each in members if "worksheets/" in each.filename and _span(archive, each) > each.file_size]
        if not sparse:
            return path.read_bytes()
        with zipfile.ZipFile(content := io.BytesIO(), "w") as copy:
            for member in members:
                part = archive.read(member)
                copy.writestr(member.filename, _without_gaps(part, path.name) if member in sparse else part)
    return content.getvalue()


def _span(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> int:
    with archive.open(member) as sheet:
        corner = _CORNER.search(sheet.read(4096))
    row, column = xl_cell_to_rowcol(corner[1].decode()) if corner else (0, 0)
    return int((row + 1) * (column + 1))


def _without_gaps(sheet: bytes, file: str) -> bytes:
    places = _PLACE.findall(sheet)
    numbers = {letters: xl_cell_to_rowcol(f"{letters.decode()}1")[1] for letters in {p[1] for p in places} - {b""}}
    rows, columns = _closed(int(place[2]) for place in places), _closed(numbers.values())
    if max(rows.values(), default=0) * max(columns.values(), default=0) > MAX_SHEET_CELLS:
        raise InputError(fact("reading.sheet_too_large", file=file, limit=MAX_SHEET_CELLS))
    names = {letters: xl_col_to_name(columns[number]).encode() for letters, number in numbers.items()}
    return _PLACE.sub(lambda place: b"%s%s%d" % (place[1], names.get(place[2], b""), rows[int(place[3])]), sheet)


def _closed(positions: Iterable[int]) -> dict[int, int]:
    moved, last = {0: 0}, 0
    for position in sorted(set(positions)):
        moved[position], last = moved[last] + min(position - last, _WIDEST_GAP), position
    return moved
