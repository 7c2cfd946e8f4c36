"""What every reader gives: a header, and the cells both uninterpreted and as pandas reads them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from featrank.errors import InputError
from featrank.facts import Fact, fact
from featrank.params.model import on_one_line

# Seven times the width of a gene-expression table.
MAX_COLUMNS = 50_000
CELLS_PER_BATCH = 1_000_000


@dataclass(frozen=True)
class Header:
    names: list[str]  # trimmed, distinct and never blank
    labels: dict[str, Any]  # name → what pandas calls the column
    notes: dict[str, Fact]  # what there is to say of a column before its cells are read
    unnamed: frozenset[str]


@dataclass(frozen=True)
class ValueLabels:
    words: dict[str, str]  # a code, as text → its label
    are_levels: bool  # whether the codes stand for kinds, and not for amounts


@dataclass(frozen=True)
class Source:
    header: Header
    batches: Callable[[], Iterable[pa.Table]]
    # The named columns with the values and the index that pandas gives the user. Its rows are those of `batches`.
    frame: Callable[[list[str]], pd.DataFrame]
    notes: list[Fact] = field(default_factory=list)
    typed: bool = True  # whether text is text by declaration, rather than all that the format has
    separator: str | None = None
    elsewhere: Fact | None = None  # where to look for a column that is not there
    value_labels: dict[str, ValueLabels] = field(default_factory=dict)  # `batches` hold the codes
    omits_blanks: bool = False  # whether a column without a value is absent

    def words_for(self, name: str) -> dict[str, str]:
        return self.value_labels[name].words if name in self.value_labels else {}


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(fact("reading.too_wide", count=columns, limit=MAX_COLUMNS))


def named(cells: Sequence[Any]) -> Header:
    """Make distinct names of a header's cells or a DataFrame's labels."""
    check_width(len(cells))
    written = [on_one_line(_text(cell)).strip().lstrip("\ufeff") for cell in cells]
    reserved = set(written)
    labels: dict[str, Any] = {}
    repeats: dict[str, int] = {}
    seen: Counter[Any] = Counter()
    notes, unnamed = {}, set()
    for position, (cell, text) in enumerate(zip(cells, written, strict=True)):
        name = stem = text or f"column_{position + 1}"
        while name in labels or (name != text and name in reserved):
            repeats[stem] = repeats.get(stem, 1) + 1
            name = f"{stem} ({repeats[stem]})"
        labels[name] = f"Unnamed: {position}" if not text else f"{cell}.{seen[cell]}" if seen[cell] else cell
        seen[cell] += 1
        if not text:
            unnamed.add(name)
        elif name != text:
            notes[name] = fact("columns.renamed", columns=[name])
    return Header(list(labels), labels, notes, frozenset(unnamed))


def _text(label: object) -> str:
    return " ".join(str(part) for part in label if part != "") if isinstance(label, tuple) else str(label)


def text_batches(rows: Iterable[list[str]], names: list[str]) -> Iterator[pa.Table]:
    """Turn rows of text, each as wide as `names`, into Arrow tables."""
    rows = iter(rows)
    while batch := list(islice(rows, max(100, CELLS_PER_BATCH // len(names)))):
        yield pa.table([pa.array(column, pa.string()) for column in zip(*batch, strict=True)], names=names)


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column as text, in which a missing value is blank."""
    try:
        text = pc.cast(column, pa.string())
        if pa.types.is_floating(column.type):  # Arrow writes 12345678901.0 with an exponent
            column = column.cast(pa.float64())
            is_whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**63))
            text = pc.if_else(is_whole, pc.cast(column, pa.int64(), safe=False).cast(pa.string()), text)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # lists, structs and bytes
        text = pa.chunked_array([[None if cell is None else str(cell) for cell in column.to_pylist()]], pa.string())
    return pc.fill_null(text, "")


def as_labels(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_trim_whitespace(pc.utf8_rtrim(as_text(column), "\0"))
