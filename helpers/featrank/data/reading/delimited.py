"""Reading CSV and TSV: Arrow's parser where the file is regular, Python's where it is not."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import IO

import pyarrow as pa
import pyarrow.csv as arrow_csv

from featrank.data.missing import MISSING_WORDS, is_missing
from featrank.data.reading.header import HEAD_ROWS, find_header
from featrank.data.reading.raw import Header, RawTable, gather, text_batches
from featrank.errors import InputError
from featrank.params.model import Params

SEPARATORS = (",", ";", "\t", "|")
# Below this size Python's parser, which forgives more and names lines, is quick enough.
SMALL_FILE_BYTES = 500_000
# A line of the widest table allowed is shorter than this.
MAX_LINE_CHARACTERS = 5_000_000
_HEAD_CHARACTERS = 4_000_000
_BLOCK_BYTES = 16 << 20
# Longer integers are ids, which a float would round.
_PLAIN_NUMBER = re.compile(r"-?\d{1,15}(\.\d*)?([eE][-+]?\d+)?")
_COMMA_NUMBER = re.compile(r"[^\d]{0,3}[\d.]+,\d[\d.,]*[^\d]{0,4}")
_SURE_POINT = re.compile(r"-?(\d+\.(\d{1,2}|\d{4,})|0\.\d+)([eE][-+]?\d+)?")

csv.field_size_limit(MAX_LINE_CHARACTERS)

Opener = Callable[[], IO[bytes]]


def read_delimited(open_bytes: Opener, size: int, params: Params) -> RawTable:
    """Read a text table. `size` is its unpacked length in bytes."""
    try:
        return _read(open_bytes, size, params)
    except UnicodeError:
        raise _wrong_encoding(params) from None


def _wrong_encoding(params: Params) -> InputError:
    return InputError(
        f"The table is not {params.encoding} text. Set `encoding` to the one that it was saved in: likely "
        "gb18030 (Chinese), big5, shift_jis, cp949, cp1252 (Western) or utf-16 (Excel's “Unicode text”)."
    )


def _read(open_bytes: Opener, size: int, params: Params) -> RawTable:
    lines = _first_lines(open_bytes, params)
    separator = params.separator or _find_separator(lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    head, line_after = [], [0]
    for row in reader:
        head.append(row)
        line_after.append(reader.line_num)
    header, start = find_header(head, params)
    spaced_quotes = any(f'{separator} "' in line for line in lines)
    if size > SMALL_FILE_BYTES and not spaced_quotes and separator.isascii():
        numeric = _plainly_numeric(header, head[start:], separator, params)
        # Each line of the head shows how short a row is, and so how many rows the file can hold.
        shortest = min((len(line) for line in lines[line_after[start] :] if line.strip()), default=1)
        fits = size / shortest <= params.max_rows
        for _ in range(4):
            try:
                batches = _arrow_batches(open_bytes, header, line_after[start], separator, numeric, fits, params)
                return gather(header, batches, params, separator)
            except pa.ArrowInvalid as error:
                # A word in a number column: read that column as text. Anything else is for Python to judge.
                column = re.search(r"column #(\d+).*conversion error to double", str(error))
                if not column:
                    break
                numeric.discard(header.names[int(column[1])])
    rows = _python_rows(open_bytes, len(header.names), start, separator, params)
    return gather(header, text_batches(rows, header.names), params, separator)


def _lines(open_bytes: Opener, params: Params) -> Iterator[str]:
    with io.TextIOWrapper(open_bytes(), encoding=params.encoding, newline="") as text:
        line = text.readline(MAX_LINE_CHARACTERS).removeprefix("\ufeff")
        while line:
            if len(line) >= MAX_LINE_CHARACTERS - 1:
                raise InputError(f"A line of the table is past the limit of {MAX_LINE_CHARACTERS:,} characters.")
            yield line
            line = text.readline(MAX_LINE_CHARACTERS)


def _first_lines(open_bytes: Opener, params: Params) -> list[str]:
    lines, characters = [], 0
    for line in islice(_lines(open_bytes, params), HEAD_ROWS + (params.header or 0)):
        if "\0" in line:
            raise _wrong_encoding(params)
        lines.append(line)
        characters += len(line)
        if characters > _HEAD_CHARACTERS and len(lines) > 3:
            break
    return lines


def _find_separator(lines: list[str]) -> str:
    """The separator that cuts the most lines into the same number of fields."""
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        return declared[1]

    def regularity(separator: str) -> tuple[int, bool, int]:
        rows = csv.reader(lines[:60], delimiter=separator, skipinitialspace=True)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        width, count = widths.most_common(1)[0] if widths else (0, 0)
        # Decimal commas cut every row evenly too, but semicolons and tabs are seldom there by chance.
        return count, count > 0 and separator != ",", width

    return max(SEPARATORS, key=regularity)


def _plainly_numeric(header: Header, rows: list[list[str]], separator: str, params: Params) -> set[str]:
    """The columns that Arrow may parse as floats, which takes a fraction of the memory of text."""
    if params.decimal == ",":
        return set()
    columns = zip(*(row for row in rows if len(row) == len(header.names)), strict=True)
    cells = {
        name: [cell.strip() for cell in column if not is_missing(cell)]
        for name, column in zip(header.names, columns, strict=False)
    }
    numeric = {name for name in cells if cells[name] and all(map(_PLAIN_NUMBER.fullmatch, cells[name]))}
    if separator == ";" or any(
        _COMMA_NUMBER.fullmatch(cell) for name in cells.keys() - numeric for cell in cells[name]
    ):
        # Here 1.234 may be a thousand and more, which only the text of the whole column can tell.
        numeric = {name for name in numeric if any(map(_SURE_POINT.fullmatch, cells[name]))}
    return numeric - {*params.where, params.by, params.group}


def _arrow_batches(
    open_bytes: Opener, header: Header, skip: int, separator: str, numeric: set[str], fits: bool, params: Params
) -> Iterator[pa.Table]:
    options = {
        "read_options": arrow_csv.ReadOptions(
            column_names=header.names, skip_rows=skip, encoding=params.encoding, block_size=_BLOCK_BYTES
        ),
        "parse_options": arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True),
        "convert_options": arrow_csv.ConvertOptions(
            column_types={name: pa.float64() if name in numeric else pa.string() for name in header.names},
            null_values=sorted({spell(word) for word in MISSING_WORDS for spell in (str, str.upper)} | {" "}),
        ),
    }
    with open_bytes() as stream:
        # Reading at once uses every core; streaming bounds the memory.
        batches = [arrow_csv.read_csv(stream, **options)] if fits else arrow_csv.open_csv(stream, **options)
        last = None
        for last in batches:
            yield pa.table(last)
    with suppress(IndexError, TypeError):
        if last is not None and re.search(r"[\r\n]", last.column(last.num_columns - 1)[-1].as_py()):
            raise pa.ArrowInvalid("a quote that is never closed may have swallowed the last rows")


def _python_rows(open_bytes: Opener, width: int, skip: int, separator: str, params: Params) -> Iterator[list[str]]:
    ended = False

    def lines() -> Iterator[str]:
        nonlocal ended
        yield from _lines(open_bytes, params)
        ended = True

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for position, row in enumerate(reader):
            if ended:  # the reader ran out of lines in the middle of this row
                raise csv.Error
            if position >= skip and row:
                if len(row) > width and any(cell.strip() for cell in row[width:]):
                    raise InputError(
                        f"Line {line} has {len(row)} fields, and the header has {width}. Put quotes around "
                        "values that hold the separator, or set `separator` or `header`."
                    )
                yield row if len(row) == width else (row + [""] * width)[:width]
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(f"Line {line} opens a quote that is never closed. Close it, or remove it.") from None
