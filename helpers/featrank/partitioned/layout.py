"""Having the workers encode a folder's files, checking their work against the sample, and cutting partitions."""

import json
import shutil
from collections import Counter
from contextlib import suppress
from dataclasses import astuple
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from featrank.data.dataset import Dataset
from featrank.data.reading.gathering import asked_batches
from featrank.data.reading.options import ReadOptions
from featrank.data.reading.source import opened
from featrank.errors import InputError
from featrank.facts import fact
from featrank.params.model import Params, is_built_in
from featrank.params.table_files import table_files, table_root
from featrank.partitioned.pieces import GROUPS, Piece, Written, checksums, checksums_at, write_pieces
from featrank.partitioned.schema import Schema
from featrank.partitioned.spread import Loader, Partition, Spread
from featrank.partitioned.tasks import Tasks, tasks_at

# 16 MB of features: a task's working copies then fit a small worker, and still outweigh what a task costs to start.
PARTITION_CELLS = 4_000_000
# A smaller table is cut into this many all the same, so that a few workers have something to share.
_LEAST_PARTITIONS = 4
_CONTENTS = "pieces.json"


def outgrows_one_machine(params: Params) -> bool:
    """Whether the table is a folder or a pattern with more than `max_rows`. Your own model reads no partitions."""
    data = params.data
    if data is None or is_built_in(data) or params.model is not None or table_files(data) == [Path(data)]:
        return False
    rows = 0
    with opened(data, None, ReadOptions.of(params)) as source:
        return any((rows := rows + len(batch)) > params.max_rows for batch, *_ in asked_batches(source, params.where))


def spread(sample: Dataset, params: Params, scheduler: str, folder: Path) -> Spread | None:
    """The table of which `sample` is the sample, encoded into `folder` unless it is there. None if it has no more."""
    if (sampled := sample.reading.sampling) is None:
        return None
    schema = Schema.of(sample, params)
    most_rows = max(1, min(PARTITION_CELLS // len(sample.features), -(-sampled["total"] // _LEAST_PARTITIONS)))
    if not (contents := _contents(folder)):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        with tasks_at(scheduler) as tasks:
            written = _write(tasks, schema, sample, params, folder, most_rows)
        if (found := sum(each.rows_matching for each in written)) != sampled["total"]:
            raise InputError(fact("cluster.rows_differ", found=found, expected=sampled["total"]))
        unseen = sum((each.unseen for each in written), Counter[str]())
        np.save(folder / GROUPS, np.unique(np.concatenate([each.groups for each in written])))
        contents = [piece for each in written for piece in each.pieces], dict(unseen)
        (folder / _CONTENTS).write_text(json.dumps([list(map(astuple, contents[0])), contents[1]]))
    pieces = contents[0]
    rows, columns = sum(piece.rows for piece in pieces), list(range(len(sample.features)))
    load = Loader(schema, folder, sum(piece.weight for piece in pieces) / rows, params.relative, columns)
    cut = _in_order(pieces, most_rows) if sample.time is None else _by_time(pieces, sample.time, -(-rows // most_rows))
    groups = 0 if sample.group is None else len(np.load(folder / GROUPS, mmap_mode="r"))
    return Spread(scheduler, load, pieces, cut, groups, contents[1])


def _contents(folder: Path) -> tuple[list[Piece], dict[str, int]] | None:
    with suppress(OSError, ValueError):  # not there, or partly deleted
        listed, unseen = json.loads((folder / _CONTENTS).read_bytes())
        pieces = [Piece(*each) for each in listed]
        if (folder / GROUPS).is_file() and all(path.is_file() for piece in pieces for path in piece.paths(folder)):
            return pieces, unseen
    return None


def _write(tasks: Tasks, schema: Schema, sample: Dataset, params: Params, folder: Path, most: int) -> list[Written]:
    assert params.data is not None and sample.rows is not None
    root = table_root(params.data)
    files = [path.relative_to(root) for path in table_files(params.data) if path.stat().st_size]
    write = tasks.shared(partial(write_pieces, schema, root, params.where, folder, most))
    written = tasks.results([tasks.start(write, *each) for each in enumerate(files)], "Encoding the files")

    # A file is read without the others, so the sample's rows in it must come out as the sample has them.
    starts = np.cumsum([0, *(each.rows_in_file for each in written)])
    shares = [slice(*ends) for ends in pairwise(np.searchsorted(sample.rows, starts))]
    checks = [
        tasks.start(checksums_at, folder, each.pieces, sample.rows[share] - start)
        for each, share, start in zip(written, shares, starts, strict=False)
    ]
    names = [*sample.names, sample.target.name, params.time]
    sums, weights = zip(*tasks.results(checks, "Checking the files"), strict=True)
    for file, share, found in zip(files, shares, sums, strict=True):
        expected = checksums(sample.X[share], sample.y[share], None if sample.time is None else sample.time[share])
        for column in np.flatnonzero(found != expected):
            raise InputError(fact("cluster.reads_differently", column=names[column], file=file.as_posix()))
    # The sample's weights were scaled, so only each file's share of them can be compared.
    if not np.allclose(np.divide(weights, sum(weights)) * len(sample), [sample.weights[each].sum() for each in shares]):
        raise InputError(fact("cluster.weights_differ", column=params.weight))
    return written


def _in_order(pieces: list[Piece], most_rows: int) -> list[Partition]:
    partitions, room = [], 0
    for piece in pieces:
        if piece.rows > room:
            partitions.append(Partition([]))
            room = most_rows
        partitions[-1].pieces.append(piece)
        room -= piece.rows
    return partitions


def _by_time(pieces: list[Piece], sample_times: np.ndarray, count: int) -> list[Partition]:
    """Runs of whole periods, however the files divide them. Each has a period of the sample's, so none is empty."""
    starts = np.unique(np.quantile(sample_times, np.arange(count) / count, method="lower"))[1:].tolist()
    return [Partition.between(pieces, *ends) for ends in pairwise([-np.inf, *starts, np.inf])]
