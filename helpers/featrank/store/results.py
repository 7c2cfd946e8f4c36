"""The results/ folder of a run: what each stage hands on, with the fingerprint of what it was made from."""

import hashlib
import io
import json
from pathlib import Path
from typing import Any, Literal

from featrank.stages import STAGES
from featrank.store.folder import RunFolder
from featrank.store.manifest import as_json


class Results:
    def __init__(self, folder: RunFolder) -> None:
        self._folder, self._fingerprints, self._path = folder, folder.fingerprints, folder.path / "results"

    def save(self, stage: str, result: Any, seconds: float) -> None:
        """Keep a result. The tables and pages of other data or parameters stay, until a merge replaces them."""
        from featrank.store import codec

        files: dict[str, bytes | None] = dict.fromkeys(self._parts(stage))
        hashes = {}

        def attach(name: str, part: Any) -> None:
            codec.write_part(part, content := io.BytesIO())
            files[f"results/{name}"], hashes[name] = content.getvalue(), hashlib.sha256(content.getvalue()).hexdigest()

        described = codec.encode(result, stage, attach)
        fingerprint = self._fingerprints.stage(stage)
        files[f"results/{stage}.json"] = as_json({"fingerprint": fingerprint, "files": hashes, "result": described})
        with self._folder.editing(files, take_over=not self._folder.holds_other_ranking()) as manifest:
            if manifest["fingerprint"] == self._fingerprints.run:
                manifest["stages"][stage] = {"status": "ok", "seconds": round(seconds, 2), "result": fingerprint}

    def _record(self, stage: str) -> dict[str, Any] | None:
        try:
            return dict(json.loads((self._path / f"{stage}.json").read_bytes()))
        except (OSError, ValueError):
            return None

    def _parts(self, stage: str) -> list[str]:
        return [f"results/{Path(name).name}" for name in (self._record(stage) or {}).get("files", {})]

    def state(self, stage: str) -> Literal["ok", "stale", "missing"]:
        """A result is stale if it is of other data or parameters."""
        record = self._record(stage)
        if record is None:
            return "missing"
        if record["fingerprint"] != self._fingerprints.stage(stage):
            return "stale"
        # A run that was killed between two files leaves some that do not belong together.
        paths = {self._path / Path(name).name: expected for name, expected in record["files"].items()}
        whole = all(path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == paths[path] for path in paths)
        return "ok" if whole else "missing"

    def load(self, stage: str) -> Any:
        """The stage's result for this data and these parameters, or None."""
        from featrank.store import codec

        if not self._path.exists():
            return None
        with self._folder.manifest_lock():
            record = self._record(stage)
            return codec.decode(record["result"], self._path) if record and self.state(stage) == "ok" else None

    def remove(self, stage: str) -> None:
        """Remove a result, and the tables that were written from it."""
        self._folder.remove(f"results/{stage}.json", *self._parts(stage), *STAGES[stage].files)

    def why_absent(self, stage: str) -> Literal["failed", "stale", "missing"]:
        manifest = self._folder.manifest()
        record = manifest["stages"].get(stage) if manifest else None
        if record and record["status"] == "failed" and self._folder.is_current(stage, record):
            return "failed"
        return "stale" if (record and record.get("stale")) or self.state(stage) == "stale" else "missing"
