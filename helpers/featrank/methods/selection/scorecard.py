"""The small model in bins: a logistic regression on the features' weights of evidence, scaled to points."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score, roc_curve

from featrank.design.partitions import Split
from featrank.methods.bins.binner import Binner, Cut
from featrank.methods.bins.measures import Counts

# The usual scale: so many points at these odds of a negative to a positive, and so many more to double them.
POINTS, ODDS, TO_DOUBLE = 600, 50, 20
_PER_LOG_ODDS = TO_DOUBLE / np.log(2)
BANDS = 10
# A coefficient is near 1, so a prior variance of this only keeps a separated class finite.
_PRIOR_VARIANCE = 100


@dataclass(frozen=True)
class Scorecard:
    points: pd.DataFrame  # scorecard.csv
    bands: pd.DataFrame  # of held-out scores: `low`, `high`, `share` and `rate`
    ks: float
    gini: float

    @property
    def against_sign(self) -> list[str]:
        """The features whose points, beside the others, run against their own rates."""
        return list(dict.fromkeys(self.points.loc[self.points["coefficient"] < 0, "feature"]))


class _Card:
    """Bins, weights of evidence and coefficients, all from the `known` rows."""

    def __init__(self, cuts: list[Cut], y: np.ndarray, weights: np.ndarray, known: np.ndarray) -> None:
        self.cuts, self.bins, self.counts = cuts, [], []
        for cut in cuts:
            keys = y[known].astype(int) * cut.slots.count + cut.slots.codes[known]
            counts = Counts(*(np.bincount(keys, w, 2 * cut.slots.count).reshape(2, -1) for w in (None, weights[known])))
            self.bins.append(cut.bins(counts))
            self.counts.append(counts.merged(self.bins[-1]))
        self.coefficients, self._constant = np.zeros(len(cuts)), 0.0
        if np.ptp(y[known]):
            model = LogisticRegression(C=_PRIOR_VARIANCE, solver="newton-cholesky")
            model.fit(self._coded(known), y[known], weights[known])
            self.coefficients, self._constant = model.coef_[0], model.intercept_[0]

    def _coded(self, rows: np.ndarray) -> np.ndarray:
        each = zip(self.cuts, self.bins, self.counts, strict=True)
        return np.column_stack([counts.woe[bins][cut.slots.codes[rows]] for cut, bins, counts in each])

    @property
    def base(self) -> float:
        return float(POINTS - _PER_LOG_ODDS * (np.log(ODDS) + self._constant))

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self.base - _PER_LOG_ODDS * self._coded(rows) @ self.coefficients)


def scorecard(whole: Binner, columns: list[int], sample: Binner, folds: Sequence[tuple[Split, list[int]]]) -> Scorecard:
    """Of these `columns` on all rows. Each of the sample's `folds` has columns of its own."""
    data, some, cut_of = whole.design.data, sample.design.data, cache(sample.cut)
    card = _Card(
        [(cut_of if whole is sample else whole.cut)(j) for j in columns], data.y, data.weights, np.arange(len(data))
    )
    scores = np.concatenate(
        [_Card([*map(cut_of, own)], some.y, some.weights, split.train).scores(split.test) for split, own in folds]
    )
    rows = np.concatenate([split.test for split, _ in folds])
    y, weights, ks, gini = some.y[rows], some.weights[rows], np.nan, np.nan
    if np.ptp(y):
        negatives, positives, _ = roc_curve(y, -scores, sample_weight=weights)
        ks, gini = (positives - negatives).max(), 2 * roc_auc_score(y, -scores, sample_weight=weights) - 1
    return Scorecard(_points(card), _bands(scores, y, weights), float(ks), float(gini))


def _points(card: _Card) -> pd.DataFrame:
    """The base points come first, so a value in no bin gets 0, which is neutral."""
    parts = [pd.DataFrame({"feature": [""], "bin": "base", "kind": "base", "points": card.base})]
    for cut, bins, counts, coefficient in zip(card.cuts, card.bins, card.counts, card.coefficients, strict=True):
        described, mass = cut.described(bins), counts.mass.sum(axis=0)
        part = pd.DataFrame({"feature": cut.feature.name, "bin": described["bin"], "kind": described["kind"]}).assign(
            points=0.0 - _PER_LOG_ODDS * coefficient * counts.woe,
            rows=counts.rows.sum(axis=0),
            rate=counts.mass[1] / np.where(mass > 0, mass, 1),
            woe=counts.woe,
            coefficient=coefficient,
        )
        parts.append(part[mass > 0])
    return pd.concat(parts, ignore_index=True)


def _bands(scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> pd.DataFrame:
    """Tenths of the rows, cut between whole points."""
    whole = scores.round()
    tops = np.unique(np.quantile(whole, np.linspace(0, 1, BANDS + 1)[1:], weights=weights, method="inverted_cdf"))
    band = np.searchsorted(tops, whole)
    mass = np.bincount(band, weights)
    low = np.append(whole.min(), tops[:-1] + 1)
    return pd.DataFrame(
        {"low": low, "high": tops, "share": mass / mass.sum(), "rate": np.bincount(band, weights * y) / mass}
    )
