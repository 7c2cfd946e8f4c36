"""The sampling design: which rows are held out together, shuffled together, and move together."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from featrank.data.dataset import Dataset
from featrank.design.partitions import Clusters, Split, dealt, dense, donors, even_blocks
from featrank.design.uncertainty import Tally
from featrank.errors import InputError
from featrank.facts import fact

FOLDS = 5
MAX_USER_FOLDS = 50
# With fewer groups or periods than this, they cannot serve as the independent units of a test.
MIN_UNITS = 10
# Independent rows are dealt into this many clusters, which is enough to estimate a variance well.
MAX_CLUSTERS = 200
# Blocks of time must be long enough to be nearly independent, and many enough to give a standard error.
MIN_BLOCK_PERIODS = 10
BLOCK_RANGE = (8, 40)
# From this many rows to a period, rows can be compared within their period.
PANEL_ROWS = 5
# Past this size one fold gives a score that is steady enough.
_ROWS_FOR_ONE_FOLD = 3000


@dataclass(frozen=True)
class Design:
    """The one place that knows what `time`, `group` and `fold` mean for a set of rows."""

    data: Dataset
    seed: int

    @property
    def keys(self) -> list[str]:
        """Those of `time`, `group` and `fold` that are given."""
        return [key for key in ("time", "group", "fold") if getattr(self.data, key) is not None]

    @cached_property
    def period(self) -> np.ndarray | None:
        """Each row's period, numbered from 0 in order."""
        return None if self.data.time is None else dense(self.data.time)

    @cached_property
    def group(self) -> np.ndarray | None:
        """Each row's group, numbered from 0."""
        return None if self.data.group is None else dense(self.data.group)

    @property
    def is_panel(self) -> bool:
        """A time that was found changes how sure the answer is, and never the question."""
        period = None if "time" in self.data.found else self.period
        return period is not None and len(self.data) >= PANEL_ROWS * (period.max() + 1)

    @cached_property
    def stretches(self) -> np.ndarray | None:
        """Each row's fifth of the time."""
        return None if self.period is None else even_blocks(self.period, FOLDS)

    def first_times(self, blocks: np.ndarray) -> np.ndarray:
        """When each run of periods begins. `blocks` numbers the rows' runs from 0, in order."""
        assert self.data.time is not None
        first = np.full(blocks.max() + 1, np.inf)
        np.minimum.at(first, blocks, self.data.time)
        return first

    def without(self, *keys: str) -> "Design":
        return Design(replace(self.data, **dict.fromkeys(keys)), self.seed)  # type: ignore[arg-type]

    @cached_property
    def folds(self) -> list[Split]:
        """Splits that hold out each row once, unless the user's `fold` marks one hold-out."""
        if self.data.fold is not None:
            return self._splits(_user_folds(self.data.fold))
        if self.stretches is None:
            labels = self._stratified() if self.group is None else dealt(self.group, FOLDS, self.seed)
            return self._splits(_masks(labels))
        if self.group is None or self.group.max() + 1 < MIN_UNITS:
            return self._splits(_masks(self.stretches))
        # Training on the same group in other periods would reward columns that only name the group.
        return self._splits(_masks(self.stretches), sides=_masks(dealt(self.group, 2, self.seed)))

    @cached_property
    def headline_folds(self) -> list[Split]:
        """The splits behind a model's headline score."""
        if self.data.fold is not None:
            return self.folds
        if self.stretches is not None:
            return self._splits([self.stretches == self.stretches.max()])
        return self.folds[: 1 if len(self.data) > _ROWS_FOR_ONE_FOLD else None]

    @property
    def scored_on(self) -> str:
        """The term for the rows that `headline_folds` hold out."""
        terms = {
            "fold": "rows that `fold` holds out",
            "time": "rows of later periods" if self.data.is_in_time else "rows that come last",
            "group": "rows of unseen groups",
        }
        return next((term for key, term in terms.items() if key in self.keys), "unseen rows")

    def _splits(self, held: list[np.ndarray], sides: list[np.ndarray] | None = None) -> list[Split]:
        masks = [(self._apart(test), test) for test in held]
        if sides:
            masks = [(train & ~side, test & side) for train, test in masks for side in sides]
        splits = [Split(*map(np.flatnonzero, (train, test))) for train, test in masks if train.any() and test.any()]
        if not splits:
            raise InputError(fact("design.nothing_to_train_on"))
        return splits

    def _apart(self, test: np.ndarray) -> np.ndarray:
        """The rows that may be trained on: not held out, nor within `gap` periods of a row that is."""
        period, gap = self.period, self.data.gap
        if period is None or not gap:
            return ~test
        held = np.unique(period[test])
        return np.searchsorted(held, period - gap) == np.searchsorted(held, period + gap, side="right")

    def _stratified(self) -> np.ndarray:
        data = self.data
        order = np.random.default_rng(self.seed).permutation(len(data))
        if not data.objective.family.is_linear:
            order = order[np.argsort(data.y[order], kind="stable")]
        labels = np.empty(len(data), int)
        labels[order] = np.arange(len(data)) % FOLDS
        return labels

    @cached_property
    def row_clusters(self) -> Clusters:
        return row_clusters(len(self.data), self.seed)

    @cached_property
    def group_clusters(self) -> Clusters | None:
        return None if self.group is None else Clusters(dealt(self.group, MAX_CLUSTERS, self.seed))

    @cached_property
    def time_clusters(self) -> Clusters | None:
        if self.period is None:
            return None
        count = np.clip((self.period.max() + 1) // max(MIN_BLOCK_PERIODS, 2 * self.data.gap), *BLOCK_RANGE)
        return Clusters(even_blocks(self.period, int(count)), ordered=True)

    @property
    def clusterings(self) -> list[Clusters]:
        """Each way in which rows move together. A standard error is the largest that any of them gives."""
        ways = [way for way in (self.time_clusters, self.group_clusters) if way and way.count > 1]
        return ways or [self.row_clusters]

    def tally(self, width: int) -> Tally:
        """Somewhere to gather `width` values for each row, for their means and standard errors."""
        return Tally(self.clusterings, self.data.weights, width)

    def shuffle(self, rows: np.ndarray, random: np.random.Generator, *, nearby: bool = False) -> np.ndarray:
        """For each of `rows`, its donor's position among them. `nearby` keeps to short blocks of time."""
        blocks = self.time_clusters.codes[rows] if nearby and self.time_clusters else np.zeros(len(rows))
        return donors(blocks, random)


def row_clusters(rows: int, seed: int) -> Clusters:
    return Clusters(dealt(np.arange(rows), MAX_CLUSTERS, seed))


def _masks(labels: np.ndarray) -> list[np.ndarray]:
    return [labels == label for label in np.unique(labels)]


def _user_folds(fold: np.ndarray) -> list[np.ndarray]:
    values, counts = np.unique(fold, return_counts=True)
    if len(values) > MAX_USER_FOLDS:
        raise InputError(fact("design.too_many_folds", count=len(values), limit=MAX_USER_FOLDS))
    return [fold == value for value in (values[[counts.argmin()]] if len(values) == 2 else values)]
