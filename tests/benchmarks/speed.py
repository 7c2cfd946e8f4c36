"""`make bench`: the table of docs/performance.md, as ratios within one run on one machine.

`make bench ONLY="long shap"` prints some of its rows, and `ONLY=--small` checks in a few minutes that each row runs.
The rows `demo`, `batch`, `classes`, `longer` and `wide_scaled` are printed only when they are named.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from functools import cache, partial
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import shap as shap_library
from sklearn.ensemble import RandomForestClassifier
from sklearn.inspection import permutation_importance
from sklearn.metrics import roc_auc_score
from woodelf import WoodelfExplainer
from xgboost import XGBRegressor
from xgboost.callback import TrainingCallback

import featrank
from featrank.params.model import DEFAULT_XGBOOST
from featrank.stages import STAGES
from featrank.threads import cores
from tests.benchmarks import effects as known_effects
from tests.benchmarks import factors as known_factors
from tests.benchmarks import growth, information, tree_shap
from tests.benchmarks.measure import cost, seconds, show, show_heading
from tests.benchmarks.tables import generated, related
from tests.support import COMMAND, ROOT, manifest_of, ranking_of, small_table

# Each table's rows and features, or a panel's periods, assets and factors.
FULL = {"long": (1_000_000, 50), "wide": (20_000, 5000), "forest": (50_000, 50), "panel": (1000, 1000, 50)}
FULL |= {"few": (2000, 30), "more": (20_000, 30), "families": (1_000_000, 50)}
FULL |= {"customers": (7043, 19), "houses": (2930, 79), "loans": (30_000, 23)}
SMALL = {"long": (4000, 15), "wide": (1000, 40), "forest": (2000, 15), "panel": (60, 50, 3)}
SMALL |= {"few": (200, 15), "more": (400, 15), "families": (4000, 15)}
SMALL |= {"customers": (400, 10), "houses": (300, 12), "loans": (500, 8)}
SIZES = dict(FULL)
# Tables of the sizes that most people have. These and `families` have related columns, and the rest independent ones.
ORDINARY = {
    "customers": partial(related, categories=0.8, positives=0.27),
    "houses": partial(related, categories=0.55),
    "loans": partial(related, categories=0.1, positives=0.22),
}
MAKERS = ORDINARY | {"families": related}
# A peer that does the same work for each row, column or table is timed on this many, and its time is scaled.
SHAP_TIMED_ROWS, AUC_TIMED_COLUMNS, LOOP_TIMED_TABLES = 5000, 5, 3
TIMED_TREES = 20
# A shared machine's speed drifts, so a run and its peer take turns, and their mean times are compared.
TURNS = 3
INTERACTION_ROWS, BATCH_TABLES = 20_000, 20
# A tree has not seen this share of the rows, so scikit-learn makes as many predictions on that share of them.
OUT_OF_BAG = np.exp(-1)
NOTEBOOKS = [ROOT / "notebooks" / stage.notebook for stage in STAGES.values() if not stage.needs]


def write_csv(name, rows, features, times=1):
    with Path(f"{name}.csv").open("wb") as file:
        for seed in range(times):
            X, y = MAKERS.get(name, generated)(rows, features, seed)
            table = pa.Table.from_pandas(X).append_column("label", [y])
            pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=not seed))
    return f"{name}.csv"


def shape(size):
    return " × ".join(f"{count:,}" for count in SIZES[size])


@cache
def bare_fit(size):
    """The default model fitted on a DataFrame that is in memory already, and its seconds."""
    X, y = MAKERS.get(size, generated)(*SIZES[size])
    model = XGBRegressor(**DEFAULT_XGBOOST, enable_categorical=True, n_jobs=cores())
    return model, seconds(lambda: model.fit(X, y))


class _Clock(TrainingCallback):
    def before_training(self, model):
        self.started = time.perf_counter()
        return model


def scaled_bare_fit(size):
    """The bare fit's seconds, from a few trees whose steps are longer, so that the late ones fit noise as its do."""
    X, y = generated(*SIZES[size])
    times, clock = DEFAULT_XGBOOST["n_estimators"] / TIMED_TREES, _Clock()
    fewer = {"n_estimators": TIMED_TREES, "learning_rate": 1 - (1 - DEFAULT_XGBOOST["learning_rate"]) ** times}
    whole = seconds(lambda: XGBRegressor(**DEFAULT_XGBOOST | fewer, n_jobs=cores(), callbacks=[clock]).fit(X, y))
    return whole + (times - 1) * (time.perf_counter() - clock.started)


def run(*arguments):
    shutil.rmtree("reports", ignore_errors=True)
    return cost(*COMMAND, "run", *arguments)


@cache
def compile_kernels():
    """An installation does this once, so it is not timed."""
    run(write_csv("first", 6000, 15), "--set", "xgboost_params={n_estimators: 5}")


@cache
def whole_run(size, times=1):
    """From a CSV file to every page: its cost, each stage's seconds, and the verdicts."""
    compile_kernels()
    table = write_csv(size, *SIZES[size], times)
    done = run(table)
    Path(table).unlink()
    folder = Path("reports", size)
    stages = {
        name: stage["seconds"] for name, stage in manifest_of(folder)["stages"].items() if stage["status"] == "ok"
    }
    by_stage = ", ".join(f"{name} {taken:.1f} s" for name, taken in stages.items())
    print(f"{size}: {by_stage}, outside the stages {done.seconds - sum(stages.values()):.1f} s", file=sys.stderr)
    return done, stages, ranking_of(folder).set_index("feature")["verdict"]


def _against_the_bare_fit(size, sought, beside, bare_seconds, turns=1):
    timings = []
    for _ in range(turns):
        whole_run.cache_clear(), bare_fit.cache_clear()
        done, _, verdicts = whole_run(size)
        timings.append((done.seconds, bare_seconds()))
    notes = [f"peak memory {done.peak_bytes / 1e9:.1f} GB", *(f"{name} is `{verdicts[name]}`" for name in sought)]
    notes += ["by turn " + ", ".join(f"{ours / theirs:.2f}×" for ours, theirs in timings)] * (turns > 1)
    what = f"A whole run, {shape(size)}" + " with related columns" * (size in MAKERS)
    show(what, beside, *np.mean(timings, axis=0), "; ".join(notes), faster=False)


def long():
    _against_the_bare_fit("long", ["x13"], "The bare fit", lambda: bare_fit("long")[1], TURNS)


def families():
    _against_the_bare_fit("families", [], "The bare fit", lambda: bare_fit("families")[1], TURNS)


def ordinary():
    script = Path(__file__).with_name("by_hand.py")
    for size in ORDINARY:
        timings = []
        for _ in range(TURNS):
            whole_run.cache_clear()
            done, stages, _ = whole_run(size)
            by_hand = cost(sys.executable, script, write_csv(size, *SIZES[size]), "by_hand")
            timings.append((done.seconds, stages["evidence"], by_hand.seconds))
        whole, evidence, theirs = np.mean(timings, axis=0)
        by_turn = "by turn " + ", ".join(f"{ours / peer:.2f}×" for ours, _, peer in timings)
        show(f"A whole run, {shape(size)} with related columns", "By hand", whole, theirs, by_turn, faster=False)
        show("Its `evidence` stage", "By hand", evidence, theirs, faster=False)


def together():
    compile_kernels()
    table = Path(write_csv("customers", *SIZES["customers"])).resolve()

    def apart(_):
        with tempfile.TemporaryDirectory() as folder:
            cost(*COMMAND, "run", table, cwd=folder)

    def at_once(count):
        with ThreadPoolExecutor(count) as pool:
            return seconds(lambda: list(pool.map(apart, range(count))))

    two, one = np.mean([(at_once(2), at_once(1)) for _ in range(TURNS)], axis=0)
    show(f"Two runs at once, {shape('customers')}", "One alone", two, one, faster=False)


def wide():
    _against_the_bare_fit("wide", ["x10", "x11"], "The bare fit", lambda: bare_fit("wide")[1])


def wide_scaled():
    beside = f"The bare fit, scaled from {TIMED_TREES} trees"
    _against_the_bare_fit("wide", ["x10", "x11"], beside, lambda: scaled_bare_fit("wide"))


def classes():
    def stage(size):
        X, y = generated(*SIZES[size])
        return seconds(featrank.Study(X.assign(label=pd.qcut(y, 3, labels=list("abc")))).xgboost)

    more, few = stage("more"), stage("few")
    show(f"The `xgboost` stage, {shape('few')} with three classes", shape("more"), few, more, faster=False)


def effects():
    ours = whole_run("long")[1]["effects"]
    show(f"The `effects` stage, {shape('long')}", "The bare fit", ours, bare_fit("long")[1], faster=False)


def shap():
    X, model = generated(*SIZES["long"])[0], bare_fit("long")[0]
    few, what = X.iloc[:SHAP_TIMED_ROWS], f"`tree_shap`, {shape('long')}"
    values = [featrank.tree_shap(model, few)]
    ours = seconds(lambda: featrank.tree_shap(model, X), 3)
    show(what, "Woodelf", ours, seconds(lambda: WoodelfExplainer(model).shap_values(X, verbose=False)))
    explainer = shap_library.TreeExplainer(model)
    theirs = seconds(lambda: values.append(explainer.shap_values(few))) * len(X) / len(few)
    error = np.abs(values[0] - values[1]).max() / np.abs(values[1]).max()
    show(what, f"shap, scaled from {len(few):,} rows", ours, theirs, f"they differ by {error:.0e} of the largest value")


def depths():
    tree_shap.compare(shrink=1 if SIZES == FULL else 20)


def tenfold():
    growth.compare(shrink=1 if SIZES == FULL else 4)


def interactions():
    X = generated(*SIZES["long"])[0].iloc[:INTERACTION_ROWS]
    ours, theirs, error = known_effects.interaction_speed(bare_fit("long")[0], X)
    what, peer = f"{len(X):,} × {X.shape[1]}", f"shap, scaled from {known_effects.SHAP_TIMED_ROWS} rows"
    show(f"`tree_shap_interactions`, {what}", peer, ours, theirs, f"they differ by {error:.0e} of the largest value")


def permutation():
    X, y = generated(*SIZES["forest"])
    positive, unseen = y > 0, slice(round(len(y) * OUT_OF_BAG))
    forest = RandomForestClassifier(100, min_samples_leaf=5, n_jobs=cores(), random_state=0).fit(X, positive)
    theirs = seconds(lambda: permutation_importance(forest, X.iloc[unseen], positive[unseen], n_repeats=1))
    ours = seconds(lambda: featrank.oob_permutation(forest, X, positive), 3)
    show(f"`oob_permutation`, 100 trees, {shape('forest')}", "`permutation_importance`", ours, theirs)


def auc():
    X, y = generated(*SIZES["long"])
    timed, positive = X.columns[:AUC_TIMED_COLUMNS], y > 0
    theirs = seconds(lambda: [roc_auc_score(positive, X[name]) for name in timed]) * X.shape[1] / len(timed)
    ours = seconds(lambda: featrank.feature_auc(X, positive), 3)
    show(f"`feature_auc`, {shape('long')}", f"`roc_auc_score`, scaled from {len(timed)} columns", ours, theirs)


def factors():
    what = f"The `factors` figures, {shape('panel')} (periods, assets, factors)"
    peer = f"alphalens, scaled from {known_factors.TIMED_FACTORS} factors"
    show(what, peer, *known_factors.timings(*SIZES["panel"]))


def binning():
    information.binning()


def stock(notebooks, *parameters):
    """The time of a plain loop of papermill and nbconvert."""
    path = {"env": os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}}
    return sum(
        cost(sys.executable, "-m", "papermill", notebook, "out.ipynb", *parameters, **path).seconds
        + cost(sys.executable, "-m", "nbconvert", "--to", "html", "--no-input", "out.ipynb", **path).seconds
        for notebook in notebooks
    )


def demo():
    cell = nbformat.v4.new_code_cell("import pandas, xgboost, sklearn, matplotlib.pyplot")
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=kernel), "imports.ipynb")
    first = min(cost(*COMMAND, "demo", "--force").seconds for _ in range(2))
    imports = stock(["imports.ipynb"] * len(NOTEBOOKS))
    show("`featrank demo`", f"{len(NOTEBOOKS)} notebooks that only import", first, imports, faster=False)
    show("The same again, unchanged", "Its first run", cost(*COMMAND, "demo").seconds, first, faster=False)


def batch():
    compile_kernels()
    tables = [f"table{seed}.csv" for seed in range(BATCH_TABLES)]
    for seed, name in enumerate(tables):
        small_table(500, seed).to_csv(name, index=False)
    timed = tables[:LOOP_TIMED_TABLES]
    loop = sum(stock(NOTEBOOKS, "-p", "data", name, "-p", "out", "loop") for name in timed) * len(tables) / len(timed)
    for jobs in (1, 2):
        what, ours = f"{len(tables)} small tables, `--jobs {jobs}`", run(*tables, "--jobs", jobs).seconds
        show(what, "A loop of papermill and nbconvert", ours, loop, faster=False)


def longer():
    done, shorter = whole_run("long", times=10)[0], whole_run("long")[0]
    note = f"peak memory {done.peak_bytes / 1e9:.1f} GB"
    show("A whole run on ten times the rows", shape("long"), done.seconds, shorter.seconds, note, faster=False)


def main():
    # The longest is last, so that the others need not wait for it.
    usual = [ordinary, together, long, effects, shap, depths, interactions, permutation, auc, factors, binning]
    usual += [tenfold, families, wide]
    rows = {row.__name__: row for row in (*usual, demo, batch, classes, longer, wide_scaled)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of the rows: {', '.join(rows)}")
    parser.add_argument("--small", action="store_true", help="on small tables, whose ratios mean nothing")
    asked = parser.parse_args()
    if unknown := set(asked.names) - rows.keys():
        parser.error(f"no row is called {', '.join(sorted(unknown))}. The rows are {', '.join(rows)}")
    SIZES.update(SMALL if asked.small else FULL)
    show_heading()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for row in [rows[name] for name in asked.names] or usual:
            started = time.perf_counter()
            row()
            print(f"{row.__name__} took {time.perf_counter() - started:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
