"""The table as pandas gives it to the user: what a query, a mask, `by` and the user's own model see."""

import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from featrank.data.dataset import Dataset
from featrank.data.dates import as_moments
from featrank.data.kinds import typed_columns
from featrank.data.reading.gathering import cells_at, gather
from featrank.data.reading.options import ReadOptions
from featrank.data.reading.raw import Source, as_text, is_text
from featrank.data.reading.source import opened
from featrank.data.reading.spellings import distinct_values
from featrank.data.rows import without_clutter
from featrank.errors import InputError, unknown
from featrank.facts import fact
from featrank.params.model import Params

# A column with more values than this is no category to a model.
_MOST_LEVELS = 10_000


def user_table(params: Params, frame: pd.DataFrame | None, data: Dataset, *, as_read: bool = False) -> pd.DataFrame:
    """The rows of `data` with every column, and with the labels, the types and the index that pandas gives them.

    With `as_read`, columns in which pandas sees text such as “$1,200” hold the numbers or dates that featrank reads,
    and labelled columns their codes.
    """
    options = ReadOptions.of(params)
    with opened(params.data, frame, options) as source:
        table = _rows_of(data, source, source.header.names)
        if as_read:
            assert data.rows is not None
            texts = [name for name, dtype in table.dtypes.items() if pd.api.types.is_string_dtype(dtype)]
            cells = cells_at(source, data.rows)
            for name, column in typed_columns(cells, options, source).items():
                if name in source.value_labels:
                    table[name] = cells[name].to_numpy()
                elif name in texts and not column.levels and not column.doubt:
                    table[name] = as_moments(column.values) if column.kind == "date" else column.values
    return table.set_axis(pd.Index([source.header.labels[name] for name in table], tupleize_cols=False), axis=1)


def with_inputs(params: Params, frame: pd.DataFrame | None, data: Dataset) -> Dataset:
    """`data` with its features as the user's model knows them. No cache holds these, since none keeps every type."""
    with opened(params.data, frame, ReadOptions.of(params)) as source:
        return replace(data, inputs=_rows_of(data, source, data.names))


def stacked_inputs(tables: list[pd.DataFrame]) -> pd.DataFrame | None:
    """Several tables' inputs as one. A category stays one, with the first table's levels in their places."""
    if not tables:
        return None
    stacked = pd.concat([each.set_axis(tables[0].columns, axis=1) for each in tables], ignore_index=True)
    for place, dtype in enumerate(tables[0].dtypes):
        if isinstance(dtype, pd.CategoricalDtype) and (column := stacked.iloc[:, place]).dtype != dtype:
            levels = dtype.categories.append(pd.Index(column.dropna().unique())).unique()
            stacked.isetitem(place, pd.Categorical(column, levels, dtype.ordered))
    return stacked


def as_written(params: Params, data: Dataset) -> pd.DataFrame:
    """The features that may be levels and that pandas changes, as the file has them: text such as 01, or codes."""
    assert data.inputs is not None and data.rows is not None
    if not (
        names := [name for name, column in data.inputs.items() if _may_be_levels(column.iloc[: 10 * _MOST_LEVELS])]
    ):
        return data.inputs[[]]
    options = ReadOptions.of(params)
    with opened(params.data, None, replace(options, spelled=options.spelled | set(names))) as source:
        needed = list({*names, *map(str.strip, params.where), data.target.name})
        chosen = replace(source, batches=lambda: (batch.select(needed) for batch in source.batches()))
        cells, columns = cells_at(chosen, data.rows), {}
    for name in names:
        if name in source.value_labels:
            columns[name] = cells[name].to_numpy()
        elif is_text(cells[name].type):
            texts = as_text(cells[name]).to_pandas().replace("", None)
            if texts.count() != data.inputs[name].count() or data.inputs[name].dtype.kind != "O":
                columns[name] = texts.to_numpy(object, na_value=np.nan)
    return pd.DataFrame(columns, data.inputs.index)


def _may_be_levels(column: pd.Series) -> bool:
    """Floats that seldom repeat are measurements."""
    distinct = (column.map(str) if column.dtype == object else column).nunique()
    return bool(distinct <= (min(_MOST_LEVELS, len(column) / 2) if column.dtype.kind == "f" else _MOST_LEVELS))


def padded_levels(frame: pd.DataFrame | None, name: str) -> dict[str, str]:
    """Each level of a column → its commonest spelling in the DataFrame, with any spaces around it."""
    if frame is None or not isinstance(column := frame.get(name), pd.Series) or column.dtype.kind != "O":
        return {}
    return {text.strip(): text for text in column.astype(str).value_counts().index[::-1]}


def by_values(params: Params, column: str) -> list[str]:
    """Each value of a column, as `where` takes it. Rows without one get a blank, so that none is lost."""
    name = column.strip()
    with opened(params.data, None, ReadOptions.of(params)) as source:
        if name not in source.header.names:
            raise unknown("column", column, source.header.names, key="by")
        names = list({name, *(other.strip() for other in params.where)} & set(source.header.names))

        def distinct_rows() -> Iterator[pa.Table]:
            """Of all rows, since a sample may lack a rare value."""
            for batch in source.batches():
                cells = without_clutter(batch, is_whole=False)[0].select(names)
                yield cells.filter(
                    ~pa.table(list(map(as_text, cells.columns)), names).to_pandas().duplicated().to_numpy()
                )

        found = gather(replace(source, batches=distinct_rows), Params(where=params.where, max_rows=sys.maxsize))
        return [source.words_for(name).get(value, value) for value in distinct_values(found.cells[name], source)]


def _rows_of(data: Dataset, source: Source, names: list[str]) -> pd.DataFrame:
    table = source.frame(names)
    if len(table) != data.reading.rows_in_source:
        raise InputError(fact("reading.rows_differ", theirs=len(table), ours=data.reading.rows_in_source))
    return table.take(data.rows)
