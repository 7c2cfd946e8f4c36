"""The tables that need no file: generated ones, whose truth is known, and four from scikit-learn."""

from importlib import import_module

import pandas as pd

from featrank.errors import unknown
from featrank.params.model import BUILT_IN_TABLES


def built_in_table(name: str) -> pd.DataFrame:
    """The table called `name`. Its target is the column `label`, unless its params file names another."""
    if name not in BUILT_IN_TABLES:
        raise unknown("built-in table", name, BUILT_IN_TABLES)
    if name.startswith("demo"):
        return import_module(f"{__name__}.{name.removeprefix('demo:')}").generate()
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name.removeprefix('sklearn:')}")(as_frame=True)
    return bunch.data.assign(label=bunch.target_names[bunch.target] if "target_names" in bunch else bunch.target)
