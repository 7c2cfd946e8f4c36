"""One run: its stages in order, each skipped if nothing that it depends on has changed."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from filelock import Timeout

from featrank.errors import InputError, Interrupted
from featrank.facts import Fact, fact
from featrank.params.files import as_yaml
from featrank.params.fingerprint import Fingerprints, digest
from featrank.params.workspace import notebook_path
from featrank.runner.jobs import RAISED, Event, Job, Outcome
from featrank.runner.kernel import Kernel
from featrank.runner.published import opening, published, published_cells
from featrank.stages import EVIDENCE_KEYS, METHODS, STAGES
from featrank.store.cache import Cache
from featrank.store.files import CANNOT_WRITE
from featrank.store.folder import NOTEBOOK_PARAMS, RANKING, REPORT, RunFolder
from featrank.store.manifest import Manifest, StageRecord, skipped
from featrank.store.results import Results

Listener = Callable[[Event], None]

# The user's text reaches a notebook in a file, never as code. The saved notebook names the copy beside it.
_INJECTED = {"params": Path(NOTEBOOK_PARAMS).name}
# This stage runs first, so that the summary need not wait for the others.
_VERDICTS = "evidence"


def run_job(job: Job, kernel: Kernel, listen: Listener) -> Outcome:
    """Whatever goes wrong costs only this run, and is told in its outcome."""
    try:
        return _Run(job, kernel, listen).locked()
    except InputError as error:
        return Outcome(job.params.folder, refusal=error.fact)
    except Interrupted:
        raise
    except Exception as error:
        return Outcome.crashed(job, error)


class _Run:
    def __init__(self, job: Job, kernel: Kernel, listen: Listener) -> None:
        self._job, self._kernel, self._listen, self._params = job, kernel, listen, job.params
        self._fingerprints = Fingerprints.of_files(job.params, job.scheduler)
        self._folder = RunFolder(self._fingerprints)
        self._results = Results(self._folder)
        self._ahead: Callable[[list[str]], AbstractContextManager[Callable[[], None]]] | None = None

    def locked(self) -> Outcome:
        lock = self._folder.run_lock()
        while True:
            try:
                with lock.acquire(timeout=0.5):
                    return self._run()
            except Timeout:
                self._kernel.check_not_killed()
                self._tell("data", "running", text=self._say(fact("runner.waiting")))

    def _tell(self, stage: str, state: str, seconds: float = 0.0, text: str = "") -> None:
        self._listen(Event(self._params.name, stage, state, seconds, text))

    def _say(self, said: Fact) -> str:
        from featrank.wording import wording  # a run with nothing to do never needs the catalogue

        return str(wording(self._params.language)(said))

    def _run(self) -> Outcome:
        self._folder.check_usable()
        manifest = self._folder.manifest()
        if manifest is None or not self._is_finished(manifest):
            manifest = self._begin()
        failures, stages = {}, self._stages(manifest)
        pending = [name for name in stages[1:-1] if name != _VERDICTS and self._results.state(name) != "ok"]
        with self._ahead(pending) if self._ahead and pending else nullcontext(lambda: None) as tell_of_verdicts:
            for stage in stages:
                if self._is_done(stage, manifest):
                    self._tell(stage, "unchanged")
                elif cause := self._execute(stage):
                    failures[stage] = cause
                if stage == _VERDICTS and not failures:
                    tell_of_verdicts()
                    self._summarise_early(pending)
        return Outcome(self._folder.path, failures=failures)

    def _stages(self, manifest: Manifest) -> list[str]:
        """A result that the folder has already is merged too, so it needs its page."""
        asked = [] if self._job.only_pages else self._params.methods
        methods = [name for name in METHODS if name in asked or self._results.state(name) == "ok"]
        methods.sort(key=lambda name: name != _VERDICTS)
        return ["data", *(name for name in methods if name not in manifest.get("unsuited", [])), "merge"]

    def _is_finished(self, manifest: Manifest) -> bool:
        # A stage that was asked for by name, and does not apply, must be refused as it would be at first.
        refused = self._params.methods != METHODS and set(self._params.methods) & set(manifest.get("unsuited", []))
        return (
            not (self._job.force or refused)
            and manifest["fingerprint"] == self._fingerprints.run
            and all(self._is_done(stage, manifest) for stage in self._stages(manifest))
        )

    def _source(self, stage: str) -> Path:
        return notebook_path(STAGES[stage].notebook, self._job.workspace)

    def _stamp(self, stage: str) -> str:
        """Changes with anything that the stage's page shows. Leaks and verdicts decide what it marks and names."""
        params = self._params
        shown = self._fingerprints.depending_on([*STAGES[stage].keys, *EVIDENCE_KEYS, "keep"])
        others = stage == "merge" and [(self._results.state(name) == "ok", name in params.methods) for name in METHODS]
        return digest(shown, published_cells(self._source(stage)), params.name, params.language, others)

    def _is_done(self, stage: str, manifest: Manifest) -> bool:
        record = manifest["stages"].get(stage, skipped())
        files = [f"notebooks/{STAGES[stage].notebook}"]
        if stage == "merge":
            files += [REPORT, *manifest.get("files", []), *(STAGES[name].page for name in self._shown(manifest))]
        return (
            record["status"] == "ok"
            and record.get("stamp") == self._stamp(stage)
            and all((self._folder.path / name).is_file() for name in files)
            and (stage not in METHODS or self._results.state(stage) == "ok")
        )

    def _shown(self, manifest: Manifest) -> list[str]:
        """The stages whose executed notebook is of this run."""
        return [
            name
            for name, record in manifest["stages"].items()
            if record.get("stamp") == self._stamp(name)
            and (self._folder.path / "notebooks" / STAGES[name].notebook).is_file()
        ]

    def _begin(self) -> Manifest:
        """Read and check the table, and only then touch the folder."""
        self._tell("data", "running", text=self._say(fact("runner.reading")))
        self._kernel.launch()
        job, cache = self._job, Cache(self._fingerprints)
        if job.force:
            cache.clear()
        unsuited = self._read()
        anew = ["data", *self._params.methods] if job.force else []
        params_file = {NOTEBOOK_PARAMS: as_yaml(self._params, self._folder.path / "notebooks").encode()}
        with self._folder.editing(params_file) as manifest:
            manifest["parameters"] |= {"methods": self._params.methods, "language": self._params.language}
            manifest["unsuited"] = unsuited
            for stage in ["merge", *anew]:
                manifest["stages"].pop(stage, None)
        for stage in METHODS:
            if stage in anew or self._results.state(stage) == "stale":
                self._results.remove(stage)
        if not job.only_pages:
            cache.forget_other_data()
        return manifest

    def _read(self) -> list[str]:
        """Name the stages that do not suit the table."""
        from featrank.memory import release_unused
        from featrank.preparation import cached_context, unsuited
        from featrank.runner.ahead import is_small, working_ahead

        context = cached_context(self._fingerprints, threads := self._kernel.threads)
        if threads > 1 and is_small(context):
            self._ahead = partial(working_ahead, context, threads=threads - 1)
        stages = list(unsuited(context))
        del context
        release_unused()
        return stages

    def _execute(self, stage: str) -> Fact | None:
        """Run one notebook and save it. Return the cause if it failed."""
        import nbformat

        from featrank.runner.engine import first_error

        self._tell(stage, "running")
        started = time.perf_counter()
        notebook = self._executed(stage)
        if Fingerprints.of_files(self._params, self._job.scheduler).run != self._fingerprints.run:
            raise InputError(fact("runner.table_changed"))
        error = first_error(notebook)
        cause = error and self._kernel.cause_of(error)
        if cause and cause.kind == CANNOT_WRITE:
            raise InputError(cause)
        if cause and cause.kind != RAISED:
            error.evalue = self._say(cause)
        if error and stage in METHODS:
            self._results.remove(stage)
        self._folder.write({f"notebooks/{STAGES[stage].notebook}": nbformat.writes(notebook).encode()})
        record: StageRecord = {
            "status": "failed" if error else "ok",
            "seconds": round(time.perf_counter() - started, 2),
            "result": self._fingerprints.stage(stage),
            "stamp": self._stamp(stage),
        }
        if error:
            record["error"] = error.ename
        self._record(stage, record)
        self._tell(stage, record["status"], record["seconds"])
        return cause

    def _summarise_early(self, pending: list[str]) -> None:
        """Write the summary and the pages so far. The tables wait, since their being there means a finished run."""
        if not pending or (self._folder.path / RANKING).exists():
            return
        from featrank.runner.early import early_pages
        from featrank.runner.engine import first_error

        started = time.perf_counter()
        notebook = self._executed("merge", early=True)
        if first_error(notebook):  # the last stage meets it again, and tells of it
            return
        pages: dict[str, bytes | None] = {}
        with self._folder.editing(pages) as manifest:
            pages |= early_pages(self._folder, manifest, self._shown(manifest), notebook, pending)
        index = self._folder.path / STAGES["merge"].page
        self._tell("merge", "early", time.perf_counter() - started, self._say(fact("runner.early", page=str(index))))

    def _executed(self, stage: str, *, early: bool = False) -> Any:
        source = self._source(stage)
        notebook = published(source)
        # A workspace's notebook runs in its own folder, as in JupyterLab, where the paths in its cells start.
        home = source.parent if source.parent.parent == self._job.workspace else self._folder.path / "notebooks"
        return self._kernel.execute(
            opening(notebook) if early else notebook,
            _INJECTED,
            home,
            lambda text: self._tell(stage, "running", text=text),
            self._folder.path / NOTEBOOK_PARAMS,
            early=early,
            scheduler=self._job.scheduler,
        )

    def _record(self, stage: str, record: StageRecord) -> None:
        """Note how a stage went. After the last one, write the pages with it."""
        from featrank.runner.render import run_pages

        pages: dict[str, bytes | None] = {}
        with self._folder.editing(pages) as manifest:
            manifest["stages"][stage] = record
            if stage == "merge":
                manifest["stages"] = {name: manifest["stages"].get(name, skipped()) for name in STAGES}
                pages |= dict.fromkeys(stage.page for stage in STAGES.values())
                pages |= run_pages(self._folder, manifest, self._shown(manifest))
