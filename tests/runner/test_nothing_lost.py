"""Interruptions, failures and repeated runs."""

import errno
import json
import os
import re
import signal
import subprocess

import nbformat
import pandas as pd
import psutil
import pytest

import featrank
from featrank.facts import fact
from featrank.params import fingerprint
from featrank.wording import wording
from tests.support import (
    COMMAND,
    manifest_of,
    numbers_table,
    pausing_cell,
    plant_cell,
    ranking_of,
    short_workspace,
    small_table,
    statuses,
    wait_until,
)

RUN = ["run", "small.csv", "--methods", "roc_auc,permutation"]


@pytest.fixture
def folder(tmp_path):
    numbers_table().to_csv(tmp_path / "small.csv", index=False)
    short_workspace(tmp_path)
    return tmp_path / "reports" / "small"


def executed(done):
    assert done.returncode == 0, done.stderr
    return [line.split()[1] for line in done.stdout.splitlines() if " ok in " in line]


def assert_finished(folder):
    expected = featrank.Study("small.csv", methods=["roc_auc", "permutation"]).importances()
    pd.testing.assert_frame_equal(ranking_of(folder), expected, check_dtype=False, rtol=1e-8)


def assert_whole(folder):
    for path in (path for path in folder.rglob("*") if path.is_file()):
        if path.suffix in (".json", ".ipynb"):
            json.loads(path.read_bytes())
        elif path.suffix == ".parquet":
            pd.read_parquet(path)
        elif path.suffix == ".xlsx":
            pd.read_excel(path, engine="openpyxl")
        else:
            assert path.read_bytes().rstrip(b" ").endswith(b"</html>" if path.suffix == ".html" else b"\n")


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_only_what_changed_is_run_again(tmp_path, folder, command):
    stages = ["data", "roc_auc", "permutation", "merge"]
    first = command(*RUN)
    assert executed(first) == stages
    assert first.stdout.splitlines()[-1] == f"Report: {folder / 'index.html'}"
    assert executed(command(*RUN)) == []
    assert executed(command(*RUN, "--set", "auc_threshold=1")) == ["roc_auc", "merge"]
    plant_cell(tmp_path, "50_permutation.ipynb", "print('my own cell')")
    assert executed(command(*RUN, "--set", "auc_threshold=1")) == ["permutation", "merge"]
    assert "my own cell" in (folder / "permutation.html").read_text(encoding="utf-8")
    assert executed(command(*RUN, "--set", "auc_threshold=1", "--force")) == stages
    assert len(list((folder / "history").iterdir())) == 1


def test_another_language_computes_nothing_again(tmp_path, folder, command):
    def computed():
        places = [folder / "results", folder.parent / ".cache" / "small"]
        return {path: path.stat().st_mtime_ns for place in places for path in place.rglob("*")}

    executed(command(*RUN))
    before, ranking = computed(), (folder / "feature_importances.csv").read_bytes()
    done = command(*RUN, "--set", "language=zh")
    assert done.stdout.splitlines()[-1] == f"报告：{folder / 'index.html'}"
    assert len(before) > 5 and computed() == before and not (folder / "history").exists()
    assert (folder / "feature_importances.csv").read_bytes() == ranking
    notes = pd.read_csv(folder / "columns.csv")["note"]
    assert notes.str.contains("[一-鿿]").all()
    assert list(pd.read_excel(folder / "report.xlsx", 2, engine="openpyxl")["note"]) == list(notes)
    assert all('lang="zh' in page.read_text(encoding="utf-8") for page in folder.parent.rglob("*.html"))


def test_the_summary_is_there_before_the_slower_stages_start(tmp_path, folder, command):
    small_table().to_csv("small.csv", index=False)
    plant_cell(tmp_path, "30_roc_auc.ipynb", f"import shutil; shutil.copytree({str(folder)!r}, '../early')")
    done = command("run", "small.csv", "--methods", "roc_auc,evidence")
    assert executed(done) == ["data", "evidence", "roc_auc", "merge"]
    assert f"can be read now, in {folder / 'index.html'}" in done.stdout.splitlines()[2]
    early, final = ((place / "index.html").read_text(encoding="utf-8") for place in (tmp_path / "early", folder))
    for verdict in (
        "“<b>a</b>”, “<b>b</b>” and “<b>kind</b>” were shown to",
        "3 of 5 features tell something",
    ):
        assert verdict in early and verdict in final
    assert "Still to come: ROC AUC." in early and "Still to come" not in final
    assert all((tmp_path / "early" / name).exists() for name in re.findall(r'href="(?:\./)?([\w.]+)"', early))
    assert not {"feature_importances.csv", "report.html"} & {path.name for path in (tmp_path / "early").iterdir()}


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_exit_status_goes_by_an_errors_kind_and_not_by_its_words(tmp_path, folder, command, language):
    refusal = featrank.InputError(fact("store.cannot_write", folder="x", cause="full"))
    run = ["run", "small.csv", "--methods", "roc_auc", "--set", f"language={language}"]
    for cause, status in ((refusal.fact, 2), (str(refusal), 1)):
        short_workspace(tmp_path)
        code = f"from featrank.facts import Fact\nraise featrank.InputError({cause!r})"
        plant_cell(tmp_path, "30_roc_auc.ipynb", code)
        done = command(*run)
        assert done.returncode == status
        assert (wording(language)(cause) if status == 2 else cause) in done.stderr
    with pytest.raises(featrank.StageError) as failure:
        featrank.run("small.csv", methods="roc_auc")
    assert (failure.value.kind, failure.value.fact["stage"]) == ("runner.stage_failed", "roc_auc")


def test_a_new_version_changes_every_fingerprint(monkeypatch):
    prints = fingerprint.Fingerprints(featrank.Study("demo").params, "hash")
    before = prints.stage("shap")
    monkeypatch.setattr(fingerprint, "__version__", "99")
    assert prints.stage("shap") != before


def test_other_data_move_the_old_tables_to_history_and_nothing_is_mixed(folder, command):
    executed(command(*RUN))
    old = (folder / "feature_importances.csv").read_bytes()
    (folder / "notes.txt").write_text("mine")
    numbers_table(seed=1).to_csv("small.csv", index=False)
    executed(command("run", "small.csv", "--methods", "roc_auc"))
    (earlier,) = (folder / "history").iterdir()
    assert (earlier / "feature_importances.csv").read_bytes() == old
    assert manifest_of(earlier)["data_hash"] != manifest_of(folder)["data_hash"]
    assert "permutation" not in ranking_of(folder) and not list(folder.rglob("*permutation*"))
    assert "Permutation stage is stale" in (folder / "index.html").read_text(encoding="utf-8")
    assert (folder / "notes.txt").read_text() == "mine"


def test_a_folder_with_someone_elses_files_is_left_alone(folder):
    folder.mkdir(parents=True)
    (folder / "index.html").write_text("mine")
    with pytest.raises(featrank.InputError, match=r"holds index\.html"):
        featrank.run("small.csv")
    assert [path.read_text() for path in folder.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("import sys; sys.exit(0)", "SystemExit"),
        ("import os; os.kill(os.getpid(), 9)", "DeadKernelError"),
    ],
)
def test_a_failing_stage_costs_only_itself(tmp_path, folder, command, code, error):
    plant_cell(tmp_path, "30_roc_auc.ipynb", code)
    done = command(*RUN)
    said = "The kernel died" if error == "DeadKernelError" else error
    assert done.returncode == 1 and said in done.stderr and "Traceback" not in done.stderr
    assert [statuses(folder)[name] for name in ("roc_auc", "permutation", "merge", "shap")] == [
        "failed",
        "ok",
        "ok",
        "skipped",
    ]
    (cell,) = (
        cell for cell in nbformat.read(folder / "notebooks" / "30_roc_auc.ipynb", 4).cells if cell.source == code
    )
    assert error in [output.get("ename") for output in cell.outputs]
    assert "ROC AUC stage failed" in (folder / "index.html").read_text(encoding="utf-8")
    assert "roc_auc" not in ranking_of(folder)
    short_workspace(tmp_path)
    assert executed(command(*RUN)) == ["roc_auc", "merge"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_no_kernel_and_the_same_command_finishes(tmp_path, folder, command, how):
    marker = tmp_path / "paused"
    plant_cell(tmp_path, "50_permutation.ipynb", pausing_cell(marker))
    process = subprocess.Popen(
        [*COMMAND, *RUN],
        stderr=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    kernel = int(wait_until(lambda: marker.exists() and marker.read_text()))
    process.send_signal(how)
    assert "Traceback" not in process.communicate()[1] and process.returncode
    wait_until(lambda: is_gone(kernel), 20)
    assert executed(command(*RUN)) == ["permutation", "merge"]
    assert_finished(folder)


def test_kills_while_files_appear_leave_each_one_whole(folder, command):
    for sign in ("run.json", "results/roc_auc.table.parquet", "feature_importances.csv"):
        process = subprocess.Popen([*COMMAND, *RUN], stdout=subprocess.DEVNULL)
        wait_until((folder / sign).exists)
        for victim in [*psutil.Process(process.pid).children(), process]:
            victim.kill()
        process.wait()
        assert_whole(folder)
    executed(command(*RUN))
    assert_finished(folder)
    assert not (folder / "history").exists()


def test_two_runs_into_one_folder_take_turns(folder, command):
    run = ["run", "small.csv", "--methods", "roc_auc"]
    first = subprocess.Popen([*COMMAND, *run, "--set", "auc_threshold=0"], stdout=subprocess.DEVNULL)
    wait_until((folder / "run.json").exists)
    assert first.poll() is None
    executed(command(*run, "--set", "auc_threshold=1"))
    assert first.wait() == 0 and len(list((folder / "history").iterdir())) == 1
    assert_whole(folder)
    for place in (folder, *(folder / "history").iterdir()):
        cut = manifest_of(place)["parameters"]["auc_threshold"]
        expected = featrank.Study("small.csv", auc_threshold=cut).roc_auc().table["roc_auc"]
        assert ranking_of(place).set_index("feature")["roc_auc"].to_dict() == pytest.approx(expected.to_dict())


def test_a_full_disk_leaves_the_earlier_results_whole(folder, warm, monkeypatch):
    def files():
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    featrank.run("small.csv", methods=["roc_auc"])
    before = files()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(featrank.InputError, match="No space left"):
        featrank.run("small.csv", methods=["roc_auc"], seed=1)
    assert before.items() <= files().items()


def test_selected_yaml_runs_as_it_is(demo_run, tmp_path, command):
    short_workspace(tmp_path)
    done = command("run", demo_run / "selected.yaml", "--methods", "roc_auc")
    assert done.returncode == 0, done.stderr
    kept = set(ranking_of(demo_run.with_name("demo-selected"))["feature"])
    assert {"u_shape", "medium"} <= kept and not any("noise" in name for name in kept)
