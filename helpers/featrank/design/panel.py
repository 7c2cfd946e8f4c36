"""A panel: many rows to a period, which are compared with each other, and assets that are followed through time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
from scipy import special

from featrank.data.dataset import Dataset
from featrank.design import MIN_UNITS, Design
from featrank.design.periods import Correlations, Periods
from featrank.design.relative import Compared, Ranked, only_tells_period
from featrank.design.series import LONGEST_SPAN, Mean, series_mean, span_of_means
from featrank.threads import in_parallel

Partial = TypeVar("Partial")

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
# More assets than this share their sums, which bounds the memory and still gives an error to within 1%.
_MOST_ASSETS = 5000


def ranks_within_periods(design: Design) -> bool:
    """Whether models of these rows are judged by their rank IC."""
    return design.is_panel and design.data.objective.family.is_linear


class PanelRows:
    """Whole periods of a panel, with arrays in the order of `periods`.

    Periods before `start` belong to another partition. They only lend their rows to those that follow.
    """

    def __init__(self, data: Dataset, start: float = -np.inf) -> None:
        assert data.time is not None
        self.data, self.periods = data, Periods.of(data.time)
        order = self.periods.order
        self.y, self.weights = data.y[order], data.weights[order]
        self.times = data.time[order[self.periods.starts[:-1]]]
        self.asset = None if data.group is None else data.group[order].astype(np.int64)
        first = int(np.searchsorted(self.times, start))
        self.own_periods, self.own_rows = slice(first, None), slice(self.periods.starts[first], None)

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def y_ranks(self) -> np.ndarray:
        return self.periods.ranks(self.y)

    def column(self, position: int) -> np.ndarray:
        """A code has no rank, so it counts as missing."""
        return self.data.amounts(position).take(self.periods.order)

    @cached_property
    def _by_asset(self) -> tuple[np.ndarray, np.ndarray]:
        """Sorted keys of asset and period, and the row of each."""
        assert self.asset is not None
        # The room between assets keeps a step back in time from reaching another asset.
        keys = self.asset * 2 * len(self.periods) + self.periods.period
        keys, rows, counts = np.unique(keys, return_index=True, return_counts=True)
        return keys, np.where(counts == 1, rows, AMBIGUOUS)

    def earlier(self, lag: int | np.ndarray) -> np.ndarray:
        """For each row, its asset's row `lag` periods before, or ABSENT, or AMBIGUOUS. Each period may have its lag."""
        (keys, rows), count = self._by_asset, len(self.periods)
        wanted = keys - (lag[keys % (2 * count)] if isinstance(lag, np.ndarray) else min(lag, count))
        places = np.searchsorted(keys, wanted)
        earlier = np.full(len(self.y), AMBIGUOUS)
        earlier[rows[rows >= 0]] = np.where(keys[places] == wanted, rows[places], ABSENT)[rows >= 0]
        return earlier

    def outline(self) -> "Outline":
        periods, weights = self.periods, self.weights
        mass = periods.sums(weights)
        means = periods.sums(weights * self.y) / mass
        return Outline(
            [np.array([self.times, np.diff(periods.starts), mass, means])],
            float(weights @ (self.y - means[periods.period]) ** 2),
            0 if self.asset is None else len(self.y) - int((self._by_asset[1] >= 0).sum()),
        )

    def followed(self) -> int:
        return int((self.earlier(1)[self.own_rows] >= 0).sum())

    @cached_property
    def _scores(self) -> np.ndarray:
        return self.periods.percentiles(self.y_ranks) - 0.5

    def products(self, lag: int) -> np.ndarray:
        """The sums of products of the target's ranks, now and `lag` periods before."""
        earlier = self.earlier(lag)[self.own_rows]
        now, then = self._scores[self.own_rows][earlier >= 0], self._scores[earlier[earlier >= 0]]
        return np.array([now @ then, now @ now, then @ then])

    def sums(self, ic: Correlations) -> "ICSums":
        periods, rows = self.own_periods, self.own_rows
        own = Correlations(ic.by_period[periods], ic.rows[periods], ic.terms[rows], ic.shares[rows])
        return ICSums.of(own, None if self.asset is None else self.asset[rows])

    def ic(self, ranks: np.ndarray) -> "ICSums":
        return self.sums(self.periods.correlations(ranks, self.y_ranks, self.weights))


class Outline(NamedTuple):
    periods: list[np.ndarray]  # of each partition: the periods' times, rows, weights and mean targets
    within: float  # the target's sum of squares within periods
    ambiguous_rows: int  # that share both their asset and their period with another


class Panel:
    """A Dataset with `time`. All that it knows are sums over `PanelRows`, of which there is one in memory."""

    def __init__(self, data: Dataset) -> None:
        self.data = data
        outline = self.sum(PanelRows.outline)
        self.times, self.period_rows, mass, self._means = np.hstack(outline.periods)
        self.rows, self.ambiguous_rows = int(self.period_rows.sum()), outline.ambiguous_rows
        self._between = float(mass @ (self._means - np.average(self._means, weights=mass)) ** 2)
        self._squares = self._between + outline.within

    @cached_property
    def _all_rows(self) -> PanelRows:
        return PanelRows(self.data)

    def sum(self, partial_result: Callable[[PanelRows], Partial], earlier: int = 0, features: bool = False) -> Partial:
        """`partial_result` may look so many periods back, and reads no features unless it says so."""
        return partial_result(self._all_rows)

    @property
    def between_periods(self) -> float:
        """The share of the target's variance that the periods' means account for."""
        return self._between / (self._squares or 1)

    @cached_property
    def follows_assets(self) -> bool:
        return self.data.group is not None and self.sum(PanelRows.followed, 1) >= _MIN_FOLLOWED_SHARE * self.rows

    @cached_property
    def label_span(self) -> int:
        """How many periods a label seems to cover: 1 where the targets of neighbouring periods share nothing."""
        if not self.follows_assets:
            return self.span_of_means()
        longest = min(LONGEST_SPAN, len(self.times) // 2)
        curve = [self._likeness(lag) for lag in (1, 2)]
        first_step = curve[0] - curve[1]
        if first_step < _LEAST_SECOND_STEP * (1 - curve[0]):
            return 1
        while len(curve) <= longest and curve[-2] - curve[-1] > _FLAT_STEP * first_step > 0:
            curve.append(self._likeness(len(curve) + 1))
        # What is left at the end belongs to the asset for good, and is no overlap.
        fall = curve[0] - curve[-2]
        return len(curve) - 1 if fall > max(MIN_OVERLAP_FALL, 4 / np.sqrt(self.rows)) else 1

    def _likeness(self, lag: int) -> float:
        both, now, then = self.sum(partial(PanelRows.products, lag=lag), lag)
        return float(both / (np.sqrt(now * then) or 1))

    def span_of_means(self) -> int:
        if isinstance(self.data.target, Compared):
            return self.data.target.span_of_means
        return span_of_means(self._means, np.sqrt(self._squares / self.rows))

    @property
    def span(self) -> int:
        """The span that standard errors allow for."""
        return max(self.label_span, self.data.gap)


@dataclass(frozen=True)
class MeanIC:
    mean: Mean
    p_value: float


class ICSums(NamedTuple):
    """All that a mean IC needs of some periods."""

    parts: list[np.ndarray]  # of each partition, the IC by period
    chance: float  # the variance of their total, were the rows shuffled
    by_asset: np.ndarray  # each asset's part of that total, and of the periods' weights

    @classmethod
    def of(cls, ic: Correlations, asset: np.ndarray | None) -> "ICSums":
        chance = float((1 / (ic.rows[~np.isnan(ic.by_period)] - 1)).sum())
        if asset is None:
            return cls([ic.by_period], chance, np.zeros((2, 0)))
        hands = asset % _MOST_ASSETS if asset.max() >= _MOST_ASSETS else asset
        return cls([ic.by_period], chance, np.array([np.bincount(hands, each) for each in (ic.terms, ic.shares)]))

    @property
    def by_period(self) -> np.ndarray:
        return np.concatenate(self.parts)

    @property
    def periods(self) -> int:
        """How many have an IC."""
        return int((~np.isnan(self.by_period)).sum())

    def mean(self, span: int) -> MeanIC:
        """The mean over periods. Its error is the larger of those from the periods and from the assets."""
        means, periods, (terms, shares) = [series_mean(self.by_period, span)], self.periods, self.by_asset
        value = means[0].value
        if not periods:
            return MeanIC(means[0], np.nan)
        # A trait of the asset meets the asset's own luck in every period, which repeating does not average out.
        deviations = (terms - value * shares)[shares > 0] / periods
        if (assets := len(deviations)) >= MIN_UNITS:
            means.append(Mean(value, float(np.sqrt(deviations @ deviations * assets / (assets - 1))), assets - 1))
        # A few periods may agree by luck, but an IC is never surer than that of shuffled rows.
        by_chance = float(2 * special.ndtr(-abs(value) * periods / np.sqrt(self.chance)))
        return MeanIC(max(means, key=lambda mean: mean.error), max(by_chance, *(mean.p_value for mean in means)))


def mean_ic(ic: Correlations, span: int, asset: np.ndarray | None) -> MeanIC:
    return ICSums.of(ic, asset).mean(span)


def ordered_columns(data: Dataset) -> list[int]:
    """The features that can rank rows: numbers, and categories of two levels."""
    return [column for column, feature in enumerate(data.features) if len(feature.levels) <= 2]


def _ics(rows: PanelRows) -> dict[int, ICSums]:
    columns = ordered_columns(rows.data)
    return dict(zip(columns, in_parallel(lambda j: rows.ic(rows.periods.ranks(rows.column(j))), columns), strict=True))


def rank_ic(panel: Panel) -> pd.DataFrame:
    """Each feature's mean rank IC, its standard error and a p-value; NaN for one with no order within periods."""
    table = np.full((len(panel.data.features), 3), np.nan)
    for column, ic in panel.sum(_ics, features=True).items():
        if ic.periods >= MIN_PERIODS:
            found = ic.mean(panel.span)
            table[column] = found.mean.value, found.mean.error, found.p_value
    return pd.DataFrame(table, panel.data.index, ["rank_ic", "rank_ic_se", "p_value"])


def constant_within_periods(data: Dataset) -> list[str]:
    """The features that change from one period to another and never within one, so that they rank nothing."""
    assert data.time is not None
    periods = Periods.of(data.time)
    return [
        feature.name
        for j, feature in enumerate(data.features)
        if (isinstance(feature, Ranked) and feature.by_period)
        or only_tells_period(data.amounts(j)[periods.order], periods)
    ]
