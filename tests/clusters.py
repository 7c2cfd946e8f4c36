"""A small Dask cluster on this machine, and tables in several files for it to read."""

import atexit
import multiprocessing.forkserver
import os
import tempfile
from functools import cache
from pathlib import Path
from unittest import mock

import dask
import numpy as np
from distributed import LocalCluster

from featrank import Study
from featrank.params.notebook import RUN_SCHEDULER

FEW_TREES = {"xgboost_params": {"n_estimators": 4, "learning_rate": 0.3, "max_depth": 3}}


def new_cluster(**options):
    """Its two workers are forks of a process that has the libraries, which each would take seconds to import."""
    multiprocessing.set_forkserver_preload(["distributed", "featrank.preparation", "featrank.signals", "papermill"])
    multiprocessing.forkserver.ensure_running()
    dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"})
    return LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **options)


@cache
def shared_cluster():
    """Starting workers is most of a small test, so one process has one cluster."""
    folder = tempfile.TemporaryDirectory()
    cluster = new_cluster(dashboard_address="127.0.0.1:0", local_directory=folder.name)
    atexit.register(folder.cleanup)
    atexit.register(cluster.close)
    return cluster


def as_folder(table, files=3, kind="parquet"):
    folder = Path(tempfile.mkdtemp(dir=Path.cwd()))
    for number, rows in enumerate(np.array_split(np.arange(len(table)), files)):
        getattr(table.iloc[rows], f"to_{kind}")(folder / f"part-{number}.{kind}", index=False)
    return folder


def on_cluster(folder, **keys):
    """The study that a notebook of `featrank run --scheduler` has."""
    with mock.patch.dict(os.environ, {RUN_SCHEDULER: shared_cluster().scheduler_address}):
        return Study(folder, **FEW_TREES | keys)
