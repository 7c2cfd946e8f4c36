"""What to run and how it went; and planning the runs that params files ask for."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from featrank.errors import InputError
from featrank.facts import Fact, fact
from featrank.params.fingerprint import digest
from featrank.params.model import Params, folder_name
from featrank.stages import STAGES

# More runs than this from one `by` means that the column is no category.
MAX_BY_VALUES = 500
RAISED = "runner.raised"


@dataclass(frozen=True)
class Job:
    params: Params
    workspace: Path
    force: bool = False
    only_pages: bool = False  # of the results that the folder has; nothing is computed
    scheduler: str | None = None  # of the cluster that reads all rows of its table


@dataclass(frozen=True)
class Outcome:
    folder: Path
    refusal: Fact | None = None  # why it could not start or go on
    failures: dict[str, Fact] = field(default_factory=dict)  # stage → cause
    crash: Fact | None = None  # what failed outside any stage

    @classmethod
    def crashed(cls, job: Job, error: BaseException) -> "Outcome":
        return cls(job.params.folder, crash=raised(type(error).__name__, str(error)))

    @property
    def failed(self) -> bool:
        """Whether something went wrong that is no mistake in the input."""
        return bool(self.failures or self.crash)

    @property
    def ok(self) -> bool:
        return not (self.refusal or self.failed)

    def causes(self, *, named: bool) -> list[Fact]:
        """One fact for each thing that went wrong."""
        causes = [self.refusal] if self.refusal else []
        for stage, cause in self.failures.items():
            notebook = self.folder / "notebooks" / STAGES[stage].notebook
            causes.append(fact("runner.stage_failed", stage=stage, cause=cause, notebook=str(notebook)))
        if self.crash:
            causes.append(fact("runner.crashed", cause=self.crash))
        return [fact("runner.in_run", run=self.folder.name, cause=cause) if named else cause for cause in causes]


def raised(error: str, message: str) -> Fact:
    """An error of Python's or of a library's, by its type and the first line of its message."""
    return fact(RAISED, error=error, message=message.strip().partition("\n")[0])


@dataclass(frozen=True)
class Event:
    """A stage is `running` (with a progress text), or ended as `ok`, `unchanged` or `failed`.

    The merge is also `early`, with a text that says where its page is.
    """

    run: str
    stage: str
    state: str
    seconds: float = 0.0
    text: str = ""


def plan(requests: list[Job]) -> tuple[list[Job], list[Outcome]]:
    """One job for each target and each value of `by`, and an outcome for each table that could not be split."""
    _check_folders(requests)
    jobs, refused = [], []
    for request in requests:
        try:
            jobs += [replace(request, params=params) for params in _expanded(request.params)]
        except InputError as error:
            refused.append(Outcome(request.params.folder, error.fact))
    _check_folders(jobs)
    return jobs, refused


def _check_folders(jobs: list[Job]) -> None:
    whole = [job.params for job in jobs if not job.params.by and isinstance(job.params.target, str)]
    # Folders that differ only in case are one folder on macOS and Windows.
    counts = Counter(str(params.folder.resolve()).casefold() for params in whole)
    for params in whole:
        if counts[str(params.folder.resolve()).casefold()] > 1:
            raise InputError(fact("runner.same_folder", folder=str(params.folder)))


def _expanded(params: Params) -> list[Params]:
    runs = [params]
    if isinstance(params.target, list):
        targets = list(dict.fromkeys(params.target))
        # The other targets are outcomes too, so they are no features.
        runs = [
            params.model_copy(
                update={"target": target, "name": name, "drop": [*params.drop, *(t for t in targets if t != target)]}
            )
            for target, name in _names(params.name, targets).items()
        ]
    if params.by:
        values = _values(params, params.by)
        runs = [
            run.model_copy(update={"by": None, "name": name, "where": params.where | {params.by: value}})
            for run in runs
            for value, name in _names(run.name, values).items()
        ]
    return runs


def _names(stem: str, parts: list[str]) -> dict[str, str]:
    names = {part: folder_name(f"{stem}-{part or 'blank'}") for part in parts}
    counts = Counter(name.casefold() for name in names.values())
    return {
        part: name if counts[name.casefold()] == 1 else f"{name[:70]}-{digest(part)[:6]}"
        for part, name in names.items()
    }


def _values(params: Params, column: str) -> list[str]:
    from featrank.data.user_table import by_values  # slow to import, and few runs have `by`

    values = by_values(params, column)
    if len(values) > MAX_BY_VALUES:
        raise InputError(fact("runner.too_many_values", column=column, count=len(values), limit=MAX_BY_VALUES))
    return values
