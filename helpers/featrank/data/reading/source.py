"""Choosing the reader for a table."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import feather

from featrank.data.examples import built_in_table
from featrank.data.reading import archives, parts, statistical
from featrank.data.reading.delimited import open_delimited
from featrank.data.reading.frames import as_frame, open_frame
from featrank.data.reading.options import ReadOptions
from featrank.data.reading.parquet import open_parquet
from featrank.data.reading.raw import Source
from featrank.data.reading.records import open_records
from featrank.data.reading.spreadsheet import open_spreadsheet
from featrank.errors import InputError
from featrank.facts import fact
from featrank.params.model import is_built_in
from featrank.params.table_files import PARQUET_START, first_bytes, passed_over, table_files, table_root

_PARQUET = (".parquet", ".pq")
_FEATHER = (".feather", ".ftr", ".arrow", ".arrows", ".ipc")
_JSON = (".jsonl", ".ndjson", ".json")
_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_WORKBOOK_STARTS = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
_BINARY = (*_PARQUET, *_FEATHER, *_SPREADSHEETS, *statistical.READERS)
# No `encoding` makes text of these.
_UNREAD = {".pkl", ".pickle", ".joblib", ".rds", ".rda", ".rdata", ".h5", ".hdf5", ".npy", ".npz", ".mat", ".orc"}
_UNREAD |= {".avro", ".db", ".sqlite", ".duckdb", ".pdf", ".docx", ".numbers", ".bz2", ".xz", ".zst", ".7z", ".rar"}


@contextmanager
def opened(data: str | None, frame: pd.DataFrame | None, options: ReadOptions) -> Iterator[Source]:
    """`frame`, or else the table that `data` names. A file that fails while the block reads it is refused."""
    if frame is not None:
        yield open_frame(as_frame(frame))
    elif data is None:
        raise InputError(fact("reading.no_table"))
    elif is_built_in(data):
        yield open_frame(built_in_table(data))
    else:
        with refusing(data, options):
            yield _open_files(data, options)


@contextmanager
def refusing(data: str, options: ReadOptions) -> Iterator[None]:
    """Turn a failure to read a file into a message for the user."""
    try:
        yield
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, NotImplementedError, pa.ArrowException) as error:
        cause = str(getattr(error, "strerror", None) or error)
        raise InputError(fact("reading.unreadable", file=Path(data).name, cause=cause)) from None
    except UnicodeError:
        raise InputError(fact("reading.wrong_encoding", encoding=options.encoding)) from None


def _open_files(data: str, options: ReadOptions) -> Source:
    files = table_files(data)
    if files == [Path(data)]:
        return open_file(files[0], options)
    filled = [path for path in files if path.stat().st_size] or files
    source = parts.joined({path.relative_to(table_root(data)): open_file(path, options) for path in filled})
    others = passed_over(data, files)
    return replace(source, notes=source.notes + [fact("data.passed_over", files=others)] * bool(others))


def open_file(path: Path, options: ReadOptions) -> Source:
    """One file by itself, which may be a part of a folder's table."""
    size, suffix = path.stat().st_size, path.suffix.lower()
    if not size:
        raise InputError(fact("reading.empty_file", file=path.name))
    if suffix in _UNREAD:
        raise InputError(fact("reading.other_format", file=path.name))
    # A file's first bytes say more than its name: programs save text as .xls, and Parquet under any name.
    start = first_bytes(path)
    if suffix in _PARQUET or start.startswith(PARQUET_START):
        return open_parquet(path, options)
    if suffix in _FEATHER or start.startswith(b"ARROW1\0"):
        return open_frame(as_frame(_arrow_table(path)))
    is_workbook = start.startswith(_WORKBOOK_STARTS) and suffix != ".zip"
    if is_workbook or (suffix in _SPREADSHEETS and (suffix != ".xls" or b"<" in start)):
        return open_spreadsheet(path, options)
    if suffix in statistical.READERS:
        return statistical.open_statistical(path, options.encoding)
    name, size, open_bytes = archives.unpacked(path)
    if name != path.name and Path(name).suffix.lower() in (*_BINARY, *_UNREAD):
        raise InputError(fact("reading.packed_binary", file=path.name, member=name))
    if Path(name).suffix.lower() in _JSON:
        return open_records(open_bytes, path.name, options.encoding)
    return open_delimited(open_bytes, size, options)


def _arrow_table(path: Path) -> pa.Table:
    pa.array(pd.period_range("2000", periods=1).array)  # makes pandas tell Arrow of periods and intervals
    with path.open("rb") as file:
        is_stream = file.read(4) == b"\xff" * 4
    try:
        return pa.ipc.open_stream(pa.memory_map(str(path))).read_all() if is_stream else feather.read_table(path)
    except TypeError as error:  # a type of pandas' own that pandas cannot rebuild
        raise NotImplementedError(error) from None
