"""A table whose header is found and whose cells are not yet interpreted, gathered from batches of rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featrank.errors import InputError, unknown
from featrank.params.model import Params

# Seven times the width of a gene-expression table.
MAX_COLUMNS = 50_000
CELLS_PER_BATCH = 1_000_000


@dataclass(frozen=True)
class Header:
    names: list[str]  # distinct and never blank
    notes: dict[str, str]  # how a name came about, where it is not the file's own
    unnamed: frozenset[str]
    skipped: int = 0  # rows with content above it


@dataclass(frozen=True)
class RawTable:
    header: Header
    cells: pa.Table
    rows_in_source: int  # before `max_rows`
    separator: str | None = None


def named(cells: Sequence[object], skipped: int = 0) -> Header:
    """Make distinct names of a header's cells."""
    if len(cells) > MAX_COLUMNS:
        raise InputError(f"The table has {len(cells):,} columns, and the limit is {MAX_COLUMNS:,}. Keep fewer.")
    written = [str(cell).strip().lstrip("\ufeff") for cell in cells]
    reserved = set(written)
    names: dict[str, None] = {}
    repeats: dict[str, int] = {}
    notes, unnamed = {}, set()
    for position, cell in enumerate(written, 1):
        name = stem = cell or f"column_{position}"
        while name in names or (name != cell and name in reserved):
            repeats[stem] = repeats.get(stem, 1) + 1
            name = f"{stem} ({repeats[stem]})"
        names[name] = None
        if not cell:
            unnamed.add(name)
        elif name != cell:
            notes[name] = f"renamed, since “{cell}” is the name of an earlier column too"
    return Header(list(names), notes, frozenset(unnamed), skipped)


def text_batches(rows: Iterable[list[str]], names: list[str]) -> Iterator[pa.Table]:
    """Turn rows of text, each as wide as `names`, into Arrow tables."""
    rows = iter(rows)
    while batch := list(islice(rows, max(100, CELLS_PER_BATCH // len(names)))):
        yield pa.table([pa.array(column, pa.string()) for column in zip(*batch, strict=True)], names=names)


def gather(header: Header, batches: Iterable[pa.Table], params: Params, separator: str | None = None) -> RawTable:
    """Keep the rows that `where` asks for, and of those an even sample of at most `max_rows`, in order."""
    for name in params.where:
        if name not in header.names:
            raise unknown("column", name, header.names, key="where")
    random = np.random.default_rng(params.seed)
    kept: list[tuple[pa.Table, np.ndarray]] = []
    seen, cutoff = 0, 1.0
    for batch in batches:
        for name, value in params.where.items():
            batch = batch.filter(pc.equal(as_labels(batch[name]), value))
        seen += len(batch)
        # Each row draws a lot and the lowest lots stay, so the sample does not depend on the batches.
        kept.append(_below(batch, random.random(len(batch)), cutoff))
        if sum(len(lots) for _, lots in kept) > 1.25 * params.max_rows:
            cutoff = _thin(kept, params.max_rows)
    if not seen:
        raise InputError(
            f"No row has the values that `where` asks for: {params.where}. Check their spelling."
            if params.where and kept
            else "The table has a header and no rows. Check that it was saved whole."
        )
    if sum(len(lots) for _, lots in kept) > params.max_rows:
        _thin(kept, params.max_rows)
    return RawTable(header, pa.concat_tables([batch for batch, _ in kept]), seen, separator)


def _below(batch: pa.Table, lots: np.ndarray, cutoff: float) -> tuple[pa.Table, np.ndarray]:
    return (batch, lots) if cutoff == 1 else (batch.filter(lots < cutoff), lots[lots < cutoff])


def _thin(kept: list[tuple[pa.Table, np.ndarray]], rows: int) -> float:
    cutoff = float(np.partition(np.concatenate([lots for _, lots in kept]), rows)[rows])
    for position, (batch, lots) in enumerate(kept):
        kept[position] = _below(batch, lots, cutoff)
    return cutoff


def as_labels(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column as trimmed text, in which a missing value is blank."""
    try:
        text = pc.cast(column, pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # lists, structs and bytes
        text = pa.chunked_array([[None if cell is None else str(cell) for cell in column.to_pylist()]], pa.string())
    return pc.utf8_trim_whitespace(pc.fill_null(text, ""))
