"""Gathering a source's batches into one table: the rows that `where` asks for, and a sample of too many."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from featrank.data.reading.raw import Source, as_labels, as_text
from featrank.data.reading.spellings import spellings_of
from featrank.errors import InputError
from featrank.facts import fact
from featrank.params.model import Params

# A sample needs this many assets to rank, or this many periods to average over.
LEAST_UNITS = 20


@dataclass(frozen=True)
class RawTable:
    cells: pa.Table
    positions: np.ndarray  # of its rows among the source's
    rows_matching: int  # before the sample
    rows_in_source: int
    unit: str | None  # the column whose values were drawn, each with all its rows

    @property
    def is_sample(self) -> bool:
        return len(self.cells) < self.rows_matching

    def count(self, column: str) -> int:
        """How many different values a column has."""
        return len(pc.unique(as_labels(self.cells[column])))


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


def gather(source: Source, params: Params) -> RawTable:
    """Keep the rows that `where` asks for, and of those a sample of at most `max_rows`, in order.

    Rows that are drawn one by one tear a panel apart, so its assets are drawn whole, or else its periods.
    """
    time, group = (name and name.strip() for name in (params.time, params.group))
    if time and group:
        raw = _drawn(source, params, group)
        if not raw.is_sample or raw.count(group) >= LEAST_UNITS:
            return raw
    raw = _drawn(source, params, None)
    # Periods that stay thick are better all kept, and rows that each have their own time are no panel.
    if time and raw.is_sample and 1.1 < len(raw.cells) / raw.count(time) < LEAST_UNITS:
        by_period = _drawn(source, params, time)
        if by_period.count(time) >= LEAST_UNITS:
            return by_period
    return raw


def cells_at(source: Source, positions: np.ndarray) -> pa.Table:
    """The source's rows at these positions, which are in order."""
    return _stacked(
        [
            batch.take(positions[slice(*positions.searchsorted([seen - len(batch), seen]))] - seen + len(batch))
            for batch, _, seen in asked_batches(source, {})
        ]
    )


def _drawn(source: Source, params: Params, unit: str | None) -> RawTable:
    """A sample in which the rows that share a value of the column `unit` stay or go together."""
    where, max_rows, random = params.where, params.max_rows, np.random.default_rng(params.seed)
    parts: list[_Part] = []
    seen, matching, cutoff = 0, 0, 1.0
    for batch, positions, seen in asked_batches(source, where):  # noqa: B007
        matching += len(batch)
        # Each row draws a lot and the lowest lots stay, so the sample does not depend on the batches.
        lots = random.random(len(batch))
        parts.append(_Part(batch, positions, _shared(lots, batch[unit], params.seed) if unit else lots).below(cutoff))
        if sum(len(part.lots) for part in parts) > 1.25 * max_rows:
            cutoff = _thin(parts, max_rows)
    if not matching:
        raise InputError(fact("reading.no_match", where=str(dict(where))) if seen else fact("reading.no_rows"))
    if sum(len(part.lots) for part in parts) > max_rows:
        _thin(parts, max_rows)
    cells = _stacked([part.cells for part in parts if len(part.lots)] or [parts[0].cells])
    return RawTable(cells, np.concatenate([part.positions for part in parts]), matching, seen, unit)


def _shared(lots: np.ndarray, labels: pa.ChunkedArray, seed: int) -> np.ndarray:
    """One lot for the rows of each label, in whichever batch they come. A row without a label keeps its own."""
    coded = as_labels(labels).combine_chunks().dictionary_encode()
    texts, codes = coded.dictionary.to_numpy(zero_copy_only=False), coded.indices.to_numpy()
    hashes = pd.util.hash_array(texts, hash_key=f"{seed:016}", categorize=False)
    return np.where((texts == "")[codes], lots, (hashes >> np.uint64(11))[codes] / 2**53)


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
