"""Handing freed memory back to the system."""

import ctypes
import platform

import pyarrow as pa

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def release_unused() -> None:
    """Arrow and glibc keep what was freed, glibc for each thread apart, so one step's peak would add to the next's."""
    pa.default_memory_pool().release_unused()
    if _GLIBC:
        _GLIBC.malloc_trim(0)
