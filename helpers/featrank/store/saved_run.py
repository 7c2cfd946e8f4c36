"""Opening a finished run, or a folder of its history, from its tables and run.json alone."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from featrank.errors import InputError
from featrank.facts import fact
from featrank.params.workspace import workspace_of
from featrank.store.folder import COLUMNS, RANKING
from featrank.store.manifest import Manifest, read_manifest
from featrank.store.tables import read_csv


@dataclass(frozen=True)
class SavedRun:
    manifest: Manifest
    ranking: pd.DataFrame  # indexed by feature
    columns: pd.DataFrame  # indexed by column
    folder: Path


def open_run(folder: Path) -> SavedRun:
    """A relative path that leads nowhere from here starts at the workspace, as the paths of a notebook do."""
    if not folder.exists() and (in_workspace := workspace_of(Path.cwd()) / folder).exists():
        folder = in_workspace
    manifest = read_manifest(folder)
    if manifest is None:
        raise InputError(fact("store.no_run", folder=str(folder), example="<out>/<name>"))
    try:
        ranking, columns = read_csv(folder / RANKING), read_csv(folder / COLUMNS)
        return SavedRun(manifest, ranking.set_index("feature"), columns.set_index("column"), folder.resolve())
    except (OSError, ValueError, KeyError):
        raise InputError(fact("store.unfinished", folder=str(folder), files=[RANKING, COLUMNS])) from None
