"""The notebooks as committed, under stock papermill and in JupyterLab."""

import ast
import fnmatch
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest

import featrank
from featrank.runner.engine import first_error
from featrank.stages import STAGES
from featrank.store.tables import read_csv
from tests.support import (
    ENVIRONMENT,
    ROOT,
    manifest_of,
    numbers_table,
    ranking_of,
    released_notebooks,
    short_workspace,
    small_table,
    statuses,
    with_task,
)

NOTEBOOKS = sorted([*ROOT.glob("notebooks/*.ipynb"), *ROOT.glob("notebooks/extras/*.ipynb")])
QUICK = "xgboost_params = {'n_estimators': 10}\nforest_params = {'n_estimators': 10}"
SMALL = "data = 'small.csv'\ntarget = 'label'"
AUC = f"{SMALL}\nmethods = ['roc_auc']"


@pytest.fixture
def lab(tmp_path, kernel):
    """Run All, as in JupyterLab: from the notebook's own folder, with `keys` typed into its parameters cell.

    The cells of `before` were run earlier in the same kernel, and those of `after` are run at the end.
    """
    short_workspace(tmp_path)
    numbers_table().to_csv(tmp_path / "small.csv", index=False)

    def run_all(notebook, keys="", *, before=(), after=(), fails=False):
        if not isinstance(notebook, nbformat.NotebookNode):
            notebook = nbformat.read(tmp_path / "notebooks" / notebook, 4)
        place = next(
            place for place, cell in enumerate(notebook.cells) if "parameters" in cell.metadata.get("tags", [])
        )
        notebook.cells[place].source += f"\n{keys}"
        notebook.cells[:0] = map(nbformat.v4.new_code_cell, before)
        notebook.cells += map(nbformat.v4.new_code_cell, after)
        executed = kernel.execute(notebook, {}, tmp_path / "notebooks", lambda text: None)
        error = first_error(executed)
        assert bool(error) == fails, error and "\n".join(error.traceback)
        outputs = [output for cell in executed.cells for output in cell.get("outputs", [])]
        streams = [output for output in outputs if output.output_type == "stream"]
        assert not [output.text for output in streams if output.name == "stderr" or "\x1b" in output.text]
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
    (tmp_path / "params" / "small.yaml").write_text(f"data: small.csv\ntime: day\nbaseline: 10\nseed: 3\n{quick}")
    for stage in [*list(STAGES.values())[-2::-1], STAGES["merge"]]:
        shown = lab(whole(stage.notebook), "params = 'params/small.yaml'")
    expected = featrank.Study(params="params/small.yaml").importances()
    pd.testing.assert_frame_equal(read_csv(folder / "feature_importances.csv"), expected, check_dtype=False, rtol=1e-8)
    assert set(statuses(folder).values()) == {"ok"} and manifest_of(folder)["rows"] == 300
    links = {(tmp_path / "notebooks" / link).resolve() for link in re.findall(r'href="(\./[^"]*)"', shown)}
    assert links == {folder / name for name in ("report.html", "brief.html", "report.xlsx")}
    assert all((folder / stage.page).is_file() for stage in STAGES.values())


@pytest.mark.parametrize("stage", [stage for stage in STAGES.values() if stage.needs], ids=lambda stage: stage.name)
def test_a_notebook_that_does_not_suit_the_table_says_so(lab, stage):
    assert "does not apply here" in lab(whole(stage.notebook), SMALL)


def test_the_factors_notebook_opens_on_the_demo_panel(lab):
    shown = lab("35_factors.ipynb")
    assert "demo:panel" in shown and "slow_value" in shown and "does not apply" not in shown


def test_the_merge_computes_what_is_missing_or_stale_and_mixes_nothing(lab, folder):
    lab("30_roc_auc.ipynb", f"{SMALL}\nauc_threshold = 1")
    shown = lab("90_merge.ipynb", f"{SMALL}\nmethods = ['roc_auc', 'permutation']")
    expected = featrank.Study("small.csv", methods=["roc_auc", "permutation"]).importances()
    pd.testing.assert_frame_equal(ranking_of(folder), expected, check_dtype=False, rtol=1e-8)
    assert 'class="warning"' not in shown and "small.csv" in shown and "label" in shown


def test_a_trial_costs_a_finished_report_nothing_and_is_not_computed_twice(lab, command, folder, monkeypatch):
    assert command("run", "small.csv", "--methods", "roc_auc").returncode == 0
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    lab("30_roc_auc.ipynb", f"{SMALL}\ndrop = ['a']")
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before
    monkeypatch.setattr("featrank.methods.roc_auc.compute", lambda context: pytest.fail("computed again"))
    for drop, best in (([], "a"), (["a"], "b"), ([], "a")):
        featrank.Study.from_notebook({"data": "small.csv", "drop": drop, "methods": "roc_auc"}).merge()
        assert ranking_of(folder)["feature"][0] == best


def test_the_last_cell_alone_follows_the_file_and_names_a_key_that_changed(lab, folder):
    rewrite = "import pandas as pd\npd.read_csv('../small.csv').iloc[:200].to_csv('../small.csv', index=False)"
    shown = lab("90_merge.ipynb", AUC, after=[rewrite, "seed = 4", "study.write_report()"])
    assert "<code>seed</code> changed after" in shown and "The report is of the new one" in shown
    assert manifest_of(folder)["rows"] == 200 and "roc_auc" in ranking_of(folder) and (folder / "report.html").exists()


def test_the_last_cell_names_a_key_that_changed_in_the_params_file(tmp_path, lab):
    (tmp_path / "params" / "small.yaml").write_text("data: small.csv\nmethods: [roc_auc]\n")
    edit = "with open('../params/small.yaml', 'a') as file:\n    file.write('drop: [a]')"
    shown = lab("90_merge.ipynb", "params = 'params/small.yaml'", after=[edit, "study.write_report()"])
    assert "<code>drop</code> changed after" in shown


def test_a_notebooks_study_follows_its_dataframe(tmp_path):
    frame = small_table()
    study = featrank.Study.from_notebook({"data": frame})
    assert study.with_params(fdr=0.2).roc_auc().result is study.roc_auc().result
    derived = study.with_params(seed=1)
    frame["d"] = frame["label"] + frame["c"] / 10
    for later in (study.with_params(), study.subset("a > 0"), derived.with_params(seed=2)):
        assert later.roc_auc().table.index[0] == "d"
    assert study.with_params(data=small_table()).with_params().roc_auc().table.index[0] == "a"


def test_an_uploaded_file_is_found_or_its_place_is_named(tmp_path, lab):
    (tmp_path / "small.csv").rename(tmp_path / "notebooks" / "small.csv")
    assert "300 rows" in lab("00_data.ipynb", SMALL)
    (tmp_path / "notebooks" / "small.csv").rename(tmp_path / "params" / "small.csv")
    assert "there is `params/small.csv`" in lab("00_data.ipynb", SMALL, fails=True)


def test_notebooks_over_the_commands_folder_leave_no_page_that_disagrees(lab, command, folder):
    assert command("run", "small.csv", "--methods", "roc_auc").returncode == 0
    before = files_in(folder)
    lab("90_merge.ipynb", AUC)
    lab("30_roc_auc.ipynb", f"{SMALL}\nseed = 1")
    assert {path.name for path in before} == {path.name for path in files_in(folder)}
    assert not [path.name for path in before if path.suffix != ".xlsx" and path.read_bytes() != before[path]]
    for notebook in ("30_roc_auc.ipynb", "50_permutation.ipynb"):
        lab(notebook, SMALL)
    assert "no longer matched" in lab("90_merge.ipynb", AUC)
    assert "permutation" in ranking_of(folder) and not (folder / "report.html").exists()
    assert not any((folder / stage.page).exists() for stage in STAGES.values())


def test_a_merge_with_another_key_names_it_and_says_where_the_report_went(lab, command, folder):
    assert command("run", "small.csv", "--methods", "roc_auc").returncode == 0
    report = (folder / "report.html").read_bytes()
    shown = lab("90_merge.ipynb", f"{AUC}\nseed = 1")
    (earlier,) = (folder / "history").iterdir()
    assert "<code>seed</code>" in shown and f"small/history/{earlier.name}" in shown
    assert (earlier / "report.html").read_bytes() == report


def test_a_model_object_in_two_notebooks_merges(lab, folder):
    keys = (
        "import pandas as pd\nfrom sklearn.tree import DecisionTreeRegressor\ndata = pd.read_csv('../small.csv')\n"
        "model = DecisionTreeRegressor(max_depth=3, random_state=0).fit(data[['a', 'b']], data['label'])\n"
        "name = 'small'\nmethods = ['xgboost']"
    )
    lab("20_xgboost.ipynb", keys)
    assert "stale" not in lab("90_merge.ipynb", keys)
    assert list(ranking_of(folder).sort_values("model_permutation")["feature"]) == ["b", "a"]


def test_run_all_keeps_no_earlier_key_and_a_mistyped_one_is_named(lab, folder):
    steps = "late = {'c'}\ndrop = [column for column in 'cd' if column in late]"
    earlier = ["name, features, target = 'mine', ['a'], 'b'"]
    lab("00_data.ipynb", f"{SMALL}\n{steps}\nfrom time import time", before=earlier)
    parameters = manifest_of(folder)["parameters"]
    assert [parameters[key] for key in ("name", "features", "time", "target")] == ["small", None, None, "label"]
    assert "no key “traget”. Did you mean “target”?" in lab("00_data.ipynb", "traget = 'a'", fails=True)


def test_the_comparison_runs_as_committed(lab):
    assert "strong" in lab(whole("extras/compare.ipynb"))


@pytest.mark.parametrize(("release", "names"), [(1, "*"), (2, "[39]0_*")])
def test_an_earlier_releases_notebooks_still_run(lab, folder, release, names):
    small_table()[["a", "b", "kind", "label"]].to_csv("small.csv", index=False)
    notebooks = released_notebooks(release)
    comparison = notebooks.pop("extras/compare.ipynb")
    for name in fnmatch.filter(notebooks, names):
        lab(notebooks[name], f"{SMALL}\n{QUICK}" if release == 1 else AUC)
    scores = {"mdi", "xgb", "roc_auc", "shap", "permutation", "verdict", "selected"} if release == 1 else {"roc_auc"}
    assert scores <= set(ranking_of(folder))
    lab(comparison, "before = after = 'reports/small'")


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
    again = featrank.Study.from_notebook({"data": small_table(), "name": "mine", "methods": "roc_auc"})
    assert again.merge().table["roc_auc"].to_dict() == study.roc_auc().table["roc_auc"].to_dict()
    assert list(ranking_of(tmp_path / "reports" / "mine")) == ["feature", "rank", "roc_auc", "flags"]
