"""Running one job or many, and keeping the page that lists them."""

import shlex
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from featrank.errors import InputError, StageError
from featrank.facts import fact
from featrank.params.files import resolve
from featrank.params.fingerprint import digest
from featrank.params.signature import takes_keys
from featrank.params.workspace import outdated, workspace_of
from featrank.runner.console import showing_progress
from featrank.runner.jobs import Job, Outcome, plan
from featrank.runner.local import run_locally
from featrank.store.files import Scratch

if TYPE_CHECKING:
    import pandas as pd

    from featrank.wording import Language


@takes_keys
def run(
    data: "pd.DataFrame | str | PathLike[str] | None" = None,
    *,
    jobs: int = 1,
    force: bool = False,
    scheduler: str | None = None,
    **keys: Any,
) -> Path:
    """Run the whole suite, as `featrank run` does, and return the run's folder.

    A list under `target`, or `by`, makes several runs, and `out` is returned. Raises InputError for a mistake in
    the input, and StageError if a stage failed; the other stages are in the folder even then.

    Parameters
    ----------
    jobs
        How many runs at a time. They share the cores.
    force
        Run every stage, even if nothing has changed.
    scheduler
        The address of a Dask scheduler to send the runs to.
    """
    from featrank.preparation import on_disk, split_frame

    values, frame = split_frame({"data": data, **keys})
    params = on_disk(resolve(values, Path.cwd()), frame)
    home = Path(keys["params"]).parent if keys.get("params") else Path.cwd()
    outcomes = run_batch([Job(params, workspace_of(home), force)], jobs, scheduler)
    raise_for(outcomes)
    return Path(params.out) if params.by or isinstance(params.target, list) else params.folder


def raise_for(outcomes: list[Outcome]) -> None:
    """Raise what went wrong, if anything did."""
    causes = [cause for outcome in outcomes for cause in outcome.causes(named=len(outcomes) > 1)]
    if causes:
        error = StageError if any(outcome.failed for outcome in outcomes) else InputError
        raise error(causes[0] if len(causes) == 1 else fact("runner.several", causes=causes))


def run_batch(requests: list[Job], parallel: int = 1, scheduler: str | None = None) -> list[Outcome]:
    jobs, outcomes = plan(requests)
    tell_of_old_notebooks({job.workspace for job in jobs}, requests[-1].params.language)
    with showing_progress(len(jobs)) as listen:
        if scheduler and jobs:
            from featrank.runner.cluster import run_on_cluster

            outcomes += run_on_cluster(jobs, scheduler, listen)
        else:
            outcomes += run_locally(jobs, parallel, listen)
    # A lone run that was refused leaves no trace.
    if len(outcomes) > 1 or not outcomes[0].refusal:
        for out in {outcome.folder.parent for outcome in outcomes}:
            with suppress(InputError):  # `out` cannot be written, which its runs' outcomes say already
                here = [outcome for outcome in outcomes if outcome.folder.parent == out]
                _update_overview(out, here, requests[-1].params.language)
    return outcomes


def tell_of_old_notebooks(workspaces: set[Path], language: "Language") -> None:
    for workspace in filter(outdated, sorted(workspaces)):
        from featrank.wording import wording  # a run with nothing to do never needs the catalogue

        print(wording(language)("runner.old_notebooks", folder=shlex.quote(str(workspace))))


def _update_overview(out: Path, outcomes: list[Outcome], language: "Language") -> None:
    scratch, index = Scratch(out), out / "index.html"
    with scratch.lock("overview"):
        refusals = scratch.update_refusals(
            {outcome.folder.name: outcome.refusal or outcome.crash for outcome in outcomes}
        )
        # Drawing the page takes longer than finding that a run has nothing to do.
        stamp = digest(
            language, refusals, sorted((path.parent.name, path.stat().st_mtime_ns) for path in out.glob("*/run.json"))
        )
        existing = index.read_bytes() if index.is_file() else None
        if existing is None or (b'content="featrank"' in existing and stamp.encode() not in existing):
            from featrank.report.overview import overview_page

            scratch.publish({index: overview_page(out, refusals, language) + f"<!-- {stamp} -->\n".encode()})
