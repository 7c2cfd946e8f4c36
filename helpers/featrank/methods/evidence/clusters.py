"""How much features share, and the clusters of those that carry the same information."""

import numpy as np
from scipy.cluster import hierarchy

from featrank.data.bins import Bins
from featrank.data.dataset import even_sample
from featrank.design.uncertainty import cluster_sums

# Members of a cluster explain this share of each other's variance, on average: a correlation of about 0.77.
MIN_SHARED = 0.6
# The work grows with the square of the features, so only this many, those with the best evidence, take part.
MOST_CLUSTERED = 1500
# Enough rows to measure a shared variance to about 0.01.
_ROWS = 5000
# Knots, in normal scores, at which a number's line may bend. Each needs about this many rows to be worth its term.
_KNOTS = (0.0, -1.0, 1.0, -2.0, 2.0)
_ROWS_PER_KNOT = 150
# Rarer levels hold too little of a category's variance to matter.
_MOST_LEVELS = 40


def _as_response(bins: Bins) -> np.ndarray:
    """The functions of its bin that are to be explained, with variances that sum to 1."""
    if bins.is_category:
        values = bins.level_dummies(_MOST_LEVELS)
    else:
        values = np.column_stack([bins.scores, np.arange(len(bins.shares)) == len(bins.shares) - 1])
    values = values - bins.shares @ values
    values = values[:, bins.shares @ values**2 > 1e-12]
    return values / np.sqrt((bins.shares @ values**2).sum() or 1)


def _as_predictor(bins: Bins) -> np.ndarray:
    """The orthonormal functions of its bin that may explain another feature."""
    if bins.is_category:
        return bins.standard(bins.level_dummies(_MOST_LEVELS))
    knots = _KNOTS[: 1 + 2 * (len(bins.codes) // (3 * _ROWS_PER_KNOT))]
    return bins.standard(np.column_stack([_as_response(bins), *(np.abs(bins.scores - knot) for knot in knots)]))


def explained_variance(responses: list[Bins], predictors: list[Bins], seed: int) -> np.ndarray:
    """The adjusted R² of each response on each predictor (responses × predictors)."""
    rows = even_sample(len(responses[0].codes), _ROWS, seed)

    def at_rows(functions: list[np.ndarray], bins: list[Bins]) -> tuple[np.ndarray, np.ndarray]:
        parts = [
            each.T.astype(np.float32).take(of.codes[rows], axis=1) for each, of in zip(functions, bins, strict=True)
        ]
        values = np.vstack(parts)
        return values - values.mean(axis=1, keepdims=True), np.repeat(np.arange(len(bins)), list(map(len, parts)))

    def summed(values: np.ndarray, owner: np.ndarray, count: int) -> np.ndarray:
        return cluster_sums(values, owner, count, np.ones(len(owner), np.float32))

    x, x_owner = at_rows([_as_predictor(each) for each in predictors], predictors)
    y, y_owner = at_rows([_as_response(each) for each in responses], responses)
    x /= np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-9)
    explained = summed(summed((x @ y.T) ** 2, x_owner, len(predictors)).T, y_owner, len(responses))
    explained /= np.maximum(summed((y**2).sum(axis=1, keepdims=True), y_owner, len(responses)), 1e-9)
    # Any column explains something by chance, and a category with many levels explains much.
    by_chance = np.minimum(np.bincount(x_owner, minlength=len(predictors)) / (len(rows) - 1), 0.99)
    return np.clip((explained - by_chance) / (1 - by_chance), 0, 1)


def cluster_labels(bins: list[Bins], seed: int) -> np.ndarray:
    """A number for each feature, which those of one cluster share."""
    if len(bins) < 2:
        return np.zeros(len(bins), int)
    explained = explained_variance(bins, bins, seed)
    distances = 1 - np.maximum(explained, explained.T)[np.triu_indices(len(bins), 1)]
    return hierarchy.fcluster(hierarchy.linkage(distances.astype(float), "average"), 1 - MIN_SHARED, "distance")
