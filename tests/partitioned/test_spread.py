"""One table on a cluster gives what one machine gives with every row in memory, or else an error."""

import os
import signal
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xgboost
from distributed import Client, MultiLock
from sklearn.metrics import roc_auc_score

from featrank import InputError, Study
from featrank.additive.fit import Fit
from featrank.additive.targets import tested as readings
from featrank.models.boosting_spread import train_spread
from featrank.signals.all_rows import associations
from featrank.signals.candidates import Candidates
from tests import tied
from tests.clusters import FEW_TREES, as_folder, on_cluster, shared_cluster
from tests.panels import panel, untidy
from tests.support import manifest_of, ranking_of, short_workspace, small_table, wait_until, with_task


def gappy_table(task="regression", rows=6000):
    table, random = with_task(small_table(rows), task), np.random.default_rng(1)
    # Each value gets a bin of its own, so that no quantile is approximate.
    table = table.round(dict.fromkeys("abcd", 1)).assign(w=random.integers(0, 4, rows), b=lambda t: t.b.mask(t.c > 1))
    return table.assign(label=table.label.mask(random.random(rows) < 0.02))


def rows_of(study):
    return pd.concat(study._context.partitions.sum(lambda data: [data.frame()], ""), ignore_index=True)


@pytest.mark.parametrize(("task", "kind"), [("regression", "parquet"), ("binary", "csv"), ("multiclass", "parquet")])
def test_the_model_shap_and_auc_are_those_of_one_machine(task, kind):
    table = gappy_table(task)
    folder, keys = as_folder(table, kind=kind), {"weight": "w", "auc_threshold": 0.5 if task == "regression" else None}
    spread, whole = on_cluster(folder, max_rows=3000, **keys), Study(folder, **keys, **FEW_TREES)
    usable = (table.label.notna() & (table.w > 0)).sum()
    for method, column, within in (("xgboost", "xgb", 1e-4), ("shap", "shap", 1e-4), ("roc_auc", "roc_auc", 0.015)):
        ours, theirs = (study.method(method).result for study in (spread, whole))
        assert ours.rows == theirs.rows == usable
        differences = (ours.table[column] - theirs.table[column]).abs()
        # The folds that encode a category are drawn anew.
        assert differences.drop("kind").max() < 1e-4 and differences["kind"] < within
    assert (ours.positives, ours.negatives) == (theirs.positives, theirs.negatives)


def test_shap_and_auc_are_the_libraries_own_on_all_rows():
    table = with_task(small_table(4000), "binary").drop(columns="kind")
    study, X = on_cluster(as_folder(table), max_rows=2500, positive="yes"), table.drop(columns="label")
    values = study._context.boosted.booster.predict(xgboost.DMatrix(X.to_numpy()), pred_contribs=True)[:, :-1]
    np.testing.assert_allclose(study.shap().result.table["shap"], np.abs(values).mean(axis=0), rtol=1e-4, atol=1e-7)
    aucs = [roc_auc_score(table.label == "yes", X[name]) for name in X]
    np.testing.assert_allclose(study.roc_auc().result.table["auc"], aucs, atol=1e-4)


@pytest.mark.parametrize(
    ("task", "keys"),
    [
        ("multiclass", {"weight": "w"}),
        ("binary", {"group": "asset"}),
        ("regression", {"time": "moment", "group": "asset"}),
        ("regression", {"time": "time", "group": "asset", "weight": "w"}),
    ],
)
def test_the_tests_between_rows_are_those_of_one_machine(task, keys):
    random = np.random.default_rng(0)
    table = panel(random, assets=200, periods=200, memory=0, strong=0.6, faint=0.04, noise=0)
    # Blocks of time end at the sample's quantiles. Shocks of whole periods would make that matter.
    table["label"] -= table.groupby("time")["label"].transform("mean")
    # An asset's own level and a drift must be taken out over all partitions, or `tied` would seem to matter.
    level = random.normal(size=200)[table.asset] * ("group" in keys) + table.time / 50 * ("time" in keys)
    table = table.assign(label=table.label + level, tied=level + random.normal(size=len(table)))
    table = with_task(table, task).assign(moment=table.index, w=random.integers(1, 4, len(table)))
    keys = keys | {"drop": [name for name in ("time", "moment", "asset", "w") if name not in keys.values()]}
    folder = as_folder(table.sample(frac=1, random_state=0))

    ours, theirs = on_cluster(folder, max_rows=4000, **keys)._context, Study(folder, **keys)._context
    # The terms, the ties and what the strong feature explains are learnt on the sample. The sums are over all rows.
    data, targets = ours.data, readings(ours.data)
    units = Candidates(ours.design, [[j] for j in range(len(data.names))])
    strong = units.blocks([data.position("strong")])
    fits = [Fit.null(target.of(data), units.ties([])).refitted(strong).learnt() for target in targets]

    def z_scores(partitions):
        # With its means by group and period first, a feature's trend is that between rows.
        found = associations(partitions, [units.blocks([j])[::-1] for j in range(len(data.names))], targets, fits)
        squares = pd.Series([each.explained["trend"] * partitions.rows + 2 for each in found], data.names)
        return squares.drop("strong") ** 0.5

    spread, whole = z_scores(ours.tested), z_scores(theirs.tested)
    assert (spread - whole).abs().max() < 0.2 and spread["faint"] > 3 > spread[["noise", "tied"]].max()


def test_a_factor_that_the_sample_misses_is_found_and_noise_is_not():
    noise = {f"noise_{number}": 0 for number in range(8)}
    table = panel(np.random.default_rng(0), assets=1000, periods=60, memory=0, strong=0.5, faint=0.025, **noise)
    folder = as_folder(table.drop(columns=["asset", "time"]).sample(frac=1, random_state=0))
    keys = {"max_rows": 1000, "fdr": 0.01}
    ours, theirs = (each.evidence().table for each in (on_cluster(folder, **keys), Study(folder, **keys)))
    assert list(ours.index[ours.verdict != "no_evidence"]) == ["strong", "faint"]
    assert list(theirs.index[theirs.verdict != "no_evidence"]) == ["strong"]


def test_groups_that_were_found_keep_the_tests_to_the_sample_and_the_classic_scores_on_all_rows():
    study = on_cluster(as_folder(tied.groups(np.random.default_rng(0))), max_rows=600)
    assert study._context.data.found == {"group": ["who"]} and study.roc_auc().result.rows == 900
    assert not [name for name in study.evidence().result.signals if "noise" in name]
    assert "This page does not use the cluster" in study.evidence().answer().text


@pytest.mark.parametrize(
    ("sample", "keys"),
    # The first sample is too thin to be a panel itself.
    [(300, {"group": "asset", "controls": ["size"]}), (900, {"relative": "demean", "drop": ["asset"]})],
)
def test_the_factor_figures_are_those_of_one_machine(sample, keys):
    random = np.random.default_rng(0)
    table = panel(random, assets=100, periods=120, span=3, value=0.2, size=0.1, noise=0)
    table = untidy(table.assign(value=table.value.mask(table.noise > 1.5)), random)
    folder, keys = as_folder(table), keys | {"time": "time"}
    ours, theirs = (
        each.factors().result for each in (on_cluster(folder, max_rows=sample, **keys), Study(folder, **keys))
    )
    for name in ("table", "ic", "spread"):
        pd.testing.assert_frame_equal(getattr(ours, name), getattr(theirs, name), rtol=1e-6, atol=1e-9)
    for name in ("rows", "label_span", "stretch_starts", "ambiguous_rows", "between_periods"):
        assert getattr(ours, name) == pytest.approx(getattr(theirs, name))
    assert ours.rows == len(table) and ours.label_span == 3


@pytest.mark.parametrize("is_binary", [False, True])
def test_rows_whose_target_is_a_code_are_left_out_of_every_file(is_binary):
    table = small_table(1200)
    table["label"] = ((table.label > 0) * 1.0 if is_binary else table.label).mask(table.c > 1, -999)
    assert len(rows_of(on_cluster(as_folder(table), max_rows=300))) == (table.c <= 1).sum()


def test_each_file_is_encoded_as_the_whole_table_is(tmp_path):
    table = small_table(1200).assign(day=np.repeat(pd.date_range("2024-01-01", periods=12), 100), year=[1, 2] * 600)
    # The first file's codes all look like numbers, and the last spells its flags its own way.
    table["code"] = np.r_[["01", "1", "2"] * 200, ["1", "x", "y"] * 200]
    table["flag"] = np.r_[["yes", "no"] * 500, ["YES", "NO"] * 100]
    table["size"], table["far"] = np.arange(1200) % 3 + 0.5, 1e9 + table.c
    for (year, part), rows in table.groupby(["year", np.arange(1200) // 200]):
        (folder := tmp_path / "t" / f"year={year}").mkdir(parents=True, exist_ok=True)
        rows.drop(columns="year").to_csv(folder / f"{part}.csv", index=False)
    keys = {"categorical": ["size"], "where": {"kind": "red"}, "keep": ["day"]}
    ours, theirs = rows_of(on_cluster("t", max_rows=150, **keys)), rows_of(Study("t", **keys))
    assert len(ours) == (table.kind == "red").sum() and {"code", "flag", "size", "far", "year", "day"} <= set(ours)
    pd.testing.assert_frame_equal(ours, theirs, check_categorical=False, rtol=0, atol=1e-5)


def test_periods_that_span_files_are_whole_for_relative():
    table = small_table(1200).assign(day=np.arange(1200) % 20)
    folder, keys = as_folder(table), {"time": "day", "relative": "demean"}
    ours, theirs = rows_of(on_cluster(folder, max_rows=400, **keys)), rows_of(Study(folder, **keys))
    ours, theirs = (each.sort_values("label", ignore_index=True) for each in (ours, theirs))
    pd.testing.assert_frame_equal(ours, theirs, check_categorical=False)


def test_a_file_that_reads_differently_alone_is_refused():
    # Alone, the second file has nothing to show that its point groups thousands.
    table = small_table(600).assign(price=[f"{row},5" for row in range(300)] + [f"1.{row}" for row in range(100, 400)])
    with pytest.raises(InputError, match=r"Read by itself, part-1\.csv gives “price” other values"):
        on_cluster(as_folder(table, 2, "csv"), max_rows=200, keep=["price"])


def test_weights_that_read_differently_alone_are_refused():
    weights = [f"{row},5" for row in range(300)] + [f"1.{row}" for row in range(100, 400)]
    table = small_table(600)[["kind"]].assign(w=weights, label=range(600))
    with pytest.raises(InputError, match="the files give the weights in “w” other sizes"):
        on_cluster(as_folder(table, 2, "csv"), max_rows=200, weight="w")


def test_the_total_of_all_files_is_no_record_and_the_brief_tells_of_the_sample():
    table = small_table(600)[["kind", "a", "label"]].assign(a=lambda t: t.a + 9, label=lambda t: t.label + 20)
    table.loc[[199, 399], "kind"], table.loc[599] = "average", ["Total", *table[["a", "label"]][:599].sum()]
    study = on_cluster(as_folder(table, 3), max_rows=60, methods=["roc_auc"])
    assert study.roc_auc().result.rows == 599
    assert "They are a random sample of 600." in study.merge().brief_page().decode()


def test_a_class_that_the_sample_lacks_is_refused():
    table = with_task(small_table(2000), "multiclass")
    table.loc[1500, "label"] = "rare"
    with pytest.raises(InputError, match="has the class “rare”, which the sample lacks"):
        on_cluster(as_folder(table), max_rows=50)


def test_partitions_that_are_gone_are_an_error_and_are_made_again():
    folder = as_folder(small_table(600))
    study = on_cluster(folder, max_rows=100)
    next(Path("reports").rglob("1-0.X.npy")).unlink()
    with pytest.raises(InputError, match="run the same command again"):
        study.roc_auc()
    assert on_cluster(folder, max_rows=100).roc_auc().result.rows == 600


def _die_once(marker):
    try:
        marker.touch(exist_ok=False)
    except FileExistsError:
        return
    os.kill(os.getpid(), signal.SIGKILL)


def _total_but_for_a_death(marker, data):
    _die_once(marker)
    return data.y.sum()


class _Dying(xgboost.callback.TrainingCallback):
    def __init__(self, marker):
        self.marker = marker

    def after_iteration(self, model, epoch, evals_log):
        return _die_once(self.marker)


def test_a_lost_worker_costs_a_sum_only_time_and_ends_a_fit_with_a_message(tmp_path, monkeypatch):
    table = small_table(900)
    study = on_cluster(as_folder(table), max_rows=100)
    spread, workers = study._context.spread, shared_cluster().scheduler.workers
    assert spread.sum(partial(_total_but_for_a_death, tmp_path / "sum"), "") == pytest.approx(table.label.sum())
    assert (tmp_path / "sum").exists()
    wait_until(lambda: len(workers) == 2)

    from xgboost import dask as on_dask

    with monkeypatch.context() as patch, pytest.raises(InputError, match="perhaps because a worker was lost"):
        patch.setattr(on_dask, "train", partial(on_dask.train, callbacks=[_Dying(tmp_path / "fit")]))
        train_spread(spread, {}, 5, (0, 1), list("qqqqc"))
    assert (tmp_path / "fit").exists()
    # With squared error, a root's cover counts the rows.
    assert study._context.boosted.booster.trees_to_dataframe().at[0, "Cover"] == len(table)


def test_workers_that_an_interrupted_fit_left_locked_are_an_error_and_no_endless_wait(monkeypatch):
    monkeypatch.setattr("featrank.models.boosting_spread.LOCK_SECONDS", 0.1)
    study = on_cluster(as_folder(small_table(300)), max_rows=100)
    refused = pytest.raises(InputError, match="restart the workers")
    with Client(shared_cluster()) as client, MultiLock(list(client.nthreads())[:1], client), refused:
        study.xgboost()


def test_the_command_spreads_a_large_folder_and_keeps_its_results_apart(tmp_path, command):
    short_workspace(tmp_path)
    table = with_task(small_table(3000), "binary")
    run = ["run", as_folder(table), "--methods", "roc_auc", "--set", "max_rows=300", "--set", "name=t"]
    folder, exact = tmp_path / "reports" / "t", roc_auc_score(table.label == "yes", table.a) - 0.5

    def error(*options):
        done = command(*run, *options)
        assert done.returncode == 0, done.stderr
        return abs(ranking_of(folder).set_index("feature").at["a", "roc_auc"] - exact)

    assert error() > 1e-3 > error("--scheduler", shared_cluster().scheduler_address)
    assert "The cluster counted all 3,000 rows" in (folder / "roc_auc.html").read_text(encoding="utf-8")
    assert "127.0.0.1" not in str(manifest_of(folder)) and manifest_of(folder)["rows"] == 3000
