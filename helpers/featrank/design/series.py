"""A series over periods whose neighbours are alike: how far its labels overlap, and its mean's standard error."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, special

# Cosines whose half wave is this many times the overlap are slow enough to miss only 4% of the variance.
_HALF_WAVE = 3
# A short series with no overlap gets Student's plain test.
_FEWEST_COSINES = 8
# Changes in sums over h periods correlate at −0.5 at lag h, and at 0 elsewhere. This much counts as an echo.
_LEAST_ECHO = 0.3
# A year of trading days.
LONGEST_SPAN = 260


@dataclass(frozen=True)
class Mean:
    value: float
    error: float  # infinite where the series is too short to tell
    freedom: float

    @property
    def t_value(self) -> float:
        return self.value / max(self.error, 1e-12)

    @property
    def p_value(self) -> float:
        """Two-sided, for a mean of 0."""
        return float(2 * special.stdtr(self.freedom, -abs(self.t_value)))

    @property
    def margin(self) -> float:
        """Half the width of the 95% interval."""
        return float(special.stdtrit(self.freedom, 0.975) * self.error)


def series_mean(series: np.ndarray, span: int) -> Mean:
    """The mean of the values that are not NaN, when each label covers `span` periods.

    The error comes from the series' slowest cosine waves (the equal-weighted cosine estimator). It does the job of
    Newey and West's, which with as many lags as the overlap misses a third of the variance.
    """
    values = series[~np.isnan(series)]
    count = len(values)
    if not count:
        return Mean(np.nan, np.nan, 1)
    centred = values - values.mean()
    # The series may persist for longer than the labels do. What chance alone would show is taken off.
    alike = max(0.0, centred[1:] @ centred[:-1] / (centred @ centred or 1) - count**-0.5)
    overlap = max(span - 1, 2 * alike / (1 - alike), 1e-9)
    cosines = int(min(count - 1, max(_FEWEST_COSINES, count ** (2 / 3)), count / (_HALF_WAVE * overlap)))
    if count < 2 * span:
        return Mean(float(values.mean()), np.inf, 1)
    waves = fft.dct(centred, norm="ortho")[1 : max(cosines, 1) + 1]
    return Mean(float(values.mean()), float(np.sqrt(np.mean(waves**2) / count)), len(waves))


def span_of_means(means: np.ndarray, deviation: float) -> int:
    """How many periods a label covers, by the periods' means alone: a shock that enters them leaves a span later.

    `deviation` is the target's over all rows. Means that differ only by rounding say nothing.
    """
    changes, longest = np.diff(means), min(LONGEST_SPAN, len(means) // 2)
    if longest < 2 or changes.std() <= 1e-6 * deviation:
        return 1
    changes -= changes.mean()
    echoes = np.array([changes[lag:] @ changes[:-lag] for lag in range(1, longest + 1)]) / (changes @ changes)
    # A trend has no echo, and a season has one of each sign.
    least = max(_LEAST_ECHO, 3.5 / np.sqrt(len(changes)))
    return int(echoes.argmin()) + 1 if echoes.min() < -least and echoes.max() < least else 1
