"""The cache beside the runs: the parsed table, the models and per-row results. It is safe to delete."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from featrank.params.fingerprint import Fingerprints
from featrank.params.model import INPUTS
from featrank.store.files import Scratch, writing_to


class Cache:
    """What one run keeps for its data."""

    def __init__(self, fingerprints: Fingerprints) -> None:
        params = fingerprints.params
        self._scratch = Scratch(Path(params.out))
        self._folder = self._scratch.path / params.name / fingerprints.data

    def remember(self, key: str, make: Callable[[], Any]) -> Any:
        """What is stored under `key`. Whoever needs it first makes it, while the others wait."""
        from featrank.store import codec  # it imports pandas, which a run with nothing to do never needs

        entry = self._folder / key
        with self._scratch.lock(self._folder.parent.name, key):
            with suppress(OSError, ValueError, EOFError):  # not there, or partly deleted
                return codec.decode(json.loads((entry / "entry.json").read_bytes()), entry)
            value = make()
            with self._scratch.draft() as draft:

                def attach(name: str, part: Any) -> None:
                    with (draft / name).open("wb") as file:
                        codec.write_part(part, file)

                (draft / "entry.json").write_text(json.dumps(codec.encode(value, "entry", attach)))
                shutil.rmtree(entry, ignore_errors=True)
                entry.parent.mkdir(parents=True, exist_ok=True)
                draft.replace(entry)
            return value

    @contextmanager
    def folder(self, name: str) -> Iterator[Path]:
        """A place for files that other processes write. Whoever asks first fills it, while the others wait."""
        with self._scratch.lock(self._folder.parent.name, name), writing_to(self._scratch.out):
            yield self._folder / name

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def forget_other_data(self) -> None:
        self._scratch.sweep()
        for folder in self._folder.parent.glob("*"):
            if folder != self._folder:
                shutil.rmtree(folder, ignore_errors=True)


def keep_input(out: Path, content: bytes, suffix: str, identity: str | None = None) -> str:
    """Put a DataFrame or a model that exists only in memory where a kernel can read it.

    Where saving the same thing twice gives different bytes, its `identity` makes the first file stand for both.
    """
    scratch = Scratch(out)
    path = scratch.path / INPUTS / (identity or hashlib.sha256(content).hexdigest())[:16] / f"in-memory{suffix}"
    if not path.exists():
        scratch.publish({path: content})
    return str(path)
