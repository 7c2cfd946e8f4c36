"""Reading typed tables: DataFrames and Parquet files."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from featrank.data.reading.raw import CELLS_PER_BATCH, RawTable, gather, named
from featrank.errors import InputError
from featrank.params.model import Params


def as_arrow(frame: pd.DataFrame) -> pa.Table:
    """A DataFrame's columns, and its index where that has a name, with names as text."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"`data` must be a path or a pandas DataFrame, not a {type(frame).__name__}.")
    index = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [frame.index.get_level_values(name).to_series() for name in index]
    columns += [column for _, column in frame.items()]
    if not columns:
        raise InputError("The table is empty: the DataFrame has no columns.")
    return pa.table([_column(column) for column in columns], names=[_name(column.name) for column in columns])


def _name(label: object) -> str:
    return " ".join(str(part) for part in label if part != "") if isinstance(label, tuple) else str(label)


def _column(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    try:
        array = pa.array(column, from_pandas=True)
        if not isinstance(getattr(array.type, "value_type", array.type), pa.ExtensionType):
            return array
    except (pa.ArrowException, TypeError, OverflowError):
        pass
    # Mixed objects and intervals are read as their text would be.
    return pa.array(column.astype(object).map(str).where(column.notna(), None), pa.string(), from_pandas=True)


def read_frame(frame: pd.DataFrame, params: Params) -> RawTable:
    table = as_arrow(frame)
    header = named(table.column_names)
    return gather(header, [table.rename_columns(header.names)], params)


def read_parquet(path: Path, params: Params) -> RawTable:
    with pq.ParquetFile(path) as file:
        header = named(file.schema_arrow.names)
        batches = file.iter_batches(batch_size=max(1000, 10 * CELLS_PER_BATCH // max(1, len(header.names))))
        return gather(header, (pa.table(batch.columns, names=header.names) for batch in batches), params)
