"""Tables in memory: reading one, and putting one into a file that keeps its types."""

import io
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import feather

from featrank.data.reading.raw import Source, check_width, named
from featrank.errors import InputError
from featrank.facts import fact

_NOT_FOR_ARROW = (pa.ArrowException, TypeError, OverflowError)


def as_frame(table: Any) -> pd.DataFrame:
    """A pandas, Polars or Arrow table as a DataFrame."""
    frame = table.collect() if hasattr(table, "collect_schema") and hasattr(table, "sink_parquet") else table
    if not isinstance(frame, pd.DataFrame | pd.Series):
        check_width(len(getattr(frame, "columns", ())))
        if hasattr(frame, "__arrow_c_stream__") and not hasattr(frame, "dtype"):
            frame = _with_all_digits(frame.to_arrow() if hasattr(frame, "to_arrow") else pa.table(frame))
        elif hasattr(frame, "to_pandas"):
            frame = frame.to_pandas()
    if not isinstance(frame, pd.DataFrame):
        raise InputError(fact("reading.not_a_table", type=type(table).__name__))
    check_width(frame.shape[1])
    return frame


def _with_all_digits(table: pa.Table) -> pd.DataFrame:
    """pandas makes floats of whole numbers beside a gap. Those that a float would round stay integers."""
    frame = table.to_pandas()
    for name, column in zip(table.column_names, table.columns, strict=True):
        has_gap = pa.types.is_integer(column.type) and column.null_count and name in frame
        if has_gap and any(abs(end or 0) > 2**53 for end in pc.min_max(column).as_py().values()):
            frame[name] = pd.array(column.to_pylist())
    return frame


def _with_distinct_levels(frame: pd.DataFrame) -> pd.DataFrame:
    """`groupby(level=...).apply` repeats a level of the index. Only the first keeps its name."""
    names = list(frame.index.names)
    distinct = [None if name in names[:place] else name for place, name in enumerate(names)]
    return frame if distinct == names else frame.rename_axis(index=distinct)


def open_frame(frame: pd.DataFrame) -> Source:
    """A DataFrame's columns, after the levels of its index that have a name."""
    frame = _with_distinct_levels(frame)
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    header = named([*levels, *frame.columns])
    if not header.names:
        raise InputError(fact("reading.no_columns"))
    places = {name: place - len(levels) for place, name in enumerate(header.names)}

    def column(name: str) -> pd.Series:
        if places[name] >= 0:
            return frame.iloc[:, places[name]]
        return frame.index.get_level_values(levels[places[name]]).to_series(index=frame.index)

    def columns(names: list[str]) -> pd.DataFrame:
        rows = pd.RangeIndex(len(frame))
        return pd.DataFrame({name: column(name).reset_index(drop=True) for name in names}, rows).set_axis(frame.index)

    return Source(header, lambda: [pa.table({name: as_cells(column(name)) for name in places})], columns)


def as_cells(column: pd.Series) -> pa.Array:
    """A column in one of Arrow's own types."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    column = _storable(column)
    array = pa.array(column, from_pandas=True)
    if isinstance(getattr(array.type, "value_type", array.type), pa.ExtensionType):  # intervals
        array = pa.array(_as_text(column), pa.string(), from_pandas=True)
    return array


def _storable(column: pd.Series) -> pd.Series:
    """The column itself if Arrow can hold it. Mixed objects become their text."""
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if column.dtype.kind in "biufmM":
        return column
    # Arrow writes categories of intervals, as from `pd.cut`, or of periods, and cannot read them back.
    if isinstance(column.dtype, pd.CategoricalDtype):
        if isinstance(column.cat.categories, pd.PeriodIndex):
            return column.cat.rename_categories(str)
        if isinstance(column.cat.categories, pd.IntervalIndex):
            return column.astype(object).infer_objects()
    try:
        pa.array(column, from_pandas=True)
    except _NOT_FOR_ARROW:
        return _as_text(column)
    return column


def _as_text(column: pd.Series) -> pd.Series:
    return column.astype(object).map(str).where(column.notna(), None)


def as_file(frame: pd.DataFrame) -> tuple[bytes, str]:
    """The content and the suffix of a file for a DataFrame. Parquet would lose its integer categories."""
    plain = frame.columns.is_unique and all(isinstance(label, str) for label in frame.columns)
    labels = list(frame.columns) if plain else named(list(frame.columns)).names
    columns = [_storable(column.reset_index(drop=True)) for _, column in frame.items()]
    index = _with_distinct_levels(frame).index
    if not isinstance(index, pd.RangeIndex):
        levels = [_storable(pd.Series(index.get_level_values(level))) for level in range(index.nlevels)]
        index = pd.MultiIndex.from_arrays(levels, names=index.names) if len(levels) > 1 else pd.Index(levels[0])
    stored = pd.DataFrame(dict(zip(labels, columns, strict=True)), index=range(len(frame)), copy=False)
    feather.write_feather(stored.set_axis(index), content := io.BytesIO())
    return content.getvalue(), ".feather"
