"""How many cores featrank may use, and running work on them."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator, ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Lock
from typing import Any, TypeVar

from featrank.progress import tracked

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


class _OneBlasThread(ContextDecorator):
    """BLAS's own threads spin while they wait for each other, which on many small steps costs more than they give.

    Work is spread by `in_parallel` instead. The limit is the whole process's, so the last thread to leave lifts it.
    """

    def __init__(self) -> None:
        self._lock, self._inside, self._limit = Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._limit.enter_context(_blas().limit(limits=1))
            self._inside += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limit.close()


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  # it brings a BLAS of its own
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


one_blas_thread = _OneBlasThread()


@one_blas_thread
def in_parallel(work: Callable[[Item], Outcome], items: Iterable[Item], task: str | None = None) -> list[Outcome]:
    """Map over threads, keeping the order. It pays where `work` releases the GIL, as NumPy does.

    With the name of a `task`, its progress is shown.
    """
    items = list(items)

    def collected(outcomes: Iterator[Outcome]) -> list[Outcome]:
        return [next(outcomes) for _ in (tracked(items, task) if task else items)]

    if cores() == 1 or len(items) < 2:
        return collected(map(work, items))
    # Work that is spread over the cores spreads no further.
    pool = ThreadPoolExecutor(cores(), initializer=_SHARE.set, initargs=(1,))
    try:
        return collected(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)
