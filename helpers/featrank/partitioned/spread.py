"""A table whose partitions the workers of a Dask cluster read, one at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from pathlib import Path
from typing import Any, Generic, Literal

import numpy as np

from featrank.data.dataset import Dataset
from featrank.design.periods import Periods
from featrank.design.relative import within_periods
from featrank.errors import InputError
from featrank.facts import fact
from featrank.partitioned import Partial, Partitions, Rows, added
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
    columns: list[int]

    def __call__(self, partition: Partition) -> Dataset:
        data = read_pieces(self.schema, self.folder, partition.pieces, partition.start, partition.stop, self.columns)
        data = data if data.weight is None else replace(data, weight=data.weight / self.mean_weight)
        return within_periods(data, self.relative, Periods.of(data.time)) if self.relative else data  # type: ignore[arg-type]


@dataclass(frozen=True)
class Spread:
    """In a partition, `group` is numbered from 0 over the whole table, and `fold` and `rows` are absent."""

    scheduler: str
    load: Loader
    pieces: list[Piece]
    partitions: list[Partition]
    groups: int
    unseen: dict[str, int]  # feature → its values of a level that the sample lacks, or other than the sample's constant

    @property
    def rows(self) -> int:
        return sum(piece.rows for piece in self.pieces)

    def keep(self, columns: Sequence[int]) -> "Spread":
        """These features, in this order."""
        return replace(self, load=replace(self.load, columns=[self.load.columns[column] for column in columns]))

    def count_periods(self) -> int:
        return self.keep([]).sum(lambda data: len(np.unique(np.asarray(data.time))), "Counting periods")

    def map(self, change: Callable[[Dataset], Rows]) -> Partitions[Rows]:
        return _Mapped(self, change)

    def sum(self, partial_result: Callable[[Dataset], Partial], task: str) -> Partial:
        return self._sum(lambda data, _: partial_result(data), [(each, -np.inf) for each in self.partitions], task)

    def sum_looking_back(
        self, partial_result: Callable[[Dataset, float], Partial], times: np.ndarray, periods: int, task: str
    ) -> Partial:
        """Each partition comes after so many `periods` of the table's `times`, and with the time at which it starts."""
        starts = times[np.maximum(np.searchsorted(times, [each.start for each in self.partitions]) - periods, 0)]
        longer = [
            (Partition.between(self.pieces, start, each.stop), each.start)
            for each, start in zip(self.partitions, starts, strict=True)
        ]
        return self._sum(partial_result, longer, task)

    def _sum(
        self, partial_result: Callable[[Dataset, float], Partial], partitions: list[tuple[Partition, float]], task: str
    ) -> Partial:
        with tasks_at(self.scheduler) as tasks:
            work = tasks.shared(partial(_counted, self.load, partial_result))
            level = [tasks.start(work, *each) for each in partitions]
            while len(level) > 1:
                batches = (level[first : first + _FAN_IN] for first in range(0, len(level), _FAN_IN))
                level = [tasks.client.submit(_total, *batch, pure=False) for batch in batches]
            rows, total = tasks.results(level, task)[0]
        self.check_whole(rows)
        return total  # type: ignore[no-any-return]

    def check_whole(self, rows: int) -> None:
        if rows != self.rows:
            raise InputError(fact("cluster.rows_differ", found=rows, expected=self.rows))


@dataclass(frozen=True)
class _Mapped(Generic[Rows]):
    spread: Spread
    change: Callable[[Dataset], Rows]

    @property
    def rows(self) -> int:
        return self.spread.rows

    def sum(self, partial_result: Callable[[Rows], Partial], task: str) -> Partial:
        change = self.change  # the list of all pieces need not travel with it
        return self.spread.sum(lambda data: partial_result(change(data)), task)


def _counted(
    load: Loader, partial_result: Callable[[Dataset, float], Any], partition: Partition, start: float
) -> tuple[int, Any]:
    data = load(partition)
    return len(data) if data.time is None else int((data.time >= start).sum()), partial_result(data, start)


def _total(*parts: Any) -> Any:
    return reduce(added, parts)
