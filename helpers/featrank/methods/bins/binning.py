"""Merging slots into the bins with the highest information value, by dynamic programming."""

import numpy as np

from featrank.compiled import kernel
from featrank.methods.bins.measures import Counts, log_ratio
from featrank.methods.bins.slots import SLOTS, Slots, runs

# A bin's least share of the rows, as is usual in scorecards, and its least number of them.
LEAST_SHARE = 0.05
LEAST_ROWS = 10
# The rate of a level with fewer rows says too little to sort it by.
RARE_ROWS = 20
# A category with no more levels than this, once pooled, has them merged only to reach the least size.
FEW_LEVELS = 10
# What one more bin, and one turn in the trend, must add: in chi-square, and as a share of the feature's IV.
# A turn is chosen among many cuts, so noise alone often offers 8. The shares keep large tables' bins few.
BIN_COST = (2.0, 0.003)
TURN_COST = (12.0, 0.04)


def fit_bins(slots: Slots, counts: Counts, efficiency: float = 1.0) -> np.ndarray:
    """Each slot's bin. The bins are numbered in order of value, and a category's in order of WoE."""
    apart = np.arange(slots.count - slots.ordinary)
    if slots.fixed is not None:
        return np.append(slots.fixed, slots.fixed.max() + 1 + apart)
    rows = counts.rows.sum(axis=0)[: slots.ordinary]
    # Where one value or the missing fill nearly all rows, the usual least size would allow no cut at all.
    others = rows.sum() - (rows.max() if 2 * rows.max() > rows.sum() else 0)
    least = max(LEAST_ROWS, int(min(LEAST_SHARE * counts.rows.sum(), others / 2)))
    is_category = slots.gaps is None
    steps = _by_rate(slots, counts, min(RARE_ROWS, least)) if is_category else np.arange(slots.ordinary)
    fine = counts.merged(np.append(steps, steps.max() + 1 + apart)) if is_category else counts
    free = is_category and steps.max() < FEW_LEVELS
    bins = _merged(fine, steps.max() + 1, least, efficiency, free)[steps]
    return np.append(bins, bins.max() + 1 + apart)


def _by_rate(slots: Slots, counts: Counts, rare_rows: int) -> np.ndarray:
    """Each level's place in the order of WoE. Rare levels, and those that these rows lack, share one."""
    levels = np.arange(slots.count)
    rare = (counts.rows.sum(axis=0) < rare_rows) | (levels == slots.pooled)
    rare[slots.ordinary :] = False
    levels[rare] = rare.argmax()
    pooled, levels = counts.merged(levels), levels[: slots.ordinary]
    kept = np.unique(levels)
    order = kept[np.argsort(pooled.woe[kept], kind="stable")]
    places = np.empty(slots.ordinary, int)
    places[order] = runs(pooled.rows.sum(axis=0)[order], SLOTS)
    return places[levels]


def _merged(counts: Counts, steps: int, least: int, efficiency: float, free: bool) -> np.ndarray:
    """The bin of each of the first `steps` columns of `counts`."""
    running = np.zeros((3, steps + 1))
    running[:, 1:] = np.cumsum([*counts.shares[:, :steps], counts.rows[:, :steps].sum(axis=0)], axis=1)
    # [end, start] describes the bin from one step up to, and without, another.
    spans = running[:, :, None] - running[:, None, :]
    woe = log_ratio(np.abs(spans[:2]), counts.padding)
    iv = (spans[1] - spans[0]) * woe
    within = np.trace(iv, -1) - iv[steps, 0]
    bin_cost, turn_cost = (
        max(statistic / max(counts.size * efficiency, 1), share * within) for statistic, share in (BIN_COST, TURN_COST)
    )
    worth = np.where(spans[2] >= least, iv - (0 if free else bin_cost), -np.inf)
    # One bin is the last resort: it would hide how little a cut gives.
    worth[steps, 0] = -np.inf
    return np.cumsum(best_starts(worth, woe, turn_cost))


@kernel
def best_starts(worth: np.ndarray, woe: np.ndarray, turn_cost: float) -> np.ndarray:
    """Which steps start a further bin, so that the bins' worth, less a cost for each turn of the WoE, is highest.

    `worth` and `woe` are indexed by a bin's end and start. If no choice has a finite worth, there is one bin.
    """
    steps = len(worth) - 1
    # The best total whose last bin is [end, start] and has fallen (0) or risen (1) from the one before it.
    best = np.full((steps + 1, steps + 1, 2), -np.inf)
    came_from = np.zeros((steps + 1, steps + 1, 2), np.int64)
    last, highest = 0, -np.inf
    for end in range(1, steps + 1):
        best[end, 0, 0] = best[end, 0, 1] = worth[end, 0]
        for start in range(1, end):
            if worth[end, start] == -np.inf:
                continue
            for before in range(start):
                rises = int(woe[end, start] >= woe[start, before])
                straight, turning = best[start, before, rises], best[start, before, 1 - rises] - turn_cost
                total = max(straight, turning) + worth[end, start]
                if total > best[end, start, rises]:
                    best[end, start, rises] = total
                    came_from[end, start, rises] = 2 * before + (rises if straight >= turning else 1 - rises)
    for state in range(2 * steps):
        if best[steps, state // 2, state % 2] > highest:
            last, highest = state, best[steps, state // 2, state % 2]
    starts, end = np.zeros(steps, np.int64), steps
    while last // 2:
        starts[last // 2] = 1
        end, last = last // 2, came_from[end, last // 2, last % 2]
    return starts


def shape_of(woe: np.ndarray) -> str:
    """How the WoE runs along a number's ordinary bins."""
    signs = np.sign(np.diff(woe))
    signs = signs[signs != 0]
    if not len(signs):
        return "flat"
    turns = np.count_nonzero(np.diff(signs))
    if turns > 1:
        return "irregular"
    return (("falling", "rising"), ("valley", "peak"))[turns][int(signs[0] > 0)]


def held_out_iv(slots: Slots, folds: list[tuple[Counts, Counts]], efficiency: float) -> float:
    """The training rows' bins and WoE, against the held-out rows' shares. Noise averages 0, and may fall below."""
    total = size = 0.0
    for train, test in folds:
        if train.size and test.size:
            bins = fit_bins(slots, train, efficiency)
            total += test.size * float(test.contrast @ train.merged(bins).woe[bins])
            size += test.size
    return total / size if size else np.nan
