"""The recipe for a new method in docs/architecture.md, followed to the letter in a copy of the package."""

import os
import re
import shutil
import textwrap

import nbformat
import pytest

from tests.support import ROOT, featrank_command, ranking_of, small_table, statuses


def test_the_recipe_gives_a_page_and_a_column(tmp_path):
    recipe = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8").partition("## Adding a method")[2]
    module, line = map(textwrap.dedent, re.findall(r"```python\n(.*?)\n *```", recipe, re.DOTALL)[:2])
    for folder in ("helpers", "notebooks", "params"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    package = tmp_path / "helpers" / "featrank"
    (package / "methods" / "variance.py").write_text(module, encoding="utf-8")
    stages = (package / "stages.py").read_text(encoding="utf-8")
    (package / "stages.py").write_text(stages.replace('Stage("merge"', f'{line}, Stage("merge"'), encoding="utf-8")
    notebook = nbformat.read(ROOT / "notebooks" / "30_roc_auc.ipynb", 4)
    opening = next(place for place, cell in enumerate(notebook.cells) if "from_notebook" in cell.source)
    sources = ['view = featrank.Study.from_notebook(globals()).method("variance")']
    sources += ["view.answer()", "view.plot()", "view.listing()"]
    notebook.cells[opening:] = [nbformat.v4.new_code_cell(each, metadata={"tags": ["publish"]}) for each in sources]
    nbformat.write(notebook, tmp_path / "notebooks" / "55_variance.ipynb")

    table = small_table(100).drop(columns="kind")
    table.to_csv("small.csv", index=False)
    environment = os.environ | {"PYTHONPATH": str(package.parent)}
    done = featrank_command("run", "small.csv", "--target", "label", "--methods", "variance,roc_auc", env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    folder = tmp_path / "reports" / "small"
    assert statuses(folder)["variance"] == statuses(folder)["merge"] == "ok"
    assert ">Variance</a>" in (folder / "variance.html").read_text(encoding="utf-8")
    variances = ranking_of(folder).set_index("feature")["variance"].to_dict()
    assert variances == pytest.approx(table.drop(columns="label").var(ddof=0).to_dict(), rel=1e-4)
