"""What the user is told of the reading: the table of columns, notes and warnings."""

import re

import numpy as np
import pandas as pd

from featrank.data.columns import Column
from featrank.data.dataset import Dataset
from featrank.data.matrix import sentinel_hint
from featrank.data.reading.raw import RawTable
from featrank.data.rows import count_duplicates
from featrank.params.model import Params
from featrank.words import counted, listed, percent

# Duplicates are worth a warning from this share of the rows.
_DUPLICATES_WARNING_SHARE = 0.05


def remarks_on(column: Column) -> list[str]:
    return [*column.warnings, *filter(None, [sentinel_hint(column)])]


def as_warnings(remarks: dict[str, list[str]]) -> list[str]:
    """One sentence for each remark, or for several columns whose remarks differ only in a count."""
    alike: dict[str, list[tuple[str, str]]] = {}
    for name, texts in remarks.items():
        for text in texts:
            alike.setdefault(re.sub(r" in [\d,]+ of its rows", "", text), []).append((name, text))
    return [
        f"In {listed(name for name, _ in found)}, {found[0][1] if len(found) == 1 else shared}."
        for shared, found in alike.items()
    ]


def columns_table(
    raw: RawTable, columns: dict[str, Column], roles: dict[str, str], notes: dict[str, list[str]]
) -> pd.DataFrame:
    rows = []
    for name, column in columns.items():
        role = roles.get(name, "feature")
        if name in raw.header.unnamed and column.missing == len(column.values):
            continue  # padding, not a column
        prose = role == "dropped" and column.levels and any("identifier" in n or "free text" in n for n in notes[name])
        plain = f"{counted(len(column.levels), 'level')}" if column.levels else f"read as {column.kind}s"
        note = "; ".join(notes[name]) or (plain if role == "feature" else f"named as `{role}`")
        rows.append((name, role, "text" if prose else column.kind, column.missing, note))
    return pd.DataFrame(rows, columns=["column", "role", "kind", "missing", "note"])


def source_notes(raw: RawTable, params: Params) -> list[str]:
    notes = [f"Only rows in which “{name}” is “{value}” are used." for name, value in params.where.items()]
    if raw.header.skipped:
        notes.append(f"Skipped {counted(raw.header.skipped, 'row')} above the header; `header` overrides that.")
    if raw.rows_in_source > len(raw.cells):
        notes.append(f"Sampled {len(raw.cells):,} of {raw.rows_in_source:,} rows, as `max_rows` asks.")
    return notes


def duplicates_warning(data: Dataset) -> str | None:
    share = data.reading.duplicate_rows / len(data)
    if share < _DUPLICATES_WARNING_SHARE:
        return None
    # Columns with few values make equal rows without any copying.
    shuffled = np.random.default_rng(0).permuted(data.X, axis=0)
    if count_duplicates(shuffled, data.y) > data.reading.duplicate_rows / 4:
        return None
    return (
        f"{counted(data.reading.duplicate_rows, 'row')} ({percent(share)}) repeat another row in every feature and the "
        "target. If they are copies, they flatter held-out scores and the evidence: remove them."
    )
