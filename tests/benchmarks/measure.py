"""Timing calls and commands, and printing the times."""

import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

from featrank.threads import cores


def seconds(call, repeats=1):
    """The shortest of a few timings."""
    timings = []
    for _ in range(repeats):
        started = time.perf_counter()
        call()
        timings.append(time.perf_counter() - started)
    return min(timings)


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int


def cost(*command, **options):
    """Wall time, and the peak of the summed resident memory of the command and all its children."""
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as output:
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=subprocess.STDOUT, **options)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
            time.sleep(0.1)
        output.seek(0)
        if process.returncode:
            raise RuntimeError(output.read())
    return Cost(time.perf_counter() - started, peak)


def show_heading(*setting):
    print(", ".join([f"{cores()} cores", *setting]))
    print("\n| What | Beside | Ratio | Measured |\n| --- | --- | --- | --- |", flush=True)


def show(what, beside, ours, theirs, note="", *, faster=True):
    ratio = f"{theirs / ours:.1f}× faster" if faster else f"{ours / theirs:.2f}× its time"
    print(f"| {what} | {beside} | {ratio} | {ours:.2f} s, {theirs:.1f} s{note and '; '}{note} |", flush=True)
