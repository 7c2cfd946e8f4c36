"""A run's folder holds what its notebooks publish of this table, and nothing else."""

import base64
import io
import re
import zipfile

import nbformat
import numpy as np
import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

import featrank
from featrank.params.workspace import outdated
from tests.support import ROOT, released_notebooks, short_workspace, small_table, statuses, with_task

RUN = ["run", "small.csv", "--methods", "roc_auc"]


def text_of(name, content):
    """All that can be read in a file, with what is packed or embedded in it."""
    if name.endswith(".parquet"):
        table = pd.read_parquet(io.BytesIO(content))
        return str(
            [list(table.index), list(table), table.map(lambda cell: np.array(cell).tolist()).to_numpy().tolist()]
        )
    if name.endswith(".xlsx"):
        book = zipfile.ZipFile(io.BytesIO(content))
        return "".join(book.read(part).decode() for part in book.namelist())
    text = content.decode()
    inside = re.findall(r'base64,([^"]*)" download="([^"]*)"', text)
    # Random letters, as those of a picture are, would spell any short mark in the end.
    plain = re.sub(r"base64,(?:[\w+/=\s]|\\n)+", "", text)
    return plain + "".join(text_of(file, base64.b64decode(packed)) for packed, file in inside)


def files_with(pattern, folder):
    texts = {path: text_of(path.name, path.read_bytes()) for path in folder.rglob("*") if path.is_file()}
    return {path.relative_to(folder).as_posix() for path, text in texts.items() if re.search(pattern, text)}


@pytest.fixture
def marked():
    """Each kind of column has a mark of its own in its values. Only `a` and `kind` matter."""
    random, rows = np.random.default_rng(5), 240
    table = with_task(small_table(rows, seed=3), "binary")[["a", "kind", "label"]]
    return table.assign(
        kind=table["kind"] + "-QZshown",
        wage=[f"${777_123 + 11 * row:,}" for row in range(rows)],
        height=random.choice(["171 QZunit", "180 QZunit"], rows),
        bonus=[*["QZstray"] * 3, *map(str, range(rows - 4)), "-99999"],
        ward=random.choice(["QZdropped1", "QZdropped2"], rows),
        passport=[f"QZid{row}" for row in range(rows)],
        remark=[f"QZtext wrote a few words about visit {row} of the year" for row in range(rows)],
        family=[f"QZgroup{row // 4}" for row in range(rows)],
        mail=[f"QZidle{level}@post.test" for level in random.integers(0, 12, rows)],
    )


@pytest.mark.parametrize("methods", ["all", "impurity,shap"])
def test_no_file_of_a_run_shows_a_value_that_the_manual_says_it_does_not(marked, warm, methods):
    """With so few features the idle category is among the top ones. Alone with `kind`, the small tree splits on it."""
    keys = {"xgboost_params": {"n_estimators": 20}, "forest_params": {"n_estimators": 10}, "methods": methods}
    drop = ["wage", "height", "bonus", "ward", *["a"] * (methods != "all")]
    marked["label"] = marked["label"].where(marked.index % 2 == 0, np.where(marked["kind"] < "h", "no", "yes"))
    marked.to_csv("marked.csv", index=False)
    folder = featrank.run("marked.csv", drop=drop, group="family", fdr=0.01, **keys)
    assert "failed" not in statuses(folder).values()
    assert {"report.html", "shap.html", "notebooks/40_shap.ipynb"} <= files_with("QZshown", folder)
    if methods == "all":
        assert {"bins.csv", "report.xlsx", "results/information.bins.parquet"} <= files_with("QZshown", folder)
    else:
        assert "impurity.html" in files_with("mail is (one of )?its", folder)
    marks = [
        "QZidle",
        "QZid\\d",
        "QZtext",
        "QZgroup",
        "QZdropped",
        "QZstray",
        "QZunit",
        r"(?<![\d.])777,?123\b",
        "-99999",
    ]
    assert {mark: files for mark in marks if (files := files_with(mark, folder))} == {}


def test_the_factors_name_the_high_level_only_of_a_category_that_ranks_the_target(marked):
    pairs = marked[["label"]].assign(day=marked.index // 20, sign=np.where(marked["a"] > 0, "up", "down"))
    pairs["ward"] = marked["ward"]
    levels = featrank.Study(pairs, target="label", time="day", fdr=0.01).factors().result.table["high_level"]
    assert list(levels.dropna().index) == ["sign"]


def test_python_still_names_the_levels_that_a_run_withholds(marked):
    study = featrank.Study(marked[["a", "mail", "label"]], fdr=0.01)
    bins = study.information().bins("mail")
    assert sorted(bins["levels"].sum()) == sorted(set(marked["mail"]))
    assert list(bins["rows"]) == [marked["mail"].isin(names.split(" | ")).sum() for names in bins["bin"]]
    assert "QZidle" in study.feature("mail")._repr_html_() and "QZidle" not in study.feature("mail").card().markup


def test_without_the_evidence_stage_no_sentence_names_a_level_that_was_not_shown_to_matter(marked):
    weak = np.where((marked.index % 3 == 0) & (marked["label"] == "yes"), "QZdropped1", marked["ward"])
    study = featrank.Study(marked[["a", "label"]].assign(ward=weak), methods="roc_auc", fdr=1e-9)
    assert "QZ" in str(study.feature("ward").direction())
    summary = study.merge()
    assert "QZ" not in summary.brief_page().decode() + summary.answer().markup + summary.cards().markup


def scribble(notebook):
    """Leave in a notebook what an afternoon in JupyterLab does."""
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        cell.outputs = [new_output("stream", text="QZ saved")]
        cell.outputs.append(new_output("error", ename="NameError", evalue="QZ", traceback=[]))
        if "parameters" in cell.metadata.get("tags", []):
            cell.source += "\ndata = read_QZ('other.csv')"
    notebook.metadata["widgets"] = {"state": "QZ"}
    added = [new_code_cell("print('QZ added')"), new_markdown_cell("QZ note"), new_code_cell("QZ_typo(")]
    notebook.cells[3:3] = added
    notebook.cells.append(new_code_cell("QZ_undefined"))
    return notebook


def test_saved_outputs_errors_and_added_cells_are_neither_run_nor_kept(tmp_path, table_file, command):
    short_workspace(tmp_path)
    for path in tmp_path.glob("notebooks/*.ipynb"):
        nbformat.write(scribble(nbformat.read(path, 4)), path)
    done = command(*RUN)
    assert done.returncode == 0 and "--update" not in done.stdout
    assert files_with("QZ", tmp_path / "reports" / "small") == set()
    path = tmp_path / "notebooks" / "00_data.ipynb"
    nbformat.write(scribble(nbformat.read(path, 4)), path)
    assert " ok in " not in command(*RUN).stdout


@pytest.mark.parametrize("release", [1, 2])
def test_an_old_workspace_runs_and_is_brought_up_to_date(tmp_path, table_file, command, release):
    (tmp_path / "params").mkdir()
    (tmp_path / "params" / "demo.yaml").write_text("data: mine.csv")
    (tmp_path / "notebooks" / "extras").mkdir(parents=True)
    (tmp_path / "notebooks" / "00_data.old.ipynb").write_text("older still")
    for name, notebook in released_notebooks(release).items():
        nbformat.write(scribble(notebook), tmp_path / "notebooks" / name)
    before = {path.read_bytes() for path in tmp_path.glob("notebooks/**/*.ipynb")}
    done = command(*RUN)
    assert done.returncode == 0 and done.stdout.count(f"featrank init {tmp_path} --update") == 1
    assert files_with("QZ", tmp_path / "reports" / "small") == set()

    assert "00_data.old2.ipynb" in command("init", tmp_path, "--update").stdout
    assert {path.read_bytes() for path in tmp_path.glob("notebooks/**/*.old*.ipynb")} == before
    for path in ROOT.glob("notebooks/*.ipynb"):
        assert (tmp_path / "notebooks" / path.name).read_bytes() == path.read_bytes()
    assert not outdated(tmp_path) and (tmp_path / "params" / "demo.yaml").read_text() == "data: mine.csv"
    assert "up to date" not in command("init", tmp_path, "--update").stdout
