"""The summary of a run whose verdicts exist and whose slower stages are still to come."""

from typing import Any

import nbformat

from featrank.report.html import paragraphs
from featrank.runner.render import run_pages
from featrank.store.folder import RunFolder
from featrank.store.manifest import Manifest
from featrank.wording import wording


def early_pages(
    folder: RunFolder, manifest: Manifest, finished: list[str], summary: Any, pending: list[str]
) -> dict[str, bytes]:
    """The pages of the `finished` stages, and that of the executed `summary`, which names the `pending` ones."""
    notice = paragraphs(wording(folder.fingerprints.params.language)("runner.pending", stages=pending), style="note")
    output = nbformat.v4.new_output("display_data", {"text/html": notice._repr_html_()})
    summary.cells.insert(1, nbformat.v4.new_code_cell(outputs=[output]))
    return run_pages(folder, manifest, [*finished, "merge"], early_summary=summary)
