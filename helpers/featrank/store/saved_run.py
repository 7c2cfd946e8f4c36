"""Opening a finished run, or a folder of its history, from its tables and run.json alone."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from featrank.errors import InputError
from featrank.store.folder import COLUMNS, RANKING
from featrank.store.manifest import Manifest, read_manifest
from featrank.store.tables import read_csv


@dataclass(frozen=True)
class SavedRun:
    manifest: Manifest
    ranking: pd.DataFrame  # indexed by feature
    columns: pd.DataFrame  # indexed by column


def open_run(folder: Path) -> SavedRun:
    manifest = read_manifest(folder)
    if manifest is None:
        raise InputError(
            f"{folder} is not a run's folder: it has no run.json. Give <out>/<name>, or a folder in its history/."
        )
    try:
        return SavedRun(
            manifest, read_csv(folder / RANKING).set_index("feature"), read_csv(folder / COLUMNS).set_index("column")
        )
    except (OSError, ValueError, KeyError):
        raise InputError(f"{folder} has no readable {RANKING} and {COLUMNS}. Finish that run first.") from None
