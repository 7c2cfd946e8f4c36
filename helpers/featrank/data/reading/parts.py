"""Reading several files as one table, with a column for each partition folder such as year=2024."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa

from featrank.data.reading.raw import Source
from featrank.errors import InputError
from featrank.facts import fact

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def joined(parts: dict[Path, Source]) -> Source:
    """`parts` go by their paths below the table's folder."""
    first_path, first = next(iter(parts.items()))
    # A saved index has no name, and only some parts may have one.
    unnamed = [part.header.unnamed for part in parts.values()]
    indexes = frozenset.union(*unnamed) - frozenset.intersection(*unnamed)
    own = list(dict.fromkeys(name for part in parts.values() for name in part.header.names if name not in indexes))
    for path, part in parts.items():
        if (odd := sorted((set(first.header.names) ^ set(part.header.names)) - indexes)) and not part.omits_blanks:
            raise InputError(fact("reading.parts_differ", first=str(first_path), other=str(path), columns=odd))
    keys = list(dict.fromkeys(key for path in parts for key in _partition(path) if key not in own))
    sources = [with_partition(part, path, [*own, *keys]) for path, part in parts.items()]
    header = replace(sources[0].header, names=[*own, *keys])

    def batches() -> Iterator[pa.Table]:
        return (batch.select(header.names) for source in sources for batch in source.batches())

    def frame(names: list[str]) -> pd.DataFrame:
        frames = [source.frame(names) for source in sources]
        table = pd.concat([each for each in frames if len(each)], ignore_index=not any(frames[0].index.names))
        for key in set(names) & set(keys):
            if (numbers := pd.to_numeric(table[key], errors="coerce")).count() == table[key].count():
                table[key] = numbers
        return table

    notes = [fact("data.parts", count=len(parts), partitions=keys)]
    labels = {name: each for part in parts.values() for name, each in part.value_labels.items()}
    return replace(first, header=header, batches=batches, frame=frame, notes=notes, value_labels=labels)


def with_partition(part: Source, path: Path, names: list[str]) -> Source:
    """One file with the columns of `names` that it lacks, from the folders in its `path`. It needs no other file."""
    own, keys = part.header.names, [name for name in names if name not in part.header.labels]
    values = {key: _partition(path).get(key) for key in keys}

    def batches() -> Iterator[pa.Table]:
        for batch in part.batches():
            constants = [pa.repeat(pa.scalar(value), len(batch)) for value in values.values()]
            yield pa.table([*batch.columns, *constants], names=[*own, *keys])

    def frame(names: list[str]) -> pd.DataFrame:
        return part.frame([name for name in names if name not in values] or own[:1]).assign(**values)[names]

    header = replace(part.header, names=[*own, *keys], labels=part.header.labels | {key: key for key in keys})
    return replace(part, header=header, batches=batches, frame=frame)


def _partition(path: Path) -> dict[str, str | None]:
    pairs = (folder.split("=", 1) for folder in path.parent.parts if "=" in folder)
    return {unquote(key): None if value == _NO_VALUE else unquote(value) for key, value in pairs}
