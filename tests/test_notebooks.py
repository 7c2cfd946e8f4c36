"""The notebooks as committed, under stock papermill and in JupyterLab."""

import ast
import os
import re
import secrets
import socket
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest

import featrank
from featrank.params.workspace import create_workspace
from featrank.stages import STAGES
from tests.support import ROOT, manifest_of, ranking_of, small_table, statuses, wait_until

NOTEBOOKS = sorted([*ROOT.glob("notebooks/*.ipynb"), *ROOT.glob("notebooks/extras/*.ipynb")])
# As in an activated environment, where the kernel python3 is this interpreter.
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def papermill(notebook, *arguments, cwd=None):
    command = [
        sys.executable,
        "-m",
        "papermill",
        ROOT / "notebooks" / notebook,
        Path("out.ipynb").absolute(),
        *arguments,
    ]
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, env=ENVIRONMENT, cwd=cwd)


def shown():
    return str([cell.get("outputs") for cell in nbformat.read("out.ipynb", 4).cells])


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_committed_notebook_has_no_outputs_no_logic_and_only_public_names(path):
    notebook = nbformat.read(path, 4)
    assert re.fullmatch(r"# .*\?", notebook.cells[0].source)
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        assert (cell.outputs, cell.execution_count) == ([], None)
        assert not any(
            isinstance(node, ast.FunctionDef | ast.Lambda | ast.ImportFrom) for node in ast.walk(ast.parse(cell.source))
        )
        assert set(re.findall(r"featrank\.(\w+)", cell.source)) <= set(featrank.__all__)


def test_every_notebook_runs_alone_in_any_order_and_gives_the_apis_numbers(tmp_path):
    (tmp_path / "params").mkdir()
    (tmp_path / "notebooks").mkdir()
    small_table().to_csv("small.csv", index=False)
    (tmp_path / "params" / "small.yaml").write_text("data: small.csv\nseed: 3\nxgboost_params: {n_estimators: 40}")
    folder = tmp_path / "reports" / "small"
    for stage in [*list(STAGES.values())[-2::-1], STAGES["merge"]]:
        done = papermill(stage.notebook, "-f", "../params/small.yaml", cwd=tmp_path / "notebooks")
        assert done.returncode == 0, done.stderr
        assert "unknown parameter" not in done.stderr and "stderr" not in shown()
    expected = featrank.Study(params="params/small.yaml").importances()
    pd.testing.assert_frame_equal(ranking_of(folder), expected, check_dtype=False, rtol=1e-8)
    assert set(statuses(folder).values()) == {"ok"} and manifest_of(folder)["rows"] == 300


def test_the_merge_names_what_is_missing_or_stale_and_mixes_nothing(tmp_path, table_file):
    values = ["-p", "data", table_file, "-p", "target", "label", "-p", "out", "elsewhere"]
    assert papermill("30_roc_auc.ipynb", *values, "-p", "auc_threshold", "1").returncode == 0
    assert papermill("90_merge.ipynb", *values).returncode == 0
    assert "The ROC AUC stage is stale" in shown() and "--methods shap" in shown()
    assert not (tmp_path / "elsewhere" / "small" / "feature_importances.csv").exists()


@pytest.mark.parametrize(
    ("key", "message"),
    [("target", "no column “lable”. Did you mean “label”?"), ("traget", "no key “traget”. Did you mean “target”?")],
)
def test_a_mistake_is_papermills_error(table_file, key, message):
    done = papermill("00_data.ipynb", "-p", "data", table_file, "-p", key, "lable")
    assert done.returncode and f"InputError: There is {message}" in done.stderr


def test_a_dataframe_works_as_a_file_does(tmp_path):
    study = featrank.Study.from_notebook({"data": small_table(), "name": "mine"})
    study.roc_auc()
    again = featrank.Study.from_notebook({"data": small_table(), "name": "mine"})
    assert again.merge().table["roc_auc"].to_dict() == study.roc_auc().table["roc_auc"].to_dict()
    assert list(ranking_of(tmp_path / "reports" / "mine")) == ["feature", "rank", "roc_auc", "flags"]


def test_run_all_in_jupyterlab(browser, tmp_path):
    create_workspace(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port, token = probe.getsockname()[1], secrets.token_hex()
    homes = {name: str(tmp_path / name) for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR")}
    options = [f"--port={port}", "--ip=127.0.0.1", f"--IdentityProvider.token={token}", "--no-browser", "--allow-root"]
    offline = [
        "--LabApp.news_url=",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    server = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", "notebooks", *options, *offline],
        env=ENVIRONMENT | homes,
        stderr=subprocess.DEVNULL,
    )
    try:
        wait_until(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
        page = browser.new_page(viewport={"width": 1200, "height": 6000})
        page.set_default_timeout(120_000)
        page.goto(f"http://127.0.0.1:{port}/lab/tree/30_roc_auc.ipynb?token={token}")
        page.get_by_text(re.compile(r"\| Idle")).wait_for()
        page.get_by_role("menuitem", name="Run", exact=True).click()
        page.locator('.lm-Menu [data-command="runmenu:run-all"]').click()
        page.locator(".jp-OutputArea table.dataframe").wait_for()
        assert page.locator(".jp-OutputArea img").count() == 2
        assert "strong" in page.locator(".jp-OutputArea .lead").inner_text()
        assert page.locator('[data-mime-type="application/vnd.jupyter.stderr"]').count() == 0
        assert (tmp_path / "reports" / "demo" / "results" / "roc_auc.json").exists()
    finally:
        server.terminate()
        server.wait()
