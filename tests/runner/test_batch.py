"""Many runs, here and on a cluster."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import psutil
import pytest
from distributed import Client

import featrank
from featrank.params.files import resolve
from featrank.runner.cluster import run_on_cluster
from featrank.runner.jobs import Job
from featrank.runner.kernel import Kernel
from featrank.threads import at_most
from tests.clusters import new_cluster
from tests.support import (
    manifest_of,
    numbers_table,
    pausing_cell,
    plant_cell,
    ranking_of,
    short_workspace,
    small_table,
    wait_until,
)

BATCH = ["run", "params/one.yaml", "params/broken.yaml", "params/two.yaml", "--methods", "roc_auc"]


@pytest.fixture
def reports(tmp_path):
    short_workspace(tmp_path)
    for seed, name in enumerate(["one", "two", "broken"]):
        (tmp_path / "params" / f"{name}.yaml").write_text(f"data: {name}.csv")
        (tmp_path / f"{name}.csv").write_text("" if name == "broken" else numbers_table(seed).to_csv(index=False))
    return tmp_path / "reports"


@pytest.fixture
def cluster():
    with new_cluster(dashboard_address=None) as running:
        yield running


def assert_only_the_broken_one_failed(reports, status, errors):
    assert status == 2 and errors.splitlines() == [
        "featrank: broken: broken.csv is empty. Check that it was saved whole."
    ]
    for name in ("one", "two"):
        expected = featrank.Study(f"{name}.csv", methods=["roc_auc"]).importances()
        pd.testing.assert_frame_equal(ranking_of(reports / name), expected, check_dtype=False, rtol=1e-8)
    index = (reports / "index.html").read_text(encoding="utf-8")
    assert "broken.csv is empty" in index and 'href="./two/index.html"' in index and "<svg" in index


def test_a_broken_table_costs_only_itself_and_only_it_is_redone(reports, command, kernel, monkeypatch):
    kernels = [Kernel(threads=1), kernel]
    monkeypatch.setattr("featrank.runner.local.Kernel", lambda threads: kernels.pop() if kernels else kernel)
    with at_most(2):
        done = command(*BATCH, "--jobs", 2)
    assert not kernels
    assert_only_the_broken_one_failed(reports, done.returncode, done.stderr)
    small_table().to_csv("broken.csv", index=False)
    done = command(*BATCH)
    assert done.returncode == 0
    assert {line.split(":")[0] for line in done.stdout.splitlines() if " ok in " in line} == {"broken"}
    assert "is empty" not in (reports / "index.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("text", "message"),
    [("data: [", "not valid YAML"), ("dta: x.csv", "no key “dta”"), ("data: sub/One.csv", "Two runs would write")],
)
def test_a_fault_in_a_params_file_refuses_the_batch(tmp_path, reports, command, text, message):
    (tmp_path / "params" / "two.yaml").write_text(text)
    done = command(*BATCH)
    assert done.returncode == 2 and message in done.stderr
    assert not reports.exists()


def test_a_run_for_each_target_and_each_value(tmp_path, warm):
    short_workspace(tmp_path)
    table = small_table().assign(market=lambda table: (table.kind == "red").map({True: "日本", False: "a/b"}))
    out = featrank.run(table, name="t", target=["label", "a"], by="market", methods=["roc_auc"])
    assert {path.name for path in out.glob("t-*")} == {"t-label-日本", "t-label-a_b", "t-a-日本", "t-a-a_b"}
    assert manifest_of(out / "t-a-日本")["rows"] == (table.market == "日本").sum()
    expected = featrank.Study(
        table[table.market == "a/b"].drop(columns=["a", "market"]), methods=["roc_auc"]
    ).importances()
    pd.testing.assert_frame_equal(ranking_of(out / "t-label-a_b"), expected, check_dtype=False, rtol=1e-8)


def test_a_cluster_gives_the_same_tables_although_a_worker_is_killed(tmp_path, reports, command, cluster):
    marker = tmp_path / "paused"
    plant_cell(tmp_path, "30_roc_auc.ipynb", pausing_cell(marker))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(
            lambda: psutil.Process(int(wait_until(lambda: marker.exists() and marker.read_text()))).parent().kill()
        )
        done = command(*BATCH, "--scheduler", cluster.scheduler_address)
    assert_only_the_broken_one_failed(reports, done.returncode, done.stderr)
    assert "roc_auc     ok" in done.stdout


def test_runs_on_a_cluster_share_the_cores_of_their_machine(reports, cluster):
    def pretend():
        import dask.system

        import featrank.runner.cluster

        dask.system.CPU_COUNT = 12
        featrank.runner.cluster.run_job = lambda job, kernel, listen: kernel.threads

    with Client(cluster) as client:
        client.run(pretend)
    jobs = [Job(resolve({"data": "demo"}, reports.parent), reports.parent)]
    assert run_on_cluster(jobs, cluster.scheduler_address, print) == [12]
    assert run_on_cluster(jobs * 3, cluster.scheduler_address, print) == [6] * 3


def test_workers_with_another_version_or_other_files_are_refused(reports, command, cluster):
    def hide_files():
        import os

        os.path.exists = lambda path, exists=os.path.exists: "reports" not in str(path) and exists(path)

    def age():
        import featrank.version

        featrank.version.__version__ = "0.0.1"

    with Client(cluster) as client:
        for spoil, message in ((hide_files, "cannot see"), (age, "has featrank 0.0.1")):
            client.run(spoil, workers=list(client.nthreads())[:1])
            done = command(*BATCH, "--scheduler", cluster.scheduler_address)
            assert done.returncode == 2 and message in done.stderr
    assert not (reports / "one").exists()


def test_a_scheduler_that_does_not_answer(reports, command, monkeypatch):
    monkeypatch.setattr("featrank.connection.CONNECT_SECONDS", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        done = command(*BATCH, "--scheduler", f"tcp://127.0.0.1:{silent.getsockname()[1]}")
    assert done.returncode == 2 and done.stderr.startswith("featrank: No Dask scheduler answers")
