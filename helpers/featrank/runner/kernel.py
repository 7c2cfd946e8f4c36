"""One Jupyter kernel that runs notebook after notebook, so that libraries are imported once."""

import ast
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from featrank.errors import InputError, Interrupted
from featrank.facts import Fact
from featrank.params.notebook import RUN_EARLY, RUN_PARAMS, RUN_SCHEDULER
from featrank.runner.jobs import raised
from featrank.store.manifest import fact_from_json

_START_SECONDS = 120
# Imports and figures make millions of small objects. At Python's own rate, a fifth of their time goes to collecting.
OBJECTS_PER_COLLECTION = 100_000
# The kernel does this while the runner reads the table. Frozen, the libraries' objects cost no later collection.
_WARM_UP = (
    f"import gc; gc.set_threshold({OBJECTS_PER_COLLECTION}); "
    "import featrank.study, featrank.report.views.data, featrank.report.views.merge; gc.freeze()"
)
# Between notebooks the names go. The imported modules stay, and are frozen too.
_RESET = (
    "get_ipython().reset(); __import__('gc').collect(); __import__('gc').freeze(); "
    "__import__('os').chdir({folder!r}); __import__('os').environ.update({environment!r})"
)
# A notebook's outputs keep only an error's type and text.
_LAST_REFUSAL = (
    "__import__('json').dumps("
    "__import__('featrank.store.manifest').store.manifest.fact_as_json(__import__('sys').last_value.fact))"
)
_THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class Kernel:
    """It starts when first needed, and again after it died. Only `kill` may be called from another thread."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._manager: Any = None
        self._client: Any = None
        self._sockets: str | None = None
        self._killed = False

    def launch(self) -> None:
        """Start the process without waiting for it."""
        from jupyter_client import AsyncKernelManager
        from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
        from jupyter_core.utils import run_sync

        class ThisPython(KernelSpecManager):
            """The kernel called python3 may be another interpreter."""

            def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
                options = ["--HistoryManager.enabled=False", f"--IPKernelApp.code_to_run={_WARM_UP}"]
                return KernelSpec(
                    argv=[sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}", *options],
                    language="python",
                )

        self.check_not_killed()
        if self._manager and self._manager.provisioner.process.poll() is None:
            return
        self.close()
        # Sockets in a private folder cannot race for a port. Their paths must be short.
        self._sockets = tempfile.mkdtemp(prefix="featrank-", dir="/tmp" if os.access("/tmp", os.W_OK) else None)
        address = {"transport": "ipc", "ip": str(Path(self._sockets, "kernel"))} if os.name == "posix" else {}
        manager = AsyncKernelManager(
            kernel_spec_manager=ThisPython(), connection_file=str(Path(self._sockets, "kernel.json")), **address
        )
        environment = os.environ | dict.fromkeys(_THREAD_SETTINGS, str(self.threads))
        run_sync(manager.start_kernel)(
            env=environment, cwd=self._sockets, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        self._manager = manager
        self.check_not_killed()

    def execute(
        self,
        notebook: Any,
        parameters: dict[str, Any],
        folder: Path,
        on_progress: Callable[[str], None],
        params_file: Path | None = None,
        *,
        early: bool = False,
        scheduler: str | None = None,
    ) -> Any:
        """Run a notebook in `folder` and return it executed. A failure is marked in it, not raised.

        The study of a notebook takes `params_file`, whatever its cells say. An `early` merge writes no file.
        """
        from featrank.runner.engine import execute

        environment = {RUN_PARAMS: str(params_file or ""), RUN_EARLY: "1" * early, RUN_SCHEDULER: scheduler or ""}
        reset = _RESET.format(folder=str(folder), environment=environment)
        try:
            self._get_ready(reset)
        except (RuntimeError, TimeoutError):  # it died while it was idle, or lost a port to another kernel
            self.close()
            self._get_ready(reset)
        executed = execute(notebook, parameters, self._manager, self._client, on_progress)
        self.check_not_killed()
        return executed

    def cause_of(self, error: Any) -> Fact:
        """The fact behind the error output that stopped the last notebook."""
        from featrank.runner.engine import DEAD_KERNEL

        if error.ename == "DeadKernelError":
            return DEAD_KERNEL
        return (error.ename == InputError.__name__ and self._last_refusal()) or raised(error.ename, error.evalue)

    def _last_refusal(self) -> Fact | None:
        from jupyter_core.utils import run_sync

        ask = run_sync(self._client.execute_interactive)
        reply = ask("", user_expressions={"fact": _LAST_REFUSAL}, output_hook=lambda message: None)
        answer = reply["content"].get("user_expressions", {}).get("fact", {}).get("data")
        return answer and fact_from_json(json.loads(ast.literal_eval(answer["text/plain"])))

    def _get_ready(self, reset: str) -> None:
        from jupyter_core.utils import run_sync

        self.launch()
        if self._client is None:
            self._client = self._manager.client()
            self._client.start_channels(stdin=False, hb=False)
            self._client.allow_stdin = False
            run_sync(self._client.wait_for_ready)(timeout=_START_SECONDS)
        self._client.execute(reset, silent=True)

    def check_not_killed(self) -> None:
        if self._killed:
            raise Interrupted

    def kill(self) -> None:
        """Stop it for good."""
        self._killed = True
        with suppress(AttributeError, OSError):
            self._manager.provisioner.process.kill()

    def close(self) -> None:
        if self._client:
            self._client.stop_channels()
        if self._manager:
            from jupyter_core.utils import run_sync

            process = self._manager.provisioner.process
            process.kill()
            process.wait()
            run_sync(self._manager.cleanup_resources)()
        if self._sockets:
            shutil.rmtree(self._sockets, ignore_errors=True)
        self._manager = self._client = self._sockets = None
