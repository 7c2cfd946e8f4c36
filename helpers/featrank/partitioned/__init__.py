"""All rows of a table, as partitions over which a figure is summed. One machine is the case of one partition."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from featrank.data.dataset import Dataset

Partial = TypeVar("Partial")


class Partitions(Protocol):
    """In a partition, `weight` has the mean 1 over all rows, and with `time` every period is whole."""

    @property
    def rows(self) -> int: ...

    def sum(self, partial_result: Callable[[Dataset], Partial], task: str) -> Partial:
        """The partitions' partial results, `added` in order. `task` names the work for a progress bar."""


@dataclass(frozen=True)
class Whole:
    """A table that is in memory."""

    data: Dataset

    @property
    def rows(self) -> int:
        return len(self.data)

    def sum(self, partial_result: Callable[[Dataset], Partial], task: str) -> Partial:
        return partial_result(self.data)


def added(first: Any, second: Any) -> Any:
    """Numbers and arrays add, lists join, tuples and dicts add part by part, and pandas' objects by label."""
    if isinstance(first, tuple):
        parts = map(added, first, second)
        return type(first)(*parts) if hasattr(first, "_fields") else tuple(parts)
    if isinstance(first, dict):
        return first | {key: added(first[key], part) if key in first else part for key, part in second.items()}
    return first.add(second, fill_value=0) if hasattr(first, "iloc") else first + second
