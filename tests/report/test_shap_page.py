from itertools import combinations

import numpy as np
import pandas as pd

from featrank import Study
from tests.claims import listening


def test_leaders_near_the_limit_are_called_alike_by_all_rows_and_not_by_a_sample():
    random = np.random.default_rng(0)
    # All 28 pairs have a rank correlation within chance of 0.8.
    table = pd.DataFrame(random.normal(size=(60_000, 1)) + 0.4785 * random.normal(size=(60_000, 8))).add_prefix("x")
    study = Study(table.assign(label=table.sum(axis=1)), xgboost_params={"n_estimators": 2, "max_depth": 2})
    alike = table.corr("spearman") > 0.8
    expected = {frozenset(pair) for pair in combinations(table, 2) if alike.at[pair]}
    with listening() as facts:
        study.shap().cautions()
    (said,) = (each for each in facts if each.kind == "shap.alike")
    assert 5 < len(expected) < 23
    assert {frozenset([pair["first"], pair["second"]]) for pair in said["pairs"]} == expected
