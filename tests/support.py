"""Tables and calls that many tests share."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "featrank"]
# As in an activated environment, where the kernel python3 is this interpreter.
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
AWKWARD_NAMES = [
    "<img src=x onerror=alert(1)>",
    "=1+1",
    "a$b$_{",
    "{{7*7}}",
    "x|*y*",
    "月收入[元]",
    "the average amount that this customer spent in each of the last twelve months 80",
    "고객 등급とても長い名前" * 3,
]


def featrank_command(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)


def small_table(rows=300, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 4)).round(4), columns=["a", "b", "c", "d"])
    table["kind"] = random.choice(["red", "green", "blue"], rows)
    return table.assign(label=(2 * table.a - table.b + (table.kind == "red") + random.normal(size=rows)).round(4))


def numbers_table(seed=0):
    """For tests of the runner. A page names a category's levels only by its verdict, which costs the evidence."""
    return small_table(seed=seed).drop(columns="kind")


def with_task(table, task):
    if task == "regression":
        return table
    classes = ["no", "yes"] if task == "binary" else ["low", "middle", "high"]
    return table.assign(label=pd.qcut(table["label"], len(classes), labels=classes).astype(str))


def awkward_table():
    """A panel with two classes, so that every stage runs. It has gaps, a copy, a constant and a leak."""
    random, periods, members = np.random.default_rng(0), 24, 30
    rows = periods * members
    table = pd.DataFrame(random.normal(size=(rows, len(AWKWARD_NAMES))).round(3), columns=AWKWARD_NAMES)
    score = table.sum(axis=1) + random.normal(size=rows)
    table["@类别"] = np.where(score + 4 * random.normal(size=rows) > 0, "<script>alert(2)</script>", "甲$乙$")
    table["年收入"] = (12 * table["月收入[元]"] + random.normal(size=rows)).round(2).mask(random.random(rows) < 0.1)
    table["催收次数"] = np.where((score > 1) & (random.random(rows) < 0.4), random.integers(1, 9, rows), np.nan)
    table["日期"] = pd.date_range("2022-01-01", periods=periods, freq="MS").strftime("%Y-%m-%d").repeat(members)
    table["客户"], table["币种"] = [f"客户{row % members}" for row in range(rows)], "元"
    table["结果<b>"] = np.where(score > 1, "$x^$", "<i>低</i>")
    return table


def manifest_of(folder):
    return json.loads((folder / "run.json").read_text(encoding="utf-8"))


def statuses(folder):
    return {name: record["status"] for name, record in manifest_of(folder)["stages"].items()}


def ranking_of(folder):
    may_be_blank = ("rank_ic", "adds", "effect", "effect_low", "effect_high", "psi")
    blanks = {name: [""] for name in may_be_blank}
    return pd.read_csv(folder / "feature_importances.csv", keep_default_na=False, na_values=blanks)


def short_workspace(workspace):
    """Notebooks that stop at their answer, for tests of which stages run and what they write. Figures are slow."""
    for folder in ("notebooks", "params"):
        (workspace / folder).mkdir(exist_ok=True)
    for path in ROOT.glob("notebooks/*.ipynb"):
        content = nbformat.read(path, 4)
        rest = slice(_study_cell(content) + 1, None)
        content.cells[rest] = [cell for cell in content.cells[rest] if cell.source == "summary.details()"]
        nbformat.write(content, workspace / "notebooks" / path.name)


def _study_cell(notebook):
    return next(place for place, cell in enumerate(notebook.cells) if "from_notebook" in cell.source)


def plant_cell(workspace, notebook, source):
    """Put one more published cell after the parameters of a workspace's notebook."""
    content = nbformat.read(workspace / "notebooks" / notebook, 4)
    content.cells.insert(_study_cell(content), nbformat.v4.new_code_cell(source, metadata={"tags": ["publish"]}))
    nbformat.write(content, workspace / "notebooks" / notebook)


def released_notebooks(release):
    """The code cells of the notebooks that `featrank init` copied in the first or the second release."""
    stored = json.loads((ROOT / "tests" / "fixtures" / f"notebooks_{release}.json").read_bytes())
    return {
        name: nbformat.v4.new_notebook(
            cells=[nbformat.v4.new_code_cell(cell["source"], metadata={"tags": cell["tags"]}) for cell in cells]
        )
        for name, cells in stored.items()
    }


def pausing_cell(marker):
    """Code that writes its process id to `marker` and hangs, the first time that it runs."""
    return (
        f"import os, pathlib, time\nmarker = pathlib.Path({str(marker)!r})\n"
        "if not marker.exists():\n    marker.write_text(str(os.getpid()))\n    time.sleep(600)"
    )


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return outcome


def points_by_hand(card, table):
    """Each row's score, from the text of a scorecard's bins."""
    total = pd.Series(card["points"].iloc[0], table.index)
    for name, text, kind, points in card[["feature", "bin", "kind", "points"]].iloc[1:].to_numpy():
        column = table[name]
        written = (
            column.map("{:.15g}".format)
            if column.dtype.kind in "if"
            else column.astype(str).replace({"True": "true", "False": "false"})
        )
        if kind == "range":
            low, high = map(float, text[1:-1].split(", "))
            codes = card.loc[(card["feature"] == name) & (card["kind"] == "special"), "bin"]
            total += points * (column.between(low, high, "right") & ~written.isin(codes))
        else:
            total += points * (column.isna() if kind == "missing" else written.isin(text.split(" | ")))
    return total
