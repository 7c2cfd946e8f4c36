"""`python -m tests.report.untranslated 30_roc_auc` prints the notebook's cells that lack Chinese."""

import json
import sys

from featrank.wording.prose import digest, translations
from tests.support import ROOT

NOTEBOOKS = {
    path.stem: path for path in sorted(ROOT.glob("notebooks/**/[!.]*.ipynb")) if ".ipynb_checkpoints" not in path.parts
}


def prose_of(notebook):
    """The Markdown cells that a page shows."""
    cells = json.loads(NOTEBOOKS[notebook].read_text(encoding="utf-8"))["cells"]
    shown = [cell for cell in cells if "explore" not in cell["metadata"].get("tags", [])]
    return ["".join(cell["source"]) for cell in shown if cell["cell_type"] == "markdown"]


def untranslated(notebook):
    return "\n".join(
        f"<!-- {digest(source)} {' '.join(source.split()[:8])} -->\n{source}\n"
        for source in prose_of(notebook)
        if digest(source) not in translations("zh")
    )


if __name__ == "__main__":
    print(*map(untranslated, sys.argv[1:] or NOTEBOOKS), sep="\n")
