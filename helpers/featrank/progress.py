"""Progress of long computations, for JupyterLab and for the runner that listens to a kernel."""

import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from html import escape
from typing import TypeVar

Item = TypeVar("Item")

# The runner recognises a progress message by this key in a display's metadata.
METADATA_KEY = "featrank_progress"
# Quicker work shows nothing, and slower work reports no more often than this.
SECONDS_BETWEEN_UPDATES = 0.7


@contextmanager
def reporting(task: str) -> Iterator[Callable[[float], None]]:
    """Give a function to call with the share that is done. Outside a notebook it does nothing."""
    if "ipykernel" not in sys.modules or threading.current_thread() is not threading.main_thread():
        yield lambda share: None
        return
    from IPython.display import DisplayHandle

    handle, last, shown = DisplayHandle(), time.monotonic(), False

    def report(share: float) -> None:
        nonlocal last, shown
        if time.monotonic() - last >= SECONDS_BETWEEN_UPDATES:
            text = f"{task} {share:.0%}"
            bar = f'<progress value="{share:.2f}"></progress> {escape(text)}'
            send = handle.update if shown else handle.display
            send({"text/html": bar, "text/plain": text}, raw=True, metadata={METADATA_KEY: text})
            last, shown = time.monotonic(), True

    try:
        yield report
    finally:
        if shown:
            handle.update({"text/plain": ""}, raw=True, metadata={METADATA_KEY: ""})


def tracked(items: Sequence[Item], task: str) -> Iterator[Item]:
    with reporting(task) as report:
        for done, item in enumerate(items):
            report(done / len(items))
            yield item
