"""The notebooks as committed, under stock papermill and in JupyterLab."""

import ast
import json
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
from featrank.runner.engine import first_error
from featrank.stages import STAGES
from featrank.store.tables import read_csv
from tests.support import ROOT, manifest_of, ranking_of, short_workspace, small_table, statuses, wait_until, with_task

NOTEBOOKS = sorted([*ROOT.glob("notebooks/*.ipynb"), *ROOT.glob("notebooks/extras/*.ipynb")])
# As in an activated environment, where the kernel python3 is this interpreter.
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


QUICK = "xgboost_params = {'n_estimators': 10}\nforest_params = {'n_estimators': 10}"
SMALL = "data = 'small.csv'\ntarget = 'label'"


@pytest.fixture
def lab(tmp_path, table_file, kernel):
    """Run All, as in JupyterLab: from the notebook's own folder, with `keys` typed into its parameters cell."""
    short_workspace(tmp_path)

    def run_all(notebook, keys="", *, then="", fails=False):
        if not isinstance(notebook, nbformat.NotebookNode):
            notebook = nbformat.read(tmp_path / "notebooks" / notebook, 4)
        place = next(
            place for place, cell in enumerate(notebook.cells) if "parameters" in cell.metadata.get("tags", [])
        )
        notebook.cells[place].source += f"\n{keys}"
        notebook.cells.insert(place + 1, nbformat.v4.new_code_cell(then))
        for cell in notebook.cells:
            cell.metadata.pop("tags", None)  # the runner leaves out the explorations
        executed = kernel.execute(notebook, {}, tmp_path / "notebooks", lambda text: None)
        error = first_error(executed)
        assert bool(error) == fails, error and "\n".join(error.traceback)
        outputs = [output for cell in executed.cells for output in cell.get("outputs", [])]
        assert not [output.text for output in outputs if output.get("name") == "stderr"]
        return error.evalue if fails else "".join(output.get("data", {}).get("text/html", "") for output in outputs)

    return run_all


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "reports" / "small"


def whole(name):
    return ROOT / "notebooks" / name


def papermill(notebook, *arguments, cwd=None):
    command = [sys.executable, "-m", "papermill", notebook, Path("out.ipynb").absolute(), *arguments]
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, env=ENVIRONMENT, cwd=cwd)


def files_in(folder):
    return {path: path.read_bytes() for path in folder.glob("*.*") if path.name != "run.json"}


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


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_opens_with_few_keys(path):
    (cell,) = (cell for cell in nbformat.read(path, 4).cells if "parameters" in cell.metadata.get("tags", []))
    assert len(ast.parse(cell.source).body) <= 10


def test_the_notebooks_run_in_any_order_give_the_apis_numbers_and_end_in_a_report(tmp_path, lab, folder):
    """The table is a panel with two classes, which suits every stage."""
    table = with_task(small_table(), "binary")[["a", "b", "kind", "label"]]
    table.assign(day=table.index // 20).to_csv("small.csv", index=False)
    quick = "xgboost_params: {n_estimators: 10}\nforest_params: {n_estimators: 10}"
    (tmp_path / "params" / "small.yaml").write_text(f"data: small.csv\ntime: day\nseed: 3\n{quick}")
    for stage in [*list(STAGES.values())[-2::-1], STAGES["merge"]]:
        shown = lab(whole(stage.notebook), "params = 'params/small.yaml'")
    expected = featrank.Study(params="params/small.yaml").importances()
    pd.testing.assert_frame_equal(read_csv(folder / "feature_importances.csv"), expected, check_dtype=False, rtol=1e-8)
    assert set(statuses(folder).values()) == {"ok"} and manifest_of(folder)["rows"] == 300
    links = {(tmp_path / "notebooks" / link).resolve() for link in re.findall(r'href="(\./[^"]*)"', shown)}
    assert {folder / "index.html", folder / "report.html"} <= links and all(link.is_file() for link in links)
    assert all((folder / stage.page).is_file() for stage in STAGES.values())


@pytest.mark.parametrize("stage", [stage for stage in STAGES.values() if stage.needs], ids=lambda stage: stage.name)
def test_a_notebook_that_does_not_suit_the_table_says_so(lab, stage):
    assert "does not apply here" in lab(whole(stage.notebook), SMALL)


def test_the_merge_names_what_is_missing_or_stale_and_mixes_nothing(lab, folder):
    lab("30_roc_auc.ipynb", f"{SMALL}\nauc_threshold = 1")
    shown = lab("90_merge.ipynb", SMALL)
    assert re.search("ROC AUC[^.]* stale", shown) and "SHAP" in shown
    assert (folder / "run.json").exists() and not (folder / "feature_importances.csv").exists()


def test_notebooks_over_the_commands_folder_leave_no_page_that_disagrees(lab, command, folder):
    assert command("run", "small.csv", "--methods", "roc_auc").returncode == 0
    before = files_in(folder)
    lab("90_merge.ipynb", SMALL)
    lab("30_roc_auc.ipynb", f"{SMALL}\nseed = 1")
    assert {path.name for path in before} == {path.name for path in files_in(folder)}
    assert not [path.name for path in before if path.suffix != ".xlsx" and path.read_bytes() != before[path]]
    for notebook in ("30_roc_auc.ipynb", "50_permutation.ipynb"):
        lab(notebook, SMALL)
    assert "no longer matched" in lab("90_merge.ipynb", SMALL)
    assert "permutation" in ranking_of(folder) and not (folder / "report.html").exists()
    assert not any((folder / stage.page).exists() for stage in STAGES.values())


def test_a_merge_with_another_key_names_it_and_says_where_the_report_went(lab, command, folder):
    assert command("run", "small.csv", "--methods", "roc_auc").returncode == 0
    report = (folder / "report.html").read_bytes()
    shown = lab("90_merge.ipynb", f"{SMALL}\nseed = 1")
    (earlier,) = (folder / "history").iterdir()
    assert "<code>seed</code>" in shown and f"small/history/{earlier.name}" in shown
    assert (earlier / "report.html").read_bytes() == report


def test_a_model_object_in_two_notebooks_merges(lab, folder):
    keys = (
        "import pandas as pd\nfrom sklearn.tree import DecisionTreeRegressor\ndata = pd.read_csv('../small.csv')\n"
        "model = DecisionTreeRegressor(max_depth=3, random_state=0).fit(data[['a', 'b']], data['label'])\n"
        "name = 'small'"
    )
    lab("20_xgboost.ipynb", keys)
    assert "stale" not in lab("90_merge.ipynb", keys)
    assert list(ranking_of(folder).sort_values("model_permutation")["feature"]) == ["b", "a"]


def test_only_the_parameters_cell_sets_keys_and_a_mistyped_one_is_named(lab, folder):
    steps = "late = {'c'}\ndrop = [column for column in 'cd' if column in late]"
    lab("00_data.ipynb", f"{SMALL}\n{steps}", then="from time import time\nname, features, target = 'mine', ['a'], 'b'")
    parameters = manifest_of(folder)["parameters"]
    assert [parameters[key] for key in ("name", "features", "time", "target")] == ["small", None, None, "label"]
    assert "no key “traget”. Did you mean “target”?" in lab("00_data.ipynb", "traget = 'a'", fails=True)


@pytest.mark.parametrize("in_parameters_cell", [True, False])
def test_a_runs_parameters_win_over_a_saved_notebooks(tmp_path, lab, command, folder, in_parameters_cell):
    notebook = nbformat.read(path := tmp_path / "notebooks" / "30_roc_auc.ipynb", 4)
    own = "import pandas as pd\ndata = pd.read_csv('../small.csv').rename(columns=str.upper)\ntarget = 'A'\n"
    cell = notebook.cells[2 if in_parameters_cell else 3]
    cell.source = f"{cell.source}\n{own}" if in_parameters_cell else own + cell.source
    nbformat.write(notebook, path)
    assert command("run", "small.csv", "--methods", "roc_auc").returncode == 0
    assert ranking_of(folder)["feature"][0] == "a"


def test_the_comparison_runs_as_committed(lab):
    assert "strong" in lab(whole("extras/compare.ipynb"))


def first_release():
    """The code cells of the notebooks that `featrank init` copied in the first release."""
    stored = json.loads((ROOT / "tests" / "fixtures" / "notebooks_1.json").read_bytes())
    return {
        name: nbformat.v4.new_notebook(
            cells=[nbformat.v4.new_code_cell(cell["source"], metadata={"tags": cell["tags"]}) for cell in cells]
        )
        for name, cells in stored.items()
    }


def test_the_first_releases_notebooks_still_run(tmp_path, lab, command, folder):
    small_table()[["a", "b", "kind", "label"]].to_csv("small.csv", index=False)
    notebooks = first_release()
    comparison = notebooks.pop("extras/compare.ipynb")
    for notebook in notebooks.values():
        lab(notebook, f"{SMALL}\n{QUICK}")
    assert {"mdi", "xgb", "roc_auc", "shap", "permutation", "verdict", "selected"} <= set(ranking_of(folder))
    lab(comparison, "before = after = 'reports/small'")
    for name, notebook in first_release().items():
        nbformat.write(notebook, tmp_path / "notebooks" / Path(name).name)
    assert command("run", "small.csv", "--methods", "roc_auc", "--out", "again").returncode == 0
    assert ranking_of(tmp_path / "again" / "small")["feature"][0] == "a"


def test_stock_papermill_takes_every_key(tmp_path, lab, folder):
    (tmp_path / "params" / "small.yaml").write_text("data: small.csv\nseed: 3")
    arguments = "-f", "../params/small.yaml", "-p", "sample_rows", 200
    done = papermill("30_roc_auc.ipynb", *arguments, cwd=tmp_path / "notebooks")
    assert done.returncode == 0, done.stderr
    assert [manifest_of(folder)["parameters"][key] for key in ("seed", "sample_rows")] == [3, 200]


@pytest.mark.parametrize(
    ("key", "message"),
    [("target", "no column “lable”. Did you mean “label”?"), ("traget", "no key “traget”. Did you mean “target”?")],
)
def test_a_mistake_is_papermills_error(tmp_path, table_file, kernel, key, message):
    parameters = {"data": str(table_file), key: "lable"}
    error = first_error(kernel.execute(nbformat.read(whole("00_data.ipynb"), 4), parameters, tmp_path, print))
    assert error.ename == "InputError" and error.evalue.startswith(f"There is {message}")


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
