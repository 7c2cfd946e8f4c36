"""Gathering a source's batches into one table: the rows that `where` asks for, and a sample of too many."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featrank.data.reading.raw import Source, as_text
from featrank.data.reading.spellings import spellings_of
from featrank.errors import InputError
from featrank.facts import fact


@dataclass(frozen=True)
class RawTable:
    cells: pa.Table
    positions: np.ndarray  # of its rows among the source's
    rows_matching: int  # before the sample
    rows_in_source: int


@dataclass(frozen=True)
class _Part:
    cells: pa.Table
    positions: np.ndarray
    lots: np.ndarray

    def below(self, cutoff: float) -> "_Part":
        kept = self.lots < cutoff
        return self if kept.all() else _Part(self.cells.filter(kept), self.positions[kept], self.lots[kept])


def asked_batches(source: Source, where: Mapping[str, str]) -> Iterator[tuple[pa.Table, np.ndarray, int]]:
    """Of each batch, the rows that `where` asks for, their positions, and how many rows have been read so far."""
    wanted, seen = spellings_of(where, source), 0
    for batch in source.batches():
        positions = np.arange(seen, seen := seen + len(batch))
        for name, spellings in wanted.items():
            asked = pc.is_in(as_text(batch[name]), pa.array(spellings, pa.string())).to_numpy()
            batch, positions = batch.filter(asked), positions[asked]
        yield batch, positions, seen


def gather(source: Source, where: Mapping[str, str], max_rows: int, seed: int) -> RawTable:
    """Keep the rows that `where` asks for, and of those an even sample of at most `max_rows`, in order."""
    random = np.random.default_rng(seed)
    parts: list[_Part] = []
    seen, matching, cutoff = 0, 0, 1.0
    for batch, positions, seen in asked_batches(source, where):  # noqa: B007
        matching += len(batch)
        # Each row draws a lot and the lowest lots stay, so the sample does not depend on the batches.
        parts.append(_Part(batch, positions, random.random(len(batch))).below(cutoff))
        if sum(len(part.lots) for part in parts) > 1.25 * max_rows:
            cutoff = _thin(parts, max_rows)
    if not matching:
        raise InputError(fact("reading.no_match", where=str(dict(where))) if seen else fact("reading.no_rows"))
    if sum(len(part.lots) for part in parts) > max_rows:
        _thin(parts, max_rows)
    cells = _stacked([part.cells for part in parts if len(part.lots)])
    return RawTable(cells, np.concatenate([part.positions for part in parts]), matching, seen)


def _thin(parts: list[_Part], rows: int) -> float:
    cutoff = float(np.partition(np.concatenate([part.lots for part in parts]), rows)[rows])
    for position, part in enumerate(parts):
        parts[position] = part.below(cutoff)
    return cutoff


def _stacked(tables: list[pa.Table]) -> pa.Table:
    """One table of several, whose files or parsers may have given a column different types."""
    if all(table.schema.types == tables[0].schema.types for table in tables):
        return pa.concat_tables(tables, promote_options="default")
    names = tables[0].column_names
    return pa.table([_joined([table[name] for table in tables]) for name in names], names=names)


def _joined(pieces: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    try:
        return pa.concat_tables([pa.table({"": piece}) for piece in pieces], promote_options="permissive")[""]
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        text = pa.chunked_array([chunk for piece in pieces for chunk in as_text(piece).chunks], pa.string())
        return text.dictionary_encode() if all(pa.types.is_dictionary(piece.type) for piece in pieces) else text
