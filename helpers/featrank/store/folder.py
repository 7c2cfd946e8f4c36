"""A run's folder: its tables, its pages, its run.json and its history."""

import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from featrank.errors import InputError
from featrank.facts import fact
from featrank.params.fingerprint import Fingerprints
from featrank.stages import STAGES
from featrank.store.files import Scratch, writing_to
from featrank.store.manifest import Manifest, StageRecord, as_json, changed_keys, new_manifest, read_manifest

RANKING, COLUMNS, SELECTED, REPORT = "feature_importances.csv", "columns.csv", "selected.yaml", "report.html"
BRIEF, WORKBOOK, MANIFEST, NOTEBOOK_PARAMS = "brief.html", "report.xlsx", "run.json", "notebooks/params.yaml"
TABLES = (RANKING, COLUMNS, *(name for stage in STAGES.values() for name in stage.files))
# The pages that are made from executed notebooks.
PAGES = (REPORT, *(stage.page for stage in STAGES.values()))
# All that tells of one set of results, and so must go with it.
_PRODUCTS = (*TABLES, *PAGES, BRIEF, WORKBOOK, SELECTED)
_ARCHIVED = (*TABLES, REPORT, BRIEF, WORKBOOK, MANIFEST)
_OWN_FILES = (*_PRODUCTS, MANIFEST, *(f"notebooks/{stage.notebook}" for stage in STAGES.values()))

# Name within the folder → content, or None for a file that must not be there.
Files = Mapping[str, bytes | None]


class RunFolder:
    def __init__(self, fingerprints: Fingerprints) -> None:
        self.fingerprints, self.path = fingerprints, fingerprints.params.folder
        self._scratch = Scratch(self.path.parent)

    def run_lock(self) -> FileLock:
        """Held by a runner for a whole run, so that a second one waits."""
        return self._scratch.lock(self.path.name, "run")

    def manifest_lock(self) -> FileLock:
        return self._scratch.lock(self.path.name, "manifest")

    def manifest(self) -> Manifest | None:
        return read_manifest(self.path)

    def check_usable(self) -> None:
        """Refuse a folder in which featrank would replace a file that it did not write, or its own input."""
        data = Path(str(self.fingerprints.params.data))
        own_folder = self.path.resolve()
        if data.resolve() == own_folder or (data.name in _OWN_FILES and data.parent.resolve() == own_folder):
            raise InputError(fact("store.own_input", path=str(data)))
        if self.manifest() is None:
            with writing_to(self.path):
                taken = next((name for name in _OWN_FILES if (self.path / name).exists()), None)
            if taken and self.manifest() is None:
                raise InputError(fact("store.foreign_file", folder=str(self.path), file=taken))

    def holds_other_ranking(self) -> bool:
        """Whether the folder has a finished ranking of other data or parameters."""
        manifest = self.manifest()
        return bool(manifest and manifest["fingerprint"] != self.fingerprints.run and (self.path / RANKING).exists())

    def holds(self, name: str, content: bytes | None) -> bool:
        path = self.path / name
        return content == (path.read_bytes() if path.is_file() else None)

    @contextmanager
    def editing(self, files: Files | None = None, *, take_over: bool = True) -> Iterator[Manifest]:
        """Edit run.json, and write it together with `files`.

        With `take_over`, the tables of other data or parameters move to history/ first.
        """
        with self.manifest_lock():
            self.check_usable()
            manifest = self.manifest()
            if manifest is None or (take_over and manifest["fingerprint"] != self.fingerprints.run):
                manifest = self._start_anew(manifest)
            yield manifest
            self.write({**(files or {}), MANIFEST: as_json(manifest)})

    def _start_anew(self, old: Manifest | None) -> Manifest:
        manifest = new_manifest(self.fingerprints)
        if old:
            manifest["stages"] = {
                name: record if self.is_current(name, record) else {"status": "skipped", "seconds": 0, "stale": True}
                for name, record in old["stages"].items()
                if name in STAGES and (record["status"] != "skipped" or record.get("stale"))
            }
            if place := self._archive(old):
                manifest["earlier"] = {"folder": place, "changed": changed_keys(old, manifest)}
        # What they show may be of a column that is dropped now.
        stale = [name for name, record in manifest["stages"].items() if record.get("stale")]
        notebooks = [f"notebooks/{STAGES[name].notebook}" for name in stale]
        self.write({**dict.fromkeys([*_PRODUCTS, *notebooks]), MANIFEST: as_json(manifest)})
        return manifest

    def is_current(self, stage: str, record: StageRecord) -> bool:
        return stage != "merge" and record.get("result") == self.fingerprints.stage(stage)

    def _archive(self, old: Manifest) -> str | None:
        """Keep a finished run in history/, and return where."""
        # The old run names its own place, so a move that was interrupted is finished and not repeated.
        place = self.path / "history" / f"{re.sub('[^0-9T]', '', old['started'][:19])}-{old['fingerprint'][:6]}"
        if (self.path / RANKING).exists() and not place.exists():
            with self._scratch.draft() as draft:
                for name in (name for name in _ARCHIVED if (self.path / name).exists()):
                    shutil.copyfile(self.path / name, draft / name)
                place.parent.mkdir(exist_ok=True)
                draft.replace(place)
        return place.relative_to(self.path).as_posix() if place.exists() else None

    def write(self, files: Files) -> None:
        written = {self.path / name: content for name, content in files.items() if content is not None}
        self._scratch.publish(written, [self.path / name for name, content in files.items() if content is None])

    def remove(self, *names: str) -> None:
        with writing_to(self.path):
            for name in names:
                (self.path / name).unlink(missing_ok=True)
