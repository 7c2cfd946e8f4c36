"""Boosted trees on the other features, so that what their curves miss cannot pass for a related feature's own."""

from dataclasses import replace

import numpy as np
import xgboost

from featrank.additive.fit import Fit
from featrank.data.dataset import even_sample
from featrank.data.feature import Feature
from featrank.models.boosting import matrix
from featrank.threads import in_parallel

# They only mop up, so they are few and shallow, and need not see every row.
_TREES = {"max_depth": 4, "eta": 0.4, "max_bin": 128, "base_score": 0, "lambda": 5, "min_child_weight": 10}
_ROUNDS, _MOST_ROWS = 16, 5000


def foretold(fit: Fit, columns: list[int], index: np.ndarray, own: np.ndarray) -> np.ndarray | None:
    """What these features tell of `own`, which a unit adds to their `index`, in rows that the trees never saw."""
    data, weights = fit.ties.data.keep(columns), fit.weights / fit.weights.mean()
    left = fit.ties.within(own[None], weights)[0]
    left /= np.sqrt(np.average(left**2, weights=weights)) or 1
    # With the index itself, they can mend a wrong link.
    X, found = np.column_stack([data.X, index.astype(np.float32)]), np.zeros(len(data))
    data, half = replace(data, features=[*data.features, Feature("", "number")]), fit.ties.ways[0].codes % 2 == 0

    def foretell(held: np.ndarray) -> None:
        rows = np.flatnonzero(~held)[even_sample(int((~held).sum()), _MOST_ROWS, 0)]
        known = matrix(data, X[rows], label=left[rows], weight=weights[rows], nthread=1)
        booster = xgboost.train(_TREES | {"nthread": 1, "max_cat_to_onehot": 1001}, known, _ROUNDS)
        found[held] = booster.inplace_predict(X[held])

    in_parallel(foretell, (half, ~half) if half.any() and not half.all() else ())
    # It sums to 0, so trees that learnt nothing foretell it with the wrong sign.
    return found if weights @ (found * left) > 0 else None
