"""Which rows are held out together, and which move together: the one place that knows time and groups."""

from dataclasses import dataclass

import numpy as np

from featrank.data.dataset import Dataset
from featrank.errors import InputError

FOLDS = 5
MAX_USER_FOLDS = 50
# With fewer groups or periods than this, they cannot serve as the independent units of a test.
MIN_UNITS = 10
# Independent rows are dealt into this many clusters, which is enough to estimate a variance well.
MAX_CLUSTERS = 200
# Blocks of time must be long enough to be nearly independent, and many enough to give a standard error.
MIN_BLOCK_PERIODS = 10
BLOCK_RANGE = (8, 40)


@dataclass(frozen=True)
class Split:
    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Clusters:
    """Sets of rows that count as independent of each other."""

    codes: np.ndarray
    ordered: bool = False  # neighbours in time

    @property
    def count(self) -> int:
        return int(self.codes.max()) + 1


def dense(values: np.ndarray) -> np.ndarray:
    """Number the distinct values from 0, in order."""
    return np.unique(values, return_inverse=True)[1]


def cross_folds(data: Dataset, seed: int) -> list[Split]:
    """Splits that hold out each row once, unless the user's `fold` marks one hold-out."""
    if data.fold is not None:
        held = _user_folds(data.fold)
    elif data.time is not None:
        blocks = even_blocks(dense(data.time), FOLDS)
        held = [blocks == block for block in np.unique(blocks)]
        if data.group is not None and len(np.unique(data.group)) >= MIN_UNITS:
            # Training on the same group in other periods would reward columns that only name the group.
            half = _dealt(data.group, 2, seed)
            pairs = [(_apart(data, block), block, half == side) for block in held for side in (0, 1)]
            return _splits([(train & ~side, block & side) for train, block, side in pairs])
    else:
        labels = _dealt(data.group, FOLDS, seed) if data.group is not None else _stratified(data, seed)
        held = [labels == label for label in np.unique(labels)]
    return _splits([(_apart(data, test), test) for test in held])


def headline_folds(data: Dataset, seed: int) -> tuple[list[Split], str]:
    """The splits behind a model's headline score, and whom they score it on."""
    if data.fold is not None:
        return cross_folds(data, seed), "rows that `fold` holds out"
    if data.time is not None:
        blocks = even_blocks(dense(data.time), FOLDS)
        latest = blocks == blocks.max()
        return _splits([(_apart(data, latest), latest)]), "rows of later periods"
    # Past this size one fold gives a score that is steady enough.
    splits = cross_folds(data, seed)[: 1 if len(data) > 3000 else None]
    return splits, "rows of unseen groups" if data.group is not None else "unseen rows"


def _splits(masks: list[tuple[np.ndarray, np.ndarray]]) -> list[Split]:
    splits = [Split(np.flatnonzero(train), np.flatnonzero(test)) for train, test in masks if train.any() and test.any()]
    if not splits:
        raise InputError(
            "No rows are left to train on once some are held out. Lower `gap`, or check `time` and `fold`."
        )
    return splits


def _user_folds(fold: np.ndarray) -> list[np.ndarray]:
    values, counts = np.unique(fold, return_counts=True)
    if len(values) > MAX_USER_FOLDS:
        raise InputError(f"`fold` has {len(values):,} values, and the limit is {MAX_USER_FOLDS}. Did you mean `group`?")
    return [fold == value for value in (values[[counts.argmin()]] if len(values) == 2 else values)]


def _apart(data: Dataset, test: np.ndarray) -> np.ndarray:
    """The rows that may be trained on: not held out, nor within `gap` periods of a row that is."""
    if data.time is None or not data.gap:
        return ~test
    period = dense(data.time)
    held = np.unique(period[test])
    return np.searchsorted(held, period - data.gap) == np.searchsorted(held, period + data.gap, side="right")


def even_blocks(period: np.ndarray, count: int) -> np.ndarray:
    """Runs of whole periods with about as many rows each."""
    rows = np.bincount(period)
    middle = (np.cumsum(rows) - rows / 2) / len(period)
    return dense((middle * count).astype(int))[period]


def _dealt(units: np.ndarray, count: int, seed: int) -> np.ndarray:
    units = dense(units)
    return np.random.default_rng(seed).permutation(units.max() + 1)[units] % count


def _stratified(data: Dataset, seed: int) -> np.ndarray:
    order = np.random.default_rng(seed).permutation(len(data))
    if data.target.classes:
        order = order[np.argsort(data.y[order], kind="stable")]
    labels = np.empty(len(data), int)
    labels[order] = np.arange(len(data)) % FOLDS
    return labels


def row_clusters(rows: int, seed: int) -> Clusters:
    return Clusters(np.random.default_rng(seed).permutation(rows) % MAX_CLUSTERS)


def group_clusters(group: np.ndarray, seed: int) -> Clusters:
    return Clusters(_dealt(group, MAX_CLUSTERS, seed))


def time_clusters(time: np.ndarray, gap: int) -> Clusters:
    period = dense(time)
    count = np.clip((period.max() + 1) // max(MIN_BLOCK_PERIODS, 2 * gap), *BLOCK_RANGE)
    return Clusters(even_blocks(period, int(count)), ordered=True)


def clusterings(data: Dataset, seed: int) -> list[Clusters]:
    """Each way in which rows move together. A standard error is the largest that any of them gives."""
    ways = [] if data.time is None else [time_clusters(data.time, data.gap)]
    ways += [] if data.group is None else [group_clusters(data.group, seed)]
    return [way for way in ways if way.count > 1] or [row_clusters(len(data), seed)]


def donors(blocks: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A shuffle that keeps to blocks: each row's donor is a row of its own block."""
    donor = np.empty(len(blocks), np.int64)
    donor[np.argsort(blocks, kind="stable")] = np.lexsort((random.random(len(blocks)), blocks))
    return donor
