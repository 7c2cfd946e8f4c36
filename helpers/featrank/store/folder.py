"""A run's folder: its results, its tables, its run.json and its history."""

import hashlib
import io
import json
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from featrank.errors import InputError
from featrank.params.fingerprint import Fingerprints
from featrank.stages import STAGES
from featrank.store.files import Scratch, writing_to
from featrank.store.manifest import Manifest, as_json, new_manifest, read_manifest

RANKING, COLUMNS, SELECTED, REPORT = "feature_importances.csv", "columns.csv", "selected.yaml", "report.html"
NOTEBOOK_PARAMS = "notebooks/params.yaml"
_TABLES = (RANKING, COLUMNS, SELECTED, "run.json")
_PAGES = (REPORT, *(stage.page for stage in STAGES.values()))
_OWN_FILES = (*_TABLES, *_PAGES, *(f"notebooks/{stage.notebook}" for stage in STAGES.values()))


class RunFolder:
    def __init__(self, fingerprints: Fingerprints) -> None:
        self.fingerprints, self.path = fingerprints, fingerprints.params.folder
        self._scratch = Scratch(self.path.parent)

    def run_lock(self) -> FileLock:
        """Held by a runner for a whole run, so that a second one waits."""
        return self._scratch.lock(self.path.name, "run")

    def manifest(self) -> Manifest | None:
        return read_manifest(self.path)

    def check_usable(self) -> None:
        """Refuse a folder in which featrank would replace a file that it did not write, or its own input."""
        data = Path(str(self.fingerprints.params.data))
        if data.name in _OWN_FILES and data.parent.resolve() == self.path.resolve():
            raise InputError(f"This run would overwrite its own input, {data}. Set another `name` or `out`.")
        if self.manifest() is None:
            with writing_to(self.path):
                taken = next((name for name in _OWN_FILES if (self.path / name).exists()), None)
            if taken and self.manifest() is None:
                raise InputError(
                    f"{self.path} holds {taken} and no run.json of featrank's. Set another `name` or `out`."
                )

    @contextmanager
    def editing(self, files: Mapping[str, bytes] | None = None, *, take_over: bool = True) -> Iterator[Manifest]:
        """Edit run.json, and write it together with `files`.

        With `take_over`, the tables of other data or parameters move to history/ first.
        """
        with self._scratch.lock(self.path.name, "manifest"):
            self.check_usable()
            manifest = self.manifest()
            if manifest is None or (take_over and manifest["fingerprint"] != self.fingerprints.run):
                manifest = self._start_anew(manifest)
            yield manifest
            self.write({**(files or {}), "run.json": as_json(manifest)})

    def _start_anew(self, old: Manifest | None) -> Manifest:
        manifest = new_manifest(self.fingerprints)
        if old:
            manifest["stages"] = {
                name: record if self._is_current(name, record) else {"status": "skipped", "seconds": 0, "stale": True}
                for name, record in old["stages"].items()
                if name in STAGES and (record["status"] != "skipped" or record.get("stale"))
            }
            self._archive(old)
        obsolete = [self.path / name for name in (*_PAGES, RANKING, COLUMNS, SELECTED)]
        self._scratch.publish({self.path / "run.json": as_json(manifest)}, obsolete)
        return manifest

    def _is_current(self, stage: str, record: Manifest) -> bool:
        return stage != "merge" and record.get("result") == self.fingerprints.stage(stage)

    def _archive(self, old: Manifest) -> None:
        # The old run names its own place, so a move that was interrupted is finished and not repeated.
        place = self.path / "history" / f"{re.sub('[^0-9T]', '', old['started'][:19])}-{old['fingerprint'][:6]}"
        if (self.path / RANKING).exists() and not place.exists():
            with self._scratch.draft() as draft:
                for name in (name for name in (RANKING, COLUMNS, REPORT, "run.json") if (self.path / name).exists()):
                    shutil.copyfile(self.path / name, draft / name)
                place.parent.mkdir(exist_ok=True)
                draft.replace(place)

    def write(self, files: Mapping[str, bytes]) -> None:
        self._scratch.publish({self.path / name: content for name, content in files.items()})

    def remove(self, *names: str) -> None:
        with writing_to(self.path):
            for name in names:
                (self.path / name).unlink(missing_ok=True)

    def save_result(self, stage: str, result: Any, seconds: float) -> None:
        from featrank.store import codec

        files: dict[str, bytes] = {}

        def attach(name: str, part: Any) -> None:
            codec.write_part(part, content := io.BytesIO())
            files[name] = content.getvalue()

        described = codec.encode(result, stage, attach)
        fingerprint = self.fingerprints.stage(stage)
        hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        files[f"{stage}.json"] = as_json({"fingerprint": fingerprint, "files": hashes, "result": described})
        leftovers = (self._result_record(stage) or {}).get("files", {}).keys() - files.keys()
        with self.editing({f"results/{name}": content for name, content in files.items()}, take_over=False) as manifest:
            if manifest["fingerprint"] == self.fingerprints.run:
                manifest["stages"][stage] = {"status": "ok", "seconds": round(seconds, 2), "result": fingerprint}
        self.remove(*(f"results/{Path(name).name}" for name in leftovers))

    def _result_record(self, stage: str) -> dict[str, Any] | None:
        try:
            return dict(json.loads((self.path / "results" / f"{stage}.json").read_bytes()))
        except (OSError, ValueError):
            return None

    def result_state(self, stage: str) -> str:
        """`ok`, `stale` if it is of other data or parameters, or `missing`."""
        record = self._result_record(stage)
        if record is None:
            return "missing"
        if record["fingerprint"] != self.fingerprints.stage(stage):
            return "stale"
        # A run that was killed between two files leaves some that do not belong together.
        paths = {self.path / "results" / Path(name).name: expected for name, expected in record["files"].items()}
        whole = all(path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == paths[path] for path in paths)
        return "ok" if whole else "missing"

    def load_result(self, stage: str) -> Any:
        """The stage's result for this data and these parameters, or None."""
        from featrank.store import codec

        if not self.path.exists():
            return None
        with self._scratch.lock(self.path.name, "manifest"):
            record = self._result_record(stage)
            return (
                codec.decode(record["result"], self.path / "results")
                if record and self.result_state(stage) == "ok"
                else None
            )

    def remove_result(self, stage: str) -> None:
        names = (self._result_record(stage) or {}).get("files", {})
        self.remove(f"results/{stage}.json", *(f"results/{Path(name).name}" for name in names))

    def why_absent(self, stage: str) -> str:
        """`failed`, `stale` or `missing`."""
        record = (self.manifest() or {}).get("stages", {}).get(stage, {})
        if record.get("status") == "failed" and self._is_current(stage, record):
            return "failed"
        return "stale" if record.get("stale") or self.result_state(stage) == "stale" else "missing"
