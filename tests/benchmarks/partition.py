"""What a row costs in each pass over one partition, in CPU time on one thread: python -m tests.benchmarks.partition

It needs no cluster, and leaves out what Dask and XGBoost's workers spend on talking.
"""

import hashlib
import tempfile
import time
from functools import partial
from pathlib import Path

from featrank import Study
from featrank.additive.fit import Fit
from featrank.additive.targets import tested
from featrank.data.reading.gathering import gather
from featrank.data.reading.source import opened
from featrank.design.panel import Panel, rank_ic
from featrank.methods.factors.figures import Meter
from featrank.methods.roc_auc import _with_classes
from featrank.models.boosting import fit_boosted
from featrank.params.model import Params
from featrank.partitioned.counts import Counter
from featrank.partitioned.pieces import write_pieces
from featrank.partitioned.schema import Schema
from featrank.signals.all_rows import associations
from featrank.signals.candidates import Candidates
from featrank.threads import at_most
from tests.benchmarks.cluster import FEATURES, FILE_ROWS, TREES, write_table


def show(name, call):
    """The second call is timed, since the first may compile."""
    call()
    started = time.process_time()
    call()
    print(f"{name:<32}{(time.process_time() - started) / FILE_ROWS * 1e6:6.1f}", flush=True)


def of_files(folder, schema):
    (path,) = folder.iterdir()

    def read():
        hashlib.sha256(path.read_bytes())
        with opened(str(folder), None, schema.options) as source:
            gather(source, Params(max_rows=1000))

    show(f"{folder.name}: hashing and sampling", read)
    show(
        f"{folder.name}: encoding",
        lambda: write_pieces(schema, folder, {}, folder.parent, FILE_ROWS, path, 0, Path(path.name)),
    )


def of_stages(context):
    data, design = context.data, context.design
    units, targets = Candidates(design, [[j] for j in range(FEATURES)]), tested(data)
    counter = Counter.of(design, partial(_with_classes, 0.0))
    fits = [Fit.null(target.of(data), units.ties([])).learnt() for target in targets]

    def evidence():
        for _ in ("alone", "beside the signals"):
            associations(context.partitions, [units.blocks([j]) for j in range(FEATURES)], targets, fits)
        rank_ic(Panel(data))

    show("roc_auc", lambda: counter(data))
    show("evidence", evidence)
    show("factors", lambda: Meter(Panel(data), []).measure())
    show(f"xgboost, {TREES} trees", lambda: fit_boosted(data, context.params))
    show(f"shap, {TREES} trees", lambda: context.boosted.on(data, on_gpu=False).explainer.explain(data))


def main():
    print(f"CPU microseconds a row, with {FEATURES} features")
    with tempfile.TemporaryDirectory() as place, at_most(1):
        folders = [Path(place, kind) for kind in ("parquet", "csv")]
        for folder in folders:
            write_table(folder, folder.name, FILE_ROWS)
        keys = {"time": "time", "group": "asset", "xgboost_params": {"n_estimators": TREES}, "out": place}
        context = Study(folders[0], **keys)._context
        for folder in folders:
            of_files(folder, Schema.of(context.data, context.params))
        of_stages(context)


if __name__ == "__main__":
    main()
