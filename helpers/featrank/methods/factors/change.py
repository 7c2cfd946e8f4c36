"""Whether a factor's IC changed at some time, and when."""

from dataclasses import dataclass

import numpy as np

from featrank.design.pvalues import q_values
from featrank.design.series import Mean, series_mean

# The series is cut at each of these shares of its length. An early change leaves too little to say that it worked.
_CUTS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
# Each side of a cut needs this many periods for an error of its own.
_MIN_SIDE = 5
# A factor has faded when it keeps less than this share of its IC. One that has merely weakened still works.
FADED_SHARE = 1 / 3


@dataclass(frozen=True)
class Change:
    p_value: float  # for an IC that never changed
    p_before: float  # for an IC of 0 before the change
    period: int  # the first after the change
    before: float
    after: float

    @property
    def is_fall(self) -> bool:
        return self.after * np.sign(self.before) < FADED_SHARE * abs(self.before)


def find_change(ic: np.ndarray, span: int) -> Change | None:
    """A test at each cut, allowing for overlap and for the number of cuts. None if the series is too short."""
    periods = np.flatnonzero(~np.isnan(ic))
    values, count = ic[periods], len(periods)
    least = max(_MIN_SIDE, 3 * span)
    cuts = sorted({cut for share in _CUTS if least <= (cut := round(share * count)) <= count - least})
    if not cuts:
        return None
    p_value, p_before = min(_p_values(values[:cut], values[cut:], span) for cut in cuts)
    # The date is that of the step which fits best, wherever it lies.
    places = np.arange(cuts[0], cuts[-1] + 1)
    lead = np.cumsum(values - values.mean())[places - 1]
    best = places[np.argmax(lead**2 / (places * (count - places)))]
    return Change(
        p_value=min(1.0, len(cuts) * p_value),
        p_before=min(1.0, len(cuts) * p_before),
        period=int(periods[best]),
        before=float(values[:best].mean()),
        after=float(values[best:].mean()),
    )


def faded(changes: dict[str, Change], fdr: float) -> list[str]:
    """To have faded is two claims, that it worked and that it changed, and is as sure as the weaker."""
    p_values = np.array([[each.p_value, max(each.p_value, each.p_before)] for each in changes.values()]).reshape(-1, 2)
    passes = np.maximum(*(q_values(np.nan_to_num(each, nan=1)) for each in p_values.T)) <= fdr
    return [name for (name, change), passed in zip(changes.items(), passes, strict=True) if passed and change.is_fall]


def _p_values(early: np.ndarray, late: np.ndarray, span: int) -> tuple[float, float]:
    """For equal means, and for an early mean of 0. Each is the larger of Welch's and of the pooled test's.

    Welch's allows for a side that is wilder than the other, and the pooled one for a short side that is calm by luck.
    """
    before, after = series_mean(early, span), series_mean(late, span)
    rest = series_mean(np.r_[early - before.value, late - after.value], span)
    freedom = max(1, rest.freedom - 1)  # the step has taken one of the slow waves
    variance = rest.error**2 * (len(early) + len(late)) * rest.freedom / freedom
    step = Mean(before.value - after.value, np.sqrt(variance / len(early) + variance / len(late)), freedom)
    level = Mean(before.value, np.sqrt(variance / len(early)), freedom)
    return max(step.p_value, _difference(before, after).p_value), max(level.p_value, before.p_value)


def _difference(first: Mean, second: Mean) -> Mean:
    variance = first.error**2 + second.error**2
    freedom = variance**2 / (first.error**4 / first.freedom + second.error**4 / second.freedom) if variance else 1
    return Mean(first.value - second.value, np.sqrt(variance), freedom)
