"""From a study's results to the pages, which the runner makes as it does for `featrank run`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from markupsafe import Markup

from featrank.facts import Fact
from featrank.params.model import Params
from featrank.params.notebook import under_runner
from featrank.params.workspace import workspace_of
from featrank.stages import STAGES
from featrank.store.folder import BRIEF, RANKING, REPORT, WORKBOOK
from featrank.study.recording import Recorder
from featrank.wording import wording

if TYPE_CHECKING:
    from featrank.report.html import Html


def write_pages(params: Params) -> None:
    """Run the notebooks of the results that the folder has, which computes none of them again."""
    from featrank.runner.batch import raise_for, run_batch
    from featrank.runner.jobs import Job

    raise_for(run_batch([Job(params, workspace_of(Path.cwd()), only_pages=True)]))


def links(recorder: Recorder) -> "Html":
    """Where the report is, with links that JupyterLab can follow from the notebook's folder."""
    from featrank.report.html import Html, paragraphs

    folder, say = recorder.folder.path, wording(recorder.folder.fingerprints.params.language)
    names = [name for name in (STAGES["merge"].page, BRIEF, REPORT, WORKBOOK, RANKING) if (folder / name).exists()]
    anchors = (Markup('<a href="{}">{}</a>').format(_address(folder / name), name) for name in names)
    listing = Html(Markup("<p>{}</p>").format(Markup(" · ").join(anchors)), " · ".join(names))
    replaced = recorder.replaced()
    return (
        paragraphs(say("study.written", folder=str(folder)))
        + listing
        + paragraphs(say(replaced) if replaced else None, style="note")
    )


def _address(path: Path) -> str:
    try:
        return "./" + quote(Path(os.path.relpath(path)).as_posix())
    except ValueError:  # another drive, on Windows
        return path.as_uri()


def notify(params: Params, notice: Fact) -> None:
    """Show a notice under the running cell. A page must not keep it: it tells of the folder, not of the table."""
    if not under_runner():
        from IPython.display import display

        from featrank.report.html import paragraphs

        display(paragraphs(wording(params.language)(notice), style="warning"))
