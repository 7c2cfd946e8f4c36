"""A hash of what a model object holds. Its pickle will not serve: that differs from one dump to the next."""

import hashlib
from collections.abc import Iterator
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from featrank.models.libraries import native_file

_PLAIN = (type(None), bool, int, float, complex, str, np.generic, np.dtype, slice, range)


def model_hash(model: Any) -> str:
    """The same for a model and its copies, in any process, and another once it is refitted or changed."""
    digest = hashlib.sha256()
    for part in _parts(model, ()):
        content = part.encode(errors="backslashreplace") if isinstance(part, str) else part
        digest.update(len(content).to_bytes(8) + content)
    return digest.hexdigest()


def _parts(value: Any, holders: tuple[int, ...]) -> Iterator[str | bytes]:
    """`holders` are the objects that `value` lies within, so that one which holds itself ends."""
    if isinstance(value, _PLAIN):
        yield repr(value)
    elif isinstance(value, bytes | bytearray):
        yield bytes(value)
    elif isinstance(value, np.ndarray) and value.dtype.kind in "biufcmMSU":
        yield from (f"{value.dtype}{value.shape}", value.tobytes())
    elif isinstance(value, type | ModuleType | BuiltinFunctionType | np.ufunc):
        yield value.__name__
    elif id(value) not in holders:
        members = _members(value)
        yield f"{type(value).__name__}{len(members)}"
        for member in members:
            yield from _parts(member, (*holders, id(value)))


def _members(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, dict):
        return sorted(value.items(), key=lambda item: repr(item[0]))
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, np.ndarray):
        # Field by field, since the padding between fields holds whatever was in memory.
        return [value[name] for name in value.dtype.names] if value.dtype.names else [value.shape, *value.flat]
    if isinstance(value, pd.Index | pd.Series | pd.DataFrame):
        return [pd.util.hash_pandas_object(value).to_numpy()]
    if isinstance(value, FunctionType):
        return [value.__code__, value.__defaults__, [cell.cell_contents for cell in value.__closure__ or ()]]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if saved := native_file(value):  # a booster's state also holds settings that merely predicting changes
        return [saved]
    try:
        reduced = value.__reduce_ex__(4)
    except TypeError:  # a lock or an open file, which is no part of what was learned
        return []
    return [reduced] if isinstance(reduced, str) else [list(x) if isinstance(x, Iterator) else x for x in reduced[1:]]
