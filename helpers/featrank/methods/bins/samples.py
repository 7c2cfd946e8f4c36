"""The sets of rows that are compared: all of them, each fold's two sides, and each period."""

from dataclasses import dataclass

import numpy as np

from featrank.design import Design
from featrank.methods.bins.measures import Counts


@dataclass(frozen=True)
class Periods:
    """The rows cut by `time` and `fold`. The development rows are those of some of the periods."""

    codes: np.ndarray
    labels: list[str]
    in_development: list[bool]


def periods_of(design: Design) -> Periods | None:
    """The largest fold is for development, or else all but the last stretch of time."""
    data, stretches = design.data, design.stretches
    if data.fold is None:
        if stretches is None:
            return None
        development = stretches < stretches.max()
        codes = stretches
    else:
        # Of two equal folds the design holds out the first.
        development = data.fold == np.argsort(np.bincount(data.fold), kind="stable")[-1]
        first = 0 if stretches is None else stretches
        codes = _dense(np.where(development, first, np.max(first) + 1 + data.fold))

    def label(rows: np.ndarray) -> str:
        if data.fold is not None and (data.time is None or not development[rows[0]]):
            return data.fold_names[data.fold[rows[0]]]
        times = np.asarray(data.time)[rows]
        return "..".join(dict.fromkeys(map(data.time_label, (times.min(), times.max()))))

    members = [np.flatnonzero(codes == period) for period in range(codes.max() + 1)]
    return Periods(codes, [label(rows) for rows in members], [bool(development[rows[0]]) for rows in members])


@dataclass(frozen=True)
class Tallies:
    """One feature's counts in each set of rows."""

    everything: Counts
    folds: list[tuple[Counts, Counts]]  # the training rows, and the held-out ones
    periods: list[Counts]


class Samples:
    """Counts a feature in all the sets with one pass: rows that lie in the same sets form a cell."""

    def __init__(self, design: Design) -> None:
        data = design.data
        self.periods = periods_of(design)
        self.development = None if self.periods is None else np.array(self.periods.in_development)[self.periods.codes]
        sides = [np.bincount(rows, minlength=len(data)) > 0 for s in design.folds for rows in (s.train, s.test)]
        spans = [] if self.periods is None else [self.periods.codes == k for k in range(len(self.periods.labels))]
        masks = [np.ones(len(data), bool), *sides, *spans]
        cells = np.zeros(len(data), int)
        for mask in masks:
            cells = _dense(2 * cells + mask)
        one_of_each = np.empty(cells.max() + 1, int)
        one_of_each[cells] = np.arange(len(data))
        self._members = np.array([mask[one_of_each] for mask in masks], float)
        positive = data.y.astype(int)
        self._keys, self._weight, self._sides = 2 * cells + positive, data.weight, len(sides)
        # Unequal weights make a side worth fewer rows than it has (Kish).
        rows, mass, squares = (np.bincount(positive, data.weights**power, 2) for power in range(3))
        self.efficiency = float((mass**2 / (rows * squares)).min())

    def count(self, codes: np.ndarray, slots: int) -> Tallies:
        keys, cells = self._keys * slots + codes, self._members.shape[1]

        def summed(weight: np.ndarray | None) -> np.ndarray:
            return (self._members @ np.bincount(keys, weight, cells * 2 * slots).reshape(cells, -1)).reshape(
                -1, 2, slots
            )

        rows = summed(None)
        everything, *rest = map(Counts, rows, rows if self._weight is None else summed(self._weight))
        sides = rest[: self._sides]
        return Tallies(everything, list(zip(sides[::2], sides[1::2], strict=True)), rest[self._sides :])


def _dense(codes: np.ndarray) -> np.ndarray:
    """Number small whole numbers from 0, in order, without sorting the rows."""
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
