"""Training XGBoost on a table that is spread over a Dask cluster."""

from functools import partial
from itertools import cycle
from operator import getitem
from typing import Any

import numpy as np
import xgboost

from featrank.errors import InputError
from featrank.facts import fact
from featrank.models.boosting import labels_of
from featrank.partitioned.spread import Loader, Partition, Spread
from featrank.partitioned.tasks import tasks_at
from featrank.progress import reporting

# Long enough for another run's short fit to end.
LOCK_SECONDS = 60


def train_spread(
    spread: Spread, settings: dict[str, Any], rounds: int, scaling: tuple[float, float], types: list[str]
) -> xgboost.Booster:
    """Each worker holds an even share of the partitions while it lasts. A lost worker ends it with an error."""
    import dask.array as da
    from xgboost import dask as on_dask

    settings = {key: value for key, value in settings.items() if key != "nthread"}  # each worker uses its own
    with tasks_at(spread.scheduler) as tasks:
        client, load = tasks.client, tasks.shared(partial(_arrays, spread.load, scaling))
        workers = list(client.nthreads())
        _need_free(client, workers)
        parts = [
            tasks.start(load, partition, workers=[worker], allow_other_workers=True)
            for partition, worker in zip(spread.partitions, cycle(workers), strict=False)
        ]
        sizes = tasks.results([client.submit(getitem, part, "rows") for part in parts], "Loading the partitions")
        spread.check_whole(sum(sizes))

        def column(name: str, *width: int) -> Any:
            chunks = (client.submit(getitem, part, name) for part in parts)
            return da.concatenate(
                [da.from_delayed(chunk, (size, *width), np.float32) for chunk, size in zip(chunks, sizes, strict=True)]
            )

        columns = {"data": column("X", len(types)), "label": column("y")}
        columns |= {"weight": column("weight")} if {"weight", "exposure"} & {*spread.load.schema.roles} else {}
        options: dict[str, Any] = {"feature_types": types, "enable_categorical": True}
        kind: Any = on_dask.DaskDMatrix
        if settings.get("tree_method") != "approx":
            kind, options["max_bin"] = on_dask.DaskQuantileDMatrix, settings.get("max_bin")
        # Dask counts an array once for each future that holds it, and would write to disk what fits in memory.
        parts.clear()
        with reporting("Fitting XGBoost"):
            rows = kind(client, **columns, **options)
            columns.clear()
            return on_dask.train(client, settings, rows, rounds, verbose_eval=False)["booster"]  # type: ignore[no-any-return]


def _need_free(client: Any, workers: list[str]) -> None:
    """XGBoost locks the workers for a fit, and waits for ever for the lock of a caller that was killed."""
    from distributed import MultiLock

    lock = MultiLock(workers, client)
    if not lock.acquire(timeout=LOCK_SECONDS):
        raise InputError(fact("cluster.workers_held"))
    lock.release()


def _arrays(load: Loader, scaling: tuple[float, float], partition: Partition) -> dict[str, Any]:
    data = load(partition)
    y, weight = (None if each is None else each.astype(np.float32) for each in labels_of(data, scaling).values())
    return {"X": data.X, "y": y, "weight": weight, "rows": len(data)}
