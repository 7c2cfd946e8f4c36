"""Out-of-fold encoding of categories: a row's code never depends on its own target."""

import numpy as np

from featrank.data.dataset import Dataset
from featrank.design.partitions import Split
from featrank.design.uncertainty import cluster_sums


def level_codes(values: np.ndarray) -> np.ndarray:
    """Positions in the levels, from 1, with 0 for missing."""
    return np.nan_to_num(values + 1).astype(np.int64)


def out_of_fold_means(
    data: Dataset, codes: np.ndarray, outcomes: np.ndarray, splits: list[Split], prior_rows: float
) -> np.ndarray:
    """For each held-out row, how far its level's mean outcome in the training rows lies from their overall mean.

    Leaving the overall mean out keeps the folds' own differences from looking like an effect. A level counts
    as having `prior_rows` more rows at that mean. The rows come in the order of the splits.
    """
    parts, count = [], int(codes.max()) + 1
    for split in splits:
        weights = data.weights[split.train]
        sums = cluster_sums(outcomes[split.train], codes[split.train], count, weights)
        mass = np.bincount(codes[split.train], weights, count)[:, None]
        parts.append(((sums - mass * sums.sum(axis=0) / mass.sum()) / (mass + prior_rows))[codes[split.test]])
    return np.concatenate(parts)
