"""run.json: what a run was made from, and how its stages went."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from pathlib import Path
from platform import python_version
from typing import Any

from featrank.errors import InputError
from featrank.params.fingerprint import Fingerprints
from featrank.version import __version__

FORMAT = 1
_LIBRARIES = ("numpy", "pandas", "scikit-learn", "xgboost", "shap", "numba", "scipy", "pyarrow", "papermill")

Manifest = dict[str, Any]


def new_manifest(fingerprints: Fingerprints) -> Manifest:
    params = fingerprints.params
    # The folder gets mailed, so it names files and not the folders that they were in.
    parameters = params.model_dump(exclude={"out", "model"})
    parameters |= {key: getattr(params, key) and Path(getattr(params, key)).name for key in ("data", "model")}
    return {
        "format": FORMAT,
        "name": params.name,
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "fingerprint": fingerprints.run,
        "data_hash": fingerprints.table_hash,
        "parameters": parameters,
        "versions": _versions(),
        "stages": {},
    }


@cache
def _versions() -> dict[str, str]:
    versions = {"featrank": __version__, "python": python_version()}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions


def read_manifest(folder: Path) -> Manifest | None:
    """None if the folder has no run.json of featrank's."""
    try:
        manifest = json.loads((folder / "run.json").read_bytes())
    except (OSError, ValueError):
        return None
    if not (isinstance(manifest, dict) and isinstance(manifest.get("format"), int)):
        return None
    if manifest["format"] > FORMAT:
        raise InputError(
            f"{folder} has format {manifest['format']}, from a later featrank. Upgrade, or use another `name`."
        )
    return manifest if "stages" in manifest else None


def as_json(value: Any) -> bytes:
    return json.dumps(value, indent=1, ensure_ascii=False, default=str).encode() + b"\n"
