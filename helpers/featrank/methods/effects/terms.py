"""The columns of the regression in which features are held equal."""

from dataclasses import dataclass

import numpy as np

from featrank.design import Design
from featrank.design.uncertainty import cluster_sums
from featrank.methods.effects.bands import Bands

# In a panel, a feature is compared within periods if this share of its variation lies within them.
_WITHIN_SHARE = 0.5
# With fewer periods, the features' means by period would use up what tells the periods apart.
_PERIODS_FOR_MEANS = 50


@dataclass(frozen=True)
class Terms:
    matrix: np.ndarray  # rows × terms; the first is the constant
    spans: dict[int, np.ndarray]  # a feature's column of X → its terms
    overlaps: dict[int, np.ndarray]  # → its terms' products with each other, summed over the rows
    within: list[int]  # the features that are compared within periods
    pairs: dict[tuple[int, int], np.ndarray]  # an interaction → its terms


def terms_of(design: Design, features: list[Bands], products: dict[tuple[int, int], np.ndarray]) -> Terms:
    """`products` holds the terms of the interactions, for the design's rows."""
    data, period = design.data, design.period if design.is_panel else None
    room = 1 + sum(bands.width + design.is_panel for bands in features)
    room += sum(block.shape[1] for block in products.values())
    matrix, used = np.ones((len(data), room), np.float32), 1

    def placed(block: np.ndarray) -> np.ndarray:
        nonlocal used
        matrix[:, used : used + block.shape[1]] = block
        used += block.shape[1]
        return np.arange(used - block.shape[1], used)

    spans, overlaps, within = {}, {}, []
    weights = data.weights.astype(np.float32)
    for bands in features:
        block = bands.terms(data)
        overlaps[bands.column] = (block.T @ (block * weights[:, None])).astype(float)
        if period is not None:
            mass = np.bincount(period, weights)
            means = cluster_sums(block, period, len(mass), data.weights) / mass[:, None]
            if _varies_within(bands, overlaps[bands.column], means, mass):
                within.append(bands.column)
                block = block - means[period]
                if bands.is_ordered and len(mass) >= _PERIODS_FOR_MEANS:
                    # What was taken out of the feature must still be held equal for the others.
                    placed((means @ _scores(bands))[period, None])
        spans[bands.column] = placed(block)
    pairs = {pair: placed(block) for pair, block in products.items()}
    matrix[:, used:] = 0  # the spare room stays, since a slice of the matrix would be copied at each use
    return Terms(matrix, spans, overlaps, within, pairs)


def _scores(bands: Bands) -> np.ndarray:
    """The coefficients of a line from −1 at a number's lowest knot to 1 at its highest."""
    line = np.interp(
        np.append(bands.knots, np.setdiff1d(bands.extremes, bands.knots)), bands.knots[[0, -1]], (-1.0, 1.0)
    )
    return np.insert(line, len(bands.knots), [0.0] * bands.has_missing)


def _varies_within(bands: Bands, overlap: np.ndarray, means: np.ndarray, mass: np.ndarray) -> bool:
    axes = _scores(bands)[:, None] if bands.is_ordered else np.eye(bands.width)
    squares, by_period = np.trace(axes.T @ overlap @ axes), means @ axes
    overall = ((mass @ by_period) ** 2).sum() / mass.sum()
    return bool(squares - mass @ (by_period**2).sum(axis=1) > _WITHIN_SHARE * (squares - overall) > 0)
