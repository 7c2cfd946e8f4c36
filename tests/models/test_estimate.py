from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from featrank.facts import fact
from featrank.models import estimate

BACKGROUND, ROWS = np.split(np.random.default_rng(0).normal(size=(160, 3)), [10])


def outputs(X):
    a, b, c = np.asarray(X).T
    return np.column_stack([a * b + np.sin(c), np.maximum(b, c)])


def plain_shapley(row):
    values, orders = np.zeros((2, 3)), list(permutations(range(3)))
    for order in orders:
        mixed = BACKGROUND.copy()
        for feature in order:
            before = outputs(mixed)
            mixed[:, feature] = row[feature]
            values[:, feature] += (outputs(mixed) - before).mean(axis=0) / len(orders)
    return values


@pytest.mark.parametrize("cells", [7000, 100_000])
@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_pairwise_interactions_get_their_shapley_values_however_the_work_is_cut(form, cells, monkeypatch):
    monkeypatch.setattr(estimate, "_CELLS_AT_ONCE", cells)
    found = estimate.estimating_explainer(outputs, form(BACKGROUND), fact("shap.not_trees")).explain(form(ROWS))
    np.testing.assert_allclose(found, np.stack([plain_shapley(row) for row in ROWS], axis=2), atol=1e-12)
