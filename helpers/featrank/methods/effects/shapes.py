"""The shape of a number's curve, from one band that holds for the differences between all its points at once."""

from dataclasses import dataclass

import numpy as np

from featrank.additive.comparisons import Profile

# A move smaller than this share of the curve's range is no change of shape, however sure it is.
_LEAST_MOVE = 0.15
# An end of the curve that makes no such move over this share of the rows is flat.
_FLAT_ROWS = 0.3
_NAMES = {(): "unclear", (1,): "rises", (-1,): "falls", (1, -1): "peak", (-1, 1): "valley"}


@dataclass(frozen=True)
class Shape:
    """The numbers are bands."""

    name: str
    lowest: int | None = None
    highest: int | None = None
    flat_until: int | None = None  # a threshold
    flat_from: int | None = None  # a plateau


def differences(bands: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair of these of `count` bands, as the earlier, the later, and the contrast from one to the other."""
    first, second = (bands[side] for side in np.triu_indices(len(bands), 1))
    return first, second, np.eye(count)[second] - np.eye(count)[first]


def shape_of(curve: Profile, bands: np.ndarray, shares: np.ndarray, tries: int) -> Shape:
    """`bands` are those that can be compared, and `shares` those of all."""
    first, second, contrasts = differences(bands, len(shares))
    moves, heights = contrasts @ curve.values, curve.values[bands]
    sure = np.abs(moves) > curve.joint_margin(contrasts, tries)
    # A wild band at one end must not hide the turns of the others.
    least = _LEAST_MOVE * np.abs(moves[sure]).max(initial=0)
    sure &= np.abs(moves) >= least
    turns = _turns(first[sure], second[sure], np.sign(moves[sure]))
    if not turns:
        return Shape("unclear")
    # A peak lies between the ends, and so does a valley.
    name, inner = _NAMES.get(turns, "irregular"), np.r_[np.nan, heights[1:-1], np.nan]
    lowest, highest = (inner if name == turned else heights for turned in ("valley", "peak"))
    flat = [_flat(bands[::way], curve.values, shares, least) if len(turns) == 1 else None for way in (1, -1)]
    return Shape(name, int(bands[np.nanargmin(lowest)]), int(bands[np.nanargmax(highest)]), *flat)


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


def _flat(bands: np.ndarray, heights: np.ndarray, shares: np.ndarray, least: float) -> int | None:
    """The last of `bands` up to which the curve keeps within `least`."""
    ranges = np.maximum.accumulate(heights[bands]) - np.minimum.accumulate(heights[bands])
    calm = bands[ranges < least * 2 / 3]
    return int(calm[-1]) if len(calm) > 1 and shares[calm].sum() >= _FLAT_ROWS * shares[bands].sum() else None
