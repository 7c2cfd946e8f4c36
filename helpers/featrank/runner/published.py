"""The part of a saved notebook that a run executes and shows. The rest is the user's scratch pad."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

PUBLISH = "publish"


def published_cells(path: Path) -> list[dict[str, Any]]:
    """The cells that are tagged `publish`, with nothing that an earlier execution left in them."""
    return [
        {"cell_type": cell["cell_type"], "source": "".join(cell["source"])}
        for cell in json.loads(path.read_bytes())["cells"]
        if PUBLISH in cell["metadata"].get("tags", []) and cell["cell_type"] != "raw"
    ]


def published(path: Path, keys: Iterable[str] = ("params",)) -> Any:
    """A notebook of those cells. The run sets `keys`, so the user's parameters cell is not among them."""
    from nbformat import v4  # slow to import, and a run with nothing to do needs only the cells

    new_cell = {"code": v4.new_code_cell, "markdown": v4.new_markdown_cell}
    cells = [new_cell[cell["cell_type"]](cell["source"]) for cell in published_cells(path)]
    # papermill puts the run's parameters after this cell, which must follow the one that clears the keys.
    place = next((place + 1 for place, cell in enumerate(cells) if "clear_keys()" in cell.source), 1)
    unset = "\n".join(f"{key} = None" for key in keys)
    cells.insert(place, v4.new_code_cell(unset, metadata={"tags": ["parameters"]}))
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    return v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})


def opening(notebook: Any) -> Any:
    """The merge notebook's answer and its first section, the table. The rest rests on the other stages."""
    cells = notebook.cells
    headings = [place for place, cell in enumerate(cells) if cell.cell_type == "markdown" and cell.source[:3] == "## "]
    del cells[[*headings[1:], len(cells)][0] :]
    return notebook
