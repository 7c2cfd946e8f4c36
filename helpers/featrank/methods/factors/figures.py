"""Everything that is measured of one factor. It is sorted once, and every figure comes from those ranks."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from featrank.design import FOLDS
from featrank.design.panel import MIN_PERIODS, ICSums, Panel, PanelRows, ordered_columns
from featrank.design.partitions import blocks_of_periods
from featrank.design.periods import MIN_PERIOD_ROWS
from featrank.design.series import series_mean
from featrank.methods.factors.change import Change, find_change
from featrank.methods.factors.neutral import Controls
from featrank.methods.factors.quantiles import QUANTILES, persistence, quantile_means
from featrank.threads import in_parallel

LAGS = (1, 2, 5, 10, 20)
QUANTILE_COLUMNS = [f"quantile_{number + 1}" for number in range(QUANTILES)]
LAG_COLUMNS = [f"ic_lag_{lag}" for lag in LAGS]


@dataclass(frozen=True)
class Figures:
    numbers: dict[str, float]
    ic: np.ndarray  # by period
    spread: np.ndarray  # by period
    change: Change | None


class Sums(NamedTuple):
    """One factor's partial result over some periods."""

    ics: tuple[ICSums, ...]  # its own, and then what the controls leave of it
    spreads: list[np.ndarray]  # of each partition, by period
    means: dict[str, np.ndarray]  # of figures that are only averaged: their total, and the periods that have them


def _sums(controls: list[int], period_rows: float, lagged: bool, rows: PanelRows) -> dict[int, Sums]:
    """Of each feature that has an order."""
    held_equal = Controls(rows, controls, period_rows) if controls else None
    earlier = [rows.earlier(lag) for lag in LAGS] if lagged else []

    def of_factor(column: int) -> Sums:
        ranks = rows.periods.ranks(rows.column(column))
        neutral = [rows.sums(held_equal.ic(ranks))] if held_equal and column not in controls else []
        quantiles, means = quantile_means(ranks, rows.y, rows.weights, rows.periods.starts)
        series = dict(zip(QUANTILE_COLUMNS, means.T, strict=True))
        series |= _over_time(rows, earlier, ranks, quantiles) if lagged else {}
        own = {name: values[rows.own_periods] for name, values in series.items()}
        totals = {name: np.array([np.nansum(values), (~np.isnan(values)).sum()]) for name, values in own.items()}
        return Sums((rows.ic(ranks), *neutral), [own[QUANTILE_COLUMNS[-1]] - own[QUANTILE_COLUMNS[0]]], totals)

    columns = ordered_columns(rows.data)
    return dict(zip(columns, in_parallel(of_factor, columns, "Measuring factors"), strict=True))


def _over_time(
    rows: PanelRows, earlier: list[np.ndarray], ranks: np.ndarray, quantiles: np.ndarray
) -> dict[str, np.ndarray]:
    # A weekly factor in a daily table steps from one period in which it has values to the next.
    is_filled = rows.periods.sums(~np.isnan(ranks)) >= MIN_PERIOD_ROWS
    filled, steps = np.flatnonzero(is_filled), np.full(len(is_filled), len(is_filled))
    steps[filled[1:]] = np.diff(filled)
    previous = earlier[0] if (np.diff(filled) == 1).all() else rows.earlier(steps)
    autocorrelation, turnover = persistence(ranks, quantiles, previous, rows.periods.starts, is_filled)
    series = {"rank_autocorrelation": autocorrelation, "turnover": turnover}
    padded = np.append(ranks, np.full(2, np.nan, np.float32))  # what ABSENT and AMBIGUOUS pick
    for name, before in zip(LAG_COLUMNS, earlier, strict=True):
        series[name] = rows.periods.correlations(
            padded.take(before), rows.y_ranks, rows.weights, by_row=False
        ).by_period
    return series


class Meter:
    """What all factors of a panel share, worked out once."""

    def __init__(self, panel: Panel, controls: list[int], *, is_torn: bool) -> None:
        """`is_torn` says that a sample took rows or periods from the assets, which would look like turnover."""
        self._panel, self._span, self._controls, self._is_torn = panel, panel.span, controls, is_torn
        self.stretch = blocks_of_periods(panel.period_rows, FOLDS)
        self.stretch_columns = [f"ic_stretch_{number + 1}" for number in range(self.stretch.max() + 1)]

    @property
    def columns(self) -> list[str]:
        """The keys of `Figures.numbers`."""
        return [
            *("ic", "ic_se", "icir", "ic_positive", "t_value", "p_value", "periods"),
            *(("ic_neutral", "ic_neutral_se", "p_neutral") if self._controls else ()),
            *(*QUANTILE_COLUMNS, "spread", "spread_low", "spread_high", "spread_sum"),
            *(("rank_autocorrelation", "turnover", *LAG_COLUMNS) if self._panel.follows_assets else ()),
            *self.stretch_columns,
        ]

    def measure(self) -> list[Figures | None]:
        """For each feature. None for one that has no order, or that ranks the rows of too few periods."""
        panel, lagged = self._panel, self._panel.follows_assets and not self._is_torn
        of_rows = partial(_sums, self._controls, float(np.median(panel.period_rows)), lagged)
        sums = panel.sum(of_rows, LAGS[-1] * lagged, features=True)
        return in_parallel(lambda j: self._figures(sums[j]) if j in sums else None, range(len(panel.data.features)))

    def _figures(self, sums: Sums) -> Figures | None:
        ic, spreads = sums.ics[0].by_period, np.concatenate(sums.spreads)
        counted = ic[~np.isnan(ic)]
        if len(counted) < MIN_PERIODS:
            return None
        found, *neutral = (each.mean(self._span) for each in sums.ics)
        spread = series_mean(spreads, self._span)
        numbers = {
            "ic": found.mean.value,
            "ic_se": found.mean.error,
            "icir": counted.mean() / counted.std(ddof=1) if np.ptp(counted) > 1e-12 else np.nan,
            "ic_positive": np.mean(counted > 0),
            "t_value": found.mean.t_value if found.mean.error > 1e-12 else np.nan,
            "p_value": found.p_value,
            "periods": len(counted),
            **{name: total / count if count else np.nan for name, (total, count) in sums.means.items()},
            "spread": spread.value,
            "spread_low": spread.value - spread.margin,
            "spread_high": spread.value + spread.margin,
            "spread_sum": np.nansum(spreads),
            **{name: _mean(ic[self.stretch == each]) for each, name in enumerate(self.stretch_columns)},
        }
        for left in neutral:
            numbers |= {"ic_neutral": left.mean.value, "ic_neutral_se": left.mean.error, "p_neutral": left.p_value}
        return Figures(numbers, ic, spreads, find_change(ic, self._span))


def _mean(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan
