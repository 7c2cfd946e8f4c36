"""`python -m tests.report.untranslated 30_roc_auc` prints the notebook's cells that lack Chinese."""

import sys

from featrank.runner.published import published_cells
from featrank.wording.prose import digest, translations
from tests.support import ROOT

NOTEBOOKS = {
    path.stem: path for path in sorted(ROOT.glob("notebooks/**/[!.]*.ipynb")) if ".ipynb_checkpoints" not in path.parts
}


def prose_of(notebook):
    """The Markdown cells that a page shows."""
    return [cell["source"] for cell in published_cells(NOTEBOOKS[notebook]) if cell["cell_type"] == "markdown"]


def untranslated(notebook):
    return "\n".join(
        f"<!-- {digest(source)} {' '.join(source.split()[:8])} -->\n{source}\n"
        for source in prose_of(notebook)
        if digest(source) not in translations("zh")
    )


if __name__ == "__main__":
    print(*map(untranslated, sys.argv[1:] or NOTEBOOKS), sep="\n")
