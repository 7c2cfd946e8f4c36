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
    own = first.header.names
    for path, part in parts.items():
        if odd := sorted(set(own) ^ set(part.header.names)):
            raise InputError(fact("reading.parts_differ", first=str(first_path), other=str(path), columns=odd))
    partitions = {path: _partition(path) for path in parts}
    keys = list(dict.fromkeys(key for partition in partitions.values() for key in partition if key not in own))

    def batches() -> Iterator[pa.Table]:
        for path, part in parts.items():
            for batch in part.batches():
                constants = [pa.repeat(pa.scalar(partitions[path].get(key), pa.string()), len(batch)) for key in keys]
                yield pa.table([*batch.select(own).columns, *constants], names=[*own, *keys])

    def frame(names: list[str]) -> pd.DataFrame:
        stored = [name for name in names if name not in keys] or own[:1]
        frames = [part.frame(stored) for part in parts.values()]
        table = pd.concat([each for each in frames if len(each)], ignore_index=not any(frames[0].index.names))
        for key in set(names) & set(keys):
            values = pd.Series([partitions[path].get(key) for path in parts])
            if (numbers := pd.to_numeric(values, errors="coerce")).count() == values.count():
                values = numbers
            table[key] = values.repeat([len(each) for each in frames]).array
        return table[names]

    header = replace(first.header, names=[*own, *keys], labels=first.header.labels | {key: key for key in keys})
    notes = [fact("data.parts", count=len(parts), partitions=keys)]
    return replace(first, header=header, batches=batches, frame=frame, notes=notes)


def _partition(path: Path) -> dict[str, str | None]:
    pairs = (folder.split("=", 1) for folder in path.parent.parts if "=" in folder)
    return {unquote(key): None if value == _NO_VALUE else unquote(value) for key, value in pairs}
