"""A feature as a few functions of its value, in which it can be tested, and others regressed on it."""

from dataclasses import dataclass

import numpy as np

from featrank.data.bins import MIN_LEVEL_ROWS, Bins

# Knots grow with the cube root of the rows, the usual rate for a linear spline, up to this many.
_MOST_KNOTS = 12
# A number with few values, such as an hour or a monthly index, may do anything at each, so each gets a knot.
_FEW_VALUES, _ROWS_PER_VALUE = 40, 100
# A level needs about this many rows to be worth a degree of freedom.
_ROWS_PER_LEVEL = 15
# A small table may still test this few levels, and a large one no more than this many.
_LEVEL_RANGE = (8, 200)
# What fewer rows than this share cannot pass a test, so their levels need not be held equal.
_MIN_UNTESTED_ROWS = 2 * MIN_LEVEL_ROWS
# A function that earlier ones leave less of than this is one of them, but for rounding.
_MIN_NEW_VARIANCE = 1e-8


@dataclass(frozen=True)
class Basis:
    functions: np.ndarray  # (bins, functions), orthonormal over the rows and with a mean of 0
    shapes: np.ndarray  # each function's shape: trend, missing, curve, spline or levels


def basis(bins: Bins, *, spline: bool = True) -> Basis:
    """A category's levels; or a number's normal score, its being missing, its square and a linear spline."""
    rows = len(bins.codes)
    if _has_levels(bins):
        functions = bins.standard(_tested_levels(bins))
        return Basis(functions, np.full(functions.shape[1], "levels"))
    scores, present = bins.scores, np.arange(len(bins.shares)) < len(bins.shares) - 1
    candidates = [("trend", scores), ("missing", present), ("curve", scores**2)]
    candidates += [("spline", np.abs(scores - knot) * present) for knot in _knots(bins, rows) if spline]
    kept, shapes = [np.ones(len(scores))], []
    for shape, values in candidates:  # Gram and Schmidt's process
        earlier = np.array(kept)
        new = values - (earlier @ (bins.shares * values)) @ earlier
        if (variance := bins.shares @ new**2) > _MIN_NEW_VARIANCE:
            kept.append(new / np.sqrt(variance))
            shapes.append(shape)
    return Basis(np.array(kept).T[:, 1:], np.array(shapes, str))


def _has_levels(bins: Bins) -> bool:
    """Two levels are a trend. The last bin is that of the missing."""
    return bins.is_category and len(bins.shares) > 3


def _tested_levels(bins: Bins) -> np.ndarray:
    return bins.level_dummies(int(np.clip(len(bins.codes) // _ROWS_PER_LEVEL, *_LEVEL_RANGE)))


def untested_levels(bins: Bins) -> np.ndarray:
    """The codes of the levels that the basis lumps together, but for one, which the constant stands for.

    To hold a category equal takes these too, or any trait of its levels would seem to add to it.
    """
    if not _has_levels(bins):
        return np.empty(0, int)
    lumped = ~_tested_levels(bins).any(axis=1) & (bins.shares > 0)
    return np.flatnonzero(lumped & (lumped[bins.codes].sum() >= _MIN_UNTESTED_ROWS))[1:]


def _knots(bins: Bins, rows: int) -> np.ndarray:
    filled = bins.shares[:-1] > 0
    inner, inner_rows = bins.scores[:-1][filled][1:-1], rows * bins.shares[:-1][filled][1:-1]
    count = min(_MOST_KNOTS, int(np.cbrt(rows) / 2) - 2)
    if len(inner) <= 2 * count:
        return inner
    if len(inner) <= min(_FEW_VALUES, rows // _ROWS_PER_VALUE):
        return inner[inner_rows >= _ROWS_PER_LEVEL]
    # Closer together in the tails, where an effect often bends.
    places = (1 - np.cos(np.pi * np.arange(1, count + 1) / (count + 1))) / 2
    return inner[(places * len(inner)).astype(int)]


def at_rows(functions: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Functions of the bin (bins × functions) at these rows' bins, as (functions × rows)."""
    return functions.T.astype(np.float32).take(codes, axis=1)
