"""Giving a booster a column as it had it in training: as numbers, or as a category with the levels of then."""

import numpy as np
import pandas as pd

from featrank.errors import InputError
from featrank.facts import fact


def as_numbers(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column
    try:
        values = column if column.dtype.kind in "biuf" else column.astype(object)
        return pd.Series(values.to_numpy(float, na_value=np.nan), column.index)
    except (ValueError, TypeError):
        raise InputError(fact("models.wants_numbers", column=str(column.name))) from None


def as_levels(column: pd.Series, levels: pd.Index) -> pd.Series:
    """A category with exactly these levels. A value that is none of them is missing."""
    codes, values = pd.factorize(column)
    values = pd.Index(np.asarray(values, object))
    places = levels.get_indexer(values)
    if (places < 0).any():
        # A text file cannot tell the level "10" from the level 10.
        meanings = {_meaning(level): place for place, level in enumerate(levels)}
        if len(meanings) == len(levels):
            places = np.where(places < 0, [meanings.get(_meaning(value), -1) for value in values], places)
    return pd.Series(pd.Categorical.from_codes(np.append(places, -1)[codes], levels), column.index)


def _meaning(level: object) -> object:
    try:
        return float(str(level))
    except ValueError:
        return str(level)
