"""Everything that is measured of one factor. It is sorted once, and every figure comes from those ranks."""

from dataclasses import dataclass

import numpy as np

from featrank.design import FOLDS
from featrank.design.panel import MIN_PERIODS, Panel
from featrank.design.partitions import even_blocks
from featrank.design.series import series_mean
from featrank.methods.factors.change import Change, find_change
from featrank.methods.factors.neutral import Controls
from featrank.methods.factors.quantiles import QUANTILES, persistence, quantile_means

LAGS = (1, 2, 5, 10, 20)
QUANTILE_COLUMNS = [f"quantile_{number + 1}" for number in range(QUANTILES)]
LAG_COLUMNS = [f"ic_lag_{lag}" for lag in LAGS]


@dataclass(frozen=True)
class Figures:
    numbers: dict[str, float]
    ic: np.ndarray  # by period
    spread: np.ndarray  # by period
    change: Change | None


class Meter:
    """What all factors of a panel share, worked out once."""

    def __init__(self, panel: Panel, controls: list[int]) -> None:
        self.panel, self._span, self._held = panel, panel.span, controls
        self._controls = Controls(panel, controls) if controls else None
        self._earlier = [panel.earlier(lag) for lag in LAGS] if panel.follows_assets else []
        self.stretch = even_blocks(panel.periods.period, FOLDS)[panel.periods.starts[:-1]]
        self.stretch_columns = [f"ic_stretch_{number + 1}" for number in range(self.stretch.max() + 1)]

    @property
    def columns(self) -> list[str]:
        """The keys of `Figures.numbers`."""
        return [
            *("ic", "ic_se", "icir", "ic_positive", "t_value", "p_value", "periods"),
            *(("ic_neutral", "ic_neutral_se", "p_neutral") if self._controls else ()),
            *(*QUANTILE_COLUMNS, "spread", "spread_low", "spread_high", "spread_sum"),
            *(("rank_autocorrelation", "turnover", *LAG_COLUMNS) if self._earlier else ()),
            *self.stretch_columns,
        ]

    def measure(self, column: int) -> Figures | None:
        """None for a feature that has no order, or that ranks the rows of too few periods."""
        panel = self.panel
        if len(panel.data.features[column].levels) > 2:
            return None
        ranks = panel.periods.ranks(panel.column(column))
        ic = panel.ic(ranks)
        counted = ic.by_period[~np.isnan(ic.by_period)]
        if len(counted) < MIN_PERIODS:
            return None
        found = panel.mean(ic)
        quantiles, means = quantile_means(ranks, panel.y, panel.weights, panel.periods.starts)
        spreads = means[:, -1] - means[:, 0]
        spread = series_mean(spreads, self._span)
        numbers = {
            "ic": found.mean.value,
            "ic_se": found.mean.error,
            "icir": counted.mean() / counted.std(ddof=1) if np.ptp(counted) > 1e-12 else np.nan,
            "ic_positive": np.mean(counted > 0),
            "t_value": found.mean.t_value if found.mean.error > 1e-12 else np.nan,
            "p_value": found.p_value,
            "periods": len(counted),
            **dict(zip(QUANTILE_COLUMNS, map(_mean, means.T), strict=True)),
            "spread": spread.value,
            "spread_low": spread.value - spread.margin,
            "spread_high": spread.value + spread.margin,
            "spread_sum": np.nansum(spreads),
            **{name: _mean(ic.by_period[self.stretch == each]) for each, name in enumerate(self.stretch_columns)},
        }
        if self._earlier:
            numbers |= self._over_time(ranks, quantiles)
        if self._controls and column not in self._held:
            neutral = panel.mean(self._controls.ic(ranks))
            numbers |= {"ic_neutral": neutral.mean.value, "ic_neutral_se": neutral.mean.error}
            numbers["p_neutral"] = neutral.p_value
        return Figures(numbers, ic.by_period, spreads, find_change(ic.by_period, self._span))

    def _over_time(self, ranks: np.ndarray, quantiles: np.ndarray) -> dict[str, float]:
        panel = self.panel
        autocorrelation, turnover = persistence(ranks, quantiles, self._earlier[0], panel.periods.starts)
        numbers = {"rank_autocorrelation": _mean(autocorrelation), "turnover": _mean(turnover)}
        padded = np.append(ranks, np.full(2, np.nan, np.float32))  # what ABSENT and AMBIGUOUS pick
        for name, earlier in zip(LAG_COLUMNS, self._earlier, strict=True):
            lagged = panel.periods.correlations(padded.take(earlier), panel.y_ranks, panel.weights, by_row=False)
            numbers[name] = _mean(lagged.by_period)
        return numbers


def _mean(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan
