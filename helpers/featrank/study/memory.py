"""What a study has computed, kept under the content of what it was computed from."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Any

import numpy as np

from featrank.memory import release_unused
from featrank.params.fingerprint import Fingerprints
from featrank.stages import METHODS
from featrank.store.cache import Cache
from featrank.threads import one_blas_thread


@dataclass(frozen=True)
class _Entry:
    name: str
    keys: list[str]
    value: Any


@dataclass(frozen=True)
class Memory:
    """Studies that derive from each other share their entries. Each finds those of its own table, keys and rows."""

    fingerprints: Fingerprints
    entries: dict[str, _Entry] = field(default_factory=dict)
    on_disk: bool = False  # so that other notebooks find them too
    rows: str = ""

    def of(self, fingerprints: Fingerprints) -> "Memory":
        return Memory(fingerprints, self.entries)

    def within(self, rows: np.ndarray) -> "Memory":
        return replace(self, on_disk=False, rows=sha256(self.rows.encode() + rows.tobytes()).hexdigest())

    def _key(self, name: str, keys: Iterable[str]) -> str:
        return self.fingerprints.key(name, keys) + self.rows

    @one_blas_thread
    def remember(self, name: str, keys: Iterable[str], make: Callable[[], Any]) -> Any:
        keys = list(keys)
        key = self._key(name, keys)
        if key not in self.entries:
            cached = self.on_disk and name not in METHODS  # results live in the run's folder
            self.entries[key] = _Entry(name, keys, Cache(self.fingerprints).remember(key, make) if cached else make())
            release_unused()
        return self.entries[key].value

    def copy_to_cache(self, fingerprints: Fingerprints) -> None:
        """Put the table and the models where the notebooks of a run with these fingerprints look for them."""
        for key, entry in list(self.entries.items()):
            if entry.name not in METHODS and key == self._key(entry.name, entry.keys):
                Cache(fingerprints).remember(fingerprints.key(entry.name, entry.keys), lambda kept=entry: kept.value)  # type: ignore[misc]
