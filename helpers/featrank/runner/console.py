"""Progress in the terminal: a line for each stage that ends, and a live line for each that runs."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn

from featrank.runner.jobs import Event
from featrank.runner.single import Listener


@contextmanager
def showing_progress(runs: int) -> Iterator[Listener]:
    # Never as a widget: in a notebook, plain lines are what stays readable. Its kernel asks for colours too.
    console = Console(
        force_jupyter=False,
        force_terminal=sys.stdout.isatty(),
        markup=False,
        emoji=False,
        highlight=False,
        soft_wrap=True,
    )
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    live = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    running: dict[str, TaskID] = {}
    finished: set[str] = set()
    lock = threading.Lock()

    def show(line: str) -> None:
        """A log that is not UTF-8 gets escapes for the characters that it lacks."""
        console.print(line.encode(console.encoding, "backslashreplace").decode(console.encoding))

    def listen(event: Event) -> None:
        with lock:
            line = f"{event.run}: {event.stage:<11}"
            if event.state == "running":
                if event.run not in running:
                    running[event.run] = live.add_task(line)
                live.update(running[event.run], description=f"{line} {event.text}")
                return
            if event.run in running:
                live.remove_task(running.pop(event.run))
            if event.state == "early":
                show(f"{event.run}: {event.text}")
                return
            line += f" {event.state}" + f" in {event.seconds:.1f} s" * (event.state != "unchanged")
            if event.stage == "merge" and runs > 1:
                finished.add(event.run)
                line += f" ({len(finished)} of {runs} runs)"
            show(line)

    if console.is_terminal:
        live.start()
    try:
        yield listen
    finally:
        if console.is_terminal:
            live.stop()
