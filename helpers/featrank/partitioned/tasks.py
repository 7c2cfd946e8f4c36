"""Work on a cluster that ends with every task done, or with an error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from featrank.connection import connected, need_a_worker
from featrank.errors import InputError
from featrank.facts import fact
from featrank.progress import reporting
from featrank.threads import at_most

_POLL_SECONDS = 1


class Tasks:
    def __init__(self, client: Any, address: str) -> None:
        self.client, self._address = client, address

    def shared(self, work: Callable[..., Any]) -> Any:
        """`work` as the result of a task, so that it travels once, and outlives any worker that holds it."""
        import cloudpickle

        return self.client.submit(cloudpickle.loads, cloudpickle.dumps(work), pure=False)

    def start(self, work: Any, *arguments: Any, **options: Any) -> Any:
        """Dask searches a task's plain arguments for other tasks, so they go in a closure."""
        return self.client.submit(_alone, work, lambda: arguments, pure=False, **options)

    def finish(self, futures: list[Any], task: str) -> None:
        """Wait for all. Dask gives a lost worker's tasks to another, but would wait for ever if none is left."""
        from distributed import wait

        with reporting(task) as report:
            while waiting := [future for future in futures if future.status != "finished"]:
                for future in waiting:
                    if future.status in ("error", "cancelled"):
                        future.result()
                report(1 - len(waiting) / len(futures))
                with suppress(TimeoutError):
                    wait(waiting, _POLL_SECONDS)
                need_a_worker(self.client, self._address)

    def results(self, futures: list[Any], task: str) -> list[Any]:
        self.finish(futures, task)
        return list(self.client.gather(futures))


@contextmanager
def tasks_at(address: str) -> Iterator[Tasks]:
    with connected(address) as client, client.as_current():
        try:
            yield Tasks(client, address)
        except InputError:
            raise
        except Exception as error:  # a loss shows as an error of Dask's, of XGBoost's or of a socket's
            cause = fact("runner.raised", error=type(error).__name__, message=str(error).strip().partition("\n")[0])
            raise InputError(fact("cluster.unfinished", cause=cause)) from error


def _alone(work: Callable[..., Any], arguments: Callable[[], tuple[Any, ...]]) -> Any:
    """A worker runs a task on each of its threads."""
    with at_most(1):
        return work(*arguments())
