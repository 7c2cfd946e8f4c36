"""How far features repeat each other once they are coded by their WoE, as a scorecard would use them."""

import numpy as np

# A correlation from this many rows is right to about 0.005. Wide tables get fewer, down to the least.
_MOST_ROWS, _LEAST_ROWS, _MOST_CELLS = 100_000, 2000, 20_000_000
_BLOCK = 500
# Exact copies get a VIF of half a million, and no infinity.
_RIDGE = 1e-6


def rows_to_compare(features: int) -> int:
    return int(np.clip(_MOST_CELLS // features, _LEAST_ROWS, _MOST_ROWS))


def standardised(coded: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A vector whose product with another such is their weighted correlation. A constant gives zeros."""
    if not np.ptp(coded):
        return np.zeros(len(coded), np.float32)
    deviations = (coded - np.average(coded, weights=weights)) * np.sqrt(weights)
    return (deviations / np.linalg.norm(deviations)).astype(np.float32)


def closest_better(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `vectors`, the earlier row that it correlates with most, and how much. 0 if there is none."""
    closest, correlation = np.zeros(len(vectors), int), np.zeros(len(vectors))
    for first in range(0, len(vectors), _BLOCK):
        block = slice(first, first + _BLOCK)
        products = np.tril(vectors[block] @ vectors[: block.stop].T, first - 1)
        closest[block] = np.abs(products).argmax(axis=1)
        correlation[block] = products[np.arange(len(products)), closest[block]]
    return closest, np.clip(correlation, -1, 1)


def variance_inflation(vectors: np.ndarray) -> np.ndarray:
    """1 / (1 − R²) of each row on the others. A constant has none."""
    precise = vectors.astype(float)
    factors = np.diag(np.linalg.inv(precise @ precise.T + _RIDGE * np.eye(len(vectors))))
    return np.where(vectors.any(axis=1), np.maximum(factors, 1), np.nan)
