"""Rows that are tied in series of cells, such as one patient's visits or a table's days, and Kalman's filter for them.

A cell's rows share a level, which is a sum of Ornstein–Uhlenbeck processes that forget at different speeds. One that
forgets at once is a period's shock, and one that never does is a group's intercept.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize

from featrank.compiled import kernel

# Mixtures of spans this far apart come close to any smooth decay.
_SPAN_RATIO = 6.0
# So many cells settle a few variances well enough: the sandwich allows for what is left.
_CELLS_TO_FIT = 4000
# The logs of the least and the greatest variance, in units of a row's own.
_LOG_BOUNDS = (-12.0, 7.0)


@dataclass(frozen=True)
class Memory:
    """For each process, how long it lasts on the scale of the time, and its variance in units of a row's own."""

    spans: np.ndarray
    variances: np.ndarray
    gain: float = 0.0  # twice the log of how much likelier the residuals are with it


@dataclass(frozen=True)
class Chain:
    cell: np.ndarray  # of each row
    steps: np.ndarray  # the time since the cell before; NaN where a series starts

    @classmethod
    def of(cls, series: np.ndarray, time: np.ndarray) -> "Chain":
        order = np.lexsort((time, series))
        starts, steps = np.diff(series[order], prepend=-1) != 0, np.diff(time[order].astype(float), prepend=np.nan)
        is_first = starts | (steps != 0)
        cell = np.empty(len(order), np.int64)
        cell[order] = np.cumsum(is_first) - 1
        return cls(cell, np.where(starts, np.nan, steps)[is_first])

    @cached_property
    def _spans(self) -> np.ndarray:
        inner = self.steps[~np.isnan(self.steps)]
        if not len(inner):
            return np.array([np.inf])
        length = min(len(self.steps), _CELLS_TO_FIT) / (len(self.steps) - len(inner))
        powers = np.arange(1 + int(np.log(length) / np.log(_SPAN_RATIO)))
        shocks = [1e-9] * (len(self.cell) > len(self.steps))
        return np.median(inner) * np.array([*shocks, *2 * _SPAN_RATIO**powers, *[np.inf] * (length < len(inner))])

    def _decays(self, spans: np.ndarray, cells: int | None = None) -> np.ndarray:
        return np.nan_to_num(np.exp(-self.steps[:cells, None] / spans))

    def memory(self, residuals: np.ndarray, weights: np.ndarray) -> Memory:
        """By maximum likelihood. `weights` have a mean of 1."""
        mass = np.bincount(self.cell, weights)[:_CELLS_TO_FIT]
        means = np.bincount(self.cell, weights * residuals)[:_CELLS_TO_FIT] / mass
        rows = self.cell < len(mass)
        within = float(weights[rows] @ (residuals[rows] - means[self.cell[rows]]) ** 2)
        decays, count = self._decays(self._spans, len(mass)), int(rows.sum())

        def deviance(logs: np.ndarray) -> float:
            gains, widths = _gains(decays, np.exp(logs), mass)
            surprises = _innovations(means[None], decays, gains)[0]
            return float(count * np.log(within + (surprises**2 * mass / widths).sum() + 1e-300) + np.log(widths).sum())

        start = np.full(len(self._spans), -2.0)
        best = optimize.minimize(
            deviance, start, method="SLSQP", bounds=[_LOG_BOUNDS] * len(start), options={"ftol": 0.02, "eps": 1e-5}
        )
        gain = deviance(np.full(len(start), -np.inf)) - best.fun
        # Akaike's rule: chance alone gives a little, and to whiten for it would only add noise.
        return Memory(self._spans, np.exp(best.x) * (gain > 2), max(gain, 0) * len(rows) / count)

    def whitened(self, columns: np.ndarray, weights: np.ndarray, memory: Memory) -> np.ndarray:
        """`columns` (columns × rows) with each cell's mean replaced by its standardised innovation."""
        if not memory.variances.any():
            return columns
        mass, decays = np.bincount(self.cell, weights), self._decays(memory.spans)
        gains, widths = _gains(decays, memory.variances, mass)
        means = cell_means(columns, self.cell, weights)
        changes = _innovations(means, decays, gains)
        changes /= np.sqrt(widths)
        changes -= means
        return columns + changes.take(self.cell, axis=1)


def cell_means(columns: np.ndarray, cell: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Columns × cells."""
    mass = np.maximum(np.bincount(cell, weights), 1e-300)
    return _cell_sums(np.ascontiguousarray(columns, float), cell.astype(np.uint32), weights / mass[cell], len(mass))


@kernel
def _cell_sums(columns: np.ndarray, cell: np.ndarray, shares: np.ndarray, count: int) -> np.ndarray:
    sums = np.zeros((len(columns), count))
    for column, values in enumerate(columns):
        for row, value in enumerate(values):
            sums[column, cell[row]] += shares[row] * value
    return sums


@kernel
def _gains(decays: np.ndarray, variances: np.ndarray, mass: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's Kalman gains, and its innovation's variance over that which its rows alone would give."""
    count = len(variances)
    gains, widths, state = np.empty_like(decays), np.empty(len(mass)), np.zeros((count, count))
    for cell in range(len(mass)):
        total = 0.0
        for a in range(count):
            for b in range(count):
                state[a, b] *= decays[cell, a] * decays[cell, b]
            state[a, a] += variances[a] * (1 - decays[cell, a] ** 2)
            gains[cell, a] = state[a].sum()
            total += gains[cell, a]
        widths[cell] = 1 + mass[cell] * total
        for a in range(count):
            for b in range(count):
                state[a, b] -= gains[cell, a] * gains[cell, b] * mass[cell] / widths[cell]
        for a in range(count):
            gains[cell, a] *= mass[cell] / widths[cell]
    return gains, widths


@kernel
def _innovations(means: np.ndarray, decays: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """What the cells before each do not foretell of its mean."""
    surprises, state = np.empty_like(means), np.zeros(decays.shape[1])
    for column in range(len(means)):
        for cell in range(len(decays)):
            surprise = means[column, cell]
            for a in range(len(state)):
                state[a] *= decays[cell, a]
                surprise -= state[a]
            for a in range(len(state)):
                state[a] += gains[cell, a] * surprise
            surprises[column, cell] = surprise
    return surprises
