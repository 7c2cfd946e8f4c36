"""One run: its stages in order, each skipped if nothing that it depends on has changed."""

import time
from collections.abc import Callable
from pathlib import Path

from filelock import Timeout

from featrank.errors import InputError, Interrupted
from featrank.params.files import as_yaml
from featrank.params.fingerprint import Fingerprints, content_hash, digest
from featrank.params.model import KEYS
from featrank.params.workspace import notebook_path
from featrank.runner.jobs import Event, Job, Outcome
from featrank.runner.kernel import Kernel
from featrank.stages import METHODS, STAGES
from featrank.store.cache import Cache
from featrank.store.folder import COLUMNS, NOTEBOOK_PARAMS, RANKING, REPORT, RunFolder
from featrank.store.manifest import Manifest

Listener = Callable[[Event], None]

# The user's text reaches a notebook in a file, never as code. Every other key is cleared, so that a value
# left in an edited parameters cell cannot slip into the run.
_INJECTED = dict.fromkeys(KEYS) | {"params": Path(NOTEBOOK_PARAMS).name}


def run_job(job: Job, kernel: Kernel, listen: Listener) -> Outcome:
    """Whatever goes wrong costs only this run, and is told in its outcome."""
    try:
        return _Run(job, kernel, listen).locked()
    except InputError as error:
        return Outcome(job.params.folder, refusal=str(error))
    except Interrupted:
        raise
    except Exception as error:
        return Outcome(job.params.folder, failures={"run": f"{type(error).__name__}: {error}"})


class _Run:
    def __init__(self, job: Job, kernel: Kernel, listen: Listener) -> None:
        self._job, self._kernel, self._listen, self._params = job, kernel, listen, job.params
        self._fingerprints = Fingerprints.of_files(job.params)
        self._folder = RunFolder(self._fingerprints)

    def locked(self) -> Outcome:
        lock = self._folder.run_lock()
        while True:
            try:
                with lock.acquire(timeout=0.5):
                    return self._run()
            except Timeout:
                self._kernel.check_not_killed()
                self._tell("data", "running", text="waiting for another run into this folder")

    def _tell(self, stage: str, state: str, seconds: float = 0.0, text: str = "") -> None:
        self._listen(Event(self._params.name, stage, state, seconds, text))

    def _run(self) -> Outcome:
        self._folder.check_usable()
        stages = ["data", *self._params.methods, "merge"]
        manifest = self._folder.manifest()
        same_run = manifest is not None and manifest["fingerprint"] == self._fingerprints.run
        if not self._job.force and manifest and same_run and all(self._is_done(stage, manifest) for stage in stages):
            for stage in stages:
                self._tell(stage, "unchanged")
            return Outcome(self._folder.path)

        manifest = self._begin()
        failures = {}
        for stage in stages:
            if not self._job.force and self._is_done(stage, manifest):
                self._tell(stage, "unchanged")
            elif cause := self._execute(stage):
                failures[stage] = cause
        return Outcome(self._folder.path, failures=failures)

    def _stamp(self, stage: str) -> str:
        """Changes with anything that the stage's page shows."""
        notebook = content_hash(str(notebook_path(STAGES[stage].notebook, self._job.workspace)))
        others = (
            [(self._folder.result_state(name) == "ok", name in self._params.methods) for name in METHODS]
            if stage == "merge"
            else None
        )
        return digest(self._fingerprints.stage(stage), notebook, self._params.name, others)

    def _is_done(self, stage: str, manifest: Manifest) -> bool:
        record = manifest["stages"].get(stage, {})
        files = [f"notebooks/{STAGES[stage].notebook}"]
        if stage == "merge":
            files += [REPORT, COLUMNS, *(STAGES[name].page for name in self._shown(manifest))]
            files += [RANKING] * any(STAGES[name].columns for name in self._params.methods)
        return (
            record.get("status") == "ok"
            and record.get("stamp") == self._stamp(stage)
            and all((self._folder.path / name).is_file() for name in files)
            and (stage not in METHODS or self._folder.result_state(stage) == "ok")
        )

    def _shown(self, manifest: Manifest) -> list[str]:
        """The stages whose executed notebook is of this run."""
        return [
            name
            for name, record in manifest["stages"].items()
            if "stamp" in record and (self._folder.path / "notebooks" / STAGES[name].notebook).is_file()
        ]

    def _begin(self) -> Manifest:
        """Read and check the table, and only then touch the folder."""
        self._tell("data", "running", text="reading the table")
        self._kernel.launch()
        from featrank.study.preparation import read_into_cache

        cache = Cache(self._fingerprints)
        if self._job.force:
            cache.clear()
        read_into_cache(self._fingerprints, self._kernel.threads)
        params_file = {NOTEBOOK_PARAMS: as_yaml(self._params, self._folder.path / "notebooks").encode()}
        with self._folder.editing(params_file) as manifest:
            manifest["parameters"]["methods"] = self._params.methods
            for stage in ["merge", *(["data", *self._params.methods] if self._job.force else [])]:
                manifest["stages"].pop(stage, None)
        for stage in METHODS:
            state = self._folder.result_state(stage)
            if state == "stale" or (self._job.force and stage in self._params.methods):
                self._folder.remove_result(stage)
            if manifest["stages"].get(stage, {}).get("stale"):
                self._folder.remove(f"notebooks/{STAGES[stage].notebook}")
        cache.forget_other_data()
        return manifest

    def _execute(self, stage: str) -> str | None:
        """Run one notebook and save it. Return the cause if it failed."""
        import nbformat

        from featrank.runner.engine import first_error
        from featrank.runner.render import run_pages

        self._tell(stage, "running")
        started = time.perf_counter()
        source = notebook_path(STAGES[stage].notebook, self._job.workspace)
        try:
            notebook = nbformat.read(source, 4)
        except (ValueError, nbformat.ValidationError) as broken:
            notebook = nbformat.v4.new_notebook(
                cells=[nbformat.v4.new_code_cell(f"raise ValueError({f'{source.name}: {broken}'!r})")]
            )
        notebook = self._kernel.execute(
            notebook, _INJECTED, self._folder.path / "notebooks", lambda text: self._tell(stage, "running", text=text)
        )
        if Fingerprints.of_files(self._params).run != self._fingerprints.run:
            raise InputError("The table changed while it was being analysed. Run the same command again.")
        error = first_error(notebook)
        cause = error and f"{error.ename}: {error.evalue}"
        if error and error.ename == "InputError" and error.evalue.startswith("Cannot write to"):
            raise InputError(error.evalue)
        if error and stage in METHODS:
            self._folder.remove_result(stage)
        self._folder.write({f"notebooks/{STAGES[stage].notebook}": nbformat.writes(notebook).encode()})
        seconds = round(time.perf_counter() - started, 2)
        record = {
            "status": "failed" if error else "ok",
            "seconds": seconds,
            "result": self._fingerprints.stage(stage),
            "stamp": self._stamp(stage),
        }
        pages: dict[str, bytes] = {}
        with self._folder.editing(pages) as manifest:
            manifest["stages"][stage] = record | ({"error": error.ename} if error else {})
            if stage == "merge":
                manifest["stages"] = {
                    name: manifest["stages"].get(name, {"status": "skipped", "seconds": 0}) for name in STAGES
                }
                pages |= run_pages(self._folder, manifest, self._shown(manifest))
        self._tell(stage, "failed" if error else "ok", seconds)
        return cause
