"""Reading a Parquet file in batches, with what pandas' metadata says of its columns and its index."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from featrank.data.reading.frames import as_cells
from featrank.data.reading.options import ReadOptions
from featrank.data.reading.raw import CELLS_PER_BATCH, Source, as_text, named

# What pandas and Dask call an index that has no name.
_UNNAMED_INDEX = re.compile(r"__\w*index\w*__")
# Spark and Hive write timestamps as INT96, which in nanoseconds would end in the year 2262.
_open = partial(pq.ParquetFile, coerce_int96_timestamp_unit="us")


def open_parquet(path: Path, options: ReadOptions) -> Source:
    pa.array(pd.period_range("2000", periods=1).array)  # makes pandas tell Arrow of periods and intervals
    with _open(path) as file:
        schema, rows = file.schema_arrow, file.metadata.num_rows
    described = schema.pandas_metadata or {}
    indexes = described.get("index_columns", [])
    categories = {c.get("field_name") for c in described.get("columns", []) if c["pandas_type"] == "categorical"}
    # An index that counts is not stored, only described.
    counts = {
        index["name"]: count
        for index in indexes
        if isinstance(index, dict) and index["name"] not in (None, *schema.names)
        if len(count := range(index["start"], index["stop"], index["step"])) == rows
    }
    asked = options.quantities | options.spelled
    hidden = {name for name in schema.names if name in indexes and _UNNAMED_INDEX.fullmatch(name)} - asked
    kept = {place: name for place, name in enumerate(schema.names) if name not in hidden}
    header = named([*kept.values(), *counts])
    fields = dict(zip(header.names, [*kept.values(), *counts], strict=True))

    def batches() -> Iterator[pa.Table]:
        start = 0
        with _open(path) as file:
            for batch in file.iter_batches(batch_size=max(1000, 10 * CELLS_PER_BATCH // max(1, len(fields)))):
                columns = [_cells(batch.column(j), name in categories) for j, name in kept.items()]
                columns += [pa.array(count[start : start + len(batch)]) for count in counts.values()]
                start += len(batch)
                yield pa.table(columns, names=header.names)

    def frame(names: list[str]) -> pd.DataFrame:
        stored = [name for name in names if fields[name] not in (*indexes, *counts)]
        with _open(path) as file:
            table = file.read([fields[name] for name in stored], use_pandas_metadata=True).to_pandas()
        places = {index["name"] if isinstance(index, dict) else index: place for place, index in enumerate(indexes)}
        levels = {name: table.index.get_level_values(places[fields[name]]) for name in names if name not in stored}
        return table.set_axis(stored, axis=1).assign(**levels)[names]

    return Source(header, batches, frame)


def _cells(column: pa.Array, is_category: bool) -> pa.Array:
    if isinstance(column.type, pa.ExtensionType):
        column = as_cells(column.to_pandas())
    elif pa.types.is_string_view(column.type) or pa.types.is_binary_view(column.type):  # which Arrow cannot filter
        column = pa.array(column.to_pylist())
    elif pa.types.is_nested(column.type):
        column = as_text(pa.chunked_array([column])).combine_chunks()
    # Parquet itself keeps only categories of text.
    return column.dictionary_encode() if is_category else column
