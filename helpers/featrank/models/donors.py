"""Undoing, in a shuffle, what a sample did to the classes."""

import numpy as np

from featrank.data.dataset import Dataset


def donor_weights(sample: Dataset, whole: Dataset) -> np.ndarray:
    """What a shuffle counts for when it takes its value from each row of `sample`.

    A sample that keeps a rare class would lend that class's values far more often than the whole table does.
    """
    if not sample.target.classes or len(sample) == len(whole):
        return np.ones(len(sample))
    labels = sample.y.astype(int)
    return np.bincount(whole.y.astype(int))[labels] / len(whole) / (np.bincount(labels)[labels] / len(sample))
