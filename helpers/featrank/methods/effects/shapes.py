"""The shape of a number's curve, as far as tests bear it out."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from featrank.design.uncertainty import Estimate
from featrank.methods.effects.partial import FIXED, Curve

ALPHA = 0.05
# A turn smaller than this share of the curve's range is no change of shape, however sure it is.
_LEAST_MOVE = 0.1
# A turn that is this large and this many errors, yet not sure, makes the shape unclear.
_HINT_MOVE, _HINT_ERRORS = 0.2, 2.0
# So does one this large, however unsure, since the figure would contradict the sentence.
_GLARING_MOVE = 0.6
# Beside a step the heights overshoot, but by less than this share of their range.
_DRAWN_MOVE = 0.25
# A straight trend is tested too, since it shows in a faint curve before any two bands differ.
_TREND_ALPHA = 0.005
# A flat stretch has this share of the rows, surely moves by less than this share of the range, and has at most this
# share of the slope of the rest. The last keeps the crowded end of a skewed number from looking flat.
_FLAT_ROWS, _FLAT_MOVE, _FLAT_SLOPE = 0.25, 0.25, 0.2
# Amounts such as those on a tax form can each have a meaning of their own, which no line between knots shows.
# A spike is a value with this many rows, this share of the range and this many errors from its neighbours.
_SPIKE_ROWS, _SPIKE_MOVE, _SPIKE_ERRORS = 20, 0.5, 5
_NAMES = {(): "unclear", (1,): "rises", (-1,): "falls", (1, -1): "peak", (-1, 1): "valley"}


@dataclass(frozen=True)
class Shape:
    """The numbers are bands."""

    name: str
    lowest: int | None = None
    highest: int | None = None
    flat_until: int | None = None  # a threshold
    flat_from: int | None = None  # a plateau
    unsure_below: int | None = None  # outside these, the drawn curve turns back, by too little to change the shape
    unsure_above: int | None = None


def margin(estimate: Estimate, tries: int, alpha: float = ALPHA) -> np.ndarray:
    """Half the width of intervals that hold for all of `tries` comparisons at once, by Bonferroni."""
    return special.stdtrit(estimate.freedom, 1 - alpha / 2 / max(tries, 1)) * estimate.error


def shape_of(curve: Curve, knots: np.ndarray, free: np.ndarray, output: int, at_bound: np.ndarray) -> Shape:
    """`free` lists the knots that can be compared. `at_bound` is 1 or −1 in a band that has all of a class, or none."""
    if len(free) < 2:
        return Shape("unclear")
    means, outputs = curve.local_means[free], curve.heights.shape[1]
    mass = curve.overlap.sum(axis=1)[free]
    first, second = np.triu_indices(len(free), 1)
    moves = curve.compare(means[second] - means[first], output)
    size = _sizes(moves, at_bound[free])
    sure = size > margin(moves, len(first) * outputs)
    # A wild band at one end must not hide the turns of the others.
    extent = size[sure].max() if sure.any() else size.max()
    sure &= size >= _LEAST_MOVE * extent
    hinted = sure | ((size > _HINT_ERRORS * moves.error) & (size >= _HINT_MOVE * extent))
    hinted |= sure.any() & (size >= _GLARING_MOVE * extent)
    turns, hints = (_turns(first[kept], second[kept], np.sign(moves.mean[kept])) for kept in (sure, hinted))
    turns = turns or _trend(curve, means, mass, output)
    if len(turns) < 3 and hints and hints != turns:
        return Shape("unclear")
    if len(turns) == 2 and len(drawn := _drawn_turns(curve, free, output, at_bound)) > 2:
        turns = drawn
    name, heights = _NAMES.get(turns, "irregular"), means @ curve.heights[:, output]
    if not turns:
        return Shape(name)
    # A peak lies between the ends, and so does a valley.
    inner = np.r_[np.nan, heights[1:-1], np.nan]
    lowest, highest = (inner if name == turned else heights for turned in ("valley", "peak"))
    shape = Shape(name, int(free[np.nanargmin(lowest)]), int(free[np.nanargmax(highest)]))
    if len(turns) > 1:
        return shape
    bound = np.zeros((len(free), len(free)))
    bound[first, second] = bound[second, first] = size + margin(moves, 1, 2 * ALPHA)
    start = _flat(knots[free], heights, mass, bound)
    end = _flat(knots[free][::-1], heights[::-1], mass[::-1], bound[::-1, ::-1])
    if start and end and start + end >= len(free) - 1:
        start = end = 0
    return replace(
        shape,
        flat_until=int(free[start]) if start else None,
        flat_from=int(free[-1 - end]) if end else None,
        unsure_below=None if start else _turning_back(curve, free[::-1], output, -turns[0]),
        unsure_above=None if end else _turning_back(curve, free, output, turns[0]),
    )


def has_spike(values: np.ndarray, outcome: np.ndarray) -> bool:
    """Whether the target at one common value lies far above or below that at both its neighbours."""
    by_value = pd.Series(outcome).groupby(values).agg(["mean", "size"])
    means, rows = by_value[by_value["size"] >= _SPIKE_ROWS].to_numpy().T
    if len(means) < 3:
        return False
    steps, errors = np.diff(means), outcome.std() * np.sqrt(1 / rows[1:] + 1 / rows[:-1])
    jumps = np.sign(steps) * (np.abs(steps) > np.maximum(_SPIKE_MOVE * np.ptp(means), _SPIKE_ERRORS * errors))
    return bool((jumps[1:] * jumps[:-1] < 0).any())


def _sizes(moves: Estimate, at_bound: np.ndarray) -> np.ndarray:
    """Of the moves between all pairs of bands. A sum of curves may put a certainty below another band: that is none."""
    first, second = np.triu_indices(len(at_bound), 1)
    lower, higher = np.where(moves.mean > 0, [first, second], [second, first])
    return np.abs(moves.mean) * ((at_bound[lower] < 1) & (at_bound[higher] > -1))


def _drawn_turns(curve: Curve, free: np.ndarray, output: int, at_bound: np.ndarray) -> tuple[int, ...]:
    """The large, sure turns of the heights themselves. The figure shows a narrow dip that local means smooth away."""
    unit, (first, second) = np.eye(len(curve.heights))[free], np.triu_indices(len(free), 1)
    moves = curve.compare(unit[second] - unit[first], output)
    size = _sizes(moves, at_bound[free])
    sure = (size > margin(moves, len(first) * curve.heights.shape[1])) & (size >= _DRAWN_MOVE * size.max())
    return _turns(first[sure], second[sure], np.sign(moves.mean[sure]))


def _turns(first: np.ndarray, second: np.ndarray, signs: np.ndarray) -> tuple[int, ...]:
    """The longest run of moves up and down by turns, each starting where the last ended or later."""
    runs = []
    for sign in (1, -1):
        run, reached = [], 0
        while (possible := (signs == sign) & (first >= reached)).any():
            run.append(sign)
            reached, sign = second[possible].min(), -sign
        runs.append(tuple(run))
    # Moves that overlap, with neither one first, give no shape but an irregular one.
    return max(runs, key=len) if len(runs[0]) != len(runs[1]) else runs[0] * 3


def _trend(curve: Curve, means: np.ndarray, mass: np.ndarray, output: int) -> tuple[int, ...]:
    ranks = np.cumsum(mass) - mass / 2
    comparison = (mass * (ranks - np.average(ranks, weights=mass)))[None] @ means
    trend = curve.compare(comparison, output)
    clear = abs(trend.mean[0]) > margin(trend, curve.heights.shape[1], _TREND_ALPHA)[0]
    return (int(np.sign(trend.mean[0])),) if clear and curve.inflation(comparison)[0] < FIXED else ()


def _flat(knots: np.ndarray, heights: np.ndarray, mass: np.ndarray, bound: np.ndarray) -> int:
    """The last knot of a flat stretch at the start; 0 without one."""
    extent = np.ptp(heights)
    for last in range(len(knots) - 2, 0, -1):
        middle = np.average(heights[: last + 1], weights=mass[: last + 1])
        move = abs(heights[last] - middle)
        halfway = last + 1 + np.argmax(np.abs(heights[last + 1 :] - middle) >= extent / 2)
        steep = abs(heights[halfway] - heights[last]) / abs(knots[halfway] - knots[last])
        if (
            mass[: last + 1].sum() >= _FLAT_ROWS * mass.sum()
            and bound[: last + 1, : last + 1].max() < _FLAT_MOVE * extent
            and move < _LEAST_MOVE * extent
            and abs(heights[last] - heights[0]) / abs(knots[last] - knots[0]) < _FLAT_SLOPE * steep
        ):
            return last
    return 0


def _turning_back(curve: Curve, bands: np.ndarray, output: int, sign: int) -> int | None:
    """The band at which a move along `bands` goes furthest, if the last is well short of it by a one-sided test."""
    heights, unit = sign * curve.heights[bands, output], np.eye(len(curve.heights))
    top, back = bands[heights.argmax()], heights.max() - heights[-1]
    chance = margin(curve.compare(unit[[top]] - unit[bands[-1:]], output), 1, 2 * ALPHA)[0]
    return int(top) if back > max(chance, _LEAST_MOVE * np.ptp(heights)) and top != bands[0] else None
