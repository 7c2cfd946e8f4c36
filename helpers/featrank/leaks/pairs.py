"""Finding two columns that give the target away together."""

import numpy as np
import pandas as pd

from featrank.data.dataset import Dataset

# In fewer rows, some column may match the target by chance.
MIN_ROWS = 30
# Two columns must give the target to within rounding: honest pairs can come close.
UNEXPLAINED_BY_PAIR = 1e-4
_MOST_PAIRED_COLUMNS = 2000
_MOST_PAIRS = 100


def leaking_pairs(data: Dataset, columns: list[int]) -> dict[str, str]:
    """Two numbers whose weighted sum, product or ratio is the target."""
    numeric = [j for j in columns if not data.features[j].levels]
    if len(numeric) < 2 or data.target.task == "multiclass":
        return {}
    rows = np.arange(0, len(data), max(1, len(data) // 2000))
    X, y = np.array([data.features[j].original(data.X[rows, j]) for j in numeric]).T, data.y[rows]
    forms = {"a weighted sum": (X, y)}
    if (y > 0).mean() > 0.5:
        forms["a product or a ratio"] = (np.log(np.where(X > 0, X, np.nan)), np.log(np.where(y > 0, y, np.nan)))
    reasons: dict[str, str] = {}
    for form, (inputs, output) in forms.items():
        for pair in _likeliest_pairs(inputs, output):
            if _exact(inputs[:, pair], output) and not any(_exact(inputs[:, [one]], output) for one in pair):
                first, second = (data.features[numeric[one]].name for one in pair)
                reasons.setdefault(first, f"the target is exactly {form} of it and “{second}”")
                reasons.setdefault(second, f"the target is exactly {form} of it and “{first}”")
    return reasons


def _likeliest_pairs(X: np.ndarray, y: np.ndarray) -> list[list[int]]:
    table = pd.DataFrame(np.column_stack([X, y])[~np.isnan(y)])
    scaled = ((table - table.mean()) / table.std(ddof=0)).fillna(0).to_numpy() / np.sqrt(len(table))
    with_target = scaled[:, :-1].T @ scaled[:, -1]
    chosen = np.argsort(-np.abs(with_target))[:_MOST_PAIRED_COLUMNS]
    between, r = scaled[:, chosen].T @ scaled[:, chosen], with_target[chosen]
    explained = np.triu((r[:, None] ** 2 + r**2 - 2 * np.outer(r, r) * between) / np.maximum(1 - between**2, 1e-9), 1)
    firsts, seconds = np.nonzero(explained > 0.5)
    best = np.argsort(-explained[firsts, seconds])[:_MOST_PAIRS]
    return [[chosen[first], chosen[second]] for first, second in zip(firsts[best], seconds[best], strict=True)]


def _exact(X: np.ndarray, y: np.ndarray) -> bool:
    """Whether a straight line through `X` gives `y`, but for a few rows that were corrected or mistyped."""
    complete = np.isfinite(X).all(axis=1) & np.isfinite(y)
    if complete.sum() < max(MIN_ROWS, len(y) / 2):
        return False
    X, y = X[complete] - X[complete].mean(axis=0), y[complete]
    design = np.column_stack([X / np.maximum(X.std(axis=0), 1e-300), np.ones(len(y))])
    kept = np.ones(len(y), bool)
    for _ in range(3):
        errors = np.abs(y - design @ np.linalg.lstsq(design[kept], y[kept])[0])
        kept = errors <= np.quantile(errors, 0.97)
    return bool(np.mean(errors[kept] ** 2) < UNEXPLAINED_BY_PAIR * y[kept].var())
