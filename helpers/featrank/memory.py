"""Handing freed memory back to the system."""

import ctypes
import platform
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar
from weakref import WeakMethod

import pyarrow as pa

Value = TypeVar("Value")

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def release_unused() -> None:
    """Arrow and glibc keep what was freed, glibc for each thread apart, so one step's peak would add to the next's."""
    pa.default_memory_pool().release_unused()
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def cached_weakly(method: Callable[..., Value], most: int | None) -> Callable[..., Value]:
    """A cache for an object's own method. A plain one is a cycle, which keeps the object's arrays after their use."""
    reference: Any = WeakMethod(method)
    return lru_cache(most)(lambda *arguments: reference()(*arguments))
