"""`make bench`: featrank beside its peers, as ratios within one run.

`make bench ONLY="kernels runs"` runs some of the parts: kernels, runs, fixed, batch, long, wide.
"""

import os
import shutil
import sys
import tempfile
from functools import cache
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import shap
from sklearn.ensemble import RandomForestClassifier
from sklearn.inspection import permutation_importance
from sklearn.metrics import roc_auc_score
from woodelf import WoodelfExplainer
from xgboost import XGBRegressor

import featrank
from featrank.params.model import DEFAULT_XGBOOST
from featrank.stages import STAGES
from featrank.threads import cores
from tests.benchmarks.measure import cost, seconds
from tests.support import COMMAND, ROOT, manifest_of, ranking_of, small_table

ROWS, FEATURES = 1_000_000, 50
SHAP_TIMED_ROWS = 20_000
BATCH_TABLES = 20
# The loop does the same work for each table, so it is timed on a few and scaled.
LOOP_TIMED_TABLES = 3


def generated(rows, features=FEATURES, seed=0):
    """Ten plain effects, an interaction, a wave, and x13, whose correlation with the target is 0.01."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, features), np.float32)
    y = X[:, :10] @ np.linspace(1, 0.1, 10) + X[:, 10] * X[:, 11] + np.sin(2 * X[:, 12]) + 2 * random.normal(size=rows)
    return pd.DataFrame(X, columns=[f"x{j}" for j in range(features)]), y + 0.01 * y.std() * X[:, 13]


def write_csv(name, rows, features=FEATURES):
    with Path(name).open("wb") as file:
        for seed, start in enumerate(range(0, rows, ROWS)):
            X, y = generated(min(ROWS, rows - start), features, seed)
            table = pa.Table.from_pandas(X).append_column("label", [y])
            pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=not start))
    return name


def show(what, beside, ours, theirs, *, faster):
    ratio = f"{theirs / ours:.1f}× faster" if faster else f"{ours / theirs:.2f}× its time"
    print(f"| {what} | {beside} | {ratio} | {ours:.2f} s, {theirs:.1f} s |", flush=True)


def show_memory(what, peak, cells):
    limit = 2e9 + 6 * 4 * cells
    print(
        f"| {what}, peak memory | 2 GB + 6 × the table | {peak / limit:.2f}× of it | {peak / 1e9:.1f} GB, "
        f"{limit / 1e9:.1f} GB |",
        flush=True,
    )


@cache
def bare_fit(rows=ROWS, features=FEATURES):
    X, y = generated(rows, features)
    model = XGBRegressor(**DEFAULT_XGBOOST, n_jobs=cores())
    return model, seconds(lambda: model.fit(X, y))


def run(table, *options):
    shutil.rmtree("reports", ignore_errors=True)
    return cost(*COMMAND, "run", table, *options)


@cache
def net_run(*options):
    """The cost on the large table, less the time of the same command on 2,000 rows."""
    small = min(run(write_csv("small.csv", 2000), *options).seconds for _ in range(2))  # the first compiles
    large = run("large.csv" if Path("large.csv").exists() else write_csv("large.csv", ROWS), *options)
    return large.seconds - small, large.peak_bytes


def show_stages(name):
    stages = manifest_of(Path("reports", name))["stages"]
    print("| its stages | | | " + ", ".join(f"{stage} {stages[stage]['seconds']:.0f} s" for stage in stages) + " |")


def kernels():
    (X, y), (model, _) = generated(ROWS), bare_fit()
    few = X.iloc[:SHAP_TIMED_ROWS]
    values = [featrank.tree_shap(model, few)]
    ours = seconds(lambda: featrank.tree_shap(model, X), 2)
    theirs = seconds(lambda: values.append(shap.TreeExplainer(model).shap_values(few))) * ROWS / len(few)
    show("`tree_shap`", "`shap.TreeExplainer`", ours, theirs, faster=True)
    print(
        "| its largest error | the largest value | "
        f"{np.abs(values[0] - values[1]).max() / np.abs(values[1]).max():.0e} | |"
    )
    show(
        "`tree_shap`",
        "Woodelf",
        ours,
        seconds(lambda: WoodelfExplainer(model).shap_values(X, verbose=False)),
        faster=True,
    )

    positive = y > 0
    theirs = seconds(lambda: [roc_auc_score(positive, X[name]) for name in X])
    show(
        "`feature_auc`",
        "`roc_auc_score` on each column",
        seconds(lambda: featrank.feature_auc(X, positive), 3),
        theirs,
        faster=True,
    )

    X, positive = X.iloc[:50_000], positive[:50_000]
    forest = RandomForestClassifier(100, min_samples_leaf=5, n_jobs=cores(), random_state=0).fit(X, positive)
    theirs = seconds(lambda: permutation_importance(forest, X.iloc[:18_400], positive[:18_400], n_repeats=1))
    show(
        "`oob_permutation`",
        "`permutation_importance`",
        seconds(lambda: featrank.oob_permutation(forest, X, positive), 3),
        theirs,
        faster=True,
    )


def runs():
    show(
        "`run --methods xgboost,roc_auc,shap`",
        "the bare fit",
        net_run("--methods", "xgboost,roc_auc,shap")[0],
        bare_fit()[1],
        faster=False,
    )
    net, peak = net_run()
    show("`run`, every stage", "the bare fit", net, bare_fit()[1], faster=False)
    show_stages("large")
    show_memory("`run`", peak, ROWS * FEATURES)
    faint = ranking_of(Path("reports/large")).set_index("feature").at["x13", "verdict"]
    print(
        f"| report.html | | {Path('reports/large/report.html').stat().st_size / 1e6:.1f} MB | a correlation of "
        f"0.01 is `{faint}` |"
    )


def stock(notebooks, *parameters):
    """The time of a plain loop of papermill and nbconvert."""
    path = {"env": os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}}
    return sum(
        cost(sys.executable, "-m", "papermill", notebook, "out.ipynb", *parameters, **path).seconds
        + cost(sys.executable, "-m", "nbconvert", "--to", "html", "--no-input", "out.ipynb", **path).seconds
        for notebook in notebooks
    )


def fixed():
    cell = nbformat.v4.new_code_cell("import pandas, xgboost, sklearn, seaborn")
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=kernel), "imports.ipynb")
    first = min(cost(*COMMAND, "demo", "--force").seconds for _ in range(2))
    show(
        "`demo`",
        f"{len(STAGES)} notebooks that only import",
        first,
        stock(["imports.ipynb"] * len(STAGES)),
        faster=False,
    )
    show("`demo` again, unchanged", "its first run", cost(*COMMAND, "demo").seconds, first, faster=False)


def batch():
    tables = [f"table{seed}.csv" for seed in range(BATCH_TABLES)]
    for seed, name in enumerate(tables):
        small_table(500, seed).to_csv(name, index=False)
    notebooks = [ROOT / "notebooks" / stage.notebook for stage in STAGES.values()]
    timed = tables[:LOOP_TIMED_TABLES]
    loop = sum(stock(notebooks, "-p", "data", name, "-p", "out", "loop") for name in timed) * len(tables) / len(timed)
    for jobs in (1, 2):
        show(
            f"{BATCH_TABLES} small tables, `--jobs {jobs}`",
            "a loop of papermill and nbconvert",
            run(*tables, "--jobs", jobs).seconds,
            loop,
            faster=False,
        )


def long():
    net, done = net_run()[0], run(write_csv("long.csv", 10 * ROWS))
    show("`run` on 10 million rows", "the same on 1 million", done.seconds, net, faster=False)
    show_stages("long")
    show_memory("10 million rows", done.peak_bytes, 10 * ROWS * FEATURES)
    capped = run("long.csv", "--methods", "roc_auc", "--set", "max_rows=100000")
    show_memory("the same file with `max_rows: 100000`", capped.peak_bytes, 100_000 * FEATURES)


def wide():
    done = run(write_csv("wide.csv", 20_000, 5000))
    show("`run` on 20,000 rows × 5,000", "the bare fit on that", done.seconds, bare_fit(20_000, 5000)[1], faster=False)
    show_stages("wide")
    show_memory("20,000 rows × 5,000", done.peak_bytes, 20_000 * 5000)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (kernels, runs, fixed, batch, long, wide)}
    print(f"{cores()} cores\n\n| What | Beside | Ratio | Measured |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name in sys.argv[1:] or parts:
            parts[name]()
