"""A feature and a target of classes, over all rows, as a short table: one weighted row for those that are alike."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from featrank.data.bins import places
from featrank.data.dataset import Dataset
from featrank.design import FOLDS, Design

# A number's values are told apart by this many of the sample's quantiles. Only pairs that lie between the same two
# are taken for ties, so an AUC moves by about 1 / EDGES at most.
EDGES = 2000
# Groups are dealt into this many hands, which then stand for them in the folds.
_HANDS = 100
_MOST_VALUES = 2 * EDGES + 2


class Counts(NamedTuple):
    classes: np.ndarray  # rows of each
    cells: tuple[pd.Series, ...]  # for each feature, the weight of each cell that has any


@dataclass(frozen=True)
class Counter:
    """Counts any rows by the sample's bins. `with_classes` gives rows the target that is counted."""

    with_classes: Callable[[Dataset], Dataset]
    edges: list[np.ndarray | None]  # None for a category
    stretch_starts: np.ndarray | None
    seed: int

    @classmethod
    def of(cls, design: Design, with_classes: Callable[[Dataset], Dataset]) -> "Counter":
        data = design.data
        edges = [None if each.levels else _edges(values) for each, values in zip(data.features, data.X.T, strict=True)]
        starts = None if design.stretches is None else design.first_times(design.stretches)[1:]
        return cls(with_classes, edges, starts, design.seed)

    def __call__(self, data: Dataset) -> Counts:
        data = self.with_classes(data)
        labels, classes = data.y.astype(int), len(data.target.classes)
        starts = self.stretch_starts
        stretch = 0 if starts is None or data.time is None else np.searchsorted(starts, data.time, "right")
        if data.group is not None:
            hand = (data.group % _HANDS).astype(int)
        else:
            hand = np.random.default_rng(self.seed).integers(FOLDS if data.time is None else 1, size=len(data))
        cells = []
        for values, edges in zip(data.X.T, self.edges, strict=True):
            if edges is None:
                cell = np.nan_to_num(values + 1).astype(int) + _MOST_VALUES * (hand + _HANDS * stretch)
            else:
                # A value that is an edge has a bin to itself, so that ties stay ties.
                below = places(edges, values)
                cell = np.where(np.isnan(values), 0, 1 + 2 * below + (np.append(edges, np.nan)[below] == values))
            codes, keys = pd.factorize(cell * classes + labels)
            cells.append(pd.Series(np.bincount(codes, data.weights), keys))
        return Counts(np.bincount(labels, minlength=classes), tuple(cells))


def as_table(cells: pd.Series, sample: Dataset, column: int) -> Dataset:
    """One feature's counts as rows. A number's value is its bin, and a category keeps what decides its folds."""
    cell, y = np.divmod(cells.index.to_numpy(), len(sample.target.classes))
    fold, value = np.divmod(cell, _MOST_VALUES)
    stretch, hand = np.divmod(fold, _HANDS)
    X = np.where(value > 0, value - 1, np.nan).astype(np.float32)[:, None]
    return replace(
        sample,
        features=[sample.features[column]],
        X=X,
        y=y.astype(float),
        weight=cells.to_numpy(),
        time=None if sample.time is None else stretch.astype(float),
        group=hand,
        gap=0,
        fold=None,
        rows=None,
    )


def _edges(values: np.ndarray) -> np.ndarray:
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) <= EDGES:
        return distinct
    return np.unique(distinct[np.searchsorted(np.cumsum(counts), np.linspace(0, counts.sum(), EDGES))])
