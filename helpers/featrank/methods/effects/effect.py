"""From a feature's curve to its headline: which two bands are compared, and the gap between them."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from featrank.data.dataset import Dataset, even_sample
from featrank.methods.effects.bands import Bands, borrowed
from featrank.methods.effects.partial import FIXED, NEARLY_FIXED, Curve
from featrank.methods.effects.shapes import Shape, has_spike, margin, shape_of

# The headline compares two of this many commonest levels, each with this share of the rows if two have it.
_MOST_LEVELS = 12
_LEAST_SHARE = 0.02
# A line through a chance that steps from 0 to 1 rises by more than 1, but by less than this.
_MOST_OVERSHOOT = 1.4
_NEAR_BOUND = 0.05
_ROWS_FOR_SPIKES = 50_000


@dataclass(frozen=True)
class Gap:
    """The change in the target from one band to another."""

    start: int
    end: int
    size: float
    low: float
    high: float

    @property
    def is_clear(self) -> bool:
        return self.low > 0 or self.high < 0


@dataclass(frozen=True)
class Effect:
    name: str
    output: int  # which class, where there are several
    shape: Shape
    gap: Gap | None  # None if the features that are held equal fix this one
    extremes: Gap | None  # between a number's lowest band and its highest
    missing: int  # 1 or −1 if the target is clearly higher or lower where a number is missing
    held: list[str]
    within_periods: bool
    share_alone: float
    share_own: float
    freed: list[str]  # signals that are not held equal, since they nearly fix this one
    special: list[str] = field(default_factory=list)  # the user's codes that count as missing

    @property
    def telling_gap(self) -> Gap | None:
        """The gap to put into words: the headline, unless the curve does its moving elsewhere."""
        if self.gap and self.extremes and self.extremes.is_clear:
            return self.extremes if self.shape.name == "irregular" or not self.gap.is_clear else self.gap
        return self.gap


def effect_of(
    data: Dataset, bands: Bands, curve: Curve, seen: pd.DataFrame, held: list[str], freed: list[str], within: bool
) -> tuple[Effect, pd.DataFrame]:
    """The headline, and `seen` with the adjusted curve beside it."""
    name, bounded = data.features[bands.column].name, bool(data.target.classes)
    share, means = seen["share"].to_numpy()[: bands.count], seen["seen"].to_numpy().reshape(-1, bands.count)
    unit = np.eye(bands.width)[: bands.count]
    first, second = np.indices((bands.count, bands.count)).reshape(2, -1)
    inflation = curve.inflation(unit[second] - unit[first]).reshape(bands.count, -1)
    # The largest set of bands that the others leave free to differ.
    tied = inflation < FIXED
    free = np.flatnonzero(tied[np.argmax(tied @ share + (tied.sum(axis=1) > 1))])
    centred = unit[free] - share[free] @ unit[free] / share[free].sum()
    output = int(np.argmax(share[free] @ (centred @ curve.heights) ** 2))
    lower, upper = (free[side] for side in np.triu_indices(len(free), 1))
    best = curve.best_heights(np.vstack([centred, unit[upper] - unit[lower]]))

    def gap(start: int, end: int, tries: int) -> Gap:
        """The interval widens with the number of comparisons from which the target chose this one."""
        change = curve.compare(unit[[end]] - unit[[start]], output)
        middle, half = change.mean[0], margin(change, tries * len(means))[0]
        if bounded and abs(middle) - half < _MOST_OVERSHOOT:
            middle = np.clip(middle, -1, 1)
        size = best[end, output] - best[start, output]
        values = np.clip([size, middle - half, middle + half], *((-1, 1) if bounded else (-np.inf, np.inf)))
        return Gap(int(start), int(end), *map(float, values))

    headline, extremes, shape, missing = None, None, Shape("unclear"), 0
    knots = free[free < len(bands.knots)]
    if bands.is_ordered and len(knots) > 1:
        shape = shape_of(curve, bands.knots, knots, output, bounded * _at_bound(means[output]))
        if shape.name in ("rises", "falls") and _is_jagged(data, bands, output):
            shape = Shape("unclear")
        headline = gap(*_along(bands, curve.heights[:, output], knots, shape))
        if shape.lowest is not None and shape.highest is not None:
            start, end = sorted([shape.lowest, shape.highest])
            extremes = gap(start, end, len(knots) * (len(knots) - 1) // 2)
    elif len(free) > 1:
        named = free[seen["kind"].to_numpy()[free] != "others"]
        own = np.setdiff1d(named, borrowed(data, bands)) if len(named) > 2 else named
        named = own if len(own) > 1 else named
        headline = gap(
            *_among_levels(curve, named if len(named) > 1 else free, share, means[output], inflation, output)
        )
        shape = Shape("levels" if headline.is_clear else "unclear")
    if bounded and headline and max(headline.low, -headline.high) >= 1:
        # No probability moves that far, so the curves were drawn through rows that do not exist.
        headline, extremes, shape, free = None, None, Shape("unclear"), free[:0]
    if bands.is_ordered and bands.has_missing and bands.count - 1 in free and len(knots):
        change = curve.compare(unit[[-1]] - share[knots] @ curve.local_means[knots] / share[knots].sum(), output)
        missing = int(np.sign(change.mean[0])) * bool(abs(change.mean[0]) > margin(change, len(means), 0.01)[0])

    adjusted = np.full((3, *means.shape), np.nan)
    for each in range(len(means) * (len(free) > 1)):
        change, level = curve.compare(centred, each), np.average(means[each, free], weights=share[free])
        adjusted[:, each, free] = level + np.array(
            [centred @ best[:, each], change.mean - change.margin, change.mean + change.margin]
        )
    adjusted = np.clip(adjusted, 0, 1) if bounded else adjusted
    table = seen.assign(
        **dict(zip(("adjusted", "adjusted_low", "adjusted_high"), adjusted.reshape(3, -1), strict=True))
    )
    # Both are estimates from below: bands are flat, and a curve within periods leaves out what lies between them.
    alone = max(_share_alone(data, means, share), curve.alone)
    return Effect(name, output, shape, headline, extremes, missing, held, within, alone, curve.share, freed), table


def _is_jagged(data: Dataset, bands: Bands, output: int) -> bool:
    rows = even_sample(len(data), _ROWS_FOR_SPIKES, 0)
    return has_spike(data.X[rows, bands.column], data.objective.outcomes(data.y[rows])[:, output].astype(float))


def _at_bound(chances: np.ndarray) -> np.ndarray:
    """1 where a chance is as good as 1, and −1 where it is as good as 0, for the range that it has."""
    near = _NEAR_BOUND * np.ptp(chances)
    return 1 * (chances > 1 - near) - (chances < near)


def _along(bands: Bands, heights: np.ndarray, knots: np.ndarray, shape: Shape) -> tuple[int, int, int]:
    """The 10th and the 90th percentile; or a peak or valley and the one of them that differs more from it."""
    low, high = (int(knots[np.abs(knots - end).argmin()]) for end in bands.usual)
    if low == high:
        low, high = knots[0], knots[-1]
    turn = {"peak": shape.highest, "valley": shape.lowest}.get(shape.name)
    if turn is None:
        return low, high, 1
    sign = 1 if shape.name == "peak" else -1
    far = min((end for end in (low, high) if end != turn), key=lambda end: sign * heights[end])
    return min(far, turn), max(far, turn), 2 * len(knots)


def _among_levels(
    curve: Curve, free: np.ndarray, share: np.ndarray, seen: np.ndarray, inflation: np.ndarray, output: int
) -> tuple[int, int, int]:
    """The levels that are seen to differ most, unless two others surely differ more. The commoner comes first.

    Levels that the other features nearly fix are compared only if no others can be.
    """
    common = free[np.argsort(-share[free], kind="stable")][:_MOST_LEVELS]
    common = common[: max(2, (share[common] >= _LEAST_SHARE).sum())]
    start, end = (common[side] for side in np.triu_indices(len(common), 1))
    if (loose := inflation[start, end] < NEARLY_FIXED).any():
        start, end = start[loose], end[loose]
    unit = np.eye(len(curve.heights))
    changes = curve.compare(unit[end] - unit[start], output)
    surely = np.abs(changes.mean) - margin(changes, len(start))
    plain = np.abs(seen[end] - seen[start]).argmax()
    outdone = surely.max() > abs(changes.mean[plain]) or surely.max() > 0 >= surely[plain]
    chosen = surely.argmax() if outdone else plain
    return start[chosen], end[chosen], len(start)


def _share_alone(data: Dataset, means: np.ndarray, share: np.ndarray) -> float:
    """The share of the target's variance that lies between the bands, less what chance would give."""
    overall = means @ share
    whole = np.average((data.outcomes - overall) ** 2, axis=0, weights=data.weights).sum()
    within = 1 - ((means - overall[:, None]) ** 2 @ share).sum() / (whole or 1)
    return float(np.clip(1 - within * (len(data) - 1) / max(len(data) - len(share), 1), 0, 1))
