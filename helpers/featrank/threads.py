"""How many cores featrank may use, and running work on them."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def cores() -> int:
    """The runner gives each kernel its share through OMP_NUM_THREADS, and a user may do the same."""
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    if allowed.isdigit() and int(allowed):
        return int(allowed)
    import joblib  # it knows about containers' limits, but is slow to import

    return int(joblib.cpu_count())


def in_parallel(work: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """Map over threads, keeping the order. It pays where `work` releases the GIL, as NumPy does."""
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(work, items))
