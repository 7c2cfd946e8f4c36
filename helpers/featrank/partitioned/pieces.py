"""Encoded rows in the cache. A worker keeps nothing between tasks, so any other can take over from it."""

import uuid
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from featrank.data.dataset import Dataset
from featrank.data.reading.gathering import asked_batches
from featrank.data.reading.parts import with_partition
from featrank.data.reading.source import open_file, refusing
from featrank.data.rows import without_clutter
from featrank.partitioned.schema import Schema

# The hashes of all groups, in order. A group's place there is its number.
GROUPS = "groups.npy"


@dataclass(frozen=True)
class Piece:
    """A run of one file's rows, sorted by time."""

    name: str
    rows: int
    weight: float
    first: float
    last: float

    def paths(self, folder: Path) -> list[Path]:
        return [folder / f"{self.name}.{part}.npy" for part in ("X", "rows")]

    def arrays(self, folder: Path) -> list[np.ndarray]:
        return [np.load(path, mmap_mode="r") for path in self.paths(folder)]


@dataclass(frozen=True)
class Written:
    pieces: list[Piece]
    rows_in_file: int
    rows_matching: int
    unseen: Counter[str]
    groups: np.ndarray


def write_pieces(
    schema: Schema, root: Path, where: dict[str, str], folder: Path, most_rows: int, number: int, file: Path
) -> Written:
    """Encode one file, whose path below `root` is `file`."""
    pieces: list[Piece] = []
    seen, matching, unseen, groups = 0, 0, Counter[str](), np.empty(0, np.uint64)
    with refusing(str(file), schema.options):
        source = open_file(root / file, schema.options)
        batches: Iterable[Any] = chain(
            asked_batches(with_partition(source, file, schema.empty.reading.names), where), [None]
        )
        for (batch, positions, seen), following in pairwise(batches):  # noqa: B007
            matching += len(batch)
            cells, is_data, _ = without_clutter(batch, is_whole=False, is_end=following is None)
            if not len(cells):
                continue
            X, per_row = schema.encode(cells, positions[is_data], file.as_posix(), source, unseen)
            groups = np.union1d(groups, per_row["group"])
            order = np.argsort(per_row["time"], kind="stable")
            for rows in np.array_split(order, -(-len(order) // most_rows)) if len(order) else ():
                pieces.append(_saved(folder, f"{number}-{len(pieces)}", X[rows], per_row[rows]))
    return Written(pieces, seen, matching, unseen, groups)


def _saved(folder: Path, name: str, X: np.ndarray, per_row: np.ndarray) -> Piece:
    piece = Piece(name, len(X), float(per_row["weight"].sum()), *per_row["time"][[0, -1]].tolist())
    for path, array in zip(piece.paths(folder), (np.ascontiguousarray(X), per_row), strict=True):
        draft = folder / f"{uuid.uuid4().hex}.npy"  # a worker that was given up for lost may still be writing
        np.save(draft, array)
        draft.replace(path)
    return piece


def read_pieces(
    schema: Schema, folder: Path, pieces: list[Piece], start: float, stop: float, columns: list[int]
) -> Dataset:
    """The pieces' rows whose time is from `start` and before `stop`, with their weights as the table has them."""
    Xs, others = [], []
    for piece in pieces:
        X, per_row = piece.arrays(folder)
        rows = slice(*np.searchsorted(per_row["time"], [start, stop]))
        Xs.append(X[rows].take(columns, axis=1))
        others.append(np.array(per_row[rows]))
    per_row = np.concatenate(others)
    X = np.concatenate(Xs, out=np.empty((len(per_row), Xs[0].shape[1]), np.float32, order="F"))
    roles: dict[str, Any]
    roles = {role: per_row[role].copy() for role in ("weight", "time", "group", "exposure") if role in schema.roles}
    if "group" in roles:
        roles["group"] = np.searchsorted(np.load(folder / GROUPS, mmap_mode="r"), roles["group"])
    return replace(schema.empty.keep(columns), X=X, y=per_row["y"].copy(), **roles)


def checksums(X: np.ndarray, y: np.ndarray, time: np.ndarray | None) -> np.ndarray:
    """For each feature, the target and the time, a number that any order of the same rows gives."""
    columns = (*X.T, y, np.zeros(0) if time is None else time)
    return np.array([np.nan_to_num(column + 0.0, nan=np.pi).astype(float).view(np.uint64).sum() for column in columns])


def checksums_at(folder: Path, pieces: list[Piece], positions: np.ndarray) -> tuple[np.ndarray, float]:
    """The `checksums` of some rows of one file, and their total weight."""
    sums, weight = [], 0.0
    for X, per_row in (piece.arrays(folder) for piece in pieces):
        rows = np.flatnonzero(np.isin(per_row["position"], positions))
        sums.append(checksums(X[rows], per_row["y"][rows], per_row["time"][rows]))
        weight += per_row["weight"][rows].sum()
    return np.asarray(np.sum(sums, axis=0, dtype=np.uint64)), weight
