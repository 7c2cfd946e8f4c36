"""The table as pandas gives it to the user: what a query, a mask, `by` and the user's own model see."""

import sys
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd
import pyarrow as pa

from featrank.data.dataset import Dataset
from featrank.data.dates import as_moments
from featrank.data.kinds import typed_columns
from featrank.data.reading.gathering import cells_at, gather
from featrank.data.reading.options import ReadOptions
from featrank.data.reading.raw import Source, as_text
from featrank.data.reading.source import opened
from featrank.data.reading.spellings import distinct_values
from featrank.data.rows import without_clutter
from featrank.errors import InputError, unknown
from featrank.facts import fact
from featrank.params.model import Params


def user_table(params: Params, frame: pd.DataFrame | None, data: Dataset, *, as_read: bool = False) -> pd.DataFrame:
    """The rows of `data` with every column, and with the labels, the types and the index that pandas gives them.

    With `as_read`, columns in which pandas sees text such as “$1,200” hold the numbers or dates that featrank reads.
    """
    options = ReadOptions.of(params)
    with opened(params.data, frame, options) as source:
        table = _rows_of(data, source, source.header.names)
        if as_read:
            assert data.rows is not None
            texts = [name for name, dtype in table.dtypes.items() if pd.api.types.is_string_dtype(dtype)]
            cells = cells_at(source, data.rows)
            for name, column in typed_columns(cells, options, source.separator).items():
                if name in texts and not column.levels and not column.doubt:
                    table[name] = as_moments(column.values) if column.kind == "date" else column.values
    return table.set_axis(pd.Index([source.header.labels[name] for name in table], tupleize_cols=False), axis=1)


def with_inputs(params: Params, frame: pd.DataFrame | None, data: Dataset) -> Dataset:
    """`data` with its features as the user's model knows them. No cache holds these, since none keeps every type."""
    with opened(params.data, frame, ReadOptions.of(params)) as source:
        return replace(data, inputs=_rows_of(data, source, data.names))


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
                cells = without_clutter(batch)[0].select(names)
                yield cells.filter(
                    ~pa.table(list(map(as_text, cells.columns)), names).to_pandas().duplicated().to_numpy()
                )

        found = gather(replace(source, batches=distinct_rows), Params(where=params.where, max_rows=sys.maxsize))
        return distinct_values(found.cells[name], source)


def _rows_of(data: Dataset, source: Source, names: list[str]) -> pd.DataFrame:
    table = source.frame(names)
    if len(table) != data.reading.rows_in_source:
        raise InputError(fact("reading.rows_differ", theirs=len(table), ours=data.reading.rows_in_source))
    return table.take(data.rows)
