"""From a feature's curves to its headline: which two bands are compared, and the gap between them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrank.additive.comparisons import Profile
from featrank.data.dataset import Dataset
from featrank.methods.effects.bands import Bands, borrowed
from featrank.methods.effects.shapes import Shape, differences, shape_of

Curves = dict[int, tuple[Profile, Profile]]  # output → the mean prediction and the mean margin in each band


@dataclass(frozen=True)
class Gap:
    """The change in the target from one band to another."""

    start: int
    end: int
    size: float
    low: float
    high: float
    ratio: list[float]  # with its interval, where the family has one
    is_reversed: bool  # what is seen goes clearly the other way

    @property
    def is_clear(self) -> bool:
        return self.low > 0 or self.high < 0


@dataclass(frozen=True)
class Effect:
    name: str
    output: int  # which class, where there are several
    shape: Shape
    gap: Gap | None  # None if the features that are held equal fix this one
    missing: int  # 1 or −1 if the target is clearly higher or lower where a number is missing
    held: list[str]
    within: list[str]  # of `group` and `time`, those within which its rows are compared


def effect_of(
    data: Dataset, bands: Bands, curves: Curves, seen: pd.DataFrame, held: list[str], within: list[str]
) -> tuple[Effect, pd.DataFrame]:
    """The headline, and `seen` with the adjusted curves beside it."""
    family, unit, shares = data.objective.family, np.eye(len(bands)), seen["share"].to_numpy()[: len(bands)]
    # The largest set of bands that the others leave free to differ.
    tied = next(iter(curves.values()))[1].is_free((unit[:, None] - unit).reshape(-1, len(bands))).reshape(unit.shape)
    if bands.usual and not bands.is_chosen:  # neighbouring bands may still differ, by their shrunken bends alone
        tied &= tied[bands.usual]
    best = np.argmax((tied + unit) @ shares + tied.any(axis=1))
    free = np.flatnonzero(tied[best] + unit[best])
    centred = unit[free] - shares[free] @ unit[free] / shares[free].sum()
    table = seen.assign(adjusted=np.nan, adjusted_low=np.nan, adjusted_high=np.nan)
    for each, (means, _) in curves.items() if len(free) > 1 else ():
        heights = means.values[free] + np.outer([0, -1, 1], means.compare(centred).margin)
        table.iloc[each * len(bands) + free, -3:] = heights.clip(*family.limits).T
    output = max(curves, key=lambda each: shares[free] @ (centred @ curves[each][0].values) ** 2)
    (means, margins), ranges = curves[output], free[bands.kinds[free] == "range"]

    shape, options = Shape("unclear"), differences(free[:0], len(bands))[:2]
    if len(ranges) > 1:
        shape = shape_of(means, ranges, shares, len(curves))
        options = _along(bands, ranges, shape, means)
    elif len(free) > 1:
        options = differences(_telling(data, bands, free, shares), len(bands))[:2]
    if bands.is_chosen:
        chosen = np.array(bands.usual if np.isin(bands.usual or (), free).all() else (), int)
        options = chosen[:1], chosen[1:]
    gap = None
    if len(options[0]):
        (start, end), widening = _clearest(means, *options, len(curves) if not bands.is_chosen else 1)
        change, logs = (each.compare(unit[[end]] - unit[[start]]) for each in (means, margins))
        size, ratio = (each.mean[0] + widening * each.margin[0] * np.array([0, -1, 1]) for each in (change, logs))
        span, ends = np.ptp(family.limits), seen.iloc[output * len(bands) + np.array([start, end])]
        against = -np.sign(size[0]) * np.diff(ends["seen"])[0] > 2 * np.hypot(*ends["seen_error"])
        ratios = [] if family.ratio is None else np.exp(ratio.clip(-700, 700)).tolist()
        middle, low, high = size.clip(-span, span).tolist()
        gap = Gap(start, end, middle, low, high, ratios, bool(against and size[1] * size[2] > 0))
        shape = Shape("levels") if gap.is_clear and len(ranges) < 2 else shape

    missing = 0
    if len(ranges) > 1 and bands.kinds[free[-1]] == "missing":
        change = means.compare(unit[[-1]] - shares[ranges] @ unit[ranges] / shares[ranges].sum())
        missing = int(np.sign(change.mean[0])) * bool(abs(change.mean[0]) > 1.5 * change.margin[0])
    return Effect(data.features[bands.column].name, output, shape, gap, missing, held, within), table


def _along(bands: Bands, ranges: np.ndarray, shape: Shape, means: Profile) -> tuple[np.ndarray, np.ndarray]:
    """The usual two percentiles; and the curve's turning points, or its extremes if it does its moving elsewhere."""
    usual = np.unique([ranges[np.abs(ranges - end).argmin()] for end in bands.usual or ()])
    usual = usual if len(usual) > 1 else ranges[[0, -1]]
    turns = {"peak": [shape.highest], "valley": [shape.lowest], "irregular": [shape.lowest, shape.highest]}
    change = means.compare(differences(usual, len(bands))[2])
    if shape.name in ("rises", "falls") and abs(change.mean[0]) <= change.margin[0]:
        turns[shape.name] = turns["irregular"]
    return differences(np.union1d(usual, np.array(turns.get(shape.name, []))).astype(int), len(bands))[:2]


def _telling(data: Dataset, bands: Bands, free: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The levels worth comparing: those with a name of their own, if there are two. A category's commonest is first."""
    named = free[bands.kinds[free] == "level"]
    own = np.setdiff1d(named, borrowed(data, bands)) if len(named) > 2 else named
    # Blanks may be the whole story, but not if they are a few rows beside two common levels.
    blanks = free[(bands.kinds[free] == "missing") & (shares[free] >= np.median(shares[free]))]
    return next(np.union1d(each, blanks) for each in (own, named, free) if len(each) > 1)


def _clearest(means: Profile, starts: np.ndarray, ends: np.ndarray, tries: int) -> tuple[tuple[int, int], float]:
    """The pair whose difference is surely the largest, and how much to widen its interval for having been chosen."""
    contrasts = np.eye(len(means.values))[ends] - np.eye(len(means.values))[starts]
    changes = means.compare(contrasts)
    best = int(np.argmax(np.abs(changes.mean) - 1.5 * changes.margin))
    apart = means.compare(np.sign(changes.mean[best]) * contrasts[best] - np.sign(changes.mean)[:, None] * contrasts)
    rivals = np.union1d(best, np.flatnonzero(apart.mean <= apart.margin))
    widened = means.joint_margin(contrasts[rivals], tries)[np.searchsorted(rivals, best)]
    return (int(starts[best]), int(ends[best])), float(widened / (changes.margin[best] or 1))
