"""How many cores featrank may use, and running work on them."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_SHARE: ContextVar[int | None] = ContextVar("share", default=None)


def cores() -> int:
    """The runner gives each kernel its share through OMP_NUM_THREADS, and a user may do the same."""
    allowed = str(_SHARE.get() or os.environ.get("OMP_NUM_THREADS", ""))
    if allowed.isdigit() and int(allowed):
        return int(allowed)
    return _available()


@cache
def _available() -> int:
    import joblib  # it knows about containers' limits, but is slow to import

    return int(joblib.cpu_count())


@contextmanager
def at_most(threads: int) -> Iterator[None]:
    """Hold the calling thread's work to its share of the cores."""
    token = _SHARE.set(threads)
    try:
        yield
    finally:
        _SHARE.reset(token)


def in_parallel(work: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """Map over threads, keeping the order. It pays where `work` releases the GIL, as NumPy does."""
    items = list(items)
    if cores() == 1 or len(items) < 2:
        return list(map(work, items))
    # Work that is spread over the cores spreads no further.
    with ThreadPoolExecutor(cores(), initializer=_SHARE.set, initargs=(1,)) as pool:
        return list(pool.map(work, items))
