"""The one treatment of rows that move together: absorb many levels, whiten for groups and order, and keep a sandwich.

Whitening is where the power is. The clusters keep a test valid where it is wrong.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from featrank.data.dataset import Dataset
from featrank.design import MAX_CLUSTERS, MIN_UNITS, Design
from featrank.design.chains import Chain, Memory, cell_means
from featrank.design.partitions import Clusters, dense, donors, even_blocks

# Whitened periods are nearly independent, so short blocks serve, and many blocks give a steady variance.
_BLOCK_PERIODS, _BLOCK_RANGE = 5, (20, 60)
# Sweeps over crossed sets of levels. Connected ones converge in a few.
_ALTERNATIONS = 12


@dataclass(frozen=True)
class Dependence:
    """What a sample has shown of the ties. It holds no rows, so it can travel to any partition."""

    absorbed: tuple[int, ...] = ()  # features whose every level is held equal
    few: tuple[str, ...] = ()  # of `group` and `time`, those with too few values to count as units; absorbed too
    block_starts: np.ndarray | None = None
    memories: dict[str, Memory] = field(default_factory=dict)

    @classmethod
    def of(cls, design: Design, absorbed: tuple[int, ...] = ()) -> "Dependence":
        units = {"group": design.group, "time": design.period}
        few = tuple(key for key, unit in units.items() if unit is not None and unit.max() + 1 < MIN_UNITS)
        if design.period is None or "time" in few:
            return cls(absorbed, few)
        periods = int(design.period.max()) + 1
        count = np.clip(periods // _BLOCK_PERIODS, *_BLOCK_RANGE)
        count = min(count, max(periods // (1 + 2 * design.data.gap), MIN_UNITS))
        return cls(absorbed, few, design.first_times(even_blocks(design.period, count))[1:])


@dataclass(frozen=True)
class Ties:
    """A `Dependence` among some rows."""

    data: Dataset
    dependence: Dependence

    @cached_property
    def levels(self) -> list[np.ndarray]:
        """The sets of levels that are absorbed."""
        few = [dense(getattr(self.data, key)) for key in self.dependence.few]
        return [*map(self.data.levels, self.dependence.absorbed), *few]

    @cached_property
    def freedom(self) -> int:
        return len(self.data) - sum(int(level.max()) for level in self.levels)

    @cached_property
    def chains(self) -> dict[str, Chain]:
        data, zeros = self.data, np.zeros(len(self.data), int)
        time = data.time
        chains = {} if data.group is None else {"group": Chain.of(data.group, zeros if time is None else time)}
        return chains if time is None else chains | {"time": Chain.of(zeros, time)}

    @cached_property
    def ways(self) -> list[Clusters]:
        """Each way to cut the rows into independent sets. A variance is the largest that any of them gives."""
        data, starts = self.data, self.dependence.block_starts
        ways = [] if starts is None else [Clusters(np.searchsorted(starts, np.asarray(data.time), "right"), True)]
        if data.group is not None and "group" not in self.dependence.few:
            # Whitening leaves all that tells groups apart in their first rows, which are no one period's doing.
            ways = [Clusters(np.where(way.codes, way.codes, data.group % (way.count)), True) for way in ways]
            ways.append(Clusters(data.group % MAX_CLUSTERS))
        return ways or [Clusters(np.random.default_rng(0).permutation(len(data)) % MAX_CLUSTERS)]

    @property
    def own_share(self) -> float:
        """Of a residual's variance, what whitening leaves."""
        return 1 / float(np.prod([1 + memory.variances.sum() for memory in self.dependence.memories.values()]))

    @property
    def gain(self) -> float:
        return sum(memory.gain for memory in self.dependence.memories.values())

    def within(self, columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """`columns` (columns × rows) less the means of the absorbed levels, by alternating projections."""
        for level in self.levels * (_ALTERNATIONS if len(self.levels) > 1 else 1):
            columns = columns - cell_means(columns, level, weights).take(level, axis=1)
        return columns

    def whitened(self, columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Least squares on these is generalised least squares on `columns`, with the levels held equal."""
        columns = self.within(columns, weights)
        for key, memory in self.dependence.memories.items():
            columns = self.chains[key].whitened(columns, weights / weights.mean(), memory)
        return columns * np.sqrt(weights)

    def shuffled(self, bands: np.ndarray, seed: int) -> "Ties":
        """With the absorbed levels dealt to other rows of their band."""
        ties, rows = replace(self), donors(bands, np.random.default_rng(seed))
        vars(ties).update(levels=[level[rows] for level in self.levels])
        return ties

    def learnt(self, residuals: np.ndarray, weights: np.ndarray) -> "Ties":
        """With the memories that these working residuals show."""
        weights, memories = weights / weights.mean(), {}
        left = self.within(residuals[None], weights)
        left = left - left @ weights / len(weights)
        for key, chain in self.chains.items():
            memories[key] = chain.memory(left[0], weights)
            left = chain.whitened(left, weights, memories[key])
        ties = Ties(self.data, replace(self.dependence, memories=memories))
        vars(ties).update(levels=self.levels, chains=self.chains, ways=self.ways)
        return ties
