"""The classic scores of a few tables, as release 0.1.0 gave them. A redesign must not move a right number."""

import json
from importlib import metadata

import numpy as np
import pandas as pd
import pytest

from featrank import Study
from tests.support import ROOT, small_table, with_task

PINNED = ROOT / "tests" / "fixtures" / "pinned"
KEYS = {
    "methods": ["impurity", "xgboost", "roc_auc", "shap", "permutation", "evidence"],
    "xgboost_params": {"n_estimators": 40},
    "forest_params": {"n_estimators": 20},
}
TABLES = {
    "regression": (small_table(), {}),
    "binary_in_groups": (with_task(small_table(), "binary").assign(shop=np.arange(300) // 6), {"group": "shop"}),
    "classes_in_time": (with_task(small_table(), "multiclass").assign(day=np.arange(300)), {"time": "day"}),
}


@pytest.mark.parametrize("name", TABLES)
def test_the_scores_are_those_of_the_first_release(name):
    table, keys = TABLES[name]
    pinned = pd.read_csv(PINNED / f"{name}.csv", index_col="feature")
    found = Study(table, **KEYS, **keys).importances().set_index("feature").loc[pinned.index, pinned.columns]
    libraries = json.loads((PINNED / "libraries.json").read_text())
    if all(metadata.version(library) == version for library, version in libraries.items()):
        pd.testing.assert_frame_equal(found, pinned, rtol=1e-4, atol=1e-7)
    else:  # another release of a library draws other rows and grows other trees
        pd.testing.assert_series_equal(found["roc_auc"], pinned["roc_auc"], rtol=1e-6)
        pd.testing.assert_series_equal(found.idxmax(), pinned.idxmax())
