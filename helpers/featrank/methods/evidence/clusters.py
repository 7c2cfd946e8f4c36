"""Clustering the features that carry the same information."""

import numpy as np
from scipy.cluster import hierarchy

from featrank.data.bins import Bins
from featrank.data.dataset import even_sample
from featrank.design.uncertainty import cluster_sums
from featrank.methods.evidence.basis import at_rows, essence, span

# Members of a cluster explain this share of each other's variance, on average: a correlation of about 0.77.
MIN_SHARED = 0.6
# The work grows with the square of the features, so only this many, those with the best evidence, take part.
MOST_CLUSTERED = 1500
_ROWS = 5000


def shared_variance(bins: list[Bins], seed: int) -> np.ndarray:
    """For each pair, the share of one feature that the other explains, whichever way round is larger."""
    rows = even_sample(len(bins[0].codes), _ROWS, seed)
    spans, span_owner = at_rows([span(each) for each in bins], bins, rows)
    essences, essence_owner = at_rows([essence(each) for each in bins], bins, rows)
    spans /= np.maximum(np.linalg.norm(spans, axis=1, keepdims=True), 1e-9)

    def summed(values: np.ndarray, owner: np.ndarray) -> np.ndarray:
        return cluster_sums(values, owner, len(bins), np.ones(len(owner), np.float32))

    explained = summed(summed((spans @ essences.T) ** 2, span_owner).T, essence_owner)
    explained /= np.maximum(summed((essences**2).sum(axis=1, keepdims=True), essence_owner), 1e-9)
    # Any column explains something by chance, and a category with many levels explains much.
    by_chance = np.minimum(np.bincount(span_owner, minlength=len(bins)) / (len(rows) - 1), 0.99)
    explained = np.clip((explained - by_chance) / (1 - by_chance), 0, 1)
    return np.maximum(explained, explained.T)


def cluster_labels(bins: list[Bins], seed: int) -> np.ndarray:
    """A number for each feature, which those of one cluster share."""
    if len(bins) < 2:
        return np.zeros(len(bins), int)
    distances = 1 - shared_variance(bins, seed)[np.triu_indices(len(bins), 1)]
    return hierarchy.fcluster(hierarchy.linkage(distances.astype(float), "average"), 1 - MIN_SHARED, "distance")
