"""What a notebook's Study writes into the run's folder, besides the methods' results."""

import dataclasses
import math
from typing import Any

from featrank.data.dataset import Dataset
from featrank.data.roles import units
from featrank.merge.ranking import Merged
from featrank.params.files import as_yaml
from featrank.params.model import Params, folder_name
from featrank.stages import STAGES
from featrank.store.folder import COLUMNS, RANKING, SELECTED, RunFolder
from featrank.store.manifest import Manifest
from featrank.store.tables import as_csv


def record_data(folder: RunFolder, data: Dataset) -> None:
    with folder.editing({COLUMNS: as_csv(data.reading.columns)}) as manifest:
        _describe(manifest, data, folder)


def _describe(manifest: Manifest, data: Dataset, folder: RunFolder) -> None:
    manifest |= {"task": data.target.task, "rows": len(data), "features": len(data.features)}
    manifest["stages"].setdefault("data", {"status": "ok", "seconds": 0, "result": folder.fingerprints.stage("data")})


def record_selection(folder: RunFolder, selection: Any, data: Dataset) -> None:
    with folder.editing(selected_file(folder.fingerprints.params, selection, data)) as manifest:
        _describe(manifest, data, folder)


def record_merge(folder: RunFolder, merged: Merged, data: Dataset, top: list[str], warnings: list[str]) -> None:
    params = folder.fingerprints.params
    files = {COLUMNS: as_csv(data.reading.columns)}
    if "rank" in merged.table:
        files[RANKING] = as_csv(merged.table.reset_index())
    if "selection" in merged.results:
        files |= selected_file(params, merged.results["selection"], data)
    with folder.editing(files) as manifest:
        _describe(manifest, data, folder)
        score = merged.score and dataclasses.asdict(merged.score)
        manifest["score"] = score and {key: None if value == math.inf else value for key, value in score.items()}
        manifest |= {"top": top, "warnings": warnings}
        for name in STAGES:
            record = manifest["stages"].setdefault(name, {"status": "skipped", "seconds": 0})
            if name in (*merged.results, "merge") and record["status"] != "ok":
                manifest["stages"][name] = {"status": "ok", "seconds": 0, "result": folder.fingerprints.stage(name)}
            elif record["status"] == "ok" and name not in (*merged.results, "data", "merge"):
                manifest["stages"][name] = {"status": "skipped", "seconds": 0}
    folder.remove(*{RANKING, SELECTED} - files.keys())


def selected_file(params: Params, selection: Any, data: Dataset) -> dict[str, bytes]:
    """A params file for the recommended features, without the settings that name the others."""
    kept = list(selection.table.index[selection.table["selected"]])
    if not kept:
        return {}
    settings = dict(params.xgboost_params)
    monotone, interactions = settings.get("monotone_constraints"), settings.get("interaction_constraints")
    if monotone:
        listed = monotone.strip("()").split(",") if isinstance(monotone, str) else monotone
        by_name = monotone if isinstance(monotone, dict) else dict(zip(data.names, map(int, listed), strict=False))
        settings["monotone_constraints"] = {name: by_name[name] for name in by_name if name in kept}
    if isinstance(interactions, list):
        settings["interaction_constraints"] = [[name for name in names if str(name) in kept] for names in interactions]
    members = {
        name: [data.names[j] for j in unit if data.names[j] in kept] for name, unit in units(params, data.names).items()
    }
    changes = {
        "name": folder_name(f"{params.name}-selected"),
        "features": kept,
        "feature_groups": {name: members[name] for name in params.feature_groups if members.get(name)},
        "xgboost_params": settings,
        "model": None,  # it needs all of its inputs
    }
    return {SELECTED: as_yaml(params.model_copy(update=changes), params.folder).encode()}
