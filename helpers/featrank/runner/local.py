"""Running jobs on this machine, several at a time."""

import queue
from concurrent.futures import ThreadPoolExecutor, wait

from featrank.runner.jobs import Job, Outcome
from featrank.runner.kernel import Kernel
from featrank.runner.single import Listener, run_job
from featrank.threads import cores


def run_locally(jobs: list[Job], parallel: int, listen: Listener) -> list[Outcome]:
    """Each lane has one kernel and its share of the cores. Ctrl-C kills the kernels before it goes on."""
    lanes = max(1, min(parallel, len(jobs), cores()))
    kernels = [Kernel(cores() // lanes) for _ in range(lanes)]
    waiting: queue.SimpleQueue[int] = queue.SimpleQueue()
    for position in range(len(jobs)):
        waiting.put(position)
    outcomes: dict[int, Outcome] = {}

    def work(kernel: Kernel) -> None:
        try:
            while True:
                kernel.check_not_killed()
                position = waiting.get_nowait()
                outcomes[position] = run_job(jobs[position], kernel, listen)
        except queue.Empty:
            pass
        finally:
            kernel.close()

    # Threads keep papermill away from the caller's signal handlers and event loop, which a notebook has.
    with ThreadPoolExecutor(lanes) as pool:
        try:
            running = [pool.submit(work, kernel) for kernel in kernels]
            while wait(running, timeout=0.5).not_done:  # a wait without end cannot be interrupted on Windows
                pass
        except BaseException:
            for kernel in kernels:
                kernel.kill()
            raise
    for lane in running:
        lane.result()
    return [outcomes[position] for position in range(len(jobs))]
