"""All rows of a table, as partitions over which a figure is summed. One machine is the case of one partition."""

from collections.abc import Callable, Sized
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

Partial = TypeVar("Partial")
Rows = TypeVar("Rows", bound=Sized, covariant=True)


class Partitions(Protocol[Rows]):
    """In a partition, `weight` has the mean 1 over all rows, and with `time` every period is whole."""

    @property
    def rows(self) -> int: ...

    def sum(self, partial_result: Callable[[Rows], Partial], task: str) -> Partial:
        """The partitions' partial results, `added` in order. `task` names the work for a progress bar."""


@dataclass(frozen=True)
class Whole(Generic[Rows]):
    """A table that is in memory."""

    data: Rows

    @property
    def rows(self) -> int:
        return len(self.data)

    def sum(self, partial_result: Callable[[Rows], Partial], task: str) -> Partial:
        return partial_result(self.data)


def added(first: Any, second: Any) -> Any:
    """Numbers add, lists join, tuples and dicts add part by part, and pandas' objects by label.

    Arrays add too. A partition's may stop short, as a count by level does, and is 0 from there on.
    """
    if isinstance(first, tuple):
        parts = map(added, first, second)
        return type(first)(*parts) if hasattr(first, "_fields") else tuple(parts)
    if isinstance(first, dict):
        return first | {key: added(first[key], part) if key in first else part for key, part in second.items()}
    if isinstance(first, np.ndarray):
        total = np.zeros(np.maximum(first.shape, second.shape), np.result_type(first, second))
        for part in (first, second):
            total[tuple(map(slice, part.shape))] += part
        return total
    return first.add(second, fill_value=0) if hasattr(first, "iloc") else first + second
