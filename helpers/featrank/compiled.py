"""The decorator for compiled kernels."""

import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use and keep the result: beside the source, or else in the user's cache folder."""
    compile_cached = numba.njit(cache=True, nogil=True, error_model="numpy")
    try:
        return compile_cached(function)
    except RuntimeError:  # neither of those can be written
        numba.config.CACHE_DIR = _private_folder()  # type: ignore[attr-defined]
        return compile_cached(function)


@cache
def _private_folder() -> str:
    # By number, since a container's user may have no name. On Windows the temporary folder is the user's own.
    user = os.getuid() if hasattr(os, "getuid") else 0
    folder = Path(tempfile.gettempdir(), f"featrank-kernels-{user}")
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        if not folder.is_symlink() and folder.stat().st_uid == user:
            return str(folder)
    except OSError:
        pass
    # Cached kernels are code, so they are never read from a folder that belongs to someone else.
    return tempfile.mkdtemp(prefix="featrank-kernels-")
