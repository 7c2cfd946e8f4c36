"""A table whose partitions the workers of a Dask cluster read, one at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from pathlib import Path
from typing import Any, Literal

import numpy as np

from featrank.data.dataset import Dataset
from featrank.design.periods import Periods
from featrank.design.relative import within_periods
from featrank.errors import InputError
from featrank.facts import fact
from featrank.partitioned import Partial, added
from featrank.partitioned.pieces import Piece, read_pieces
from featrank.partitioned.schema import Schema
from featrank.partitioned.tasks import tasks_at

# Partial results are added on the workers, this many at a time.
_FAN_IN = 8


@dataclass(frozen=True)
class Partition:
    """The rows of some pieces whose time is from `start` and before `stop`."""

    pieces: list[Piece]
    start: float = -np.inf
    stop: float = np.inf

    @classmethod
    def between(cls, pieces: list[Piece], start: float, stop: float) -> "Partition":
        return cls([piece for piece in pieces if piece.last >= start and piece.first < stop], start, stop)


@dataclass(frozen=True)
class Loader:
    schema: Schema
    folder: Path
    mean_weight: float
    relative: Literal["demean", "rank"] | None

    def __call__(self, partition: Partition) -> Dataset:
        data = read_pieces(self.schema, self.folder, partition.pieces, partition.start, partition.stop)
        data = data if data.weight is None else replace(data, weight=data.weight / self.mean_weight)
        return within_periods(data, self.relative, Periods.of(data.time)) if self.relative else data  # type: ignore[arg-type]


@dataclass(frozen=True)
class Spread:
    """In a partition, `group` holds hashes of the labels, and `fold` and `rows` are absent."""

    scheduler: str
    load: Loader
    pieces: list[Piece]
    partitions: list[Partition]
    unseen: dict[str, int]  # feature → how many of its values are of a level that the sample lacks

    @property
    def rows(self) -> int:
        return sum(piece.rows for piece in self.pieces)

    def sum(self, partial_result: Callable[[Dataset], Partial], task: str) -> Partial:
        with tasks_at(self.scheduler) as tasks:
            work = tasks.shared(partial(_counted, self.load, partial_result))
            level = [tasks.start(work, partition) for partition in self.partitions]
            while len(level) > 1:
                batches = (level[first : first + _FAN_IN] for first in range(0, len(level), _FAN_IN))
                level = [tasks.client.submit(_total, *batch, pure=False) for batch in batches]
            rows, total = tasks.results(level, task)[0]
        self.check_whole(rows)
        return total  # type: ignore[no-any-return]

    def check_whole(self, rows: int) -> None:
        if rows != self.rows:
            raise InputError(fact("cluster.rows_differ", found=rows, expected=self.rows))


def _counted(load: Loader, partial_result: Callable[[Dataset], Any], partition: Partition) -> tuple[int, Any]:
    data = load(partition)
    return len(data), partial_result(data)


def _total(*parts: Any) -> Any:
    return reduce(added, parts)
