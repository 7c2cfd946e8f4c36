"""Fingerprints: short hashes of the data and of the parameters that a result depends on."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from featrank.errors import InputError
from featrank.facts import fact
from featrank.params.model import Params, is_built_in, is_kept_input, is_moment
from featrank.params.table_files import sas_catalog, table_files, table_root
from featrank.stages import STAGES
from featrank.version import __version__

_RESULT_KEYS = sorted({key for stage in STAGES.values() for key in stage.keys})
# Any key that no stage claims shapes the data, so a new key cannot be forgotten.
_DATA_KEYS = sorted({*Params.model_fields} - {*_RESULT_KEYS, "data", "baseline", "name", "out", "methods", "language"})
# The keys on which some result depends.
SHAPING_KEYS = [key for key in Params.model_fields if key in (*_DATA_KEYS, *_RESULT_KEYS) and key != "model"]


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def table_hash(data: str | None) -> str:
    """The SHA-256 of a table's file, of its several files with their places, or of a built-in table's name."""
    if data is None:
        raise InputError(fact("params.no_table"))
    if is_built_in(data):
        return hashlib.sha256(data.encode()).hexdigest()
    files = table_files(data)
    files += filter(None, [*map(sas_catalog, files)])
    if files == [Path(data)]:
        return content_hash(data)
    root = Path(data).parent if Path(data).is_file() else table_root(data)
    # A file's folders may hold the values of partition columns.
    parts = [(file.relative_to(root).as_posix(), content_hash(str(file))) for file in files]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def baseline_hash(baseline: str | None) -> str | None:
    return baseline if baseline is None or is_moment(baseline) else table_hash(baseline)


def model_file_hash(path: str) -> str:
    """A model that was given as an object is known by its folder's name: its file differs from dump to dump."""
    return Path(path).parent.name if is_kept_input(path) else content_hash(path)


def estimator_name(estimator: str) -> str:
    """Its own, or for the cache's copy of an object, its hash."""
    return Path(estimator).parent.name or estimator


def content_hash(path: str) -> str:
    """The SHA-256 of a file."""
    try:
        status = Path(path).stat()
        return _file_hash(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    except OSError as error:
        raise InputError(fact("params.unreadable_input", path=path, cause=error.strerror)) from None


@lru_cache(maxsize=2**14)
def _file_hash(path: str, state: tuple[int, ...]) -> str:
    if not Path(path).is_file():
        raise InputError(fact("params.not_a_file", path=path))
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Fingerprints:
    params: Params
    table_hash: str
    model_hash: str | None = None
    scheduler: str | None = None  # of the cluster that reads all rows. Results depend only on whether there is one.
    baseline_hash: str | None = None  # it shapes the data, since a table without a target gives way to its baseline
    estimator_hash: str | None = None  # of an `estimator` that is an object

    @classmethod
    def of_files(cls, params: Params, scheduler: str | None = None) -> "Fingerprints":
        model = params.model and model_file_hash(params.model)
        return cls(params, table_hash(params.data), model, scheduler, baseline_hash(params.baseline))

    @property
    def data(self) -> str:
        values = [getattr(self.params, key) for key in _DATA_KEYS] + [self.baseline_hash]
        return digest(__version__, self.table_hash, self.model_hash, values, *["all rows"] * bool(self.scheduler))

    def depending_on(self, keys: Iterable[str]) -> str:
        values = {key: getattr(self.params, key) for key in keys if key != "model"}
        if values.get("estimator") is not None:
            values["estimator"] = self.estimator_hash or estimator_name(values["estimator"])
        return digest(self.data, values)

    def key(self, name: str, keys: Iterable[str]) -> str:
        """The name under which something that depends on `keys` is kept."""
        return f"{name}-{self.depending_on(keys)}"

    def stage(self, name: str) -> str:
        return self.depending_on(STAGES[name].keys)

    @property
    def run(self) -> str:
        """Changes whenever any result could."""
        return self.depending_on(_RESULT_KEYS)
