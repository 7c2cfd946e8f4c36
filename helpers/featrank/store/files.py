"""Writing files so that none is ever seen half written."""

import json
import os
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from featrank.errors import InputError
from featrank.facts import Fact, fact
from featrank.params.fingerprint import digest
from featrank.store.manifest import as_json, fact_as_json, fact_from_json

CANNOT_WRITE = "store.cannot_write"
# A draft this old belongs to a process that was killed.
_ABANDONED_SECONDS = 24 * 3600


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Turn a failure to write into a message for the user."""
    try:
        yield
    except OSError as error:
        raise InputError(fact(CANNOT_WRITE, folder=str(folder), cause=str(error.strerror or error))) from None


class Scratch:
    """The hidden folder beside the runs. Drafts are written there, and then moved into place in one step."""

    def __init__(self, out: Path) -> None:
        self.out, self.path = out, out / ".cache"

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """An empty folder, removed afterwards unless it was moved."""
        folder = self.path / ".drafts" / uuid.uuid4().hex
        with writing_to(self.out):
            try:
                folder.mkdir(parents=True)
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)

    def publish(self, files: Mapping[Path, bytes], obsolete: Iterable[Path] = ()) -> None:
        """Write every file before an old or `obsolete` one goes, so that a full disk changes nothing."""
        with self.draft() as draft:
            for number, content in enumerate(files.values()):
                with (draft / str(number)).open("wb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
            for path in obsolete:
                path.unlink(missing_ok=True)
            for number, path in enumerate(files):
                path.parent.mkdir(parents=True, exist_ok=True)
                (draft / str(number)).replace(path)

    def lock(self, *names: str) -> FileLock:
        """A lock between processes, which the system lets go when its holder dies."""
        with writing_to(self.out):
            (self.path / ".locks").mkdir(parents=True, exist_ok=True)
        return FileLock(self.path / ".locks" / digest(*(name.casefold() for name in names)))

    def update_refusals(self, causes: Mapping[str, Fact | None]) -> dict[str, Fact]:
        """Note why runs could not start, or with None that they could. Return all that are noted."""
        path = self.path / ".refusals.json"
        noted = json.loads(path.read_bytes()) if path.is_file() else {}
        noted = {name: fact_from_json(cause) for name, cause in noted.items()}
        refusals = {name: cause for name, cause in {**noted, **causes}.items() if cause}
        if refusals != noted:
            self.publish({path: as_json({name: fact_as_json(cause) for name, cause in refusals.items()})})
        return refusals

    def sweep(self) -> None:
        for draft in self.path.glob(".drafts/*"):
            with suppress(OSError):
                if time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS:
                    shutil.rmtree(draft)
