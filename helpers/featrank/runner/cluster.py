"""Running jobs on a dask.distributed cluster, which does the scheduling and the retries."""

import asyncio
import logging
import os
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import astuple
from pathlib import Path
from typing import Any

from featrank.errors import InputError
from featrank.facts import fact
from featrank.runner.jobs import Event, Job, Outcome
from featrank.runner.kernel import Kernel
from featrank.runner.single import Listener, run_job
from featrank.store.files import Scratch
from featrank.threads import cores
from featrank.version import __version__

CONNECT_SECONDS = 5
# Workers that were started with the scheduler may take a moment to register.
WORKER_SECONDS = 10


def run_on_cluster(jobs: list[Job], address: str, listen: Listener) -> list[Outcome]:
    try:
        import distributed
    except ImportError:
        raise InputError(fact("runner.no_dask")) from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        with ThreadPoolExecutor(1) as pool:  # the caller may have an event loop of its own
            pool.submit(asyncio.run, asyncio.wait_for(_greet(address), CONNECT_SECONDS)).result()
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except Exception:  # whatever else listens there fails in a way of its own
        raise InputError(fact("runner.no_scheduler", address=address)) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise InputError(fact("runner.no_workers", address=address)) from None
        _check_workers(client, jobs)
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


async def _greet(address: str) -> None:
    """Dask's own timeout does not cover a server that accepts a connection and then says nothing."""
    from distributed.comm import connect

    await (await connect(address, timeout=CONNECT_SECONDS)).close()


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
        inputs = {
            path: path for job in jobs for path in (job.params.data, job.params.model) if path and Path(path).exists()
        }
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
