"""What only a duration has: the chance of the event over time, and whether a hazard ratio holds throughout."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrank.additive.fit import Fit
from featrank.data.dataset import Dataset
from featrank.design import Design
from featrank.hazards import RiskSets
from featrank.methods.effects.bands import Bands
from featrank.objective import risk_sets

# Of the tests of all effects together.
_LEVEL = 0.05
# Each side of the median time of the events needs this many for a ratio of its own.
_LEAST_EVENTS = 15
_NEWTON_STEPS = 8


@dataclass(frozen=True)
class Drift:
    """A hazard ratio that is not proportional: what it is up to a `time`, and after it."""

    time: float
    before: float
    after: float


def drift_of(fit: Fit, column: int, ratio: float, tries: int, seed: int) -> Drift | None:
    """Grambsch and Therneau's (1994) test of a feature's whole curve against the rank of time, with the clusters."""
    data, sets = fit.ties.data, fit.response.risk_sets
    parts = [block.weighed(slopes, data) for block, slopes in fit.parts if block.columns == (column,)]
    if sets is None or not parts:
        return None
    curve, rows = np.sum(parts, axis=0), np.arange(len(data))
    passed = np.cumsum(sets.events) / sets.events.sum()
    middle = int(np.abs(passed - 0.5).argmin())
    early = sets.step <= middle
    if min(sets.event @ early, sets.event @ ~early) < _LEAST_EVENTS:
        return None
    risks = np.exp(fit.margins - fit.margins.max())
    means, variances = _among_at_risk(sets, risks, curve)
    ranks = passed[sets.step] - np.average(passed[sets.step], weights=variances + 1e-300)
    expected = curve * sets.accrued(risks, ranks) - sets.accrued(risks, ranks * means)
    scores = sets.event * ranks * (curve - means) - risks * expected
    p_value = Design(data, seed).tally(2).add(rows, np.c_[scores, -scores]).estimate().p_positive.min()
    if 2 * p_value * tries > _LEVEL:
        return None
    before, after = (ratio ** _strength(sets, fit.margins, curve, side) for side in (early, ~early))
    return Drift(float(sets.times[middle]), before, after)


def _among_at_risk(sets: RiskSets, risks: np.ndarray, curve: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At each row's time: the curve's mean, and its variance times the weight of the row's event."""
    total, first, second = (sets.faced(risks * curve**power) for power in range(3))
    return first / total, np.maximum(second / total - (first / total) ** 2, 0) * sets.weights * sets.event


def _strength(sets: RiskSets, margins: np.ndarray, curve: np.ndarray, counted: np.ndarray) -> float:
    """The factor on the curve that the `counted` events give, by Newton's steps."""
    change = 0.0
    for _ in range(_NEWTON_STEPS):
        moved = margins + change * curve
        means, variances = _among_at_risk(sets, np.exp(moved - moved.max()), curve)
        score = (sets.weights * sets.event * counted) @ (curve - means)
        change += float(np.clip(score / (variances @ counted + 1e-12), -1, 1))
    return 1 + change


def kaplan_meier(data: Dataset, bands: Bands) -> pd.DataFrame:
    """For each `band` and each of its times: the `chance` of the event by then, and the rows `at_risk` then."""
    observed, codes, tables = data.observed, bands.codes(data), []
    for band in range(len(bands)):
        sets = risk_sets(observed[codes == band])
        at_risk = np.cumsum(np.bincount(sets.step)[::-1])[::-1]
        tables.append(pd.DataFrame({"band": band, "time": sets.times, "chance": 1 - sets.survival, "at_risk": at_risk}))
    return pd.concat(tables, ignore_index=True)
