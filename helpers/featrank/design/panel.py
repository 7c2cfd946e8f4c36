"""A panel: many rows to a period, which are compared with each other, and assets that are followed through time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from featrank.data.dataset import Dataset
from featrank.design import MIN_UNITS, Design
from featrank.design.partitions import dense
from featrank.design.periods import Correlations, Periods
from featrank.design.relative import Compared, Ranked, only_tells_period
from featrank.design.series import LONGEST_SPAN, Mean, series_mean, span_of_means
from featrank.threads import in_parallel

# Fewer periods than this give no mean IC.
MIN_PERIODS = 3
# Labels that share half their span correlate at 0.5. A smaller fall than this hardly changes a standard error.
MIN_OVERLAP_FALL = 0.15
# Overlap makes the autocorrelation fall in a straight line. It has ended when a step is this share of the first.
_FLAT_STEP = 0.4
# That line starts from 1 at lag 0; a binary label's bends, so that its second step is 0.4 of the first. A target that
# only follows slow features drops at once and then hardly falls.
_LEAST_SECOND_STEP = 0.25
# `group` names assets only if this share of the rows can be found again in the period before.
_MIN_FOLLOWED_SHARE = 0.1
# In place of an asset's row: it has none in that period, or it has several there or here.
ABSENT, AMBIGUOUS = -1, -2


def ranks_within_periods(design: Design) -> bool:
    """Whether models of these rows are judged by their rank IC."""
    return design.is_panel and not design.data.target.classes


class Panel:
    """A Dataset with `time`. Its arrays are in the order of `periods`."""

    def __init__(self, data: Dataset) -> None:
        assert data.time is not None
        self.data, self.periods = data, Periods.of(data.time)
        order = self.periods.order
        self.y, self.weights = data.y[order], data.weights[order]
        self.times = data.time[order[self.periods.starts[:-1]]]
        self.y_ranks = self.periods.ranks(self.y)
        self.asset = None if data.group is None else dense(data.group)[order]

    def column(self, position: int) -> np.ndarray:
        return self.data.X[:, position].take(self.periods.order)

    @cached_property
    def _by_asset(self) -> tuple[np.ndarray, np.ndarray]:
        """Sorted keys of asset and period, and the row of each."""
        assert self.asset is not None
        # The room between assets keeps a step back in time from reaching another asset.
        keys = self.asset * 2 * len(self.periods) + self.periods.period
        keys, rows, counts = np.unique(keys, return_index=True, return_counts=True)
        return keys, np.where(counts == 1, rows, AMBIGUOUS)

    @property
    def ambiguous_rows(self) -> int:
        """How many rows share both their asset and their period with another."""
        return 0 if self.asset is None else len(self.y) - int((self._by_asset[1] >= 0).sum())

    def earlier(self, lag: int) -> np.ndarray:
        """For each row, its asset's row `lag` periods before, or ABSENT, or AMBIGUOUS."""
        keys, rows = self._by_asset
        wanted = keys - min(lag, len(self.periods))
        places = np.searchsorted(keys, wanted)
        earlier = np.full(len(self.y), AMBIGUOUS)
        earlier[rows[rows >= 0]] = np.where(keys[places] == wanted, rows[places], ABSENT)[rows >= 0]
        return earlier

    @cached_property
    def follows_assets(self) -> bool:
        return self.asset is not None and bool((self.earlier(1) >= 0).mean() >= _MIN_FOLLOWED_SHARE)

    @cached_property
    def label_span(self) -> int:
        """How many periods a label seems to cover: 1 where the targets of neighbouring periods share nothing."""
        if not self.follows_assets:
            return self._span_of_means()
        longest = min(LONGEST_SPAN, len(self.periods) // 2)
        scores = self.periods.percentiles(self.y_ranks) - 0.5
        curve = [self._likeness(scores, lag) for lag in (1, 2)]
        first_step = curve[0] - curve[1]
        if first_step < _LEAST_SECOND_STEP * (1 - curve[0]):
            return 1
        while len(curve) <= longest and curve[-2] - curve[-1] > _FLAT_STEP * first_step > 0:
            curve.append(self._likeness(scores, len(curve) + 1))
        # What is left at the end belongs to the asset for good, and is no overlap.
        fall = curve[0] - curve[-2]
        return len(curve) - 1 if fall > max(MIN_OVERLAP_FALL, 4 / np.sqrt(len(scores))) else 1

    def _likeness(self, scores: np.ndarray, lag: int) -> float:
        earlier = self.earlier(lag)
        now, then = scores[earlier >= 0], scores[earlier[earlier >= 0]]
        return float(now @ then / (np.sqrt((now @ now) * (then @ then)) or 1))

    def _span_of_means(self) -> int:
        if isinstance(self.data.target, Compared):
            return self.data.target.span_of_means
        return span_of_means(self.periods.sums(self.y * self.weights) / self.periods.sums(self.weights), self.y.std())

    @property
    def span(self) -> int:
        """The span that standard errors allow for."""
        return max(self.label_span, self.data.gap)

    def ic(self, ranks: np.ndarray) -> Correlations:
        return self.periods.correlations(ranks, self.y_ranks, self.weights)

    def mean(self, ic: Correlations) -> "MeanIC":
        return mean_ic(ic, self.span, self.asset)


@dataclass(frozen=True)
class MeanIC:
    mean: Mean
    p_value: float


def mean_ic(ic: Correlations, span: int, asset: np.ndarray | None) -> MeanIC:
    """The mean over periods. Its error is the larger of those from the periods and from the assets."""
    counted = ~np.isnan(ic.by_period)
    periods = int(counted.sum())
    means = [series_mean(ic.by_period, span)]
    value = means[0].value
    if not periods:
        return MeanIC(means[0], np.nan)
    if asset is not None:
        # A trait of the asset meets the asset's own luck in every period, which repeating does not average out.
        shares = np.bincount(asset, ic.shares)
        deviations = (np.bincount(asset, ic.terms) - value * shares)[shares > 0] / periods
        if (assets := len(deviations)) >= MIN_UNITS:
            means.append(Mean(value, float(np.sqrt(deviations @ deviations * assets / (assets - 1))), assets - 1))
    # A few periods may agree by luck, but an IC is never surer than that of shuffled rows.
    by_chance = 2 * special.ndtr(-abs(value) * periods / np.sqrt((1 / (ic.rows[counted] - 1)).sum()))
    return MeanIC(max(means, key=lambda mean: mean.error), max(float(by_chance), *(mean.p_value for mean in means)))


def rank_ic(data: Dataset) -> pd.DataFrame:
    """Each feature's mean rank IC, its standard error and a p-value; NaN for one with no order within periods."""
    panel = Panel(data)
    _ = panel.span  # found once, before the threads ask for it

    def of_feature(column: int) -> tuple[float, float, float]:
        if len(data.features[column].levels) <= 2:
            ic = panel.ic(panel.periods.ranks(panel.column(column)))
            if np.isfinite(ic.by_period).sum() >= MIN_PERIODS:
                found = panel.mean(ic)
                return found.mean.value, found.mean.error, found.p_value
        return np.nan, np.nan, np.nan

    rows = in_parallel(of_feature, range(len(data.features)))
    return pd.DataFrame(rows, data.index, ["rank_ic", "rank_ic_se", "p_value"], dtype=float)


def constant_within_periods(data: Dataset) -> list[str]:
    """The features that change from one period to another and never within one, so that they rank nothing."""
    assert data.time is not None
    periods = Periods.of(data.time)
    return [
        feature.name
        for feature, values in zip(data.features, data.X.T, strict=True)
        if (isinstance(feature, Ranked) and feature.by_period) or only_tells_period(values[periods.order], periods)
    ]
