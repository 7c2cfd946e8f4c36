"""Fingerprints: short hashes of the data and of the parameters that a result depends on."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from featrank.errors import InputError
from featrank.params.model import Params, is_built_in
from featrank.stages import STAGES
from featrank.version import __version__

_RESULT_KEYS = sorted({key for stage in STAGES.values() for key in stage.keys})
# Any key that no stage claims shapes the data, so a new key cannot be forgotten.
_DATA_KEYS = sorted(set(Params.model_fields) - {*_RESULT_KEYS, "data", "name", "out", "methods", "language"})


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def content_hash(path: str) -> str:
    """The SHA-256 of a file, or of the name of a built-in table."""
    if is_built_in(path):
        return hashlib.sha256(path.encode()).hexdigest()
    try:
        status = Path(path).stat()
        return _file_hash(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


@lru_cache(maxsize=64)
def _file_hash(path: str, state: tuple[int, ...]) -> str:
    if not Path(path).is_file():
        raise InputError(f"{path} is not a file. Give the path of one table.")
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Fingerprints:
    params: Params
    table_hash: str
    model_hash: str | None = None

    @classmethod
    def of_files(cls, params: Params) -> "Fingerprints":
        if params.data is None:
            raise InputError("No table was given. Set `data` to its path.")
        return cls(params, content_hash(params.data), params.model and content_hash(params.model))

    @property
    def data(self) -> str:
        values = [getattr(self.params, key) for key in _DATA_KEYS]
        return digest(__version__, self.table_hash, self.model_hash, values)

    def depending_on(self, keys: Iterable[str]) -> str:
        return digest(self.data, {key: getattr(self.params, key) for key in keys if key != "model"})

    def key(self, name: str, keys: Iterable[str]) -> str:
        """The name under which something that depends on `keys` is kept."""
        return f"{name}-{self.depending_on(keys)}"

    def stage(self, name: str) -> str:
        return self.depending_on(STAGES[name].keys)

    @property
    def run(self) -> str:
        """Changes whenever any result could."""
        return self.depending_on(_RESULT_KEYS)
