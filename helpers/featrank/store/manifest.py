"""run.json: what a run was made from, and how its stages went."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from pathlib import Path
from platform import python_version
from typing import Any, Literal, NotRequired, TypedDict, cast

from featrank.errors import InputError
from featrank.facts import Fact, fact
from featrank.params.fingerprint import SHAPING_KEYS, Fingerprints, estimator_name
from featrank.params.model import Params, is_moment
from featrank.version import __version__

FORMAT = 1
_LIBRARIES = ("numpy", "pandas", "scikit-learn", "xgboost", "shap", "numba", "scipy", "pyarrow", "papermill")


class StageRecord(TypedDict):
    status: Literal["ok", "failed", "skipped"]
    seconds: float
    result: NotRequired[str]  # the fingerprint of what it computed
    stamp: NotRequired[str]  # of all that its page shows; only the runner, which makes pages, sets it
    stale: NotRequired[bool]  # it was run, on other data or parameters
    error: NotRequired[str]  # the type of what made it fail


class Earlier(TypedDict):
    """The report that this run replaced."""

    folder: str  # within the run's folder
    changed: list[str]  # the keys that differ; none if only the model or featrank's version does


class Manifest(TypedDict):
    format: int
    name: str
    started: str
    fingerprint: str
    data_hash: str
    parameters: dict[str, Any]
    versions: dict[str, str]
    stages: dict[str, StageRecord]
    earlier: NotRequired[Earlier]
    unsuited: NotRequired[list[str]]  # the stages that do not apply to this table
    files: NotRequired[list[str]]  # those that the merge wrote
    task: NotRequired[str]
    rows: NotRequired[int]
    features: NotRequired[int]
    design: NotRequired[dict[str, Any]]  # the columns of `time` and `group`, which were `found`, and the `gap`
    score: NotRequired[dict[str, Any] | None]
    leaks: NotRequired[list[str]]  # the suspected ones, which `score` is without
    top: NotRequired[list[str]]
    warnings: NotRequired[list[str]]  # in English
    facts: NotRequired[list[Any]]  # the same warnings, for `fact_from_json`


def skipped() -> StageRecord:
    return {"status": "skipped", "seconds": 0}


def new_manifest(fingerprints: Fingerprints) -> Manifest:
    params = fingerprints.params
    # The folder gets mailed, so it names files and not the folders that they were in.
    parameters = params.model_dump(exclude={"out", "model"}) | {
        "estimator": params.estimator and estimator_name(params.estimator)
    }
    parameters |= {key: getattr(params, key) and Path(getattr(params, key)).name for key in ("data", "model")}
    if params.baseline and not is_moment(params.baseline):
        parameters["baseline"] = Path(params.baseline).name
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


def changed_keys(old: Manifest, new: Manifest) -> list[str]:
    """The keys that make two runs' results differ, with `data` for another table."""
    defaults = Params().model_dump()
    before, after = (json.loads(as_json(defaults | manifest["parameters"])) for manifest in (old, new))
    keys = [key for key in (*SHAPING_KEYS, "model", "baseline") if before[key] != after[key]]
    return ["data"] * (old["data_hash"] != new["data_hash"]) + keys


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
        raise InputError(fact("store.later_format", folder=str(folder), format=manifest["format"]))
    return cast(Manifest, manifest) if "stages" in manifest else None


def fact_as_json(value: Any) -> Any:
    """A fact, with the facts inside it, in JSON's terms."""
    if isinstance(value, Fact):
        return {"kind": value.kind, "values": {name: fact_as_json(item) for name, item in value.values.items()}}
    return [fact_as_json(item) for item in value] if isinstance(value, list) else value


def fact_from_json(stored: Any) -> Fact:
    """The fact that `fact_as_json` gave. The first release stored finished sentences, which stay as they are."""
    return fact("terms.verbatim", text=stored) if isinstance(stored, str) else _revived(stored)


def _revived(value: Any) -> Any:
    if isinstance(value, dict) and value.keys() == {"kind", "values"}:
        return Fact(value["kind"], {name: _revived(item) for name, item in value["values"].items()})
    return [_revived(item) for item in value] if isinstance(value, list) else value


def as_json(value: Any) -> bytes:
    return json.dumps(value, indent=1, ensure_ascii=False, default=str).encode() + b"\n"
