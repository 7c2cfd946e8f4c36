"""Reading CSV and TSV: Arrow's parser where the file is regular, Python's where it is not."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from featrank.data.missing import MISSING_WORDS
from featrank.data.reading.archives import Opener
from featrank.data.reading.header import HEAD_ROWS, find_header
from featrank.data.reading.options import ReadOptions
from featrank.data.reading.raw import Source, text_batches
from featrank.data.reading.sniffing import find_separator, plainly_numeric
from featrank.errors import InputError
from featrank.facts import fact

# Below this size Python's parser, which forgives more and names lines, is quick enough.
SMALL_FILE_BYTES = 500_000
# A line of the widest table allowed is shorter than this.
MAX_LINE_CHARACTERS = 5_000_000
_HEAD_CHARACTERS = 4_000_000
# A block that fits the processor's cache parses faster, but it should hold many rows, since each column pays for it.
_LEAST_BLOCK_BYTES, _MOST_BLOCK_BYTES, _ROWS_PER_BLOCK = 4 << 20, 16 << 20, 4000
_NULLS = sorted({spell(word) for word in MISSING_WORDS for spell in (str, str.upper)} | {" "})

csv.field_size_limit(MAX_LINE_CHARACTERS)


def open_delimited(open_bytes: Opener, size: int, options: ReadOptions) -> Source:
    """Open a text table. `size` is its unpacked length in bytes."""
    text = _Text(open_bytes, size, options)
    return Source(text.header, text.batches, text.frame, text.notes, typed=False, separator=text.separator)


class _Text:
    def __init__(self, open_bytes: Opener, size: int, options: ReadOptions) -> None:
        self._open, self._size, self._options = open_bytes, size, options
        self._head_lines = self._first_lines()
        self.separator = options.separator or find_separator(self._head_lines)
        self._spaced_head = self._spaces_quotes(self._head_lines)
        reader = csv.reader(self._head_lines, delimiter=self.separator, skipinitialspace=self._spaced_head)
        head, line_after = [], [0]
        for row in reader:
            head.append(row)
            line_after.append(reader.line_num)
        self.header, start, self.notes = find_header(head, options)
        self._skip = line_after[start]
        self._numeric = plainly_numeric(self.header.names, head[start:], self.separator, options)

    def batches(self) -> Iterator[pa.Table]:
        given = 0
        for attempt in self._arrow_attempts():
            with suppress(pa.ArrowInvalid):
                seen = 0
                for batch in attempt:
                    seen += len(batch)
                    if seen > given:  # an earlier attempt may have got this far
                        yield batch.slice(len(batch) - (seen - given))
                        given = seen
                return
        yield from text_batches(islice(self._python_rows(), given, None), self.header.names)

    def frame(self, names: list[str]) -> pd.DataFrame:
        options = self._options
        with self._stream() as text:
            for _ in range(self._skip):
                text.readline()
            if not self._skip and text.read(1) != "\ufeff":
                text.seek(0)
            return pd.read_csv(
                text,
                sep=self.separator,
                names=self.header.names,
                usecols=names,
                index_col=False,
                skipinitialspace=self._spaced,
                decimal=options.decimal or ".",
                na_values={name: options.missing_in(name) for name in names},
                engine="c" if self.separator.isascii() else "python",
                **{"low_memory": False} if self.separator.isascii() else {},
            )[names]

    def _stream(self, newline: str | None = None) -> io.TextIOWrapper:
        return io.TextIOWrapper(self._open(), encoding=self._options.encoding, newline=newline)

    def _lines(self) -> Iterator[str]:
        with self._stream(newline="") as text:
            line = text.readline(MAX_LINE_CHARACTERS).removeprefix("\ufeff")
            while line:
                if len(line) >= MAX_LINE_CHARACTERS - 1:
                    raise InputError(fact("reading.line_too_long", limit=MAX_LINE_CHARACTERS))
                yield line
                line = text.readline(MAX_LINE_CHARACTERS)

    def _first_lines(self) -> list[str]:
        lines: list[str] = []
        characters = 0
        for line in islice(self._lines(), HEAD_ROWS + (self._options.header or 0)):
            # UTF-16 has these in every line. Further down they are padding, which some databases export.
            if "\0" in line and not lines:
                raise UnicodeError
            lines.append(line)
            characters += len(line)
            if characters > _HEAD_CHARACTERS and len(lines) > 3:
                break
        return lines

    def _spaces_quotes(self, lines: Iterable[str]) -> bool:
        """Whether spaces come before quotes. Only then are they layout, and not part of a value."""
        spaced = re.compile(rf'{re.escape(self.separator)} +"(?!"[^{re.escape(self.separator)}\s])')
        return self.separator == " " or any(' "' in line and spaced.search(line) for line in lines)

    @cached_property
    def _spaced(self) -> bool:
        return self._spaces_quotes(self._lines())

    def _arrow_attempts(self) -> Iterator[Iterator[pa.Table]]:
        """With the columns that begin as numbers, then with those that stay so. The rest is for Python to judge."""
        if self._size <= SMALL_FILE_BYTES or self._spaced_head or not self.separator.isascii():
            return
        # Each line of the head shows how short a row is, and so how many rows the file can hold.
        shortest = min((len(line) for line in self._head_lines[self._skip :] if line.strip()), default=1)
        fits = self._size / shortest <= self._options.max_rows
        block = min(max(_ROWS_PER_BLOCK * max(map(len, self._head_lines)), _LEAST_BLOCK_BYTES), _MOST_BLOCK_BYTES)
        yield self._arrow_batches(self._numeric, block, at_once=fits)
        # The cause may be a later line that is longer than a block.
        with suppress(pa.ArrowInvalid):
            for batch in self._arrow_batches(set(), _MOST_BLOCK_BYTES, at_once=False):
                self._numeric = {name for name in self._numeric if _are_floats(batch[name])}
            yield self._arrow_batches(self._numeric, _MOST_BLOCK_BYTES, at_once=fits)

    def _arrow_batches(self, numeric: set[str], block: int, at_once: bool) -> Iterator[pa.Table]:
        names = self.header.names
        settings = {
            "read_options": arrow_csv.ReadOptions(
                column_names=names, skip_rows=self._skip, encoding=self._options.encoding, block_size=block
            ),
            "parse_options": arrow_csv.ParseOptions(delimiter=self.separator, newlines_in_values=True),
            "convert_options": arrow_csv.ConvertOptions(
                column_types={name: pa.float64() if name in numeric else pa.string() for name in names},
                null_values=_NULLS,
            ),
        }
        with self._open() as stream:
            # Reading at once uses every core; streaming bounds the memory.
            batches = [arrow_csv.read_csv(stream, **settings)] if at_once else arrow_csv.open_csv(stream, **settings)
            last = None
            for last in batches:
                yield pa.table(last)
        with suppress(IndexError, TypeError):
            if last is not None and re.search(r"[\r\n]", last.column(last.num_columns - 1)[-1].as_py()):
                raise pa.ArrowInvalid("a quote that is never closed may have swallowed the last rows")

    def _python_rows(self) -> Iterator[list[str]]:
        width, ended, last = len(self.header.names), False, ""

        def lines() -> Iterator[str]:
            nonlocal ended, last
            for text in islice(self._lines(), self._skip, None):
                yield (last := text)
            ended = True

        reader = csv.reader(lines(), delimiter=self.separator, skipinitialspace=self._spaced)
        line = self._skip + 1
        try:
            for row in reader:
                if ended:  # the reader ran out of lines in the middle of this row
                    raise csv.Error
                if len(row) > width and any(cell.strip() for cell in row[width:]):
                    raise InputError(fact("reading.too_many_fields", line=line, fields=len(row), width=width))
                if len(row) > 1 or last.strip(" \t\r\n"):  # a blank line is no row, as in pandas
                    yield row if len(row) == width else (row + [""] * width)[:width]
                line = self._skip + reader.line_num + 1
        except csv.Error:
            raise InputError(fact("reading.open_quote", line=line)) from None


def _are_floats(column: pa.ChunkedArray) -> bool:
    try:
        pc.cast(pc.utf8_trim(column.filter(pc.invert(pc.is_in(column, pa.array(_NULLS)))), " \t"), pa.float64())
    except pa.ArrowInvalid:
        return False
    return True
