"""One table on a Dask cluster, at two sizes: python -m tests.benchmarks.cluster [parquet|csv] [rows] [stages]

It runs the command on a panel of `rows`, and on a tenth of it. Each worker has less memory than the larger table.
What a row costs is the difference between the two runs, so that starting up does not count.
"""

import json
import logging
import re
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
from distributed import LocalCluster
from pyarrow import csv, parquet

from tests.panels import panel

FEATURES, ASSETS, FILE_ROWS = 40, 500, 50_000
SAMPLE_ROWS, TREES = 20_000, 20
WORKERS, WORKER_BYTES = 3, 1_000_000_000
STAGES = "roc_auc,xgboost,shap,evidence,factors"
# One factor is clear, and one is too faint for the sample.
ICS = {"strong": 0.1, "faint": 0.004} | {f"noise {number}": 0 for number in range(FEATURES - 2)}
_LOOK_SECONDS = 0.2


def write_table(folder, kind, rows):
    """The table's size in pandas."""
    folder.mkdir()
    periods, size = FILE_ROWS // ASSETS, 0
    for number in range(rows // FILE_ROWS):
        table = panel(np.random.default_rng(number), ASSETS, periods, memory=0, **ICS)
        table = table.astype(dict.fromkeys(ICS, float)).round(5).assign(time=table["time"] + number * periods)
        size += table.memory_usage().sum()
        cells, path = pa.table(table), folder / f"part-{number:05}.{kind}"
        parquet.write_table(cells, path, use_dictionary=False) if kind == "parquet" else csv.write_csv(cells, path)
    return size


class Watch:
    """The caller's and the workers' processes: their CPU time so far, and their peaks of resident memory."""

    def __init__(self, caller, workers):
        self._caller, self._workers, self._cpu = caller, workers, {}
        self.caller_peak = self.worker_peak = 0

    def look(self):
        with suppress(psutil.Error):
            callers = [self._caller, *self._caller.children(recursive=True)]
            self._cpu = self._cpu | {each: sum(each.cpu_times()[:2]) for each in callers}
            self.caller_peak = max(self.caller_peak, sum(each.memory_info().rss for each in callers))
        # A worker that was killed for its memory ends the benchmark here.
        self.worker_peak = max(self.worker_peak, *(each.memory_info().rss for each in self._workers))
        return {"caller": sum(self._cpu.values()), "workers": sum(sum(each.cpu_times()[:2]) for each in self._workers)}

    def until(self, ended):
        while not ended.wait(_LOOK_SECONDS):
            self.look()


def run(folder, stages, rows):
    """Each stage's CPU seconds, and the peaks. The cluster is new, so that both sizes pay the same to start."""
    keys = {"time": "time", "group": "asset", "max_rows": SAMPLE_ROWS, "shap_rows": rows, "sample_rows": 3000}
    keys |= {"xgboost_params": {"n_estimators": TREES}}
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": folder.parent}
    with LocalCluster(
        n_workers=WORKERS, threads_per_worker=1, memory_limit=WORKER_BYTES, silence_logs=logging.ERROR, **options
    ) as cluster:
        command = [Path(sys.executable).with_name("featrank"), "run", folder, "--scheduler", cluster.scheduler_address]
        command += ["--methods", stages, *(f"--set={key}={json.dumps(value)}" for key, value in keys.items())]
        caller = psutil.Popen(command, cwd=folder.parent, stdout=subprocess.PIPE, text=True)
        watch = Watch(caller, [psutil.Process(nanny.pid) for nanny in cluster.workers.values()])
        cpu, ended = {"start": watch.look()}, threading.Event()
        watching = threading.Thread(target=watch.until, args=[ended])
        watching.start()
        for line in caller.stdout:
            if done := re.search(r": (\w+) +ok in", line):
                cpu[done[1]] = watch.look()
        ended.set()
        watching.join()
        if caller.wait():
            raise RuntimeError("The run failed.")
    return pd.DataFrame(cpu).T.diff().dropna(), watch


def measure(kind, rows, stages):
    with tempfile.TemporaryDirectory() as place:
        size = write_table(Path(place, "table"), kind, rows)
        cpu, watch = run(Path(place, "table"), stages, rows)
        found = pd.read_csv(Path(place, "reports", "table", "feature_importances.csv"), index_col="feature")
        sizes = {
            "table in pandas": size,
            "its files": sum(path.stat().st_size for path in Path(place, "table").iterdir()),
            "encoded, in the cache": sum(path.stat().st_size for path in Path(place, "reports").rglob("*.npy")),
            "caller's peak": watch.caller_peak,
            "largest worker's peak": watch.worker_peak,
        }
    if "q_value" in found:
        print(f"{rows:,} rows: the faint factor has a q-value of {found.at['faint', 'q_value']:.2g}", flush=True)
    return cpu, pd.Series(sizes)


def main(kind="parquet", rows=4_000_000, stages=STAGES):
    sizes = int(rows) // 10, int(rows)
    if sizes[0] % FILE_ROWS:
        sys.exit(f"The rows must be a multiple of {10 * FILE_ROWS:,}.")
    print(f"{kind}, {FEATURES} features, {TREES} trees; {WORKERS} workers of {WORKER_BYTES / 1e6:,.0f} MB", flush=True)
    (small_cpu, small), (large_cpu, large) = (measure(kind, each, stages) for each in sizes)
    more = sizes[1] - sizes[0]
    megabytes = {f"MB at {each:,} rows": found / 1e6 for each, found in zip(sizes, (small, large), strict=True)}
    print(pd.DataFrame(megabytes | {"bytes a row": (large - small) / more}).round().to_string())
    print("\nCPU microseconds a row", ((large_cpu - small_cpu) / more * 1e6).round(1).to_string(), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
