"""Which spelling of a file's levels a model knows: pandas reads 01 as 1 and NA as a gap, and the model may not have."""

from collections.abc import Callable

import numpy as np
import pandas as pd

# Inputs → the model's outputs, or None if it cannot predict them.
Predict = Callable[[pd.DataFrame], np.ndarray | None]
_UNSEEN = "a level that no model has seen"


def known_as_written(predict: Predict, theirs: pd.DataFrame, written: pd.DataFrame) -> list[str]:
    """The columns of `written` that the model takes in place of pandas' own.

    Not every library keeps its levels' names, so the model is asked: it answers a stranger as it does any other.
    """

    def inputs(names: list[str]) -> pd.DataFrame:
        return theirs.assign(**written[names])

    names = list(written)
    without_fractions = [name for name in names if theirs[name].dtype.kind != "f"]
    for chosen in ([], without_fractions, names):
        if (current := predict(inputs(chosen))) is not None:
            break
    else:
        return []
    for name in names:
        others = [other for other in chosen if other != name]
        as_theirs = predict(inputs(others)) if name in chosen else current
        as_text = current if name in chosen else predict(inputs([*others, name]))
        if as_text is None or as_theirs is None:
            continue
        takes_text = False
        if (rows := _differ(as_text, as_theirs)).any():
            unseen = predict(inputs(others).assign(**{name: _UNSEEN}))
            # pandas' value is a stranger, or is another level's, as 01 is beside 1.
            is_lost = unseen is not None and not _differ(as_theirs, unseen)[rows].any()
            is_merged = written[name].nunique() > theirs[name].nunique()
            takes_text = is_lost or (is_merged and (unseen is None or _differ(as_text, unseen)[rows].any()))
        chosen, current = ([*others, name], as_text) if takes_text else (others, as_theirs)
    return chosen


def _differ(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.asarray(~np.isclose(first, second, 1e-6, 0, equal_nan=True).all(axis=1))
