"""Rows laid out period by period, with their ranks and rank correlations within each period."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featrank.compiled import kernel
from featrank.design.partitions import dense

# Two rows always correlate at ±1.
MIN_PERIOD_ROWS = 3
_MISSING = 0xFFFFFFFF


@dataclass(frozen=True)
class Correlations:
    """Spearman's correlation in each period. A period in which either side does not vary has NaN."""

    by_period: np.ndarray
    rows: np.ndarray  # of each period, that have both values
    terms: np.ndarray  # each row's part of its period's correlation; 0 where it has none
    shares: np.ndarray  # each row's share of its period's weight; 0 likewise


@dataclass(frozen=True)
class Periods:
    """Every array that its methods take or give is in the order of `order`."""

    order: np.ndarray  # the rows, sorted by period
    starts: np.ndarray  # where each period begins among them, and where the last one ends

    @classmethod
    def of(cls, time: np.ndarray) -> "Periods":
        order = np.argsort(time, kind="stable")
        return cls(order, np.r_[0, np.flatnonzero(np.diff(time[order])) + 1, len(time)])

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def period(self) -> np.ndarray:
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    def sums(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts[:-1], dtype=float)

    def varies(self, values: np.ndarray) -> np.ndarray:
        """Whether each period has two values that differ."""
        return np.fmax.reduceat(values, self.starts[:-1]) > np.fmin.reduceat(values, self.starts[:-1])

    def ranks(self, values: np.ndarray) -> np.ndarray:
        """Ranks from 0 within each period. Ties share their mean rank, and a missing value has NaN."""
        if values.dtype == np.float32:
            return _ranks(_ordered_bits(values.view(np.uint32)), self.starts)
        return _ranks(np.where(np.isnan(values), _MISSING, dense(values)).astype(np.uint32), self.starts)

    def percentiles(self, ranks: np.ndarray) -> np.ndarray:
        """Ranks on a scale from 0 to 1, with a mean of one half in every period."""
        return (ranks + 0.5) / np.maximum(self.sums(~np.isnan(ranks)), 1)[self.period]

    def correlations(self, x: np.ndarray, y: np.ndarray, weights: np.ndarray, *, by_row: bool = True) -> Correlations:
        """Correlate two sets of `ranks`, ranked again among the rows that have both."""
        terms, shares = np.zeros((2, len(x) * by_row), np.float32)
        by_period, rows = _correlate(x, y, weights, self.starts, terms, shares)
        return Correlations(by_period, rows, terms, shares)


@kernel
def _ordered_bits(bits: np.ndarray) -> np.ndarray:
    """The bits of float32 values, as whole numbers in the values' order."""
    keys = np.empty_like(bits)
    for row in range(len(bits)):
        size = bits[row] & 0x7FFFFFFF
        signed = 0x80000000 - size if bits[row] >> 31 else 0x80000000 + size
        keys[row] = _MISSING if size > 0x7F800000 else signed
    return keys


@kernel
def _ranks(keys: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """A radix sort of each period, which stays in the processor's cache and has no branch to mispredict."""
    ranks = np.empty(len(keys), np.float32)
    widest = np.diff(starts).max()
    items, spare = np.empty(widest, np.uint64), np.empty(widest, np.uint64)
    places = np.empty((4, 256), np.uint32)
    half, byte = np.uint64(32), np.uint64(255)
    for period in range(len(starts) - 1):
        own, ranked = keys[starts[period] : starts[period + 1]], ranks[starts[period] : starts[period + 1]]
        places[:] = 0
        for row in range(len(own)):
            items[row] = np.uint64(own[row]) << half | np.uint64(row)
            for digit in range(4):
                places[digit, np.uint64(own[row] >> 8 * digit) & byte] += 1
        for digit in range(4):
            place, before, shift = places[digit], 0, np.uint64(32 + 8 * digit)
            for value in range(256):
                place[value], before = before, before + place[value]
            for row in range(len(own)):
                bucket = items[row] >> shift & byte
                spare[place[bucket]] = items[row]
                place[bucket] += 1
            items, spare = spare, items
        first = 0
        for end in range(1, len(own) + 1):
            if end == len(own) or items[end] >> half != items[first] >> half:
                rank = np.nan if items[first] >> half == _MISSING else (first + end - 1) / 2
                for tied in range(first, end):
                    ranked[np.uint32(items[tied])] = rank
                first = end
    return ranks


@kernel
def _correlate(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, starts: np.ndarray, terms: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    by_period, counts = np.full(len(starts) - 1, np.nan), np.zeros(len(starts) - 1, np.int64)
    widest = np.diff(starts).max()
    rows, across, up = np.empty(widest, np.uint64), np.empty(widest, np.uint32), np.empty(widest, np.uint32)
    for period in range(len(starts) - 1):
        count = 0
        for row in range(np.uint64(starts[period]), np.uint64(starts[period + 1])):
            if not np.isnan(x[row] + y[row]):
                # The whole part of a mean rank still tells one set of ties from the next.
                rows[count], across[count], up[count] = row, x[row], y[row]
                count += 1
        counts[period] = count
        if count < MIN_PERIOD_ROWS:
            continue
        x_ranks, y_ranks = _closed_up(across[:count]), _closed_up(up[:count])
        mass = x_sum = y_sum = xx = yy = xy = 0.0
        for place in range(count):
            weight, a, b = weights[rows[place]], x_ranks[across[place]], y_ranks[up[place]]
            mass, x_sum, y_sum = mass + weight, x_sum + weight * a, y_sum + weight * b
            xx, yy, xy = xx + weight * a * a, yy + weight * b * b, xy + weight * a * b
        if xx == 0 or yy == 0:
            continue
        x_mean, y_mean = x_sum / mass, y_sum / mass
        scale = 1 / np.sqrt((xx - x_sum * x_mean) * (yy - y_sum * y_mean))
        by_period[period] = (xy - x_sum * y_mean) * scale
        for place in range(count if len(terms) else 0):
            row = rows[place]
            terms[row] = weights[row] * (x_ranks[across[place]] - x_mean) * (y_ranks[up[place]] - y_mean) * scale
            shares[row] = weights[row] / mass
    return by_period, counts


@kernel
def _closed_up(slots: np.ndarray) -> np.ndarray:
    """For each old rank, its centred rank among those that are left. Counting them spares a second sort."""
    tied = np.zeros(slots.max() + 1, np.int32)
    for slot in slots:
        tied[slot] += 1
    ranks, below = np.empty(len(tied)), 0
    for slot in range(len(tied)):
        ranks[slot] = (2 * below + tied[slot] - len(slots)) / 2
        below += tied[slot]
    return ranks
