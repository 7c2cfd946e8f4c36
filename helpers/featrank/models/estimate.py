"""SHAP values from a model's outputs alone, by sampling orders of the features (Štrumbelj and Kononenko 2014)."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from featrank.facts import Fact, fact
from featrank.models.protocol import Explainer, Rows, take

# Each row that is explained takes a prediction of 2 × BACKGROUND_ROWS rows for each feature.
ESTIMATED_ROWS = 300
BACKGROUND_ROWS = 30
_CELLS_AT_ONCE = 4_000_000


def estimating_explainer(margins: Callable[[Rows], np.ndarray], background: Rows, why: Fact) -> Explainer:
    """Turn each background row into the row to explain, a feature at a time, and credit each feature with its step.

    Each background row has a random order and its reverse. So the values add up exactly, and only interactions of
    three or more features add noise to that of the background.
    """
    count, width = background.shape
    turns = np.random.default_rng(0).permuted(np.tile(np.arange(width), (count, 1)), axis=1)
    turns = np.concatenate([turns, width - 1 - turns])  # (orders, features): the step at which each one changes
    starts = margins(background)

    def explain(X: Rows) -> np.ndarray:
        pool = pd.concat([background, X]) if isinstance(X, pd.DataFrame) else np.concatenate([background, X])
        shape, outputs = (len(X), len(turns), width), []
        total, size = int(np.prod(shape)), max(1, _CELLS_AT_ONCE // width)
        for start in range(0, total, size):
            row, order, step = np.unravel_index(np.arange(start, min(start + size, total)), shape)
            picks = np.where(step >= turns[order].T, count + row, order % count).T
            outputs.append(margins(_mixed(pool, picks)))
        paths = np.concatenate(outputs).reshape(*shape, -1)
        first = np.broadcast_to(np.tile(starts, (2, 1))[:, None], paths[:, :, :1].shape)
        return np.take_along_axis(np.diff(paths, axis=2, prepend=first), turns[None, :, :, None], axis=2).mean(axis=1).T

    def in_parts(X: Rows) -> np.ndarray:
        size = max(1, _CELLS_AT_ONCE // turns.size)
        return np.concatenate([explain(take(X, slice(at, at + size))) for at in range(0, len(X), size)], axis=2)

    return Explainer(fact("shap.estimated", why=why), in_parts, starts.mean(axis=0), ESTIMATED_ROWS)


def _mixed(pool: Rows, picks: np.ndarray) -> Rows:
    """Rows whose every cell comes from the row of `pool` that `picks` names. Columns keep their types."""
    if not isinstance(pool, pd.DataFrame):
        return np.take_along_axis(pool, picks, axis=0)
    columns = [column.take(picks[:, place]).reset_index(drop=True) for place, (_, column) in enumerate(pool.items())]
    return pd.concat(columns, axis=1)
