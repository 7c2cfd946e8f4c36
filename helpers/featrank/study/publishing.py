"""From a study's results to the pages, which the runner makes as it does for `featrank run`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from markupsafe import Markup

from featrank.facts import Fact, fact
from featrank.methods.context import Context
from featrank.params.model import OBJECT_KEYS, Params, is_kept_input
from featrank.params.notebook import under_runner
from featrank.params.workspace import workspace_of
from featrank.store.folder import BRIEF, REPORT, WORKBOOK
from featrank.study.recording import Recorder
from featrank.wording import wording

if TYPE_CHECKING:
    from featrank.report.html import Html


def write_pages(params: Params) -> None:
    """Run the notebooks of the results that the folder has, which computes none of them again."""
    from featrank.runner.batch import raise_for, run_batch
    from featrank.runner.jobs import Job

    raise_for(run_batch([Job(params, workspace_of(Path.cwd()), only_pages=True)]))


def subject(context: Context) -> Fact:
    """Which table, target and keys the answers are for."""
    params, data = context.params, context.data
    given = params.model_dump(exclude_defaults=True, exclude={"data", "target", "name", "out", *OBJECT_KEYS})
    keys = [f"{key}: {value!s:.80}" for key, value in given.items()]
    keys += [key for key in OBJECT_KEYS if getattr(params, key) is not None]
    is_file = params.data and not is_kept_input(params.data)
    table = Path(str(params.data)).name if is_file else params.name
    return fact("study.subject", table=table, rows=len(data), target=data.target.name, keys=keys)


def links(recorder: Recorder, context: Context, changes: list[Fact]) -> "Html":
    """Where the report is. JupyterLab shows a page alone, so the links are to those that need no other."""
    from featrank.report.html import Html, paragraphs

    folder, say = recorder.folder.path, wording(context.params.language)
    opened, saved = Markup('<a href="{0}">{1}</a>'), Markup('<a href="{0}" download="{2}">{1}</a>')
    offers = {name: (opened, say("study.open_report", file=name)) for name in (REPORT, BRIEF)}
    offers[WORKBOOK] = saved, say("page.download", file=WORKBOOK)
    anchors = {
        name: link.format(_address(folder / name), text, name)
        for name, (link, text) in offers.items()
        if (folder / name).exists()
    }
    replaced = recorder.replaced()
    return (
        paragraphs(*map(say, changes), style="warning")
        + paragraphs(say.paragraph(fact("study.written", folder=str(folder)), subject(context)))
        + Html(Markup("<p>{}</p>").format(Markup(" · ").join(anchors.values())), " · ".join(anchors))
        + paragraphs(say(replaced) if replaced else None, style="note")
    )


def _address(path: Path) -> str:
    try:
        return "./" + quote(Path(os.path.relpath(path)).as_posix())
    except ValueError:  # another drive, on Windows
        return path.as_uri()


def notify(params: Params, notice: Fact, style: str = "warning") -> None:
    """Show a notice under the running cell. A page must not keep it: it tells of the folder, not of the table."""
    if not under_runner():
        from IPython.display import display

        from featrank.report.html import paragraphs

        display(paragraphs(wording(params.language)(notice), style=style))
