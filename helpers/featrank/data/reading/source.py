"""Choosing the reader for a table."""

import gzip
import zipfile
import zlib
from pathlib import Path

import pandas as pd
import pyarrow as pa

from featrank.data.examples import built_in_table
from featrank.data.reading import archives
from featrank.data.reading.delimited import read_delimited
from featrank.data.reading.frames import read_frame, read_parquet
from featrank.data.reading.raw import RawTable
from featrank.data.reading.spreadsheet import read_spreadsheet
from featrank.errors import InputError
from featrank.params.model import Params, is_built_in

_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")


def read_table(params: Params, frame: pd.DataFrame | None = None) -> RawTable:
    """Read `frame`, or else the table that `data` names."""
    if frame is not None:
        return read_frame(frame, params)
    if params.data is None:
        raise InputError("No table was given. Set `data` to its path.")
    if is_built_in(params.data):
        return read_frame(built_in_table(params.data), params)
    path = Path(params.data)
    try:
        return _read_file(path, params)
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, NotImplementedError, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path.name}: {cause}. Check that the file is there and whole.") from None


def _read_file(path: Path, params: Params) -> RawTable:
    size, suffix = path.stat().st_size, path.suffix.lower()
    if not size:
        raise InputError(f"{path.name} is empty. Check that it was saved whole.")
    if suffix in (".parquet", ".pq"):
        return read_parquet(path, params)
    if suffix in _SPREADSHEETS:
        return read_spreadsheet(path, params)
    if suffix == ".gz":
        return read_delimited(lambda: gzip.open(path), archives.gzip_size(path), params)  # type: ignore[arg-type,return-value]
    if suffix == ".zip":
        member = archives.zipped_table(path)
        if Path(member.filename).suffix.lower() in (".parquet", *_SPREADSHEETS):
            raise InputError(f"{path.name} holds {member.filename}, and only text tables are read zipped. Unpack it.")
        return read_delimited(lambda: archives.open_zipped(path, member), member.file_size, params)
    return read_delimited(lambda: path.open("rb"), size, params)
