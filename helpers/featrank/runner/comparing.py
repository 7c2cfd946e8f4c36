"""Running the compare notebook and writing its page."""

import tempfile
from pathlib import Path

from featrank.errors import InputError, StageError
from featrank.facts import fact
from featrank.params.workspace import notebook_path, workspace_of
from featrank.report.page import page
from featrank.report.views.compare import compared, run_links
from featrank.runner.engine import first_error
from featrank.runner.jobs import raised
from featrank.runner.kernel import Kernel
from featrank.runner.published import published
from featrank.runner.render import article
from featrank.store.files import writing_to
from featrank.store.saved_run import open_run
from featrank.threads import cores
from featrank.wording import wording


def write_comparison(before: Path, after: Path, file: Path) -> None:
    names = [open_run(folder).manifest["name"] for folder in (before, after)]
    language = compared(before, after).language
    if file.suffix.lower() not in (".html", ".htm"):
        raise InputError(fact("runner.not_html", file=str(file)))
    notebook = published(notebook_path("extras/compare.ipynb", workspace_of(Path.cwd())), ["before", "after"])
    kernel = Kernel(cores())
    try:
        notebook = kernel.execute(
            notebook, {"before": str(before.resolve()), "after": str(after.resolve())}, Path.cwd(), lambda _: None
        )
    finally:
        kernel.close()
    if error := first_error(notebook):
        raise StageError(fact("runner.compare_failed", cause=raised(error.ename, error.evalue)))
    title, body = wording(language)("compare.title"), article(notebook, language)
    links = run_links(before, after, file, language)
    with writing_to(file.parent):
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=file.parent, prefix=".") as drafts:
            draft = Path(drafts, "page")
            draft.write_bytes(page(" → ".join(names), title, {"compare": body}, language=language, links=links))
            draft.replace(file)
