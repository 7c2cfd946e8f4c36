"""The one measure of how much two features share, and the clusters of those that carry the same information."""

from collections.abc import Sequence

import numpy as np
from scipy.cluster import hierarchy

from featrank.additive.basis import Basis
from featrank.data.dataset import Dataset, even_sample

# Members of a cluster explain this share of each other's variance, on average: a correlation of about 0.77.
MIN_SHARED = 0.6
# The work grows with the square of the features, so only this many, those with the best evidence, take part.
MOST_CLUSTERED = 1500
# Enough rows to measure a shared variance to about 0.01.
_ROWS = 5000
# A number's finer terms, and a category's rarer levels, hold too little of another's variance to matter.
_MOST_TERMS = {False: 7, True: 40}


def likeness(data: Dataset, responses: Sequence[Basis], predictors: Sequence[Basis]) -> np.ndarray:
    """The adjusted R² of each response, as its trend or its levels, on each predictor (responses × predictors)."""
    rows = even_sample(len(data), _ROWS, 0)
    roots = np.sqrt(data.weights[rows])

    def stacked(bases: Sequence[Basis], *, plain: bool) -> tuple[np.ndarray, np.ndarray]:
        """A row of zeros leads each feature's, so that one without terms has a place too."""
        parts = []
        for basis in bases:
            count = np.isin(basis.shapes, ("trend", "missing", "levels")).sum() if plain else len(basis.shapes)
            basis = basis.first(min(count, _MOST_TERMS[not len(basis.points)]))
            terms = basis.at(data.X[rows, basis.column]) * roots
            terms -= np.outer(terms @ roots / (roots @ roots), roots)
            terms /= np.maximum(np.linalg.norm(terms, axis=1, keepdims=True), 1e-9)
            # A term that sets few rows apart holds little of its feature.
            sizes = 1 / np.abs(basis.table).max(axis=0)[:, None] ** (basis.shapes != "trend")[:, None] if plain else 1
            parts.append(np.vstack([np.zeros(len(rows)), terms * sizes], dtype=np.float32))
        return np.vstack(parts), np.cumsum([0, *map(len, parts)])

    (x, x_starts), (y, y_starts) = stacked(predictors, plain=False), stacked(responses, plain=True)
    explained = np.add.reduceat(np.add.reduceat((y @ x.T) ** 2, x_starts[:-1], axis=1), y_starts[:-1])
    explained /= np.maximum(np.add.reduceat((y**2).sum(axis=1), y_starts[:-1]), 1e-9)[:, None]
    # Any column explains something by chance, and a category with many levels explains much.
    effective = (roots @ roots) ** 2 / (roots**4).sum()  # Kish's count of rows
    by_chance = np.minimum((np.diff(x_starts) - 1) / max(effective - 1, 1), 0.99)
    return np.clip((explained - by_chance) / (1 - by_chance), 0, 1)


def cluster_labels(data: Dataset, bases: Sequence[Basis]) -> np.ndarray:
    """A number for each feature, which those of one cluster share."""
    if len(bases) < 2:
        return np.zeros(len(bases), int)
    explained = likeness(data, bases, bases)
    distances = 1 - np.maximum(explained, explained.T)[np.triu_indices(len(bases), 1)]
    return hierarchy.fcluster(hierarchy.linkage(distances.astype(float), "average"), 1 - MIN_SHARED, "distance")
