"""Sums over the rows that are still at risk: the baseline hazard, Kaplan and Meier's curve, and Harrell's concordance.

Ties are handled as by Efron (1977): the events of one time leave the risk set one after another, in every order alike.
"""

import numpy as np

# A row that leaves before any event expects none, and its logarithm must still be finite.
_LEAST_HAZARD = 1e-9


class RiskSets:
    """`risks` are rows' hazard ratios. They have rows on their first axis, and may have further axes."""

    def __init__(self, duration: np.ndarray, event: np.ndarray, weights: np.ndarray) -> None:
        self.times, self.step = np.unique(duration, return_inverse=True)
        self.event, self.weights = event.astype(float), weights
        self._order = np.argsort(self.step, kind="stable")
        self._starts = np.searchsorted(self.step[self._order], np.arange(len(self.times)))
        self._tied = np.maximum(self._by_time(self.event), 1)
        before = np.cumsum(self.event[self._order]) - self.event[self._order]
        self._gone = np.empty(len(duration))  # of the events at a row's time, the share that left before it
        self._gone[self._order] = before - before[self._starts][self.step[self._order]]
        self._gone *= self.event / self._tied[self.step]
        self.events = self._by_time(weights * self.event)
        self._mass = self.event * (self.events / self._tied)[self.step]

    def _by_time(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values[self._order], self._starts)

    def at_risk(self, values: np.ndarray) -> np.ndarray:
        """For each time, the weighted sum of `values` over the rows that last that long."""
        return np.cumsum(self._by_time(_times(self.weights, values))[::-1], axis=0)[::-1]

    def faced(self, values: np.ndarray) -> np.ndarray:
        """The same for each row's own time, less the part of the tied events that have gone."""
        ending = self._by_time(_times(self.weights * self.event, values))
        return np.asarray(self.at_risk(values)[self.step] - _times(self._gone, ending[self.step]))

    def accrued(self, risks: np.ndarray, values: np.ndarray | float = 1.0) -> np.ndarray:
        """Each row's cumulative baseline hazard; or the integral against it of `values`, given at the events."""
        jumps = _times(self._mass, values / self.faced(risks))
        missed = self._by_time(_times(self._gone, jumps))[self.step]
        return np.asarray(np.cumsum(self._by_time(jumps), axis=0)[self.step] - _times(self.event, missed))

    def exposure(self, risks: np.ndarray) -> np.ndarray:
        """What makes the events' Poisson likelihood that of Cox's model."""
        return np.maximum(self.accrued(risks), _LEAST_HAZARD / risks.mean(axis=0))

    def hazard_by(self, time: float, risks: np.ndarray) -> float:
        """The cumulative baseline hazard at `time`."""
        return float((self._mass / self.faced(risks))[self.times[self.step] <= time].sum())

    def losses(self, margins: np.ndarray) -> np.ndarray:
        """Each row's part in minus the partial log-likelihood. The martingale residuals in it sum to 0."""
        margins = np.maximum(margins - margins.max(axis=0), -100).astype(float)
        risks = np.exp(margins)
        logs = self._by_time(_times(self.event / self._tied[self.step], np.log(self.faced(risks))))[self.step]
        return np.asarray(risks * self.accrued(risks) + _times(self.event, logs - margins - 1))

    def departures(self, columns: np.ndarray, risks: np.ndarray) -> np.ndarray:
        """`columns` (rows × columns) less their means over the rows that last longer: Helmert's contrasts.

        Weighted by the expected events, their Gram matrix is the information of Cox's model.
        """
        order = self._order[::-1]
        mass, values = (self.weights * risks)[order], columns[order]
        before = np.append(0, np.cumsum(mass)[:-1])
        means = _times(1 / np.maximum(before, 1e-300), np.cumsum(_times(mass, values), axis=0) - _times(mass, values))
        found = np.empty_like(values)
        found[order] = _times(np.sqrt(before / (before + mass)), values - means)
        return found

    @property
    def survival(self) -> np.ndarray:
        """Kaplan and Meier's curve, just after each time."""
        return np.cumprod(np.clip(1 - self.events / self.at_risk(np.ones(len(self.step))), 0, 1))

    def pseudo_values(self, time: float) -> np.ndarray:
        """Values whose weighted mean is the chance of the event by `time`, and whose spread gives its error."""
        at_risk, counted = self.at_risk(np.ones(len(self.step))), self.times <= time
        left = np.append(1, self.survival[counted])[-1]
        pulls = counted / np.maximum(at_risk - self.events, 1e-12)
        influence = self.event * pulls[self.step] - np.cumsum(pulls * self.events / at_risk)[self.step]
        return np.asarray(1 - left + left * (left > 1e-9) * self.weights.sum() * influence)

    def placements(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row's event: the share of the rows that outlast it which score lower, and its weight in pairs."""
        later = (self.at_risk(np.ones(len(scores))) - self.events)[self.step]
        ranks, lead = np.unique(scores, return_inverse=True)[1], np.zeros(len(scores))
        order = np.lexsort((self.event, -self.step))
        lead[order] = _leads(ranks[order], self.weights[order])
        # Events at one time are no pair. Their part is that of ranks by time and score, less that of time alone.
        keys = self.step[order] * len(ranks) + ranks[order]
        ended = (self.weights * self.event)[order]
        lead[order] -= _leads(np.unique(keys, return_inverse=True)[1], ended) - _leads(self.step[order], ended)
        return 0.5 + lead / (2 * np.maximum(later, 1e-9)), self.weights * self.event * later * (later > 1e-9)

    def concordance(self, scores: np.ndarray) -> float:
        """Of the pairs in which one row's event is known to come first, the share in which it scores higher."""
        shares, pairs = self.placements(scores)
        return float(np.average(shares, weights=pairs)) if pairs.any() else 0.5


def _leads(ranks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each i, the sum of weights[j] × sign(ranks[i] − ranks[j]) over j < i, by the first bit that differs."""
    found = np.zeros(len(ranks))
    for bit in range(int(ranks.max()).bit_length()):
        order = np.argsort(ranks >> bit + 1, kind="stable")
        high, prefix = ranks[order] >> bit & 1, ranks[order] >> bit + 1
        first = np.searchsorted(prefix, prefix)
        for side, sign in ((high, 1), (1 - high, -1)):
            others = np.append(0, np.cumsum(weights[order] * (1 - side)))
            found[order] += sign * side * (others[:-1] - others[first])
    return found


def _times(by_row: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.asarray((by_row * values.T).T)
