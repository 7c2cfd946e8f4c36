"""Running jobs on a dask.distributed cluster, which does the scheduling and the retries."""

import os
import uuid
from collections import Counter
from contextlib import ExitStack
from dataclasses import astuple, replace
from itertools import compress
from pathlib import Path
from typing import Any

from featrank.connection import connected
from featrank.errors import InputError
from featrank.facts import fact
from featrank.params.table_files import table_root
from featrank.runner.jobs import Event, Job, Outcome
from featrank.runner.kernel import Kernel
from featrank.runner.local import run_locally
from featrank.runner.single import Listener, run_job
from featrank.store.files import Scratch
from featrank.threads import cores
from featrank.version import __version__


def run_on_cluster(jobs: list[Job], address: str, listen: Listener) -> list[Outcome]:
    """A run is one task. One whose table outgrows a machine is led from here, and gives the workers its partitions."""
    with connected(address) as client:
        _check_workers(client, jobs)
        large = [_is_large(job) for job in jobs]
        sent = iter(_send(client, [job for job, is_large in zip(jobs, large, strict=True) if not is_large], listen))
    led = iter(run_locally([replace(job, scheduler=address) for job in compress(jobs, large)], 1, listen))
    return [next(led if is_large else sent) for is_large in large]


def _is_large(job: Job) -> bool:
    from featrank.partitioned.layout import outgrows_one_machine

    try:
        return outgrows_one_machine(job.params)
    except InputError:  # its run meets that again, and tells of it
        return False


def _send(client: Any, jobs: list[Job], listen: Listener) -> list[Outcome]:
    slots = Counter[str]()
    for worker, threads in client.nthreads().items():
        slots[_host(worker)] += threads
    topic = f"featrank-{uuid.uuid4().hex}"
    client.subscribe_topic(topic, lambda event: listen(Event(*event[1])))
    sharing = {host: min(count, len(jobs)) for host, count in slots.items()}
    futures = [
        client.submit(_run_on_worker, job, sharing, topic, key=f"{topic}-{place}") for place, job in enumerate(jobs)
    ]
    return [_outcome(job, future) for job, future in zip(jobs, futures, strict=True)]


def _outcome(job: Job, future: Any) -> Outcome:
    try:
        return future.result()
    except Exception as error:  # it killed every worker that tried it, or the scheduler is gone
        return Outcome.crashed(job, error)


def _host(address: str) -> str:
    return address.rpartition(":")[0]


def _check_workers(client: Any, jobs: list[Job]) -> None:
    """Refuse workers with another featrank, or with another view of the files."""

    # Defined here so that it travels by value, and runs on a worker that has no featrank.
    def look(paths: list[str]) -> tuple[str | None, list[str]]:
        try:
            from featrank.version import __version__ as version
        except ImportError:
            return None, []
        return version, [path for path in paths if not os.path.exists(path)]  # noqa: PTH110

    with ExitStack() as stack:
        # A folder made just now proves that `out` is shared, and not merely named alike.
        probes = {str(stack.enter_context(Scratch(Path(out)).draft())): out for out in {job.params.out for job in jobs}}
        paths = [path for job in jobs for path in (job.params.data, job.params.model, job.params.baseline) if path]
        inputs = {str(root): path for path in paths if (root := table_root(path)).exists()}
        answers = client.run(look, [*probes, *inputs])
    for worker, (version, unseen) in answers.items():
        if version != __version__:
            raise InputError(fact("runner.other_version", worker=worker, found=version, version=__version__))
        if unseen:
            raise InputError(
                fact("runner.unseen_files", worker=worker, paths=[(probes | inputs)[path] for path in unseen])
            )


def _run_on_worker(job: Job, sharing: dict[str, int], topic: str) -> Outcome:
    from distributed import get_worker

    worker = get_worker()
    kernel = Kernel(max(1, _cores_of(worker) // sharing.get(_host(worker.address), 1)))
    try:
        return run_job(job, kernel, lambda event: worker.log_event(topic, astuple(event)))
    finally:
        kernel.close()


def _cores_of(worker: Any) -> int:
    """A nanny sets OMP_NUM_THREADS=1 for Dask's usual tasks, one to a core. That is no limit of the user's."""
    from dask.system import CPU_COUNT

    return CPU_COUNT if worker.nanny and os.environ.get("OMP_NUM_THREADS") == "1" else cores()
