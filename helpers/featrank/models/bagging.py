"""Growing a random forest whose rows are all as likely to be out of bag, whatever their weight.

From 1.9 scikit-learn draws the bootstrap by weight, so the rows that count most are never out of bag, and nothing can
be measured on them. Here it draws without weights, and the weights go to the trees, as they did before 1.9.
"""

from typing import Any

import numpy as np
from sklearn.base import clone

from featrank.threads import in_parallel


def grown(settings: Any, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Any:
    """A fitted forest with the parameters of the forest `settings`. Classes in `y` count from 0 without a gap."""
    plain = {"class_weight": None} if "class_weight" in settings.get_params() else {}
    # No tree can split here, so this fit only checks the parameters and draws each tree's seed and rows.
    forest = clone(settings).set_params(**plain, min_samples_split=len(y) + 1, oob_score=False, n_jobs=1).fit(X, y)
    forest.set_params(min_samples_split=settings.min_samples_split)
    drawn = forest.estimators_samples_

    def grow(number: int) -> None:
        in_bag = np.bincount(drawn[number], minlength=len(y)) * weights
        tree = forest.estimators_[number].set_params(min_samples_split=settings.min_samples_split)
        tree.fit(X, y, sample_weight=in_bag * class_weights(settings, y, weights, in_bag))

    in_parallel(grow, range(len(drawn)), "Fitting the forest")
    return forest


def class_weights(settings: Any, y: np.ndarray, weights: np.ndarray, in_bag: np.ndarray | None = None) -> np.ndarray:
    """What the forest's `class_weight` multiplies each row by. A mapping's keys are the values of `y`."""
    asked = getattr(settings, "class_weight", None)
    if not asked:
        return np.ones(len(y))
    if isinstance(asked, dict):
        return np.array([asked.get(label, 1.0) for label in range(y.max() + 1)], float)[y]
    totals = np.bincount(y, in_bag if asked == "balanced_subsample" and in_bag is not None else weights)
    return (totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1))[y]


def out_of_bag(drawn: list[np.ndarray], rows: int) -> np.ndarray:
    """Which rows each tree has not drawn, with the shape (trees, rows)."""
    unseen = np.ones((len(drawn), rows), bool)
    for mask, bag in zip(unseen, drawn, strict=True):
        mask[bag] = False
    return unseen
