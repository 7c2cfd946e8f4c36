"""What stands for a feature in an interaction: a few bounded scores, whose products with a partner's are tested."""

from dataclasses import dataclass

import numpy as np

from featrank.data.dataset import Dataset
from featrank.methods.effects.bands import Bands

# A feature has this many scores from this many rows, and one fewer below.
_SCORES, _ROWS_FOR_ALL = 3, 1500
# A number with more knots than this has one at each value, as the hour has, and may turn several times.
_MANY_KNOTS, _MANY_SCORES = 18, 10
# A rarer level would let a few rows make a product.
_LEAST_SHARE = 0.03


@dataclass(frozen=True)
class Scores:
    """For a number, polynomials of its rank; for a category, its commonest levels. The plainest comes first."""

    bands: Bands
    table: np.ndarray  # the feature's terms × scores

    def of(self, data: Dataset) -> np.ndarray:
        return self.bands.terms(data) @ self.table


def scores_of(data: Dataset, bands: Bands) -> Scores:
    terms, count = bands.terms(data), _SCORES - (len(data) < _ROWS_FOR_ALL)
    share = data.weights @ terms / data.weights.sum()
    common = np.argsort(-share[: bands.count], kind="stable")
    common = common[share[common] >= _LEAST_SHARE]
    if bands.is_ordered:
        points = np.concatenate([bands.knots, [np.inf] * bands.has_missing, np.setdiff1d(bands.extremes, bands.knots)])
        present = np.isfinite(points)
        below = ((points[:, None] > points) + 0.5 * (points[:, None] == points)) @ (share * present)
        ranks = np.where(present, 2 * below / (share @ present or 1) - 1, 0)
        count = _MANY_SCORES if len(bands.knots) > _MANY_KNOTS else count
        table = np.polynomial.legendre.legvander(ranks, min(count, len(bands.knots) - 1))[:, 1:]
        if bands.has_missing and bands.count - 1 in common:
            table = np.column_stack([table, ~present])
    else:
        table = np.eye(bands.width)[:, common[: min(count + 1, bands.count - 1)]]
    return Scores(bands, (table - share @ table).astype(np.float32))


def products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)
