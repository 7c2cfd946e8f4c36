"""papermill on a kernel that is already running."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import nbformat
import papermill
from nbclient.exceptions import DeadKernelError
from papermill.clientwrap import PapermillNotebookClient
from papermill.engines import Engine, papermill_engines

from featrank.facts import fact
from featrank.progress import METADATA_KEY
from featrank.wording import wording

DEAD_KERNEL = fact("runner.dead_kernel")

_QUIET = logging.getLogger("featrank.kernel")
_QUIET.addHandler(logging.NullHandler())
_QUIET.propagate = False
# A notebook of the user's may list fewer keys than the runner passes, which papermill would warn of.
logging.getLogger("papermill").addHandler(logging.NullHandler())


class _Client(PapermillNotebookClient):
    on_progress: Callable[[str], None]

    def process_message(self, msg: dict[str, Any], cell: Any, cell_index: int) -> Any:
        progress = msg["content"].get("metadata", {}).get(METADATA_KEY)
        if progress is None:
            return super().process_message(msg, cell, cell_index)
        return self.on_progress(progress)


class _RunningKernel(Engine):
    @classmethod
    def execute_managed_notebook(cls, nb_man: Any, kernel_name: str, **options: Any) -> None:
        options["keep"].append(nb_man.nb)
        client = _Client(nb_man, km=options["manager"], log=_QUIET)
        client.kc, client.on_progress = options["client"], options["on_progress"]
        try:
            client.execute()
        except DeadKernelError:
            started = [
                cell for cell in nb_man.nb.cells if cell.cell_type == "code" and cell.metadata.papermill.start_time
            ]
            death = str(wording()(DEAD_KERNEL))
            started[-1].outputs.append(
                nbformat.v4.new_output("error", ename=DeadKernelError.__name__, evalue=death, traceback=[death])
            )


papermill_engines.register("featrank", _RunningKernel)


def execute(
    notebook: Any, parameters: dict[str, Any], manager: Any, client: Any, on_progress: Callable[[str], None]
) -> Any:
    """Return the executed notebook. It is passed as an object, since papermill reads braces in a path as a template."""
    kept: list[Any] = []
    options = {"manager": manager, "client": client, "on_progress": on_progress, "keep": kept}
    with suppress(papermill.PapermillExecutionError):
        papermill.execute_notebook(
            notebook,
            None,
            parameters,
            engine_name="featrank",
            kernel_name="python3",
            language="python",
            progress_bar=False,
            **options,
        )
    kept[0].metadata.papermill.pop("input_path", None)
    return kept[0]


def first_error(notebook: Any) -> Any:
    """The output that stopped a notebook, or None. Unlike papermill, this counts `sys.exit(0)`."""
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", []))
    return next((output for output in outputs if output.output_type == "error"), None)
