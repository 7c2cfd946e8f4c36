"""Ways to cut rows into sets."""

from dataclasses import dataclass

import numpy as np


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


def even_blocks(period: np.ndarray, count: int) -> np.ndarray:
    """Runs of whole periods with about as many rows each."""
    return blocks_of_periods(np.bincount(period), count)[period]


def blocks_of_periods(rows: np.ndarray, count: int) -> np.ndarray:
    """Each period's run in `even_blocks`, from the number of `rows` in each period."""
    middle = (np.cumsum(rows) - rows / 2) / rows.sum()
    return dense((middle * count).astype(int))


def dealt(units: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Deal units that are numbered from 0 into `count` hands, at random."""
    return np.random.default_rng(seed).permutation(units.max() + 1)[units] % count


def donors(blocks: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A shuffle that keeps to blocks: each row's donor is a row of its own block."""
    donor = np.empty(len(blocks), np.int64)
    donor[np.argsort(blocks, kind="stable")] = np.lexsort((random.random(len(blocks)), blocks))
    return donor
